"""`monitor --follow-kafka`: copies the verdict topic into a store, for the web view. It judges and exports nothing."""

import logging
import threading
import time
from contextlib import AsyncExitStack, closing

import msgspec
from confluent_kafka import Consumer, KafkaException, Message, TopicPartition

from abs_otel.engine import Rulebook, Updates
from abs_otel.engine.blocked_counts import add_to_totals
from abs_otel.engine.counters import RECEIVED, Counters
from abs_otel.engine.state import Episode, Trace
from abs_otel.errors import InputError
from abs_otel.kafka import topic_admin
from abs_otel.kafka.brokers import Brokers, check_allowed, consume
from abs_otel.kafka.topic_records import VIEW_HEADER, View, decode_view
from abs_otel.server.monitor import Options
from abs_otel.server.process import run_until_stopped, stop_signal
from abs_otel.server.web_port import check_exposure, serving_web, web_view
from abs_otel.service.metrics import Metrics
from abs_otel.service.quarantine import is_outage
from abs_otel.service.reloader import Reloader
from abs_otel.service.rule_status import RuleStatus
from abs_otel.spec import Config
from abs_otel.store import facts, packing, retention
from abs_otel.store.catching_up import catch_up
from abs_otel.store.writer import Store

_CHECK_SECONDS = 5.0

log = logging.getLogger(__name__)


async def follow(options: Options, brokers: Brokers, group: str) -> None:
    check_exposure(options.web, options.access)
    stop, reloader = stop_signal(), Reloader(options.sessions, options.config_file)
    rulebook, _ = reloader.start()

    async def use(rulebook: Rulebook, _: Config) -> None:
        status.use(rulebook)

    async with AsyncExitStack() as stack:
        store = stack.enter_context(closing(Store(options.data_dir)))
        follower = Follower(brokers, group, store, status := RuleStatus(rulebook, store.counters))
        view = web_view(store.folder, status, reloader, options.access, "New verdicts do not show", follower.trouble)
        metrics, routes = Metrics(None, reloader, store.size), stack.enter_context(view)
        metrics.store_limit(lambda: store.size_limit)
        # Ready even while Kafka is away: the evidence that it has is what an alert links to.
        web = await stack.enter_async_context(
            serving_web(options.web, options.access, rulebook.settings.limits, metrics, routes)
        )
        log.info("Showing the verdicts of the group %s on %s", group, web)
        stack.callback(reloader.watch(use).cancel)
        await run_until_stopped(follower.run, stop, follower.stopping)


class Follower:
    """Reads every partition and commits to no group, so any number can run. Its offsets are in its store."""

    def __init__(self, brokers: Brokers, group: str, store: Store, status: RuleStatus) -> None:
        self.stopping = threading.Event()
        self._brokers, self._group, self._store, self._status = brokers, group, store, status
        self._topic = topic_admin.named(group)["verdicts"]
        self._trouble = "connecting to Kafka"
        with store.transaction(time.time()):
            if facts.get(store.db, "idle_timeout"):
                raise InputError(f"{store.folder} is the store of a monitor that judges; choose another --data-dir")
            facts.put(store.db, facts.MIRROR, 1)

    def trouble(self) -> str:
        return self._brokers.trouble or self._trouble

    def run(self) -> None:
        """Until `stopping` is set. Raises InputError."""
        self._brokers.wait_out(lambda: topic_admin.partition_counts(self._brokers.admin, ()), self.stopping)
        while not self.stopping.is_set():
            try:
                with closing(self._brokers.consumer(self._group)) as consumer:
                    self._follow(consumer)
            except KafkaException as error:
                check_allowed(error.args[0])
                self._brokers.note_outage(error)
            except Exception as error:
                if not is_outage(error) or isinstance(error, InputError):
                    raise
                self._set_trouble(f"the store cannot be written ({error})")
            self.stopping.wait(1)

    def _follow(self, consumer: Consumer) -> None:
        next_check, partitions = 0.0, 0
        while not self.stopping.is_set():
            if time.monotonic() > next_check:
                partitions = self._assign(consumer, partitions)
                more = retention.expire(self._store, self._status.rulebook.settings, time.time(), 0)
                more |= catch_up(self._store, time.time())
                next_check = time.monotonic() + (0 if more else _CHECK_SECONDS if partitions else 1)
            if records := consume(consumer, 500, 0.1):
                self._copy(records)

    def _assign(self, consumer: Consumer, assigned: int) -> int:
        """Adds the partitions that are new, and returns how many are now assigned."""
        topic = self._topic
        count = topic_admin.partition_counts(self._brokers.admin, [topic]).get(topic, 0)
        self._brokers.end_outage()
        self._set_trouble("" if count else f"the topic {topic} does not exist; start a worker, or check --group")
        offsets = {
            number: int(facts.get(self._store.db, f"offset/{topic}/{number}")) for number in range(assigned, count)
        }
        consumer.incremental_assign([TopicPartition(topic, *each) for each in offsets.items()])
        return max(assigned, count)

    def _set_trouble(self, trouble: str) -> None:
        if trouble and trouble != self._trouble:
            log.warning("Waiting: %s", trouble)
        self._trouble = trouble

    def _copy(self, records: list[Message]) -> None:
        store, counters = self._store, Counters()
        with store.transaction(time.time()):
            store.keep_definitions(self._status.rulebook)
            for record in records:
                partition, offset = record.partition(), record.offset() or 0
                header = dict(record.headers() or ()).get(VIEW_HEADER)
                try:
                    counters.merge(self._show(decode_view(header if isinstance(header, bytes) else b"")))
                except (msgspec.DecodeError, UnicodeError):
                    log.warning("Record %d of %s partition %d is not a worker's", offset, self._topic, partition)
                facts.put(store.db, f"offset/{self._topic}/{partition}", offset + 1)
            store.add_counters(counters)
        store.counters.merge(counters)

    def _show(self, view: View) -> Counters:
        archive, episode = self._store.archive, view.episode
        conversation = packing.decode_transcript(view.transcript) if view.transcript else None
        old = next((e for e in archive.episodes([episode.id]).get(episode.id, []) if e.number == episode.number), None)
        updates = Updates(view.changes, opened=-(old is not None and old.is_open))
        archive.time = view.time
        if conversation:
            episode.key = old.key if old else archive.new_key()
            archive.put_transcript(episode, conversation)
            archive.put_episodes([episode])
            self._link_traces(episode)
            updates.opened += episode.is_open
            updates.judged.append((episode, conversation))
            if episode.ever_closed and not (old and old.ever_closed):
                updates.closed.append(episode)
            add_to_totals(episode.blocked - old.blocked if old else episode.blocked, self._status.rulebook, updates)
        elif old:
            archive.drop_episode(old)
        updates.count(view.time, self._store.counters.names)
        updates.counters.add((RECEIVED, "traces"), 0, view.time)
        return updates.counters

    def _link_traces(self, episode: Episode) -> None:
        """An exemplar leads to a conversation by way of its trace, which siblings may share."""
        traces = self._store.archive.traces(episode.traces)
        for id in episode.traces:
            if (trace := traces.setdefault(id, Trace(id, home=episode.id))).home != episode.id:
                trace.homes[episode.id] = episode.id
        self._store.archive.put_traces(traces.values())
