"""The one thread that owns the monitor's engine and store. Requests that wait together are committed together."""

import asyncio
import logging
import threading
import time
from collections import deque
from concurrent.futures import Future

from msgspec import Struct

from abs_otel.engine import Updates
from abs_otel.server.stored_engine import StoredEngine
from abs_otel.service.ingest import Receipt, Refusal, Request
from abs_otel.service.quarantine import MORE_MEMORY, is_outage, refuse_for_good
from abs_otel.store import retention
from abs_otel.store.catching_up import catch_up

# A group stops growing after this long, since its first request waits for its last. Judging takes as long again.
_GROUP_SECONDS = 0.025
_TICK_SECONDS = 0.2
_CHORE_SECONDS = 1.0
_JUDGES_RETRY_SECONDS = 30.0
STUCK_SECONDS, STARVED_SECONDS = 60.0, 10.0
_NO_MEMORY = "the monitor is out of memory"

log = logging.getLogger(__name__)


class _Job(Struct):
    request: Request
    future: Future[Receipt | Refusal]
    queued: float


class EngineThread:
    def __init__(self, engine: StoredEngine) -> None:
        self.trouble = ""  # why the store cannot be written, while it cannot
        self._engine, self._service, self._clock = engine, engine.service, engine.clock
        self._jobs: deque[_Job] = deque()
        self._wake, self._stopping = threading.Event(), False
        self._next_tick = self._next_chores = self._judges_held_until = 0.0
        self._turn_began, self._short_of_memory = time.monotonic(), (0.0, -STUCK_SECONDS)  # from when until when
        self._thread = threading.Thread(target=self._run, name="engine")
        self._service.judge_queue.wake = self._tick_soon

    def __enter__(self) -> "EngineThread":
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

    def lag(self) -> float:
        """How long the oldest request has been waiting."""
        try:
            return time.monotonic() - self._jobs[0].queued
        except IndexError:
            return 0.0

    def refused(self) -> None:
        """A sender has been told to come back later."""
        self._clock.stop_for_retries(time.monotonic())

    def sickness(self) -> str:
        """Why it makes no progress, for a cause that a restart might cure."""
        now, (first, last) = time.monotonic(), self._short_of_memory
        if not self._thread.is_alive():
            return "the engine has stopped"
        if now > self._turn_began + STUCK_SECONDS:
            return f"the engine has been at one piece of work for {now - self._turn_began:.0f} s"
        return _NO_MEMORY if last - first >= STARVED_SECONDS and now < last + STUCK_SECONDS else ""

    def _run(self) -> None:
        while self._jobs or not self._stopping:
            if not self._jobs:
                self._wake.wait(max(0.0, self._next_tick - time.monotonic()))
                self._wake.clear()
            self._turn()

    def _turn(self) -> None:
        self._turn_began, put_off = time.monotonic(), self._engine.quarantine.short_of_memory
        self._clock.tick(self._turn_began)
        if self._jobs:
            self._commit_group()
        if time.monotonic() >= self._next_tick:
            self._tick()
            self._attend_judges()
        if self._engine.quarantine.short_of_memory > put_off:
            self._note_no_memory()

    def _tick_soon(self) -> None:
        self._next_tick = 0.0
        self._wake.set()

    def _commit_group(self) -> None:
        group: list[_Job] = []
        answers: list[Receipt | Refusal] = []
        deadline = time.monotonic() + _GROUP_SECONDS
        try:
            with self._engine.transaction() as updates:
                while (not group or time.monotonic() < deadline) and (job := self._next_job()):
                    group.append(job)
                    answers.append(self._take(job.request, updates))
        except Exception as error:
            if (is_outage(error) and not isinstance(error, MemoryError)) or not group:
                while job := self._next_job():
                    group.append(job)
                answers = [self._store_failed(error)] * len(group)
            else:
                answers = [self._commit_alone(job.request) for job in group]
        for job, answer in zip(group, answers, strict=True):
            job.future.set_result(answer)

    def _next_job(self) -> _Job | None:
        while self._jobs:
            if (job := self._jobs.popleft()).future.set_running_or_notify_cancel():
                return job
            self.refused()  # its sender has given up, and will send it again
        return None

    def _commit_alone(self, request: Request) -> Receipt | Refusal:
        try:
            with self._engine.transaction() as updates:
                return self._take(request, updates, carefully=True)
        except Exception as error:
            return self._store_failed(error) if is_outage(error) else refuse_for_good(error)

    def _take(self, request: Request, updates: Updates, *, carefully: bool = False) -> Receipt | Refusal:
        try:
            return self._engine.take(request, updates, carefully=carefully)
        except Refusal as refusal:
            return Refusal(refusal.reason, str(refusal))  # without the traceback, which holds the body

    def _tick(self) -> None:
        began = time.monotonic()
        chores, more = began >= self._next_chores, False
        try:
            if chores:
                self._next_chores = began + _CHORE_SECONDS
                settings, idle_timeout = self._service.rulebook.settings, self._service.timing.idle_timeout
                more = retention.expire(self._engine.store, settings, time.time(), idle_timeout)
                if more := catch_up(self._engine.store, time.time()) or more:
                    self._next_chores = began
            # A request that waits in the queue has arrived: nothing closes for want of it.
            more |= self._engine.advance(self._clock.now - self.lag(), keep_clock=chores and not more)
            if chores and self.trouble:
                self.trouble = ""
                log.info("Requests are taken again")
        except Exception as error:
            self._store_failed(error)
            more = False
        self._next_tick = 0.0 if more else began + _TICK_SECONDS

    def _attend_judges(self) -> None:
        try:
            if time.monotonic() >= self._judges_held_until:
                self._service.judge_queue.attend([self._engine], self._service.rulebook)
        except Exception as error:
            if not is_outage(error):
                log.warning("Judged rules are held up: %s", error)
                self._judges_held_until = time.monotonic() + _JUDGES_RETRY_SECONDS

    def _note_no_memory(self) -> None:
        now, (first, last) = time.monotonic(), self._short_of_memory
        self._short_of_memory = first if now < last + STUCK_SECONDS else now, now

    def _store_failed(self, error: Exception) -> Refusal:
        if isinstance(error, MemoryError):
            if self.trouble != _NO_MEMORY:
                log.error("Out of memory, so some requests are refused for now; %s", MORE_MEMORY)
            self.trouble = _NO_MEMORY
            self._note_no_memory()
            self.refused()
            return Refusal("overloaded", f"{_NO_MEMORY}; send the request again")
        cause = str(error) or type(error).__name__
        if not self.trouble:
            fix = "requests are refused until it can; check the disk, or lower monitor.retention"
            log.error("The store cannot be written (%s); %s", cause, fix, exc_info=not is_outage(error))
        self.trouble = f"the store cannot be written ({cause})"
        self.refused()
        return Refusal("store", f"{self.trouble}; send the request again")
