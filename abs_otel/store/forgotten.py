"""Keeps an erased conversation from coming back in the history of its next span."""

import hashlib
import sqlite3
from collections.abc import Collection

from abs_otel.dialects.common.observations import USER, ModelCall
from abs_otel.engine.state import EPISODE_SILENCE
from abs_otel.engine.trace_router import Delivery
from abs_otel.store.sql_archive import SqlArchive
from abs_otel.store.stored_requests import StoredRequests


def _digest(name: str) -> str:
    return hashlib.sha256(f"abs-otel forgotten {name}".encode()).hexdigest()


class Forgotten:
    """Digests of IDs and of traces, each with the time of the conversation's latest record."""

    def __init__(self, db: sqlite3.Connection, archive: SqlArchive) -> None:
        self._db, self._archive = db, archive

    def is_empty(self) -> bool:
        return self._db.execute("SELECT 1 FROM forgotten LIMIT 1").fetchone() is None

    def add(self, name: str, latest: int) -> None:
        self._db.execute(
            "INSERT OR REPLACE INTO forgotten VALUES (?, ?, ?)", (_digest(name), self._archive.time, latest)
        )

    def latest(self, name: str) -> int | None:
        query = "SELECT latest FROM forgotten WHERE name IN (?, ?)"
        return next((int(latest) for (latest,) in self._db.execute(query, (_digest(name), name))), None)

    def holds(self, delivery: Delivery) -> bool:
        """An ID starts anew with a history that has no earlier turn, after the silence that ends an episode."""
        if (latest := self.latest(name := delivery.conversation)) is None:
            return False
        calls = [(each.start, fact) for each in delivery.observations for fact in each.facts if type(fact) is ModelCall]
        start, first = min(calls, key=lambda call: call[0], default=(0, ModelCall()))
        if start >= latest + EPISODE_SILENCE and sum(part.kind == USER for part in first.input or ()) <= 1:
            self._db.execute("DELETE FROM forgotten WHERE name = ?", (_digest(name),))
            return False
        self.add(name, max(latest, start))
        return True

    def erase(self, requests: StoredRequests, shares: Collection[tuple[str, str]]) -> set[int]:
        """Each is a trace and a conversation. Returns the swept requests that have to be written anew."""
        stale = requests.remove_traces(shares)
        left = self._archive.traces({id for id, _ in shares})
        for id, conversation in shares:
            if (trace := left.get(id)) is None:
                self.add(id, 0)
                continue
            # Another conversation shares the trace, whose row must not name this one.
            rename = {conversation: _digest(conversation)}.get
            trace.home, trace.removed = rename(trace.home, trace.home), [rename(each, each) for each in trace.removed]
            trace.homes, trace.ids = ({s: rename(c, c) for s, c in each.items()} for each in (trace.homes, trace.ids))
            trace.links_apart = False
            self._db.execute("DELETE FROM links WHERE trace = ?", (id,))
        self._archive.put_traces(left.values())
        self._db.executemany("UPDATE tallies SET trace_id = '' WHERE trace_id = ?", [(id,) for id, _ in shares])
        return stale
