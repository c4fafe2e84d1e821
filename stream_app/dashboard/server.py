"""The live page: its files, its API and the feeds behind it, started and stopped together."""

import asyncio
import mimetypes
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path

from aiohttp import web

from stream_app.dashboard.api import Api
from stream_app.dashboard.feeds import Feeds
from stream_app.dashboard.guard import SIGN_IN, check_exposure, guard
from stream_app.errors import StridulaError
from stream_app.history.data_folder import History
from stream_app.kafka.connection import Connection

STATIC = Path(__file__).with_name("static")
MAX_BODY_BYTES = 4096
_TYPES = mimetypes.MimeTypes()


@contextmanager
def open_page(
    connection: Connection,
    folder: Path,
    *,
    output_prefix: str | None = None,
    host: str = "127.0.0.1",
    port: int = 0,
    token: str | None = None,
    clip_limit_bytes: int = 2 * 10**9,
    clip_bytes_per_s: float = 8e6,
) -> Iterator[str]:
    """Serve the page from threads of its own for the length of the block, and yield its address."""
    check_exposure(host, token)
    results = replace(connection, prefix=output_prefix or connection.prefix)
    with ExitStack() as stack:
        listener = stack.enter_context(_listen(host, port))
        history = stack.enter_context(closing(History(folder, clip_limit_bytes)))
        feeds = Feeds(connection, results, history, clip_bytes_per_s)
        feeds.start()
        stack.callback(feeds.close)
        api = stack.enter_context(closing(Api(feeds)))
        stack.enter_context(_serving(_application(api, token), listener))
        name = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        yield f"http://{f'[{name}]' if ':' in name else name}:{listener.getsockname()[1]}/"


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except OSError as error:
        cause = (error.strerror or "").partition(" (while")[0]
        raise StridulaError(
            f"cannot listen on {host}, port {port} ({cause}); choose another --port or --host"
        ) from None


def _application(api: Api, token: str | None) -> web.Application:
    app = web.Application(client_max_size=MAX_BODY_BYTES)
    guard(app, token)
    app.add_routes(api.routes())
    app.add_routes(_file(f"/static/{path.name}", path) for path in STATIC.iterdir())
    app.add_routes([_file("/", STATIC / "index.html"), _file(SIGN_IN, STATIC / "sign-in.html")])
    return app


def _file(address: str, path: Path) -> web.RouteDef:
    # Python's own table of types: the system's calls scripts plain text on some Windows machines.
    content, kind = path.read_bytes(), _TYPES.guess_type(path.name)[0]

    async def send(_: web.Request) -> web.Response:
        return web.Response(body=content, content_type=kind, charset="utf-8")

    return web.get(address, send)


@contextmanager
def _serving(app: web.Application, listener: socket.socket) -> Iterator[None]:
    loop = asyncio.new_event_loop()
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    thread = threading.Thread(target=loop.run_forever, daemon=True)

    async def start() -> None:
        await runner.setup()
        await web.SockSite(runner, listener).start()

    thread.start()
    try:
        asyncio.run_coroutine_threadsafe(start(), loop).result()
        yield
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        asyncio.run_coroutine_threadsafe(loop.shutdown_default_executor(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
