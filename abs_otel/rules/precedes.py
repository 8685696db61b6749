"""`precedes`: no `then` comes before a `first`."""

from functools import partial
from itertools import takewhile

from msgspec.structs import replace

from abs_otel.language.certainty import MAYBE, YES
from abs_otel.model import Wait
from abs_otel.rules.common.conversation_view import Check, ConversationView
from abs_otel.rules.common.finding import Finding, failed, passed
from abs_otel.rules.common.inconclusive import already_supplied, may_have_happened
from abs_otel.rules.common.session_variables import Answers
from abs_otel.rules.common.session_view import RuleContext
from abs_otel.select import CompiledSelector
from abs_otel.spec import rules


def build(rule: rules.Precedes, context: RuleContext) -> Check:
    session = context.session
    return partial(_check, session.selector(rule.first), session.selector(rule.then), session.answers)


def _check(first: CompiledSelector, then: CompiledSelector, answers: Answers, view: ConversationView) -> Finding:
    if view.conversation.context and first.first(view.history, 0, YES) is not None:
        return replace(passed(f"`{first.words}` came in an earlier turn."), applied=any(view.suspects(then)))
    cleared, possibly = first.first(view, 0, YES), first.first(view, 0, MAYBE)
    end = len(view.steps) if cleared is None else cleared
    unanswered = _unanswered(cleared, view)
    last = max(unanswered, default=end)
    suspects = takewhile(lambda found: found[0] <= last, view.suspects(then))
    early = {index: fit for index, fit in suspects if index <= end or index in unanswered}
    certain = [index for index, fit in early.items() if fit == YES]
    if not certain:
        held = passed(f"No `{then.words}` came before `{first.words}`.")
        held.applied = any(view.suspects(then))
        return may_have_happened(then, view, next(iter(early), None), view.start, end) or held
    too_soon = unanswered if possibly == cleared else _unanswered(possibly, view)
    offences = [index for index in certain if possibly is None or index <= possibly or index in too_soon]
    undecidable = may_have_happened(first, view, None if offences else possibly, 0, certain[0])
    lack = "before it had answered" if certain[0] > end else "with none so far"
    reason = f"Expected `{first.words}` before any `{then.words}`, but {lack} {view.describe(certain[0])}."
    wait: Wait = "close" if all(view.steps[index].may_be_choice for index in offences) else "settle"
    return undecidable or already_supplied(view, first, answers, certain[0]) or failed(reason, *offences, wait=wait)


def _unanswered(index: int | None, view: ConversationView) -> set[int]:
    """For a call or its result, the later calls and hand-offs that the model asked for without having seen it."""
    if index is None:
        return set()
    steps = view.steps
    call = next((call for call, result in view.results.items() if result == index), index)
    if steps[call].action != "calls":
        return set()
    reply, result = steps[call].reply, view.results.get(call)
    found = set()
    for at in range(index + 1, len(steps)):
        step = steps[at]
        if step.action not in ("calls", "hands_off") or step.reply != reply:
            if not reply:
                break
        elif not reply:
            # With the reply unknown, what shows it is a result that comes only after the next call.
            found |= {at} if result is not None and at < result else set()
        # A provider runs its own tools within one reply. A hand-off always stands after the results of its reply.
        elif step.trace_id == steps[call].trace_id and (result is None or at < result or step.action == "hands_off"):
            found.add(at)
    return found
