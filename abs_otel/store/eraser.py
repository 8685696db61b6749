"""Erasing conversations, raw bytes included. Its transactions are short, so a running monitor hardly waits."""

import sqlite3
import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import orjson

from abs_otel.engine.archive import episodes_named
from abs_otel.engine.counters import OPEN
from abs_otel.engine.state import Episode
from abs_otel.errors import InputError
from abs_otel.spec import MonitorSettings
from abs_otel.store import database, facts, packing, search_index, unused_space
from abs_otel.store.forgotten import Forgotten
from abs_otel.store.sql_archive import SqlArchive
from abs_otel.store.stored_requests import SLICE, StoredRequests

_PATIENCE = 60
# A monitor that waits for the lock looks again this often at most.
_PAUSE = 0.1
_PAGES = 20_000  # of a slice
_HELD_UP = "a reader, such as a backup, kept the log from being emptied"


def forget(folder: Path, names: Collection[str], settings: MonitorSettings) -> set[str]:
    """Returns those of the IDs and addresses that the store held. Counters keep what was added to them."""
    is_running = database.is_claimed(folder)
    with ExitStack() as stack:
        files = stack.enter_context(ExitStack())  # closed last, since that drops the locks of all connections
        db, other = (
            stack.enter_context(closing(database.open_for_writing(folder, migrate=not is_running))) for _ in range(2)
        )
        try:
            db.execute(f"PRAGMA busy_timeout = {_PATIENCE * 1000}")
            found = (eraser := _Eraser(db, settings, _PAUSE * is_running)).erase(set(names))
            eraser.clean_index()
            if not unused_space.is_mapped(db) or (found and facts.get(db, facts.HAS_REMNANTS)):
                db.execute("VACUUM")
                facts.put(db, facts.HAS_REMNANTS, 0)
            else:
                file = files.enter_context(open(folder / database.FILE, "r+b"))
                # A monitor's writes can, if seldom, swap a page that is still to come with one that is done.
                for _ in range(1 + is_running):
                    eraser.clean_pages(file.fileno(), other)
            _empty_log(db)
        except (OSError, sqlite3.Error) as error:
            raise InputError(f"the erasure did not finish: {error}; run it again") from error
    return found


def _empty_log(db: sqlite3.Connection) -> None:
    """It holds earlier versions of pages. Writers wait while this waits for readers, so it does not wait long."""
    db.execute(f"PRAGMA busy_timeout = {int(2000 * _PAUSE)}")
    deadline = time.monotonic() + _PATIENCE
    while db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
        if time.monotonic() > deadline:
            raise sqlite3.OperationalError(_HELD_UP)
        time.sleep(2 * _PAUSE)


class _Eraser:
    def __init__(self, db: sqlite3.Connection, settings: MonitorSettings, pause: float) -> None:
        self._db, self._archive, self._pause = db, SqlArchive(db), pause
        self._requests, self._forgotten = StoredRequests(db, self._archive, settings), Forgotten(db, self._archive)

    def erase(self, names: set[str]) -> set[str]:
        addresses = {name: address for name in names if (address := self._address(name))}
        ids = names.difference(addresses)  # of which every episode goes
        # The long search takes no lock.
        others = [share for id in ids for share in self._traces_naming(id)]
        with self._transaction():
            episodes = self._episodes(ids, addresses.values())
            shares = {*others, *((id, episode.id) for episode in episodes for id in episode.traces)}
            self._drop(episodes, {conversation for _, conversation in shares})
            stale = self._forgotten.erase(self._requests, shares)
        if not shares:
            return set(addresses)
        # An app's own log lines may name the conversation too.
        traces = {packing.NO_TRACE, *(id for id, _ in shares)}
        numbers = sorted(stale | self._requests.unswept_with(traces))
        for start in range(0, len(numbers), SLICE):
            with self._transaction():
                for seq in numbers[start : start + SLICE]:
                    self._requests.rewrite(seq, None if seq in stale else traces)
        return {*addresses, *(conversation for _, conversation in shares)}

    def clean_index(self) -> None:
        """Also of what has expired."""
        more = is_first = True
        while more:
            with self._transaction():
                more, is_first = search_index.merge_slice(self._db, is_first=is_first), False

    def clean_pages(self, file: int, other: sqlite3.Connection) -> None:
        """From the last to the first, since a store that shrinks moves pages towards its start."""
        db, deadline = self._db, time.monotonic() + _PATIENCE
        end = db.execute("PRAGMA page_count").fetchone()[0] + 1
        while end > 0:
            with self._transaction():
                is_busy, logged, folded = other.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()
                if not is_busy and logged == folded:
                    unused_space.clear(db, file, range(end - _PAGES, end))
                    end, deadline = end - _PAGES, time.monotonic() + _PATIENCE
                    # A write, so that the monitor drops the pages that it has in memory.
                    facts.put(db, facts.CLEANINGS, facts.get(db, facts.CLEANINGS) + 1)
                elif time.monotonic() > deadline:
                    raise sqlite3.OperationalError(_HELD_UP)

    def _drop(self, episodes: list[Episode], ids: set[str]) -> None:
        db = self._db
        facts.put(db, facts.ERASURES, facts.get(db, facts.ERASURES) + 1)
        db.execute("DELETE FROM marks WHERE episode IS NULL")  # they may be of these
        self._archive.drop([episode.key for episode in episodes])
        for id in ids:
            latest = max((episode.end for episode in episodes if episode.id == id), default=time.time_ns())
            # Where a later episode stays, the next span is that one's.
            if all(other.end < latest for other in self._archive.episodes([id]).get(id, ())):
                self._forgotten.add(id, latest)
        db.executemany("DELETE FROM results WHERE address = ?", [(episode.address,) for episode in episodes])
        were_open = sum(episode.is_open for episode in episodes)
        db.execute("UPDATE tallies SET count = count - ? WHERE key = ?", (were_open, orjson.dumps([OPEN]).decode()))

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._db:
            self._db.execute("BEGIN IMMEDIATE")
            self._archive.forget_cache()
            self._archive.time = time.time()
            yield
        time.sleep(self._pause)

    def _address(self, name: str) -> str | None:
        """Of the one episode that the name picks, unless it is an ID."""
        episode = next((each for each in episodes_named(self._archive, name) if each.id != name), None)
        if episode and self._archive.episodes([name]):
            raise InputError(
                f"{name!r} is both a conversation's ID and an episode's address; erase each episode of the ID by "
                "its own address first"
            )
        return episode.address if episode else None

    def _episodes(self, ids: set[str], addresses: Collection[str]) -> list[Episode]:
        whole = [episode for found in self._archive.episodes(ids).values() for episode in found]
        single = [each for address in addresses for each in episodes_named(self._archive, address)]
        return list({episode.key: episode for episode in whole + single}.values())

    def _traces_naming(self, id: str) -> Iterator[tuple[str, str]]:
        """Also those that are in no episode: they wait, or are no agent's."""
        for (state,) in self._db.execute("SELECT state FROM traces WHERE instr(state, ?)", (id.encode(),)).fetchall():
            trace = packing.decode_trace(state)
            if id in ({trace.home, *trace.homes.values()} if trace.home else {*trace.ids.values()} or {trace.id}):
                yield trace.id, id
