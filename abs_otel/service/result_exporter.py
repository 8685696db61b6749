"""Verdicts flowing back: as OTLP events on the offending span, and as JSON log lines."""

import itertools
import logging
import threading
import time
from collections import deque
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any, NamedTuple, Protocol, cast

import click
import orjson
from opentelemetry.sdk.resources import Resource
from opentelemetry.trace import NonRecordingSpan, SpanContext, set_span_in_context

from abs_otel.engine import Change, Updates
from abs_otel.spec.settings import ResultSettings
from abs_otel.units import format_moment

try:
    from opentelemetry.exporter.otlp.proto.http.log_exporter import OTLPLogExporter
    from opentelemetry.logs import SeverityNumber
    from opentelemetry.sdk.logs import LoggerProvider
    from opentelemetry.sdk.logs.export import SimpleLogRecordProcessor
except ImportError:  # before OpenTelemetry 1.46, which Google ADK and the LiteLLM proxy do not allow
    from opentelemetry._logs import SeverityNumber
    from opentelemetry.exporter.otlp.proto.http._log_exporter import OTLPLogExporter
    from opentelemetry.sdk._logs import LoggerProvider
    from opentelemetry.sdk._logs.export import SimpleLogRecordProcessor

_SCORES = {"pass": 1.0, "fail": 0.0}
_BATCH, _MOST_IN_MEMORY = 512, 20_000
_RETRY_SECONDS, _CLOSING_SECONDS = 5.0, 10.0

log = logging.getLogger(__name__)


class Result(NamedTuple):
    number: int
    time: float  # when it was declared
    change: Change


class Outbox(Protocol):
    def hear(self, changes: list[Change]) -> None:
        """Of those that have just been committed."""

    def waiting(self, limit: int) -> list[Result]: ...

    def sent(self, number: int) -> None:
        """All up to this one."""


class MemoryOutbox:
    """For a worker, which has no store. Past its size, the oldest are lost."""

    def __init__(self) -> None:
        self._results: deque[Result] = deque(maxlen=_MOST_IN_MEMORY)
        self._numbers, self._sent = itertools.count(1), 0

    def hear(self, changes: list[Change]) -> None:
        while self._results and self._results[0].number <= self._sent:
            self._results.popleft()
        self._results += [Result(next(self._numbers), time.time(), change) for change in changes]

    def waiting(self, limit: int) -> list[Result]:
        return [each for each in self._results.copy() if each.number > self._sent][:limit]

    def sent(self, number: int) -> None:
        self._sent = number


class _Records(list[Any]):
    """Stands for an exporter, so that a batch is sent when we say and we learn how that went."""

    def export(self, batch: Sequence[Any]) -> None:
        self.extend(batch)


class ResultExporter:
    """Each event is sent until the endpoint takes it, by a thread of its own, so the engine never waits."""

    def __init__(self, settings: ResultSettings, outbox: Outbox) -> None:
        self.settings, self._outbox = settings, outbox
        resource = Resource({"service.name": "abs-otel", "service.version": version("abs-otel")})
        provider, self._records = LoggerProvider(resource, shutdown_on_exit=False), _Records()
        provider.add_log_record_processor(SimpleLogRecordProcessor(cast(Any, self._records)))
        self._logger = provider.get_logger("abs_otel")
        self._news, self._closing = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="results", daemon=True)
        if settings.otlp_endpoint:
            endpoint = settings.otlp_endpoint.rstrip("/").removesuffix("/v1/logs") + "/v1/logs"
            self._exporter = OTLPLogExporter(endpoint, headers=settings.otlp_headers)
            self._thread.start()

    def hear(self, updates: Updates) -> None:
        if self.settings.otlp_endpoint and updates.changes:
            self._outbox.hear(updates.changes)
            self._news.set()
        for change in updates.changes if self.settings.log_failures else ():
            if change.verdict.verdict == "fail":
                click.echo(_line(change))

    def close(self) -> None:
        """Gives what waits a last chance."""
        self._closing.set()
        self._news.set()
        if self._thread.is_alive():
            self._thread.join(_CLOSING_SECONDS)
            self._exporter.shutdown()

    def _run(self) -> None:
        while True:
            self._news.clear()
            is_last = self._closing.is_set()
            try:
                is_sent = self._send_waiting()
            except Exception:
                log.exception("Could not send result events")
                is_sent = False
            if is_last:
                return
            self._closing.wait(0.2 if is_sent else _RETRY_SECONDS)  # so that events go in batches
            if is_sent:
                self._news.wait()

    def _send_waiting(self) -> bool:
        while results := self._outbox.waiting(_BATCH):
            self._records.clear()
            for result in results:
                self._emit(result.change, result.time)
            if self._exporter.export(self._records).name != "SUCCESS":
                return False
            self._outbox.sent(results[-1].number)
        return True

    def _emit(self, change: Change, declared: float) -> None:
        verdict = change.verdict
        span = SpanContext(int(change.trace_id or "0", 16), int(change.span_id or "0", 16), is_remote=True)
        self._logger.emit(
            timestamp=int(declared * 1e9),
            event_name="gen_ai.evaluation.result",
            context=set_span_in_context(NonRecordingSpan(span)),
            severity_number=SeverityNumber.WARN if verdict.verdict == "fail" else SeverityNumber.INFO,
            attributes={
                "gen_ai.evaluation.name": verdict.rule,
                "gen_ai.evaluation.score.label": verdict.verdict,
                **({"gen_ai.evaluation.score.value": _SCORES[verdict.verdict]} if verdict.verdict in _SCORES else {}),
                "gen_ai.evaluation.explanation": verdict.reason,
                "abs.result.session": verdict.session,
                "abs.result.type": verdict.type,
                "abs.result.matched_by": verdict.matched_by,
                "abs.result.conversation": change.conversation,
                "abs.result.address": change.address,
                "abs.result.applied": verdict.applied,
                "abs.result.repeat": change.repeat,
            },
        )


def _line(change: Change) -> bytes:
    verdict = change.verdict
    return orjson.dumps(
        {
            "time": format_moment(time.time_ns()),
            "event": "failure",
            "conversation": change.conversation,
            "address": change.address,
            **{key: getattr(verdict, key) for key in ("session", "rule", "type", "verdict", "matched_by", "reason")},
            "trace_id": change.trace_id,
            "span_id": change.span_id,
            "repeat": change.repeat,
        }
    )
