"""The verdicts for a conversation's steps."""

from abs_otel.rules.guards import Guard, Guards
from abs_otel.rules.questions import Answer, Ask, Question
from abs_otel.rules.verdict import Verdict

__all__ = ["Answer", "Ask", "Guard", "Guards", "Question", "Verdict"]
