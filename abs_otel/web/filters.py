"""A list of conversations as its URL asks for it."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass

from abs_otel.engine.counters import VERDICTS
from abs_otel.errors import InputError
from abs_otel.model import RELEASE_KEYS, Verdict
from abs_otel.service.rule_status import RuleStatus
from abs_otel.store.listing import Query
from abs_otel.store.words import words_in
from abs_otel.units import parse_moment

CHOICES = {
    "verdict": ("fail", "inconclusive", "pass", "not_applied", "pending", "blocked", "unmatched"),
    "mark": ("any", "none", "handled", "false_alarm"),
    "state": ("open", "closed"),
}
NOT_RECORDED = "(not recorded)"
_MOST_WORDS = 50


@dataclass(frozen=True)
class Filters:
    """Each is as it was typed, and empty if it was not."""

    q: str = ""
    session: str = ""
    rule: str = ""
    verdict: str = ""
    mark: str = ""
    state: str = ""
    since: str = ""
    until: str = ""
    service_version: str = ""
    model: str = ""
    prompt_version: str = ""

    @classmethod
    def of(cls, query: Mapping[str, str]) -> "Filters":
        return cls(**{name: query.get(name, "") for name in asdict(cls())})

    def query(self, **changes: object) -> dict[str, object]:
        return asdict(self) | changes

    @property
    def release(self) -> dict[str, str]:
        return {name: getattr(self, name) for name in (key.replace(".", "_") for key in RELEASE_KEYS)}

    @property
    def hides_marked(self) -> bool:
        return self.verdict == "fail" and not self.mark

    def fits(self, session: str, rule: str) -> bool:
        return self.session in ("", session) and self.rule in ("", rule)

    def among(self, verdicts: Iterable[Verdict]) -> list[Verdict]:
        return [each for each in verdicts if self.fits(each.session, each.rule) and self.verdict in ("", each.standing)]

    def times(self, now: float) -> tuple[float, float]:
        """Raises InputError."""
        since, until = _seconds(self.since, now, is_end=False), _seconds(self.until, now, is_end=True)
        if since > until:
            raise InputError("`since` is later than `until`; a duration such as 2h counts back from now")
        return since, until

    def for_store(self, rule_status: RuleStatus, now: float) -> Query:
        """Raises InputError."""
        for name, choices in CHOICES.items():
            if (value := getattr(self, name)) not in ("", *choices):
                raise InputError(f"{value!r} is not a {name}; choose one of {', '.join(choices)}")
        if self.verdict == "unmatched" and (self.session or self.rule):
            raise InputError("an unmatched conversation has no session and no rule; clear those two filters")
        if self.mark == "none" and self.verdict not in ("", "fail"):
            raise InputError("only a failure can be waiting for a mark; choose the verdict fail")
        if not 0 < len(words := list(dict.fromkeys(words_in(self.q)))) <= _MOST_WORDS and self.q.strip():
            raise InputError(f"a search takes from 1 to {_MOST_WORDS} words or numbers; punctuation is not searched")
        rules = [rule for rule in known_rules(rule_status) if self.fits(*rule)]
        sessions = {session for session, _ in rules} if self.rule else {self.session} if self.session else None
        mark = "none" if self.hides_marked else self.mark.replace("any", "")
        release = {n: "" if value == NOT_RECORDED else value for n, value in enumerate(self.release.values()) if value}
        verdict = "fail" if mark == "none" else self.verdict
        return Query(rules, sessions, verdict, mark, self.state, *self.times(now), release, words)


def known_rules(rule_status: RuleStatus) -> list[tuple[str, str]]:
    """Those in force, then those that were counted before a reload took them away."""
    rulebook = rule_status.rulebook
    in_force = [(name, guard.name) for name in rulebook.sessions for guard in rulebook.guards.of(name)]
    return list(dict.fromkeys([*in_force, *((key[0], key[1]) for key, _ in rule_status.counters.of(VERDICTS))]))


def number(text: str) -> int | None:
    return int(text) if re.fullmatch("[0-9]{1,18}", text) else None


def _seconds(text: str, now: float, *, is_end: bool) -> float:
    if not text.strip():
        return math.inf if is_end else -math.inf
    try:
        return parse_moment(text.strip(), now, is_end=is_end) / 1e9
    except (ValueError, OverflowError) as error:
        raise InputError(str(error)) from None
