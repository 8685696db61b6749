"""The web port: metrics and health, and the gate in front of everything else on it."""

import asyncio
from collections.abc import Callable

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from abs_otel.errors import InputError
from abs_otel.server.access import Access, holds, is_loopback
from abs_otel.server.exposition import Exposition
from abs_otel.server.listening import Address
from abs_otel.server.metrics import Metrics

_PROBES = ("/healthz", "/readyz")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def site(metrics: Metrics, access: Access, is_alive: Callable[[], bool], trouble: Callable[[], str]) -> web.Application:
    """`trouble` says why requests would be refused now, or nothing if they would not."""
    exposition = Exposition(metrics.registry)

    async def scrape(request: web.Request) -> web.Response:
        body, content_type = await asyncio.to_thread(exposition.page, request.headers.get("Accept", ""))
        return web.Response(body=body, headers={"Content-Type": content_type})

    async def probe(request: web.Request) -> web.Response:
        problem = "the engine has stopped" if not is_alive() else trouble() if request.path == "/readyz" else ""
        return web.Response(status=503 if problem else 200, text=f"{problem or 'ok'}\n")

    async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(_HEADERS)

    app = web.Application(middlewares=[_gate(access)], client_max_size=1 << 16)
    app.add_routes([web.get("/metrics", scrape), *(web.get(path, probe) for path in _PROBES)])
    app.on_response_prepare.append(add_headers)
    return app


def check_exposure(address: Address, access: Access) -> None:
    if not (is_loopback(address.host) or access.read_token or access.open_access):
        raise InputError(
            f"--web {address} would show conversations to anyone who can reach it; set a read token "
            "(ABS_READ_TOKEN or --read-token-file), or pass --allow-open-access"
        )


def _gate(access: Access) -> Middleware:
    @web.middleware
    async def gate(request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.path in _PROBES:
            return await handler(request)
        if not holds(request.headers.get("Authorization"), access.read_token):
            raise web.HTTPUnauthorized(
                text="Send the read token as a bearer token, or log in with it as the password and any user name.\n",
                headers={"WWW-Authenticate": 'Basic realm="abs-otel: the password is the read token", charset="UTF-8"'},
            )
        if request.method not in ("GET", "HEAD") and "Origin" in request.headers:
            raise web.HTTPForbidden(text="Web pages may not post here.\n")
        # Another site can point its own name at loopback, and so read this one as if it were its own.
        if not (access.read_token or access.open_access or request.path == "/metrics" or _names_loopback(request)):
            raise web.HTTPForbidden(
                text="With no read token, conversations are served only to localhost. Behind a proxy, set "
                "ABS_READ_TOKEN or pass --allow-open-access.\n"
            )
        return await handler(request)

    return gate


def _names_loopback(request: web.Request) -> bool:
    try:
        return is_loopback(request.url.host or "")
    except ValueError:
        return False
