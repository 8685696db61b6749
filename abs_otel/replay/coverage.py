"""What the sources of a replay hold of each conversation, and so how far its verdicts can go."""

import pickle
from contextlib import closing
from functools import lru_cache
from pathlib import Path

from msgspec import Struct

from abs_otel.embeddings import load_model
from abs_otel.engine import Judgement, Rulebook, Timing
from abs_otel.engine.declaration import pending, traces_awaited
from abs_otel.engine.episode_judgement import judge_episode
from abs_otel.engine.observed import Observed
from abs_otel.engine.state import Episode
from abs_otel.model import Verdict
from abs_otel.store import database
from abs_otel.store.sql_archive import SqlArchive
from abs_otel.telemetry.records import Missing

Judged = tuple[Episode, list[Judgement]]  # by each rulebook

_SILENCE = int(Timing().idle_timeout * 1e9)
_TERMS = "terms.pickle"


class Coverage(Struct):
    since: int | None
    until: int | None
    began: int  # when the replay did
    queried: bool = False  # a source is a server
    unfinished: dict[str, bool] = {}  # as in Snapshot
    partial: dict[str, Missing] = {}  # by trace
    missing: list[Missing] = []  # records that may be any conversation's

    def judge(self, episode: Episode, archive: SqlArchive, rulebooks: list[Rulebook]) -> Judged:
        unsettled = self._cut(episode, observed := archive.stored_observed(episode))
        if self._may_lack_records(episode):
            observed.mark_missing()
        judgements = [judge_episode(episode, observed, rulebook) for rulebook in rulebooks]
        if unsettled is None:
            return episode, judgements
        return episode, [_left_open(each, unsettled, bool(rulebooks[0].settings.ignore_spans)) for each in judgements]

    def _may_lack_records(self, episode: Episode) -> bool:
        return not self.partial.keys().isdisjoint(episode.traces) or any(
            episode.reaches(each.start, each.end) and (episode.is_identified or not each.whole_traces)
            for each in self.missing
        )

    def _cut(self, episode: Episode, observed: Observed) -> set[str] | None:
        """Ends the episode at `until`. If it is not known to have ended, returns its traces that may go on."""
        since, until = self.since, self.until
        live = {id: self.unfinished[id] for id in episode.traces if id in self.unfinished}
        late = [key for key, each in observed.items() if each.start > until and each.is_telling] if until else []
        for key in late:
            del observed[key]
        unsettled = {id for id, settled in live.items() if not settled} | {trace_id for trace_id, _, _ in late}
        # A server sends only the range that was asked for, so a conversation near its edge may reach past it.
        if self.queried and since is not None and episode.start < since + _SILENCE:
            return set(episode.traces)
        at_the_end = self.queried and episode.end > min(self.began, until or self.began) - _SILENCE
        return unsettled if live or late or at_the_end else None


def _left_open(judgement: Judgement, unsettled: set[str], ignoring: bool) -> Judgement:
    def as_it_stands(verdict: Verdict) -> Verdict:
        step = judgement.conversation.steps[verdict.evidence[0] if verdict.evidence else -1]
        awaited = traces_awaited(verdict, step, judgement, ignoring)
        return verdict if awaited is not None and unsettled.isdisjoint(awaited) else pending(verdict)

    return Judgement(judgement.conversation, judgement.matches, list(map(as_it_stands, judgement.verdicts)), False)


def leave_terms(scratch: Path, coverage: Coverage, rulebooks: list[Rulebook], keys: list[bytes]) -> None:
    """For `judge_elsewhere`, in a folder that only this user can write."""
    (scratch / _TERMS).write_bytes(pickle.dumps((coverage, [rulebook.source for rulebook in rulebooks], keys)))


@lru_cache(maxsize=1)
def _terms(scratch: Path) -> tuple[Coverage, list[Rulebook]]:
    coverage, sources, keys = pickle.loads((scratch / _TERMS).read_bytes())
    rulebooks = [Rulebook(sessions, settings, load_model) for sessions, settings in sources]
    for rulebook in rulebooks:
        rulebook.token_values.keys = keys
    return coverage, rulebooks


def judge_elsewhere(scratch: Path, episodes: list[Episode]) -> list[Judged]:
    """In another process."""
    coverage, rulebooks = _terms(scratch)
    with closing(database.open_for_reading(scratch)) as db:
        archive = SqlArchive(db)
        return [coverage.judge(episode, archive, rulebooks) for episode in episodes]
