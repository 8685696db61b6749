"""`schema`: the content is valid under a JSON Schema."""

from collections.abc import Mapping

from abs_otel.json_text import if_valid
from abs_otel.language.json_content import leaves
from abs_otel.model import Step
from abs_otel.rules.common.content_check import content_check
from abs_otel.rules.common.conversation_view import Check
from abs_otel.rules.common.session_view import RuleContext
from abs_otel.select.step_content import clip, content_of
from abs_otel.spec import rules


def build(rule: rules.Schema, context: RuleContext) -> Check:
    from abs_otel.spec.schema_validator import Validator

    validator = Validator(rule.schema_)

    def test(step: Step, values: Mapping[str, str]) -> tuple[bool, str]:
        fault = validator.fault(if_valid(content_of(step)))
        return fault is None, "to be valid under its schema" + (f" ({clip(fault, 200)})" if fault else "")

    constraints = (str(value) for key, value in leaves(rule.schema_) if key in ("pattern", "minimum", "maximum"))
    return content_check(test, None, context, " ".join(constraints))
