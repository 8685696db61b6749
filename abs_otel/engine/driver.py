"""The one driver: observes records, routes them by trace, files them under episodes, judges, and declares.

The monitor calls `receive` and `advance`. Replay and the runner use `for_stored`. A worker has a topic between the
router and the filing, so it calls the stages one by one.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple, NoReturn

from abs_otel.dialects import Observation, Observer
from abs_otel.engine.archive import Archive, MemoryArchive
from abs_otel.engine.blocked_counts import count_denials, note_denials
from abs_otel.engine.counters import SET_ASIDE, SHARED_ID, STEPLESS, UNREADABLE
from abs_otel.engine.declaration import declare, hear_judge, set_provisional
from abs_otel.engine.episode_batch import EpisodeBatch
from abs_otel.engine.episode_judgement import conversation_of
from abs_otel.engine.episode_review import Review, review
from abs_otel.engine.review_timing import Arrivals, rest, review_at
from abs_otel.engine.rulebook import Rulebook
from abs_otel.engine.state import NEVER, Episode, Timing
from abs_otel.engine.trace_router import Delivery, Message, TraceRouter
from abs_otel.engine.updates import Updates
from abs_otel.model import Conversation, Verdict
from abs_otel.spec.settings import MonitorSettings
from abs_otel.telemetry.records import Record

# What one call attends to, so that a crowd of due conversations does not hold up new records.
SLICE = 200
_END_OF_TIME = 1e18


class _Plan(NamedTuple):
    episode: Episode
    closing: bool
    review_at: float


class Engine:
    def __init__(
        self, archive: Archive, rulebook: Rulebook, timing: Timing, *, judging: bool = False, stored: bool = False
    ) -> None:
        """With `judging`, the caller asks judges about the episodes that await one, and reports to `hear_judge`."""
        self.archive, self.rulebook, self.timing = archive, rulebook, timing
        self.refuses: Callable[[Delivery], bool] | None = None  # whether records are to be neither filed nor judged
        self.observer = Observer(rulebook.settings)
        self.router = TraceRouter(archive, timing, keep_bystanders=stored)
        self._judging, self._stored, self._arrivals = judging, stored, Arrivals()

    @classmethod
    def for_stored(cls, archive: Archive, settings: MonitorSettings) -> "Engine":
        """For traces that have all arrived. It only files them: after `finish`, the caller judges each episode once."""
        return cls(archive, Rulebook([], settings, _no_model), Timing(), stored=True)

    def use(self, rulebook: Rulebook) -> None:
        """Open conversations carry on, and meet the new rules when they next change or fall due."""
        if rulebook is not self.rulebook:
            self.observer, self.rulebook = Observer(rulebook.settings), rulebook

    def receive(self, records: list[Record], now: float, updates: Updates) -> None:
        self.receive_observed(self.observe(records, updates), now, updates)

    def observe(self, records: list[Record], updates: Updates) -> list[Observation]:
        unreadable = self.observer.unreadable
        observations = self.observer.observe(records)
        updates.counters.add((UNREADABLE,), self.observer.unreadable - unreadable)
        return observations

    def receive_observed(self, observations: list[Observation], now: float, updates: Updates) -> None:
        self._file(self.router.receive(observations, now), now, updates)

    def advance(self, now: float, updates: Updates, limit: int = SLICE) -> bool:
        """Does a slice of what is due, and returns whether there may be more."""
        self._file(messages := self.router.advance(now, limit), now, updates)
        return self.judge_due(now, updates, limit) == limit or len(messages) >= limit

    def finish(self) -> None:
        """Files the traces that still wait for their conversation's ID."""
        while messages := self.router.advance(_END_OF_TIME, SLICE):
            self._file(messages, 0.0, Updates())

    def batch(self, ids: Collection[str]) -> EpisodeBatch:
        return EpisodeBatch(self.archive, ids, self.rulebook.settings.limits)

    def defer(self, batch: EpisodeBatch, now: float, updates: Updates) -> None:
        """Saves what the caller has filed, and leaves the judging to a `judge_due` that has reached `now`."""
        updates.opened -= sum(episode.is_open for episode in batch.dropped)
        for episode in batch.changed.values():
            # If what came is no reason to reopen it, it closes again as soon as it is judged.
            updates.opened += episode.closed and episode.steps > 0
            episode.closed, episode.due = False, min(episode.due, now)
        batch.save()

    def judge_due(self, now: float, updates: Updates, limit: int = SLICE) -> int:
        """Attends to at most `limit` conversations that are due, and returns how many there were."""
        ids = self.archive.due_conversations(now, limit)
        self._update(EpisodeBatch.of_open(self.archive, ids), now, updates)
        return len(ids)

    def keep_within_limit(self, open_conversations: int, now: float, updates: Updates) -> bool:
        """Closes a slice of the quietest conversations early if too many are open. Returns whether more must close."""
        excess = open_conversations - self.rulebook.settings.limits.open_conversations
        if excess > 0:
            quietest = self.archive.due_conversations(_END_OF_TIME, min(excess, SLICE))
            batch = EpisodeBatch.of_open(self.archive, quietest)
            for episode in batch.changed.values():
                episode.cut_short, episode.judged_with, episode.arrived = True, "", -NEVER
            self._update(batch, now, updates)
        return excess > SLICE

    def hear_judge(self, asked: Episode, verdicts: list[Verdict], now: float, updates: Updates) -> None:
        """Declares the judged rules of an episode, unless it has changed since the judge was asked."""
        for episode in self.archive.episodes([asked.id]).get(asked.id, ()):
            if episode == asked:
                hear_judge(episode, verdicts)
                declare(episode, now, updates.changes)
                self.archive.put_episodes([episode])
                updates.saved.append(episode)

    def _file(self, messages: Sequence[Message], now: float, updates: Updates) -> None:
        if refuses := self.refuses:
            messages = [each for each in messages if not (isinstance(each, Delivery) and refuses(each))]
        if not messages:
            return
        batch = self.batch({message.conversation for message in messages})
        moved = batch.file(messages, now)
        batch.file(moved, now)
        if self._stored:
            batch.save()
            return
        for episode in batch.changed.values():
            self._arrivals.note(is_new=not episode.steps)
        self._update(batch, now, updates)

    def _update(self, batch: EpisodeBatch, now: float, updates: Updates) -> None:
        """Closes, judges and declares what is due of the batch's changed episodes, and saves them."""
        updates.opened -= sum(episode.is_open for episode in batch.dropped)
        episodes, idle, fingerprint = batch.changed.values(), self.timing.idle_timeout, self.rulebook.fingerprint
        plans = [self._plan(episode, now, updates) for episode in episodes]
        self._review([plan.episode for plan in plans if plan.review_at <= now], now, updates)
        for episode, closing, next_review in plans:
            judged = episode.judged_with == fingerprint
            next_verdict = declare(episode, now, updates.changes) if judged else next_review
            if judged and episode.denials:
                next_verdict = min(next_verdict, count_denials(episode, now, self.rulebook, updates))
            episode.due = NEVER if episode.closed else min(episode.arrived + idle, next_verdict)
            updates.opened += episode.is_open
            if episode.closed and episode.steps and not episode.ever_closed:
                episode.ever_closed = True
                updates.closed.append(episode)
            elif closing and not episode.steps and "unread" in episode.gaps:
                updates.counters.add((STEPLESS,), len(episode.traces))
        batch.save()
        updates.saved += episodes

    def _plan(self, episode: Episode, now: float, updates: Updates) -> _Plan:
        """Closes it if it has been idle."""
        updates.opened -= episode.is_open
        was_open, episode.closed = not episode.closed, episode.arrived + self.timing.idle_timeout <= now
        closing = was_open and episode.closed
        episode.cut_short &= episode.closed
        if episode.judged_with == self.rulebook.fingerprint:
            return _Plan(episode, closing, now if closing and not episode.has_transcript else NEVER)
        if episode.closed:
            return _Plan(episode, closing, now)
        return _Plan(
            episode, False, review_at(episode, self.archive.observed(episode), self.rulebook, self.timing.settle)
        )

    def _review(self, episodes: list[Episode], now: float, updates: Updates) -> None:
        set_aside = sum([len(episode.set_aside) for episode in episodes])
        for episode in episodes:
            episode.has_transcript = episode.closed or (self._arrivals.come_whole and not episode.steps)
        reviews = review([(episode, self.archive.observed(episode)) for episode in episodes], self.rulebook)
        updates.counters.add((SET_ASIDE,), sum([len(episode.set_aside) for episode in episodes]) - set_aside)
        for episode, found in zip(episodes, reviews, strict=True):
            self._take(episode, found, now, updates)

    def _take(self, episode: Episode, found: Review, now: float, updates: Updates) -> None:
        settle = self.timing.settle
        conversation = found.judgement.conversation
        was_shared = "shared_id" in episode.gaps
        episode.summarize(conversation, found.judgement.matches)
        # At once, since the traffic of all users may never pause for long enough to close it.
        updates.counters.add((SHARED_ID,), "shared_id" in episode.gaps and not was_shared)
        if found.has_verdicts:
            set_provisional(episode, found.judgement, self.rulebook, settle, judging=self._judging)
        note_denials(episode, conversation, settle)
        episode.judged_with = self.rulebook.fingerprint
        rest(episode, found.work, now)
        if episode.has_transcript:
            self.archive.put_transcript(episode, conversation)
        updates.judged.append((episode, conversation))


def _no_model(*_: object) -> NoReturn:
    raise AssertionError("only a session needs a model")


def assemble_all(records: Iterable[Record], settings: MonitorSettings) -> list[Conversation]:
    """The conversations of a few records, earliest first."""
    engine = Engine.for_stored(archive := MemoryArchive(), settings)
    engine.receive(list(records), 0.0, Updates())
    engine.finish()
    episodes = [episode for siblings in archive.conversations.values() for episode in siblings.values()]
    episodes.sort(key=lambda episode: (episode.start, episode.id))
    conversations = (conversation_of(episode, archive.observed(episode), settings) for episode in episodes)
    return [each for each in conversations if each.steps]
