"""What the telemetry does not show, as narrowly as is true."""

from bisect import bisect_right

from abs_otel.conversation.working_types import Inference, TimedGap
from abs_otel.model import GAP_DETAILS, Gap, Step, StepKind

NOTHING: frozenset[StepKind] = frozenset()
USERS: frozenset[StepKind] = frozenset({"user"})
TEXTS: frozenset[StepKind] = frozenset({"assistant"})
RESULTS: frozenset[StepKind] = frozenset({"result"})
CALLS: frozenset[StepKind] = frozenset({"call", "result"})
REPLIES = TEXTS | CALLS
EVERYTHING = USERS | REPLIES


def new_gap(kind: str, missing: frozenset[StepKind], start: int, end: int, target: str = "") -> Gap:
    return Gap(kind, GAP_DETAILS[kind], missing, start, end, target)


def agent_of(inference: Inference) -> str:
    return inference.call.agent or inference.place.agent


def placed(timed: list[TimedGap], steps: list[Step], orders: list[int]) -> list[Gap]:
    """As gaps between steps, given each step's time. Neighbours of one kind become one."""
    if not timed:
        return []
    indexes = {id(step): at for at, step in enumerate(steps)}
    spans = []
    for gap in timed:
        if gap.step is None:
            start, end = bisect_right(orders, gap.start), bisect_right(orders, gap.end)
        else:
            start, end = indexes[id(gap.step)] + gap.start, indexes[id(gap.step)] + gap.end
        spans.append((gap.kind, sorted(gap.missing), gap.target, start, max(start, end)))
    gaps: list[Gap] = []
    for kind, kinds, target, start, end in sorted(spans):
        missing = frozenset(kinds)
        if (
            gaps
            and (gaps[-1].kind, gaps[-1].missing, gaps[-1].target) == (kind, missing, target)
            and start <= gaps[-1].end
        ):
            last = gaps.pop()
            start, end = last.start, max(end, last.end)
        gaps.append(new_gap(kind, missing, start, end, target))
    return gaps
