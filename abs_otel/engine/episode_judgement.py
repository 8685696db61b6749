"""An episode's observations to its judgement, whole, in spite of any that crash the engine."""

import logging

from abs_otel.conversation import assemble
from abs_otel.engine.addresses import address_of
from abs_otel.engine.observed import Observed
from abs_otel.engine.rulebook import Judgement, Rulebook
from abs_otel.engine.state import Episode
from abs_otel.errors import InputError
from abs_otel.model import Conversation, Gap, Step, StepKind
from abs_otel.spec.settings import MonitorSettings

_ANY_STEP: frozenset[StepKind] = frozenset({"user", "assistant", "call", "result"})
# Each suspect costs a whole judgement.
_MOST_SUSPECTS = 50

log = logging.getLogger(__name__)


def judge_episode(episode: Episode, observed: Observed, rulebook: Rulebook) -> Judgement:
    """Adds to `episode.set_aside` the record to blame for a crash, or all of them if no single one is."""
    try:
        return judge_conversation(conversation_of(episode, observed, rulebook.settings), rulebook)
    except (InputError, MemoryError):
        raise  # not the record's fault
    except Exception:
        log.exception("A record of conversation %r crashed the engine and is set aside", episode.name)
    before = episode.set_aside
    suspects = [identity for identity, each in reversed(observed.items()) if each.facts and identity not in before]
    for suspect in suspects[:_MOST_SUSPECTS]:
        episode.set_aside = [*before, suspect]
        try:
            return judge_conversation(conversation_of(episode, observed, rulebook.settings), rulebook)
        except Exception:
            continue
    episode.set_aside = before + suspects
    return Judgement(Conversation(episode.name, []), [], [])


def conversation_of(episode: Episode, observed: Observed, settings: MonitorSettings) -> Conversation:
    aside = set(episode.set_aside)
    observations = [each for key, each in observed.items() if key not in aside] if aside else list(observed.values())
    whole = assemble(episode.id, observations, settings, identified=episode.is_identified, resumed=episode.is_resumed)
    return as_episode(whole, episode)


def as_episode(conversation: Conversation, episode: Episode) -> Conversation:
    """Adds what the episode knows and its records do not."""
    if not (length := len(conversation.steps)):
        return conversation
    if episode.is_resumed:
        conversation.id = address_of(conversation)
    if episode.set_aside:
        conversation.gaps.append(Gap("set_aside", "A record crashed the engine and is left out.", _ANY_STEP, 0, length))
    if episode.earlier_words is not None:
        conversation.context = conversation.context or [
            Step("user", "says", None, each) for each in episode.earlier_words
        ]
        detail = "It goes on from an episode that reached monitor.limits.steps."
        conversation.gaps.insert(0, Gap("limit", detail, _ANY_STEP, 0, 0))
    if episode.is_full:
        detail = "It reached monitor.limits.steps, and goes on in another episode."
        conversation.gaps.append(Gap("limit", detail, _ANY_STEP, length, length))
    if episode.cut_short:
        detail = "It was closed early, since monitor.limits.open_conversations was reached."
        conversation.gaps.append(Gap("limit", detail, _ANY_STEP, length, length))
    return conversation


def judge_conversation(conversation: Conversation, rulebook: Rulebook) -> Judgement:
    return rulebook.judge(conversation) if conversation.steps else Judgement(conversation, [], [])
