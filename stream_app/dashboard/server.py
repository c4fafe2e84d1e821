"""The page: its files, its API and the hub behind it, started and stopped together."""

import asyncio
import mimetypes
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import TypedDict

from aiohttp import web

from stream_app.dashboard.api import Api
from stream_app.dashboard.guard import SIGN_IN, check_exposure, guard
from stream_app.dashboard.hub import Hub
from stream_app.errors import StridulaError
from stream_app.history.clips import SampleSource
from stream_app.history.data_folder import History

STATIC = Path(__file__).with_name("static")
MAX_BODY_BYTES = 4096
_TYPES = mimetypes.MimeTypes()


class PageOptions(TypedDict, total=False):
    host: str
    port: int
    token: str | None
    clip_limit_bytes: int
    keep_days: float | None


@contextmanager
def serve_page(
    folder: Path,
    samples: SampleSource,
    *,
    host: str = "127.0.0.1",
    port: int = 0,
    token: str | None = None,
    clip_limit_bytes: int = 2 * 10**9,
    keep_days: float | None = None,
    reviews: Path | None = None,
) -> Iterator[Hub]:
    """Serve the page from threads of its own for the length of the block.

    The caller feeds it. `reviews` is given for hits in recordings, and is where their reviews go.
    """
    check_exposure(host, token)
    with ExitStack() as stack:
        listener = stack.enter_context(_listen(host, port))
        name = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        address = f"http://{f'[{name}]' if ':' in name else name}:{listener.getsockname()[1]}/"
        history = stack.enter_context(closing(History(folder, clip_limit_bytes, reviews)))
        hub = stack.enter_context(closing(Hub(history, samples, address, of_files=bool(reviews))))
        if keep_days is not None:
            hub.run(partial(hub.forget_after, keep_days))
        api = stack.enter_context(closing(Api(hub)))
        stack.enter_context(_serving(_application(api, token), listener))
        yield hub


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
    files = [path for path in STATIC.rglob("*") if path.is_file()]
    app.add_routes(_file(f"/static/{path.relative_to(STATIC).as_posix()}", path) for path in files)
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
    # A request that the page has given up must not keep its place in the queue for samples.
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1, handler_cancellation=True)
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
