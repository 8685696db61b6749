"""Taking over a shard: its state is read back from Kafka on another thread, so the other shards go on."""

import logging
import threading
from contextlib import closing

from confluent_kafka import OFFSET_BEGINNING, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient

from abs_otel.cluster import topics, wire
from abs_otel.cluster.checkpoint import Checkpoint
from abs_otel.cluster.connection import Brokers, check_allowed, consume, incoming
from abs_otel.cluster.state import State
from abs_otel.cluster.topics import Topics
from abs_otel.cluster.wire import Role

log = logging.getLogger(__name__)


class Recovery:
    def __init__(self, brokers: Brokers, admin: AdminClient, names: Topics, group: str, from_latest: bool) -> None:
        self._brokers, self._admin, self._names, self._group = brokers, admin, names, group
        self._from_latest = from_latest

    def recover(self, number: int, cancelled: threading.Event) -> tuple[State, Checkpoint] | None:
        while not cancelled.is_set():
            state = State(number)
            try:
                if self._restore(state, number, cancelled):
                    saved = Checkpoint.load(state)
                    saved.positions = self._positions(number, saved.positions)
                    return state, saved
            except KafkaException as error:
                check_allowed(error.args[0])
                cancelled.wait(1)
            state.close()
        return None

    def _restore(self, state: State, number: int, cancelled: threading.Event) -> bool:
        """Reading to the very end waits out any transaction of the last owner that could still commit."""
        place = self._names["state"], number
        if not (end := topics.ends(self._admin, [place])[place]):
            return True
        with closing(self._brokers.consumer(self._group)) as consumer:
            consumer.incremental_assign([TopicPartition(*place, OFFSET_BEGINNING)])
            while not cancelled.is_set():
                state.restore(map(incoming, consume(consumer, 2000, 0.1)))
                if consumer.position([TopicPartition(*place)])[0].offset >= end:
                    return True
        return False

    def _positions(self, number: int, saved: dict[Role, int]) -> dict[Role, int]:
        places = {role: (self._names[role], number) for role in wire.INPUTS}
        starts, ends = topics.starts(self._admin, places.values()), topics.ends(self._admin, places.values())
        positions = {}
        for role, place in places.items():
            start, end = starts[place], ends[place]
            position = saved.get(role, end if self._from_latest and role != "observations" else start)
            if not start <= position <= end:
                log.error(
                    "Partition %d of %s no longer holds offset %d, so records may be lost; reading on from %d",
                    *(number, place[0], position, start),
                )
                position = start
            positions[role] = position
        return positions
