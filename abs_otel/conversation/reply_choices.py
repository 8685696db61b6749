"""Replies of several messages: the items of one answer, or choices of which the app took one."""

from itertools import groupby
from operator import attrgetter

from msgspec.structs import replace

from abs_otel.conversation.gap_placement import CALLS, REPLIES
from abs_otel.conversation.tool_runs import same_arguments, similar
from abs_otel.conversation.working_types import Inference, Run, TimedGap
from abs_otel.dialects.common.attribute_values import joined
from abs_otel.dialects.common.observations import ASSISTANT, CALL, RESULT, Part

_LATER = 4  # model calls in which to look for the history that goes on


def resolve(inferences: list[Inference], runs: list[Run]) -> tuple[list[TimedGap], bool]:
    """Leaves in each reply what the conversation went on with. Where that does not show, a call is a gap.

    With the gaps, whether a model call that is yet to come could change any of this.
    """
    gaps, is_open = [], False
    for at, inference in enumerate(inferences):
        output = inference.call.output
        if not (output and (output[-1].message or output[0].message)):
            continue
        ordered = sorted(output, key=attrgetter("message"))
        messages = [list(parts) for _, parts in groupby(ordered, attrgetter("message"))]
        if len(messages) < 2 and not ordered[-1].alternative:
            continue
        later = inferences[at + 1 : at + 1 + _LATER]
        known = len(inference.call.input or ())
        history = [part for each in later for part in _new(each.call.input or (), known)]
        ran = [
            run for run in runs if inference.start <= run.seen.start <= (later[0].start if later else run.seen.start)
        ]
        taken = [message for message in messages if _is_taken(message, history, ran)]
        alternatives = any(part.alternative for part in output)
        is_plain = later and taken == messages and not alternatives and sum(p.kind == ASSISTANT for p in output) < 2
        is_open |= len(later) < _LATER and not is_plain
        if alternatives:
            kept = taken[:1] or (messages[:1] if len({_calls(message) for message in messages}) == 1 else [])
            if not kept:
                gaps.append(TimedGap("choices", REPLIES, inference.start, inference.end))
        elif any(_is_taken(message, history, []) for message in messages):
            with_calls = any(map(_calls, taken))
            kept = [message for message in messages if message in taken or (with_calls and not _calls(message))]
            # A choice, or a call that this app keeps out of its history.
            if any(_calls(message) for message in messages if message not in kept):
                gaps.append(TimedGap("choices", CALLS, inference.start, inference.end))
        else:
            kept = messages
        parts = [part for message in kept for part in message]
        inference.call = replace(inference.call, output=_as_told(parts, history), wants_tools=False)
    return gaps, is_open


def _new(history: tuple[Part, ...], known: int) -> tuple[Part, ...]:
    return history[known:] if len(history) > known else history


def _calls(message: list[Part]) -> tuple[tuple[str, str], ...]:
    return tuple((part.name, part.text) for part in message if part.kind == CALL)


def _is_taken(message: list[Part], history: list[Part], runs: list[Run]) -> bool:
    calls = [part for part in message if part.kind == CALL]
    if not calls:
        return any(part.kind == ASSISTANT and part.text == message[0].text for part in history)
    shown = [(part.id, part.name, part.text if part.kind == CALL else None) for part in history if part.kind >= CALL]
    shown += [(run.tool.id, run.tool.name, run.tool.arguments) for run in runs]
    return any(
        id == call.id if id and call.id else similar(name, call.name) and same_arguments(text, call.text) is not False
        for call in calls
        for id, name, text in shown
    )


def _as_told(parts: list[Part], history: list[Part]) -> tuple[Part, ...]:
    """Texts side by side are one message, unless a history too has them apart."""
    apart = {part.text for part in history if part.kind != RESULT}
    told: list[Part] = []
    for part in parts:
        both = told and told[-1].kind == part.kind == ASSISTANT and not (part.hidden or told[-1].hidden)
        if both and part.text not in apart:
            told[-1] = replace(told[-1], text=joined([told[-1].text, part.text]))
        else:
            told.append(part)
    return tuple(told)
