"""Model calls, once each: log records join their spans, and twice-recorded calls become one."""

from bisect import bisect_right
from collections import defaultdict
from itertools import pairwise
from operator import attrgetter

from msgspec.structs import replace

from abs_otel.conversation.handoffs import Handoffs
from abs_otel.conversation.span_tree import Trace
from abs_otel.conversation.tool_runs import same_arguments, similar
from abs_otel.conversation.working_types import Inference
from abs_otel.dialects.common.observations import ASSISTANT, CALL, USER, Agent, ModelCall, Observation, Part, ToolRun

Logged = tuple[Observation, ModelCall]

_MODEL_ABOVE, _FETCHED = attrgetter("place.model"), attrgetter("call.fetched")


def with_logs(inferences: list[Inference], logs: list[Logged], traces: dict[str, Trace]) -> list[Inference]:
    by_span: dict[tuple[str, str], list[Logged]] = defaultdict(list)
    for log in sorted(logs, key=lambda log: (log[0].start, log[1].output is not None, log[0].log_id)):
        by_span[log[0].trace_id, log[0].span_id].append(log)
    hosts = {(inference.seen.trace_id, inference.seen.span_id): inference for inference in inferences}
    traced = {trace_id for trace_id, _ in hosts}
    for (trace_id, span_id), records in by_span.items():
        trace = traces[trace_id]
        host, span = hosts.get((trace_id, span_id)), trace.spans.get(span_id)
        if span and span.facts and records[0][1].piece and not host:
            fact = span.facts[0]
            if type(fact) is ToolRun or (type(fact) is Agent and trace_id in traced):
                continue  # a tool's input and output, or an agent's summary of its model calls
        calls = _calls(records)
        if host:
            host.call = _joined(host.call, calls.pop()[2])
            if calls:
                host.start = calls[-1][1] + 1
        place = host.place if host else trace.beneath(span_id)
        for seen, end, call in calls:
            inferences.append(Inference(call, seen, place, seen.start, end, trace.start, spanless=True))
    return inferences


def _calls(records: list[Logged]) -> list[tuple[Observation, int, ModelCall]]:
    """The calls that one span's records show, each with its first record and its end."""
    wholes = [(seen, seen.end, call) for seen, call in records if not call.piece]
    if len(wholes) == len(records) or (wholes and any(call.input or call.output for _, _, call in wholes)):
        return wholes
    groups: list[list[Logged]] = []
    for record in records:
        if record[1].piece:
            # A message after a reply begins the next call.
            if not groups or (groups[-1][-1][1].output is not None and record[1].output is None):
                groups.append([])
            groups[-1].append(record)
    return [(group[0][0], group[-1][0].end, _from_pieces(group)) for group in groups]


def _from_pieces(pieces: list[Logged]) -> ModelCall:
    times, last = [seen.start for seen, call in pieces if call.input], pieces[-1][1]
    return ModelCall(
        tuple(part for _, call in pieces for part in call.input or ()) or None,
        None if last.output is None else tuple(part for _, call in pieces for part in call.output or ()),
        tuple(text for _, call in pieces for text in call.system),
        output_gap=last.output_gap,
        wants_tools=any(call.wants_tools for _, call in pieces),
        piece=len(set(times)) < len(times),  # their order is unknown
    )


def _joined(call: ModelCall, other: ModelCall) -> ModelCall:
    """The first call, with whatever the other shows better."""
    call = replace(
        call,
        system=call.system or other.system,
        tools=call.tools or other.tools,
        agent=call.agent or other.agent,
        response_id=call.response_id or other.response_id,
        previous_id=call.previous_id or other.previous_id,
        wants_tools=call.wants_tools or other.wants_tools,
    )
    if _quality(other.input, other.input_gap) > _quality(call.input, call.input_gap):
        call.input, call.input_gap, call.piece = other.input, other.input_gap, other.piece
    if _quality(other.output, other.output_gap) > _quality(call.output, call.output_gap):
        call.output, call.output_gap = other.output, other.output_gap
    return call


def _quality(parts: tuple[Part, ...] | None, gap: str) -> int:
    if not parts:
        return 0 if parts is None else 1
    return 2 if parts[0].hidden else 3 if gap else 4


def with_agents(inferences: list[Inference], agents: list[Inference]) -> list[Inference]:
    """Lets an agent's own input and output stand in for model calls, in a trace where none shows content."""
    shown = {inference.seen.trace_id for inference in inferences if inference.call.input or inference.call.output}
    kept: list[Inference] = []
    for agent in sorted(agents, key=lambda agent: (agent.start, -agent.end, agent.seen.span_id)):
        inside = kept and kept[-1].seen.trace_id == agent.seen.trace_id and agent.end <= kept[-1].end
        if agent.seen.trace_id not in shown and not inside:
            kept.append(agent)
    blind: dict[str, list[Inference]] = defaultdict(list)
    for inference in sorted(inferences, key=_time_order) if kept else ():
        if inference.place.owner is None:
            blind[inference.seen.trace_id].append(inference)
    covered = {agent.seen.trace_id for agent in kept}
    inferences = [inference for inference in inferences if inference.seen.trace_id not in covered]
    for agent in kept:
        calls = [call for call in blind[agent.seen.trace_id] if agent.start <= call.start <= agent.end]
        if len(calls) > 1 and all(part.kind == ASSISTANT for part in agent.call.output or ()):
            # It shows only how the run began and ended. The replies before the last stay unseen.
            calls[0].call = replace(calls[0].call, input=agent.call.input)
            calls[-1].call = replace(calls[-1].call, output=agent.call.output)
            inferences += calls
        else:
            inferences.append(agent)
    return inferences


def complete_replies(inferences: list[Inference], agents: list[Inference], handoffs: Handoffs) -> bool:
    """Gives an agent's last words to its last model call, where that shows no reply or only a hand-off.

    Returns whether there was such a call.
    """
    lacking = [each for each in inferences if not each.whole_run and _lacks_words(each.call.output, handoffs)]
    if not lacking:
        return False
    said = {part.text for each in inferences for part in each.call.output or ()}
    starts = [each.start for each in inferences]
    for agent in sorted(agents, key=lambda agent: (agent.end, agent.seen.span_id)):
        words, at = agent.call.output or (), bisect_right(starts, agent.end)
        last = inferences[at - 1] if at else None
        inside = last and last.seen.trace_id == agent.seen.trace_id and last.start >= agent.start
        plain = len(words) == 1 and words[0].kind == ASSISTANT and words[0].text and words[0].text not in said
        if (
            last
            and inside
            and plain
            and last.place.owner is agent.place.owner
            and _lacks_words(last.call.output, handoffs)
        ):
            last.call = replace(last.call, output=(*words, *(last.call.output or ())))
            said.add(words[0].text)
    return True


def _lacks_words(output: tuple[Part, ...] | None, handoffs: Handoffs) -> bool:
    if not output:
        return output is None
    return output[0].kind == CALL and handoffs.target(output[-1].name, output[-1].text) is not None


def summary(agent: Agent) -> ModelCall:
    return ModelCall((Part(USER, agent.words),) if agent.words else None, agent.output, agent=agent.name)


def distinct(inferences: list[Inference]) -> list[Inference]:
    """In time order, without the second recording of any call."""
    inferences.sort(key=_time_order)
    if any(map(_FETCHED, inferences)):
        inferences = _with_fetched(inferences)
    if any(map(_MODEL_ABOVE, inferences)):
        inferences = _outermost(inferences)
    kept: list[Inference] = []
    latest = -1
    for inference in inferences:
        twin = None
        if inference.start <= latest:
            twin = next((other for other in reversed(kept[-8:]) if _twins(other, inference)), None)
        if twin is None:
            if kept and kept[-1].call.failed and _is_retry(kept[-1], inference):
                kept.pop()
            kept.append(inference)
        elif inference.call.output is not None or not inference.spanless:
            twin.call = _joined(twin.call, inference.call)
        latest = max(latest, inference.end)
    return kept


def _with_fetched(inferences: list[Inference]) -> list[Inference]:
    """A reply that is fetched, however often, belongs to the request that has its ID."""
    kept: list[Inference] = []
    requests: dict[str, Inference] = {}
    for inference in inferences:
        call = inference.call
        if call.fetched and (request := requests.get(call.response_id)):
            request.call = _joined(request.call, replace(call, input=None))
        elif not call.fetched or call.output != ():
            kept.append(inference)
            if call.response_id:
                requests[call.response_id] = inference
    return kept


def _time_order(inference: Inference) -> tuple[int, int, int, str, str]:
    seen = inference.seen
    return inference.start, len(inference.call.input or ()), -inference.end, seen.trace_id, seen.span_id + seen.log_id


def _outermost(inferences: list[Inference]) -> list[Inference]:
    inner: dict[int, list[Inference]] = defaultdict(list)
    for inference in inferences:
        if inference.place.model is not None:
            inner[id(inference.place.model)].append(inference)
    present = {id(inference.seen) for inference in inferences if inference.place.model is None}
    kept = []
    for inference in inferences:
        if inference.place.model is not None:
            if id(inference.place.model) not in present:
                kept.append(inference)
            continue
        children = inner.get(id(inference.seen), [])
        replies = [child for child in children if child.call.output]
        if any(_are_two(early, late) for early, late in pairwise(replies)):
            kept += replies  # it wraps a whole loop of calls, or several at once
            continue
        if lost := [child for child in replies if _has_more_calls(child.call, inference.call)]:
            if _texts(inference.call) <= _texts(lost[-1].call):
                inference.call = replace(inference.call, output=lost[-1].call.output)
            else:  # it goes on to a reply of its own
                kept += lost
                inference.start = min(lost[-1].end, inference.end)
        for child in reversed(children):
            inference.call = _joined(inference.call, child.call)
        kept.append(inference)
    return sorted(kept, key=_time_order)


def _has_more_calls(inner: ModelCall, outer: ModelCall) -> bool:
    if not outer.output or outer.answers_by_tool:
        return False
    shown = [part.name for part in outer.output if part.kind == CALL]
    return any(p.kind == CALL and not any(similar(p.name, name) for name in shown) for p in inner.output or ())


def _texts(call: ModelCall) -> set[str]:
    return {part.text for part in call.output or () if part.kind == ASSISTANT}


def _is_retry(early: Inference, late: Inference) -> bool:
    """Whether the same request, made again after an error, got the same reply."""
    one, other = early.call, late.call
    if not (one.output and other.output and one.input == other.input and early.seen.trace_id == late.seen.trace_id):
        return False
    calls = [[(part.name, part.text) for part in each if part.kind == CALL] for each in (one.output, other.output)]
    return calls[0] == calls[1] and _gist(one.output) == _gist(other.output)


def _are_two(early: Inference, late: Inference) -> bool:
    if early.end <= late.start and early.call.input != late.call.input:
        return True
    return early.seen.parent_id == late.seen.parent_id and _ask_differently(early, late)


def _ask_differently(one: Inference, other: Inference) -> bool:
    """Whether two replies ask for different calls. One instrumentation gives one call the same ID each time."""
    calls = [[part for part in each.call.output or () if part.kind == CALL] for each in (one, other)]
    alike = one.seen.convention == other.seen.convention
    return any(
        first.name != second.name
        or (alike and first.id and second.id and first.id != second.id)
        or (not (first.id and first.id == second.id and not alike) and same_arguments(first.text, second.text) is False)
        for first, second in zip(*calls, strict=False)
    )


def _twins(early: Inference, late: Inference) -> bool:
    """Whether two calls at the same time are one, though no known ancestor links them."""
    if late.start > early.end or (early.place.owner is not late.place.owner and early.place.top == late.place.top):
        return False
    one, other = early.call, late.call
    apart = early.place.top != late.place.top or early.seen.convention != late.seen.convention
    if not (one.output and other.output):
        if one.response_id and other.response_id:
            return one.response_id == other.response_id and late.start < early.end
        same_trace = early.seen.trace_id == late.seen.trace_id
        return (apart or late.spanless) and same_trace and late.end <= early.end and late.start < early.end
    if _gist(one.output) != _gist(other.output) or _ask_differently(early, late):
        return False
    return apart or late.spanless or (late.start < early.end and len(one.input or ()) == len(other.input or ()))


def _gist(output: tuple[Part, ...]) -> list[str]:
    return [part.name for part in output if part.kind == CALL] or [
        part.text for part in output if part.kind == ASSISTANT
    ]
