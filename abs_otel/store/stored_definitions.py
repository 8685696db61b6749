"""Every version of each session and policy that has been in force."""

import sqlite3

import msgspec

from abs_otel.engine import Rulebook
from abs_otel.engine.definitions import Definition


def keep(db: sqlite3.Connection, rulebook: Rulebook) -> None:
    rows = ((rulebook.digest(n), msgspec.json.encode(rulebook.definition(n), enc_hook=str)) for n in rulebook.sessions)
    db.executemany("INSERT OR IGNORE INTO definitions VALUES (?, ?)", rows)


def find(db: sqlite3.Connection, digest: str) -> Definition | None:
    row = db.execute("SELECT body FROM definitions WHERE digest = ?", (digest,)).fetchone()
    return msgspec.json.decode(row[0], type=Definition) if row else None
