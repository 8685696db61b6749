"""Which episodes have which words. The caller holds the transaction.

An episode is indexed with its transcript, and an open one also once it has been quiet. FTS5 keeps no text here, and has
to be told it again to drop it: the transcript has it, or else the episode's row in `indexed`.
"""

import sqlite3
import time

from abs_otel.model import Conversation
from abs_otel.store import facts, packing, transcripts, words

_MERGE_PAGES = 500
_MOST_SCANNED, _SCAN_SECONDS = 2000, 0.1
_HAS_NEW_RECORDS = "EXISTS (SELECT 1 FROM observations WHERE episode = key)"
_IS_BEHIND = f"({_HAS_NEW_RECORDS} OR NOT EXISTS (SELECT 1 FROM indexed WHERE episode = key))"


def add_transcripts(db: sqlite3.Connection, conversations: list[tuple[int, Conversation]]) -> None:
    _add(db, [(key, words.text_of_steps(conversation.steps), None) for key, conversation in conversations])


def remove(db: sqlite3.Connection, key: int) -> None:
    """Comes before any change of the episode's transcript."""
    if row := db.execute("SELECT text FROM indexed WHERE episode = ?", (key,)).fetchone():
        text = packing.decompress(row[0]).decode() if row[0] else _transcript_text(db, key)
        db.execute("INSERT INTO words (words, rowid, text) VALUES ('delete', ?, ?)", (key, text))
        db.execute("DELETE FROM indexed WHERE episode = ?", (key,))


def bring_up_to_date(db: sqlite3.Connection, key: int) -> None:
    if db.execute(f"SELECT 1 FROM episodes WHERE key = ? AND {_IS_BEHIND}", (key,)).fetchone():
        remove(db, key)
        text = " ".join(dict.fromkeys(words.words_in(_all_text(db, key))))
        _add(db, [(key, text, packing.compress(text.encode()))])


def merge_slice(db: sqlite3.Connection, *, is_first: bool) -> bool:
    """Dropped words stay in the index until all of it is written anew. Returns whether that needs more slices."""
    before = db.total_changes
    db.execute("INSERT INTO words (words, rank) VALUES ('merge', ?)", (-_MERGE_PAGES if is_first else _MERGE_PAGES,))
    return is_first or db.total_changes - before >= _MERGE_PAGES


def scan(db: sqlite3.Connection, wanted: list[str]) -> tuple[dict[int, bool], bool]:
    """Of the episodes that the index is behind on, whether each has all the words; and whether that is all of them."""
    query = f"SELECT key FROM episodes WHERE updated > ? AND {_IS_BEHIND} ORDER BY updated DESC LIMIT ?"
    keys = db.execute(query, (facts.get(db, facts.CAUGHT_UP), _MOST_SCANNED + 1)).fetchall()
    found, deadline = {}, time.monotonic() + _SCAN_SECONDS
    for (key,) in keys[:_MOST_SCANNED]:
        if time.monotonic() > deadline:
            break
        found[key] = _has_all(_all_text(db, key), wanted)
    return found, len(found) == len(keys)


def _has_all(text: str, wanted: list[str]) -> bool:
    lower = text.lower()
    return all(word in lower for word in wanted) and set(wanted) <= set(words.words_in(text))


def _add(db: sqlite3.Connection, rows: list[tuple[int, str, bytes | None]]) -> None:
    """Each is a key, its text, and the text as it is kept."""
    db.executemany("INSERT INTO words (rowid, text) VALUES (?, ?)", [(key, text) for key, text, _ in rows])
    db.executemany("INSERT INTO indexed VALUES (?, ?)", [(key, kept) for key, _, kept in rows])


def _all_text(db: sqlite3.Connection, key: int) -> str:
    rows = db.execute("SELECT body FROM observations WHERE episode = ?", (key,))
    observations = (each for (body,) in rows for each in packing.decode_observations(packing.decompress(body)))
    return f"{words.text_of_observations(observations)} {_transcript_text(db, key)}"


def _transcript_text(db: sqlite3.Connection, key: int) -> str:
    conversation = transcripts.load(db, key)
    return words.text_of_steps(conversation.steps) if conversation else ""
