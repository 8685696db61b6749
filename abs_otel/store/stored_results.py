"""The result events that wait to be exported. They are committed with their verdicts, so a crash loses none."""

import sqlite3
from pathlib import Path

from msgspec import msgpack

from abs_otel.engine import Change
from abs_otel.service.result_exporter import Result
from abs_otel.store import database, packing


class StoredResults:
    """The exporter's thread calls `waiting` and `sent`, and the store's writer the rest."""

    def __init__(self, folder: Path) -> None:
        self._reader = database.open_for_reading(folder)
        self._sent = 0

    def close(self) -> None:
        self._reader.close()

    def hear(self, changes: list[Change]) -> None:
        """They are in the store already."""

    def waiting(self, limit: int) -> list[Result]:
        query = "SELECT seq, time, change FROM results WHERE seq > ? ORDER BY seq LIMIT ?"
        rows = self._reader.execute(query, (self._sent, limit)).fetchall()
        return [Result(seq, time, msgpack.decode(change, type=Change)) for seq, time, change in rows]

    def sent(self, number: int) -> None:
        self._sent = number

    def add(self, db: sqlite3.Connection, changes: list[Change], time: float) -> None:
        rows = [(time, change.address, packing.encode(change)) for change in changes]
        db.executemany("INSERT INTO results VALUES (NULL, ?, ?, ?)", rows)

    def drop_sent(self, db: sqlite3.Connection) -> None:
        if self._sent:
            db.execute("DELETE FROM results WHERE seq <= ?", (self._sent,))
