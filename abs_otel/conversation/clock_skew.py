"""Corrects the times of services whose clocks disagree, so that time order is causal order."""

from collections.abc import Sequence
from itertools import pairwise

from msgspec.structs import replace

from abs_otel.conversation.working_types import Inference
from abs_otel.dialects.common.observations import CALL, USER, Observation


def within_traces(observations: Sequence[Observation]) -> Sequence[Observation]:
    """Moves a service's spans inside the span of the service that called it."""
    spans = {(seen.trace_id, seen.span_id): seen for seen in observations if not seen.log_id}
    shifts: dict[tuple[str, str], int] = {}
    for key in sorted(spans):
        path = []
        while key in spans and key not in shifts:
            shifts[key] = 0
            path.append(key)
            key = key[0], spans[key].parent_id
        for child in reversed(path):
            if key in spans:
                shifts[child] = _shift(spans[child], spans[key], shifts[key])
            key = child
    if not any(shifts.values()):
        return observations
    return [_moved(seen, shifts.get((seen.trace_id, seen.span_id), 0)) for seen in observations]


def _shift(child: Observation, parent: Observation, inherited: int) -> int:
    if child.service == parent.service:
        return inherited
    start, end = parent.start + inherited, parent.end + inherited
    slack = (end - start) - (child.end - child.start)
    if child.start < start or (child.end > end and slack >= 0):
        return start + max(slack, 0) // 2 - child.start
    return 0


def across_traces(observations: Sequence[Observation], inferences: list[Inference]) -> list[Observation] | None:
    """Moves a turn after the one that its history continues. None if all are in order."""
    turns = openings(inferences)
    if not any(_continues(early, late) for early, late in pairwise(turns)):
        return None
    for at in range(1, len(turns)):
        while at and _continues(turns[at - 1], turns[at]):
            turns[at - 1], turns[at] = turns[at], turns[at - 1]
            at -= 1
    ends: dict[str, int] = {}
    for seen in observations:
        ends[seen.trace_id] = max(seen.end, ends.get(seen.trace_id, 0))
    shifts: dict[str, int] = {}
    free = 0
    for turn in turns:
        trace_id = turn.seen.trace_id
        shifts[trace_id] = max(0, free - turn.opened)
        free = ends[trace_id] + shifts[trace_id] + 1
    return [_moved(seen, shifts.get(seen.trace_id, 0)) for seen in observations]


def openings(inferences: list[Inference]) -> list[Inference]:
    """Each trace's first model call with a history."""
    firsts: dict[str, Inference] = {}
    for inference in inferences:
        if inference.call.input and inference.place.owner is None:
            firsts.setdefault(inference.seen.trace_id, inference)
    return list(firsts.values())


def may_continue(one: Inference, other: Inference) -> bool:
    """Whether the first one's history holds the other's input, and more."""
    history, request = one.call.input or (), other.call.input or ()
    return 0 < len(request) < len(history) and history[0] == request[0] and history[len(request) - 1] == request[-1]


def _continues(one: Inference, other: Inference) -> bool:
    """Whether the first one's history holds the other's input and reply."""
    history, request, reply = one.call.input, other.call.input, other.call.output
    if not (history and request and reply and may_continue(one, other)) or reply[0].hidden:
        return False
    said, repeated = reply[0], history[len(request)]
    if said.kind != repeated.kind:
        return False
    if said.kind != CALL:
        return said.text == repeated.text
    # Call IDs repeat, and so do one-word turns that carry no history.
    later = one.seen.service != other.seen.service or any(part.kind == USER for part in history[len(request) :])
    return later and (said.id, said.name) == (repeated.id, repeated.name)


def _moved(seen: Observation, shift: int) -> Observation:
    return replace(seen, start=seen.start + shift, end=seen.end + shift) if shift else seen
