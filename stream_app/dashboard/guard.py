"""Who may use the page: this computer's own browser, or whoever holds the token."""

import hashlib
import hmac
from collections.abc import Mapping
from ipaddress import ip_address
from urllib.parse import urlsplit

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from stream_app.errors import StridulaError

MIN_TOKEN_LENGTH = 16
COOKIE_DAYS = 90
SIGN_IN = "/sign-in"
PUBLIC = {SIGN_IN, "/static/style.css", "/static/icon.svg"}

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self';"
        " media-src blob:; connect-src 'self'; base-uri 'none'; form-action 'self';"
        " frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types lit-html"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def check_exposure(host: str, token: str | None) -> None:
    """Refuse to serve other computers without a token, or with one that could be guessed."""
    remedy = "set STRIDULA_TOKEN to a secret, such as the output of `openssl rand -hex 16`"
    if token is None and not is_loopback(host):
        raise StridulaError(f"other computers can reach {host}, so it needs a token; {remedy}")
    if token is not None and len(token) < MIN_TOKEN_LENGTH:
        raise StridulaError(f"the token is shorter than {MIN_TOKEN_LENGTH} characters; {remedy}")


def guard(app: web.Application, token: str | None) -> None:
    """Put every route of `app` behind the checks."""
    app.middlewares.append(_refuse_other_sites)
    app.middlewares.append(_refuse_other_hosts if token is None else _require(token))
    app.on_response_prepare.append(_add_headers)


async def _add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(HEADERS)


@web.middleware
async def _refuse_other_sites(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Another site may link to the page, and do nothing else."""
    origin = request.headers.get("Origin")
    is_foreign = request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site") or (
        origin is not None and origin.partition("://")[2] != request.host
    )
    is_link = request.method == "GET" and request.path in ("/", SIGN_IN)
    if is_foreign and not is_link:
        raise web.HTTPForbidden(text="Requests from other sites are refused.")
    return await handler(request)


@web.middleware
async def _refuse_other_hosts(request: web.Request, handler: Handler) -> web.StreamResponse:
    """A site that points its own name at 127.0.0.1 would otherwise count as this one."""
    try:
        name = urlsplit(f"//{request.host}").hostname or ""
    except ValueError:
        name = ""
    if not is_loopback(name):
        raise web.HTTPForbidden(text="Open this page as localhost, or start it with a token.")
    return await handler(request)


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _require(token: str) -> Middleware:
    # Browsers share cookies between the ports of a host, so each token has a cookie of its own.
    ticket = _digest(f"cookie:{token}")
    cookie = f"stridula-{_digest(ticket)[:8]}"

    def matches(given: Mapping[str, object], name: str, expected: str) -> bool:
        return hmac.compare_digest(_digest(str(given.get(name, ""))), _digest(expected))

    @web.middleware
    async def require_token(request: web.Request, handler: Handler) -> web.StreamResponse:
        if (request.method, request.path) == ("POST", SIGN_IN):
            if not matches(await request.post(), "token", token):
                raise web.HTTPSeeOther(f"{SIGN_IN}#wrong")
            welcome = web.Response(status=303, headers={"Location": "/"})
            age = COOKIE_DAYS * 86400
            welcome.set_cookie(cookie, ticket, max_age=age, httponly=True, samesite="Lax")
            return welcome
        if (
            request.path in PUBLIC
            or matches(request.cookies, cookie, ticket)
            or matches(request.headers, "Authorization", f"Bearer {token}")
        ):
            return await handler(request)
        if request.path == "/":
            raise web.HTTPSeeOther(SIGN_IN)
        raise web.HTTPUnauthorized(text="Sign in first.", headers={"WWW-Authenticate": "Bearer"})

    return require_token
