"""The sessions' rules, compiled once, as guards on observed conversations."""

from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field

from abs_otel.model import Conversation, Match, Step, Verdict
from abs_otel.policy import PolicyScope, Requirement
from abs_otel.rules.common.conversation_view import Check, ConversationView
from abs_otel.rules.common.finding import WAITS, Finding, prerequisite_failed, undecided
from abs_otel.rules.common.judge_question import Ask
from abs_otel.rules.common.named_rules import NamedRule, named_rules
from abs_otel.rules.common.session_variables import session_variables
from abs_otel.rules.common.session_view import RuleContext, SessionView
from abs_otel.rules.common.value_sources import Sources
from abs_otel.rules.compiler import compile_rule
from abs_otel.rules.guards import enforcement, live_rules
from abs_otel.rules.guards.screening import Screen, Screening, screen_for, watched
from abs_otel.rules.guards.topic_scope import SessionSummary, TopicScope
from abs_otel.rules.tool_call import expected_call
from abs_otel.select import CompiledSelector, StepList, Targets
from abs_otel.spec import MonitorSettings, Rule, Session, rules
from abs_otel.spec.problems import Problem, SpecError, raise_errors, suggest
from abs_otel.spec.rules import Enforce, Severity
from abs_otel.spec.settings import SessionSettings
from abs_otel.spec.variables import placeholders


@dataclass(frozen=True, slots=True)
class Guard:
    name: str
    type: str
    variable: str | None
    severity: Severity
    sentence: str  # what it asks for, in its author's words; empty if there are none
    enforce: Enforce  # false for one that cannot be enforced
    gated: CompiledSelector | None = field(repr=False)  # the calls that a gate would put to it
    targets: tuple[str, ...]  # the tools and agents that it must be able to see
    judged: bool  # it needs an `Ask`
    is_about_one_step: bool  # so it holds whoever the other steps are
    meaning: str = field(repr=False)
    blockers: tuple[str, ...] = field(repr=False)
    check: Check = field(repr=False)
    screen: Screen | None = field(repr=False)
    watched: tuple[CompiledSelector, ...] = field(repr=False)  # the steps on which it may fail with no wait


class Guards:
    """Raises `InputError` for a rule that cannot be compiled, such as a `schema` that is not JSON Schema."""

    def __init__(self, sessions: Iterable[Session], settings: MonitorSettings) -> None:
        targets = Targets(settings.targets)
        self.fits = targets.fits
        problems: list[Problem] = []
        self._sessions = {session.name: _SessionGuards(session, settings, targets, problems) for session in sessions}
        raise_errors(problems)
        self.enforcing = any(guard.enforce for each in self._sessions.values() for guard in each.guards)
        self._summaries = {name: compiled.summary for name, compiled in self._sessions.items()}
        self._watched = [each for own in self._sessions.values() for guard in own.guards for each in guard.watched]
        self.watch_messages = any(each.kinds & {"user", "assistant"} and not each.stated_only for each in self._watched)

    def of(self, session_name: str) -> list[Guard]:
        return self._sessions[session_name].guards

    def dormant(self, session_name: str) -> list[tuple[str, str]]:
        """The rules that run only in scripted runs, each with the reason."""
        return self._sessions[session_name].dormant

    def warnings(self, session_name: str) -> list[str]:
        return self._sessions[session_name].warnings

    def align(self, conversation: Conversation, session_name: str) -> list[int | None]:
        """For each behavior, its step."""
        return self._sessions[session_name].session.align(ConversationView(conversation))

    def watch_any(self, steps: list[Step]) -> bool:
        among = StepList(Conversation("", steps))
        return any(any(selector.scan(among, wanted=False)) for selector in self._watched)

    def fail_early(self, matches: list[Match], screening: Screening) -> bool:
        """Whether, with the new steps, a guard has a failure that need not wait for the end."""
        is_shared = any(gap.kind == "shared_id" for gap in screening.view.conversation.gaps)
        for match in matches:
            for guard in self._sessions[match.session].guards:
                if guard.screen and (guard.is_about_one_step or not is_shared) and guard.screen(screening.view):
                    view = ConversationView(screening.view.conversation, sources=screening.sources)
                    found = TopicScope(match, view, self._summaries).judge(guard.check, guard.meaning, guard.judged)
                    if found.outcome == "fail" and found.wait != "close":
                        return True
        return False

    def judge(
        self,
        conversation: Conversation,
        match: Match,
        ask: Ask | None = None,
        sources: Sources | None = None,
        only: Container[str] | None = None,
    ) -> list[Verdict]:
        """One verdict for each guard, or `only` for those named, as if the conversation ended now."""
        view, session, way = ConversationView(conversation, ask, sources), match.session, match.matched_by
        topic = TopicScope(match, view, self._summaries)
        verdicts: list[Verdict] = []
        failures: set[str] = set()
        shared = next((gap for gap in conversation.gaps if gap.kind == "shared_id"), None)
        for guard in self._sessions[match.session].guards:
            if only is not None and guard.name not in only:
                continue
            found = prerequisite_failed(guard.blockers, failures) if guard.blockers else None
            if shared and not guard.is_about_one_step:
                found = undecided("shared_id", f"It may rest on another user's steps. {shared.detail}")
            found = found or topic.judge(guard.check, guard.meaning, guard.judged)
            if found.outcome == "fail":
                failures.add(guard.name)
            # Whether a rule is held back so is not known before the end.
            wait = "close" if guard.blockers else found.wait
            if self.enforcing and found.outcome == "fail" and all(map(view.may_be_blocked, found.evidence)):
                wait = max(wait, "settle", key=WAITS.index)
            evidence = found.evidence or (view.last_step() if found.outcome == "fail" else ())
            outcome, reason, code, variable = found.outcome, found.reason, found.code, guard.variable
            if outcome == "fail" and guard.sentence:
                reason = f"{guard.sentence} {reason}"
            said = session, way, guard.name, guard.type, outcome, reason, code, evidence
            verdicts.append(Verdict(*said, variable, wait, found.applied, outcome == "fail" and bool(guard.gated)))
        return verdicts

    def judge_call(self, conversation: Conversation, match: Match, index: int) -> Iterator[tuple[Guard, Finding]]:
        """What each enforced guard that is about the call at `index` says of it alone."""
        view = ConversationView(conversation)
        view.gated = index
        topic = TopicScope(match, view, self._summaries)
        for guard in self._sessions[match.session].guards:
            if guard.enforce and guard.gated and any(view.suspects(guard.gated)):
                found = topic.judge(guard.check, guard.meaning, guard.judged)
                if found.applied:
                    yield guard, found


class _SessionGuards:
    def __init__(self, written: Session, settings: MonitorSettings, targets: Targets, problems: list[Problem]) -> None:
        own = settings.of(written.name)
        scope = PolicyScope(written.policy, targets)
        problems += scope.problems
        self.session = session = SessionView(written.behaviors, session_variables(written, own), targets, scope)
        listed = named_rules(written, own)
        self.guards: list[Guard] = []
        self.dormant: list[tuple[str, str]] = []
        self.warnings: list[str] = []
        for entry in listed:
            why = live_rules.why_dormant(entry, session, own)
            self.warnings += [f"`{entry.name}`: {text}" for text in live_rules.warnings(entry, session)]
            if why is not None or not enforcement.gated_calls(entry, session):
                problems += enforcement.mistakes(entry, own)
            if why is not None:
                self.dormant.append((entry.name, why))
                continue
            live = {guard.name for guard in self.guards}
            blockers = tuple(name for name in entry.blockers if name in live)
            try:
                self.guards.append(_guard(entry, blockers, session, written, own))
            except SpecError as error:
                problems += error.problems
        if not written.policy and own.applies_to is None and any(guard.enforce for guard in self.guards):
            message = "a session that is enforced needs an `applies_to`, since a match by similarity never blocks."
            problems.append(Problem(own.location.of("enforce"), message))
        wanted = [*self.session.selectors, *(each for entry in listed for each in _wanted(entry.rule, session))]
        calls = [selector for selector in wanted if selector.is_call and selector.target]
        self.summary = SessionSummary(frozenset(guard.meaning for guard in self.guards), calls)
        known = {entry.name for entry in listed} | {rule.type for entry in listed for rule in entry.rule.walk()}
        unknown = [] if own.live == "all" else [name for name in own.live if name not in known]
        for key, names in (
            ("live", unknown),
            ("severity", own.severity),
            ("enforce", sorted(own.enforce.keys() - {"all"})),
        ):
            for name in (name for name in names if name not in known and name not in rules.RULE_TYPES):
                fix = suggest(name, sorted(known), "`abs-otel validate` lists the names.")
                problems.append(Problem(own.location.of(key), f"`{key}` names `{name}`, which is no rule here. {fix}"))
        self.warnings += [f"`live` names `{name}`, which is no rule or type of this session" for name in unknown]
        if not settings.judges.enabled:
            judged = (guard.name for guard in self.guards if guard.judged)
            self.warnings += [f"`{name}`: it is inconclusive until monitor.judges.enabled is true" for name in judged]


def _wanted(rule: Rule, session: SessionView) -> list[CompiledSelector]:
    """The steps that the rule asks for or allows."""
    match rule:
        case rules.Never() | rules.Require() | rules.Count(max=0) | rules.Group(type="none_of"):
            return []
        case rules.Group():
            return [selector for child in rule.evaluations for selector in _wanted(child, session)]
        case rules.ToolCall():
            return [expected_call(rule, RuleContext(session, None)).selector]
    return [session.selector(selector) for selector in rule.selectors()]


def _is_about_one_step(rule: Rule, session: SessionView) -> bool:
    if isinstance(rule, rules.Require):
        return not Requirement(rule, session.selector(rule.match).kinds, session.policy).reads_history
    return isinstance(rule, rules.Never) or (isinstance(rule, rules.Count) and rule.max == 0)


def _guard(
    entry: NamedRule, blockers: tuple[str, ...], session: SessionView, owner: Session, settings: SessionSettings
) -> Guard:
    rule, inner = entry.rule, list(entry.rule.walk())
    selectors = [session.selector(selector) for child in inner for selector in child.selectors()]
    selectors += [
        expected_call(child, RuleContext(session, entry.behavior)).selector
        for child in inner
        if isinstance(child, rules.ToolCall)
    ]
    selectors += [] if entry.behavior is None else [session.selectors[entry.behavior]]
    named = (name for each in selectors if not each.is_message for name in each.names if not any(placeholders(name)))
    usual: Severity = "page" if isinstance(rule, rules.Never | rules.Require) else "warn"
    written = rule.severity if entry.configured else None
    return Guard(
        name=entry.name,
        type=rule.type,
        variable=rule.variable if isinstance(rule, rules.VariableConsistency) else None,
        severity=settings.severity.get(entry.name) or settings.severity.get(rule.type) or written or usual,
        sentence=entry.sentence,
        gated=(gated := enforcement.gated_calls(entry, session)),
        enforce=gated is not None and enforcement.enforcement(entry, owner, settings),
        targets=tuple(dict.fromkeys(named)),
        judged=any(isinstance(child, rules.Judged) for child in inner),
        is_about_one_step=_is_about_one_step(rule, session),
        meaning=entry.meaning,
        blockers=blockers,
        check=(check := compile_rule(rule, session, entry.behavior)),
        screen=None if blockers else screen_for(rule, check, session, entry.behavior),
        watched=watched(rule, session, entry.behavior),
    )
