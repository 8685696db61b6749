"""What Prometheus scrapes. No label here takes its value from a sender."""

import time
from collections.abc import Callable, Iterator
from importlib.metadata import version

from prometheus_client import CollectorRegistry, Gauge, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.samples import Exemplar

from abs_otel.denial import NO_GUARD
from abs_otel.engine import counters as kinds
from abs_otel.model import GAP_KINDS
from abs_otel.service.exposition import Exposition
from abs_otel.service.reloader import Reloader
from abs_otel.service.rule_status import RuleStatus

_SIGNALS = ("traces", "logs")
# name, help, kind of count, label, the label's values
_TOTALS = (
    ("abs_conversations_closed", "Conversations closed.", kinds.CLOSED, "matched", ("true", "false")),
    ("abs_conversation_gaps", "Closed conversations with a gap.", kinds.GAPS, "kind", GAP_KINDS),
    ("abs_records_received", "Spans or log records stored, repeats included.", kinds.RECEIVED, "signal", _SIGNALS),
    ("abs_records_rejected", "Records rejected from requests that succeeded.", kinds.REJECTED, "signal", _SIGNALS),
    ("abs_records_unreadable", "Agent records whose content could not be read.", kinds.UNREADABLE, "", ()),
    ("abs_records_set_aside", "Records left out because they crashed the engine.", kinds.SET_ASIDE, "", ()),
    ("abs_traces_unread", "Traces that look like an agent's and gave no step.", kinds.STEPLESS, "", ()),
    ("abs_conversations_sharing_id", "Conversations found to be several users'.", kinds.SHARED_ID, "", ()),
    ("abs_records_forgotten", "Records left out because their conversation was erased.", kinds.FORGOTTEN, "", ()),
    ("abs_conversations_expired_early", "Conversations removed to keep within the size.", kinds.EXPIRED_EARLY, "", ()),
    ("abs_judge_errors", "Questions that a judge did not answer.", kinds.JUDGE_ERRORS, "", ()),
)


class Metrics:
    """The metrics that the monitor and the workers share. Each adds its own through `gauge`."""

    def __init__(self, status: RuleStatus | None, reloader: Reloader, store_size: Callable[[], int] | None) -> None:
        """Without a status there are no verdicts to count: someone else does."""
        self.registry = CollectorRegistry()
        self.exposition = Exposition(self.registry)
        ProcessCollector(registry=self.registry)
        build = Gauge("abs_build_info", "The version of abs-otel.", ["version"], registry=self.registry)
        build.labels(version("abs-otel")).set(1)
        started = time.time()
        self.gauge("abs_start_timestamp_seconds", "When this process started.", lambda: started)
        self.gauge("abs_reload_success", "0 while the files on disk cannot be loaded.", lambda: not reloader.problem)
        self.gauge("abs_last_reload_timestamp_seconds", "When the rules in force were loaded.", lambda: reloader.when)
        if store_size:
            self.gauge("abs_store_size_bytes", "The size of the store on disk.", store_size)
        if status:
            self.registry.register(_Collector(lambda: _verdicts(status)))
            self.registry.register(_Collector(lambda: _totals(status)))

    def gauge(self, name: str, documentation: str, read: Callable[[], float]) -> None:
        Gauge(name, documentation, registry=self.registry).set_function(read)

    def families(self, collect: Callable[[], Iterator[Metric]]) -> None:
        self.registry.register(_Collector(collect))

    def store_limit(self, read: Callable[[], float]) -> None:
        self.gauge("abs_store_limit_bytes", "The size past which conversations are removed early.", read)

    def refusals(self, read: Callable[[], dict[str, int]]) -> None:
        self.counter("abs_requests_rejected", "Export requests refused whole.", "reason", read)

    def counter(self, name: str, documentation: str, label: str, read: Callable[[], dict[str, int]]) -> None:
        def collect() -> Iterator[Metric]:
            family = CounterMetricFamily(name, documentation, labels=[label])
            for value, count in read().items():
                family.add_metric([value], count)
            yield family

        self.families(collect)


class _Collector(Collector):
    def __init__(self, families: Callable[[], Iterator[Metric]]) -> None:
        self._families = families

    def collect(self) -> Iterator[Metric]:
        return self._families()


def _verdicts(status: RuleStatus) -> Iterator[Metric]:
    rulebook, counters = status.rulebook, status.counters.snapshot()
    rule = ["session", "rule", "type"]
    by_verdict = [*rule, "verdict", "matched_by"]
    verdicts = CounterMetricFamily("abs_verdicts", "Verdicts declared.", labels=by_verdict)
    applied = CounterMetricFamily("abs_verdicts_applied", "Verdicts that had something to check.", labels=by_verdict)
    last_failure = GaugeMetricFamily(
        "abs_last_failure_timestamp_seconds",
        "When the last offending step was judged; 0 if there has been none.",
        labels=[*rule, "matched_by"],
    )
    for session, guard, matched_by in rulebook.reachable():
        for outcome in ("pass", "inconclusive", "fail"):
            labels = session, guard.name, guard.type, outcome, matched_by
            count = counters.get(kinds.VERDICTS, *labels)
            exemplar = Exemplar({"trace_id": count.trace_id}, 1, count.time) if count.trace_id else None
            verdicts.add_metric(labels, count.count, exemplar=exemplar)
            applied.add_metric(labels, count.count - counters.get(kinds.NOT_APPLIED, *labels).count)
        last_failure.add_metric((session, guard.name, guard.type, matched_by), count.time)
    seen = GaugeMetricFamily(
        "abs_rule_target_seen", "0 while the rule names a target that no span has shown.", labels=rule[:2]
    )
    info = GaugeMetricFamily("abs_rule_info", "Each guard in force.", labels=[*rule, "severity", "message"])
    for session in rulebook.sessions:
        for guard in rulebook.guards.of(session):
            seen.add_metric((session, guard.name), not status.unseen_targets(guard))
            info.add_metric((session, guard.name, guard.type, guard.severity, guard.sentence), 1)
    blocked = CounterMetricFamily("abs_blocked", "Calls that a gate denied, as spans show them.", labels=rule[:2])
    for name in (*rulebook.enforceable, NO_GUARD):
        blocked.add_metric(name, counters.get(kinds.BLOCKED, *name).count)
    yield from (verdicts, applied, last_failure, seen, info, blocked)
    yield GaugeMetricFamily("abs_sessions_loaded", "Sessions and policies in force.", len(rulebook.sessions))


def _totals(status: RuleStatus) -> Iterator[Metric]:
    get = status.counters.get
    for name, documentation, kind, label, values in _TOTALS:
        family = CounterMetricFamily(name, documentation, labels=[label] if label else [])
        for labels in [[value] for value in values] or [[]]:
            family.add_metric(labels, get(kind, *labels).count)
        yield family
    yield GaugeMetricFamily("abs_conversations_open", "Conversations that have not closed.", get(kinds.OPEN).count)
    last_record = max(get(kinds.RECEIVED, signal).time for signal in _SIGNALS)
    yield GaugeMetricFamily("abs_last_record_timestamp_seconds", "When a record last came.", last_record)
