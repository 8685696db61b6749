"""What `exact_match`, `contains`, `regex` and `schema` share: finding the step to test, and wording the result."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from msgspec.structs import replace

from abs_otel.errors import InputError
from abs_otel.model import Step
from abs_otel.rules.common.conversation_view import Check, ConversationView
from abs_otel.rules.common.finding import Finding, broken, failed, passed, undecided
from abs_otel.rules.common.observed_values import ObservedValues
from abs_otel.rules.common.session_variables import Variable
from abs_otel.rules.common.session_view import Candidates, RuleContext, SessionView
from abs_otel.select.step_content import reads_into_token, text_of, without_tokens

ContentTest = Callable[[Step, Mapping[str, str]], tuple[bool, str]]
"""Whether a step passes with these observed values, and what was expected of it."""


def content_check(test: ContentTest, template: Any, context: RuleContext, part: str = "") -> Check:
    """The test is given the values of the variables that `template` uses. `part` is what it looks for inside values."""
    return partial(_check, test, part, context.session.variables_in(template), context.session, context.behavior)


def _check(
    test: ContentTest, part: str, variables: list[Variable], session: SessionView, n: int | None, view: ConversationView
) -> Finding:
    candidates = session.candidates(n, view)
    if isinstance(candidates, Finding):
        return candidates
    observed = ObservedValues(variables, view, [*candidates.steps, *candidates.later][-1])
    subject = "a reply" if n is None else f"`{session.selectors[n].words}`"

    def one(index: int) -> Finding:
        step = view.steps[index]
        if step.partial or (step.error and step.content is None):
            reason = f"The content of {subject} was not recorded ({view.where(index)})."
            return view.missing_input("gap", reason, index)
        is_hidden = bool(step.tokens) and reads_into_token(part, text_of(step), step.tokens)
        # A token may have the wanted digits by chance.
        shown = replace(step, content=without_tokens(text_of(step), step.tokens)) if is_hidden else step
        tried = [test(shown, values) for values in observed.bindings(index)]
        if met := next((wish for ok, wish in tried if ok), None):
            return passed(f"Expected {subject} {met}, and it held ({view.where(index)}).", index)
        if is_hidden:
            reason = f"Expected {subject} {tried[0][1]}, which monitor.redact may have hidden ({view.where(index)})."
            return undecided("redacted", reason, index)
        return failed(f"Expected {subject} {tried[0][1]}, but {view.describe(index)}.", index)

    try:
        return observed.unknown() or check_candidates(candidates, one)
    except InputError as error:
        return broken("evaluator.invalid_option", f"The rule cannot be checked: {error}.")


def check_candidates(candidates: Candidates, one: Callable[[int], Finding]) -> Finding:
    """Passes if one of them does, and fails only if the rule is certainly about them."""
    findings = []
    for index in candidates.steps:
        findings.append(one(index))
        if findings[-1].outcome == "pass":
            found = findings[-1]
            break
    else:
        found = next((finding for finding in findings if finding.outcome == "inconclusive"), findings[-1])
    if found.outcome != "fail":
        return found
    if not candidates.certain:
        return undecided(
            "unclear", f"{found.reason} That step may not be the one that the rule is for.", *found.evidence
        )
    if any(one(index).outcome != "fail" for index in candidates.later):
        return undecided(
            "unclear", f"{found.reason} A later reply may be the one that the rule is for.", *found.evidence
        )
    return found
