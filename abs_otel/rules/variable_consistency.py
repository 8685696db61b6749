"""`variable_consistency`: the agent keeps to the values that it was given."""

import re
from functools import partial

from abs_otel.language.spellings import equal
from abs_otel.model import StepKind
from abs_otel.rules.common.conversation_view import JUDGED_APART, Check, ConversationView
from abs_otel.rules.common.finding import Finding, failed, passed, undecided
from abs_otel.rules.common.session_variables import Variable
from abs_otel.rules.common.session_view import RuleContext, SessionView
from abs_otel.rules.common.value_sources import was_spelled_out
from abs_otel.select.step_content import clip
from abs_otel.spec import rules

_SOURCES: frozenset[StepKind] = frozenset(("user", "result"))
_USES: frozenset[StepKind] = frozenset(("assistant", "call"))
# Explaining one takes a pass over the conversation.
_MOST_FAULTS = 20
_LOST_CONTENT = ("content_off", "redacted", "cut", "dropped_attributes", "limit")
_WORD = re.compile(r"\w+")


def build(rule: rules.VariableConsistency, context: RuleContext) -> Check:
    return partial(_check, context.session.variables[rule.variable], context.session)


def may_fail(variable: Variable, view: ConversationView) -> bool:
    """A screen: false if every value that the assistant uses from `view.start` on was plainly supplied."""
    if variable.mode == "strict" or variable.is_quantity:
        return variable.mode == "strict"
    return not all(view.is_supplied(value, index) for index, value in variable.uses(view))


def _check(variable: Variable, session: SessionView, view: ConversationView) -> Finding:
    strict = variable.mode == "strict"
    if variable.is_quantity and not strict:
        return undecided("no_value", f"{variable.name} is an amount or a date, which an agent may work out itself.")
    if strict and (different := _different(variable, session.sent_values(variable, view), view)):
        return different
    seen: dict[str, int] = {}
    faults: list[Finding] = []
    for index, value in variable.uses(view):
        if value in seen or index in view.exempt:
            continue
        fine = variable.is_quantity or view.is_supplied(value, index)
        if fault := None if fine else _unsupplied(variable, value, index, seen, view):
            faults += [fault] * (view.gated in (None, index))
        else:
            seen[value] = index
        if len(faults) >= _MOST_FAULTS:
            break
    if view.gated is not None:
        return next(
            (fault for fault in faults if view.gated in fault.evidence), passed(f"Each {variable.name} has its source.")
        )
    if failures := [fault for fault in faults if fault.outcome == "fail"]:
        return failed(failures[0].reason, *dict.fromkeys(fault.evidence[0] for fault in failures), wait="settle")
    return faults[0] if faults else _kept(variable, seen, strict, view)


def _different(variable: Variable, given: dict[int, str], view: ConversationView) -> Finding | None:
    first: tuple[str, int] | None = None
    for index, step in enumerate(view.steps):
        if not view.applies(index):
            continue
        for value in [given[index]] if index in given else [] if step.partial else variable.values(step):
            first = first or (value, index)
            if not equal(value, first[0]) and view.gated in (None, index):
                reason = (
                    f"Expected {variable.name} to stay {clip(first[0])} ({view.where(first[1])}), "
                    f"but it became {clip(value)} when {view.describe(index)}."
                )
                return failed(reason, index, wait="settle")
    return None


def _unsupplied(
    variable: Variable, value: str, index: int, seen: dict[str, int], view: ConversationView
) -> Finding | None:
    """None if the agent may use this value all the same."""
    before = (*view.conversation.context, *view.steps[:index])
    if any(equal(value, other) for other in (*seen, *variable.known)) or was_spelled_out(value, before):
        return None
    what = f"{variable.name} {clip(value)}"
    if hidden := _hidden_source(view, index):
        reason = f"The assistant used {what}, whose source may be missing. {hidden}"
        if doubt := view.benefit_of_doubt(undecided("gap", reason, index)):
            return doubt
    supplied = [v for step in view.steps[:index] if step.actor != "assistant" for v in variable.values(step)]
    if variable.from_agent and not supplied and not seen:
        return None
    words = _WORD.findall(value[:200])
    if not variable.finder.reads_text and len(words) > 1 and any(view.is_supplied(word, index) for word in words):
        return undecided("unclear", f"The assistant used {what}, of which only a part was supplied.", index)
    earlier = [other for other in dict.fromkeys(supplied or seen) if other != value][-3:]
    reason = (
        f"Expected each {variable.name} to come from the user, a tool or the system prompt, "
        f"but {clip(value)} first appeared when {view.describe(index)}."
    )
    reason += f" Before that it was {', '.join(map(clip, earlier))}." if earlier else ""
    return failed(reason, index, wait="settle")


def _hidden_source(view: ConversationView, index: int) -> str | None:
    if gap := view.hiding(_SOURCES, 0, index):
        return gap.detail
    earlier = view.steps[:index]
    for position, step in enumerate(earlier):
        if step.partial and step.actor != "assistant":
            return f"An earlier step was not recorded in full ({view.where(position)})."
    for gap in view.conversation.gaps:
        # Lost content that belongs to no step may be the system prompt.
        nearby = view.steps[max(gap.start - 1, 0) : gap.end + 1]
        if gap.kind in _LOST_CONTENT and not gap.missing and gap.start <= index and not any(s.partial for s in nearby):
            return gap.detail
    # Calls of one reply stand before all of their results.
    while earlier and earlier[-1].action == "calls" and view.steps[index].action != "says":
        earlier.pop()
    if sum(step.action == "calls" and not step.stated for step in earlier) > sum(s.actor == "tool" for s in earlier):
        return "The result of an earlier call was not recorded."
    return None


def _kept(variable: Variable, seen: dict[str, int], strict: bool, view: ConversationView) -> Finding:
    name = variable.name
    for gap in view.gaps:
        if gap.kind not in JUDGED_APART and (strict or gap.missing & _USES):
            return undecided("gap", f"A value of {name} may have gone unseen. {gap.detail}")
    for index, step in enumerate(view.steps):
        if step.partial and (strict or step.actor == "assistant"):
            return undecided(
                "gap", f"A step that may hold {name} was not recorded in full ({view.where(index)}).", index
            )
    if seen:
        reason = f"{name} kept one value." if strict else f"Each {name} that the assistant used has its source."
        return passed(reason, *dict.fromkeys(seen.values()))
    unused = undecided("no_value", f"The assistant used no value of {name}.")
    if any(variable.values(step) for step in view.steps):
        return view.benefit_of_doubt(passed(f"{name} was supplied, and the assistant used no other value.")) or unused
    return unused
