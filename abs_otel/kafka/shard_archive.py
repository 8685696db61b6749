"""The engine's archive on a shard's state, and how long each thing in it is kept."""

import logging
from collections.abc import Collection

from abs_otel.dialects.common.observations import Observation
from abs_otel.engine.observed import Observed
from abs_otel.engine.observed_cache import ObservedCache
from abs_otel.engine.state import EPISODE_SILENCE, NEVER, Episode, Trace
from abs_otel.kafka import topic_records
from abs_otel.kafka.shard_state import Checkpoint, ShardState
from abs_otel.model import Conversation
from abs_otel.store import packing

_TRACE, _EPISODE, _OBSERVATIONS, _QUESTION = "trace", "episode", "observations", "question"
_LONG_AGO = -2 * EPISODE_SILENCE

log = logging.getLogger(__name__)


class ShardArchive:
    def __init__(self, state: ShardState, checkpoint: Checkpoint, largest: topic_records.Limit, keep: float) -> None:
        """Its time and its keys are the checkpoint's. Records are kept for `keep` seconds from the last one."""
        self._checkpoint, self._largest, self._keep = checkpoint, largest, keep
        self._state = state
        self.cache = ObservedCache()

    def traces(self, ids: Collection[str]) -> dict[str, Trace]:
        return {id: packing.decode_trace(value) for id in ids for value in self._state.get(_TRACE, id)}

    def due_traces(self, now: float, limit: int) -> list[Trace]:
        return list(self.traces(self._state.due(_TRACE, now, limit)).values())

    def put_traces(self, traces: Collection[Trace]) -> None:
        expires = self._checkpoint.now + self._keep
        self._state.put(
            [((_TRACE, t.id, 0), t.due, expires if t.due == NEVER else NEVER, self._encoded(t)) for t in traces]
        )

    def episodes(self, ids: Collection[str], *, to_file: bool = False) -> dict[str, list[Episode]]:
        found = ((id, self._state.get(_EPISODE, id)) for id in ids)
        return {id: [packing.decode_episode(value) for value in values] for id, values in found if values}

    def due_conversations(self, now: float, limit: int) -> list[str]:
        return self._state.due(_EPISODE, now, limit)

    def new_key(self) -> int:
        self._checkpoint.last_key += 1
        return self._checkpoint.last_key

    def put_episodes(self, episodes: Collection[Episode]) -> None:
        self._state.put([((_EPISODE, e.id, e.key), e.due, self._expiry(e), packing.encode(e)) for e in episodes])
        self._state.put([((_QUESTION, e.id, 0), self._checkpoint.now, NEVER, b"") for e in episodes if e.awaits_judge])
        self.cache.trim(episodes)

    def drop_episode(self, episode: Episode) -> None:
        self._state.delete((_EPISODE, episode.id, episode.key))
        self.drop_observations(episode)

    def observed(self, episode: Episode) -> Observed:
        known = self.cache.get(episode.key)
        return self.cache.put(episode.key, self.stored_observed(episode)) if known is None else known

    def stored_observed(self, episode: Episode) -> Observed:
        observed = Observed()
        for value in self._state.get(_OBSERVATIONS, str(episode.key)):
            observed.restore(packing.decode_observations(value))
        return observed

    def add_observations(self, episode: Episode, new: list[Observation]) -> None:
        value = packing.encode(new)
        if (middle := len(new) // 2) and not topic_records.fits(value, self._largest):
            self.add_observations(episode, new[:middle])
            self.add_observations(episode, new[middle:])
        else:
            self._state.put([((_OBSERVATIONS, str(episode.key), self.new_key()), NEVER, NEVER, value)])

    def drop_observations(self, episode: Episode) -> None:
        self._state.delete_parts(_OBSERVATIONS, str(episode.key))
        self.cache.drop(episode.key)

    def put_transcript(self, episode: Episode, conversation: Conversation) -> None:
        """The verdict topic has it."""

    def awaiting_judge(self) -> Episode | None:
        """The episode that has waited longest."""
        while ids := self._state.due(_QUESTION, NEVER, 1):
            for episode in self.episodes(ids).get(ids[0], []):
                if episode.awaits_judge:
                    return episode
            self._state.delete((_QUESTION, ids[0], 0))
        return None

    def expire(self, now: float, limit: int, keep_ids: float) -> int:
        """Drops at most `limit` things that have been kept long enough, and returns how many.

        That an ID has been used is kept for longer, `keep_ids`, so that its next episode is known to be resumed.
        """
        expired = self._state.expired(now, limit)
        for key, value in expired:
            if key[0] != _EPISODE:
                self._state.delete(key)
                continue
            self.drop_episode(episode := packing.decode_episode(value))
            if episode.traces and episode.id not in episode.traces:
                name = Episode(episode.key, episode.id, episode.number, _LONG_AGO, _LONG_AGO, closed=True)
                self._state.put([(key, NEVER, now + keep_ids - self._keep, packing.encode(name))])
        return len(expired)

    def _expiry(self, episode: Episode) -> float:
        if not episode.closed or episode.awaits_judge:
            return NEVER
        return max(episode.traces.values(), default=self._checkpoint.now) + self._keep

    def _encoded(self, trace: Trace) -> bytes:
        if not topic_records.fits(value := packing.encode(trace), self._largest):
            log.warning("Trace %s is too large for the state topic, and loses some content", trace.id)
            trace.held = topic_records.lightened(trace.held, self._largest)
            return packing.encode(trace)
        return value
