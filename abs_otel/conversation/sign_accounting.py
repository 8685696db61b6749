"""Every sign of a call ends as a step or as a gap. This is the one place that decides which.

It runs after assembly, since a sign in one record is often explained by another: a finish reason by the tool span that
follows, an unknown tool span by the reply that asked for it.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise

from msgspec.structs import replace

from abs_otel.conversation.gap_placement import CALLS, EVERYTHING, TEXTS, agent_of
from abs_otel.conversation.observation_index import ObservationIndex
from abs_otel.conversation.tool_runs import similar
from abs_otel.conversation.working_types import NEVER, Entry, Inference, TimedGap
from abs_otel.dialects.common.nested_calls import LONGEST_NAME
from abs_otel.dialects.common.observations import CALL, Observation, Sign
from abs_otel.names import fold

_NEAREST = 64  # calls that one sign is compared with, which keeps the work linear


class SignAccounting:
    def __init__(self, index: ObservationIndex, entries: list[Entry]) -> None:
        """`entries` are those of every thread, earlier turns and calls that nothing requested included."""
        self._index = index
        self._entries = entries
        self._calls = [entry for entry in entries if entry.part.kind == CALL]
        self.has_calls = bool(self._calls)
        self.unread: list[str] = []  # where the signs are that no step accounts for

    def gaps(self, known: list[TimedGap]) -> list[TimedGap]:
        """The `known` gaps, less the calls of unseen replies that cannot have held one, and what is left over."""
        index = self._index
        gaps = [*self._empty_traces(), *self._agents_unannounced()]
        hidden = {id(gap.inference) for gap in known}
        for inference in index.inferences:
            claims = inference.call.wants_tools and not inference.place.in_guardrail and id(inference) not in hidden
            if claims and not self._led_to_a_call(inference):
                gaps.append(TimedGap("unread", CALLS, inference.start, inference.end))
                self.unread.append("a model's reply says that it called a tool, and shows no call")
        for gap in known:
            if gap.inference is None or not self._held_no_other_call(gap.inference):
                gaps.append(gap)
            elif gap.missing & TEXTS:
                gaps.append(replace(gap, missing=TEXTS))
        for call in self._calls:
            if call.run and not call.part.name and call.target is None:  # it may as well be a hand-off
                gaps.append(TimedGap("unread", CALLS, call.run.seen.start - 1, call.run.seen.end))
                self.unread.append("a tool's span does not name the tool")
        for seen, sign in index.signs:
            if not self._accounts_for(seen, sign):
                start = 0 if sign.kind == "history" else seen.start - 1
                gaps.append(TimedGap("unread", EVERYTHING if sign.kind == "messages" else CALLS, start, seen.end))
                self.unread.append(sign.source)
        return gaps

    @cached_property
    def _following(self) -> dict[int, Inference]:
        """Each model call's next in the same thread."""
        by_thread = sorted(self._index.inferences, key=lambda each: id(each.place.owner))
        return {id(one): after for one, after in pairwise(by_thread) if one.place.owner is after.place.owner}

    @cached_property
    def _run_starts(self) -> list[int]:
        return sorted(entry.run.seen.start for entry in self._calls if entry.run)

    @cached_property
    def _told(self) -> set[int]:
        """The records that show a call which no reply does."""
        return {id(entry.seen) for entry in self._calls if not entry.requested}

    def _led_to_a_call(self, inference: Inference) -> bool:
        """Whether its reply shows a call, or a tool span or the next history does before the next reply."""
        if any(part.kind == CALL for part in inference.call.output or ()):
            return True
        after, runs = self._following.get(id(inference)), self._run_starts
        ran = bisect_left(runs, inference.start) < bisect_right(runs, after.start if after else NEVER)
        return ran or (after is not None and id(after.seen) in self._told)

    def _held_no_other_call(self, inference: Inference) -> bool:
        """Whether the tool spans show every call of a reply that was not recorded."""
        index, after = self._index, self._following.get(id(inference))
        if not (index.runs or index.agents):
            return False  # this instrumentation may write no such spans
        goes_on = after is not None and after.seen.trace_id == inference.seen.trace_id
        if not self._led_to_a_call(inference):
            # A model is asked again within a turn to give it the results of its calls.
            return not (inference.call.wants_tools or goes_on)
        if after is None or not goes_on or agent_of(inference) == agent_of(after):
            return True
        # Some frameworks write no span for a hand-off, and all that shows is the next agent.
        return any(
            call.target is not None and call.run and inference.start <= call.run.seen.start <= after.start
            for call in self._calls
        )

    def _empty_traces(self) -> Iterator[TimedGap]:
        """An agent at work, of which nothing else shows."""
        index = self._index
        if index.agent_spans and (silent := index.agent_spans.keys() - index.telling_traces):
            for seen, name in map(index.agent_spans.__getitem__, sorted(silent)):
                self.unread.append(f"the span of the agent {name} has no model call or tool beneath it")
                yield TimedGap("unread", EVERYTHING, seen.start - 1, seen.end)

    def _agents_unannounced(self) -> Iterator[TimedGap]:
        """A turn by an agent to whom nobody handed off."""
        if len(self._index.agents) < 2:
            return
        main = [
            each
            for each in self._index.inferences
            if not (each.place.owner or each.place.in_guardrail) and agent_of(each)
        ]
        handoffs = sorted(call.order for call in self._calls if call.target is not None)
        known = {fold(call.target) for call in self._calls if call.target} | {fold(agent_of(each)) for each in main[:1]}
        for before, inference in pairwise(main):
            agent = agent_of(inference)
            announced = bisect_left(handoffs, before.start) < bisect_right(handoffs, inference.end)
            if fold(agent) not in known and not announced and not inference.place.top:
                yield TimedGap("unseen_handoff", CALLS, before.end - 1, inference.start, target=agent)
            known.add(fold(agent))

    def _accounts_for(self, seen: Observation, sign: Sign) -> bool:
        if sign.kind == "messages":
            return self._is_shown(seen, sign.name)
        if sign.kind == "tool_span":
            return self._is_a_run(seen, sign)
        if sign.name:  # histories rewrite IDs, so a name is enough; the calls with its ID are only the likeliest
            return any(_is_named(call, sign) for call in (*self._by_id[sign.id][:_NEAREST], *self._calls))
        if sign.id:
            return bool(self._by_id[sign.id])
        if seen.facts:
            return False
        # A span that nobody read may be a second record of a model call, such as its raw request.
        trace = self._index.traces[seen.trace_id]
        same = [each for each in self._meanwhile(seen) if trace.in_line(seen.span_id, each.seen.span_id)]
        return any(self._led_to_a_call(each) if sign.kind == "reply" else each.call.output for each in same)

    @cached_property
    def _by_id(self) -> dict[str, list[Entry]]:
        by_id: dict[str, list[Entry]] = defaultdict(list)
        for call in self._calls:
            for id in {call.part.id, call.run.tool.id if call.run else call.part.id}:
                by_id[id].append(call)
        return by_id

    def _is_a_run(self, seen: Observation, sign: Sign) -> bool:
        """Whether a span with a tool's marks is about one of the calls."""
        if sign.id and any(_is_named(call, sign) for call in self._by_id[sign.id]):
            return True
        trace = self._index.traces[seen.trace_id]
        for call in self._calls:
            if sign.name and not _is_named(call, sign):
                continue
            if call.run is None:
                if call.since <= seen.end and seen.start <= call.until:
                    return True
            elif sign.name:
                if call.run.seen.start <= seen.end and seen.start <= call.run.seen.end:
                    return True
            elif call.run.seen.trace_id == seen.trace_id and trace.in_line(seen.span_id, call.run.seen.span_id):
                return True
        return False

    def _meanwhile(self, seen: Observation) -> list[Inference]:
        return [
            inference
            for inference in self._index.inferences
            if inference.seen.trace_id == seen.trace_id and inference.start <= seen.end and seen.start <= inference.end
        ]

    def _is_shown(self, seen: Observation, beginning: str) -> bool:
        """Whether the messages of a span that nobody read are those of a model call that somebody did."""
        if any(inference.call.output for inference in self._meanwhile(seen)):
            return True
        return any(entry.part.text[:LONGEST_NAME] == beginning for entry in self._entries)


def _is_named(call: Entry, sign: Sign) -> bool:
    names = (call.part.name, call.run.tool.name if call.run else "")
    return not sign.name or any(similar(name, sign.name) for name in names)
