"""The engine and the store in step: a request, and all that follows from it, are one transaction.

So a crash at any moment leaves nothing to recover, and no total is shown before it is on disk.
"""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from abs_otel.dialects import Observation
from abs_otel.engine import Engine, News, Rulebook, Timing
from abs_otel.engine.scoreboard import Scoreboard
from abs_otel.engine.tallies import OPEN, RECEIVED, REJECTED, SET_ASIDE, UNREADABLE, Tallies
from abs_otel.errors import InputError
from abs_otel.server.requests import Receipt, Request
from abs_otel.store.keys import redactor_for
from abs_otel.store.writer import MIRROR, Store, fact, is_outage
from abs_otel.telemetry import otlp
from abs_otel.telemetry.records import Record

_MOST_CUT_SHORT = 200

log = logging.getLogger(__name__)


class Ledger:
    """Used by one thread. `listeners` hear the news of each transaction once it is committed."""

    def __init__(self, store: Store, rulebook: Rulebook, timing: Timing) -> None:
        if fact(store.db, MIRROR):
            raise InputError(f"{store.folder} is the store of `monitor --follow-kafka`; choose another --data-dir")
        self.store, self.timing = store, timing
        self.scoreboard = Scoreboard(rulebook, store.tallies)
        self.engine = Engine(store.archive, rulebook, timing, judging=True)
        self.listeners: list[Callable[[News], None]] = []
        self._redactor = redactor_for(rulebook.settings.redact, store.folder)
        self._news, self._tallies, self._now = News(), Tallies(), 0.0
        self._observed: list[Observation] = []
        if (sooner := fact(store.db, "idle_timeout") - timing.idle_timeout) > 0:
            store.archive.bring_forward(sooner)

    def use(self, rulebook: Rulebook) -> None:
        self._redactor = redactor_for(rulebook.settings.redact, self.store.folder)
        self.engine.use(rulebook)
        self.scoreboard.use(rulebook)

    @contextmanager
    def transaction(self, now: float, *, keep_clock: bool = False) -> Iterator[News]:
        """One that changes nothing writes nothing, unless `keep_clock` is set."""
        store, totals, wall = self.store, self.scoreboard.tallies, time.time()
        news, tallies, _ = self._news, self._tallies, self._now = News(), Tallies(), now
        self._observed = []
        with store.transaction(wall):
            changes = store.db.total_changes
            yield news
            # Judged together, a transaction's requests share their queries, and a conversation is judged once.
            if self._observed:
                self.engine.receive_observed(self._observed, now, news)
                self._observed = []
            tallies.add_news(news, wall, totals.names)
            if keep_clock or store.db.total_changes != changes:
                store.add_tallies(tallies)
                store.put_fact("clock", now)
                store.put_fact("settle", self.timing.settle)
                store.put_fact("idle_timeout", self.timing.idle_timeout)
        totals.merge(tallies)
        for listener in self.listeners:
            try:
                listener(news)
            except Exception:
                log.exception("Could not pass on committed verdicts")

    def take(self, request: Request, *, carefully: bool = False) -> Receipt:
        """Raises Refusal before it changes anything. `carefully` finds and sets aside records that crash the engine."""
        observer, limits = self.engine.observer, self.scoreboard.rulebook.settings.limits
        # Redacted records are stored in place of the body, so they have to be whole.
        body, batch = request.open(limits, None if self._redactor else observer.keys)
        records, encoding, unreadable = batch.records, request.encoding, observer.unreadable
        if records:
            if self._redactor:
                records = self._redactor.redact(records)
                encoding, body = "protobuf", otlp.encode(records)[0][1]
            if not self.store.append(request.signal, encoding, body, records):
                return Receipt(batch.rejected, batch.problem)
            if carefully:
                self._receive_carefully(records)
            else:
                self._observed += observer.observe(records)
            self._tallies.add((RECEIVED, request.signal), len(records), self.store.archive.time)
        self._tallies.add((REJECTED, request.signal), batch.rejected)
        self._tallies.add((UNREADABLE,), observer.unreadable - unreadable)
        return Receipt(batch.rejected, batch.problem)

    def count(self, kind: str) -> None:
        self._tallies.add((kind,), 1)

    def advance(self, now: float) -> bool:
        """Declares what is due by `now`, and returns whether there may be more."""
        more = self.engine.advance(now, self._news)
        limit = self.scoreboard.rulebook.settings.limits.open_conversations
        if (excess := self.scoreboard.tallies.get(OPEN).count + self._news.opened - limit) > 0:
            quietest = self.store.archive.due_conversations(1e18, min(excess, _MOST_CUT_SHORT))
            self.engine.referee.cut_short(quietest, now, self._news)
        return more or excess > _MOST_CUT_SHORT

    def _receive_carefully(self, records: list[Record]) -> None:
        news = News()
        try:
            with self.store.savepoint():
                self.engine.receive(records, self._now, news)
        except Exception as error:
            if is_outage(error):
                raise
            if middle := len(records) // 2:
                self._receive_carefully(records[:middle])
                self._receive_carefully(records[middle:])
            else:
                log.exception("A record of trace %s crashed the engine and is set aside", records[0].trace_id)
                self.count(SET_ASIDE)
                self.engine.receive_unreadable(records[0], self._now, self._news)
        else:
            self._news.extend(news)
