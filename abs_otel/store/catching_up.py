"""Work that can wait: indexing quiet open episodes, and all that an earlier format lacked. A slice at a time."""

from abs_otel.store import facts, packing, search_index, trends
from abs_otel.store.writer import Store

_SLICE = 50
# A search reads this many of the latest itself, so a small deployment indexes each conversation once.
_LATEST, _QUIET_SECONDS = 100, 30.0


def catch_up(store: Store, time: float) -> bool:
    """Returns whether there may be more to do."""
    db = store.db
    with store.transaction(time):
        since = facts.get(db, facts.CAUGHT_UP)
        latest = db.execute(
            "SELECT updated FROM episodes ORDER BY updated DESC LIMIT 1 OFFSET ?", (_LATEST,)
        ).fetchone()
        until = max(facts.get(db, facts.MIGRATED), min(latest[0] if latest else 0, time - _QUIET_SECONDS))
        query = "SELECT updated FROM episodes WHERE updated > ? AND updated <= ? ORDER BY updated LIMIT ?"
        if not (times := db.execute(query, (since, until, _SLICE)).fetchall()):
            return False
        # With all of the last time's, which one transaction wrote.
        query = """SELECT key, iif(due IS NULL AND NOT EXISTS (SELECT 1 FROM tallied WHERE episode = key), state, NULL)
            FROM episodes WHERE updated > ? AND updated <= ? ORDER BY key"""
        rows = db.execute(query, (since, times[-1][0])).fetchall()
        for key, _ in rows:
            search_index.bring_up_to_date(db, key)
        trends.tally(db, [packing.decode_episode(state) for _, state in rows if state], time)
        facts.put(db, facts.CAUGHT_UP, times[-1][0])
    return len(times) == _SLICE
