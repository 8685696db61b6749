"""Each guard's passes and failures by time and release. They outlast their conversations, as a baseline.

A conversation counts when it closes, under the time at which it began. If it is judged again, its counts are replaced.
"""

import sqlite3
from collections import Counter
from collections.abc import Collection, Iterable
from typing import NamedTuple

import msgspec

from abs_otel.engine.state import Episode
from abs_otel.store import packing
from abs_otel.store.rule_keys import rule_key

PERIOD = 300  # seconds
_KEPT_SECONDS = 30 * 86400

_Tallied = tuple[int, str, list[int], list[int]]  # the period, the release, and the rules that passed and failed
_decode = msgspec.msgpack.Decoder(_Tallied).decode
_Changes = Counter[tuple[int, int, str, bool]]


class Trend(NamedTuple):
    period: int  # when it starts, in seconds since the epoch
    release: list[str]
    passes: int
    failures: int


def release_text(episode: Episode) -> str:
    return msgspec.json.encode(episode.release).decode()


def tally(db: sqlite3.Connection, closed: Collection[Episode], time: float) -> None:
    changes: _Changes = Counter()
    for episode in closed:
        new: _Tallied = episode.start // 10**9 // PERIOD * PERIOD, release_text(episode), [], []
        for each in episode.provisional:
            if each.verdict.counts_in_rates and not each.awaits_judge:
                rules = new[3] if each.verdict.verdict == "fail" else new[2]
                rules.append(rule_key(each.verdict.session, each.verdict.rule))
        _take_back(db, episode.key, changes)
        _add(changes, new, 1)
        db.execute("INSERT OR REPLACE INTO tallied VALUES (?, ?)", (episode.key, packing.encode(new)))
    _save(db, changes, time)


def withdraw(db: sqlite3.Connection, key: int, time: float) -> None:
    """For an episode that has turned out to be part of another."""
    changes: _Changes = Counter()
    _take_back(db, key, changes)
    _save(db, changes, time)


def expire(db: sqlite3.Connection, time: float, age: float) -> None:
    before = time - max(age, _KEPT_SECONDS)
    db.execute("DELETE FROM trends WHERE period < ?1 AND written < ?1", (before,))


def of_rule(db: sqlite3.Connection, session: str, rule: str, since: float, until: float) -> Iterable[Trend]:
    # As one value, since each row that is fetched may have to wait for the engine's thread.
    query = """SELECT json_group_array(json_array(period, json(release), passes, failures)) FROM trends
        WHERE period > ? AND period <= ? AND rule = ? AND passes + failures > 0"""
    (rows,) = db.execute(query, (since - PERIOD, until, rule_key(session, rule))).fetchone()
    return sorted(msgspec.json.decode(rows, type=list[Trend]))


def _take_back(db: sqlite3.Connection, key: int, changes: _Changes) -> None:
    if row := db.execute("SELECT body FROM tallied WHERE episode = ?", (key,)).fetchone():
        _add(changes, _decode(row[0]), -1)


def _add(changes: _Changes, tallied: _Tallied, count: int) -> None:
    period, release, passed, failed = tallied
    for rules, has_failed in ((passed, False), (failed, True)):
        for rule in rules:
            changes[period, rule, release, has_failed] += count


def _save(db: sqlite3.Connection, changes: _Changes, time: float) -> None:
    db.executemany(
        """INSERT INTO trends VALUES (?1, ?2, ?3, iif(?4, 0, ?5), iif(?4, ?5, 0), ?6) ON CONFLICT DO UPDATE
        SET passes = passes + excluded.passes, failures = failures + excluded.failures, written = ?6""",
        [(*key, count, time) for key, count in changes.items() if count],
    )
