"""What people have said of failures. The caller holds the transaction."""

import sqlite3
from collections import Counter
from collections.abc import Collection, Iterable
from typing import Literal

import msgspec
from msgspec import Struct

from abs_otel.engine.state import Episode
from abs_otel.store.rule_keys import rule_key

Kind = Literal["handled", "false_alarm"]
_ORPHAN_SECONDS = 3600


class Mark(Struct):
    """It is stored as JSON. `offences` is how many there were, since a further one is not covered."""

    session: str
    rule: str
    type: str
    mark: Kind
    note: str
    by: str
    time: float
    trace_id: str
    evidence_keys: list[str]
    offences: int

    def covers(self, episode: Episode) -> bool:
        own = (each for each in episode.counted if (each.session, each.rule) == (self.session, self.rule))
        return all(each.offences <= self.offences for each in own if each.verdict == "fail")


_decode = msgspec.json.Decoder(Mark).decode


def put(db: sqlite3.Connection, key: int, mark: Mark) -> None:
    """Unless the episode has gone meanwhile."""
    db.execute(
        "INSERT OR REPLACE INTO marks SELECT key, ?, ?, ?, ?, ? FROM episodes WHERE key = ?",
        (rule_key(mark.session, mark.rule), mark.mark, mark.offences, mark.time, msgspec.json.encode(mark), key),
    )


def clear(db: sqlite3.Connection, key: int, session: str, rule: str) -> None:
    db.execute("DELETE FROM marks WHERE episode = ? AND rule = ?", (key, rule_key(session, rule)))


def of_episode(db: sqlite3.Connection, key: int) -> dict[tuple[str, str], Mark]:
    found = (_decode(body) for (body,) in db.execute("SELECT body FROM marks WHERE episode = ?", (key,)))
    return {(mark.session, mark.rule): mark for mark in found}


def with_ids(db: sqlite3.Connection) -> Iterable[tuple[str, Mark]]:
    """All, each with the ID of its conversation."""
    rows = db.execute("SELECT id, marks.body FROM marks JOIN episodes ON key = episode").fetchall()
    return ((id, _decode(body)) for id, body in rows)


def counts(db: sqlite3.Connection) -> Counter[tuple[int, str]]:
    """By the rule's key and the kind."""
    rows = db.execute("SELECT rule, mark, count(*) FROM marks WHERE episode IS NOT NULL GROUP BY rule, mark")
    return Counter({(rule, kind): count for rule, kind, count in rows})


def set_loose(db: sqlite3.Connection, key: int, time: float) -> None:
    """For an episode that has turned out to be part of another. Its marks follow their traces there."""
    db.execute("UPDATE marks SET episode = NULL, time = ? WHERE episode = ?", (time, key))


def take_in_loose(db: sqlite3.Connection, episodes: Collection[Episode], time: float) -> None:
    for row, since, body in db.execute("SELECT rowid, time, body FROM marks WHERE episode IS NULL").fetchall():
        trace_id = _decode(body).trace_id
        if owner := next((each for each in episodes if trace_id in each.traces), None):
            db.execute("UPDATE OR REPLACE marks SET episode = ? WHERE rowid = ?", (owner.key, row))
        elif since < time - _ORPHAN_SECONDS:
            db.execute("DELETE FROM marks WHERE rowid = ?", (row,))
