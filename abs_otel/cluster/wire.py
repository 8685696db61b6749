"""What shards write. The structs are MessagePack arrays: add new fields at the end, with a default."""

from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from abs_otel.dialects.observations import Flaw, Observation
from abs_otel.engine.gathering import Delivery, Move
from abs_otel.store import packing

Role = Literal["traces", "logs", "observations", "state", "verdicts", "dead-letters"]
INPUTS: tuple[Role, ...] = ("traces", "logs", "observations")
BY_KEY = -1

# Room for a record's key and framing, and for the producer's zstd doing a little worse than ours.
_USABLE = 0.9
_LEFT_OUT = (Flaw("unreadable"),)


class Incoming(Struct, gc=False):
    offset: int
    key: bytes | None
    value: bytes


class Outgoing(Struct, gc=False):
    topic: Role
    key: bytes | None
    value: bytes | None
    partition: int = BY_KEY
    headers: dict[str, bytes] = {}


class Recall(Struct, array_like=True, tag=2, gc=False):
    """A move. The observations go back to their trace's shard, as they may have moved again by the time they arrive."""

    move: Move
    shard: int
    ticket: int


class Return(Struct, array_like=True, tag=3, gc=False):
    """The answer to a recall."""

    ticket: int
    deliveries: list[Delivery]


class Beat(Struct, array_like=True, tag=4, gc=False):
    """A worker's word to every shard that it can reach the brokers, and how many seconds behind its shards are."""

    lags: dict[int, float]
    key_check: str


Message = Delivery | Recall | Return | Beat
encode = packing.encode
decode = msgspec.msgpack.Decoder(Message).decode


def fits(value: bytes, limit: int) -> bool:
    """Whether a topic with this `max.message.bytes`, which counts compressed bytes, takes the value."""
    return len(value) < limit * _USABLE or len(packing.compress(value)) < limit * _USABLE


def lightened(observations: list[Observation], limit: int) -> list[Observation]:
    """The observations, with a gap in place of the content of as many of the largest as it takes to fit."""
    sizes = [len(packing.compress(encode(each))) for each in observations]
    lighter, excess = list(observations), sum(sizes) - limit // 2
    for index in sorted(range(len(sizes)), key=lambda index: -sizes[index]):
        if excess > 0 and lighter[index].facts:
            lighter[index] = replace(lighter[index], facts=_LEFT_OUT)
            excess -= sizes[index]
    return lighter
