"""Single numbers about a store."""

import sqlite3

MIRROR = "mirror"  # it is a copy of the workers' verdicts
BACKUP = "backup"  # it is a copy on which no monitor has run, so its open conversations may have gone on
SWEPT = "swept"  # the last request that has been
REMOVALS = "removals"  # how often conversations have been removed
ERASURES = "erasures"  # how often `forget` has written
CLEANINGS = "cleanings"  # how often it has overwritten unused space
CAUGHT_UP = "caught_up"  # episodes that last changed by then are indexed and tallied
MIGRATED = "migrated"  # those that last changed by then are from format 1
HAS_REMNANTS = "has_remnants"  # its free pages may hold what was deleted, as those of format 1 do


def get(db: sqlite3.Connection, name: str) -> float:
    row = db.execute("SELECT value FROM facts WHERE name = ?", (name,)).fetchone()
    return float(row[0]) if row else 0.0


def put(db: sqlite3.Connection, name: str, value: float) -> None:
    db.execute(
        "INSERT INTO facts VALUES (?1, ?2) ON CONFLICT DO UPDATE SET value = ?2 WHERE value != ?2", (name, value)
    )
