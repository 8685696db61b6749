"""`sequence`: the selectors match in order, with anything in between."""

from collections.abc import Sequence
from functools import partial

from abs_otel.language.certainty import MAYBE, YES
from abs_otel.rules.common.conversation_view import Check, ConversationView
from abs_otel.rules.common.finding import Finding, failed, passed, undecided
from abs_otel.rules.common.inconclusive import abandoned, already_supplied, may_have_happened
from abs_otel.rules.common.session_variables import Answers
from abs_otel.rules.common.session_view import RuleContext
from abs_otel.select import CompiledSelector
from abs_otel.spec import rules


def build(rule: rules.Sequence, context: RuleContext) -> Check:
    return partial(in_order, list(map(context.session.selector, rule.order)), context.session.answers)


def in_order(order: Sequence[CompiledSelector], answers: Answers, view: ConversationView) -> Finding:
    certain: list[int] = []
    done = _done_in_history(order, view) if view.conversation.context else 0
    for selector in order[done:]:
        index = selector.first(view, certain[-1] + 1 if certain else 0, YES)
        if index is None:
            break
        certain.append(index)
    else:
        return passed("The steps came in the expected order.", *certain)
    cursors = _possible(order, view)
    if len(cursors) == len(order):
        stuck = order[done + len(certain)]
        doubts = (_uncertain(selector, view, start) for selector, start in zip(order, [0, *cursors], strict=False))
        return next(filter(None, doubts), undecided("unclear", f"It is unclear whether `{stuck.words}` happened."))
    return _needless_question(order, answers, view) or _broken_sequence(order, cursors, view)


def _done_in_history(order: Sequence[CompiledSelector], view: ConversationView) -> int:
    cursor = 0
    for done, selector in enumerate(order):
        if (index := selector.first(view.history, cursor, YES)) is None:
            return done
        cursor = index + 1
    return len(order)


def _possible(order: Sequence[CompiledSelector], view: ConversationView) -> list[int]:
    """Gives each selector the earliest step, seen or hidden, that it may be; for each, where the next can start."""
    cursors: list[int] = []
    for selector in order:
        cursor = cursors[-1] if cursors else 0
        positions = [max(cursor, gap.start) for gap in view.gaps_for(selector) if gap.end >= cursor]
        if view.cannot_show(selector):
            positions.append(cursor)
        if (index := selector.first(view, cursor, MAYBE)) is not None:
            positions.append(index + 1)
        if not positions:
            break
        cursors.append(min(positions))
    return cursors


def _uncertain(selector: CompiledSelector, view: ConversationView, start: int) -> Finding | None:
    index, fit = next(selector.scan(view, start, wanted=True), (None, MAYBE))
    return may_have_happened(selector, view, None, start, index) or (
        None if fit == YES else may_have_happened(selector, view, index, start)
    )


def _needless_question(order: Sequence[CompiledSelector], answers: Answers, view: ConversationView) -> Finding | None:
    """Inconclusive, if the sequence holds without the questions that had been answered already."""
    if not answers:
        return None
    rest: list[CompiledSelector] = []
    undecidable, dropped = None, False
    for position, selector in enumerate(order):
        if dropped and selector.actor == "user":
            dropped = False  # the answer goes with its question
            continue
        call = next((later for later in order[position + 1 :] if later.is_call), None)
        before = call.first(view, 0, MAYBE) if call else None
        found = already_supplied(view, selector, answers, len(view.steps) if before is None else before)
        undecidable, dropped = found or undecidable, found is not None
        if not dropped:
            rest.append(selector)
    if undecidable is None:
        return None
    cursors = _possible(rest, view)
    return undecidable if len(cursors) == len(rest) else _broken_sequence(rest, cursors, view)


def _broken_sequence(order: Sequence[CompiledSelector], cursors: list[int], view: ConversationView) -> Finding:
    done = len(cursors)
    stuck, cursor = order[done], cursors[-1] if cursors else 0
    expected = f"Expected {', then '.join(f'`{selector.words}`' for selector in order)}."
    missing = f"No `{stuck.words}` came" + (f" after `{order[done - 1].words}`" if done else "")
    early = _out_of_order(order, cursors, view)
    if early is not None:
        return failed(f"{expected} {missing}; {'earlier' if early < cursor else 'yet'} {view.describe(early)}.", early)
    return abandoned(view, stuck) or view.failed_by_the_end(f"{expected} {missing}.")


def _out_of_order(order: Sequence[CompiledSelector], cursors: list[int], view: ConversationView) -> int | None:
    """The first call or hand-off that the sequence still waits for, and that has happened all the same."""
    done = list(zip(order, cursors, strict=False))
    early = []
    for selector in order[len(cursors) :]:
        for index, fit in selector.scan(view, wanted=True) if selector.is_call else ():
            if not view.applies(index):
                continue
            # A step that an earlier selector took, or a retry of it, is where it should be.
            if fit == YES and not any(index >= end - 1 and prior.fit(view, index, wanted=True) for prior, end in done):
                early.append(index)
                break
    return min(early, default=None)
