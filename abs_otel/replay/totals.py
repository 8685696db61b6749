"""What a replay found over all the conversations that it judged, whichever of them are listed."""

from bisect import insort
from collections import Counter

from abs_otel.engine import Judgement, Rulebook
from abs_otel.model import RELEASE_KEYS, Verdict
from abs_otel.reports.json_output import RuleSummary, Split, Summary
from abs_otel.reports.plain_text import plain
from abs_otel.units import format_moment

_MOST_SERVICES = 5
_TIME_LENGTHS = {"day": 10, "hour": 13}  # of an ISO time
SPLIT_KEYS = (*RELEASE_KEYS, *_TIME_LENGTHS)


def is_failure(verdict: Verdict, strict: bool) -> bool:
    return verdict.verdict == "fail" or (strict and verdict.verdict == "inconclusive")


def is_check(verdict: Verdict, rulebook: Rulebook) -> bool:
    """Whether something was checked. A session was chosen for its conversation, so even a pass that did not apply says
    that the agent kept to it. A policy meets every conversation, so it and `require` must have found a step."""
    return verdict.applied or not (verdict.type == "require" or rulebook.sessions[verdict.session].policy)


class Totals:
    def __init__(self, rulebook: Rulebook, split: tuple[str, ...] = ()) -> None:
        self.summary, self.split = Summary(), tuple(dict.fromkeys(split))
        self._splits: dict[tuple[str, ...], Split] = {}
        self.decided = False
        self._rulebook = rulebook
        self._rules: dict[tuple[str, str], RuleSummary] = {}
        self.codes: Counter[str] = Counter()  # of inconclusive verdicts
        self._reasons: dict[str, str] = {}  # the first for each code
        self._services: set[str] = set()

    def add(self, judgement: Judgement) -> None:
        summary = self.summary
        summary.conversations += 1
        summary.matched += bool(judgement.matches)
        summary.failed += any(verdict.verdict == "fail" for verdict in judgement.verdicts)
        if len(self._services) < _MOST_SERVICES:
            self._services.update(judgement.conversation.services)
        for verdict in judgement.verdicts:
            if (key := (verdict.session, verdict.rule)) not in self._rules:
                self._rules[key] = RuleSummary(*key, would_block=0 if key in self._rulebook.enforceable else None)
                insort(summary.rules, self._rules[key], key=lambda each: (each.session, each.rule))
            for counts in (summary, self._rules[key]):
                counts.verdicts[verdict.verdict] += 1
                counts.applied[verdict.verdict] += verdict.applied
            if self.split and verdict.counts_in_rates:
                self._add_to_split(judgement, verdict)
            self.decided |= verdict.verdict in ("pass", "fail") and is_check(verdict, self._rulebook)
            if verdict.verdict == "inconclusive":
                self.codes[code := verdict.code or "other"] += 1
                self._reasons.setdefault(code, verdict.reason)
            if calls := verdict.would_block(judgement.conversation.steps):
                self._rules[key].would_block = (self._rules[key].would_block or 0) + len(calls)
        for step in judgement.conversation.steps:
            summary.blocked += step.is_blocked_call
            for guard in self._rules.keys() & step.blocked_by if step.blocked_by else ():
                self._rules[guard].blocked += 1

    def _add_to_split(self, judgement: Judgement, verdict: Verdict) -> None:
        conversation, rule = judgement.conversation, (verdict.session, verdict.rule)
        known = dict(zip(RELEASE_KEYS, conversation.release, strict=True))
        known |= {key: format_moment(conversation.start)[:length] for key, length in _TIME_LENGTHS.items()}
        values = {key: known[key] for key in self.split}
        if (split := self._splits.get(place := (*rule, *values.values()))) is None:
            self._rules[rule].split.append(split := self._splits.setdefault(place, Split(values)))
        split.passed += verdict.verdict == "pass"
        split.failed += verdict.verdict == "fail"

    def warnings(self) -> list[str]:
        """One for each session or policy that had nothing to check, while others had."""
        applied = {
            each.session for each in self.summary.rules if any(each.applied.values()) or each.verdicts["pending"]
        }
        idle = {each.session for each in self.summary.rules} - applied if self.decided else ()
        return [f"no guard of {name} applied to any conversation" for name in sorted(idle)]

    def why_undecided(self, why_empty: str) -> str:
        """Empty if some check passed or failed. `why_empty` is the cause to give if there was no conversation."""
        summary, verdicts = self.summary, self.summary.verdicts
        if self.decided:
            return ""
        if verdicts["pending"] > verdicts["inconclusive"]:
            return (
                "Nothing was decided: the conversations are still open. They reach the edge of --since or --until, "
                "or a running monitor has not closed them. Widen the range, or wait for them to end."
            )
        if self.codes:
            reason = self._reasons[self.codes.most_common(1)[0][0]]
            return (
                f"Nothing was decided: no rule passed or failed. The commonest reason is like this one: {reason} "
                "`abs-otel doctor` tells more."
            )
        if verdicts["pass"]:
            return (
                "Nothing was checked: no guard applied, since no step of any conversation fits a `match` and `where`. "
                "Compare their targets with the agent's tools. `abs-otel doctor` tells more."
            )
        if summary.matched:
            return "Nothing was checked: the sessions that apply have no live rule. `abs-otel validate` says why."
        if summary.conversations:
            services = ", ".join(plain(name, 60) for name in sorted(self._services)[:_MOST_SERVICES]) or "none"
            return (
                "Nothing was checked: no conversation matched a session. Compare each `applies_to` with the spans "
                f"(service.name: {services}). `abs-otel doctor` tells more."
            )
        return f"Nothing was checked: {why_empty}."
