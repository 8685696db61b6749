"""The parts of a monitor or a worker that the sessions and the config decide, and where committed updates go."""

import asyncio
import logging
import secrets
import threading
from collections.abc import Callable
from pathlib import Path

from abs_otel.engine import Rulebook, Timing, Updates
from abs_otel.engine.counters import Counters
from abs_otel.rules import Ask
from abs_otel.service.ingest import Ingest
from abs_otel.service.judge_queue import JudgeQueue
from abs_otel.service.redaction_key import redaction_key
from abs_otel.service.release_counts import ReleaseCounts
from abs_otel.service.result_exporter import MemoryOutbox, Outbox, ResultExporter
from abs_otel.service.rule_status import RuleStatus
from abs_otel.service.setup_hints import SetupHints
from abs_otel.spec import Config

JudgeBuilder = Callable[[Config], Ask]

log = logging.getLogger(__name__)


class Service:
    """The event loop calls `use`. The engine's thread calls `publish`, and takes up each new rulebook that it finds."""

    def __init__(
        self,
        rulebook: Rulebook,
        config: Config,
        timing: Timing,
        counters: Counters,
        data_dir: Path | None,
        judges: JudgeBuilder | None = None,
        outbox: Outbox | None = None,
    ) -> None:
        """`judges` is called only if the config enables them. Raises InputError."""
        self.timing, self.counters = timing, counters  # as committed
        self._data_dir, self._judges, self._outbox = data_dir, judges, outbox or MemoryOutbox()
        self._shared_key = secrets.token_bytes()  # until a worker has joined its group, and so before any record
        self.ingest, ask = self._prepare(rulebook, config)
        self.stopping = threading.Event()
        self.judge_queue = JudgeQueue(ask, self.stopping)
        self.status = RuleStatus(rulebook, counters)
        self._exporter = ResultExporter(rulebook.settings.results, self._outbox)
        self.releases = ReleaseCounts(lambda: dict[str, int](self.rulebook.settings.metric_labels.items()))
        hints = SetupHints(2 * timing.settle)
        self.listeners: list[Callable[[Updates], None]] = [self._export, hints.hear, self.releases.hear]

    @property
    def rulebook(self) -> Rulebook:
        return self.status.rulebook

    def close(self) -> None:
        self.stopping.set()
        self._exporter.close()

    async def use(self, rulebook: Rulebook, config: Config) -> None:
        """Raises InputError before it changes anything."""
        self.ingest, self.judge_queue.ask = await asyncio.to_thread(self._prepare, rulebook, config)
        self.status.use(rulebook)
        if rulebook.settings.results != self._exporter.settings:
            await asyncio.to_thread(self._exporter.close)
            self._exporter = ResultExporter(rulebook.settings.results, self._outbox)

    def use_shared_key(self, key: bytes) -> None:
        """For a worker: what its group redacts with, if the config names no key. Raises InputError."""
        self._shared_key = key
        self.ingest = self._ingest_for(self.rulebook)

    def publish(self, updates: Updates) -> None:
        """Only for what has been committed, so that nothing is shown that a crash could take back."""
        self.counters.merge(updates.counters)
        for listener in self.listeners:
            try:
                listener(updates)
            except Exception:
                log.exception("Could not pass on committed verdicts")

    def _prepare(self, rulebook: Rulebook, config: Config) -> tuple[Ingest, Ask | None]:
        ask = self._judges(config) if self._judges and rulebook.settings.judges.enabled else None
        return self._ingest_for(rulebook), ask

    def _ingest_for(self, rulebook: Rulebook) -> Ingest:
        key = redaction_key(rulebook.settings.redact, self._data_dir, self._shared_key)
        rulebook.token_values.keys = [key]
        return Ingest(rulebook.settings, key)

    def _export(self, updates: Updates) -> None:
        self._exporter.hear(updates)
