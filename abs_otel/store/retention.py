"""Dropping what is too old or too much, a slice at a time so that requests do not wait. Counts are never lowered."""

import shutil

from abs_otel.engine.counters import EXPIRED_EARLY, Counters
from abs_otel.engine.state import Episode
from abs_otel.spec import MonitorSettings
from abs_otel.store import packing, trends
from abs_otel.store.stored_requests import StoredRequests
from abs_otel.store.writer import Store

_SLICE = 50  # episodes
_VACUUM_PAGES = 2000
_SMALL_STORE = 8 << 20
# Spans that are no agent's are kept for as long as a conversation stays open, and for this long at least.
_SHORTEST_GRACE = 600.0
_USABLE = 0.95  # the rest is for free pages and the log
_STALE_SECONDS = 60.0
_LEAST_RESERVE, _MOST_RESERVE = 256 << 20, 5 << 30


def expire(store: Store, settings: MonitorSettings, time: float, idle_timeout: float) -> bool:
    """Returns whether there may be more to do."""
    db, retention, counters = store.db, settings.retention, Counters()
    requests, too_old = StoredRequests(db, store.archive, settings), time - retention.age
    with store.transaction(time):
        store.size_limit = min(retention.size or float("inf"), _room_on_disk(store, used := _bytes_in_use(store)))
        work = requests.sweep(max(too_old, time - max(idle_timeout, _SHORTEST_GRACE)))
        work += _remove(store, requests, "1", too_old) + requests.rewrite_stale(max(too_old, time - _STALE_SECONDS))
        for table in ("results", "forgotten"):
            oldest = f"SELECT rowid FROM {table} ORDER BY rowid LIMIT 500"
            work += db.execute(f"DELETE FROM {table} WHERE time <= ? AND rowid IN ({oldest})", (too_old,)).rowcount
        trends.expire(db, time, retention.age)
        if not work and used > store.size_limit * _USABLE:
            work = _make_room(store, requests, time, counters)
            store.add_counters(counters)
    store.counters.merge(counters)
    return _shrink(store) or bool(work)


def _make_room(store: Store, requests: StoredRequests, time: float, counters: Counters) -> int:
    """What is worth least goes first. Open conversations stay."""
    if rewritten := requests.rewrite_stale(time - 1):
        return rewritten
    # A small store must not lose most of itself in one slice.
    count = max(1, min(_SLICE, int(store.size_limit) >> 22))
    if not (removed := _remove(store, requests, "NOT failed", time, count)):
        if work := requests.sweep(time) or requests.rewrite_stale(time):
            return work
        removed = _remove(store, requests, "failed", time, count)
    counters.add((EXPIRED_EARLY,), removed)
    return removed


def _remove(store: Store, requests: StoredRequests, condition: str, before: float, count: int = _SLICE) -> int:
    """The oldest closed episodes. Only those whose requests are swept, and so can be found."""
    query = f"""SELECT state FROM episodes WHERE due IS NULL AND {condition} AND updated <= ? AND updated < ?
        ORDER BY updated LIMIT ?"""
    rows = store.db.execute(query, (before, requests.swept_until(), count))
    episodes: list[Episode] = [packing.decode_episode(state) for (state,) in rows]
    if episodes:
        requests.remove(episodes)
    return len(episodes)


def _room_on_disk(store: Store, used: int) -> int:
    """All but a tenth of the disk or, where others have left less than that, half of what they have left."""
    disk = shutil.disk_usage(store.folder)
    room, reserve = used + disk.free, min(max(disk.total // 10, _LEAST_RESERVE), _MOST_RESERVE)
    return max(room - reserve, room // 2)


def _shrink(store: Store) -> bool:
    """Gives free pages back, unless they are few enough to be used again soon. Returns whether there are more."""
    db = store.db
    free, pages = db.execute("SELECT * FROM pragma_freelist_count, pragma_page_count").fetchone()
    if free * 50 <= pages:
        return False
    # As a script, since `execute` would free only one page.
    db.executescript(f"PRAGMA incremental_vacuum({_VACUUM_PAGES})")
    # The file shrinks only when the log is folded into it.
    _, logged, folded = db.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()
    # The log keeps its length for reuse, which in a small store is most of the space.
    if logged == folded and _bytes_in_use(store) < _SMALL_STORE:
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    return bool(free > _VACUUM_PAGES)


def _bytes_in_use(store: Store) -> int:
    query = """SELECT (page_count - freelist_count) * page_size
        FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""
    return int(store.db.execute(query).fetchone()[0])
