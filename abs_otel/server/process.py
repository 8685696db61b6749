"""Stopping and tuning a process that keeps running."""

import asyncio
import ctypes
import gc
import platform
import signal
import sys
import threading
from collections.abc import Callable

from abs_otel.server.http_listener import DRAIN_SECONDS

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def stop_signal() -> asyncio.Event:
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    return stop


async def run_until_stopped(
    run: Callable[[], None], stop: asyncio.Event, stopping: threading.Event, giving_up: threading.Event | None = None
) -> None:
    """Runs `run` on a thread, and raises what it raises. `stopping` asks it to end, and `giving_up` insists."""
    task = asyncio.create_task(asyncio.to_thread(run))
    task.add_done_callback(lambda _: stop.set())
    try:
        await stop.wait()
    finally:
        stopping.set()
        await asyncio.wait([task], timeout=DRAIN_SECONDS)
        if giving_up:
            giving_up.set()
        await task


def tune_interpreter() -> None:
    # The span path makes many objects and no cycles, and a busy engine must not keep the ports waiting.
    gc.freeze()
    gc.set_threshold(50_000, 20, 20)
    sys.setswitchinterval(0.002)
    if platform.libc_ver()[0] == "glibc":
        # Or the buffers of each request are handed back to the kernel, and faulted in again for the next.
        for parameter in (_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD):
            ctypes.CDLL(None).mallopt(parameter, 8 << 20)
