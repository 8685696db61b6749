"""Entries as steps, in causal order: a reply's text, its calls, their results, and its hand-off."""

from collections import defaultdict
from typing import Any

from abs_otel.conversation.call_status import arguments_run, denial_of, status_of
from abs_otel.conversation.gap_placement import CALLS, NOTHING, RESULTS
from abs_otel.conversation.handoffs import target_key
from abs_otel.conversation.step_keys import StepKeys
from abs_otel.conversation.working_types import Entry, TimedGap
from abs_otel.denial import guards_in
from abs_otel.dialects.common import tool_payloads
from abs_otel.dialects.common.attribute_values import REDACTED
from abs_otel.dialects.common.observations import ASSISTANT, CALL, USER, Observation, Stated
from abs_otel.model import Status, Step
from abs_otel.names import fold


class StepWriter:
    """Steps, each with the time by which stated steps and gaps find their place."""

    def __init__(self, inner: dict[int, list[Entry]], nesting: int, earlier: "StepWriter | None" = None) -> None:
        """Its steps are keyed and numbered as if they followed those of `earlier`."""
        self.steps: list[Step] = []
        self.orders: list[int] = []
        self.gaps: list[TimedGap] = []
        self._inner = inner  # by the key of the run that it is beneath
        self._nesting = nesting
        self._order: int = earlier._order if earlier else 0
        self._keys: StepKeys = StepKeys(earlier._keys if earlier else None)
        self._first_reply: int = earlier._first_reply + len(earlier._replies) if earlier else 1
        self._replies: dict[tuple[int, int], int] = {}

    def write(self, entries: list[Entry], messages: bool = True) -> bool:
        """Returns whether the last calls have their results."""
        calls: list[Entry] = []
        for entry in entries:
            part, seen = entry.part, entry.seen
            if calls and (entry.reply != calls[0].reply or part.kind == USER):
                self._write_calls(calls, True)
                calls = []
            if part.kind == CALL:
                calls.append(entry)
            elif part.kind > CALL:
                self._write_orphan(entry)
            elif messages:
                actor = "assistant" if part.kind == ASSISTANT else "user"
                step = Step(actor, "says", None, entry.words or part.text or None)
                step.key = self._keys.of_message(actor, step.content)
                if part.kind == ASSISTANT:
                    step.reply = self._reply(entry)
                self._add(step, seen, entry.top, entry.order, part.hidden)
        self._write_calls(calls, False)
        return all(call.run or call.result or call.target is not None for call in calls)

    def _add(self, step: Step, seen: Observation, top: str, order: int, gap: str) -> None:
        step.trace_id, step.span_id, step.time = seen.trace_id, seen.span_id, seen.start
        step.rooted = not top
        if order > self._order:
            self._order = order
        if gap:
            step.partial = True
            self.gaps.append(TimedGap(gap, NOTHING, 0, 1, step=step))
        self.steps.append(step)
        self.orders.append(self._order)

    def _write_calls(self, entries: list[Entry], followed: bool) -> None:
        steps = {}
        for entry in entries:
            if entry.target is None:
                arguments, gap = self._arguments(entry)
                name, other = _names(entry)
                steps[id(entry)] = step = Step("assistant", "calls", name, None, arguments, tool=other)
                step.status = status_of(entry, entries)
                step.some_arguments = not entry.part.text and entry.run is not None and entry.run.tool.some_arguments
                self._add_call(step, entry, gap or ("" if name else "unread"))
        for entry in entries:
            if entry.run and (inner := self._inner.pop(id(entry.run.seen), None)):
                self.write(inner, messages=False)
            if entry.target is None and not self._write_result(entry, steps[id(entry)]) and followed:
                self.gaps.append(TimedGap("missing_result", RESULTS, 1, 1, step=self.steps[-1]))
        for entry in entries:
            if entry.target is not None and (status := status_of(entry, entries)) != "refused":
                self._write_handoff(entry, status)

    def _reply(self, entry: Entry) -> int:
        return self._replies.setdefault((entry.owner, entry.reply), self._first_reply + len(self._replies))

    def _add_call(self, step: Step, entry: Entry, gap: str) -> None:
        asked = tool_payloads.parse(entry.part.text, self._nesting)[0] if entry.edited else step.arguments
        step.may_be_choice = step.status == "requested" and entry.part.message > 0 and not entry.part.alternative
        if step.status == "blocked":
            step.blocked_by = guards_in(denial_of(entry))
        step.after_history = entry.after_history
        by_provider = entry.answer is not None and entry.answer.seen is entry.seen
        step.awaits_tool_span = step.status == "ran" and entry.run is None and bool(entry.top) and not by_provider
        step.key, step.reply = self._keys.of_call(step.target, asked), self._reply(entry)
        self._add(step, entry.seen, entry.top, entry.order, gap)

    def _arguments(self, entry: Entry) -> tuple[Any, str]:
        part = entry.part
        arguments, gap = tool_payloads.parse(part.text, self._nesting) if part.text else (None, "")
        gap = part.hidden or gap or ("" if part.text else "content_off")
        if entry.run and (recorded := entry.run.tool.arguments) is not None and (gap or recorded != part.text):
            ran, its_gap = tool_payloads.run_arguments(recorded, self._nesting) if recorded else ({}, "")
            if gap or not part.text:
                arguments, gap = (arguments, gap) if its_gap and part.text else (ran, its_gap)
            elif type(arguments) is dict and not its_gap and ran != arguments:
                ran = arguments | ran if entry.run.tool.some_arguments else ran
                arguments, entry.edited = arguments_run(arguments, ran), True
        if arguments is None:
            return (None if gap else {}), gap
        return (arguments if type(arguments) in (dict, str) else part.text), gap

    def _write_result(self, entry: Entry, call: Step) -> bool:
        result, run, answer = entry.result, entry.run, entry.answer
        if result is None and run is None:
            return False
        content, failed, gap = None, False, "content_off"
        if result is not None:
            content, failed, gap = tool_payloads.result(result.text, self._nesting)
            failed, gap = failed or result.error, result.hidden or gap
        if run is not None:
            if gap and run.tool.result is not None:
                fuller = tool_payloads.result(run.tool.result, self._nesting)
                if not (fuller[2] and content):
                    content, failed, gap = fuller[0], failed or fuller[1], fuller[2]
            elif result is None and run.tool.error and run.tool.arguments is not None:
                gap = ""  # a failure has no result to record
            step = Step("tool", "responds", call.target, content, None, failed or run.tool.error)
            self._add(step, run.seen, run.place.top, min(run.seen.end, entry.until), gap)
        else:
            step = Step("tool", "responds", call.target, None if gap and not content else content, None, failed)
            if answer is None:
                self._add(step, entry.seen, entry.top, entry.order, gap)
            else:
                self._add(step, answer.seen, answer.place.top, min(answer.start, _next_turn(entry)), gap)
        step.key, step.call, step.tool = f"{call.key}.result", call.key, call.tool
        step.error = step.error or call.status in ("refused", "blocked")
        if call.status == "blocked":
            step.status = "blocked"
        return True

    def _write_handoff(self, entry: Entry, status: Status) -> None:
        arguments = self._arguments(entry)[0] if entry.part.name else None
        if type(arguments) is dict and (key := target_key(entry.part.name, arguments)):
            del arguments[key]
        step = Step("assistant", "hands_off", entry.target or None, None, arguments or None, tool=entry.part.name)
        step.status = status
        self._add_call(step, entry, "" if entry.target else "content_off")

    def _write_orphan(self, entry: Entry) -> None:
        part = entry.part
        step = None
        if entry.target is None:  # the made-up result of a hand-off is no step
            content, failed, gap = tool_payloads.result(part.text, self._nesting)
            step = Step("tool", "responds", part.name or None, content, None, failed or part.error)
            step.key = self._keys.of_message("tool", part.text)
            self._add(step, entry.seen, entry.top, entry.order, part.hidden or gap)
        self.gaps.append(TimedGap("orphan_result", CALLS, 0, 0 if step else entry.order, step=step))

    def state(self, stated: list[tuple[Observation, Stated, str]]) -> None:
        """Adds stated steps, each with its `Place.top`. One that the telemetry shows as well replaces that step."""
        shown: dict[tuple[str, ...], list[int]] = defaultdict(list)
        for at, step in reversed(list(enumerate(self.steps))):
            shown[_identity(step)].append(at)
        extra = StepWriter({}, self._nesting)
        for seen, fact, top in sorted(stated, key=lambda item: (item[0].start, item[0].span_id, item[0].log_id)):
            content, gap = self._stated_value(fact.content, fact.actor == "tool")
            arguments, other_gap = self._stated_value(fact.arguments, False)
            step = Step(fact.actor, fact.action, fact.target, content, arguments, stated=True, trace_id=seen.trace_id)
            if twins := shown.get(_identity(step)):
                twin = self.steps[twins.pop()]
                twin.action, twin.target, twin.stated = step.action, step.target or twin.target, True
                twin.content = twin.content if content is None else content
                twin.arguments = twin.arguments if arguments is None else arguments
            else:
                step.key = self._keys.of_message(fact.actor, f"{fact.action} {fact.target} {seen.span_id}")
                step.status = "ran" if fact.action in ("calls", "hands_off") else ""
                extra._add(step, seen, top, seen.start, gap or other_gap)
        merged = [*zip(extra.orders, extra.steps, strict=True), *zip(self.orders, self.steps, strict=True)]
        merged.sort(key=lambda pair: pair[0])
        self.orders, self.steps = [order for order, _ in merged], [step for _, step in merged]
        self.gaps += extra.gaps

    def _stated_value(self, text: str | None, scalars: bool) -> tuple[Any, str]:
        if text is not None and (scalars or text[:1] in ("{", "[") or text in REDACTED):
            return tool_payloads.parse(text, self._nesting)
        return text, ""


def _names(entry: Entry) -> tuple[str | None, str]:
    """The name of a call's tool, and another if it ran under one."""
    name = entry.part.name
    if entry.run is None:
        return name or None, ""
    tool = entry.run.tool
    if tool.plugin and name.startswith(f"{tool.plugin}-"):
        return name[len(tool.plugin) + 1 :], name
    return name or None, "" if tool.name == name else tool.name


def _next_turn(entry: Entry) -> int:
    """A result that only the next trace shows still came before that trace's own steps."""
    answer = entry.answer
    if answer is None or answer.seen is entry.seen:
        return entry.order
    return answer.start if answer.seen.trace_id == entry.seen.trace_id else answer.opened


def _identity(step: Step) -> tuple[str, ...]:
    if step.actor == "tool" or step.action in ("calls", "hands_off"):
        return step.trace_id, step.actor, step.action, fold(step.target or "")
    return step.trace_id, step.actor, str(step.content).strip()
