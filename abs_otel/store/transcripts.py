"""Reads a closed episode's transcript."""

import sqlite3

from abs_otel.model import Conversation
from abs_otel.store import packing


def load(db: sqlite3.Connection, episode: int) -> Conversation | None:
    row = db.execute("SELECT body FROM transcripts WHERE episode = ?", (episode,)).fetchone()
    return packing.unpack_transcript(row[0]) if row else None
