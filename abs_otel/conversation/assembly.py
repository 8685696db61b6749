"""Observations to a conversation. Pure: the same observations give the same steps in any order."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from heapq import merge
from itertools import chain
from operator import attrgetter

from msgspec.structs import replace

from abs_otel.conversation import clock_skew, reply_choices, side_calls
from abs_otel.conversation.call_pairing import pair
from abs_otel.conversation.gap_placement import CALLS, EVERYTHING, NOTHING, agent_of, new_gap, placed
from abs_otel.conversation.handoffs import Handoffs
from abs_otel.conversation.observation_index import ObservationIndex
from abs_otel.conversation.sign_accounting import SignAccounting
from abs_otel.conversation.source_gaps import source_gaps
from abs_otel.conversation.step_tokens import mark_tokens
from abs_otel.conversation.step_writer import StepWriter
from abs_otel.conversation.thread import Thread
from abs_otel.conversation.tool_runs import distinct_runs
from abs_otel.conversation.unseen_turns import unseen_turns
from abs_otel.conversation.working_types import NEVER, Entry, Inference, TimedGap
from abs_otel.dialects.common.observations import CALL, Observation
from abs_otel.model import Conversation, Step
from abs_otel.names import fold
from abs_otel.spec.settings import MonitorSettings

_MOST_UNREAD = 10


def assemble(
    id: str,
    observations: Iterable[Observation],
    settings: MonitorSettings,
    *,
    identified: bool = True,
    resumed: bool = False,
) -> Conversation:
    """The observations are one conversation's, without repeats, and may be only those that have arrived so far.

    Without an ID, or in a `resumed` episode of a reused one, earlier turns in the history are context and not steps.
    """
    return Assembly(list(observations), settings, identified and not resumed).conversation(id, identified)


class Assembly:
    """Some traces as steps, after those of the assembly `before`. Whether that is right, `seal.py` decides."""

    def __init__(
        self,
        observations: Sequence[Observation],
        settings: MonitorSettings,
        history_is_steps: bool,
        before: "Assembly | None" = None,
    ) -> None:
        self._limits, self._history_is_steps = settings.limits, history_is_steps
        self._handoffs: Handoffs = before._handoffs if before else Handoffs(settings.handoffs)
        self._gaps: list[TimedGap] = [*before._gaps] if before else []

        # Of these traces alone.
        self.observations = observations
        self.is_open_ended = False  # a later turn may change what was made of them
        self.own = own = self._index(observations, before)
        self.runs, keys = distinct_runs(own.runs)
        gaps, is_open = reply_choices.resolve(own.inferences, self.runs)
        self._gaps += gaps
        self.is_open_ended |= is_open
        known = len(before.thread.entries) if before else 0
        inner = self._lay_threads(keys, before)
        self._earlier = 0 if history_is_steps else self.thread.earlier_turns
        entries = self._pair(self.thread.entries[max(known, self._earlier) :], inner)

        # With the earlier ones.
        self.index: ObservationIndex = own.after(before.index) if before else own
        self._entries: list[Entry] = [*(before._entries if before else self.thread.entries[: self._earlier]), *entries]
        self._entries += chain.from_iterable(inner.values())
        self.writer: StepWriter = StepWriter(inner, self._limits.nesting, before.writer if before else None)
        self._write(entries, inner, before)

    def conversation(self, id: str, identified: bool) -> Conversation:
        index, thread, steps = self.index, self.thread, self.steps
        gaps = [*self._gaps, *thread.finish()]
        accounting = SignAccounting(index, self._entries)
        gaps = accounting.gaps(gaps)
        gaps += source_gaps(index, thread, accounting.has_calls, identified, bool(self._earlier))
        gaps += unseen_turns(index.inferences, thread, "unseen_turn" if self._history_is_steps else "other_turns")
        if identified and thread.openings.are_shared(id):
            gaps.append(TimedGap("shared_id", NOTHING, 0, NEVER))
        conversation = replace(
            self._description,
            id=id,
            steps=steps,
            gaps=placed(gaps, steps, self._orders),
            context=self._context,
            system_prompts=list(dict.fromkeys([*self._prompts, *thread.prompts])),
            identified=identified,
            unread=list(dict.fromkeys(accounting.unread))[:_MOST_UNREAD],
        )
        if self._earlier:
            conversation.gaps.insert(0, new_gap("earlier_turns", EVERYTHING, 0, 0))
        if len(steps) > self._limits.steps:
            _cut_off(conversation, self._limits.steps)
        return conversation

    def _index(self, observations: Sequence[Observation], before: "Assembly | None") -> ObservationIndex:
        index = ObservationIndex(observations, self._handoffs)
        self._description: Conversation = index.describe(before._description if before else Conversation("", []))
        has_services = len(self._description.services) > 1
        if has_services and (moved := clock_skew.within_traces(observations)) is not observations:
            index = ObservationIndex(observations := moved, self._handoffs)
        if len(index.traces) > 1 and (reordered := clock_skew.across_traces(observations, index.inferences)):
            index = ObservationIndex(reordered, self._handoffs)
            index.looks_afar = True
        self._prompts: dict[str, None] = dict(before._prompts) if before else {}
        self._prompts.update((text, None) for inference in index.inferences for text in inference.call.system)
        return index

    def _lay_threads(self, keys: dict[int, int], before: "Assembly | None") -> dict[int, list[Entry]]:
        """The conversation's own thread. Returns the entries beneath each tool."""
        main: list[Inference] = []
        beneath: dict[int, list[Inference]] = defaultdict(list)
        for inference in self.own.inferences:
            place = inference.place
            if place.owner is not None:
                beneath[keys.get(id(place.owner), -1)].append(inference)
            elif not place.in_guardrail:
                main.append(inference)
        self._main_prompts: set[tuple[str, ...]] = set(before._main_prompts) if before else set()
        if suspects := side_calls.suspects(main, self._main_prompts):
            main, beside = side_calls.separate(main, suspects, self._handoffs)
            self._gaps += [TimedGap("side_call", NOTHING, each.start, each.start) for each in beside]
            self.own.looks_afar = True
        beneath.pop(-1, None)
        inner: dict[int, list[Entry]] = {}
        for owner, inferences in beneath.items():
            work = Thread(self._handoffs, owner)
            for inference in inferences:
                work.add(inference)
            inner[owner] = [entry for entry in work.entries if entry.part.kind == CALL]
            self._gaps += [replace(gap, missing=CALLS) for gap in work.finish() if gap.inference]
        owners = {*beneath, *(run.owner for run in self.runs)}
        for run in self.runs:
            run.owns = id(run.seen) in owners
        self.inner_calls = {(entry.part.name, entry.part.id) for entries in inner.values() for entry in entries}
        self.thread: Thread = before.thread.fork() if before else Thread(self._handoffs)
        self.thread.elsewhere |= self.inner_calls
        for inference in main:
            self.thread.add(inference)
        return inner

    def _pair(self, entries: list[Entry], inner: dict[int, list[Entry]]) -> list[Entry]:
        self.calls = [entry for group in (entries, *inner.values()) for entry in group if entry.part.kind >= CALL]
        self.unrequested: list[Entry] = []
        if not self.runs:
            return entries
        # The thread of a later turn must find its entries as it left them.
        orphans = [entry for entry in self.calls if entry.part.kind != CALL]
        target = entries[-1].target if entries else None
        self.unrequested = pair(self.calls, self.runs, self.own.inferences, self._handoffs)
        self.is_open_ended |= any(entry.run for entry in orphans) or bool(entries and entries[-1].target != target)
        entries = _with_unrequested(entries, inner, self.unrequested)
        self.is_open_ended |= not _name_targets(entries, self.own.inferences)
        return entries

    def _write(self, entries: list[Entry], inner: dict[int, list[Entry]], before: "Assembly | None") -> None:
        writer = self.writer
        self.is_open_ended |= not writer.write(entries) or bool(inner)
        while inner:  # of a tool that the framework ran twice for one call
            writer.write(inner.pop(next(iter(inner))), messages=False)
        if self.own.stated:
            writer.state(self.own.stated)
        self._gaps += writer.gaps
        mark_tokens(writer.steps, self.own.tokens)
        self.steps: list[Step] = before.steps + writer.steps if before else writer.steps
        self._orders: list[int] = before._orders + writer.orders if before else writer.orders
        self._context: list[Step] = before._context if before else []
        if self._earlier and not before:
            context = StepWriter({}, self._limits.nesting)
            context.write(self.thread.entries[: self._earlier])
            self._context = context.steps
            mark_tokens(context.steps, self.own.tokens)


def _with_unrequested(entries: list[Entry], inner: dict[int, list[Entry]], unrequested: list[Entry]) -> list[Entry]:
    if not unrequested:
        return entries
    by_owner: dict[int, list[Entry]] = defaultdict(list)
    for entry in unrequested:
        by_owner[entry.owner].append(entry)
    order = attrgetter("order")
    for owner, extra in by_owner.items():
        if owner:
            inner[owner] = list(merge(inner.get(owner, ()), extra, key=order))
    return list(merge(entries, by_owner[0], key=order))


def _name_targets(entries: list[Entry], inferences: list[Inference]) -> bool:
    """A hand-off whose arguments do not show went to the agent that speaks next. False if one may yet speak."""
    end, is_final = NEVER, True
    for entry in reversed(entries):
        if entry.target is None or entry.run is None:
            continue
        start = entry.run.seen.start
        if not entry.target:
            source = fold(entry.run.place.agent)
            at = bisect_right(inferences, start, key=attrgetter("start"))
            for inference in inferences[at : at + 2]:
                known = source and not (inference.place.top or inference.place.owner) and inference.start < end
                if known and fold(agent := agent_of(inference)) != source:
                    entry.target = agent
                    break
            else:
                is_final &= at + 2 <= len(inferences)
        end = start
    return is_final


def _cut_off(conversation: Conversation, limit: int) -> None:
    """Calls and hand-offs stay, so that a ban fires at any length."""
    steps = conversation.steps
    conversation.steps = steps[:limit] + [step for step in steps[limit:] if step.action in ("calls", "hands_off")]
    kept = (replace(old, end=min(old.end, limit)) for old in conversation.gaps if old.start <= limit)
    conversation.gaps = [*kept, new_gap("limit", EVERYTHING, limit, len(conversation.steps))]
