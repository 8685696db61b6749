"""Stored traces through the engine. They are filed in a scratch store first, so their size is not bound by memory."""

import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

from msgspec import Struct
from msgspec.structs import replace

from abs_otel.engine import Engine, Judgement, Rulebook, Timing, Updates
from abs_otel.engine.archive import episodes_named
from abs_otel.engine.declaration import pending, traces_awaited
from abs_otel.engine.episode_judgement import judge_episode
from abs_otel.engine.observed import Observed
from abs_otel.engine.state import Episode
from abs_otel.errors import InputError
from abs_otel.model import Conversation, Verdict
from abs_otel.service.redaction_key import redactor_for
from abs_otel.spec import MonitorSettings
from abs_otel.store import database, packing
from abs_otel.store.reader import Reader
from abs_otel.store.sql_archive import SqlArchive
from abs_otel.telemetry import sources
from abs_otel.telemetry.records import Batch, Missing, Record
from abs_otel.units import counted

Watch = Callable[[list[Record]], None]
Read = Callable[..., Iterator[Batch]]  # as `sources.read`

_MOST_WARNINGS = 20
_CACHE_SIZE = 64 << 20
_SILENCE = int(Timing().idle_timeout * 1e9)


class Selection(Struct, frozen=True):
    since: int | None = None
    until: int | None = None
    conversations: tuple[str, ...] = ()


class Replay:
    def __init__(self, scratch: Path, db: sqlite3.Connection, settings: MonitorSettings, selection: Selection) -> None:
        self.records = 0
        self.stepless = 0  # traces that look like an agent's and give no step
        self.stepless_example: Conversation | None = None
        self.warnings: list[str] = []
        self._first_loss = ""  # the first warning that some of the input was left out
        self._scratch, self._db, self._settings, self._selection = scratch, db, settings, selection
        self._archive = SqlArchive(db, _CACHE_SIZE)
        self._engine = Engine.for_stored(self._archive, settings)
        self._unfinished: dict[str, bool] = {}
        self._partial: dict[str, Missing] = {}  # by trace
        self._missing: list[Missing] = []  # records that may be any conversation's
        self._queried, self._began = False, time.time_ns()

    def load(self, names: Sequence[str], read: Read, progress: sources.Progress, watch: Watch | None = None) -> None:
        """Reads files, folders, data dirs and URLs. `progress` is told of each further amount of bytes."""
        for name in names:
            is_store = database.is_data_dir(path := Path(name))
            for batch in self._from_store(path, progress) if is_store else self._from_source(name, read, progress):
                if batch.problem:
                    self._warn(batch.problem, lossless=batch.lossless)
                self._partial |= {each.trace_id: each for each in batch.missing if each.trace_id}
                self._missing += (each for each in batch.missing if not each.trace_id)
                if watch:
                    watch(batch.records)
                self.records += len(batch.records)
                self._engine.receive(batch.records, 0.0, Updates())
        self._engine.finish()
        # The part of a trace that is missing may hold its conversation's ID, or all of its agent's spans.
        placed = {id for id, trace in self._archive.traces(self._partial).items() if trace.ids and trace.has_facts}
        self._missing += (each for id, each in self._partial.items() if id not in placed)
        if unreadable := self._engine.observer.unreadable:
            self.warnings.append(warning := f"{unreadable} records could not be read as any known convention")
            self._first_loss = self._first_loss or warning

    def judge(self, *rulebooks: Rulebook) -> Iterator[list[Judgement]]:
        """Each chosen conversation, earliest first, as each of the rulebooks judges it."""
        since, until, names = self._selection.since, self._selection.until, self._selection.conversations
        named = {episode.key for name in names for episode in episodes_named(self._archive, name)}
        for (key,) in self._db.execute("SELECT key FROM episodes ORDER BY start, id"):
            if names and key not in named:
                continue
            (state,) = self._db.execute("SELECT state FROM episodes WHERE key = ?", (key,)).fetchone()
            episode = packing.decode_episode(state)
            if (since is not None and episode.end < since) or (until is not None and episode.start > until):
                continue
            observed, unsettled = self._within_selection(episode)
            if self._may_lack_records(episode):
                observed.mark_missing()
            judgements = [judge_episode(episode, observed, rulebook) for rulebook in rulebooks]
            if episode.set_aside:
                self._warn(f"conversation {episode.name}: {len(episode.set_aside)} records crashed the engine")
            if judgements[0].conversation.unread and not judgements[0].conversation.steps:
                self.stepless += len(episode.traces)
                self.stepless_example = self.stepless_example or judgements[0].conversation
            if judgements[0].conversation.steps:
                yield judgements if unsettled is None else [self._left_open(j, unsettled) for j in judgements]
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

    def _may_lack_records(self, episode: Episode) -> bool:
        is_one_trace = not episode.is_identified
        return not self._partial.keys().isdisjoint(episode.traces) or any(
            episode.reaches(each.start, each.end) and not (is_one_trace and each.whole_traces) for each in self._missing
        )

    def _within_selection(self, episode: Episode) -> tuple[Observed, set[str] | None]:
        """The episode up to `until` and, if it is not known to have ended, those of its traces that may go on."""
        observed, since, until = self._archive.stored_observed(episode), self._selection.since, self._selection.until
        live = {id: self._unfinished[id] for id in episode.traces if id in self._unfinished}
        unsettled = {id for id, settled in live.items() if not settled}
        cut = bool(live)
        if until is not None and (
            late := {key for key, each in observed.items() if each.start > until and each.is_telling}
        ):
            for key in late:
                del observed[key]
            unsettled, cut = unsettled | {trace_id for trace_id, _, _ in late}, True
        # A server sends only the range that was asked for, so a conversation near its edge may reach past it.
        if self._queried and since is not None and episode.start < since + _SILENCE:
            unsettled, cut = set(episode.traces), True
        cut |= self._queried and episode.end > min(self._began, until or self._began) - _SILENCE
        return observed, unsettled if cut else None

    def _left_open(self, judgement: Judgement, unsettled: set[str]) -> Judgement:
        def as_it_stands(verdict: Verdict) -> Verdict:
            step = judgement.conversation.steps[verdict.evidence[0] if verdict.evidence else -1]
            awaited = traces_awaited(verdict, step, judgement, bool(self._settings.ignore_spans))
            return verdict if awaited is not None and unsettled.isdisjoint(awaited) else pending(verdict)

        return Judgement(judgement.conversation, judgement.matches, list(map(as_it_stands, judgement.verdicts)), False)

    def _from_store(self, folder: Path, progress: Callable[[int], None]) -> Iterator[Batch]:
        """What a store holds was redacted on its way in."""
        with closing(Reader(folder)) as reader:
            snapshot, selection = reader.snapshot(), self._selection
            self._unfinished |= snapshot.unfinished
            span = reader.span_of(selection.since, selection.until, selection.conversations)
            yield from reader.batches(snapshot.last_request, span, self._settings.limits.nesting, progress)

    def _from_source(self, name: str, read: Read, progress: sources.Progress) -> Iterator[Batch]:
        self._queried |= "://" in name
        redactor = redactor_for(self._settings.redact, self._scratch)
        since, until, nesting = self._selection.since, self._selection.until, self._settings.limits.nesting
        for batch in read(name, since=since, until=until, progress=progress, nesting=nesting):
            yield replace(batch, records=redactor.redact(batch.records)) if redactor else batch

    def _warn(self, warning: str, *, lossless: bool = False) -> None:
        if not lossless:
            self._first_loss = self._first_loss or warning
        if len(self.warnings) < _MOST_WARNINGS:
            self.warnings.append(warning)
        elif len(self.warnings) == _MOST_WARNINGS:
            self.warnings.append("further warnings are left out")


@contextmanager
def scratch_replay(settings: MonitorSettings, selection: Selection) -> Iterator[Replay]:
    with (
        TemporaryDirectory(prefix="abs-otel-") as folder,
        closing(database.open_for_writing(Path(folder), durable=False)) as db,
    ):
        try:
            db.execute("BEGIN")
            yield Replay(Path(folder), db, settings, selection)
        except sqlite3.DatabaseError as error:
            raise InputError(
                f"the replay stopped: {error}; check the data dir, and that {gettempdir()} (TMPDIR) has room"
            ) from error
