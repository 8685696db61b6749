"""The verdicts for a conversation's steps: a file for each type of rule, and their table in `compiler`."""

from abs_otel.rules.common.judge_question import Answer, Ask, Question
from abs_otel.rules.common.value_sources import Sources
from abs_otel.rules.guards.screening import Screening
from abs_otel.rules.guards.session_guards import Guard, Guards

__all__ = ["Answer", "Ask", "Guard", "Guards", "Question", "Screening", "Sources"]
