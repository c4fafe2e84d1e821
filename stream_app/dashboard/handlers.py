"""Turning a plain function of a typed request into an aiohttp handler."""

import asyncio
import re
import sqlite3
from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from typing import Any

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from stream_app.errors import InputError, StridulaError
from stream_app.history.sounds import NoSuchSound


def handler[Q: msgspec.Struct](
    answer: Callable[[Q], object],
    kind: type[Q],
    threads: Callable[[Q], Executor | None] = lambda _: None,
) -> Handler:
    """`answer` runs in one of `threads`. Its value is sent as JSON, unless it is a response."""

    def respond(asked: Q) -> web.Response:
        try:
            result = answer(asked)
        except NoSuchSound:
            raise web.HTTPNotFound(text="There is no such sound.") from None
        except InputError as error:  # asking again would not help
            raise web.HTTPGone(text=str(error)) from None
        except (StridulaError, OSError, sqlite3.OperationalError) as error:
            raise web.HTTPServiceUnavailable(text=str(error)) from None
        if isinstance(result, web.Response):
            return result
        return web.Response(body=msgspec.json.encode(result), content_type="application/json")

    async def handle(request: web.Request) -> web.Response:
        values = await _body(request) if request.method == "POST" else dict(request.query)
        asked = parse(values | request.match_info, kind)
        answered = asyncio.get_running_loop().run_in_executor(threads(asked), respond, asked)
        return await (asyncio.shield(answered) if request.method == "POST" else answered)

    return handle


def parse[Q: msgspec.Struct](values: Mapping[str, Any], kind: type[Q]) -> Q:
    try:
        return msgspec.convert(dict(values), kind, strict=False)
    except ValueError as error:
        name = re.search(r"`\$\.(\w+)`", str(error))
        text = f"“{name[1]}” cannot be {values.get(name[1])!r:.60}." if name else str(error)
        raise web.HTTPBadRequest(text=text) from None


def attachment(name: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="{name}"'}


async def _body(request: web.Request) -> dict[str, Any]:
    # Another site's form cannot send this type, whatever the browser's age.
    if request.content_type != "application/json":
        raise web.HTTPUnsupportedMediaType(text="Send JSON.")
    try:
        return dict(msgspec.json.decode(await request.read(), type=dict[str, str | None]))
    except ValueError as error:
        raise web.HTTPBadRequest(text=str(error)) from None
