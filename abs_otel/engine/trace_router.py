"""The first stage, keyed by trace: finds the conversation of each observation.

An ID may come last, or turn out to be nested in another. So observations are held while the answer is in doubt, and
those that were sent to the wrong conversation all the same are moved.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from msgspec import Struct

from abs_otel.dialects.common.observations import Observation
from abs_otel.engine.archive import Archive
from abs_otel.engine.state import LARGE_TRACE, NEVER, Counted, Timing, Trace

_UNKNOWN_PARENT = "?"
# A held trace is stored again with each of its spans, and nothing in it is judged.
_MOST_HELD = 200
# A root that has not come may yet bring the ID, so such a trace waits this many times longer for one.
_ROOT_PATIENCE = 6
_MOST_BYSTANDERS = 100_000


class Delivery(Struct, array_like=True, tag=0, gc=False):
    conversation: str
    trace_id: str
    observations: list[Observation]
    counted: list[Counted] = []  # what was declared of them in the conversation that they come from


class Move(Struct, array_like=True, tag=1, gc=False):
    conversation: str
    trace_id: str
    span_ids: list[str]
    to: str


Message = Delivery | Move


class _Bystanders:
    """Recent spans of traces that show no agent so far. Most never will, so they are not worth storing."""

    def __init__(self, lifetime: float) -> None:
        self._lifetime = lifetime
        self._young: dict[str, list[Observation]] = {}
        self._old: dict[str, list[Observation]] = {}
        self._count = 0
        self._born = 0.0

    def add(self, trace_id: str, observations: list[Observation], now: float) -> None:
        if self._count > _MOST_BYSTANDERS or now > self._born + self._lifetime:
            self._old, self._young, self._count, self._born = self._young, {}, 0, now
        self._count += len(observations)
        if (known := self._young.setdefault(trace_id, observations)) is not observations:
            known += observations

    def of(self, trace_id: str) -> list[Observation]:
        # They stay until they age out: the caller's transaction may fail and the request come again.
        return self._old.get(trace_id, []) + self._young.get(trace_id, [])


class TraceRouter:
    def __init__(self, archive: Archive, timing: Timing, *, keep_bystanders: bool = False) -> None:
        """`keep_bystanders` is for stored traces, in which a trace's spans may lie any distance apart."""
        self._archive, self._timing = archive, timing
        self._keep_bystanders = keep_bystanders
        self._bystanders = _Bystanders(_ROOT_PATIENCE * timing.settle)

    def receive(self, observations: Iterable[Observation], now: float) -> list[Message]:
        by_trace: dict[str, list[Observation]] = defaultdict(list)
        for each in observations:
            by_trace[each.trace_id].append(each)
        traces = self._archive.traces(by_trace)
        messages: list[Message] = []
        for trace_id, new in by_trace.items():
            if (trace := traces.get(trace_id)) is None:
                if not (self._keep_bystanders or _is_notable(new)):
                    self._bystanders.add(trace_id, new, now)
                    continue
                trace = traces[trace_id] = Trace(trace_id)
                new += self._bystanders.of(trace_id)
            _add(trace, new)
            if trace.has_facts:
                if wait := self._doubt(trace):
                    trace.due = now + wait
                else:
                    messages += _dispatch(trace)
        self._archive.put_traces(traces.values())
        return messages

    def advance(self, now: float, limit: int) -> list[Message]:
        """Stops waiting for at most `limit` traces that have gone quiet."""
        traces = self._archive.due_traces(now, limit)
        messages = [message for trace in traces for message in _dispatch(trace)]
        self._archive.put_traces(traces)
        return messages

    def _doubt(self, trace: Trace) -> float:
        """How long to wait for records that could change the trace's conversation."""
        ids = len(set(trace.ids.values()))
        if ids == 1 or len(trace.held) > _MOST_HELD or (trace.home and not ids):
            return 0
        if ids:
            return 0 if trace.is_whole else self._timing.settle
        return self._timing.settle * (1 if trace.is_whole else _ROOT_PATIENCE)


def _is_notable(observations: list[Observation]) -> bool:
    for each in observations:
        if each.facts or each.signs or each.conversation_id or each.session or each.attributes:
            return True
    return False


def _add(trace: Trace, observations: list[Observation]) -> None:
    links, ids = trace.links, trace.ids
    for each in observations:
        if not each.log_id:
            links[each.span_id] = (each.parent_id, each.start)
        elif each.span_id:
            links.setdefault(each.span_id, (_UNKNOWN_PARENT, each.start))
        if each.conversation_id and not (each.log_id and each.span_id in ids):
            ids[each.span_id] = each.conversation_id
        if each.facts or each.signs:
            trace.has_facts = True
    trace.held += observations
    trace.unsaved = [each.span_id for each in observations] if len(links) > LARGE_TRACE else []


def _dispatch(trace: Trace) -> list[Message]:
    home, homes = _find_homes(trace)
    messages: list[Message] = []
    if trace.home and (home, homes) != (trace.home, trace.homes):
        moves = defaultdict(list)
        for span in ("", *trace.links):
            if (old := trace.homes.get(span, trace.home)) != (new := homes.get(span, home)):
                moves[old, new].append(span)
        messages += (Move(old, trace.id, spans, new) for (old, new), spans in moves.items())
    if homes:
        shares = defaultdict(list)
        for each in trace.held:
            shares[homes.get(each.span_id, home)].append(each)
        messages += (Delivery(conversation, trace.id, share) for conversation, share in shares.items())
    else:
        messages.append(Delivery(home, trace.id, trace.held))
    trace.home, trace.homes, trace.held, trace.due = home, homes, [], NEVER
    return messages


def _find_homes(trace: Trace) -> tuple[str, dict[str, str]]:
    """The trace's conversation, and the spans that belong to another."""
    distinct = set(trace.ids.values())
    if len(distinct) < 2:
        return (distinct.pop() if distinct else trace.id), {}
    lineages = {span: list(_lineage(trace, span)) for span in {*trace.links, *trace.ids}}
    outermost = {span: next((s for s in reversed(line) if s in trace.ids), None) for span, line in lineages.items()}
    tops = sorted({(trace.links.get(top, ("", 0))[1], top) for top in outermost.values() if top is not None})
    beneath = defaultdict(list)
    for start, top in tops:
        for ancestor in lineages[top]:
            beneath[ancestor].append((start, top))
    home, homes = trace.ids[tops[0][1]], {}
    for span, owner in outermost.items():
        if owner is None:
            # With no ID above it, a span goes with the nearest relative that began last before it.
            relatives = next((beneath[ancestor] for ancestor in lineages[span] if ancestor in beneath), tops)
            owner = next((top for start, top in reversed(relatives) if start <= trace.links[span][1]), relatives[0][1])
        if trace.ids[owner] != home:
            homes[span] = trace.ids[owner]
    return home, homes


def _lineage(trace: Trace, span: str) -> Iterator[str]:
    """The span, then its ancestors, the first missing one included. Senders can make cycles."""
    seen = {_UNKNOWN_PARENT}
    while span not in seen:
        yield span
        seen.add(span)
        span = trace.links.get(span, ("", 0))[0] or _UNKNOWN_PARENT
