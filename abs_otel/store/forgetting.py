"""Erasing conversations, raw bytes included. It works beside a running monitor."""

import sqlite3
from collections.abc import Collection
from contextlib import closing
from pathlib import Path

import orjson

from abs_otel.dialects import Observer
from abs_otel.engine.state import Trace
from abs_otel.engine.tallies import OPEN
from abs_otel.errors import InputError
from abs_otel.spec import MonitorSettings
from abs_otel.store import database, packing
from abs_otel.store.archive import SqlArchive
from abs_otel.telemetry import otlp
from abs_otel.telemetry.records import Record


def forget(folder: Path, ids: Collection[str], settings: MonitorSettings) -> set[str]:
    """Returns those of the IDs that the store held. Counters keep what the conversations added to them."""
    with closing(database.open_for_writing(folder)) as db:
        try:
            db.execute("PRAGMA busy_timeout = 60000")
            eraser = _Eraser(db, set(ids), settings)
            # The long search takes no lock. Only what came during it is searched under one.
            eraser.search()
            with db:
                db.execute("BEGIN IMMEDIATE")
                eraser.search()
                eraser.erase()
            # Deleted rows linger in free pages and in the log until these are written anew.
            db.execute("VACUUM")
            if db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                raise sqlite3.OperationalError("a reader kept the log from being emptied")
        except sqlite3.Error as error:
            fix = "it needs free space of twice the store's size; run it again"
            raise InputError(f"the erasure did not finish: {error}; {fix}") from error
    return eraser.found


class _Eraser:
    def __init__(self, db: sqlite3.Connection, ids: set[str], settings: MonitorSettings) -> None:
        self.found: set[str] = set()
        self._db, self._ids, self._nesting = db, ids, settings.limits.nesting
        self._archive, self._observer = SqlArchive(db), Observer(settings)
        self._traces: dict[str, Trace] = {}
        self._requests: list[int] = []
        self._last_trace = self._last_request = 0

    def search(self) -> None:
        for id in self._ids:
            query = "SELECT state FROM traces WHERE rowid >= ? AND instr(state, ?)"
            for (state,) in self._db.execute(query, (self._last_trace, id.encode())):
                trace = packing.decode_trace(state)
                if id in ({trace.home, *trace.homes.values()} if trace.home else {*trace.ids.values()} or {trace.id}):
                    self._traces[trace.id] = trace
                    self.found.add(id)
        self._last_trace = self._db.execute("SELECT coalesce(max(rowid), 0) - 10000 FROM traces").fetchone()[0]
        marks = [id.encode() for id in self._ids] + [bytes.fromhex(id) for id in self._traces]
        query = "SELECT seq, encoding, body FROM requests WHERE seq > ? ORDER BY seq LIMIT 64"
        while rows := self._db.execute(query, (self._last_request,)).fetchall():
            for self._last_request, encoding, packed in rows:
                body = packing.decompress(packed)
                # JSON has too many ways to spell an ID for it to be found in the bytes.
                if encoding == "json" or any(mark in body for mark in marks):
                    self._requests.append(self._last_request)

    def erase(self) -> None:
        db = self._db
        for seq in self._requests:
            query = "SELECT signal, encoding, body FROM requests WHERE seq = ?"
            for signal, encoding, packed in db.execute(query, (seq,)).fetchall():
                records = otlp.decode(signal, packing.decompress(packed), encoding, nesting=self._nesting).records
                if not (kept := [record for record in records if not self._belongs(record)]):
                    db.execute("DELETE FROM requests WHERE seq = ?", (seq,))
                elif len(kept) < len(records):
                    body = packing.compress(otlp.encode(kept)[0][1])
                    db.execute("UPDATE requests SET encoding = 'protobuf', body = ? WHERE seq = ?", (body, seq))
        episodes = [episode for found in self._archive.episodes(self._ids).values() for episode in found]
        self.found.update(episode.id for episode in episodes)
        self._archive.drop([episode.key for episode in episodes])
        db.executemany("DELETE FROM traces WHERE id = ?", [(id,) for id in self._traces])
        were_open = sum(episode.is_open for episode in episodes)
        db.execute("UPDATE tallies SET count = count - ? WHERE key = ?", (were_open, orjson.dumps([OPEN]).decode()))

    def _belongs(self, record: Record) -> bool:
        if trace := self._traces.get(record.trace_id):
            return not trace.home or trace.homes.get(record.span_id, trace.home) in self._ids
        return any({each.conversation_id, each.trace_id} & self._ids for each in self._observer.observe([record]))
