"""Sorts a conversation's observations by what they say, each in its place in its trace."""

from collections import defaultdict
from collections.abc import Sequence

from abs_otel.conversation.agents_as_tools import adopted
from abs_otel.conversation.handoffs import Handoffs
from abs_otel.conversation.inferences import Logged, complete_replies, distinct, summary, with_agents, with_logs
from abs_otel.conversation.span_tree import Trace
from abs_otel.conversation.working_types import Inference, Run, copy
from abs_otel.dialects.common.observations import Agent, Flaw, ModelCall, Observation, Sign, Stated, ToolRun
from abs_otel.model import Conversation


class ObservationIndex:
    def __init__(self, observations: Sequence[Observation], handoffs: Handoffs) -> None:
        self.traces: dict[str, Trace] = {}
        self.inferences: list[Inference] = []
        self.runs: list[Run] = []
        self.stated: list[tuple[Observation, Stated, str]] = []
        self.flaws: list[tuple[Observation, str]] = []
        self.signs: list[tuple[Observation, Sign]] = []
        self.agents: set[str] = set()
        self.agent_spans: dict[str, tuple[Observation, str]] = {}  # by trace, the first named agent
        self.telling_traces: set[str] = set()  # a model call, a tool or a stated step shows, or is ignored on purpose
        self.has_unknown_id = False
        self.tokens = {each for seen in observations if seen.tokens for each in seen.tokens.split("\n")}
        self.last = 0  # the latest time that bears on the order of steps
        self.looks_afar = False  # what was made of these records depends on those of other turns, however distant
        self._observations = observations
        self._handoffs = handoffs
        traces = self.traces
        telling: list[Observation] = []
        nested: dict[str, list[Observation]] = defaultdict(list)
        for seen in observations:
            if (trace := traces.get(seen.trace_id)) is None:
                trace = traces[seen.trace_id] = Trace(seen.start, handoffs)
            elif seen.start < trace.start:
                trace.start = seen.start
            if not seen.log_id:
                trace.spans[seen.span_id] = seen
            if seen.unknown_id:
                self.has_unknown_id = True
            if seen.facts or seen.signs:
                telling.append(seen)
                if seen.facts and type(seen.facts[0]) is Agent and seen.parent_id:
                    nested[seen.trace_id].append(seen)
        for trace_id, agents in nested.items():
            spans = traces[trace_id].spans
            for seen in adopted(spans, agents):
                spans[seen.span_id] = seen
        self._sort(telling)

    def _sort(self, observations: list[Observation]) -> None:
        logs: list[Logged] = []
        summaries: list[Inference] = []
        for seen in observations:
            trace = self.traces[seen.trace_id]
            if seen.facts and type(seen.facts[0]) is not Agent:
                self.telling_traces.add(seen.trace_id)
                self.last = max(self.last, seen.start, seen.end)
            elif seen.start > self.last:
                self.last = seen.start
            place = trace.beneath(seen.span_id if seen.log_id else seen.parent_id)
            if place.ignored:
                continue
            if seen.signs and not place.in_guardrail:
                self.signs += [(seen, sign) for sign in seen.signs]
            for fact in seen.facts:
                if type(fact) is Agent:
                    self._note_agent(seen, fact.name)
                    if fact.output:
                        summaries.append(
                            Inference(summary(fact), seen, place, seen.start, seen.end, trace.start, whole_run=True)
                        )
                elif type(fact) is ModelCall:
                    if seen.log_id:
                        logs.append((seen, fact))
                    else:
                        self.inferences.append(Inference(fact, seen, place, seen.start, seen.end, trace.start))
                elif type(fact) is ToolRun:
                    if not place.in_guardrail:
                        self.runs.append(Run(fact, seen, place))
                elif type(fact) is Stated:
                    self.stated.append((seen, fact, place.top))
                elif type(fact) is Flaw:
                    self.flaws.append((seen, fact.kind))
        inferences = with_logs(self.inferences, logs, self.traces) if logs else self.inferences
        inferences = with_agents(inferences, summaries) if summaries else inferences
        for inference in inferences:
            self.looks_afar |= inference.call.fetched
            self.last = max(self.last, inference.end)
        self.inferences = distinct(inferences)
        if summaries:
            self.looks_afar |= complete_replies(self.inferences, summaries, self._handoffs)
        for inference in self.inferences:
            self.telling_traces.add(inference.seen.trace_id)
            if inference.call.agent:
                self.agents.add(inference.call.agent)
        self.signs.sort(key=lambda pair: (pair[0].start, pair[0].span_id, pair[0].log_id))

    def _note_agent(self, seen: Observation, name: str) -> None:
        if name:
            self.agents.add(name)
            known = self.agent_spans.get(seen.trace_id)
            if known is None or (seen.start, seen.span_id) < (known[0].start, known[0].span_id):
                self.agent_spans[seen.trace_id] = seen, name

    @property
    def first(self) -> int:
        return min([trace.start for trace in self.traces.values()] + [inference.end for inference in self.inferences])

    def after(self, earlier: "ObservationIndex") -> "ObservationIndex":
        """The two as one, for deciding on gaps."""
        both = copy(self)
        both.traces, both.agent_spans = earlier.traces | self.traces, earlier.agent_spans | self.agent_spans
        both.inferences, both.runs = earlier.inferences + self.inferences, earlier.runs + self.runs
        both.stated, both.flaws = earlier.stated + self.stated, earlier.flaws + self.flaws
        both.signs, both.agents = earlier.signs + self.signs, earlier.agents | self.agents
        both.telling_traces = earlier.telling_traces | self.telling_traces
        both.has_unknown_id, both.last = earlier.has_unknown_id or self.has_unknown_id, max(earlier.last, self.last)
        return both

    def describe(self, earlier: Conversation) -> Conversation:
        """What is known apart from the steps, added to what the `earlier` turns showed."""
        observations = self._observations
        if not observations:
            return earlier
        start = min([trace.start for trace in self.traces.values()])
        tools = {tool for offer in {inference.call.tools for inference in self.inferences} for tool in offer}
        tools.difference_update(earlier.offered_tools)
        conversation = Conversation(
            "",
            [],
            named_sessions=_named(earlier.named_sessions, {seen.session for seen in observations}),
            services=_named(earlier.services, {seen.service for seen in observations}),
            agents=_named(earlier.agents, self.agents),
            attributes=dict(earlier.attributes),
            offered_tools=_named(earlier.offered_tools, tools | {self._handoffs.target(t, None) or "" for t in tools}),
            conventions=_named(earlier.conventions, {seen.convention for seen in observations}),
            tokens=_named(earlier.tokens, self.tokens),
            releases=sorted({*earlier.releases, *(seen.release for seen in observations if seen.release)}),
            start=min(start, earlier.start) if earlier.end else start,
            end=max(earlier.end, *[seen.end for seen in observations]),
        )
        if pairs := {pair for seen in observations if seen.attributes for pair in seen.attributes.items()}:
            pairs.update((key, value) for key, values in earlier.attributes.items() for value in values)
            conversation.attributes = {}
            for key, value in sorted(pairs):
                conversation.attributes.setdefault(key, []).append(value)
        return conversation


def _named(known: list[str], names: set[str]) -> list[str]:
    new = names.difference(known, ("",))
    return sorted([*known, *new]) if new else known
