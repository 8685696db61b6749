"""The connections of one HTTP port: how many there may be, and how long each may keep us waiting."""

import asyncio
import logging
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress

from aiohttp import web

from abs_otel.spec.settings import LimitSettings

Handler = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]

# A handler gets this long to say that a body is late, before the connection is cut.
_ANSWER_SECONDS = 2.0

log = logging.getLogger(__name__)


class Connections:
    """Works on the bare sockets, so that one counts from before its TLS handshake. Used on the event loop only."""

    def __init__(self, flag: str, limits: LimitSettings) -> None:
        self._flag, self._limits = flag, limits
        self._sockets: dict[int, socket.socket] = {}  # by descriptor; some may have been closed since
        self._waiting: dict[socket.socket, asyncio.TimerHandle] = {}  # for a request or its body, longest first
        self._in_flight = self._crowded = 0
        self._drained: asyncio.Event | None = None

    def admit(self, peer: socket.socket) -> bool:
        """At the limit, the connection that has waited longest makes room: silent ones cannot lock senders out."""
        if closed := self._sockets.get(peer.fileno()):
            self._drop(closed)
        if len(self._sockets) >= self._limits.connections:
            self._sockets = {number: each for number, each in self._sockets.items() if each.fileno() == number}
        if len(self._sockets) >= self._limits.connections:
            self._warn()
            if (oldest := next((each for each in self._waiting if each.fileno() >= 0), None)) is None:
                return False
            self._drop(oldest)
        self._sockets[peer.fileno()] = peer
        self._wait(peer, self._limits.read_timeout)
        return True

    def watching(self, handler: Handler) -> Handler:
        async def watch(request: web.BaseRequest) -> web.StreamResponse:
            handle = request.get_extra_info("socket")
            peer, answered = self._sockets.get(handle.fileno()) if handle else None, False
            if peer and not request.content.is_eof():
                self._wait(peer, self._limits.read_timeout + _ANSWER_SECONDS)
            request.content.on_eof(lambda: self._stop_waiting(peer) if peer and not answered else None)
            self._in_flight += 1
            try:
                response = await handler(request)
                if self._drained:
                    response.force_close()
                return response
            finally:
                answered = True
                self._in_flight -= 1
                if self._drained and not self._in_flight:
                    self._drained.set()
                if peer:
                    self._wait(peer, self._limits.idle_connection)

        return watch

    async def drain(self, seconds: float) -> None:
        """aiohttp stops reading when it shuts down, so bodies that are on their way are awaited first."""
        self._drained = asyncio.Event()
        if self._in_flight:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._drained.wait(), seconds)

    def _wait(self, peer: socket.socket, seconds: float) -> None:
        self._stop_waiting(peer)
        if peer.fileno() >= 0:
            self._waiting[peer] = asyncio.get_running_loop().call_later(seconds, self._drop, peer)

    def _stop_waiting(self, peer: socket.socket) -> None:
        if timer := self._waiting.pop(peer, None):
            timer.cancel()

    def _drop(self, peer: socket.socket) -> None:
        self._stop_waiting(peer)
        self._sockets.pop(peer.fileno(), None)
        # Its transport sees the end of the stream, and closes it.
        with suppress(OSError):
            peer.shutdown(socket.SHUT_RDWR)

    def _warn(self) -> None:
        self._crowded += 1
        if self._crowded.bit_count() == 1:
            text = "Closed a connection to the %s port (%d so far): it has the %d of monitor.limits.connections"
            log.warning(text, self._flag, self._crowded, self._limits.connections)
