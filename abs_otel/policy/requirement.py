"""The expressions of one `require` guard, compiled: a step goes in, an answer comes out."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from abs_otel.model import Gap, StepKind
from abs_otel.policy import compilation
from abs_otel.policy.conversation_history import ConversationHistory, Reading
from abs_otel.policy.evaluation import Evaluation
from abs_otel.policy.explanation import explain
from abs_otel.policy.step_history import StepHistory
from abs_otel.policy.syntax_tree import Node, walk
from abs_otel.policy.values import BUDGET, OverBudget, Undecided
from abs_otel.select import StepList, Targets
from abs_otel.spec import Problem, rules
from abs_otel.spec.policies import Policy
from abs_otel.spec.problems import raise_errors

_TURNS_KEPT = 8192
_KINDS_WITH: dict[str, tuple[set[StepKind], str]] = {
    "result": ({"result"}, "a result. Match `{actor: tool, action: responds}`, or read earlier ones with `latest`"),
    "ok": ({"result"}, "a result. Match `{actor: tool, action: responds}`, or read earlier ones with `calls`"),
    "text": ({"user", "assistant"}, "a message. Use `reply.text`, or read earlier ones with `said`"),
    "args": ({"call", "result"}, "a call or its result. Read earlier ones with `calls`"),
    "target": ({"call", "result"}, "a call or its result. Read earlier ones with `calls`"),
    "reply": ({"assistant", "call", "result"}, "the agent's steps. Read its messages with `said`"),
}

_HISTORY = ("calls", "latest", "seen", "said", "confirmed")


class Answer(NamedTuple):
    outcome: Literal["true", "false", "left_out", "undecided"]  # `where` leaves a step out
    code: str = ""
    reason: str = ""  # why it is undecided, or the values that made it false
    used_history: bool = False
    used_absence: bool = False


_TRUE = Answer("true")


class PolicyScope:
    """What the guards of one policy or session share."""

    def __init__(self, policy: Policy | None, targets: Targets) -> None:
        self.problems: list[Problem] = []
        self.lets = compilation.with_lets({}, policy.let, policy.location.of("let"), self.problems) if policy else {}
        self._reading = Reading(targets, policy.tool_errors if policy else None)
        # A conversation is judged whole at every turn, and the answers for its earlier turns stay the same.
        self._known: Callable[[bytes], dict[Any, Any]] = lru_cache(_TURNS_KEPT)(lambda _: {})

    def history(self, among: StepList, gaps: list[Gap]) -> ConversationHistory:
        known = among.histories.get(self)
        if known is None or known[0] is not gaps:
            known = among.histories[self] = gaps, ConversationHistory(among, gaps, self._reading, self._known)
        history: ConversationHistory = known[1]
        return history


class Requirement:
    """Raises `SpecError` for the mistakes in its expressions. `kinds` are those of the steps that it may be given."""

    def __init__(self, rule: rules.Require, kinds: frozenset[StepKind], scope: PolicyScope) -> None:
        problems: list[Problem] = []
        self._scope, at = scope, rule.location.of
        lets = compilation.with_lets(scope.lets, rule.let, at("let"), problems)
        self._where = None if rule.where is None else compilation.condition(rule.where, lets, at("where"), problems)
        self._that = compilation.condition(rule.that, lets, at("that"), problems)
        for key, tree in (("where", self._where), ("that", self._that)):
            for node in walk(tree, into_lets=False) if tree else ():
                if node.op in ("name", "let") and (message := _unavailable(node, kinds)):
                    problems.append(Problem(at(key).inside(getattr(rule, key), node.offset), message))
        raise_errors(problems)
        self.trees = [tree for tree in (self._where, self._that) if tree]
        self.reads_arguments = "args" in compilation.names_used(*self.trees)
        self.reads_history = any(node.op in _HISTORY for tree in self.trees for node in walk(tree))

    def check(self, among: StepList, gaps: list[Gap], index: int) -> Answer:
        conversation = self._scope.history(among, gaps)
        if among.gated is not None:
            return self._answer(conversation, conversation.start + index)
        known: dict[tuple[Requirement, int], Answer] = conversation.known_at(at := conversation.start + index)
        if (answer := known.get((self, at))) is None:
            answer = known[self, at] = self._answer(conversation, at)
        return answer

    def _answer(self, conversation: ConversationHistory, index: int) -> Answer:
        history = StepHistory(conversation, index)
        run = Evaluation(history)
        try:
            try:
                if self._where and not run.truth(self._where):
                    return Answer("left_out")
            except Undecided:
                if not run.truth(self._that):
                    raise
                return Answer("left_out")  # whether or not it is about this step, it is not broken here
            if run.truth(self._that):
                return _TRUE
        except Undecided as error:
            return Answer("undecided", error.code, error.reason)
        except RecursionError:
            return Answer("undecided", "over_budget", "the expression or a value is nested too deeply")
        except OverBudget:
            return Answer("undecided", "over_budget", f"the expression takes more than {BUDGET:,} operations")
        facts = explain(self._that, StepHistory(conversation, index))
        return Answer("false", "", facts, history.used_history, history.used_absence)


def _unavailable(node: Node, kinds: frozenset[StepKind]) -> str | None:
    for name in sorted(compilation.names_used(node) & _KINDS_WITH.keys()):
        has_it, where = _KINDS_WITH[name]
        if kinds.isdisjoint(has_it):
            subject = f"`{name}`" if node.op == "name" else f"`{node.value}` uses `{name}`, which"
            return f"{subject} exists only on {where}."
    return None
