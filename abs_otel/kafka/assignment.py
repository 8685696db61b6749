"""Which shards are this worker's, taking them over, and the one consumer that feeds them.

Kafka's consumer group decides, and fences a worker that has missed the news. The group's consumer subscribes to one
topic and reads nothing. A shard is then the same partition of all topics, and yet only the shards that move in a
rebalance are given up, which no assignor offers across topics.
"""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from typing import Any, NamedTuple

from confluent_kafka import OFFSET_BEGINNING, OFFSET_END, Consumer, KafkaException, Message, TopicPartition

from abs_otel.engine.counters import OPEN
from abs_otel.kafka import topic_admin
from abs_otel.kafka.brokers import Brokers, check_allowed, consume, consume_range, place_of
from abs_otel.kafka.shard import Shard, ShardSettings
from abs_otel.kafka.shard_state import Checkpoint, ShardState
from abs_otel.kafka.topic_admin import Topics
from abs_otel.kafka.topic_records import INPUTS, Loss, Role
from abs_otel.service.service import Service

_MOST_RECORDS = 500
_RECOVERIES_AT_ONCE = 4

_Recovered = tuple[ShardState, Checkpoint, list[Loss]]

log = logging.getLogger(__name__)


class Takeover(NamedTuple):
    """A shard's state is read back from Kafka on another thread, so that the other shards go on."""

    recovered: Future[_Recovered | None]
    cancelled: threading.Event
    began: float


class Assignment:
    def __init__(
        self, brokers: Brokers, group: str, names: Topics, from_latest: bool, service: Service, settings: ShardSettings
    ) -> None:
        self.shards: dict[int, Shard] = {}
        self.takeovers: dict[int, Takeover] = {}
        self.has_joined = False
        self._brokers, self._group, self._names, self._from_latest = brokers, group, names, from_latest
        self._service, self._settings = service, settings
        self._roles = {names[role]: role for role in INPUTS}
        self._pool = ThreadPoolExecutor(_RECOVERIES_AT_ONCE, "recovery")
        self._consumer, self._member = brokers.consumer(group, skips_deleted=False), brokers.consumer(group)
        self._member.subscribe([names["traces"]], on_assign=self._on_assign, on_revoke=self._on_revoke)

    def close(self) -> None:
        self._member.close()
        self._lose([*self.shards, *self.takeovers])
        self._pool.shutdown()
        self._consumer.close()

    def poll_group(self) -> None:
        while (message := self._member.poll(0)) is not None:
            if error := message.error():
                check_allowed(error)

    def credentials(self) -> Any:
        """What proves to the broker that the shards still held after this call are ours, or None between groups.

        The order matters. A member that has been thrown out has no generation, and the broker lets that commit.
        """
        metadata, is_member = self._member.consumer_group_metadata(), self._member.memberid()
        self.poll_group()
        return metadata if is_member else None

    def adopt(self) -> list[Shard]:
        """Starts the shards whose state has been read back, and returns them."""
        adopted = []
        for number, takeover in list(self.takeovers.items()):
            if takeover.recovered.done() and (recovered := takeover.recovered.result()):
                state, saved, losses = recovered
                shard = self.shards[number] = Shard(
                    number, state, saved, self._service, self._settings, time.monotonic()
                )
                shard.announce(losses)
                del self.takeovers[number]
                self._consumer.incremental_assign(self.offsets(shard))
                self._service.counters.add((OPEN,), saved.open)
                log.info("Took over partition %d in %.1f s", number, time.monotonic() - takeover.began)
                adopted.append(shard)
        return adopted

    def feed(self, timeout: float) -> None:
        batches: dict[tuple[str, int], list[Message]] = defaultdict(list)
        deleted: list[Message] = []
        for record in consume(self._consumer, _MOST_RECORDS, timeout, deleted):
            batches[place_of(record)].append(record)
        monotonic, wall = time.monotonic(), time.time()
        for shard in self.shards.values():
            shard.tick(monotonic, wall, len(self.shards))
        for (topic, number), records in batches.items():
            self.shards[number].take(self._roles[topic], records)
        # A takeover finds out what has been deleted, and says so before it reads on.
        self.take_over_again({message.partition() or 0 for message in deleted})

    def take_over_again(self, numbers: Iterable[int]) -> None:
        """Goes back to what was last committed."""
        for number in list(numbers):
            self._lose([number])
            self._gain(number)

    def skip_markers(self) -> None:
        """A partition may end in the markers of transactions, which are never handed over as records."""
        for shard in self.shards.values():
            for each in self._consumer.position(self.offsets(shard)):
                shard.backlogs[self._roles[each.topic]].reach(each.offset)

    def offsets(self, shard: Shard) -> list[TopicPartition]:
        return [TopicPartition(self._names[role], shard.number, each.position) for role, each in shard.backlogs.items()]

    def _on_assign(self, member: Consumer, partitions: list[TopicPartition]) -> None:
        member.incremental_assign([TopicPartition(each.topic, each.partition, OFFSET_END) for each in partitions])
        member.pause(partitions)
        self.has_joined = True
        for each in partitions:
            self._gain(each.partition)

    def _on_revoke(self, _: Consumer, partitions: list[TopicPartition]) -> None:
        self._lose([each.partition for each in partitions])

    def _gain(self, number: int) -> None:
        recovered = self._pool.submit(self._recover, number, cancelled := threading.Event())
        self.takeovers[number] = Takeover(recovered, cancelled, time.monotonic())

    def _lose(self, numbers: list[int]) -> None:
        """What they have not committed is done again by their next owner."""
        for number in numbers:
            if takeover := self.takeovers.pop(number, None):
                takeover.cancelled.set()
            if shard := self.shards.pop(number, None):
                self._consumer.incremental_unassign(self.offsets(shard))
                self._service.counters.add((OPEN,), shard.updates.opened - shard.checkpoint.open)
                shard.state.close()
                log.info("Gave up partition %d", number)

    def _recover(self, number: int, cancelled: threading.Event) -> _Recovered | None:
        while not cancelled.is_set():
            state = ShardState(number)
            try:
                if self._restore(state, number, cancelled):
                    saved = state.checkpoint()
                    return state, saved, self._place(number, saved.positions)
            except KafkaException as error:
                check_allowed(error.args[0])
                cancelled.wait(1)
            state.close()
        return None

    def _restore(self, state: ShardState, number: int, cancelled: threading.Event) -> bool:
        """Reading to the very end waits out any transaction of the last owner that could still commit."""
        place = self._names["state"], number
        if (ends := topic_admin.ends(self._brokers.admin, [place]))[place]:
            with closing(self._brokers.consumer(self._group)) as consumer:
                for records in consume_range(consumer, {place: OFFSET_BEGINNING}, ends, 2000):
                    if cancelled.is_set():
                        return False
                    state.restore(records)
        return True

    def _place(self, number: int, positions: dict[Role, int]) -> list[Loss]:
        """Puts each position within what its partition holds, and returns what that skips."""
        admin = self._brokers.admin
        places = {role: (self._names[role], number) for role in INPUTS}
        starts, ends = topic_admin.starts(admin, places.values()), topic_admin.ends(admin, places.values())
        losses = []
        for role, place in places.items():
            start, end, position = starts[place], ends[place], positions.get(role)
            if position is None and self._from_latest and role != "observations":
                positions[role] = end
            elif position is None:
                positions[role] = start
                if start and (oldest := topic_admin.oldest(admin, place)):
                    losses.append(Loss(oldest, 0))
            elif not start <= position <= end:
                log.error(
                    "Partition %d of %s no longer holds offset %d, so records are lost and the conversations of their "
                    "time get a gap; reading on from %d. Raise the topic's retention, or add workers",
                    *(number, place[0], position, start),
                )
                positions[role] = start
                # Past the end, the topic has been cut back or made anew, and nothing tells what it held.
                oldest = topic_admin.oldest(admin, place) if position < start else None
                losses.append(Loss(oldest or time.time_ns(), max(1, start - position)))
        return losses
