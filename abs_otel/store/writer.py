"""A data dir as its one monitor writes it."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import orjson
from msgspec import msgpack

from abs_otel import json_text
from abs_otel.engine import Rulebook
from abs_otel.engine.counters import Counters
from abs_otel.engine.state import Episode
from abs_otel.model import Conversation
from abs_otel.rules import Answer
from abs_otel.store import database, facts, packing, stored_definitions, transcripts
from abs_otel.store.sql_archive import SqlArchive
from abs_otel.telemetry.otlp import Encoding, Signal
from abs_otel.telemetry.records import Record, Span

# More than senders have in flight.
_MAYBE_UNANSWERED = 1000


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.size_limit = float("inf")  # as retention last worked it out
        self._lock = database.claim(folder)
        try:
            self.db = database.open_for_writing(folder)
            self.archive = SqlArchive(self.db)
            self.counters = self._read_counters()  # as committed
            last = self.db.execute("SELECT seq, latest FROM requests ORDER BY seq DESC LIMIT ?", (_MAYBE_UNANSWERED,))
            self._last_run: dict[int, list[int]] = {}  # its last requests, by the time of their latest record
            for seq, latest in last:
                self._last_run.setdefault(latest, []).append(seq)
        except BaseException as error:
            os.close(self._lock)
            if isinstance(error, sqlite3.Error):
                raise database.unusable(folder, error) from error
            raise
        self._erasures = facts.get(self.db, facts.ERASURES)
        self._defined: Rulebook | None = None

    def close(self) -> None:
        self.db.close()
        os.close(self._lock)

    @contextmanager
    def transaction(self, time: float) -> Iterator[None]:
        """All that is written within is on disk when it ends, or else none of it is."""
        self.archive.time = time
        try:
            self.db.execute("BEGIN IMMEDIATE")
            # `forget` writes from another process.
            if (erasures := facts.get(self.db, facts.ERASURES)) != self._erasures:
                self._erasures = erasures
                self.archive.forget_cache()
                self.counters.totals = self._read_counters().totals
            yield
            self.db.execute("COMMIT")
        except BaseException:
            self.archive.forget_cache()
            self._defined = None
            # SQLite rolls back by itself after some errors.
            with suppress(sqlite3.Error):
                self.db.execute("ROLLBACK")
            raise

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        """Within a transaction: undoes its own part if that raises."""
        self.db.execute("SAVEPOINT attempt")
        try:
            yield
        except BaseException:
            self.archive.forget_cache()
            self.db.execute("ROLLBACK TO attempt")
            raise
        finally:
            self.db.execute("RELEASE attempt")

    def keep_definitions(self, rulebook: Rulebook) -> None:
        if rulebook is not self._defined:
            stored_definitions.keep(self.db, rulebook)
            self._defined = rulebook

    def append(self, signal: Signal, encoding: Encoding, body: bytes, records: list[Record]) -> bool:
        """Keeps a request as it came, with the times that let a replay skip it.

        Returns False for one that the last run committed, which comes again if that run died before it answered.
        """
        times = [record.start if isinstance(record, Span) else record.time for record in records]
        latest, packed = max(times), packing.compress(body)
        for seq in self._last_run.get(latest, ()):
            if self.db.execute("SELECT 1 FROM requests WHERE seq = ? AND body = ?", (seq, packed)).fetchone():
                return False
        row = self.archive.time, min(times), latest, signal, encoding, packed
        number = self.db.execute("INSERT INTO requests VALUES (NULL, ?, ?, ?, ?, ?, ?)", row).lastrowid
        self.db.execute("INSERT INTO contents VALUES (?, ?)", (number, packing.pack_trace_ids(records)))
        return True

    def _read_counters(self) -> Counters:
        counters = Counters()
        for key, count, time, trace_id in self.db.execute("SELECT * FROM tallies"):
            counters.add(tuple(json_text.loads(key)), count, time, trace_id)
        return counters

    def add_counters(self, counters: Counters) -> None:
        self.db.executemany(
            """INSERT INTO tallies VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE
            SET count = count + ?2, time = iif(?3, ?3, time), trace_id = iif(?4 = '', trace_id, ?4)""",
            [(orjson.dumps(key).decode(), t.count, t.time, t.trace_id) for key, t in counters.totals.items()],
        )

    def awaiting_judge(self) -> tuple[Episode, float] | None:
        """The episode that has waited longest for a judge, and since when."""
        query = "SELECT state, updated FROM episodes WHERE awaits_judge ORDER BY updated LIMIT 1"
        row = self.db.execute(query).fetchone()
        return (packing.decode_episode(row[0]), row[1]) if row else None

    def transcript(self, episode: int) -> Conversation | None:
        return transcripts.load(self.db, episode)

    def answers(self, episode: int) -> dict[bytes, Answer]:
        rows = self.db.execute("SELECT question, answer FROM answers WHERE episode = ?", (episode,))
        return {question: msgpack.decode(answer, type=Answer) for question, answer in rows}

    def put_answer(self, episode: int, question: bytes, answer: Answer) -> None:
        """Unless the conversation was forgotten while the judge was thinking."""
        query = "INSERT OR REPLACE INTO answers SELECT key, ?, ? FROM episodes WHERE key = ?"
        self.db.execute(query, (question, packing.encode(answer), episode))

    def size(self) -> int:
        total = 0
        for path in self.folder.glob(f"{database.FILE}*"):
            with suppress(FileNotFoundError):
                total += path.stat().st_size
        return total
