"""Changed sessions and settings take effect without a restart: all of a change, or none of it."""

import asyncio
import gc
import logging
import math
import os
import signal
import time
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from pathlib import Path

from abs_otel.embeddings import load_model
from abs_otel.engine import Rulebook
from abs_otel.errors import InputError
from abs_otel.matching import ModelLoader
from abs_otel.spec import Config, check_config, load_config, load_sessions
from abs_otel.spec.loading import find_config, session_files

# Polled, since notifications miss network mounts and the swap of a symbolic link above the files.
_POLL_SECONDS = 0.5
# What a failed reload lacked may not be among the watched files: a new dataset, a key, a model.
_FIRST_RETRY_SECONDS, _LAST_RETRY_SECONDS = 2.0, 60.0

_Signature = list[tuple[Path, int, int, int]]
_Use = Callable[[Rulebook, Config], Awaitable[None]]

log = logging.getLogger(__name__)


class Reloader:
    def __init__(self, sessions: Path, config_file: Path | None, models: ModelLoader = load_model) -> None:
        self._models = models
        self._sessions, self._config_file = sessions, config_file or find_config()
        self._datasets: list[Path] = []
        self._loaded: _Signature = []
        self._asked = asyncio.Event()
        self.problem, self.when = "", time.time()
        self._retry_at, self._retry_seconds = math.inf, _FIRST_RETRY_SECONDS

    def start(self) -> tuple[Rulebook, Config]:
        """The first `load`. SIGHUP asks for a reload from now on; during a slow start it would end the process."""
        asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, self._asked.set)
        return self.load()

    def load(self) -> tuple[Rulebook, Config]:
        """Raises InputError."""
        # Taken before reading, so that an edit made meanwhile counts as a change.
        files = _stats(self._files())
        self._loaded = files + _stats(self._datasets)
        config = load_config(self._config_file)
        sessions = load_sessions(self._sessions)
        if (datasets := [each.path.parent / each.dataset.path for each in sessions if each.dataset]) != self._datasets:
            self._datasets = datasets
            self._loaded = files + _stats(datasets)
        for warning in check_config(config, sessions):
            log.warning("%s", warning)
        return Rulebook(sessions, config.monitor, self._models), config

    def watch(self, use: _Use) -> asyncio.Task[None]:
        return asyncio.create_task(self._watch(use))

    async def _watch(self, use: _Use) -> None:
        previous = self._loaded
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._asked.wait(), _POLL_SECONDS)
            signature = await asyncio.to_thread(lambda: _stats([*self._files(), *self._datasets]))
            # A change counts once it has stood for a poll, so that a file is not read half written.
            if self._asked.is_set() or self._loaded != signature == previous or time.monotonic() > self._retry_at:
                self._asked.clear()
                await self._reload(use)
            previous = signature

    async def _reload(self, use: _Use) -> None:
        try:
            rulebook, config = await asyncio.to_thread(self.load)
            await use(rulebook, config)
        except Exception as error:
            if (problem := f"{type(error)} {error}") != self.problem:
                is_bug = not isinstance(error, InputError)
                log.error("The reload failed, so the old rules stay:\n%s", error, exc_info=is_bug)
            self.problem, self._retry_at = problem, time.monotonic() + self._retry_seconds
            self._retry_seconds = min(2 * self._retry_seconds, _LAST_RETRY_SECONDS)
        else:
            self.problem, self.when = "", time.time()
            self._retry_at, self._retry_seconds = math.inf, _FIRST_RETRY_SECONDS
            log.info("Reloaded %s", rulebook)
            # The old rules and their caches have cycles, and a tuned interpreter seldom looks for old ones.
            asyncio.get_running_loop().call_later(_POLL_SECONDS, gc.collect)

    def _files(self) -> list[Path]:
        config = self._config_file
        with suppress(OSError):  # the working directory may be gone, and the watch must go on
            config = config or find_config()
        return [*session_files(self._sessions), *([config] if config else [])]


def _stats(paths: Iterable[Path]) -> _Signature:
    signature = []
    for path in paths:
        with suppress(OSError):
            stat = os.stat(path)
            signature.append((path, stat.st_ino, stat.st_ctime_ns, stat.st_size))
    return signature
