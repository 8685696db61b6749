"""How many bytes of requests may wait, and where those of both OTLP transports go."""

import logging
from collections.abc import Awaitable, Callable
from typing import get_args

from abs_otel.reports.plain_text import plain
from abs_otel.service.ingest import Reason, Receipt, Refusal, Request
from abs_otel.spec.settings import LimitSettings

log = logging.getLogger(__name__)


def too_slow() -> Refusal:
    # Not 408, on which the Collector gives the batch up.
    return Refusal("overloaded", "the body took too long to arrive (monitor.limits.read_timeout)")


class Backlog:
    """Used on the event loop only."""

    def __init__(
        self,
        limits: Callable[[], LimitSettings],
        on_overload: Callable[[], None] = lambda: None,
        lag: Callable[[], float] = lambda: 0.0,
    ) -> None:
        """`lag` says how long the oldest accepted request has been waiting."""
        self._limits, self._on_overload, self._lag = limits, on_overload, lag
        self.backlog = 0
        self.uploads: dict[int, int] = {}  # the part of it that is in each body that is still arriving
        self.refusals: dict[str, int] = dict.fromkeys(get_args(Reason), 0)

    @property
    def limits(self) -> LimitSettings:
        return self._limits()

    def refuse(self, refusal: Refusal) -> None:
        self.refusals[refusal.reason] += 1
        # At 1, 2, 4, 8..., so that a sender that keeps at it does not flood the log.
        if (count := self.refusals[refusal.reason]).bit_count() == 1:
            log.warning("Refused a request (%d so far as %s): %s", count, refusal.reason, plain(str(refusal)))

    def check_room(self, own: int = 0) -> None:
        """A request that has the backlog to itself always has room."""
        if self.backlog > max(own, self.limits.backlog) and not self._is_furthest(own):
            raise self.overloaded("backlog")
        # Few bytes can be much work, and a sender that times out learns nothing.
        if self._lag() > self.limits.backlog_wait:
            raise self.overloaded("backlog_wait")

    def _is_furthest(self, own: int) -> bool:
        """That body may finish. Otherwise many large ones could keep each other out for ever."""
        sizes = self.uploads.values()
        return own >= max(sizes, default=own + 1) and self.backlog - sum(sizes) + own <= self.limits.backlog

    def overloaded(self, limit: str) -> Refusal:
        self._on_overload()
        return Refusal("overloaded", f"the monitor is behind (monitor.limits.{limit}); send the request again")


class Admission(Backlog):
    def __init__(
        self,
        accept: Callable[[Request], Awaitable[Receipt]],
        limits: Callable[[], LimitSettings],
        on_overload: Callable[[], None] = lambda: None,
        lag: Callable[[], float] = lambda: 0.0,
    ) -> None:
        super().__init__(limits, on_overload, lag)
        self.accept = accept
