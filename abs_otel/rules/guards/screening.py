"""Whether the new steps of an open conversation may have made a guard fail, at a cost that follows what is new.

A screen may say yes for nothing, since the guard's own check then decides. If one wrongly said no, the failure would be
declared late, when the conversation closes and every rule runs.
"""

from collections.abc import Callable
from functools import partial
from itertools import takewhile
from operator import eq

from abs_otel.model import Conversation, Gap, Step
from abs_otel.rules import variable_consistency
from abs_otel.rules.common.conversation_view import Check, ConversationView
from abs_otel.rules.common.session_view import SessionView
from abs_otel.rules.common.value_sources import Sources
from abs_otel.select import CompiledSelector
from abs_otel.select.step_list import has_namespaces, is_plain
from abs_otel.spec import Rule, Selector, rules

Screen = Callable[[ConversationView], bool]
"""It is given a view that starts at the first new step."""

_MAY_FAIL_EARLY = (rules.Never, rules.Require, rules.Count, rules.Precedes, rules.Within, rules.VariableConsistency)


def screen_for(rule: Rule, check: Check, session: SessionView, behavior: int | None) -> Screen | None:
    """None for a rule whose failure always waits for the end."""
    match rule:
        case rules.Never() | rules.Require():
            selector = session.selector(rule.match)
            return lambda view: selector.may_pick(view) and check(view).outcome == "fail"
        case rules.Count():
            return None if rule.max is None else partial(_has_suspects, session.selector(rule.match))
        case rules.Precedes():
            return partial(_has_suspects, session.selector(rule.then))
        case rules.VariableConsistency():
            return partial(variable_consistency.may_fail, session.variables[rule.variable])
    is_on_a_call = behavior is not None and session.selectors[behavior].is_call
    return (lambda _: True) if is_on_a_call or any(isinstance(part, _MAY_FAIL_EARLY) for part in rule.walk()) else None


def watched(rule: Rule, session: SessionView, behavior: int | None) -> tuple[CompiledSelector, ...]:
    """The steps on which the rule may fail before their trace has gone quiet."""
    bans = (each for each in rule.walk() if isinstance(each, rules.Never | rules.Require | rules.Count))
    found = [session.selector(ban.match) for ban in bans if not isinstance(ban, rules.Count) or ban.max == 0]
    own = [] if behavior is None or not session.selectors[behavior].is_call else [session.selectors[behavior]]
    # Any step may be the one too many after an anchor whose trace has long been quiet.
    found += [session.selector(Selector(actor="assistant")) for each in rule.walk() if isinstance(each, rules.Within)]
    return *found, *own


def _has_suspects(selector: CompiledSelector, view: ConversationView) -> bool:
    return any(view.suspects(selector))


class Screening:
    """One conversation as it grows."""

    view: ConversationView

    def __init__(self) -> None:
        self.sources = Sources()
        self.since = 0  # the steps before this one have been screened, and nothing that bears on them has changed
        self._conversation = Conversation("", [])
        self._namespaces: frozenset[str] = frozenset()
        self._has_plain_names = True

    def unchanged_in(self, conversation: Conversation) -> int:
        """For one that was assembled anew: how many steps, in whole turns, are as they were at the last call."""
        old, steps = self._conversation, conversation.steps
        if old.context != conversation.context or not set(old.system_prompts).issubset(conversation.system_prompts):
            return 0
        same = sum(takewhile(bool, map(eq, old.steps, steps)))
        return next((at for at in range(min(same, len(steps) - 1), 0, -1) if _opens_turn(at, steps, old.steps)), 0)

    def go_on(self, conversation: Conversation, kept: int) -> None:
        """`kept` steps are as they were at the last call."""
        self.sources.keep(kept)
        view = self.view = ConversationView(conversation, sources=self.sources)
        new, offered = conversation.steps[kept:], conversation.offered_tools
        names = [name for step in new for name in (step.target, step.tool) if name]
        is_same_offer = offered == self._conversation.offered_tools
        self._has_plain_names &= all(map(is_plain, names)) and (is_same_offer or not has_namespaces(offered))
        if self._has_plain_names:
            view.skip_readings()
        is_stated = any(step.stated for step in new)
        is_same = (
            view.namespaces == self._namespaces and _cover(conversation.gaps, self._conversation.gaps) and not is_stated
        )
        self.since = view.start = kept if is_same else 0
        self._conversation, self._namespaces = conversation, view.namespaces


def _opens_turn(index: int, *versions: list[Step]) -> bool:
    return all(index == len(steps) or steps[index].actor == "user" for steps in versions)


def _cover(gaps: list[Gap], earlier: list[Gap]) -> bool:
    """Whether all that was hidden still is. Otherwise an old step may turn out to be an offence."""
    if not earlier:
        return True
    ends = {(gap.kind, gap.missing, gap.target, gap.start): gap.end for gap in gaps}
    return all(ends.get((gap.kind, gap.missing, gap.target, gap.start), -1) >= gap.end for gap in earlier)
