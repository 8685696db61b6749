"""Which stored requests hold which conversations, and taking records out of them. The caller holds the transaction.

A record is kept while its trace is an agent's and has a row. A request is *swept* once no agent's trace can still claim
its other spans: those go, and its traces get its number. It is *stale* while it holds records that are no longer kept.
"""

import sqlite3
from collections.abc import Collection, Iterable
from itertools import takewhile

from abs_otel.dialects import Observer
from abs_otel.engine.state import Episode, Trace
from abs_otel.spec import MonitorSettings
from abs_otel.store import facts, packing
from abs_otel.store.sql_archive import SqlArchive
from abs_otel.telemetry import otlp
from abs_otel.telemetry.otlp.protobuf_schema import without_traces
from abs_otel.telemetry.records import Record

SLICE = 16  # requests


class StoredRequests:
    def __init__(self, db: sqlite3.Connection, archive: SqlArchive, settings: MonitorSettings) -> None:
        self._db, self._archive, self._settings = db, archive, settings

    def sweep(self, before: float) -> int:
        """A slice of those that were received by then. Returns how many."""
        db, query = self._db, "SELECT seq, received FROM requests WHERE seq > ? ORDER BY seq LIMIT ?"
        rows = db.execute(query, (facts.get(db, facts.SWEPT), SLICE)).fetchall()
        for seq in (due := [seq for seq, _ in takewhile(lambda row: row[1] <= before, rows)]):
            traces = self._archive.traces(ids := self._contents(seq))
            needless = [id for id, trace in traces.items() if not self._is_needed(trace)]
            # A trace that is still growing may yet turn out to be an agent's.
            self._archive.drop_traces([id for id in needless if self._updated(id) <= before])
            kept = [(f" {seq}", id) for id in traces.keys() - needless]
            db.executemany("UPDATE traces SET requests = requests || ? WHERE id = ?", kept)
            if len(kept) < len(ids) or any(trace.removed for trace in traces.values()):
                self.rewrite(seq)
        if due:
            facts.put(db, facts.SWEPT, due[-1])
        return len(due)

    def swept_until(self) -> float:
        """All that was received before this time has been swept."""
        query = "SELECT received FROM requests WHERE seq > ? ORDER BY seq LIMIT 1"
        row = self._db.execute(query, (facts.get(self._db, facts.SWEPT),)).fetchone()
        return float(row[0]) if row else float("inf")

    def remove(self, episodes: Collection[Episode]) -> set[int]:
        """The episodes, whole. Returns the swept requests that are stale for it."""
        self._archive.drop([episode.key for episode in episodes])
        return self.remove_traces([(id, episode.id) for episode in episodes for id in episode.traces])

    def remove_traces(self, shares: Collection[tuple[str, str]]) -> set[int]:
        """Each is a trace and a conversation. Another conversation's share of the trace stays."""
        db, traces = self._db, self._archive.traces({id for id, _ in shares})
        rows = (db.execute("SELECT requests FROM traces WHERE id = ?", (id,)).fetchone() for id in traces)
        touched = {int(seq) for (requests,) in rows for seq in requests.split()}
        for id, conversation in shares:
            if id in traces:
                traces[id].removed.append(conversation)
        shared = [
            each for each in traces.values() if each.homes and {each.home, *each.homes.values()} - {*each.removed}
        ]
        self._archive.put_traces(shared)
        self._archive.drop_traces(traces.keys() - {each.id for each in shared})
        facts.put(db, facts.REMOVALS, facts.get(db, facts.REMOVALS) + 1)
        # Most of what a request holds goes within a short time, and then it need not be read at all.
        stale = {seq for seq in touched if self._archive.has_any_trace(self._contents(seq))}
        for seq in touched - stale:
            self._delete(seq)
        db.executemany("INSERT OR IGNORE INTO stale VALUES (?, ?)", [(seq, self._archive.time) for seq in stale])
        return stale

    def rewrite_stale(self, before: float) -> int:
        """A slice of those that have been stale since then. Returns how many."""
        rows = self._db.execute("SELECT request FROM stale WHERE since <= ? LIMIT ?", (before, SLICE)).fetchall()
        for (seq,) in rows:
            self.rewrite(seq)
        return len(rows)

    def unswept_with(self, trace_ids: Iterable[str]) -> set[int]:
        query = """SELECT seq FROM requests LEFT JOIN contents ON request = seq
            WHERE seq > ? AND (traces IS NULL OR instr(traces, ?))"""
        swept = facts.get(self._db, facts.SWEPT)
        return {seq for id in trace_ids for (seq,) in self._db.execute(query, (swept, bytes.fromhex(id)))}

    def rewrite(self, seq: int, only: Collection[str] | None = None) -> None:
        """Without the records that are no longer kept, or without those of them that are of `only` these traces."""
        db = self._db
        if only is None:
            db.execute("DELETE FROM stale WHERE request = ?", (seq,))
        if (row := db.execute("SELECT signal, encoding, body FROM requests WHERE seq = ?", (seq,)).fetchone()) is None:
            return
        (signal, encoding, packed), ids = row, self._contents(seq)
        traces = self._archive.traces(ids)
        gone = {id for id in ids if not (id in traces and traces[id].has_facts) and (only is None or id in only)}
        if len(gone) == len(ids):
            body = b""
        elif encoding == "protobuf" and packing.NO_TRACE not in ids and not any(t.removed for t in traces.values()):
            body = without_traces(signal, packing.decompress(packed), gone)
        else:
            records = self._decode(*row)
            kept = {id(record) for record in self.kept(records)}
            records = [r for r in records if id(r) in kept or (only and (r.trace_id or packing.NO_TRACE) not in only)]
            body = otlp.encode(records)[0][1] if records else b""
        if body:
            db.execute(
                "UPDATE requests SET encoding = 'protobuf', body = ? WHERE seq = ?", (packing.compress(body), seq)
            )
        else:
            self._delete(seq)

    def kept(self, records: list[Record]) -> list[Record]:
        owners = self._owners(records)
        traces = self._archive.traces(set(owners))
        return [
            record
            for record, owner in zip(records, owners, strict=True)
            if (trace := traces.get(owner)) and trace.has_facts
            if trace.homes.get(record.span_id, trace.home) not in trace.removed
        ]

    def _updated(self, trace_id: str) -> float:
        return float(self._db.execute("SELECT updated FROM traces WHERE id = ?", (trace_id,)).fetchone()[0])

    def _is_needed(self, trace: Trace) -> bool:
        query = "SELECT 1 FROM episodes WHERE id = ? LIMIT 1"
        # Format 1 could keep a trace for longer than its conversation.
        is_claimed = not trace.home or trace.homes or self._db.execute(query, (trace.home,)).fetchone()
        return trace.has_facts and bool(is_claimed)

    def _contents(self, seq: int) -> list[str]:
        """Its traces. Format 1 did not list them, and a log record outside any trace gets one only when it is read."""
        db = self._db
        row = db.execute("SELECT traces FROM contents WHERE request = ?", (seq,)).fetchone()
        if row and (ids := packing.unpack_trace_ids(row[0])) and ids[0] != packing.NO_TRACE:
            return ids
        stored = db.execute("SELECT signal, encoding, body FROM requests WHERE seq = ?", (seq,)).fetchone()
        records = self._decode(*stored) if stored else []
        ids = sorted({*self._owners(records), *(record.trace_id or packing.NO_TRACE for record in records)})
        if stored:
            db.execute("INSERT OR REPLACE INTO contents VALUES (?, ?)", (seq, bytes.fromhex("".join(ids))))
        return ids

    def _owners(self, records: list[Record]) -> list[str]:
        """The trace of each."""
        if all(record.trace_id for record in records):
            return [record.trace_id for record in records]
        observer = Observer(self._settings)
        return [record.trace_id or self._trace_of_log(record, observer) for record in records]

    def _trace_of_log(self, log: Record, observer: Observer) -> str:
        for seen in observer.observe([log]):
            if self._archive.has_any_trace([seen.trace_id]):
                return seen.trace_id
            # Another version, or other settings, made another ID for it.
            for episode in self._archive.episodes([seen.conversation_id]).get(seen.conversation_id, ()):
                if episode.reaches(seen.start, seen.end):
                    return next(iter(episode.traces), packing.NO_TRACE)
        return packing.NO_TRACE

    def _decode(self, signal: otlp.Signal, encoding: otlp.Encoding, packed: bytes) -> list[Record]:
        return otlp.decode(signal, packing.decompress(packed), encoding, nesting=self._settings.limits.nesting).records

    def _delete(self, seq: int) -> None:
        self._db.execute("DELETE FROM requests WHERE seq = ?", (seq,))
        for table in ("contents", "stale"):
            self._db.execute(f"DELETE FROM {table} WHERE request = ?", (seq,))
