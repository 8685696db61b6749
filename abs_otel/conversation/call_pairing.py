"""Gives each tool run to the call that requested it. A run that nothing requested is a call of its own."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from operator import attrgetter

from msgspec.structs import replace

from abs_otel.conversation.handoffs import Handoffs
from abs_otel.conversation.tool_runs import same_arguments, similar
from abs_otel.conversation.working_types import Entry, Inference, Run
from abs_otel.denial import MARK
from abs_otel.dialects import blocked_calls
from abs_otel.dialects.common.observations import CALL, RESULT, Part
from abs_otel.names import fold

CHOICES = 32  # at each end of the waiting calls, which keeps the work linear


def pair(calls: list[Entry], runs: list[Run], inferences: list[Inference], handoffs: Handoffs) -> list[Entry]:
    """Returns the new entries, in time order."""
    denials = [run for run in runs if is_denial(run)]
    if not denials:
        return _pair(calls, runs, inferences, handoffs)
    new = _pair(calls, [run for run in runs if not is_denial(run)], inferences, handoffs)
    starts = [inference.start for inference in inferences]
    for denial in denials:
        entry = _denied_call(denial, [*calls, *new], starts)
        if entry is None:
            new.append(_own_entry(denial, None, inferences, starts, handoffs))
        elif entry.run is None:
            _attach(entry, denial, handoffs)
        else:  # the framework has a span of its own for the call
            entry.run.tool = replace(entry.run.tool, denial=denial.tool.denial)
    return sorted(new, key=attrgetter("order"))


def is_denial(run: Run) -> bool:
    return run.seen.convention == blocked_calls.DIALECT.name


def _denied_call(denial: Run, entries: list[Entry], starts: list[int]) -> Entry | None:
    """The call with its ID that is nearest in time. Failing that, one of its name in the same reply."""
    time, stretch = denial.seen.start, bisect_right(starts, denial.seen.start)

    def moment(entry: Entry) -> int:
        return entry.run.seen.start if entry.run else entry.since or entry.order

    def ids(entry: Entry) -> set[str]:
        return {entry.part.id, entry.run.tool.id if entry.run else ""} - {""}

    named = [each for each in entries if not each.part.name or similar(each.part.name, denial.tool.name)]
    if fits := [each for each in named if denial.tool.id in ids(each)]:
        return min(fits, key=lambda each: abs(moment(each) - time))
    siblings = [each for each in named if bisect_right(starts, moment(each)) == stretch]
    fits = [each for each in siblings if not (each.run and each.run.tool.denial) and not _has_result(each)]
    asked, position = [each for each in siblings if each.requested], denial.tool.position
    if 0 < position <= len(asked) and any(each is asked[position - 1] for each in fits):
        return asked[position - 1]
    return min(fits, key=lambda each: abs(moment(each) - time), default=None)


def _has_result(entry: Entry) -> bool:
    """Other than a denial."""
    results = entry.run and entry.run.tool.result, entry.result and not entry.result.hidden and entry.result.text
    return any(text and MARK not in text for text in results)


def _pair(calls: list[Entry], runs: list[Run], inferences: list[Inference], handoffs: Handoffs) -> list[Entry]:
    calls.sort(key=attrgetter("since"))
    by_id: dict[str, list[Entry]] = defaultdict(list)
    for entry in calls:
        by_id[entry.part.id].append(entry)
    starts = [inference.start for inference in inferences]
    # IDs first, so that no run takes by its name a call that is another's by its ID.
    left = [run for run in runs if not (run.tool.id and _by_id(by_id.get(run.tool.id, []), run, starts, handoffs))]
    unrequested: list[Entry] = []
    waiting: list[Entry] = []
    upcoming = [entry for entry in reversed(calls) if entry.run is None]
    last: Entry | None = None
    for run in left:
        start = run.seen.start
        while upcoming and upcoming[-1].since <= start:
            waiting.append(upcoming.pop())
        if len(waiting) > 2 * CHOICES:
            choices = waiting[:CHOICES] + waiting[-CHOICES:]
            waiting[:CHOICES] = [e for e in waiting[:CHOICES] if e.run is None and e.until >= start]
        else:
            choices = waiting = [entry for entry in waiting if entry.run is None and entry.until >= start]
        # A log record is written after its call began, and another service's clock may be behind.
        early = [e for e in upcoming[:-5:-1] if e.seen.log_id or e.seen.service != run.seen.service]
        choices = [e for e in choices + early if e.run is None and e.until >= start and _may_pair(e, run)]
        if found := _by_target(choices, run) if run.tool.is_handoff else _by_name(choices, run):
            _attach(last := found, run, handoffs)
        elif last and last.run and _is_retry(last.run, run, starts):
            _attach(last, run, handoffs)
        elif not run.tool.is_handoff or not _repeats_handoff(run, runs, starts, handoffs):
            unrequested.append(_own_entry(run, unrequested[-1] if unrequested else None, inferences, starts, handoffs))
    return [entry for entry in unrequested if not _pair_ahead(entry, calls, starts, handoffs)]


def _is_same_call(name: str, arguments: str | None, run: Run) -> bool:
    return fold(name) == fold(run.tool.name) and bool(same_arguments(arguments, run.tool.arguments))


def _is_retry(failed: Run, run: Run, starts: list[int]) -> bool:
    """Whether the framework tried again by itself, with no model call between."""
    together = bisect_right(starts, failed.seen.start) == bisect_right(starts, run.seen.start)
    return failed.tool.error and together and _is_same_call(failed.tool.name, failed.tool.arguments, run)


def _pair_ahead(own: Entry, calls: list[Entry], starts: list[int], handoffs: Handoffs) -> bool:
    """Gives a run to the very same call of the next reply, which has none: one service's hosts have clocks too."""
    run, following = own.run, bisect_right(starts, own.order)
    if run is None or following == len(starts):
        return False
    at = bisect_left(calls, starts[following], key=attrgetter("since"))
    for entry in calls[at : at + CHOICES]:
        free = entry.run is None and entry.since == starts[following] and entry.seen.trace_id == run.seen.trace_id
        if free and _may_pair(entry, run) and _is_same_call(entry.part.name, entry.part.text, run):
            _attach(entry, run, handoffs)
            return True
    return False


def _may_pair(entry: Entry, run: Run) -> bool:
    """Inner work pairs within its own tool, unless spans that would say whose it is have yet to arrive."""
    if entry.owner == run.owner:
        return True
    if not entry.owner:
        return entry.top != run.place.top or not entry.requested
    return entry.top != run.place.top and not run.owns


def _by_id(candidates: list[Entry], run: Run, starts: list[int], handoffs: Handoffs) -> bool:
    tool, start = run.tool, run.seen.start
    if len(candidates) > 1:  # IDs repeat: the nearest reply before the run has the one
        at = bisect_right(candidates, start, key=attrgetter("since"))
        near = candidates[max(at - CHOICES, 0) : at]
        if len(candidates) > CHOICES and not candidates[0].requested:
            near = [*near, *(entry for entry in candidates[:at] if entry.run is None and not entry.requested)]
        free = [entry for entry in near if entry.run is None and entry.until >= start and _may_pair(entry, run)]
        found = _by_name(free, run)
    else:
        found = candidates[0] if candidates and _may_pair(candidates[0], run) else None
        if found and found.part.name and tool.name and not similar(found.part.name, tool.name):
            # A function may be offered under another name, but another turn may also have used this ID.
            near_in_time = found.since <= start <= found.until or found.seen.service != run.seen.service
            found = found if found.requested and near_in_time else None
        if found and found.run is not None:
            # The framework tried again by itself, if no model call came between.
            if bisect_right(starts, found.run.seen.start) != bisect_right(starts, start):
                return False
            if tool.name and not similar(found.run.tool.name, tool.name):
                return False
    if found:
        _attach(found, run, handoffs)
    return found is not None


def _by_name(choices: list[Entry], run: Run) -> Entry | None:
    tool = run.tool
    name = fold(tool.name)
    fits = [entry for entry in choices if fold(entry.part.name) == name]
    if not fits:
        fits = [entry for entry in choices if similar(entry.part.name, tool.name)]
    if not fits:  # a function that is offered under another name
        for entry in choices:
            if entry.requested and entry.target is None and entry.seen.trace_id == run.seen.trace_id:
                same = same_arguments(entry.part.text, tool.arguments)
                if (same and entry.part.text != "{}") or ((tool.relay or not tool.name) and same is None):
                    fits.append(entry)
    if len(fits) < 2:
        return fits[0] if fits else None
    latest = max((entry.since for entry in fits if entry.since <= run.seen.start), default=fits[0].since)
    fits = [entry for entry in fits if entry.since == latest]
    return next((entry for entry in fits if same_arguments(entry.part.text, tool.arguments)), fits[0])


def _by_target(choices: list[Entry], run: Run) -> Entry | None:
    """The call behind a hand-off span, which names no tool."""
    target = run.tool.target or ""
    named = fold(target)
    for entry in reversed(choices):
        if entry.target and fold(entry.target) == named:
            return entry
    for entry in reversed(choices):
        beside = entry.requested and (entry.seen.trace_id, entry.seen.parent_id) == (
            run.seen.trace_id,
            run.seen.parent_id,
        )
        told = target and entry.result and target in entry.result.text and len(entry.result.text) < len(target) + 40
        if told or (beside and entry.target is not None):
            return entry
    # A hand-off tool with a name of its own is the one call of its reply that did not run.
    if len(choices) == 1 and choices[0].requested and choices[0].seen.parent_id == run.seen.parent_id:
        return choices[0]
    return None


def _repeats_handoff(run: Run, runs: list[Run], starts: list[int], handoffs: Handoffs) -> bool:
    """Whether another span has shown this hand-off since the last model call."""
    target, stretch = fold(run.tool.target or ""), bisect_right(starts, run.seen.start)
    at = bisect_right(runs, run.seen.start, key=lambda other: other.seen.start)
    for other in reversed(runs[max(at - 8, 0) : at]):
        if other is run or (other.tool.is_handoff and (other.seen.start, other.seen.span_id) > _moment(run)):
            continue
        if other.seen.trace_id != run.seen.trace_id or bisect_right(starts, other.seen.start) != stretch:
            return False
        shown = handoffs.target(other.tool.name, other.tool.arguments, other.tool.target)
        if shown is not None:
            return not target or fold(shown) in (target, "")
    return False


def _moment(run: Run) -> tuple[int, str]:
    return run.seen.start, run.seen.span_id


def _attach(entry: Entry, run: Run, handoffs: Handoffs) -> None:
    tool = run.tool
    entry.run = run
    if entry.part.kind == RESULT:  # it lacked its call until now
        entry.result, entry.part = entry.part, Part(CALL, "", entry.part.id, tool.name, hidden="content_off")
        entry.target = handoffs.target(tool.name, tool.arguments, tool.target)
    elif tool.target is not None or entry.target == "":
        entry.target = handoffs.target(entry.part.name, tool.arguments, tool.target)
    if tool.handoff and entry.target is None:
        entry.target = ""


def _own_entry(
    run: Run, last: Entry | None, inferences: list[Inference], starts: list[int], handoffs: Handoffs
) -> Entry:
    tool, seen = run.tool, run.seen
    part = Part(CALL, "", tool.id, tool.name, hidden="content_off")
    entry = Entry(part, seen, run.place.top, seen.start, -1, owner=run.owner, run=run)
    entry.target = "" if tool.handoff else handoffs.target(tool.name, tool.arguments, tool.target)
    if last and last.run:
        # Runs are one reply's if they overlap, or follow one model call whose calls do not show.
        at = bisect_right(starts, seen.start)
        unseen = at and starts[at - 1] <= last.order and inferences[at - 1].call.hides_calls
        together = last.seen.trace_id == seen.trace_id and (unseen or seen.start < last.run.seen.end)
        entry.reply = last.reply if together else last.reply - 1
    return entry
