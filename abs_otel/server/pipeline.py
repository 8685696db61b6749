"""The one thread that owns the ledger. Requests that wait together are committed together."""

import asyncio
import logging
import queue
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from msgspec import Struct

from abs_otel.server.clock import EngineClock
from abs_otel.server.ledger import Ledger
from abs_otel.server.poison import advance_carefully
from abs_otel.server.requests import Receipt, Refusal, Request
from abs_otel.store import retention
from abs_otel.store.writer import fact, is_outage

T = TypeVar("T")

# A group stops growing after this long, since its first request waits for its last. Judging takes as long again.
_GROUP_SECONDS = 0.025
_TICK_SECONDS = 0.2
_CHORE_SECONDS = 1.0

log = logging.getLogger(__name__)


class _Job(Struct):
    request: Request
    future: Future[Receipt | Refusal]
    queued: float


class Pipeline:
    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self.trouble = ""  # why the store cannot be written, while it cannot
        self.clock = EngineClock(fact(ledger.store.db, "clock"), time.monotonic(), ledger.timing)
        if self.clock.now:
            self.refused()  # all the time that the monitor was down
        self._jobs: deque[_Job] = deque()
        self._calls: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]]] = queue.SimpleQueue()
        self._wake, self._stopping = threading.Event(), False
        self._next_tick = self._next_chores = 0.0
        self._thread = threading.Thread(target=self._run, name="engine")

    def __enter__(self) -> "Pipeline":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping = True
        self._wake.set()
        self._thread.join()

    async def accept(self, request: Request) -> Receipt:
        """Returns once the request is committed."""
        self._jobs.append(job := _Job(request, Future(), time.monotonic()))
        self._wake.set()
        if isinstance(answer := await asyncio.wrap_future(job.future), Refusal):
            # A new one: raising the future's own would tie the body into a cycle, which is seldom collected.
            raise Refusal(answer.reason, str(answer))
        return answer

    def call(self, work: Callable[[], T]) -> Future[T]:
        """Runs `work` on the ledger's thread, between transactions."""
        future: Future[T] = Future()
        self._calls.put((work, future))
        self._wake.set()
        return future

    def lag(self) -> float:
        """How long the oldest request has been waiting."""
        try:
            return time.monotonic() - self._jobs[0].queued
        except IndexError:
            return 0.0

    def refused(self) -> None:
        """A sender has been told to come back later."""
        self.clock.stop_for_retries(time.monotonic())

    def is_alive(self) -> bool:
        return self._thread.is_alive()

    def _run(self) -> None:
        while self._jobs or not self._stopping:
            if not self._jobs:
                self._wake.wait(max(0.0, self._next_tick - time.monotonic()))
                self._wake.clear()
            now = self.clock.tick(time.monotonic())
            while not self._calls.empty():
                self._run_call(*self._calls.get())
            if self._jobs:
                self._commit_group(now)
            if time.monotonic() >= self._next_tick:
                self._tick(now)

    def _commit_group(self, now: float) -> None:
        group: list[_Job] = []
        answers: list[Receipt | Refusal] = []
        deadline = time.monotonic() + _GROUP_SECONDS
        try:
            with self.ledger.transaction(now):
                while (not group or time.monotonic() < deadline) and (job := self._next_job()):
                    group.append(job)
                    answers.append(self._take(job.request))
        except Exception as error:
            if is_outage(error) or not group:
                while job := self._next_job():
                    group.append(job)
                answers = [self._store_failed(error)] * len(group)
            else:
                answers = [self._commit_alone(job.request, now) for job in group]
        for job, answer in zip(group, answers, strict=True):
            job.future.set_result(answer)

    def _next_job(self) -> _Job | None:
        while self._jobs:
            if (job := self._jobs.popleft()).future.set_running_or_notify_cancel():
                return job
            self.refused()  # its sender has given up, and will send it again
        return None

    def _commit_alone(self, request: Request, now: float) -> Receipt | Refusal:
        try:
            with self.ledger.transaction(now):
                return self._take(request, carefully=True)
        except Exception as error:
            if is_outage(error):
                return self._store_failed(error)
            # Retried, it would crash again, and hold up all that its sender has behind it.
            log.exception("A request crashed the monitor and is refused")
            return Refusal("undecodable", f"the request crashed the monitor ({type(error).__name__}); see its log")

    def _take(self, request: Request, *, carefully: bool = False) -> Receipt | Refusal:
        try:
            return self.ledger.take(request, carefully=carefully)
        except Refusal as refusal:
            return Refusal(refusal.reason, str(refusal))  # without the traceback, which holds the body

    def _tick(self, now: float) -> None:
        began = time.monotonic()
        chores, more = began >= self._next_chores, False
        try:
            if chores:
                self._next_chores = began + _CHORE_SECONDS
                store, settings = self.ledger.store, self.ledger.scoreboard.rulebook.settings
                if more := retention.expire(store, settings.retention, time.time(), self.ledger.timing.idle_timeout):
                    self._next_chores = began
            # A request that waits in the queue has arrived: nothing closes for want of it.
            more |= self._advance(now, now - self.lag(), keep_clock=chores and not more)
            if chores and self.trouble:
                self.trouble = ""
                log.info("The store can be written again")
        except Exception as error:
            self._store_failed(error)
            more = False
        self._next_tick = 0.0 if more else began + _TICK_SECONDS

    def _advance(self, now: float, until: float, *, keep_clock: bool) -> bool:
        try:
            with self.ledger.transaction(now, keep_clock=keep_clock):
                return self.ledger.advance(until)
        except Exception as error:
            if is_outage(error):
                raise
            with self.ledger.transaction(now) as news:
                if not advance_carefully(self.ledger.engine, self.ledger.store, until, news):
                    raise
            return True

    def _store_failed(self, error: Exception) -> Refusal:
        cause = str(error) or type(error).__name__
        if not self.trouble:
            fix = "requests are refused until it can; check the disk, or lower monitor.retention"
            log.error("The store cannot be written (%s); %s", cause, fix, exc_info=not is_outage(error))
        self.trouble = f"the store cannot be written ({cause})"
        self.refused()
        return Refusal("store", f"{self.trouble}; send the request again")

    @staticmethod
    def _run_call(work: Callable[[], T], future: Future[T]) -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(work())
            except Exception as error:
                future.set_exception(error)
