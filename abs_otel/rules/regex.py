"""`regex`: `pattern` is found in the content."""

import re
from collections.abc import Mapping

from abs_otel.model import Step
from abs_otel.rules.common.content_check import content_check
from abs_otel.rules.common.conversation_view import Check
from abs_otel.rules.common.session_view import RuleContext
from abs_otel.select.step_content import clip, text_of
from abs_otel.spec import rules, user_patterns
from abs_otel.spec.variables import substitute


def build(rule: rules.Regex, context: RuleContext) -> Check:
    pattern = context.session.template(rule.pattern)

    def test(step: Step, values: Mapping[str, str]) -> tuple[bool, str]:
        # An observed value is a stranger's text, never a pattern.
        escaped = {name: re.escape(user_patterns.encodable(value[:200])) for name, value in values.items()}
        wanted = substitute(pattern, escaped, partial=True)
        return user_patterns.search(wanted, text_of(step)), f"to match /{clip(wanted)}/"

    return content_check(test, pattern, context, pattern)
