"""A shard's partition of the compacted state topic, copied to a scratch database so that it need not fit in memory."""

import sqlite3
import struct
from collections.abc import Iterable

import orjson
from confluent_kafka import Message
from msgspec import Struct, field, msgpack

from abs_otel import json_text
from abs_otel.engine.counters import SEEN, VERDICTS, Count, Counters
from abs_otel.engine.state import NEVER
from abs_otel.errors import InputError
from abs_otel.kafka.topic_records import Outgoing, Role, encode

# Each record of format 1 is valid in format 2, in which a model call may also refer to earlier ones.
FORMAT = 2
Key = tuple[str, str, int]  # kind, ID, part
Entry = tuple[Key, float, float, bytes]  # with when it is due and when it expires, on the shard's clock

_CHECKPOINT, _COUNT = "checkpoint", "tally"
_HEAD = struct.Struct("<Bdd")
_SCHEMA = """
PRAGMA journal_mode = OFF;
PRAGMA cache_size = -16384;
CREATE TABLE entries (kind TEXT, id TEXT, part INTEGER, due REAL, expires REAL, value BLOB, UNIQUE (kind, id, part));
CREATE INDEX entries_due ON entries (kind, due) WHERE due IS NOT NULL;
CREATE INDEX entries_expiry ON entries (expires) WHERE expires IS NOT NULL;
BEGIN;
"""


class Losses(Struct):
    """What a shard has heard of records that Kafka deleted unread."""

    until: int = 0  # they were written by then, in nanoseconds since the epoch
    noticed: float = 0.0  # in seconds since the epoch
    unmarked_until: float = 0.0  # the conversations that were open then all fall due by this time on the shard's clock


class Checkpoint(Struct):
    """What a shard's next owner needs besides the engine's archive.

    The offsets are here, and not only with the group, so that they cannot disagree with the state.
    """

    positions: dict[Role, int] = {}
    now: float = 1.0
    horizon: float = 0.0
    written: float = 0.0  # in seconds since the epoch
    last_key: int = 0
    open: int = 0
    recalls: dict[int, float] = {}  # when each unanswered ticket was issued
    losses: Losses = field(default_factory=Losses)


class ShardState:
    """Nothing is ever rolled back: a shard whose changes cannot be committed to Kafka is thrown away."""

    def __init__(self, partition: int) -> None:
        self._partition = partition
        # With no name, SQLite makes a file in TMPDIR that vanishes with the process.
        self._db = sqlite3.connect("", isolation_level=None, check_same_thread=False)
        self._db.executescript(_SCHEMA)
        self._changes: dict[Key, bytes | None] = {}
        self.unsaved_bytes = 0

    def close(self) -> None:
        self._db.close()

    def get(self, kind: str, id: str) -> list[bytes]:
        rows = self._db.execute("SELECT value FROM entries WHERE kind = ? AND id = ? ORDER BY part", (kind, id))
        return [value for (value,) in rows]

    def due(self, kind: str, now: float, limit: int) -> list[str]:
        query = "SELECT id FROM entries WHERE kind = ? AND due <= ? ORDER BY due LIMIT ?"
        return list(dict.fromkeys(id for (id,) in self._db.execute(query, (kind, now, limit))))

    def expired(self, now: float, limit: int) -> list[tuple[Key, bytes]]:
        rows = self._db.execute("SELECT kind, id, part, value FROM entries WHERE expires <= ? LIMIT ?", (now, limit))
        return [((kind, id, part), value) for kind, id, part, value in rows]

    def put(self, entries: list[Entry], *, logged: bool = True) -> None:
        """What is not `logged` stays on this machine, and is gone after a rebalance."""
        rows = [(*key, _null(due), _null(expires), value) for key, due, expires, value in entries]
        self._db.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?, ?, ?)", rows)
        for key, due, expires, value in entries if logged else ():
            self._changes[key] = _HEAD.pack(FORMAT, due, expires) + value
            self.unsaved_bytes += len(value)

    def delete(self, key: Key, *, logged: bool = True) -> None:
        self._db.execute("DELETE FROM entries WHERE kind = ? AND id = ? AND part = ?", key)
        if logged:
            self._changes[key] = None

    def delete_parts(self, kind: str, id: str) -> None:
        for (part,) in self._db.execute("SELECT part FROM entries WHERE kind = ? AND id = ?", (kind, id)).fetchall():
            self.delete((kind, id, part))

    def checkpoint(self) -> Checkpoint:
        return next((msgpack.decode(value, type=Checkpoint) for value in self.get(_CHECKPOINT, "")), Checkpoint())

    def put_checkpoint(self, checkpoint: Checkpoint) -> None:
        self.put([((_CHECKPOINT, "", 0), NEVER, NEVER, encode(checkpoint))])

    def put_counters(self, counters: Counters, expires: float) -> None:
        """Only names, and the time of each last failure, which a worker that died unscraped would otherwise hide."""
        for key, count in counters.totals.items():
            if key[0] == SEEN or (key[0] == VERDICTS and count.time):
                self.put([((_COUNT, orjson.dumps(key).decode(), 0), NEVER, expires, encode(count))])

    def add_counters_to(self, totals: Counters) -> None:
        for id, value in self._db.execute("SELECT id, value FROM entries WHERE kind = ?", (_COUNT,)):
            key, count = tuple(json_text.loads(id)), msgpack.decode(value, type=Count)
            if key[0] == SEEN:
                totals.add(key, 1)
            elif count.time > totals.get(*key).time:
                totals.add(key, 0, count.time, count.trace_id)

    def changes(self) -> list[Outgoing]:
        """The latest value, or a tombstone, for each key that has changed since `saved`."""
        return [
            Outgoing("state", f"{kind}/{part}/{id}".encode(), value, self._partition)
            for (kind, id, part), value in self._changes.items()
        ]

    def saved(self) -> None:
        self._changes, self.unsaved_bytes = {}, 0

    def restore(self, records: Iterable[Message]) -> None:
        for record in records:
            value = record.value()
            try:
                kind, part, id = (record.key() or b"").decode().split("/", 2)
                key = kind, id, int(part)
                version, due, expires = _HEAD.unpack_from(value) if value else (FORMAT, NEVER, NEVER)
            except (ValueError, struct.error):
                version = None
            if version not in range(1, FORMAT + 1):
                raise InputError(
                    f"record {record.offset()} of partition {self._partition} of the state topic is in no format up "
                    f"to {FORMAT}, which this abs-otel reads; upgrade abs-otel, or choose another --group"
                )
            if value:
                self.put([(key, due, expires, value[_HEAD.size :])], logged=False)
            else:
                self.delete(key, logged=False)


def _null(time: float) -> float | None:
    return None if time == NEVER else time
