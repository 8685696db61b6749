"""`abs-otel worker`. One thread runs its shards. Once a beat it asks where the partitions end, and commits."""

import logging
import threading
import time
from contextlib import AsyncExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from confluent_kafka import KafkaException

from abs_otel.engine import Timing
from abs_otel.engine.counters import Counters
from abs_otel.kafka import topic_admin
from abs_otel.kafka.assignment import Assignment
from abs_otel.kafka.brokers import Brokers, check_allowed
from abs_otel.kafka.shard import DEAD_LETTERS, REASONS, ShardSettings
from abs_otel.kafka.shard_clock import beat_seconds
from abs_otel.kafka.topic_admin import Topics
from abs_otel.kafka.topic_records import INPUTS, Beat, Outgoing, to_every_shard
from abs_otel.kafka.transactions import Transactions
from abs_otel.server.access import Access
from abs_otel.server.http_listener import Address
from abs_otel.server.process import run_until_stopped, stop_signal, tune_interpreter
from abs_otel.server.web_port import serving_web
from abs_otel.service.metrics import Metrics
from abs_otel.service.reloader import Reloader
from abs_otel.service.service import JudgeBuilder, Service

_POLL_SECONDS = 0.1
_LARGEST_TRANSACTION = 16 << 20
# Brokers that keep us waiting this long have kept senders waiting too.
_OUTAGE_SECONDS = 5.0
_TOPIC_CHECK_SECONDS = 60.0

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Options:
    sessions: Path
    config_file: Path | None
    web: Address
    access: Access
    timing: Timing
    judges: JudgeBuilder
    brokers: Brokers
    group: str
    topics: Topics
    partitions: int | None
    replicas: int | None
    encoding: str  # by the Collector's name
    from_latest: bool
    keep: float


async def serve(options: Options) -> None:
    stop, reloader = stop_signal(), Reloader(options.sessions, options.config_file)
    rulebook, config = reloader.start()
    async with AsyncExitStack() as stack:
        service = Service(rulebook, config, options.timing, Counters(), None, options.judges)
        worker = Worker(options, stack.enter_context(closing(service)))
        metrics = Metrics(service.status, reloader, None)
        metrics.families(service.releases.collect)
        metrics.refusals(lambda: {reason: service.counters.get(DEAD_LETTERS, reason).count for reason in REASONS})
        metrics.gauge("abs_backlog_seconds", "How far behind the verdicts are.", worker.lag_seconds)
        metrics.gauge("abs_kafka_lag_records", "Records that wait to be read.", lambda: worker.lag_records)
        metrics.gauge("abs_kafka_partitions", "Partition numbers that this worker owns.", lambda: worker.shards_held)
        when = "When unread records were last found deleted."
        metrics.gauge("abs_kafka_last_loss_timestamp_seconds", when, lambda: worker.last_loss)
        # When the worker's thread ends, so does the process: one that answers is alive.
        web = await stack.enter_async_context(
            serving_web(options.web, options.access, rulebook.settings.limits, metrics, trouble=worker.trouble)
        )
        log.info("Guarding %s; /metrics is on %s", rulebook, web)
        stack.callback(reloader.watch(service.use).cancel)
        tune_interpreter()
        await run_until_stopped(worker.run, stop, service.stopping, worker.giving_up)


class Worker:
    """Other threads may read how it is doing."""

    def __init__(self, options: Options, service: Service) -> None:
        self.giving_up = threading.Event()
        self.lag_records = self.shards_held = 0
        self.last_loss = 0.0
        self._options, self._service, self._brokers = options, service, options.brokers
        self._trouble = "joining the group"
        self._silent_until = self._next_topic_check = 0.0
        self._judged_until: float | None = time.monotonic()

    def trouble(self) -> str:
        return self._brokers.trouble or self._trouble

    def lag_seconds(self) -> float:
        return 0.0 if (until := self._judged_until) is None else time.monotonic() - until

    def run(self) -> None:
        """Until the service is stopping. Raises InputError."""
        if self._brokers.wait_out(self.join, self._service.stopping):
            with closing(self):
                while not self._service.stopping.is_set():
                    self.beat()

    def join(self) -> bool:
        options, brokers, names, group = self._options, self._brokers, self._options.topics, self._options.group
        shards, largest = topic_admin.prepare(
            brokers.admin, names, options.partitions, options.replicas, brokers.uses_zstd
        )
        self._service.use_shared_key(topic_admin.topic_id(brokers.admin, names["state"]))
        log.info("Reading %s and %s; verdicts go to %s", names["traces"], names["logs"], names["verdicts"])
        self._settings = ShardSettings(shards, largest, topic_admin.ENCODINGS[options.encoding], options.keep)
        self._assignment = Assignment(brokers, group, names, options.from_latest, self._service, self._settings)
        self._transactions = Transactions(brokers, names, group, largest, self.giving_up)
        return True

    def close(self) -> None:
        self._transactions.close()
        self._assignment.close()

    def beat(self) -> None:
        ends_at, more = time.monotonic() + beat_seconds(self._service.timing), False
        while time.monotonic() < ends_at and not self._is_full():
            more = self._work(0 if more else min(_POLL_SECONDS, max(0.0, ends_at - time.monotonic())))
        if self._assignment.shards and self._mark_ends():
            self._assignment.skip_markers()
            self._work(0)
            self._commit()
        self._report()

    def _work(self, timeout: float) -> bool:
        """Returns whether more is due."""
        self._assignment.poll_group()
        for shard in self._assignment.adopt():
            # With no owner for this long, nobody knows whether the brokers were up.
            if 0 < shard.checkpoint.written < time.time() - 2 * Timing().backoff:
                self._let_senders_retry()
        self._assignment.feed(timeout)
        shards = self._assignment.shards.values()
        self._service.judge_queue.attend(shards, self._service.rulebook)
        return sum(shard.advance() for shard in shards) > 0

    def _is_full(self) -> bool:
        return sum(shard.state.unsaved_bytes for shard in self._assignment.shards.values()) > _LARGEST_TRANSACTION

    def _mark_ends(self) -> bool:
        admin, names, shards = self._brokers.admin, self._options.topics, self._assignment.shards
        asked = time.monotonic()
        try:
            ends = topic_admin.ends(admin, [(names[role], number) for number in shards for role in INPUTS])
            if asked > self._next_topic_check:
                # Partitions added since the start would go unread.
                topic_admin.check_aligned(admin, names, self._settings.shards)
                self._next_topic_check = asked + _TOPIC_CHECK_SECONDS
        except KafkaException as error:
            check_allowed(error.args[0])
            self._brokers.note_outage(error)
            self._let_senders_retry()
            self._assignment.poll_group()
            self._service.stopping.wait(_POLL_SECONDS)
            return False
        if self._brokers.end_outage():
            self._let_senders_retry()
        for number, shard in shards.items():
            shard.mark({role: ends[names[role], number] for role in INPUTS}, asked)
        return True

    def _commit(self) -> None:
        member, began = self._assignment.credentials(), time.monotonic()
        if member is None or not (shards := list(self._assignment.shards.values())):
            return

        def beats() -> list[Outgoing]:
            if (now := time.monotonic()) > began + _OUTAGE_SECONDS or now < self._silent_until:
                return []
            beat = Beat({each.number: each.lag(now) for each in shards}, self._service.ingest.key_check)
            return to_every_shard(beat, self._settings.shards)

        records = [record for shard in shards for record in shard.unsaved()]
        offsets = [offset for shard in shards for offset in self._assignment.offsets(shard)]
        outcome = self._transactions.commit(records, beats, offsets, member)
        if time.monotonic() > began + _OUTAGE_SECONDS:
            self._let_senders_retry()
        if outcome == "committed":
            for shard in shards:
                shard.saved()
        elif outcome == "unknown":
            self._assignment.take_over_again(self._assignment.shards)
        else:
            self._service.stopping.wait(_POLL_SECONDS)

    def _let_senders_retry(self) -> None:
        """Without this worker's beats, every shard's clock stands."""
        self._silent_until = time.monotonic() + self._service.timing.backoff

    def _report(self) -> None:
        shards, takeovers = self._assignment.shards.values(), self._assignment.takeovers.values()
        self.shards_held = len(shards)
        self.last_loss = max([self.last_loss, *(shard.checkpoint.losses.noticed for shard in shards)])
        self.lag_records = sum(backlog.records for shard in shards for backlog in shard.backlogs.values())
        times = [shard.clock.judged_until for shard in shards] + [each.began for each in takeovers]
        self._judged_until = min(times, default=None if self._assignment.has_joined else self._judged_until)
        if any(shard.strangers for shard in shards):
            trouble = "the workers do not all have the same monitor.redact key, so no verdict is given"
            if trouble != self._trouble:
                log.error("Held up: %s", trouble)
        else:
            trouble = "taking over partitions" if takeovers else "" if self._assignment.has_joined else self._trouble
        self._trouble = trouble
