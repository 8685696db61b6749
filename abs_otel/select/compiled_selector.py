"""Whether a step is what a selector or a behavior names: certainly, possibly or not."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

from abs_otel.language import verbs
from abs_otel.language.certainty import MAYBE, NO, YES, Certainty
from abs_otel.model import Step, StepKind
from abs_otel.names import fold
from abs_otel.select.arguments import Arguments, in_words
from abs_otel.select.step_content import content_fit, needs_script, text_of
from abs_otel.select.step_list import EVERY_KIND, Names, StepList
from abs_otel.select.targets import Targets
from abs_otel.spec import MatchesWhen, Selector
from abs_otel.spec.sessions import COMMUNICATION, EXECUTION, VERBS

EVERY_MESSAGE = frozenset(("says", "responds"))
READABLE = frozenset(("asks", "informs"))
UNREADABLE = COMMUNICATION - EVERY_MESSAGE - READABLE

_STANDARD = {fold(verb): verb for verb in VERBS}
_MESSAGES: frozenset[StepKind] = frozenset(("user", "assistant"))
_BY_ACTOR: dict[str | None, frozenset[StepKind]] = {
    None: EVERY_KIND,
    "user": frozenset(("user",)),
    "assistant": frozenset(("assistant", "call")),
    "tool": frozenset(("result",)),
}


class CompiledSelector:
    """`tests` are the `matches_when` that decide its verb; None stands for the usual cues."""

    def __init__(self, selector: Selector, targets: Targets, tests: Sequence[MatchesWhen | None] = ()) -> None:
        self.actor = normal(selector.actor) if selector.actor else None
        self.action = normal(selector.action) if selector.action else None
        self.names = selector.names
        self.target = " or ".join(self.names) or None
        self.arguments = Arguments(selector.with_) if selector.with_ else None
        self.words = words(selector)
        self._targets = targets
        self._may_name = lru_cache(maxsize=512)(self._possible_targets)
        self._tests = tests if any(tests) else ()
        self._spoken = self.action in COMMUNICATION
        self._actions = _observed_as(self.action)
        # With no actor, what `responds` for a target is a tool, and not just any message.
        self._addressed = self._spoken and (self.action, self.actor) != ("responds", None)
        self.kinds = self._kinds()
        self.stated_only = not self.kinds
        self.is_call = self.kinds == {"call"}
        self.is_message = bool(self.kinds) and self.kinds <= _MESSAGES
        self.unreadable = self.action in UNREADABLE and not (self._tests and all(self._tests))
        self.needs_script = self.action not in EVERY_MESSAGE and any(test and needs_script(test) for test in tests)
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

    def scan(self, among: StepList, start: int = 0, *, wanted: bool) -> Iterator[tuple[int, Certainty]]:
        """The steps from `start` on that may fit. Verbs are read only as far as the caller goes."""
        steps, actor, actions = among.steps, self.actor, self._actions
        for index in self._candidates(among, start):
            step = steps[index]
            usual = (actions is None or step.action in actions) and (actor is None or step.actor == actor)
            if (usual or step.stated or among.verbs_from_behaviors) and (fit := self.fit(among, index, wanted=wanted)):
                yield index, fit

    def may_pick(self, among: StepList) -> bool:
        """False if the names alone rule out every step from `among.start` on."""
        return bool(self._candidates(among, among.start))

    def _candidates(self, among: StepList, start: int) -> Sequence[int]:
        """Most guards are about a few tools, which most conversations do not call."""
        if start not in (0, among.start) or not self.is_call or among.verbs_from_behaviors or among.readings:
            return range(start, len(among.steps))
        targets, steps = among.by_target(start)
        if len(named := self._may_name(targets)) < 2:
            return steps[named[0]] if named else ()
        return sorted([index for names in named for index in steps[names]])

    def _possible_targets(self, targets: frozenset[Names]) -> list[Names]:
        def may_fit(name: str) -> bool:
            return any(self._name_fit(name, is_tool, frozenset()) for is_tool in (True, False))

        return [(name, tool) for name, tool in targets if tool or not (self.names and name) or may_fit(name)]

    def first(self, among: StepList, start: int, least: Certainty) -> int | None:
        for index, fit in self.scan(among, start, wanted=True):
            if fit >= least:
                return index
        return None

    def fit(self, among: StepList, index: int, *, wanted: bool) -> Certainty:
        """What text cannot show counts by position for a rule that wants the step, but proves no offence."""
        fit = self.direct_fit(among, index, among.steps[index], wanted=wanted)
        if fit == YES or not (self.target or self.arguments) or index not in among.readings:
            return fit
        return max(fit, *self._indirect_fits(among, index, wanted))

    def each_match(self, among: StepList, *, wanted: bool) -> list[tuple[int, Certainty]]:
        """As `scan`, but with a dispatcher's step once for each call that it holds."""
        fits = list(self.scan(among, wanted=wanted))
        if not any(index in among.readings for index, _ in fits):
            return fits
        direct = {index: self.direct_fit(among, index, among.steps[index], wanted=wanted) for index, _ in fits}
        # A dispatched call may also show as a step of its own, and must not count twice.
        most = MAYBE if YES in direct.values() else YES
        matches = []
        for index, fit in direct.items():
            held = [] if fit == YES else [min(each, most) for each in self._indirect_fits(among, index, wanted) if each]
            matches += [(index, each) for each in held or [fit]]
        return matches

    def first_indirect(self, among: StepList) -> int | None:
        """The first step that it picks only by another reading, and whose content may thus be an envelope."""
        picked = (index for index in among.readings if self.fit(among, index, wanted=True))
        return next((at for at in picked if not self.direct_fit(among, at, among.steps[at], wanted=True)), None)

    def _indirect_fits(self, among: StepList, index: int, wanted: bool) -> Iterator[Certainty]:
        for readings in among.readings.get(index, ()):
            yield max(min(sure, self.direct_fit(among, index, step, wanted=wanted)) for step, sure in readings)

    def direct_fit(self, among: StepList, index: int, step: Step, *, wanted: bool) -> Certainty:
        """`step` is the one at `index`, or one reading of it."""
        if step.status == "blocked":
            return NO
        if self.actor and self.actor != step.actor and self.actor != normal(step.actor):
            return NO
        unshown = YES if wanted else MAYBE
        fit = YES
        if self.target and step.target:
            fit = self.target_fit(step)
            fit = self.target_fit(step, among.namespaces) if fit == MAYBE else fit
        elif self.target:
            fit = MAYBE if step.action != "says" else unshown if self._addressed else NO
        if fit and self.arguments:
            fit = NO if step.action == "says" or step.actor == "tool" else min(fit, self.arguments.fit(step))
        return fit if not fit or self.action == step.action else min(fit, self._verb(among, index, unshown))

    def target_fit(self, step: Step, namespaces: frozenset[str] = frozenset()) -> Certainty:
        if self.target is None:
            return YES
        is_tool = step.actor == "tool" or step.action in EXECUTION
        fit = self._name_fit(step.target, is_tool, namespaces)
        if is_tool and step.tool and fit != YES:
            other = self._name_fit(step.tool, True, namespaces)
            # The full name settles whose tool it is.
            return other if fold(step.tool).endswith(fold(step.target or "")) else max(fit, other)
        return fit

    def _name_fit(self, observed: str | None, is_tool: bool, namespaces: frozenset[str]) -> Certainty:
        return self._targets.any_fit(self.names, observed, is_tool, namespaces)

    def may_be_handoff_to(self, agent: str) -> bool:
        if "call" not in self.kinds or self.action not in (None, "hands_off"):
            return False
        return self.target is None or self._name_fit(agent, False, frozenset()) != NO

    def is_alike(self, step: Step) -> bool:
        """Whether the step has this actor and a verb of this kind, which is all that ABS asks in a scripted run."""
        action = normal(step.action)
        return self.actor in (None, normal(step.actor)) and (self._actions is None or action in self._actions)

    def _verb(self, among: StepList, index: int, unshown: Certainty) -> Certainty:
        step = among.steps[index]
        action = normal(step.action)
        if self.action in (None, action):
            return YES
        labelled = self.action in among.labels.get(index, ())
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
        if action not in EVERY_MESSAGE and not among.verbs_from_behaviors:
            return NO  # its span stated another verb
        fit = max(self._read(step, test, unshown) for test in self._tests or (None,))
        if step.actor == "user" and not self._tests and unshown == YES:
            fit = max(fit, MAYBE)  # how a user words a wish is not the agent's fault
        return YES if fit and labelled else fit

    def _read(self, step: Step, test: MatchesWhen | None, unshown: Certainty) -> Certainty:
        if test is None and self.action in UNREADABLE:
            return unshown
        if step.partial:
            return MAYBE
        if test is not None:
            return content_fit(test, step)
        return (verbs.asks if self.action == "asks" else verbs.informs)(text_of(step))


@lru_cache(maxsize=1024)
def normal(word: str) -> str:
    """An actor or a verb in the form in which it is compared: `Hands Off` is `hands_off`."""
    return _STANDARD.get(fold(word), fold(word))


def words(selector: Selector) -> str:
    said = " ".join(part for part in (selector.actor, selector.action, " or ".join(selector.names)) if part)
    return f"{said} with {in_words(selector.with_)}".strip() if selector.with_ else said


def _observed_as(action: str | None) -> frozenset[str] | None:
    """The actions of the steps that can have this verb, stated steps apart."""
    if action in EXECUTION:
        return EXECUTION
    return COMMUNICATION if action in COMMUNICATION else None if action is None else frozenset((action,))
