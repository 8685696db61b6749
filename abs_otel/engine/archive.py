"""What the engine needs of whoever keeps its state: the store, a worker's shard, or memory."""

import itertools
from collections import defaultdict
from collections.abc import Collection
from typing import Protocol

from abs_otel.dialects.common.observations import Observation
from abs_otel.engine.addresses import SEPARATOR
from abs_otel.engine.observed import Observed
from abs_otel.engine.state import Episode, Trace
from abs_otel.model import Conversation


class Archive(Protocol):
    def traces(self, ids: Collection[str]) -> dict[str, Trace]:
        """Those of these traces that are known."""

    def due_traces(self, now: float, limit: int) -> list[Trace]: ...

    def put_traces(self, traces: Collection[Trace]) -> None: ...

    def episodes(self, ids: Collection[str], *, to_file: bool = False) -> dict[str, list[Episode]]:
        """Every episode of these conversation IDs. `to_file` may leave out full, closed ones, but for an ID's last."""

    def due_conversations(self, now: float, limit: int) -> list[str]:
        """The IDs that have an episode due, earliest first."""

    def new_key(self) -> int: ...

    def put_episodes(self, episodes: Collection[Episode]) -> None: ...

    def drop_episode(self, episode: Episode) -> None: ...

    def observed(self, episode: Episode) -> Observed:
        """The caller may add to the result, and then hands `add_observations` what that returned."""

    def add_observations(self, episode: Episode, new: list[Observation]) -> None: ...

    def drop_observations(self, episode: Episode) -> None: ...

    def put_transcript(self, episode: Episode, conversation: Conversation) -> None:
        """Keeps the steps that the episode's verdicts point into."""


def episodes_named(archive: Archive, name: str) -> list[Episode]:
    """The episode at this address, or else those of this ID, earliest first, or else the nth of an ID, as in `id~2`.

    Any of an episode's traces will do in its address, so a link outlives the late arrival of an earlier turn.
    """
    id, _, which = name.rpartition(SEPARATOR)
    found = archive.episodes({name, id})
    own, others = (sorted(found.get(each, ()), key=lambda episode: episode.start) for each in (name, id))
    by_address = [each for each in others if which in each.traces]
    return by_address or own or [each for n, each in enumerate(others, 1) if str(n) == which]


class MemoryArchive:
    """For small amounts: finding what is due looks at everything."""

    def __init__(self) -> None:
        self.conversations: dict[str, dict[int, Episode]] = defaultdict(dict)
        self.transcripts: dict[int, Conversation] = {}
        self._traces: dict[str, Trace] = {}
        self._observed: dict[int, Observed] = defaultdict(Observed)
        self._keys = itertools.count(1)

    def traces(self, ids: Collection[str]) -> dict[str, Trace]:
        return {id: self._traces[id] for id in ids if id in self._traces}

    def due_traces(self, now: float, limit: int) -> list[Trace]:
        return [trace for trace in self._traces.values() if trace.due <= now][:limit]

    def put_traces(self, traces: Collection[Trace]) -> None:
        self._traces.update((trace.id, trace) for trace in traces)

    def episodes(self, ids: Collection[str], *, to_file: bool = False) -> dict[str, list[Episode]]:
        return {id: list(self.conversations[id].values()) for id in ids if id in self.conversations}

    def due_conversations(self, now: float, limit: int) -> list[str]:
        due = sorted((each.due, id) for id, episodes in self.conversations.items() for each in episodes.values())
        return list(dict.fromkeys(id for at, id in due if at <= now))[:limit]

    def new_key(self) -> int:
        return next(self._keys)

    def put_episodes(self, episodes: Collection[Episode]) -> None:
        for episode in episodes:
            self.conversations[episode.id][episode.key] = episode

    def drop_episode(self, episode: Episode) -> None:
        self.conversations[episode.id].pop(episode.key, None)
        self._observed.pop(episode.key, None)
        self.transcripts.pop(episode.key, None)

    def observed(self, episode: Episode) -> Observed:
        return self._observed[episode.key]

    def add_observations(self, episode: Episode, new: list[Observation]) -> None:
        """They are already in the dictionary that `observed` gave out."""

    def drop_observations(self, episode: Episode) -> None:
        self._observed.pop(episode.key, None)

    def put_transcript(self, episode: Episode, conversation: Conversation) -> None:
        self.transcripts[episode.key] = conversation
