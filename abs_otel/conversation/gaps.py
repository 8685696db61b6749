"""What the telemetry does not show, as narrowly as is true."""

from bisect import bisect_left, bisect_right

from abs_otel.conversation.drafts import NEVER, Entry, Exchange, Hole
from abs_otel.conversation.model import GAP_DETAILS, Gap, Step, StepKind

NOTHING: frozenset[StepKind] = frozenset()
USERS: frozenset[StepKind] = frozenset({"user"})
TEXTS: frozenset[StepKind] = frozenset({"assistant"})
RESULTS: frozenset[StepKind] = frozenset({"result"})
CALLS: frozenset[StepKind] = frozenset({"call", "result"})
REPLIES = TEXTS | CALLS
EVERYTHING = USERS | REPLIES


def gap(kind: str, missing: frozenset[StepKind], start: int, end: int) -> Gap:
    return Gap(kind, GAP_DETAILS[kind], missing, start, end)


def narrow(holes: list[Hole], exchanges: list[Exchange], ran: list[Entry], traced: bool) -> None:
    """Takes calls out of what unseen replies may hide, where tool spans would show them.

    `ran` are the entries that have a tool span, and `traced` says that the instrumentation writes such spans.
    """
    if not traced:
        return
    runs = sorted(entry.run.seen.start for entry in ran if entry.run)
    handoffs = sorted(entry.run.seen.start for entry in ran if entry.run and entry.target is not None)
    following: dict[int, Exchange] = {}
    latest: dict[int, Exchange] = {}
    for exchange in exchanges:
        if before := latest.get(id(exchange.place.owner)):
            following[id(before)] = exchange
        latest[id(exchange.place.owner)] = exchange
    for hole in holes:
        if (hidden := hole.exchange) is None:
            continue
        after = following.get(id(hidden))
        end = after.start if after else NEVER
        # Some frameworks write no span for a hand-off: all that shows is a finish reason, or the next agent.
        unanswered = hidden.call.wants_tools and bisect_left(runs, hidden.start) == bisect_right(runs, end)
        replaced = after and agent_of(hidden) != agent_of(after) and hidden.seen.trace_id == after.seen.trace_id
        if not (unanswered or (replaced and bisect_left(handoffs, hidden.start) == bisect_right(handoffs, end))):
            hole.missing = TEXTS


def agent_of(exchange: Exchange) -> str:
    return exchange.call.agent or exchange.place.agent


def placed(holes: list[Hole], steps: list[Step], orders: list[int]) -> list[Gap]:
    """The holes as gaps between steps, given each step's time. Neighbours of one kind become one."""
    indexes = {id(step): at for at, step in enumerate(steps)}
    spans = []
    for hole in holes:
        if hole.step is None:
            start, end = bisect_right(orders, hole.start), bisect_right(orders, hole.end)
        else:
            start, end = indexes[id(hole.step)] + hole.start, indexes[id(hole.step)] + hole.end
        spans.append((hole.kind, sorted(hole.missing), start, max(start, end)))
    gaps: list[Gap] = []
    for kind, kinds, start, end in sorted(spans):
        missing = frozenset(kinds)
        if gaps and (gaps[-1].kind, gaps[-1].missing) == (kind, missing) and start <= gaps[-1].end:
            last = gaps.pop()
            start, end = last.start, max(end, last.end)
        gaps.append(gap(kind, missing, start, end))
    return gaps
