"""Kafka in memory, behind the client's own interfaces, and workers on it that the test steps one beat at a time.

Time passes only while a worker waits for records, so minutes go by at once and each run is like the last.
"""

import json
import zlib
from concurrent.futures import Future, wait
from contextlib import ExitStack, closing
from types import SimpleNamespace as Fields

from confluent_kafka import KafkaError, KafkaException, Message, TopicPartition, Uuid
from confluent_kafka.admin import OffsetSpec

from abs_otel.embeddings import load_model
from abs_otel.engine import Rulebook, Timing
from abs_otel.engine.counters import Counters
from abs_otel.kafka import assignment, brokers, topic_admin, worker
from abs_otel.service.service import Service
from abs_otel.spec import load_config, load_sessions
from abs_otel.telemetry import otlp
from tests.support.spans import SESSION, START, project

IDLE, SETTLE = 30, 5


class Log:
    """A partition."""

    def __init__(self):
        self.records, self.times, self.start = [], [], 0


class MemoryBroker:
    """It is its own admin client, and the clock of those who use it."""

    def __init__(self):
        self.now, self.is_up = float(START), True
        self.logs, self.configs = {}, {}
        self.members = []
        self.faults = []  # for the next transactions that hold a verdict: "abort", or "unknown" after they commit

    def monotonic(self):
        return self.now

    time = monotonic

    def time_ns(self):
        return int(self.now * 1e9)

    def append(self, topic, value, key=None, partition=-1, headers=None):
        if partition < 0:
            partition = zlib.crc32(key or b"") % len(self.logs[topic])
        log, headers = self.logs[topic][partition], list((headers or {}).items())
        offset = len(log.records)
        log.records.append(
            Message(topic=topic, partition=partition, offset=offset, key=key, value=value, headers=headers)
        )
        log.times.append(self.now)

    def read(self, topic):
        return [record for log in self.logs[topic] for record in log.records[log.start :]]

    def delete_records(self, topic):
        for log in self.logs[topic]:
            log.start = len(log.records)

    def check_up(self):
        if not self.is_up:
            raise KafkaException(KafkaError(KafkaError._TRANSPORT, "The broker is down."))

    def poll(self, timeout):
        pass

    def list_topics(self, timeout):
        self.check_up()
        return Fields(topics={name: Fields(partitions=logs, error=None) for name, logs in self.logs.items()})

    def create_topics(self, topics, request_timeout):
        for each in topics:
            self.logs[each.topic] = [Log() for _ in range(each.num_partitions)]
            self.configs[each.topic] = {"cleanup.policy": "delete", **each.config}
        return {each.topic: _done(None) for each in topics}

    def describe_topics(self, topics, request_timeout):
        return {name: _done(Fields(topic_id=Uuid(7, 7))) for name in topics.topic_names}

    def describe_configs(self, resources, request_timeout):
        return {each: _done({k: Fields(value=v) for k, v in self.configs[each.name].items()}) for each in resources}

    def list_offsets(self, asked, **_):
        def find(log, which):
            offset = len(log.records) if which is OffsetSpec.latest() else log.start
            return Fields(offset=offset, timestamp=int(log.times[offset] * 1000) if offset < len(log.records) else -1)

        self.check_up()
        return {each: _done(find(self.logs[each.topic][each.partition], which)) for each, which in asked.items()}


class Consumer:
    def __init__(self, broker, config):
        self._broker, self._skips_deleted = broker, config["auto.offset.reset"] != "error"
        self._positions, self.owned = {}, set()

    def subscribe(self, topics, on_assign, on_revoke):
        self._topic, self._on_assign, self._on_revoke = topics[0], on_assign, on_revoke
        self._broker.members.append(self)

    def share(self):
        members, count = self._broker.members, len(self._broker.logs[self._topic])
        return {number for number in range(count) if members and members[number % len(members)] is self}

    def poll(self, timeout):
        """A partition moves once its last owner has given it up, or has been thrown out."""
        share = self.share().difference(*(each.owned for each in self._broker.members if each is not self))
        for tell, numbers in (self._on_revoke, self.owned - share), (self._on_assign, share - self.owned):
            if numbers:
                tell(self, [TopicPartition(self._topic, number) for number in numbers])
        self.owned = share

    def consumer_group_metadata(self):
        return self

    def memberid(self):
        return "member"

    def close(self):
        if self in self._broker.members:
            self._broker.members.remove(self)

    def incremental_assign(self, partitions):
        self._positions |= {(each.topic, each.partition): each.offset for each in partitions}

    def incremental_unassign(self, partitions):
        for each in partitions:
            del self._positions[each.topic, each.partition]

    pause = incremental_unassign

    def position(self, partitions):
        return [TopicPartition(p.topic, p.partition, self._positions[p.topic, p.partition]) for p in partitions]

    def consume(self, most, timeout):
        found = []
        for (topic, number), position in self._positions.items() if self._broker.is_up else ():
            log = self._broker.logs[topic][number]
            if position < log.start and not self._skips_deleted:
                found.append(Message(topic=topic, partition=number, error=KafkaError(KafkaError._AUTO_OFFSET_RESET)))
            elif records := log.records[max(position, log.start) :][:most]:
                found += records
                self._positions[topic, number] = records[-1].offset() + 1
        self._broker.now += 0.01 if found else max(timeout, 0.001)
        return found


class Producer:
    def __init__(self, broker):
        self._broker = broker

    def begin_transaction(self):
        self._records = []

    def produce(self, topic, value, key, partition, headers):
        self._records.append((topic, value, key, partition, headers))

    def send_offsets_to_transaction(self, offsets, member, timeout):
        self._broker.check_up()
        has_verdict = any(topic.endswith(".verdicts") for topic, *_ in self._records)
        self._fault = self._broker.faults.pop(0) if has_verdict and self._broker.faults else None
        if member not in self._broker.members or self._fault == "abort":
            raise KafkaException(KafkaError(KafkaError.ILLEGAL_GENERATION))

    def commit_transaction(self, timeout):
        for record in self._records:
            self._broker.append(*record)
        if self._fault:
            raise KafkaException(KafkaError(KafkaError._TIMED_OUT))

    def flush(self, *_, **__):
        return 0

    init_transactions = abort_transaction = purge = flush


class Group(ExitStack):
    """`config` goes under `monitor:`."""

    def __init__(self, folder, monkeypatch, config="", *, partitions=2, session=SESSION, live="[]", ask=None):
        super().__init__()
        self.broker = broker = MemoryBroker()
        monkeypatch.setattr(brokers, "AdminClient", lambda _: broker)
        monkeypatch.setattr(brokers, "Consumer", lambda config: Consumer(broker, config))
        monkeypatch.setattr(brokers, "Producer", lambda _: Producer(broker))
        for module in worker, assignment:
            monkeypatch.setattr(module, "time", broker)
        monkeypatch.setattr(worker, "_POLL_SECONDS", 0.01)
        self.topics, self.workers, self._ask = topic_admin.named("group"), [], ask
        self.sessions = project(folder, session, config, live)
        self._config = load_config(folder / "abs.config.yaml")
        topic_admin.prepare(broker, self.topics, partitions, None, True)

    def rulebook(self):
        return Rulebook(load_sessions(self.sessions), self._config.monitor, load_model)

    def start_worker(self):
        timing, clients = Timing(IDLE, SETTLE), brokers.Brokers("memory", None, {})
        service = Service(self.rulebook(), self._config, timing, Counters(), None, lambda _: self._ask)
        options = worker.Options(*[None] * 6, clients, "group", self.topics, None, None, "otlp_proto", False, 3600)
        made = worker.Worker(options, self.enter_context(closing(service)))
        made.join()
        made.service, made.member = service, self.broker.members[-1]
        self.workers.append(self.enter_context(closing(made)))
        return made

    def kill(self, worker):
        """It commits nothing more, and the group notices at once."""
        self.workers.remove(worker)
        self.broker.members.remove(worker.member)

    def run(self, seconds=3 * IDLE):
        until = self.broker.now + seconds
        while self.broker.now < until:
            for each in self.workers:
                each.beat()
                wait([takeover.recovered for takeover in each._assignment.takeovers.values()])

    def send(self, records, partition=-1):
        for trace_id in dict.fromkeys(record.trace_id for record in records):
            for signal, body in otlp.encode(record for record in records if record.trace_id == trace_id):
                self.broker.append(self.topics[signal], body, trace_id.encode(), partition)

    def verdict_records(self):
        return [json.loads(record.value()) for record in self.broker.read(self.topics["verdicts"])]


def _done(result):
    (future := Future()).set_result(result)
    return future
