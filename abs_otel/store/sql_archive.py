"""The engine's state in SQLite. The caller holds the transaction."""

import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import Any

import orjson
from msgspec.structs import replace

from abs_otel.dialects.common.observations import Observation
from abs_otel.engine.counters import BLOCKED
from abs_otel.engine.observed import Observed
from abs_otel.engine.observed_cache import CACHE_SIZE, ObservedCache
from abs_otel.engine.state import LARGE_TRACE, NEVER, Episode, Trace
from abs_otel.model import Conversation
from abs_otel.model.verdict import standing
from abs_otel.store import marks, packing, search_index, trends
from abs_otel.store.rule_keys import ANY_GUARD, outcome_key

BLOCK_BITS = 10  # `blocks` has the times of each run of 1,024 keys, so that a filter on time skips most of them
_MAY_TAKE_RECORDS = "(NOT is_full OR due IS NOT NULL OR key = (SELECT max(key) FROM episodes WHERE id = own.id))"
# The links of large traces that stay decoded in memory.
_MOST_LINKS = 200_000
# Packing more observations than this anew at the close would hold up other senders.
_MOST_REPACKED = 2 << 20


def _outcomes(episode: Episode) -> Iterator[tuple[int, str, int]]:
    for each in episode.counted:
        yield outcome_key(each.session, each.rule, each.verdict), standing(each.verdict, each.applied), each.offences
    if episode.denials and (blocked := episode.blocked.total()):
        yield outcome_key(*ANY_GUARD, BLOCKED), BLOCKED, blocked


class SqlArchive:
    def __init__(self, db: sqlite3.Connection, cache_size: int = CACHE_SIZE) -> None:
        self._db = db
        self.time = 0.0  # of the present transaction, in seconds since the epoch
        self._cache = ObservedCache(cache_size)
        self._large_traces: dict[str, Trace] = {}
        self._unsaved: dict[int, list[Observation]] = defaultdict(list)  # one row each, once their episode is put
        self._transcripts: dict[int, Conversation] = {}  # likewise
        self._last_key: int = db.execute("SELECT coalesce(max(key), 0) FROM episodes").fetchone()[0]

    def forget_cache(self) -> None:
        """For when the database may no longer say what the cache does."""
        self._cache.clear()
        self._large_traces.clear()
        self._unsaved.clear()
        self._transcripts.clear()

    def traces(self, ids: Collection[str]) -> dict[str, Trace]:
        return {id: self._trace(state) for id, state in self._with_ids("traces", ids)}

    def has_any_trace(self, ids: Iterable[str]) -> bool:
        return any(self._db.execute("SELECT 1 FROM traces WHERE id = ?", (id,)).fetchone() for id in ids)

    def due_traces(self, now: float, limit: int) -> list[Trace]:
        rows = self._db.execute("SELECT state FROM traces WHERE due <= ? ORDER BY due LIMIT ?", (now, limit))
        return [self._trace(state) for (state,) in rows.fetchall()]

    def put_traces(self, traces: Collection[Trace]) -> None:
        heads = [self._without_links(trace) if len(trace.links) > LARGE_TRACE else trace for trace in traces]
        self._db.executemany(
            """INSERT INTO traces (id, updated, due, state) VALUES (?1, ?2, ?3, ?4)
            ON CONFLICT DO UPDATE SET updated = ?2, due = ?3, state = ?4""",
            [(trace.id, self.time, _due(trace.due), packing.encode(trace)) for trace in heads],
        )

    def drop_traces(self, ids: Collection[str]) -> None:
        rows = [(id,) for id in ids]
        self._db.executemany("DELETE FROM traces WHERE id = ?", rows)
        self._db.executemany("DELETE FROM links WHERE trace = ?", rows)
        for id in ids:
            self._large_traces.pop(id, None)

    def _trace(self, state: bytes) -> Trace:
        if (trace := packing.decode_trace(state)).links_apart:
            if known := self._large_traces.get(trace.id):
                return known
            for (body,) in self._db.execute("SELECT body FROM links WHERE trace = ? ORDER BY rowid", (trace.id,)):
                trace.links |= (more := packing.decode_trace(body)).links
                trace.ids |= more.ids
        return trace

    def _without_links(self, trace: Trace) -> Trace:
        """Stores those that are new."""
        spans = trace.unsaved if trace.links_apart else [*trace.links, *trace.ids]
        links, ids = trace.links, trace.ids
        new = Trace("", {s: links[s] for s in spans if s in links}, {s: ids[s] for s in spans if s in ids})
        self._db.execute("INSERT INTO links VALUES (?, ?)", (trace.id, packing.encode(new)))
        trace.unsaved, trace.links_apart, large = [], True, self._large_traces
        large.pop(trace.id, None)
        while large and sum(len(each.links) for each in large.values()) > _MOST_LINKS:
            del large[next(iter(large))]
        large[trace.id] = trace
        return replace(trace, links={}, ids={})

    def episodes(self, ids: Collection[str], *, to_file: bool = False) -> dict[str, list[Episode]]:
        found = defaultdict(list)
        for id, state in self._with_ids("episodes", ids, _MAY_TAKE_RECORDS if to_file else "1"):
            found[id].append(packing.decode_episode(state))
        return found

    def due_conversations(self, now: float, limit: int) -> list[str]:
        rows = self._db.execute("SELECT id FROM episodes WHERE due <= ? ORDER BY due LIMIT ?", (now, limit))
        return list(dict.fromkeys(id for (id,) in rows))

    def bring_forward(self, seconds: float) -> None:
        """Has the engine look at each open conversation this much sooner, as a shorter idle timeout needs."""
        self._db.execute("UPDATE episodes SET due = due - ? WHERE due IS NOT NULL", (seconds,))

    def new_key(self) -> int:
        self._last_key += 1
        self._cache.put(self._last_key, Observed()).as_stored = []
        return self._last_key

    def put_episodes(self, episodes: Collection[Episode]) -> None:
        time, encode = self.time, packing.encode
        if self._transcripts:
            self._save_transcripts()
        self._save_observations()
        self._db.executemany(
            """INSERT INTO episodes VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13)
            ON CONFLICT DO UPDATE SET updated = ?3, due = ?4, start = ?5, "end" = ?6, steps = ?7, sessions = ?8,
                awaits_judge = ?9, state = ?10, failed = ?11, is_full = ?12, release = ?13""",
            [
                (
                    e.key,
                    e.id,
                    time,
                    _due(e.due),
                    e.start,
                    e.end,
                    e.steps,
                    _sessions(e),
                    e.awaits_judge,
                    encode(e),
                    e.has_failed,
                    e.is_full,
                    trends.release_text(e),
                )
                for e in episodes
            ],
        )
        self._db.executemany(
            """INSERT INTO outcomes VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO UPDATE
            SET verdict = ?3, offences = ?4, time = ?5 WHERE verdict != ?3 OR offences != ?4""",
            [(e.key, *outcome, time) for e in episodes for outcome in _outcomes(e)],
        )
        if episodes:
            self._widen_blocks(episodes)
            trends.tally(self._db, [episode for episode in episodes if episode.closed], time)
            marks.take_in_loose(self._db, episodes, time)
        self._cache.trim(episodes)

    def _widen_blocks(self, episodes: Collection[Episode]) -> None:
        # A minute ahead, so that most transactions change nothing.
        earliest = min(self.time, min(each.start for each in episodes) / 1e9)
        latest = max(self.time, max(each.end for each in episodes) / 1e9)
        self._db.executemany(
            """INSERT INTO blocks VALUES (?1, ?2, ?3 + 60) ON CONFLICT DO UPDATE
            SET earliest = min(earliest, ?2), latest = max(latest, ?3 + 60) WHERE ?2 < earliest OR ?3 > latest""",
            [(block, earliest, latest) for block in {each.key >> BLOCK_BITS for each in episodes}],
        )

    def drop_episode(self, episode: Episode) -> None:
        """It has turned out to be part of another."""
        trends.withdraw(self._db, episode.key, self.time)
        marks.set_loose(self._db, episode.key, self.time)
        self.drop([episode.key])

    def drop(self, keys: Collection[int]) -> None:
        rows = [(key,) for key in keys]
        for key in sorted(keys):
            search_index.remove(self._db, key)
        self._db.executemany("DELETE FROM episodes WHERE key = ?", rows)
        for table in ("observations", "transcripts", "outcomes", "answers", "tallied", "marks"):
            self._db.executemany(f"DELETE FROM {table} WHERE episode = ?", rows)
        for key in keys:
            self._forget(key)

    def observed(self, episode: Episode) -> Observed:
        known = self._cache.get(episode.key)
        return self._cache.put(episode.key, self.stored_observed(episode)) if known is None else known

    def stored_observed(self, episode: Episode) -> Observed:
        """As `observed`, for a reader that will not come back."""
        observed = Observed()
        for chunk in self._chunks(episode.key):
            observed.restore(packing.decode_observations(chunk))
        return observed

    def add_observations(self, episode: Episode, new: list[Observation]) -> None:
        self._unsaved[episode.key] += new
        if (known := self._cache.get(episode.key)) and known.as_stored is not None:
            known.as_stored += new

    def drop_observations(self, episode: Episode) -> None:
        search_index.remove(self._db, episode.key)
        for table in ("observations", "transcripts"):
            self._db.execute(f"DELETE FROM {table} WHERE episode = ?", (episode.key,))
        self._forget(episode.key)

    def _forget(self, key: int) -> None:
        self._unsaved.pop(key, None)
        self._transcripts.pop(key, None)
        self._cache.drop(key)

    def put_transcript(self, episode: Episode, conversation: Conversation) -> None:
        self._transcripts[episode.key] = conversation

    def _save_transcripts(self) -> None:
        """A step at a time for all, and in order, or FTS5 writes a segment for each."""
        db, keys, transcripts, self._transcripts = self._db, sorted(self._transcripts), self._transcripts, {}
        chunks = [self._take_chunks(key) for key in keys]
        rows = [(key, packing.pack_transcript(transcripts[key], own)) for key, own in zip(keys, chunks, strict=True)]
        for key in keys:
            search_index.remove(db, key)
        db.executemany("INSERT OR REPLACE INTO transcripts VALUES (?, ?)", rows)
        search_index.add_transcripts(db, [(key, transcripts[key]) for key in keys])

    def _take_chunks(self, key: int) -> list[bytes]:
        """The observations that go into its transcript, which no longer have rows of their own."""
        known, query = self._cache.get(key), "SELECT total(length(body)) FROM observations WHERE episode = ?"
        if known and known.as_stored and known.memory < _MOST_REPACKED:
            chunks = [packing.encode(known.as_stored)]
        elif self._db.execute(query, (key,)).fetchone()[0] > _MOST_REPACKED:
            return self._closed_chunks(key)
        else:
            chunks = self._chunks(key) + ([packing.encode(self._unsaved[key])] if key in self._unsaved else [])
        self._unsaved.pop(key, None)
        self._db.execute("DELETE FROM observations WHERE episode = ?", (key,))
        return chunks

    def _chunks(self, key: int) -> list[bytes]:
        """Those that it had when it last closed, and those that have come since."""
        rows = self._db.execute("SELECT body FROM observations WHERE episode = ? ORDER BY rowid", (key,))
        return self._closed_chunks(key) + [packing.decompress(body) for (body,) in rows]

    def _closed_chunks(self, key: int) -> list[bytes]:
        row = self._db.execute("SELECT body FROM transcripts WHERE episode = ?", (key,)).fetchone()
        return packing.chunks_in_transcript(row[0]) if row else []

    def _save_observations(self) -> None:
        rows = [(key, packing.pack_observations(new)) for key, new in self._unsaved.items()]
        self._unsaved.clear()
        self._db.executemany("INSERT INTO observations VALUES (?, ?)", rows)

    def _with_ids(self, table: str, ids: Collection[str], condition: str = "1") -> Iterator[Any]:
        wanted = list(ids)
        for start in range(0, len(wanted), 500):
            some = wanted[start : start + 500]
            query = f"SELECT id, state FROM {table} AS own WHERE id IN ({'?,' * (len(some) - 1)}?) AND {condition}"
            yield from self._db.execute(query, some)


def _due(due: float) -> float | None:
    return None if due == NEVER else due


def _sessions(episode: Episode) -> str:
    return orjson.dumps([match.session for match in episode.matches]).decode()
