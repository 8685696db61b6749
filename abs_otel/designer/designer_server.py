"""The designer's port. All is served beneath a secret path, which keeps out other sites and other users alike."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, asynccontextmanager
from pathlib import Path

import msgspec
from aiohttp import web

from abs_otel.designer.project_files import ChangedOnDiskError
from abs_otel.designer.workspace import Ask, Workspace
from abs_otel.editor.session_run import Progress, run_session
from abs_otel.errors import InputError
from abs_otel.server.http_listener import Address, serving_http
from abs_otel.server.web_port import HEADERS
from abs_otel.spec.settings import LimitSettings
from abs_otel.web.pages import STATIC

_QUICK = ("start", "open", "save", "new", "edit", "guard", "conversations")
_SLOW = ("backtest", "evidence", "proposals")
_OWN = Path(__file__).parent / "static"
_encode = msgspec.json.Encoder(enc_hook=str).encode


@asynccontextmanager
async def serving(
    workspace: Workspace, port: int, run_flags: Sequence[str], *, framed: bool = False
) -> AsyncIterator[str]:
    """Yields the page's address."""

    async def page(_: web.Request) -> web.FileResponse:
        return web.FileResponse(_OWN / "index.html")

    async def read(request: web.Request) -> Ask:
        if (
            request.headers.get("Sec-Fetch-Site", "same-origin") != "same-origin"
            or request.content_type != "application/json"
        ):
            raise web.HTTPForbidden(text="Only the designer's own page may ask this.\n")
        try:
            return msgspec.json.decode(await request.read(), type=Ask)
        except (msgspec.DecodeError, UnicodeError) as error:
            raise web.HTTPBadRequest(body=_encode({"error": str(error)})) from None

    async def answer(request: web.Request) -> web.Response:
        name, ask = request.match_info["name"], await read(request)
        try:
            found = await asyncio.wrap_future((slow if name in _SLOW else quick).submit(getattr(workspace, name), ask))
        except (InputError, OSError) as error:
            found, status = {"error": str(error)}, 409 if isinstance(error, ChangedOnDiskError) else 400
            return web.Response(status=status, body=_encode(found), content_type="application/json")
        return web.Response(body=_encode(found), content_type="application/json")

    async def run(request: web.Request) -> web.StreamResponse:
        """A line of JSON for each `Progress`."""
        ask, response = await read(request), web.StreamResponse(headers={"Content-Type": "application/jsonl"})
        await response.prepare(request)
        try:
            ask.text, _ = workspace.files.read(ask.file)
            async with aclosing(run_session(workspace.draft(ask), ask.name, run_flags)) as progress:
                async for each in progress:
                    await response.write(_encode(each) + b"\n")
        except InputError as error:
            await response.write(_encode(Progress([], True, False, str(error))) + b"\n")
        return response

    async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(HEADERS)
        if framed:
            policy = HEADERS["Content-Security-Policy"].partition("; frame-ancestors")[0]
            response.headers.update({"Content-Security-Policy": policy, "Cross-Origin-Resource-Policy": "cross-origin"})

    root, app = f"/{secrets.token_urlsafe(18)}", web.Application(client_max_size=32 << 20)
    app.add_routes(
        [web.get(f"{root}/", page), web.static(f"{root}/designer", _OWN), web.static(f"{root}/static", STATIC)]
    )
    app.add_routes(
        [web.post(f"{root}/api/run", run), web.post(f"{root}/api/{{name:{'|'.join(_QUICK + _SLOW)}}}", answer)]
    )
    app.on_response_prepare.append(add_headers)
    with ThreadPoolExecutor(1) as quick, ThreadPoolExecutor(1) as slow:
        async with serving_http(app, Address("127.0.0.1", port), "--port", None, LimitSettings()) as address:
            yield f"http://{address}{root}/"
