import sqlite3
from contextlib import closing
from random import Random

import pytest

from abs_otel.store import unused_space


@pytest.mark.parametrize("page_size", [4096, 8192])
def test_no_copy_of_a_deleted_row_is_left_and_no_other_row_changes(tmp_path, page_size):
    chance, path = Random(1), tmp_path / "db"

    def left():
        stored = path.read_bytes()
        return [name for name in deleted if name.encode() in stored]

    with closing(sqlite3.connect(path)) as db:
        db.executescript(
            f"""PRAGMA page_size = {page_size}; PRAGMA auto_vacuum = INCREMENTAL; PRAGMA secure_delete = ON;
            CREATE TABLE rows (key INTEGER PRIMARY KEY, name TEXT UNIQUE, body BLOB)"""
        )
        with db:
            for key in chance.choices(range(1500), k=6000):
                # What goes to overflow pages looks like the header of a tree's page.
                body = b"\x0d\0\0\0\0\x01\xff" * chance.randrange(page_size // chance.choice([4, 30, 30]))
                db.execute("INSERT OR REPLACE INTO rows VALUES (?, ?, ?)", (key, f"person-{key:04}", body))
            deleted = [name for (name,) in db.execute("DELETE FROM rows WHERE key % 3 = 0 RETURNING name").fetchall()]
        kept = db.execute("SELECT * FROM rows").fetchall()
        assert left()
        with path.open("r+b") as file:
            for start in range(-50, 9000, 700):
                unused_space.clear(db, file.fileno(), range(start, start + 700))
    with closing(sqlite3.connect(path)) as db:
        assert (left(), db.execute("PRAGMA integrity_check").fetchall()) == ([], [("ok",)])
        assert db.execute("SELECT * FROM rows").fetchall() == kept
