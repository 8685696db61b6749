"""Finds the records that crash the engine and sets them aside, so that they hold up no others.

A crash in a dialect or a rule is caught within the engine, for replay's sake too. This is for the rest of a record's
way, such as being stored, after which the archive has to be rolled back.
"""

import logging
import sqlite3
from collections.abc import Callable
from contextlib import AbstractContextManager

from abs_otel.dialects.common.observations import Flaw
from abs_otel.engine import Engine, Updates
from abs_otel.engine.counters import SET_ASIDE, UNREADABLE
from abs_otel.engine.driver import SLICE
from abs_otel.errors import InputError
from abs_otel.service.ingest import Refusal
from abs_otel.telemetry.records import Record

MORE_MEMORY = "give the process more, or lower monitor.limits.conversation_size and request_size"
_PUT_OFF_SECONDS = 20.0

log = logging.getLogger(__name__)


def is_outage(error: BaseException) -> bool:
    """Whether the machine is at fault and no record is, so that the same work may succeed later."""
    is_damage = type(error) is sqlite3.DatabaseError
    return is_damage or isinstance(error, sqlite3.OperationalError | OSError | MemoryError | InputError)


def refuse_for_good(error: Exception) -> Refusal:
    """For a crash that no one record can be blamed for. Retried, the request would hold up all that is behind it."""
    log.error("A request crashed abs-otel and is refused", exc_info=error)
    return Refusal("undecodable", f"the request crashed the monitor ({type(error).__name__}); see its log")


class Quarantine:
    """The engine's calls in small steps, for after one of them has crashed."""

    def __init__(self, engine: Engine, savepoint: Callable[[], AbstractContextManager[None]]) -> None:
        self._engine, self._archive, self._savepoint = engine, engine.archive, savepoint
        self.short_of_memory = 0  # times

    def receive(self, records: list[Record], now: float, updates: Updates) -> None:
        if (error := self._attempt(updates, lambda part: self._engine.receive(records, now, part))) is None:
            return
        if middle := len(records) // 2:
            self.receive(records[:middle], now, updates)
            self.receive(records[middle:], now, updates)
            return
        _report(f"trace {records[0].trace_id}", 1, updates, error)
        updates.counters.add((UNREADABLE,), 1)
        self._engine.receive_observed([self._engine.observer.as_unreadable(records[0])], now, updates)

    def advance(self, now: float, updates: Updates) -> bool:
        """Returns whether anything was due."""
        for done in range(SLICE):
            if self._judge_next(now, updates):
                continue
            if not self._archive.due_traces(now, 1):
                return done > 0
            if error := self._attempt(updates, lambda part: self._engine.advance(now, part, 1)):
                self._set_aside_trace(now, updates, error)
        return True

    def judge_due(self, now: float, updates: Updates) -> int:
        """A whole slice at once, and in small steps only if that crashes. Returns how many conversations were due."""
        due = len(self._archive.due_conversations(now, SLICE))
        if due and self._attempt(updates, lambda part: self._engine.judge_due(now, part)):
            for _ in range(due):
                self._judge_next(now, updates)
        return due

    def _judge_next(self, now: float, updates: Updates) -> bool:
        ids = self._archive.due_conversations(now, 1)
        try:
            if ids and (error := self._attempt(updates, lambda part: self._engine.judge_due(now, part, 1))):
                self._set_aside_conversation(ids[0], updates, error)
        except MemoryError:
            self._put_off(ids[0], now)
        return bool(ids)

    def _put_off(self, id: str, now: float) -> None:
        """So that the conversations behind it are still judged."""
        log.error("Conversation %r does not fit in memory, and is tried again later; %s", id, MORE_MEMORY)
        self.short_of_memory += 1
        episodes = [each for each in self._archive.episodes([id], to_file=True)[id] if not each.closed]
        for episode in episodes:
            episode.due = max(episode.due, now + _PUT_OFF_SECONDS)
        self._archive.put_episodes(episodes)

    def _attempt(self, updates: Updates, work: Callable[[Updates], object]) -> Exception | None:
        try:
            with self._savepoint():
                work(part := Updates())
        except Exception as error:
            if is_outage(error):
                raise
            return error
        updates.extend(part)
        return None

    def _set_aside_conversation(self, id: str, updates: Updates, error: Exception) -> None:
        episodes, count = [each for each in self._archive.episodes([id])[id] if not each.closed], 0
        for episode in episodes:
            records = [identity for identity, each in self._archive.observed(episode).items() if each.facts]
            count += len(set(records) - set(episode.set_aside))
            episode.set_aside, episode.judged_with = records, ""
        _report(f"conversation {id!r}", count, updates, error)
        self._archive.put_episodes(episodes)

    def _set_aside_trace(self, now: float, updates: Updates, error: Exception) -> None:
        (trace,) = self._archive.due_traces(now, 1)
        gap = (Flaw("unreadable"),)
        records = [each for each in trace.held if each.facts not in ((), gap)]
        for each in records:
            each.facts = gap
        _report(f"trace {trace.id}", len(records), updates, error)
        self._archive.put_traces([trace])


def _report(owner: str, count: int, updates: Updates, error: Exception) -> None:
    if not count:
        raise error  # with all its records out of the way, it was not their fault
    log.error("Records of %s crashed the engine and are set aside", owner, exc_info=error)
    updates.counters.add((SET_ASIDE,), count)
