"""What the telemetry leaves out by its nature or says that it lost, wherever the steps stand."""

from abs_otel.conversation.gap_placement import CALLS, EVERYTHING, NOTHING, TEXTS, USERS
from abs_otel.conversation.observation_index import ObservationIndex
from abs_otel.conversation.thread import Thread
from abs_otel.conversation.working_types import NEVER, TimedGap


def source_gaps(
    index: ObservationIndex, thread: Thread, has_calls: bool, identified: bool, has_context: bool
) -> list[TimedGap]:
    gaps = []
    if index.runs and not index.inferences:
        stated = {fact.actor for _, fact, _ in index.stated if fact.content is not None}
        if unseen := (USERS | TEXTS).difference(stated):
            gaps.append(TimedGap("no_model_calls", unseen, 0, NEVER))
    elif not has_calls and index.inferences and all(each.whole_run for each in index.inferences):
        gaps.append(TimedGap("no_model_calls", CALLS, 0, NEVER))
    if not (identified or has_context) and _may_be_one_turn(index):
        gaps += [TimedGap("other_turns", EVERYTHING, edge, edge) for edge in (0, NEVER)]
    return gaps + _flaws(index, thread, identified) if index.flaws else gaps


def _may_be_one_turn(index: ObservationIndex) -> bool:
    """Of a trace with no ID. One whose history shows no earlier turn is taken as whole, unless it hints at an ID."""
    calls = [inference.call for inference in index.inferences if not inference.whole_run]
    has_history = any(call.input and not call.input[0].hidden and not call.compacted for call in calls)
    return index.has_unknown_id or not (has_history or any(fact.actor == "user" for _, fact, _ in index.stated))


def _flaws(index: ObservationIndex, thread: Thread, identified: bool) -> list[TimedGap]:
    gaps = []
    for seen, kind in index.flaws:
        if kind == "missing_records":
            gaps.append(TimedGap(kind, EVERYTHING, 0, NEVER))
        elif kind != "sampled":
            # What a model call lost with its attributes has a gap of its own.
            gaps.append(TimedGap(kind, EVERYTHING if kind == "unreadable" else NOTHING, seen.start - 1, seen.end))
    if identified and any(kind == "sampled" for _, kind in index.flaws):
        # Sampling drops whole traces, and a history that reaches back shows what they held.
        linked = {inference.seen.trace_id for inference in index.inferences}
        linked -= {inference.seen.trace_id for inference in thread.unlinked}
        edges = [trace.start - 1 for trace_id, trace in index.traces.items() if trace_id not in linked]
        gaps += [TimedGap("sampled", EVERYTHING, edge, edge) for edge in (*edges, NEVER)]
    return gaps
