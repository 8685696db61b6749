"""The engine and the store in step: a request, and all that follows from it, are one transaction.

So a crash at any moment leaves nothing to recover, and no count is shown before it is on disk.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from abs_otel.dialects import Observation
from abs_otel.engine import Engine, Updates
from abs_otel.engine.counters import FORGOTTEN, JUDGE_ERRORS, OPEN
from abs_otel.engine.state import Episode
from abs_otel.engine.trace_router import Delivery
from abs_otel.errors import InputError
from abs_otel.model import Conversation, Verdict
from abs_otel.rules import Answer
from abs_otel.server.engine_clock import EngineClock
from abs_otel.service.ingest import Receipt, Request, count_received
from abs_otel.service.quarantine import Quarantine, is_outage
from abs_otel.service.service import Service
from abs_otel.store import facts
from abs_otel.store.forgotten import Forgotten
from abs_otel.store.packing import NO_TRACE
from abs_otel.store.stored_requests import StoredRequests
from abs_otel.store.stored_results import StoredResults
from abs_otel.store.writer import Store
from abs_otel.telemetry.records import Record


class StoredEngine:
    """Used by one thread."""

    def __init__(self, store: Store, service: Service, results: StoredResults | None = None) -> None:
        if facts.get(store.db, facts.MIRROR):
            raise InputError(f"{store.folder} is the store of `monitor --follow-kafka`; choose another --data-dir")
        self.store, self.service, self._results = store, service, results
        self.clock = EngineClock(facts.get(store.db, "clock"), time.monotonic(), service.timing)
        self._engine = Engine(store.archive, service.rulebook, service.timing, judging=True)
        self.quarantine = Quarantine(self._engine, store.savepoint)
        self._observed: list[Observation] = []
        self._forgotten = Forgotten(store.db, store.archive)
        self._refused: set[tuple[str, str]] = set()  # traces, each with the erased conversation that it is of
        self._started = time.time()
        with store.transaction(self._started):
            if (sooner := facts.get(store.db, "idle_timeout") - service.timing.idle_timeout) > 0:
                store.archive.bring_forward(sooner)
            store.keep_definitions(service.rulebook)
            facts.put(store.db, facts.BACKUP, 0)
            facts.put(store.db, "settle", service.timing.settle)
            facts.put(store.db, "idle_timeout", service.timing.idle_timeout)

    @contextmanager
    def transaction(self, *, keep_clock: bool = False) -> Iterator[Updates]:
        """One that changes nothing writes nothing, unless `keep_clock` is set."""
        store, service, wall, updates = self.store, self.service, time.time(), Updates()
        self._observed = []
        self._engine.use(service.rulebook)
        with store.transaction(wall):
            store.keep_definitions(self._engine.rulebook)
            changes = store.db.total_changes
            self._refused, self._engine.refuses = (
                set(),
                None if self._forgotten.is_empty() else partial(self._refuse, updates),
            )
            yield updates
            # Judged together, a transaction's requests share their queries, and a conversation is judged once.
            if self._observed:
                self._engine.receive_observed(self._observed, self.clock.now, updates)
                self._observed = []
            if self._refused:
                self._erase_refused()
            if self._results:
                self._results.drop_sent(store.db)
                if updates.changes and service.rulebook.settings.results.otlp_endpoint:
                    self._results.add(store.db, updates.changes, wall)
            updates.count(wall, service.counters.names)
            if keep_clock or store.db.total_changes != changes:
                store.add_counters(updates.counters)
                facts.put(store.db, "clock", self.clock.now)
        service.publish(updates)

    def take(self, request: Request, updates: Updates, *, carefully: bool = False) -> Receipt:
        """Within a transaction. Raises Refusal before it changes anything. `carefully` sets aside what crashes."""
        self._engine.use(self.service.rulebook)
        storable, batch = self.service.ingest.decode_for_store(request, self._engine.observer.keys)
        if batch.records:
            if not self.store.append(storable.signal, storable.encoding, storable.body, batch.records):
                return Receipt(batch.rejected, batch.problem)
            records = self._without_forgotten(batch.records, updates) if self._engine.refuses else batch.records
            if carefully:
                self.quarantine.receive(records, self.clock.now, updates)
            else:
                self._observed += self._engine.observe(records, updates)
        count_received(request.signal, batch, updates.counters, self.store.archive.time)
        return Receipt(batch.rejected, batch.problem)

    def advance(self, until: float, *, keep_clock: bool) -> bool:
        """Commits a slice of what is due by `until`, and returns whether there may be more."""
        try:
            with self.transaction(keep_clock=keep_clock) as updates:
                more = self._engine.advance(until, updates)
                now_open = self.service.counters.get(OPEN).count + updates.opened
                return self._engine.keep_within_limit(now_open, until, updates) or more
        except Exception as error:
            if is_outage(error) and not isinstance(error, MemoryError):
                raise
            with self.transaction() as updates:
                if not self.quarantine.advance(until, updates):
                    raise
            return True

    def _without_forgotten(self, records: list[Record], updates: Updates) -> list[Record]:
        erased = {id for id in {record.trace_id for record in records} if self._forgotten.latest(id) is not None}
        self._refused.update((id, "") for id in erased)
        kept = [record for record in records if record.trace_id not in erased]
        updates.counters.add((FORGOTTEN,), len(records) - len(kept))
        return kept

    def _refuse(self, updates: Updates, delivery: Delivery) -> bool:
        if is_erased := self._forgotten.holds(delivery):
            self._refused.add((delivery.trace_id, delivery.conversation))
            updates.counters.add((FORGOTTEN,), len(delivery.observations))
        return is_erased

    def _erase_refused(self) -> None:
        """Their spans were stored before anything said whose they are."""
        requests = StoredRequests(self.store.db, self.store.archive, self.service.rulebook.settings)
        traces = {id for id, _ in self._refused}
        stale = self._forgotten.erase(requests, self._refused)
        for seq in stale | requests.unswept_with(traces):
            requests.rewrite(seq, None if seq in stale else {*traces, NO_TRACE})

    # What the judges' queue needs.

    def awaiting_judge(self) -> tuple[Episode, float] | None:
        found = self.store.awaiting_judge()
        return found and (found[0], time.time() - max(found[1], self._started))

    def transcript(self, episode: Episode) -> Conversation:
        return self.store.transcript(episode.key) or Conversation(episode.name, [])

    def answers(self, episode: Episode) -> dict[bytes, Answer]:
        return self.store.answers(episode.key)

    def hear_answer(self, episode: Episode, question: bytes, answer: Answer) -> None:
        with self.transaction(keep_clock=True) as updates:
            if answer.score is None:
                updates.counters.add((JUDGE_ERRORS,), 1)
            else:
                self.store.put_answer(episode.key, question, answer)

    def hear_judge(self, episode: Episode, verdicts: list[Verdict]) -> None:
        with self.transaction() as updates:
            self._engine.hear_judge(episode, verdicts, self.clock.now, updates)
