"""What a file's rules would have said of stored conversations. Only what an edit may have changed is judged again."""

import re
from collections import Counter, OrderedDict
from dataclasses import dataclass, field

from abs_otel.editor.draft import Draft
from abs_otel.embeddings import load_model
from abs_otel.engine import Rulebook
from abs_otel.engine.definitions import Definition
from abs_otel.model import Conversation, Match, Verdict
from abs_otel.spec import MonitorSettings, Session

_KEPT = 200  # guards' verdicts

_Verdicts = dict[tuple[int, str], Verdict]  # by the conversation's number and how it was matched


@dataclass
class Traffic:
    conversations: list[Conversation] = field(default_factory=list)  # closed ones, earliest first
    left_out: int = 0
    keys: list[bytes] = field(default_factory=list)  # of redaction
    settings: MonitorSettings = field(default_factory=MonitorSettings)  # that it was read with


@dataclass
class RuleResult:
    session: str
    rule: str
    counts: Counter[str] = field(default_factory=Counter)  # by standing
    failures: dict[int, Verdict] = field(default_factory=dict)  # by the conversation's number
    undecided: dict[int, Verdict] = field(default_factory=dict)


@dataclass
class Result:
    matched: dict[str, Counter[str]]  # for each session, its conversations by how they were chosen
    rules: dict[tuple[str, str], RuleResult]
    dormant: list[tuple[str, str]]  # rules that run only in scripts, and why
    unread_keys: list[str]  # attributes that an `applies_to` now names, and that the traffic was read without

    @property
    def failed(self) -> set[int]:
        return {number for each in self.rules.values() for number in each.failures}

    def first_broken(self, number: int) -> RuleResult | None:
        return next((each for each in self.rules.values() if number in each.failures), None)


class Backtest:
    """Not for use by two threads at once."""

    def __init__(self, traffic: Traffic) -> None:
        self.traffic = traffic
        self._known: OrderedDict[str, _Verdicts] = OrderedDict()

    def run(self, draft: Draft, others: list[Session]) -> Result:
        """The `others` compete with its sessions for conversations. Raises InputError."""
        own = {session.name for session in draft.sessions if not session.run_settings}
        sessions = [*draft.sessions, *(each for each in others if each.name not in own and not each.policy)]
        rulebook = Rulebook(sessions, draft.config.monitor, load_model)
        rulebook.token_values.keys = self.traffic.keys
        names = [name for name in rulebook.sessions if name in own]
        rules = {
            (name, guard.name): RuleResult(name, guard.name) for name in names for guard in rulebook.guards.of(name)
        }
        known = {rule: self._remembered(rulebook, *rule) for rule in rules}
        matched = {name: Counter[str]() for name in names}
        for number, conversation in enumerate(self.traffic.conversations):
            for match in (each for each in rulebook.match(conversation) if each.session in own):
                matched[match.session][match.matched_by] += 1
                for verdict in _verdicts(rulebook, conversation, number, match, known):
                    result = rules[verdict.session, verdict.rule]
                    result.counts[verdict.standing] += 1
                    if verdict.verdict != "pass":
                        (result.failures if verdict.verdict == "fail" else result.undecided)[number] = verdict
        unread = _attribute_keys(rulebook.settings) - _attribute_keys(self.traffic.settings)
        return Result(
            matched, rules, [each for name in names for each in rulebook.guards.dormant(name)], sorted(unread)
        )

    def _remembered(self, rulebook: Rulebook, session: str, rule: str) -> _Verdicts:
        meaning = _meaning(rulebook.definition(session), rule)
        verdicts = self._known[meaning] = self._known.pop(meaning, {})
        while len(self._known) > _KEPT:
            self._known.popitem(last=False)
        return verdicts


def _verdicts(
    rulebook: Rulebook, conversation: Conversation, number: int, match: Match, known: dict[tuple[str, str], _Verdicts]
) -> list[Verdict]:
    # Where topics meet, a verdict rests on the other sessions too. A script's rules can hold each other back.
    if (
        match.rivals
        or match.pauses
        or match.topic_changed_at is not None
        or not rulebook.sessions[match.session].policy
    ):
        return rulebook.verdicts(conversation, [match])
    key, guards = (number, repr(match)), [guard.name for guard in rulebook.guards.of(match.session)]
    if missing := {name for name in guards if key not in known[match.session, name]}:
        for verdict in rulebook.verdicts(conversation, [match], only=missing):
            known[match.session, verdict.rule][key] = verdict
    return [known[match.session, name][key] for name in guards]


def _meaning(definition: Definition, rule: str) -> str:
    """All that a policy's guard rests on, with only those of the shared names that it uses."""
    text, lets = repr(definition.rules[rule]), dict(definition.settings.get("let", {}))
    while used := [name for name in lets if re.search(rf"\b{name}\b", text)]:
        text += repr([(name, lets.pop(name)) for name in used])
    return repr((definition.name, rule, text, definition.settings | {"let": None}))


def _attribute_keys(settings: MonitorSettings) -> set[str]:
    return {key for each in settings.sessions.values() for key in getattr(each.applies_to, "attributes", ())}
