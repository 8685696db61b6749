"""Conversations, newest first, a page at a time.

They are in the order of their first arrival, which nothing changes. A page is merged from ranges of an index, one for
each rule or set of sessions, so a large store is no slower.
"""

import math
import sqlite3
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import orjson

from abs_otel import json_text
from abs_otel.engine.counters import BLOCKED
from abs_otel.engine.state import Episode
from abs_otel.store import packing, search_index
from abs_otel.store.rule_keys import ANY_GUARD, outcome_key
from abs_otel.store.sql_archive import BLOCK_BITS

MOST_COUNTED = 10_000
_LAST_KEY = 2**63 - 1
_OUTCOME = "SELECT 1 FROM outcomes AS o WHERE o.episode = e.key AND +o.verdict = :verdict"
_MARK = "SELECT 1 FROM marks AS m WHERE m.episode = e.key AND m.rule = o.rule AND m.offences >= o.offences"
_AMONG = "IN (SELECT value FROM json_each({}))".format


@dataclass(frozen=True)
class Query:
    rules: Collection[tuple[str, str]]  # each session and rule that is asked about
    sessions: Collection[str] | None = None  # None if `rules` are all that the store knows
    verdict: str = ""
    mark: str = ""  # a kind of mark, or `none` for failures that lack one
    state: str = ""  # open or closed
    since: float = -math.inf
    until: float = math.inf
    release: dict[int, str] = field(default_factory=dict)  # by place in RELEASE_KEYS
    words: list[str] = field(default_factory=list)


class _Source(NamedTuple):
    """Where candidates come from, in the order of their keys."""

    tables: str
    key: str
    column: str = ""  # in which each of `ranges` is one range of the index
    ranges: Collection[object] = (None,)
    condition: str = "1"


class Listing:
    """For use within one transaction."""

    def __init__(self, db: sqlite3.Connection, query: Query) -> None:
        self._db, self._query = db, query
        is_any_block = query.verdict == BLOCKED and query.sessions is None
        self._rules = [outcome_key(*rule, query.verdict) for rule in ([ANY_GUARD] if is_any_block else query.rules)]
        self._among_rules = "1" if query.sessions is None else f"+o.rule {_AMONG(':rules')}"
        self._lacks_mark = f"EXISTS ({_OUTCOME} AND {self._among_rules} AND NOT EXISTS ({_MARK}))"
        self._sets = [] if query.sessions is None else list(_sets_with(db, query.sessions))
        scanned, self.searched_all = search_index.scan(db, query.words) if query.words else ({}, True)
        self._values: dict[str, Any] = {
            "verdict": "fail" if query.verdict == "pending" else query.verdict,
            "mark": query.mark,
            "since": query.since,
            "until": query.until,
            "words": " ".join(f'"{word}"' for word in query.words),
            "rules": _json(self._rules),
            "sets": _json(self._sets),
            "scanned": _json(list(scanned)),
            "found": _json([key for key, has_words in scanned.items() if has_words]),
            **{f"release{place}": value for place, value in query.release.items()},
        }
        self._low, self._high = self._bounds()
        self._where = list(self._conditions())

    def keys(self, size: int, *, before: int | None = None, after: int | None = None) -> list[int]:
        """The nearest to `before` or `after`, newest first."""
        low, high = max(self._low, (after or 0) + 1), min(self._high, (before or _LAST_KEY) - 1)
        found: set[int] = set()
        for source in self._sources():
            order = f"ORDER BY {source.key} {'DESC' if after is None else 'ASC'}"
            select = self._select(source, "= :range")
            query = f"SELECT json_group_array(key) FROM (SELECT {select} {order} LIMIT {size})"
            for each in source.ranges:
                values = self._values | {"range": each, "low": low, "high": high}
                found.update(orjson.loads(self._db.execute(query, values).fetchone()[0]))
                if len(found) >= size:
                    found = set(sorted(found, reverse=after is None)[:size])
                    low, high = (min(found), high) if after is None else (low, max(found))
        return sorted(found, reverse=True)

    def total(self, *, after: int = 0) -> int:
        """One more than MOST_COUNTED stands for any more."""
        count = 0
        for source in self._sources():
            select = self._select(source, _AMONG(":range"))
            query = f"SELECT count(*) FROM (SELECT DISTINCT {select} LIMIT {MOST_COUNTED + 1})"
            bounds = {"range": _json(list(source.ranges)), "low": max(self._low, after + 1), "high": self._high}
            count += self._db.execute(query, self._values | bounds).fetchone()[0]
        return min(count, MOST_COUNTED + 1)

    def marked_failures(self) -> int:
        """How many a query for those with no mark leaves out."""
        where = [each for each in self._where if each != self._lacks_mark]
        query = f"""SELECT count(*) FROM episodes AS e NOT INDEXED WHERE e.key IN (SELECT episode FROM marks)
            AND NOT {self._lacks_mark} AND {" AND ".join(where)}"""
        return int(self._db.execute(query, self._values).fetchone()[0])

    def latest_failures(self, size: int) -> list[tuple[float, int]]:
        """When each was last declared, and its episode's key."""
        source = _Source("outcomes AS d INDEXED BY outcomes_failed CROSS JOIN episodes AS e", "+d.episode", "d.rule")
        select = self._select(source._replace(condition="e.key = d.episode AND d.verdict = 'fail'"), "= :range")
        query = f"SELECT d.time, {select} AND d.time >= :oldest ORDER BY d.time DESC LIMIT {size}"
        found: list[tuple[float, int]] = []
        for rule in self._rules:
            oldest = found[-1][0] if len(found) == size else self._query.since
            values = self._values | {"range": rule, "low": self._low, "high": self._high, "oldest": oldest}
            found = sorted([*found, *self._db.execute(query, values)], reverse=True)[:size]
        return found

    def episodes(self, keys: list[int]) -> list[Episode]:
        query = f"SELECT state FROM episodes WHERE key {_AMONG('?')} ORDER BY key DESC"
        return [packing.decode_episode(state) for (state,) in self._db.execute(query, (_json(keys),))]

    def _select(self, source: _Source, in_range: str) -> str:
        own = [source.condition, f"{source.key} BETWEEN :low AND :high"]
        own += [f"{source.column} {in_range}"] if source.column else []
        return f"e.key AS key FROM {source.tables} WHERE {' AND '.join([*own, *self._where])}"

    def _sources(self) -> list[_Source]:
        """No two have the same episode."""
        query, episodes = self._query, _Source("episodes AS e NOT INDEXED", "e.key")
        if query.words:
            match = f"words MATCH :words AND e.key = words.rowid AND +e.key NOT {_AMONG(':scanned')}"
            indexed = _Source("words CROSS JOIN episodes AS e", "words.rowid", condition=match)
            return [indexed, episodes._replace(condition=f"e.key {_AMONG(':found')}")]
        if query.mark not in ("", "none"):
            return [episodes._replace(condition="e.key IN (SELECT episode FROM marks)")]
        if query.verdict == "pending" or query.state == "open":
            open_keys = "SELECT key FROM episodes INDEXED BY episodes_due WHERE due IS NOT NULL"
            return [episodes._replace(condition=f"e.key IN ({open_keys})")]
        if query.verdict not in ("", "unmatched"):
            tables = "outcomes AS d INDEXED BY outcomes_rule CROSS JOIN episodes AS e"
            return [_Source(tables, "d.episode", "d.rule", self._rules, "d.verdict = :verdict AND e.key = d.episode")]
        if query.verdict or query.sessions is not None:
            sets = ["[]"] if query.verdict else self._sets
            return [_Source("episodes AS e INDEXED BY episodes_sessions", "e.key", "e.sessions", sets)]
        return [episodes]

    def _conditions(self) -> Iterator[str]:
        query, outcome = self._query, f"{_OUTCOME} AND {self._among_rules}"
        yield "e.steps > 0"
        if query.mark == "none":
            yield self._lacks_mark
        elif query.mark:
            marked = "SELECT 1 FROM marks AS o WHERE o.episode = e.key AND o.mark = :mark"
            yield f"EXISTS ({marked} AND {self._among_rules})"
        if query.verdict == "unmatched":
            yield "e.sessions = '[]'"
        elif query.verdict == "pending":
            yield self._is_pending()
        elif query.verdict:
            yield f"EXISTS ({outcome})"
        elif query.sessions is not None:
            yield f"+e.sessions {_AMONG(':sets')}"
        if query.state:
            yield "e.due IS NULL" if query.state == "closed" else "e.due IS NOT NULL"
        yield from (f"coalesce(json_extract(e.release, '$[{at}]'), '') = :release{at}" for at in query.release)
        if (query.since, query.until) != (-math.inf, math.inf):
            ways = ['e.start <= :until * 1e9 AND e."end" >= :since * 1e9']
            ways.append('e.updated BETWEEN :since AND :until AND e.updated > e."end" / 1e9 + 86400')  # sent long after
            ways += [f"EXISTS ({outcome} AND o.time BETWEEN :since AND :until)"] * (query.verdict == "fail")
            yield f"({' OR '.join(ways)})"

    def _is_pending(self) -> str:
        """It is open, and one of the rules has not failed: only a failure is declared early."""
        keys: dict[str, list[int]] = {}
        for (session, _), key in zip(self._query.rules, self._rules, strict=True):
            keys.setdefault(session, []).append(key)
        self._values["wanted"] = _json(keys)
        return f"""e.due IS NOT NULL AND e.sessions != '[]' AND EXISTS (
            SELECT 1 FROM json_each(:wanted) AS session CROSS JOIN json_each(session.value) AS wanted
            WHERE session.key IN (SELECT value FROM json_each(e.sessions))
                AND NOT EXISTS ({_OUTCOME} AND o.rule = wanted.value))"""

    def _bounds(self) -> tuple[int, int]:
        query = "SELECT min(block), max(block) FROM blocks WHERE earliest <= :until AND latest >= :since"
        first, last = self._db.execute(query, self._values).fetchone()
        return (1, 0) if first is None else (first << BLOCK_BITS, (last + 1 << BLOCK_BITS) - 1)


def _sets_with(db: sqlite3.Connection, sessions: Collection[str]) -> Iterator[str]:
    """Hops along the index from one set of sessions to the next."""
    names = ""
    while names := db.execute("SELECT min(sessions) FROM episodes WHERE sessions > ?", (names,)).fetchone()[0]:
        if any(name in sessions for name in json_text.loads(names)):
            yield names


def _json(value: object) -> str:
    return orjson.dumps(value).decode()
