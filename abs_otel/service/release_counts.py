"""Verdicts by release, for the metrics. Senders choose the values, so the config bounds how many there are."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping

from prometheus_client.core import CounterMetricFamily, Metric

from abs_otel.engine import Updates
from abs_otel.engine.state import Episode
from abs_otel.model import RELEASE_KEYS, Verdict

OTHER = "(other)"
# Until then a value keeps its place, so that values that are all different cannot make series without end.
_UNSEEN_SECONDS = 3600


class ReleaseCounts:
    """The engine's thread calls `hear`, and any other `collect`."""

    def __init__(self, limits: Callable[[], Mapping[str, int]], clock: Callable[[], float] = time.monotonic) -> None:
        self._limits, self._clock = limits, clock
        self._start({})

    def hear(self, updates: Updates) -> None:
        """A conversation counts when it closes, failures too, so that the rates are not skewed towards them."""
        if (limits := self._limits()) != self._state[0]:
            self._start(dict(limits))
        if not limits:
            return
        for episode in updates.closed:
            self._count(episode, [each.verdict for each in episode.provisional if not each.awaits_judge])
        first = {episode.key for episode in updates.closed}
        later = {each.address: each for each in updates.saved if each.ever_closed and each.key not in first}
        for change in updates.changes if later else ():
            if change.address in later and not (change.repeat and change.verdict.verdict == "fail"):
                self._count(later[change.address], [change.verdict])

    def collect(self) -> Iterator[Metric]:
        limits, counts = self._state
        if limits:
            labels = ["session", "rule", "verdict", *(key.replace(".", "_") for key in limits)]
            family = CounterMetricFamily("abs_release_verdicts", "Verdicts that applied, by release.", labels=labels)
            for values, count in dict(counts).items():
                family.add_metric(values, count)
            yield family

    def _start(self, limits: dict[str, int]) -> None:
        self._state: tuple[dict[str, int], Counter[tuple[str, ...]]] = limits, Counter()
        self._seen: dict[str, dict[str, float]] = {key: {} for key in limits}

    def _count(self, episode: Episode, verdicts: list[Verdict]) -> None:
        if verdicts := [verdict for verdict in verdicts if verdict.counts_in_rates]:
            (limits, counts), release = self._state, dict(zip(RELEASE_KEYS, episode.release, strict=False))
            values = [self._label(key, release.get(key, "")) for key in limits]
            for verdict in verdicts:
                for outcome in ("pass", "fail"):  # both, since `increase` misses the count that starts a series
                    counts[verdict.session, verdict.rule, outcome, *values] += outcome == verdict.verdict

    def _label(self, key: str, value: str) -> str:
        (limits, counts), seen, now = self._state, self._seen[key], self._clock()
        if value not in seen and len(seen) >= limits[key]:
            if seen[oldest := min(seen, key=seen.__getitem__)] > now - _UNSEEN_SECONDS:
                return OTHER
            del seen[oldest]
            for labels in [labels for labels in counts if labels[3 + list(limits).index(key)] == oldest]:
                del counts[labels]
        seen[value] = now
        return value
