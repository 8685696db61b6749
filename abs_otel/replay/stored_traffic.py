"""Stored traces through the engine. They are filed in a scratch store first, so their size is not bound by memory."""

import os
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

from msgspec import Struct
from msgspec.structs import replace

from abs_otel.engine import Engine, Judgement, Rulebook, Updates
from abs_otel.engine.archive import episodes_named
from abs_otel.engine.state import Episode
from abs_otel.errors import InputError
from abs_otel.model import Conversation
from abs_otel.replay import shares
from abs_otel.replay.coverage import Coverage, Judged, judge_elsewhere, leave_terms
from abs_otel.replay.processes import Processes
from abs_otel.service.redaction_key import redaction_key, redactor_for, stored_key
from abs_otel.spec import MonitorSettings
from abs_otel.store import database, packing
from abs_otel.store.reader import Reader
from abs_otel.store.sql_archive import SqlArchive
from abs_otel.telemetry import sources
from abs_otel.telemetry.records import Batch, Missing, Record
from abs_otel.units import counted

Watch = Callable[[list[Record]], None]
Read = Callable[..., Iterator[Batch]]  # as `sources.read`

# With less, starting other processes takes longer than they save.
MANY_SHARES, MANY_RECORDS = 16, 30_000
_EPISODES_A_JOB = 50
_MOST_WARNINGS = 20
_CACHE_SIZE = 64 << 20


class Selection(Struct, frozen=True):
    since: int | None = None
    until: int | None = None
    conversations: tuple[str, ...] = ()


class Replay:
    def __init__(
        self,
        scratch: Path,
        db: sqlite3.Connection,
        settings: MonitorSettings,
        selection: Selection,
        processes: Processes | None,
    ) -> None:
        self.records = 0
        self.stepless = 0  # traces that look like an agent's and give no step
        self.stepless_example: Conversation | None = None
        self.warnings: list[str] = []
        self._first_loss = ""  # the first warning that some of the input was left out
        self._scratch, self._db, self._settings, self._selection = scratch, db, settings, selection
        self._archive, self._processes = SqlArchive(db, _CACHE_SIZE), processes
        self._engine = Engine.for_stored(self._archive, settings)
        self._redactor = redactor_for(settings.redact, scratch)
        self._keys = [redaction_key(settings.redact, scratch)]
        self._coverage = Coverage(selection.since, selection.until, time.time_ns())

    def load(self, names: Sequence[str], read: Read, progress: sources.Progress, watch: Watch | None = None) -> None:
        """Reads files, folders, data dirs and URLs. `progress` is told of each further amount of bytes.

        `watch` is shown only the records that this process reads.
        """
        coverage = self._coverage
        for name in names:
            is_store = database.is_data_dir(path := Path(name))
            for batch in self._from_store(path, progress) if is_store else self._from_source(name, read, progress):
                if batch.problem:
                    self._warn(batch.problem, lossless=batch.lossless)
                coverage.partial |= {each.trace_id: each for each in batch.missing if each.trace_id}
                coverage.missing += (each for each in batch.missing if not each.trace_id)
                if watch:
                    watch(batch.records)
                self.records += len(batch.records)
                self._engine.receive(batch.records, 0.0, Updates())
        self._engine.finish()
        self._db.execute("COMMIT")
        self._archive.forget_cache()
        # The part of a trace that is missing may hold its conversation's ID, or all of its agent's spans.
        placed = {id for id, trace in self._archive.traces(coverage.partial).items() if trace.ids and trace.has_facts}
        coverage.missing += (each for id, each in coverage.partial.items() if id not in placed)
        if unreadable := self._engine.observer.unreadable:
            self.warnings.append(warning := f"{unreadable} records could not be read as any known convention")
            self._first_loss = self._first_loss or warning

    def judge(self, *rulebooks: Rulebook) -> Iterator[list[Judgement]]:
        """Each chosen conversation, earliest first, as each of the rulebooks judges it."""
        for episode, judgements in self._judged(list(rulebooks)):
            if episode.set_aside:
                self._warn(f"conversation {episode.name}: {len(episode.set_aside)} records crashed the engine")
            if judgements[0].conversation.steps:
                yield judgements
            elif judgements[0].conversation.unread:
                self.stepless += len(episode.traces)
                self.stepless_example = self.stepless_example or judgements[0].conversation
        if self.stepless:
            traces = counted(self.stepless, "trace")
            self._warn(f"{traces} looked like an agent's and gave no step; `abs-otel doctor` shows one")

    def why_incomplete(self) -> str:
        """Empty if all of the input reached the rules."""
        return self._first_loss and f"Some input was not checked, which counts as inconclusive: {self._first_loss}"

    def why_empty(self) -> str:
        """The cause, for when `judge` gave no conversation."""
        selection, records = self._selection, counted(self.records, "record")
        if selection.conversations:
            within = " within --since and --until" * (selection.since is not None or selection.until is not None)
            return f"no conversation{within} has the ID or address {' or '.join(selection.conversations)}"
        if selection != Selection():
            return f"no conversation lies within --since and --until, among {records}"
        if not self.records:
            return "the sources gave no record. Check the export or the query"
        return f"no agent spans were found among {records}. `abs-otel doctor` tells more"

    def _chosen(self) -> Iterator[Episode]:
        since, until, names = self._selection.since, self._selection.until, self._selection.conversations
        named = {episode.key for name in names for episode in episodes_named(self._archive, name)}
        for (key,) in self._db.execute("SELECT key FROM episodes ORDER BY start, id"):
            if not names or key in named:
                (state,) = self._db.execute("SELECT state FROM episodes WHERE key = ?", (key,)).fetchone()
                episode = packing.decode_episode(state)
                if (since is None or episode.end >= since) and (until is None or episode.start <= until):
                    yield episode

    def _judged(self, rulebooks: list[Rulebook]) -> Iterator[Judged]:
        episodes = self._chosen()
        for rulebook in rulebooks:
            rulebook.token_values.keys = self._keys
        if self._processes is None or self.records < MANY_RECORDS or self._selection.conversations:
            return (self._coverage.judge(episode, self._archive, rulebooks) for episode in episodes)
        leave_terms(self._scratch, self._coverage, rulebooks, self._keys)
        jobs = iter(lambda: list(islice(episodes, _EPISODES_A_JOB)), [])
        return chain.from_iterable(self._processes.map(partial(judge_elsewhere, self._scratch), jobs))

    def _from_store(self, folder: Path, progress: sources.Progress) -> Iterator[Batch]:
        """What a store holds was redacted on its way in."""
        self._keys += filter(None, [stored_key(self._settings.redact, folder)])
        with closing(Reader(folder)) as reader:
            removals = reader.removals()
            (earlier_traces,) = self._db.execute("SELECT coalesce(max(rowid), 0) FROM traces").fetchone()
            snapshot, selection = reader.snapshot(), self._selection
            self._coverage.unfinished |= snapshot.unfinished
            requests = snapshot.requests.within(
                *reader.span_of(selection.since, selection.until, selection.conversations)
            )
            if self._processes and len(jobs := shares.requests_in_shares(requests)) >= MANY_SHARES:
                for share in self._processes.map(partial(shares.read_requests, folder, self._settings), jobs):
                    self._take(share, progress)
            else:
                yield from reader.batches(requests, self._settings, progress)
            if reader.removals() != removals:
                yield Batch([], missing=tuple(self._removed_meanwhile(reader, earlier_traces)))

    def _removed_meanwhile(self, reader: Reader, after: int) -> Iterator[Missing]:
        """Retention or `forget` may have taken the rest of a conversation that was read in part."""
        for id, state in self._db.execute("SELECT id, state FROM traces WHERE rowid > ?", (after,)):
            if not reader.archive.has_any_trace([id]) and packing.decode_trace(state).has_facts:
                yield Missing(0, 0, id)

    def _from_source(self, name: str, read: Read, progress: sources.Progress) -> Iterator[Batch]:
        self._coverage.queried |= "://" in name
        if self._read_in_shares(Path(name), progress):
            return
        since, until, nesting = self._selection.since, self._selection.until, self._settings.limits.nesting
        for batch in read(name, since=since, until=until, progress=progress, nesting=nesting):
            yield replace(batch, records=self._redactor.redact(batch.records)) if self._redactor else batch

    def _read_in_shares(self, path: Path, progress: sources.Progress) -> bool:
        """False if the source has to be read from its start after all. Records that come twice count once."""
        if not (self._processes and os.path.isfile(path) and os.access(path, os.R_OK)):
            return False
        if len(jobs := list(shares.lines_in_shares(path))) < MANY_SHARES:
            return False
        before = self.records, self._engine.observer.unreadable
        for share in self._processes.map(partial(shares.read_lines, path, self._settings, self._scratch), jobs):
            if share is None:
                self.records, self._engine.observer.unreadable = before
                return False
            self._take(share, progress)
        return True

    def _take(self, share: shares.Share, progress: sources.Progress) -> None:
        for problem in share.problems:
            self._warn(problem)
        self.records += share.records
        self._engine.observer.unreadable += share.unreadable
        self._engine.receive_observed(packing.decode_observations(share.observations), 0.0, Updates())
        progress(share.size)

    def _warn(self, warning: str, *, lossless: bool = False) -> None:
        if not lossless:
            self._first_loss = self._first_loss or warning
        if len(self.warnings) < _MOST_WARNINGS:
            self.warnings.append(warning)
        elif len(self.warnings) == _MOST_WARNINGS:
            self.warnings.append("further warnings are left out")


@contextmanager
def scratch_replay(settings: MonitorSettings, selection: Selection, jobs: int = 1) -> Iterator[Replay]:
    """With several `jobs`, a large source is read and judged by that many other processes."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="abs-otel-")))
        db = stack.enter_context(closing(database.open_for_writing(folder, durable=False)))
        processes = stack.enter_context(closing(Processes(jobs))) if jobs > 1 else None
        try:
            db.execute("BEGIN")
            yield Replay(folder, db, settings, selection, processes)
        except sqlite3.DatabaseError as error:
            raise InputError(
                f"the replay stopped: {error}; check the data dir, and that {gettempdir()} (TMPDIR) has room"
            ) from error
