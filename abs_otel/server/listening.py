"""Addresses and listening sockets."""

import asyncio
import errno
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any, NamedTuple

from aiohttp import web

from abs_otel.errors import InputError
from abs_otel.server.access import Tls
from abs_otel.spec.settings import LimitSettings

# How long requests in flight get to finish at shutdown.
DRAIN_SECONDS = 20


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> "Address":
        """A bare port is on loopback."""
        host, _, port = text.rpartition(":")
        if not (port.isascii() and port.isdigit()) or int(port) > 65535 or "/" in host:
            raise InputError(f"{text!r} is not an address; write HOST:PORT, such as 127.0.0.1:4318")
        return cls(host.strip("[]") or "127.0.0.1", int(port))

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def bind(address: Address, flag: str) -> socket.socket:
    try:
        return socket.create_server(address, family=socket.AF_INET6 if ":" in address.host else socket.AF_INET)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            fix = f"the port is in use; stop what listens there, or choose another with {flag} HOST:PORT"
        else:
            fix = f"{error.strerror}; give {flag} an address of this machine"
        raise InputError(f"cannot listen on {address}: {fix}") from None


Handler = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]


@asynccontextmanager
async def serving_http(
    handler: Handler | web.Application, address: Address, flag: str, tls: Tls | None, limits: LimitSettings
) -> AsyncIterator[Address]:
    """Yields the address, with the port that was chosen if it was 0."""
    options: dict[str, Any] = {
        "access_log": None,
        "auto_decompress": False,
        "keepalive_timeout": limits.idle_connection,
    }
    if isinstance(handler, web.Application):
        runner: web.BaseRunner[Any] = web.AppRunner(handler, shutdown_timeout=DRAIN_SECONDS, **options)
    else:
        runner = web.ServerRunner(web.Server(handler, **options), shutdown_timeout=DRAIN_SECONDS)
    context = tls.for_http() if tls else None
    with bind(address, flag) as listener:
        await runner.setup()
        assert runner.server is not None
        handshake = limits.read_timeout if tls else None
        server = await asyncio.get_running_loop().create_server(
            runner.server, sock=listener, ssl=context, ssl_handshake_timeout=handshake, backlog=1024
        )
        try:
            yield Address(address.host, listener.getsockname()[1])
        finally:
            server.close()
            await runner.cleanup()
