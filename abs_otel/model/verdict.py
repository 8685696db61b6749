"""What a rule says of a conversation."""

from typing import Literal

from msgspec import Struct

from abs_otel.model.conversation import Step
from abs_otel.model.match import MatchedBy

Outcome = Literal["pending", "pass", "fail", "inconclusive"]

Wait = Literal["nothing", "ancestors", "settle", "close"]
"""What must come before a failure may be declared: nothing; the ancestors of the offending span, or else its trace
going quiet; that trace going quiet; the end of the conversation. Other outcomes always wait for the end."""


class Verdict(Struct, omit_defaults=True, gc=False):
    """Rules judge as if the conversation ended now, and never say `pending`; the engine does, until `wait` is over."""

    session: str
    matched_by: MatchedBy
    rule: str
    type: str
    verdict: Outcome
    reason: str  # a sentence for people
    code: str = ""  # why it is inconclusive: gap, abandoned, already_supplied, ambiguous, topic_changed, no_value...
    evidence: tuple[int, ...] = ()  # indexes of steps; on a failure the offending ones, earliest first
    variable: str | None = None
    wait: Wait = "close"
    applied: bool = True  # false where the conversation had nothing for the rule to check; rates leave those out
    enforceable: bool = False  # it is a failure of a guard that a gate can enforce

    def would_block(self, steps: list[Step]) -> list[int]:
        """The calls among the evidence, which a gate would have denied. A match by similarity never blocks."""
        if not self.enforceable or self.verdict != "fail" or self.matched_by == "similarity":
            return []
        return [n for n in self.evidence if steps[n].action in ("calls", "hands_off") and not steps[n].stated]

    @property
    def counts_in_rates(self) -> bool:
        """Scripted runs break rules on purpose."""
        return self.verdict in ("pass", "fail") and self.applied and self.matched_by != "run"

    @property
    def standing(self) -> str:
        return standing(self.verdict, self.applied)


def standing(outcome: str, applied: bool) -> str:
    """An outcome as people are shown it: a pass with nothing to check is `not_applied`."""
    return "not_applied" if outcome == "pass" and not applied else outcome
