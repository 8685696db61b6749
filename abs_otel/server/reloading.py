"""Changed sessions and settings take effect without a restart: all of a change, or none of it."""

import asyncio
import logging
import os
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

from abs_otel.engine import Rulebook
from abs_otel.errors import InputError
from abs_otel.server.metrics import Metrics
from abs_otel.spec import Config, check_config, load_config, load_sessions
from abs_otel.spec.loading import find_config, session_files

# Polled, since notifications miss network mounts and the swap of a symbolic link above the files.
_POLL_SECONDS = 0.5

log = logging.getLogger(__name__)


class Reloader:
    def __init__(self, sessions: Path, config_file: Path | None) -> None:
        self._sessions, self._config_file = sessions, config_file or find_config()
        self._datasets: list[Path] = []
        self._loaded: object = None
        self._asked = asyncio.Event()
        self._succeeded, self._when = True, time.time()

    def load(self) -> tuple[Rulebook, Config]:
        """Raises InputError."""
        self._loaded = self._signature()
        config = load_config(self._config_file)
        sessions = load_sessions(self._sessions)
        if (datasets := [each.path.parent / each.dataset.path for each in sessions if each.dataset]) != self._datasets:
            self._datasets = datasets
            self._loaded = self._signature()
        for warning in check_config(config, sessions):
            log.warning("%s", warning)
        return Rulebook(sessions, config.monitor), config

    def ask(self) -> None:
        self._asked.set()

    def report_to(self, metrics: Metrics) -> None:
        metrics.gauge("abs_reload_success", "0 while the files on disk cannot be loaded.", lambda: self._succeeded)
        metrics.gauge("abs_last_reload_timestamp_seconds", "When the rules in force were loaded.", lambda: self._when)

    def notices(self) -> list[str]:
        failed = "The changed sessions or config could not be loaded, so the old ones still run. The log says why."
        return [] if self._succeeded else [failed]

    async def watch(self, use: Callable[[Rulebook, Config], Awaitable[None]]) -> None:
        previous = self._loaded
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._asked.wait(), _POLL_SECONDS)
            signature = await asyncio.to_thread(self._signature)
            # A change counts once it has stood for a poll, so that a file is not read half written.
            if self._asked.is_set() or self._loaded != signature == previous:
                self._asked.clear()
                await self._reload(use)
            previous = signature

    async def _reload(self, use: Callable[[Rulebook, Config], Awaitable[None]]) -> None:
        try:
            rulebook, config = await asyncio.to_thread(self.load)
            await use(rulebook, config)
        except Exception as error:
            self._succeeded = False
            log.error(
                "The reload failed, so the old rules stay:\n%s", error, exc_info=not isinstance(error, InputError)
            )
        else:
            self._succeeded, self._when = True, time.time()
            log.info("Reloaded %d sessions", len(rulebook.sessions))

    def _signature(self) -> list[tuple[Path, int, int, int]]:
        signature = []
        config = self._config_file or find_config()
        for path in (*session_files(self._sessions), *self._datasets, *([config] if config else [])):
            with suppress(OSError):
                stat = os.stat(path)
                signature.append((path, stat.st_ino, stat.st_ctime_ns, stat.st_size))
        return signature
