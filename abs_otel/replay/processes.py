"""Work spread over every core, with its results in order and few of them waiting."""

import multiprocessing
import os
import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import TypeVar

from abs_otel.errors import InputError

J = TypeVar("J")
R = TypeVar("R")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Processes:
    """They start with the first job."""

    def __init__(self, count: int) -> None:
        self._count = count
        # A fork would not carry over the threads of an embedding model. Ctrl-C is the parent's to answer.
        context, deaf = multiprocessing.get_context("spawn"), (signal.SIGINT, signal.SIG_IGN)
        self._pool = ProcessPoolExecutor(count, context, signal.signal, deaf)

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def map(self, work: Callable[[J], R], jobs: Iterable[J]) -> Iterator[R]:
        waiting: deque[Future[R]] = deque()
        try:
            for job in jobs:
                waiting.append(self._pool.submit(work, job))
                if len(waiting) > 2 * self._count:
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()
        except BrokenProcessPool:
            raise InputError("a process of the replay died, perhaps for want of memory; try --jobs 1") from None
