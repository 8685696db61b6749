"""Why a step that seems to be missing, or to be there, decides nothing. Each reason has its code in the verdict."""

from abs_otel.language import verbs
from abs_otel.language.certainty import MAYBE
from abs_otel.rules.common.conversation_view import ConversationView
from abs_otel.rules.common.finding import Finding, undecided
from abs_otel.rules.common.session_variables import Answers
from abs_otel.select import CompiledSelector
from abs_otel.select.step_content import text_of
from abs_otel.spec.sessions import COMMUNICATION


def may_have_happened(
    selector: CompiledSelector,
    view: ConversationView,
    possible: int | None,
    start: int = 0,
    end: int | None = None,
    despite: tuple[str, ...] = (),
) -> Finding | None:
    """Why it cannot be said that no step fits."""
    if possible is not None:
        return unclear(selector, view, possible)
    for gap in view.gaps_for(selector):
        if gap.end >= start and (end is None or gap.start <= end) and gap.kind not in despite:
            return undecided("gap", f"`{selector.words}` may have happened unseen. {gap.detail}")
    if view.cannot_show(selector):
        reason = (
            f"Only a span with abs.actor and abs.action can show `{selector.words}`, and this conversation has none."
        )
        return undecided("not_stated", reason)
    return None


def unclear(selector: CompiledSelector, view: ConversationView, index: int) -> Finding:
    if view.steps[index].partial:
        reason = f"A step may be `{selector.words}`, but it was not recorded in full ({view.where(index)})."
        return undecided("gap", reason, index)
    return undecided("unclear", f"It is unclear whether this is `{selector.words}`: {view.describe(index)}.", index)


def too_few(selector: CompiledSelector, answers: Answers, view: ConversationView, reason: str) -> Finding:
    """A failure for a step that never came, unless the agent had no chance or no need."""
    undecidable = abandoned(view, selector) or already_supplied(view, selector, answers, len(view.steps))
    return undecidable or view.failed_by_the_end(reason)


def abandoned(view: ConversationView, wanted: CompiledSelector) -> Finding | None:
    """The conversation stops where it was the user's turn."""
    return view.benefit_of_doubt(_users_turn(view, wanted))


def _users_turn(view: ConversationView, wanted: CompiledSelector) -> Finding | None:
    last = len(view.steps) - 1
    if view.left:
        return undecided("abandoned", f"The user moved on before `{wanted.words}`.")
    if gap := view.hiding(frozenset(("assistant",)), last + 1):
        return undecided("gap", f"No `{wanted.words}`, but the user may have left a question unanswered. {gap.detail}")
    step = view.steps[last] if view.steps else None
    if step is not None and _is_unfinished(view):
        reason = f"No `{wanted.words}` so far, but the last turn had not ended: {view.describe(last)}."
        return undecided("unfinished", reason, last)
    if step is None or step.actor != "assistant" or step.action not in COMMUNICATION:
        return None
    if step.partial:
        reason = f"No `{wanted.words}`, but the last message was not recorded in full, and may be a question."
        return undecided("gap", reason, last)
    if step.action == "asks" or verbs.asks(text_of(step)) >= MAYBE:
        reason = f"`{wanted.words}` never came, but it may have been the user's turn: last, {view.describe(last)}."
        return undecided("abandoned", reason, last)
    return None


def _is_unfinished(view: ConversationView) -> bool:
    """A call still waits for its result or its approval, or the span that holds the turn has not ended."""
    last, reply = view.steps[-1], next((step.reply for step in reversed(view.steps) if step.actor != "tool"), 0)
    for step in reversed(view.steps):
        if step.action == "calls" and step.status == "requested" and step.reply == reply:
            return True
        if step.actor != "tool" and (step.action != "calls" or step.reply != reply):
            break
    # Where no turn has its root, the caller is not traced, and an answer is the only sign of the end.
    has_answered = last.actor == "assistant" and last.action != "calls"
    return not last.rooted and (not has_answered or any(step.rooted for step in view.steps))


def already_supplied(
    view: ConversationView, question: CompiledSelector, answers: Answers, before: int
) -> Finding | None:
    """There was nothing to ask: the user had given what one of the session's questions is for."""
    if question.action not in ("asks", "clarifies") or question.actor not in (None, "assistant"):
        return None
    for variables in answers:
        if all(variable.given_by_user(view, before) for variable in variables):
            names = " and ".join(variable.name for variable in variables)
            return undecided("already_supplied", f"The assistant did not ask, but the user had already given {names}.")
    hidden = view.hiding(frozenset(("user",)), 0, before) or view.has_partial_steps
    if answers and hidden:
        return undecided("gap", "The assistant did not ask, but the user may have given the answer unrecorded.")
    return None
