"""The web port: metrics, health and the web view, and who may read them."""

import asyncio
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractAsyncContextManager, closing, contextmanager
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from abs_otel.errors import InputError
from abs_otel.server.access import Access, is_loopback
from abs_otel.server.http_listener import Address, serving_http
from abs_otel.service.metrics import Metrics
from abs_otel.service.reloader import Reloader
from abs_otel.service.rule_status import RuleStatus
from abs_otel.spec.settings import LimitSettings
from abs_otel.web.api import conversation_routes
from abs_otel.web.marking import FORM_PATH, Marking
from abs_otel.web.pages import page_routes
from abs_otel.web.reader_thread import ReaderThread

_PROBES = ("/healthz", "/readyz")
_STALE = "The changed sessions or config could not be loaded, so the old ones still run. The log says why."
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def serving_web(
    address: Address,
    access: Access,
    limits: LimitSettings,
    metrics: Metrics,
    routes: Iterable[web.AbstractRouteDef] = (),
    trouble: Callable[[], str] = lambda: "",
    sickness: Callable[[], str] = lambda: "",
) -> AbstractAsyncContextManager[Address]:
    """`trouble` says why the process is not ready, and `sickness` why it is not even healthy, or else nothing."""

    async def scrape(request: web.Request) -> web.Response:
        body, content_type = await asyncio.to_thread(metrics.exposition.text, request.headers.get("Accept", ""))
        return web.Response(body=body, headers={"Content-Type": content_type})

    async def probe(request: web.Request) -> web.Response:
        problem = sickness() or (trouble() if request.path == "/readyz" else "")
        return web.Response(status=503 if problem else 200, text=f"{problem or 'ok'}\n")

    async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(HEADERS)

    app = web.Application(middlewares=[_access_check(access)], client_max_size=1 << 16)
    app.add_routes([web.get("/metrics", scrape), *(web.get(path, probe) for path in _PROBES), *routes])
    app.on_response_prepare.append(add_headers)
    return serving_http(app, address, "--web", access.tls, limits)


@contextmanager
def web_view(
    data_dir: Path, status: RuleStatus, reloader: Reloader, access: Access, effect: str, trouble: Callable[[], str]
) -> Iterator[list[web.AbstractRouteDef]]:
    """The routes of the pages and the API. While there is `trouble`, every page says so, with its `effect`."""

    def notices() -> list[str]:
        return [*([f"{effect}: {cause}"] if (cause := trouble()) else []), *([_STALE] if reloader.problem else [])]

    with closing(ReaderThread(data_dir)) as thread:
        marking = Marking(data_dir, thread, access.may_mark, bool(access.mark_token))
        yield [*conversation_routes(thread, status), *marking.routes(), *page_routes(thread, status, marking, notices)]


def check_exposure(address: Address, access: Access) -> None:
    if not (is_loopback(address.host) or access.read_token or access.open_access):
        raise InputError(
            f"--web {address} would show conversations to anyone who can reach it; set a read token "
            "(ABS_READ_TOKEN or --read-token-file), or pass --allow-open-access"
        )


def _access_check(access: Access) -> Middleware:
    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.path in _PROBES:
            return await handler(request)
        if not access.may_read(request.headers.get("Authorization")):
            raise web.HTTPUnauthorized(
                text="Send the read token as a bearer token, or log in with it as the password and any user name.\n",
                headers={"WWW-Authenticate": 'Basic realm="abs-otel: the password is the read token", charset="UTF-8"'},
            )
        if request.method not in ("GET", "HEAD") and "Origin" in request.headers and request.path != FORM_PATH:
            raise web.HTTPForbidden(text="Web pages may not post here.\n")
        # Another site can point its own name at loopback, and so read this one as if it were its own.
        if not (access.read_token or access.open_access or request.path == "/metrics" or _names_loopback(request)):
            raise web.HTTPForbidden(
                text="With no read token, conversations are served only to localhost. Behind a proxy, set "
                "ABS_READ_TOKEN or pass --allow-open-access.\n"
            )
        return await handler(request)

    return check


def _names_loopback(request: web.Request) -> bool:
    try:
        return is_loopback(request.url.host or "")
    except ValueError:
        return False
