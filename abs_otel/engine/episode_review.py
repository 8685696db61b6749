"""What an episode's new records change. All its rules run only when it closes, or when one fails early."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from msgspec import Struct

from abs_otel.conversation import IncrementalAssembly
from abs_otel.engine.declaration import has_undeclared_failure
from abs_otel.engine.episode_judgement import as_episode, conversation_of, judge_conversation, judge_episode
from abs_otel.engine.observed import Observed
from abs_otel.engine.rulebook import Judgement, Rulebook
from abs_otel.engine.state import Episode
from abs_otel.errors import InputError
from abs_otel.model import Conversation
from abs_otel.rules import Screening

T = TypeVar("T")

# Work is counted in records assembled or steps judged. This many characters take as long as one of those.
_CHARACTERS = 2500
# Looking over what is sealed takes this share of the time that assembling it did.
_LOOKING_OVER = 1 / 40


class Review(Struct, gc=False):
    judgement: Judgement
    has_verdicts: bool
    work: float


class _Progress(Struct, gc=False):
    """Kept in memory only. Without it, all is done again from the observations."""

    terms: tuple[str, bool, bool]  # on which it was made
    assembly: IncrementalAssembly
    screening: Screening


def review(episodes: Sequence[tuple[Episode, Observed]], rulebook: Rulebook) -> list[Review]:
    """In full for those that are to have a transcript.

    All are assembled before any is judged, since a stage is quicker while its code is in the processor's cache.
    """
    assembled = [None if e.set_aside else _attempt(_assemble, e, observed, rulebook) for e, observed in episodes]
    return [
        (conversation and _attempt(_judge, episode, observed, rulebook, conversation))
        or _whole_review(judge_episode(episode, observed, rulebook), observed)
        for (episode, observed), conversation in zip(episodes, assembled, strict=True)
    ]


def _attempt(stage: Callable[..., T], episode: Episode, observed: Observed, *more: object) -> T | None:
    """None after a crash, whose cause `judge_episode` then finds."""
    try:
        return stage(episode, observed, *more)
    except (InputError, MemoryError):
        raise
    except Exception:
        observed.progress = None
        return None


def _assemble(episode: Episode, observed: Observed, rulebook: Rulebook) -> Conversation:
    progress: _Progress | None = observed.progress
    if progress is None and episode.has_transcript:
        return conversation_of(episode, observed, rulebook.settings)
    terms = rulebook.fingerprint, episode.is_identified, episode.is_resumed
    fresh, observed.fresh = observed.fresh, []
    if progress is None or progress.terms != terms or not progress.assembly.add(fresh):
        history_is_steps = episode.is_identified and not episode.is_resumed
        assembly = IncrementalAssembly(list(observed.values()), rulebook.settings, history_is_steps)
        screening = progress.screening if progress and progress.terms == terms else Screening()
        progress = observed.progress = _Progress(terms, assembly, screening)
    return as_episode(progress.assembly.assembly.conversation(episode.id, episode.is_identified), episode)


def _judge(episode: Episode, observed: Observed, rulebook: Rulebook, conversation: Conversation) -> Review:
    if (progress := observed.progress) is None:
        return _whole_review(judge_conversation(conversation, rulebook), observed)
    whole, matches = _whole_work(observed), rulebook.match(conversation) if conversation.steps else []
    assembly, screening = progress.assembly, progress.screening
    work = whole * (assembly.work / max(1, len(observed)) + _LOOKING_OVER)
    named = rulebook.with_named_values(conversation)
    kept = min(assembly.kept or screening.unchanged_in(named), rulebook.settings.limits.steps)  # past it, only calls
    screening.go_on(named, kept if matches == episode.matches else 0)
    is_outdated = episode.provisional and (not screening.since or has_undeclared_failure(episode))
    if episode.has_transcript or is_outdated or rulebook.guards.fail_early(matches, screening):
        verdicts = rulebook.verdicts(conversation, matches, sources=screening.sources)
        return Review(Judgement(conversation, matches, verdicts), True, work + whole)
    return Review(Judgement(conversation, matches, []), False, work)


def _whole_review(judgement: Judgement, observed: Observed) -> Review:
    return Review(judgement, True, 2 * _whole_work(observed))


def _whole_work(observed: Observed) -> float:
    steps = len(observed.progress.assembly.assembly.steps) if observed.progress else 0
    return max(steps, len(observed) / 5) + observed.size / _CHARACTERS
