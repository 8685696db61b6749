"""The second stage, keyed by conversation ID: files observations under episodes."""

from collections.abc import Collection, Iterable, Sequence
from operator import attrgetter

from msgspec.structs import replace

from abs_otel.dialects import Observation
from abs_otel.engine.archive import Archive
from abs_otel.engine.state import Counted, Episode
from abs_otel.engine.trace_router import Delivery, Message, Move
from abs_otel.spec.settings import LimitSettings

_USUAL_LIMITS = LimitSettings()
# Spans that only link others cost far less than those that give steps.
_RECORDS_A_STEP = 20
_START, _END, _NUMBER = attrgetter("start"), attrgetter("end"), attrgetter("number")


class EpisodeBatch:
    """The episodes that one call to the engine works on. `save` puts the changed ones back."""

    def __init__(self, archive: Archive, ids: Collection[str], limits: LimitSettings | None = None) -> None:
        """Only a batch that files needs `limits`."""
        self._archive, self._limits = archive, limits or _USUAL_LIMITS
        self._episodes: dict[str, list[Episode]] = {id: [] for id in ids} | archive.episodes(ids, to_file=True)
        self.changed: dict[int, Episode] = {}
        self.dropped: list[Episode] = []

    @classmethod
    def of_open(cls, archive: Archive, ids: Collection[str]) -> "EpisodeBatch":
        """With the open episodes of these IDs as its changed ones."""
        batch = cls(archive, ids)
        batch.changed = {each.key: each for id in ids for each in batch.of(id) if not each.closed}
        return batch

    def of(self, conversation: str) -> list[Episode]:
        if conversation not in self._episodes:
            self._episodes[conversation] = self._archive.episodes([conversation], to_file=True).get(conversation, [])
        return self._episodes[conversation]

    def file(self, messages: Sequence[Message], now: float) -> list[Delivery]:
        """Returns the observations that have to go on to another conversation."""
        onward = []
        for message in messages:
            if isinstance(message, Move):
                onward += self._move(message)
            else:
                self._deliver(message, now)
        return onward

    def mark_missing(self, until: int) -> list[Episode]:
        """Gives a gap to the changed episodes that a record lost by `until` could belong to, and returns those."""
        marked = []
        for episode in self.changed.values() if until else ():
            if episode.reaches(0, until) and (new := self._archive.observed(episode).mark_missing()):
                self._archive.add_observations(episode, new)
                self._touch(episode)
                marked.append(episode)
        return marked

    def save(self) -> None:
        self._archive.put_episodes(self.changed.values())

    def _deliver(self, delivery: Delivery, now: float) -> None:
        siblings = self.of(delivery.conversation)
        for full in [each for each in siblings if each.is_full and delivery.trace_id in each.traces]:
            known = self._archive.observed(full)
            others = [each for each in delivery.observations if (each.trace_id, each.span_id, each.log_id) not in known]
            if not (delivery := replace(delivery, observations=others)).observations:
                return
        episode = self._episode_for(delivery)
        if new := self._add(episode, delivery.observations):
            _inherit(episode, delivery.counted)
            episode.traces[delivery.trace_id] = now
            # A slow parent that says nothing of the agent is no reason to reopen what has been declared.
            if not episode.closed or any(each.is_telling or each.session or each.attributes for each in new):
                episode.arrived = now
            observed, most = self._archive.observed(episode), self._limits.steps
            episode.is_full = observed.telling > most or len(observed) > _RECORDS_A_STEP * most
            self._touch(episode)

    def _add(self, episode: Episode, observations: Iterable[Observation]) -> list[Observation]:
        if new := self._archive.observed(episode).remember(observations, self._limits.conversation_size):
            self._archive.add_observations(episode, new)
        return new

    def _episode_for(self, delivery: Delivery) -> Episode:
        """The episode that the delivery's trace or times belong to. One that bridges a silence joins two."""
        siblings = self.of(delivery.conversation)
        with_room = [each for each in siblings if not each.is_full]
        timed = [each for each in delivery.observations if each.is_telling and each.start]
        if not timed and (own := next((each for each in with_room if delivery.trace_id in each.traces), None)):
            return own
        start = min(map(_START, timed or delivery.observations))
        end = max(start, max(map(_END, timed or delivery.observations)))
        near = [episode for episode in with_room if delivery.trace_id in episode.traces or episode.reaches(start, end)]
        if not near:
            number = max((other.number for other in siblings), default=0) + 1
            episode = Episode(self._archive.new_key(), delivery.conversation, number, start, end)
            episode.resumed = bool(siblings)
            if full := [each for each in siblings if each.is_full and each.reaches(start, end)]:
                last = max(full, key=_NUMBER)
                episode.earlier_words = last.earlier_words or self._archive.observed(last).first_words()
            siblings.append(episode)
            if first := next((other for other in siblings if not other.is_resumed), None):
                self._pass_on_first_place(first)
            return episode
        episode, *others = sorted(near, key=_NUMBER)
        for other in others:
            self._absorb(episode, other)
        episode.start, episode.end = min(episode.start, start), max(episode.end, end)
        return episode

    def _absorb(self, episode: Episode, other: Episode) -> None:
        self._add(episode, self._archive.observed(other).values())
        _inherit(episode, other.counted)
        episode.traces |= other.traces
        episode.set_aside += other.set_aside
        episode.start, episode.end = min(episode.start, other.start), max(episode.end, other.end)
        self._drop(other)
        self._touch(episode)

    def _move(self, move: Move) -> list[Delivery]:
        episode = next((each for each in self.of(move.conversation) if move.trace_id in each.traces), None)
        if episode is None:
            return []
        observed, spans = self._archive.observed(episode), set(move.span_ids)
        leaving = {key: each for key, each in observed.items() if key[0] == move.trace_id and key[1] in spans}
        if not leaving:
            return []
        if staying := [each for key, each in observed.items() if key not in leaving]:
            self._archive.drop_observations(episode)
            self._add(episode, staying)
            if all(each.trace_id != move.trace_id for each in staying):
                del episode.traces[move.trace_id]
            self._touch(episode)
        else:
            self._drop(episode)
        return [Delivery(move.to, move.trace_id, list(leaving.values()), [] if staying else episode.counted)]

    def _pass_on_first_place(self, first: Episode) -> None:
        """Gives it to the earliest episode of the ID. History counts as steps only there, so both are judged anew."""
        earliest = min((each for each in self.of(first.id) if each.earlier_words is None), key=_START, default=first)
        if earliest is not first:
            first.resumed, earliest.resumed = True, False
            self._touch(first)
            self._touch(earliest)

    def _touch(self, episode: Episode) -> None:
        episode.judged_with = ""
        self.changed[episode.key] = episode

    def _drop(self, episode: Episode) -> None:
        self._episodes[episode.id].remove(episode)
        if not episode.is_resumed:
            self._pass_on_first_place(episode)
        self.changed.pop(episode.key, None)
        self.dropped.append(episode)
        self._archive.drop_episode(episode)


def _inherit(episode: Episode, counted: list[Counted]) -> None:
    """What was counted under another name is not counted again."""
    if counted:
        known = {(each.session, each.rule, each.matched_by) for each in episode.counted}
        episode.counted += (each for each in counted if (each.session, each.rule, each.matched_by) not in known)
