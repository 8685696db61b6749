"""The few types that cross packages."""

from abs_otel.model.conversation import GAP_DETAILS, GAP_KINDS, RELEASE_KEYS, Conversation, Gap, Status, Step, StepKind
from abs_otel.model.match import Match, MatchedBy
from abs_otel.model.verdict import Outcome, Verdict, Wait

__all__ = [
    "GAP_DETAILS",
    "GAP_KINDS",
    "RELEASE_KEYS",
    "Conversation",
    "Gap",
    "Match",
    "MatchedBy",
    "Outcome",
    "Status",
    "Step",
    "StepKind",
    "Verdict",
    "Wait",
]
