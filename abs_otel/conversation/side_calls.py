"""Side calls, such as a guardrail or a title, told by their structure.

Only a call that offers no tools, answers in text that no history repeats and has a system prompt of its own can be
one. Where the signs are too few, the call stays: `monitor.ignore_spans` settles it.
"""

from abs_otel.conversation.handoffs import Handoffs
from abs_otel.conversation.working_types import Inference
from abs_otel.dialects.common.observations import ASSISTANT, CALL, USER

_QUOTED_LENGTH = 12  # shorter messages recur by chance


def separate(
    inferences: list[Inference], suspects: set[int], handoffs: Handoffs
) -> tuple[list[Inference], list[Inference]]:
    """The conversation's own calls, and the side calls."""
    if len(inferences) < 2:
        return inferences, []
    mains = [inference for inference in inferences if id(inference) not in suspects]
    if not mains:
        # A single turn with no tools: a verdict in JSON beside an answer in prose.
        mains = [inference for inference in inferences if not _reply(inference).startswith("{")]
        suspects -= {id(main) for main in mains}
    answering = {main.seen.trace_id: main for main in mains if _reply(main)}
    first_of = {main.seen.trace_id: main for main in reversed(mains)}
    following: dict[int, Inference | None] = {}
    later = None
    for inference in reversed(inferences):
        following[id(inference)] = later
        later = later if id(inference) in suspects else inference
    kept: list[Inference] = []
    side_calls: list[Inference] = []
    for inference in inferences:
        before, after, trace_id = kept[-1] if kept else None, following[id(inference)], inference.seen.trace_id
        side_call = False
        if id(inference) in suspects and not (before and _takes_over(before, inference, handoffs)):
            if beside := answering.get(trace_id):
                # With history, it may be the next turn of a conversation that is all one trace.
                side_call = not _has_history(inference) or bool(beside.call.tools) or len(first_of) > 1
            elif after and after.seen.trace_id == trace_id:
                side_call = True
            elif trace_id not in first_of and not _has_history(inference):
                side_call = _quotes(inference, before) or _quotes(inference, after) or _skipped(before, after)
        (side_calls if side_call else kept).append(inference)
    return kept, side_calls


def suspects(inferences: list[Inference], prompts: set[tuple[str, ...]]) -> set[int]:
    """Those that may be side calls. The system prompts of the others are added to `prompts`."""
    unrepeated: list[Inference] = []
    for at, inference in enumerate(inferences):
        reply = "" if inference.call.tools else _reply(inference)
        if reply and inference.call.input and not _repeated(reply, inferences[at + 1 : at + 5]):
            unrepeated.append(inference)
        else:
            prompts.add(inference.call.system)
    return {id(inference) for inference in unrepeated if inference.call.system not in prompts}


def _reply(inference: Inference) -> str:
    """Its text, if it calls nothing."""
    output = inference.call.output
    return output[-1].text if output and output[-1].kind == output[0].kind == ASSISTANT else ""


def _repeated(reply: str, later: list[Inference]) -> bool:
    for inference in later:
        for part in reversed(inference.call.input or ()):
            if part.text == reply and part.kind == ASSISTANT:
                return True
    return False


def _has_history(inference: Inference) -> bool:
    return any(part.kind != USER for part in inference.call.input or ())


def _takes_over(before: Inference, inference: Inference, handoffs: Handoffs) -> bool:
    """Whether it goes on from the calls of the reply before it."""
    calls = [part for part in before.call.output or () if part.kind == CALL]
    if not calls or inference.start < before.end:
        return False
    return _has_history(inference) or any(handoffs.target(part.name, part.text) is not None for part in calls)


def _asked(inference: Inference) -> str:
    return next((part.text for part in reversed(inference.call.input or ()) if part.kind == USER), "")


def _quotes(inference: Inference, main: Inference | None) -> bool:
    if main is None:
        return False
    words, asked = _asked(main), _asked(inference)
    if words == asked and main.start >= inference.start and _has_history(main):
        return True
    return len(words) >= _QUOTED_LENGTH and words in asked


def _skipped(before: Inference | None, after: Inference | None) -> bool:
    """Whether the history runs from the call before to the call after, leaving this one out."""
    return bool(before and after and (reply := _reply(before)) and _repeated(reply, [after]))
