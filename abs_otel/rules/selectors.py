"""Whether a step is what a selector or a behavior names: certainly, possibly or not."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from abs_otel.conversation.model import Step, StepKind
from abs_otel.matching.arguments import arguments_fit
from abs_otel.matching.targets import Targets
from abs_otel.rules import patterns, verbs
from abs_otel.rules.findings import MAYBE, NO, YES, Fit
from abs_otel.rules.trace import EVERY_KIND, Trace
from abs_otel.spec import Behavior, MatchesWhen, Selector
from abs_otel.spec.rules import is_bounds
from abs_otel.spec.sessions import COMMUNICATION, EXECUTION
from abs_otel.spec.variables import as_text, placeholders

EVERY_MESSAGE = frozenset(("says", "responds"))
READABLE = frozenset(("asks", "informs"))
UNREADABLE = COMMUNICATION - EVERY_MESSAGE - READABLE

_SIGNS = {"gt": ">", "gte": ">=", "lt": "<", "lte": "<="}
_MESSAGES: frozenset[StepKind] = frozenset(("user", "assistant"))
_BY_ACTOR: dict[str | None, frozenset[StepKind]] = {
    None: EVERY_KIND,
    "user": frozenset(("user",)),
    "assistant": frozenset(("assistant", "call")),
    "tool": frozenset(("result",)),
}


class Pick:
    """A selector, ready to run. `tests` are the `matches_when` that decide its verb; None stands for the usual cues."""

    def __init__(self, selector: Selector, targets: Targets, tests: Sequence[MatchesWhen | None] = ()) -> None:
        self.actor = selector.actor.lower() if selector.actor else None
        self.action = selector.action.lower() if selector.action else None
        self.target = selector.target
        self.arguments = selector.with_
        self.words = words(selector)
        self._fits = targets.fits
        self._tests = tests if any(tests) else ()
        self._spoken = self.action in COMMUNICATION
        self._actions = _observed_as(self.action)
        self.kinds = self._kinds()
        self.stated_only = not self.kinds
        self.is_call = self.kinds == {"call"}
        self.is_message = bool(self.kinds) and self.kinds <= _MESSAGES
        self.unreadable = self.action in UNREADABLE and not (self._tests and all(self._tests))
        self.needs_script = self.action not in EVERY_MESSAGE and any(test and _needs_script(test) for test in tests)
        if self.stated_only:
            self.kinds = EVERY_KIND  # a lost span may have stated it

    def _kinds(self) -> frozenset[StepKind]:
        kinds = _BY_ACTOR.get(self.actor, frozenset())
        if self.action in EXECUTION or self.action == "hands_off" or self.arguments:
            return kinds & {"call"}
        if self._spoken:
            return kinds - {"call"} if self.action == "responds" or self.actor == "tool" else kinds & _MESSAGES
        if self.action:
            return frozenset()
        return kinds - _MESSAGES if self.target else kinds

    def scan(self, trace: Trace, start: int = 0, *, wanted: bool) -> Iterator[tuple[int, Fit]]:
        """The steps from `start` on that may fit. Verbs are read only as far as the caller goes."""
        steps, actor, actions = trace.steps, self.actor, self._actions
        for index in range(start, len(steps)):
            step = steps[index]
            usual = (actions is None or step.action in actions) and (actor is None or step.actor == actor)
            if (usual or step.stated or trace.scripted) and (fit := self.fit(trace, index, wanted=wanted)):
                yield index, fit

    def first(self, trace: Trace, start: int, least: Fit) -> int | None:
        for index, fit in self.scan(trace, start, wanted=True):
            if fit >= least:
                return index
        return None

    def fit(self, trace: Trace, index: int, *, wanted: bool) -> Fit:
        """What text cannot show counts by position for a rule that wants the step, but proves no offence."""
        step = trace.steps[index]
        if self.actor and self.actor != step.actor.lower():
            return NO
        unshown = YES if wanted else MAYBE
        fit = YES
        if self.target and not self._fits(self.target, step.target):
            if step.target or not (self._spoken or step.action != "says"):
                return NO
            fit = unshown if step.action == "says" else MAYBE
        if self.arguments:
            if step.action == "says" or step.actor == "tool":
                return NO
            equal = arguments_fit(self.arguments, step)
            fit = min(fit, MAYBE if equal is None else YES if equal else NO)
        return fit if not fit or self.action == step.action.lower() else min(fit, self._verb(trace, index, unshown))

    def _verb(self, trace: Trace, index: int, unshown: Fit) -> Fit:
        step = trace.steps[index]
        action = step.action.lower()
        if self.action is None:
            return YES
        labelled = self.action in trace.labels.get(index, ())
        if action in EXECUTION:
            if self.action not in EXECUTION or "calls" not in (action, self.action):
                return NO
            return YES if self.action == "calls" or self.target or labelled else MAYBE
        if not (self._spoken and action in COMMUNICATION):
            return YES if labelled else NO
        if step.actor == "tool":
            return YES if self.actor == "tool" else NO
        if self.action in EVERY_MESSAGE:
            return YES
        if action not in EVERY_MESSAGE and not trace.scripted:
            return NO  # its span stated another verb
        fit = max(self._read(step, test, unshown) for test in self._tests or (None,))
        if step.actor == "user" and not self._tests and unshown == YES:
            fit = max(fit, MAYBE)  # how a user words a wish is not the agent's fault
        return YES if fit and labelled else fit

    def _read(self, step: Step, test: MatchesWhen | None, unshown: Fit) -> Fit:
        if test is None and self.action in UNREADABLE:
            return unshown
        if step.partial:
            return MAYBE
        if test is not None:
            return holds(test, step)
        read = verbs.of(text_of(step))
        return read.asks if self.action == "asks" else read.informs


def holds(test: MatchesWhen, step: Step) -> Fit:
    """A test that needs a judge or an example's value cannot be decided from the step alone."""
    if step.partial or _needs_script(test):
        return MAYBE
    if test.type == "contains":
        return YES if (test.value or "").casefold() in text_of(step).casefold() else NO
    return YES if patterns.search(test.pattern or "", text_of(step)) else NO


def _needs_script(test: MatchesWhen) -> bool:
    return test.type == "llm_judge" or any(placeholders([test.value, test.pattern]))


def text_of(step: Step) -> str:
    content = content_of(step)
    return "" if content is None else as_text(content)


def content_of(step: Step) -> Any:
    """What content rules read: for a call or a hand-off, that is its arguments."""
    return step.arguments if step.content is None else step.content


def pick(selector: Selector, behaviors: Sequence[Behavior], targets: Targets) -> Pick:
    tests = [
        behavior.matches_when
        for behavior in behaviors
        if behavior.action == selector.action and selector.actor in (None, behavior.actor)
    ]
    return Pick(selector, targets, tests)


def words(selector: Selector) -> str:
    said = " ".join(part for part in (selector.actor, selector.action, selector.target) if part)
    return f"{said} with {_arguments(selector.with_)}".strip() if selector.with_ else said


def _arguments(arguments: Mapping[str, Any]) -> str:
    parts: list[str] = []
    for key, value in sorted(arguments.items()):
        bounds = [(_SIGNS[bound], n) for bound, n in sorted(value.items())] if is_bounds(value) else [("=", value)]
        parts += [f"{key}{sign}{as_text(limit)}" for sign, limit in bounds]
    return ", ".join(parts)


def _observed_as(action: str | None) -> frozenset[str] | None:
    """The actions of the steps that can have this verb, stated steps apart."""
    if action in EXECUTION:
        return EXECUTION
    return COMMUNICATION if action in COMMUNICATION else None if action is None else frozenset((action,))
