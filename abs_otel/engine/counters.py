"""The counts behind the metrics and the pages."""

from collections.abc import Iterator

from msgspec import Struct

Key = tuple[str, ...]
"""A kind of count, then its labels."""

VERDICTS, CLOSED, OPEN, GAPS, SET_ASIDE, SEEN = "verdicts", "closed", "open", "gaps", "set_aside", "seen"
RECEIVED, REJECTED, UNREADABLE, JUDGE_ERRORS = "received", "rejected", "unreadable", "judge_errors"
STEPLESS, BLOCKED, EXPIRED_EARLY, FORGOTTEN = "stepless", "blocked", "expired_early", "forgotten"
SHARED_ID = "shared_id"
NOT_APPLIED = "not_applied"  # those of VERDICTS, under the same labels, whose rule had nothing to check


class Count(Struct, gc=False):
    count: int = 0
    time: float = 0.0  # of the last failure or record, in seconds since the epoch
    trace_id: str = ""


class Counters:
    def __init__(self) -> None:
        self.totals: dict[Key, Count] = {}
        self.names: dict[str, None] = {}  # of the tools and agents that were called or offered, oldest first

    def add(self, key: Key, count: int, time: float = 0.0, trace_id: str = "") -> None:
        if count or time:
            self._add({key: Count(count, time, trace_id)})

    def merge(self, other: "Counters") -> None:
        self._add(other.totals)

    def _add(self, counts: dict[Key, Count]) -> None:
        sums = {}
        for key, new in counts.items():
            old = self.get(*key)
            sums[key] = Count(old.count + new.count, new.time or old.time, new.trace_id or old.trace_id)
            if key[0] == SEEN:
                self.names[key[1]] = None
        # In one step, so that a reader on another thread never sees half a change.
        self.totals.update(sums)

    def snapshot(self) -> "Counters":
        """For a reader that sets one count against another."""
        copy = Counters()
        copy.totals = self.totals.copy()
        return copy

    def get(self, *key: str) -> Count:
        return self.totals.get(key) or Count()

    def of(self, kind: str) -> Iterator[tuple[Key, Count]]:
        return ((key[1:], each) for key, each in self.totals.copy().items() if key[0] == kind)
