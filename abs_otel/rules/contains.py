"""`contains`: the content holds `value`, in any case."""

from collections.abc import Mapping

from abs_otel.model import Step
from abs_otel.rules.common.content_check import content_check
from abs_otel.rules.common.conversation_view import Check
from abs_otel.rules.common.session_view import RuleContext
from abs_otel.select.step_content import quoted, text_of
from abs_otel.spec import rules
from abs_otel.spec.variables import as_text, substitute


def build(rule: rules.Contains, context: RuleContext) -> Check:
    value = context.session.template(rule.value)

    def test(step: Step, values: Mapping[str, str]) -> tuple[bool, str]:
        wanted = as_text(substitute(value, values, partial=True))
        return wanted.casefold() in text_of(step).casefold(), f"to contain {quoted(wanted)}"

    return content_check(test, value, context, str(value))
