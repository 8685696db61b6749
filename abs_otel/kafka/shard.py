"""One partition number of every topic, while this worker owns it. Records and the time go in, records come out.

Partitions are read at different speeds, so a conversation's turns come in any order. Unlike the monitor, a shard
therefore judges nothing as it comes, but only once the horizon has passed it and all that came before it is here.
"""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext

import msgspec
from confluent_kafka import Message

from abs_otel.dialects import Observation
from abs_otel.engine import Engine, Updates
from abs_otel.engine.counters import JUDGE_ERRORS
from abs_otel.engine.driver import SLICE
from abs_otel.engine.episode_batch import EpisodeBatch
from abs_otel.engine.episode_judgement import judge_episode
from abs_otel.engine.observed_cache import CACHE_SIZE
from abs_otel.engine.state import NEVER, Episode
from abs_otel.engine.trace_router import Delivery
from abs_otel.kafka import topic_records
from abs_otel.kafka.dispatcher import Dispatcher
from abs_otel.kafka.shard_archive import ShardArchive
from abs_otel.kafka.shard_clock import Backlog, Moment, ShardClock
from abs_otel.kafka.shard_state import Checkpoint, ShardState
from abs_otel.kafka.topic_records import Beat, Limit, Loss, Outgoing, Recall, Return, Role, verdict_record
from abs_otel.model import Conversation, Verdict
from abs_otel.rules import Answer
from abs_otel.service.ingest import Refusal, Request, count_received
from abs_otel.service.quarantine import Quarantine, refuse_for_good
from abs_otel.service.service import Service
from abs_otel.telemetry.otlp import Encoding, Signal

DEAD_LETTERS = "dead_letters"
_ADVICE = {
    "undecodable": "it is not OTLP in the encoding that --encoding names",
    "too_large": "it is larger than monitor.limits.request_size",
    "unkeyed": "it has no key, so its traces may lie on many partitions; set the Collector's partition_traces_by_id "
    "and partition_logs_by_trace_id",
}
_DELETED = "deleted"  # by Kafka, before it was read: counted with the dead letters, though nothing is left to copy
REASONS = (*_ADVICE, _DELETED)
_EXPIRY_SLICE = 1000

log = logging.getLogger(__name__)


class ShardSettings(msgspec.Struct, frozen=True):
    shards: int
    largest: Limit  # the least of the topics that workers write
    encoding: Encoding
    keep: float  # seconds for which a closed conversation can be reopened


class Shard:
    """Nothing that it has done holds until the caller has committed `unsaved` and called `saved`."""

    def __init__(
        self,
        number: int,
        state: ShardState,
        saved: Checkpoint,
        service: Service,
        settings: ShardSettings,
        monotonic: float,
    ) -> None:
        self.number, self.state, self.checkpoint = number, state, saved
        self.backlogs = {topic: Backlog(saved.positions[topic]) for topic in topic_records.INPUTS}
        self.clock = ShardClock(settings.shards, service.timing, saved.now, saved.horizon, monotonic)
        self.updates = Updates()  # since the last commit
        self.strangers: set[int] = set()  # shards whose worker redacts with another key
        self._service, self._settings, self._keep = service, settings, service.timing.idle_timeout + settings.keep
        self._outbox: list[Outgoing] = []
        self._archive = ShardArchive(state, saved, settings.largest, self._keep)
        self._engine = Engine(self._archive, service.rulebook, service.timing, judging=True)
        # Judging saves its episodes last of all, so a crash in it leaves nothing to roll back.
        self._quarantine = Quarantine(self._engine, nullcontext)
        self._dispatcher = Dispatcher(number, self._engine, saved, settings.largest, self._outbox)
        self._advanced: object = None
        self._time = 0.0
        state.add_counters_to(service.counters)

    def announce(self, losses: list[Loss]) -> None:
        """Each shard hears of them before this one's next beat, and so before it judges anything of their time."""
        for loss in losses:
            self._outbox += topic_records.to_every_shard(loss, self._settings.shards)
            self.updates.counters.add((DEAD_LETTERS, _DELETED), loss.records)

    def tick(self, monotonic: float, time: float, owned: int) -> None:
        """Comes before any other work. `time` is in seconds since the epoch, and the worker has `owned` shards."""
        self._archive.cache.size = CACHE_SIZE // owned
        self.clock.tick(monotonic)
        self.checkpoint.now, self._time = self.clock.now, time
        self._engine.use(self._service.rulebook)

    def mark(self, ends: Mapping[Role, int], monotonic: float) -> None:
        """The ends were asked for after `monotonic`, and after the last tick."""
        for topic, end in ends.items():
            self.backlogs[topic].mark(end, Moment(self.clock.now, monotonic))

    def take(self, topic: Role, records: list[Message]) -> None:
        end = (records[-1].offset() or 0) + 1
        if topic == "traces" or topic == "logs":
            observations = [each for record in records for each in self._observe(topic, record)]
            self.backlogs[topic].reach(end)
            arrived = max(self.backlogs[each].arrival(self.clock.now) for each in ("traces", "logs"))
            self._dispatcher.receive(observations, arrived)
        else:
            self._file([message for record in records if (message := self._hear(record))])
            self.backlogs[topic].reach(end)

    def advance(self) -> bool:
        """Does a slice of what is due, and returns whether there may be more."""
        through, horizon = min(self.backlogs["traces"].through, self.backlogs["logs"].through), self.clock.horizon
        if self._advanced == (through, horizon):
            return False
        more = self._dispatcher.advance(through)
        with self._declaring() as updates:
            self._mark_losses(due_by=horizon)
            attended = self._quarantine.judge_due(horizon, updates)
        if not attended and horizon > self.checkpoint.losses.unmarked_until:
            self.checkpoint.losses.unmarked_until = 0.0
        if self.checkpoint.open > self._engine.rulebook.settings.limits.open_conversations:
            with self._declaring() as updates:
                self._mark_losses(due_by=NEVER)
                self._engine.keep_within_limit(self.checkpoint.open, horizon, updates)
        expired = self._archive.expire(horizon, _EXPIRY_SLICE, self._keep_ids)
        more |= attended >= SLICE // 2 or expired == _EXPIRY_SLICE
        self._advanced = None if more else (through, horizon)
        return more

    def lag(self, monotonic: float) -> float:
        return monotonic - self._dispatcher.dispatched

    def unsaved(self) -> list[Outgoing]:
        saved = self.checkpoint
        saved.positions = {topic: backlog.position for topic, backlog in self.backlogs.items()}
        saved.horizon, saved.written = self.clock.horizon, self._time
        self.state.put_checkpoint(saved)
        self.state.put_counters(self.updates.counters, saved.now + self._keep_ids)
        return self._outbox + self.state.changes()

    def saved(self) -> None:
        self._outbox.clear()
        self.state.saved()
        self._service.publish(self.updates)
        self.updates = Updates()

    # What the judges' queue needs. No answer is kept, so a shard's next owner may ask again.

    def awaiting_judge(self) -> tuple[Episode, float] | None:
        episode = self._archive.awaiting_judge()
        return (episode, self.clock.horizon - episode.arrived - self._service.timing.idle_timeout) if episode else None

    def transcript(self, episode: Episode) -> Conversation:
        return judge_episode(episode, self._archive.stored_observed(episode), self._engine.rulebook).conversation

    def answers(self, episode: Episode) -> dict[bytes, Answer]:
        return {}

    def hear_answer(self, episode: Episode, question: bytes, answer: Answer) -> None:
        self.updates.counters.add((JUDGE_ERRORS,), int(answer.score is None))

    def hear_judge(self, episode: Episode, verdicts: list[Verdict]) -> None:
        with self._declaring() as updates:
            self._engine.hear_judge(episode, verdicts, self.clock.horizon, updates)

    @property
    def _keep_ids(self) -> float:
        return max(self._keep, self._engine.rulebook.settings.retention.age)

    def _observe(self, signal: Signal, record: Message) -> list[Observation]:
        request = Request(signal, self._settings.encoding, record.value() or b"")
        try:
            batch = self._service.ingest.decode(request, self._engine.observer.keys)
        except Exception as error:  # a crash would stop each worker that took over the partition in turn
            self._dead_letter(signal, record, (error if isinstance(error, Refusal) else refuse_for_good(error)).reason)
            return []
        if self._settings.shards > 1 and not record.key() and any(each.trace_id for each in batch.records):
            self._dead_letter(signal, record, "unkeyed")
            return []
        count_received(signal, batch, self.updates.counters, self._time)
        return self._engine.observe(batch.records, self.updates)

    def _hear(self, record: Message) -> Delivery | Recall | None:
        """Acts on a record of the observations topic, or returns it if it is to be filed."""
        backlog, losses = self.backlogs["observations"], self.checkpoint.losses
        try:
            message = topic_records.decode(record.value() or b"")
        except (msgspec.DecodeError, UnicodeError):
            self._dead_letter("observations", record, "undecodable")
            return None
        match message:
            case Delivery() | Recall():
                return message
            case Return():
                self._dispatcher.take_back(message)
            case Loss():
                losses.until = max(losses.until, message.until)
                losses.unmarked_until = self.clock.now + self._service.timing.idle_timeout
                losses.noticed = self._time if message.records else losses.noticed
            case Beat() if message.key_check != self._service.ingest.key_check:
                # Under two keys a value has two tokens, and looks made up. So the clock stands until the workers agree.
                self.strangers |= message.lags.keys()
            case Beat():
                self.strangers -= message.lags.keys()
                backlog.reach(record.offset() or 0)
                self.clock.hear(message.lags, backlog.through.now)
        return None

    def _file(self, messages: list[Delivery | Recall]) -> None:
        batch = self._engine.batch({each.conversation for each in messages if isinstance(each, Delivery)})
        for message in messages:
            if isinstance(message, Delivery):
                batch.file([message], self.clock.now)
            else:
                leaving = batch.file([message.move], self.clock.now)
                self._outbox.append(topic_records.answer(message, leaving, self._settings.largest))
        for episode in batch.dropped:
            if episode.counted or episode.ever_closed:
                self._outbox.append(verdict_record(episode, [], None, self._time, self._settings.largest))
        batch.mark_missing(self.checkpoint.losses.until)
        with self._declaring() as updates:
            self._engine.defer(batch, self.clock.now, updates)

    def _mark_losses(self, due_by: float) -> None:
        """Records are keyed by trace, so those that one partition lost may be any open conversation's."""
        if self.checkpoint.losses.unmarked_until:
            batch = EpisodeBatch.of_open(self._archive, self._archive.due_conversations(due_by, SLICE))
            batch.changed = {e.key: e for e in batch.mark_missing(self.checkpoint.losses.until)}
            batch.save()

    @contextmanager
    def _declaring(self) -> Iterator[Updates]:
        """Counts what the engine does within, and writes its verdicts."""
        yield (updates := Updates())
        changes = defaultdict(list)
        for change in updates.changes:
            changes[change.address].append(change)
        judged = {episode.key: conversation for episode, conversation in updates.judged}
        for episode in updates.saved:
            if episode.steps and (episode.closed or episode.address in changes):
                own, conversation = (
                    changes.pop(episode.address, []),
                    judged.get(episode.key) or self.transcript(episode),
                )
                self._outbox.append(verdict_record(episode, own, conversation, self._time, self._settings.largest))
        self.checkpoint.open += updates.opened
        updates.count(self._time, self._service.counters.names)
        self.updates.extend(updates)

    def _dead_letter(self, topic: Role, record: Message, reason: str) -> None:
        """Says where the record lies. It is also copied, unless that would get round `monitor.redact`."""
        offset, value, why = record.offset(), record.value() or b"", _ADVICE[reason]
        place = {"source": topic, "partition": self.number, "offset": offset, "reason": reason, "error": why}
        headers = {name: str(each).encode() for name, each in place.items()}
        if self._service.ingest.redacts or not topic_records.fits(value, self._settings.largest):
            self._outbox.append(Outgoing("dead-letters", None, b"", headers=headers))
        else:
            self._outbox.append(Outgoing("dead-letters", record.key(), value, headers=headers))
        self.updates.counters.add(key := (DEAD_LETTERS, reason), 1)
        # At 1, 2, 4, 8..., so that a sender that keeps at it does not flood the log.
        if (count := self._service.counters.get(*key).count + self.updates.counters.get(*key).count).bit_count() == 1:
            text = "Record %d of %s partition %d goes to the dead letters (%d so far as %s): %s"
            log.warning(text, offset, topic, self.number, count, reason, why)
