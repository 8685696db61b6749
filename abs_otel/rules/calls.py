"""Whether a call had the right arguments: `with`, `with_only` and the `tool_call` rule."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from abs_otel.conversation.model import Step
from abs_otel.names import fold
from abs_otel.rules.counting import doubt
from abs_otel.rules.excuses import walked_away
from abs_otel.rules.findings import Finding, failed, passed, undecided
from abs_otel.rules.observed import Observed
from abs_otel.rules.places import Places
from abs_otel.rules.selectors import Pick
from abs_otel.rules.trace import Trace, clip
from abs_otel.rules.values import Variable, bare, equal, is_whole_placeholder
from abs_otel.spec.variables import as_text, same, substitute


class Call(NamedTuple):
    pick: Pick
    arguments: Mapping[str, Any]
    only: bool  # no other argument is allowed
    own: bool  # it is the behavior's own call, with its arguments


def argument_fault(
    wanted: Mapping[str, Any], only: bool, step: Step, values: Mapping[str, str] | None = None
) -> str | None:
    """With observed `values`, keys compare as names do, and a placeholder is equal to its value in any spelling."""
    if not wanted:
        return None
    if not isinstance(step.arguments, dict | None) or (step.partial and values is None):
        return "its arguments could not be read"
    name = str if values is None else fold
    given = {name(str(key)): value for key, value in (step.arguments or {}).items()}
    for key, value in wanted.items():
        if name(key) not in given:
            return f"it has no `{key}`"
        if not _is(value, given[name(key)], values or {}):
            return f"`{key}` should be {clip(_json(substitute(value, values or {}, partial=True)))}"
    extra = sorted(given.keys() - set(map(name, wanted))) if only else []
    return f"`{clip(extra[0])}` is not allowed" if extra else None


def _is(wanted: Any, given: Any, values: Mapping[str, str]) -> bool:
    if not values:
        return same(wanted, given)
    if isinstance(wanted, dict) and isinstance(given, dict):
        return wanted.keys() == given.keys() and all(_is(item, given[key], values) for key, item in wanted.items())
    if isinstance(wanted, list) and isinstance(given, list):
        return len(wanted) == len(given) and all(_is(*pair, values) for pair in zip(wanted, given, strict=True))
    filled = substitute(wanted, values, partial=True)
    return equal(bare(filled), bare(given)) if is_whole_placeholder(wanted) else same(filled, given)


def _json(value: Any) -> str:
    return f'"{value}"' if isinstance(value, str) else as_text(value)


def tool_call(call: Call, variables: list[Variable], places: Places, n: int | None, trace: Trace) -> Finding:
    span = _span(places, n, trace) if trace.scripted else range(len(trace.steps))
    found = [index for index, _ in call.pick.scan(trace, span.start, wanted=True) if index in span]
    expected = f"Expected `{call.pick.words}`"
    if not found:
        return doubt(call.pick, trace, None) or _never_called(call, expected, places, n, trace)
    observed = Observed(variables, trace, found[-1])
    if unknown := observed.hidden() or observed.lacking():
        return unknown
    faults: dict[int, str | None] = {}
    for index in found:
        step = trace.steps[index]
        if step.partial and call.arguments:
            continue
        tries = [None] if trace.scripted else observed.bindings(index)
        each = [argument_fault(call.arguments, call.only, step, values) for values in tries]
        faults[index] = each[0] if all(each) else None
        if faults[index] is not None:
            continue
        if trace.scripted and call.own and n is not None and places.align(trace)[n] is None:
            return failed(f"{expected} at this point, but it came out of order: {trace.told(index)}.", index)
        return passed(f"`{call.pick.words}` came as expected ({trace.place(index)}).", index)
    unread = next((index for index in found if index not in faults), None)
    if unread is not None and trace.scripted:
        return failed(f"{expected} with certain arguments, but they were not recorded ({trace.place(unread)}).", unread)
    reason = f"{expected} with other arguments: {trace.told(found[-1])}, but {faults.get(found[-1])}."
    return doubt(call.pick, trace, unread) or failed(reason, found[-1])


def _span(places: Places, n: int | None, trace: Trace) -> range:
    """In a scripted run, a call's own turn; for a rule on any other behavior, the trace so far."""
    if n is None:
        return range(len(trace.steps))
    aligned = places.align(trace)
    users = [(m, at) for m, at in enumerate(aligned) if at is not None and places.behaviors[m].actor == "user"]
    start = max((at for m, at in users if m < n), default=0) if places.picks[n].is_call else 0
    return range(start, min((at for m, at in users if m > n), default=len(trace.steps)))


def _never_called(call: Call, expected: str, places: Places, n: int | None, trace: Trace) -> Finding:
    if n is not None and not trace.scripted:
        behavior = places.behaviors[n]
        place = None if places.picks[n].is_call else places.place(n, trace)
        if isinstance(place, Finding):
            return place
        if place is None and (behavior.optional or behavior.requires):
            return undecided("not_reached", f"`{call.pick.words}` is optional, and did not happen.")
    ending, evidence = trace.ending()
    return walked_away(trace, call.pick) or failed(f"{expected}, but it never came. {ending}", *evidence)
