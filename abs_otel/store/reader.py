"""A data dir as others read it, also while its monitor runs."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from abs_otel.engine import Judgement, Rulebook
from abs_otel.engine.archive import episodes_named
from abs_otel.engine.counters import SEEN
from abs_otel.engine.declaration import declared, set_provisional
from abs_otel.engine.episode_judgement import judge_episode
from abs_otel.engine.state import EPISODE_SILENCE, Episode
from abs_otel.model import Conversation, Step
from abs_otel.spec import MonitorSettings
from abs_otel.store import database, facts, marks, packing, transcripts
from abs_otel.store.sql_archive import SqlArchive
from abs_otel.store.stored_requests import StoredRequests
from abs_otel.telemetry import otlp
from abs_otel.telemetry.records import Batch

_LATEST = 2**63 - 1


class RequestRange(NamedTuple):
    after: int
    last: int
    since: int = 0  # only requests with records from between these times
    until: int = _LATEST

    def within(self, since: int, until: int) -> "RequestRange":
        return self._replace(since=since, until=until)


class Snapshot(Struct):
    requests: RequestRange
    unfinished: dict[
        str, bool
    ]  # the traces of conversations that a running monitor has open, or had at a backup -> whether settled


class Reader:
    """Not for use by two threads at once."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.db = database.open_for_reading(folder)
        self.archive = SqlArchive(self.db)

    def close(self) -> None:
        self.db.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All that is read within is of one moment."""
        with self.db:
            self.db.execute("BEGIN")
            yield

    def stored_steps(self, key: int) -> list[Step]:
        """As they were when all the rules last ran, if they have."""
        conversation = transcripts.load(self.db, key)
        return conversation.steps if conversation else []

    def names_seen(self) -> list[str]:
        """Of the tools and agents that were called or offered."""
        query = "SELECT json_extract(key, '$[1]') FROM tallies WHERE json_extract(key, '$[0]') = ?"
        return [name for (name,) in self.db.execute(query, (SEEN,))]

    def all_marks(self) -> Iterable[tuple[str, marks.Mark]]:
        return marks.with_ids(self.db) if database.format_of(self.db, self._folder) > 1 else ()

    def episodes(self, name: str) -> list[Episode]:
        """Those of an ID or an address that have steps to show."""
        return [episode for episode in episodes_named(self.archive, name) if episode.steps]

    def siblings(self, episode: Episode) -> list[Episode]:
        """The other episodes of its ID that have steps to show, earliest first."""
        found = self.archive.episodes([episode.id]).get(episode.id, [])
        return sorted((each for each in found if each.key != episode.key and each.steps), key=lambda each: each.start)

    def episodes_of_trace(self, trace_id: str) -> list[Episode]:
        trace = self.archive.traces([trace_id]).get(trace_id)
        found = self.archive.episodes({trace.home, *trace.homes.values()}) if trace else {}
        return [episode for episodes in found.values() for episode in episodes if trace_id in episode.traces]

    def judgement(self, key: int, rulebook: Rulebook) -> Judgement | None:
        if (found := self.transcript(key, rulebook)) is None:
            return None
        episode, conversation = found
        return Judgement(conversation, episode.matches, declared(episode), episode.closed)

    def transcript(self, key: int, rulebook: Rulebook) -> tuple[Episode, Conversation] | None:
        """A closed episode as it was judged. An open one is judged now, since most rules have not yet run on it."""
        query = "SELECT state, body FROM episodes LEFT JOIN transcripts ON episode = key WHERE key = ? AND steps > 0"
        with self.transaction():
            if (row := self.db.execute(query, (key,)).fetchone()) is None:
                return None
            episode = packing.decode_episode(row[0])
            observed = None if episode.closed else self.archive.stored_observed(episode)
        if observed:
            judgement = judge_episode(episode, observed, rulebook)
            episode.summarize(judgement.conversation, judgement.matches)
            set_provisional(episode, judgement, rulebook, 0.0, judging=True)
            return (episode, judgement.conversation) if episode.steps else None
        conversation = packing.unpack_transcript(row[1])
        if not episode.first_trace:  # stored with a number in place of its address
            episode.first_trace = conversation.steps[0].trace_id
            conversation.id = episode.name
        return episode, conversation

    def snapshot(self) -> Snapshot:
        db = self.db
        unfinished: dict[str, bool] = {}
        with self.transaction():
            if database.is_claimed(self._folder) or facts.get(db, facts.BACKUP):
                settled_before = facts.get(db, "clock") - facts.get(db, "settle")
                for (state,) in db.execute("SELECT state FROM episodes WHERE due IS NOT NULL"):
                    unfinished |= {id: at <= settled_before for id, at in packing.decode_episode(state).traces.items()}
                unfinished |= {id: False for (id,) in db.execute("SELECT id FROM traces WHERE due IS NOT NULL")}
            first, last = (db.execute(f"SELECT {end}(seq) FROM requests").fetchone()[0] for end in ("min", "max"))
            return Snapshot(RequestRange((first or 1) - 1, last or 0), unfinished)

    def span_of(self, since: int | None, until: int | None, names: tuple[str, ...]) -> tuple[int, int]:
        """Times that take in the whole of each conversation that the filters choose."""
        since, until = since or 0, _LATEST if until is None else until
        found = [episodes_named(self.archive, name) for name in names]
        if found and all(found):
            # All of an ID's episodes, since an episode's name depends on the earlier ones.
            siblings = self.archive.episodes({episodes[0].id for episodes in found})
            named = [episode for episodes in siblings.values() for episode in episodes]
            start, end = min(each.start for each in named), max(each.end for each in named)
        elif (since, until) != (0, _LATEST):
            query = 'SELECT min(start), max("end") FROM episodes WHERE "end" >= ? AND start <= ?'
            start, end = self.db.execute(query, (since, until)).fetchone()
            start, end = min(start or since, since), max(end or until, until)
        else:
            start, end = since, until
        # The margin brings in what shows an episode to be resumed, or joins it to another under new settings.
        return max(0, start - 2 * EPISODE_SILENCE), min(_LATEST, end + EPISODE_SILENCE)

    def batches(
        self, requests: RequestRange, settings: MonitorSettings, progress: Callable[[int], None]
    ) -> Iterator[Batch]:
        # Page by page: one long read would keep the monitor's log from being folded in.
        is_stale = "seq IN (SELECT request FROM stale)" if database.format_of(self.db, self._folder) > 1 else "0"
        stored = StoredRequests(self.db, self.archive, settings)
        query = f"""SELECT seq, signal, encoding, body, {is_stale} FROM requests
            WHERE seq > ? AND seq <= ? AND latest >= ? AND earliest <= ? ORDER BY seq LIMIT 16"""
        while rows := self.db.execute(query, requests).fetchall():
            requests = requests._replace(after=rows[-1][0])
            for _, signal, encoding, packed, has_removed in rows:
                progress(len(body := packing.decompress(packed)))
                batch = otlp.decode(signal, body, encoding, nesting=settings.limits.nesting)
                yield Batch(stored.kept(batch.records)) if has_removed else batch

    def removals(self) -> float:
        """It changes whenever a conversation is removed."""
        return facts.get(self.db, facts.REMOVALS)
