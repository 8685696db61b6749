"""What every request to the `--http` port goes through: who may post, its body, and the headers of a refusal."""

import asyncio
from collections.abc import AsyncIterator, Container
from contextlib import asynccontextmanager

from aiohttp import web

from abs_otel.server import otlp_status
from abs_otel.server.access import NO_WEB_PAGES, SEND_TOKEN_NEEDED, Access, holds
from abs_otel.server.admission import Backlog, too_slow
from abs_otel.service.ingest import COMPRESSIONS, Refusal, too_large


class HttpRefusal(Refusal):
    """A fault that only HTTP has a status for."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__("unauthorized" if status == 403 else "undecodable", message)
        self.status = status


def check_post(request: web.BaseRequest, access: Access, paths: Container[str], elsewhere: str) -> None:
    """`elsewhere` is the answer to a request for another path."""
    # Only browsers send Origin, and they send it even when DNS has been bent to make us the page's own site.
    if "Origin" in request.headers:
        raise HttpRefusal(403, NO_WEB_PAGES)
    if not holds(request.headers.get("Authorization"), access.send_token):
        raise Refusal("unauthorized", SEND_TOKEN_NEEDED)
    if request.path not in paths:
        raise HttpRefusal(404, elsewhere)
    if request.method != "POST":
        raise HttpRefusal(405, "requests to this port are sent with POST")
    if compression(request) not in COMPRESSIONS:
        raise HttpRefusal(415, "this Content-Encoding is not supported; use gzip, zstd, deflate or none")


def compression(request: web.BaseRequest) -> str:
    return request.headers.get("Content-Encoding", "").strip().lower() or "identity"


@asynccontextmanager
async def body_of(request: web.BaseRequest, waiting: Backlog) -> AsyncIterator[bytes]:
    """It counts towards the backlog until the block ends."""
    limits, chunks, size = waiting.limits, [], 0
    if (request.content_length or 0) > limits.request_size:
        raise too_large(limits)
    try:
        try:
            async with asyncio.timeout(limits.read_timeout):
                async for chunk in request.content.iter_any():
                    chunks.append(chunk)
                    size += len(chunk)
                    waiting.backlog += len(chunk)
                    waiting.uploads[id(request)] = size
                    waiting.check_room(size)
                    if size > limits.request_size:
                        raise too_large(limits)
        except TimeoutError:
            raise too_slow() from None
        except (web.RequestPayloadError, ConnectionError):
            raise Refusal("undecodable", "the body was cut short or badly framed") from None
        finally:
            waiting.uploads.pop(id(request), None)
        body = b"".join(chunks)
        chunks.clear()
        yield body
    finally:
        waiting.backlog -= size


def refused(response: web.Response, refusal: Refusal) -> web.Response:
    """The response, with the refusal's status and headers."""
    response.set_status(refusal.status if isinstance(refusal, HttpRefusal) else otlp_status.CODES[refusal.reason][0])
    if otlp_status.is_retried(refusal):
        response.headers["Retry-After"] = str(otlp_status.RETRY_SECONDS)
    elif response.status == 405:
        response.headers["Allow"] = "POST"
    elif response.status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response
