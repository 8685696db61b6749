"""Sessions and policies and their guards, with the totals that the metrics have."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from abs_otel.engine.counters import BLOCKED, CLOSED, NOT_APPLIED, OPEN, RECEIVED, VERDICTS
from abs_otel.model.verdict import standing
from abs_otel.rules import Guard
from abs_otel.service.rule_status import RuleStatus
from abs_otel.spec import Session
from abs_otel.store.rule_keys import rule_key

# As long as a failure pages.
_RECENT_SECONDS = 15 * 60


@dataclass
class Score:
    counts: Counter[str] = field(default_factory=Counter)  # by standing, and the calls that it blocked
    last_failure: float = 0.0


@dataclass
class GuardRow:
    guard: Guard
    score: Score
    is_failing: bool
    unseen: list[str]
    false_alarms: int
    marked: int


@dataclass
class SessionCard:
    session: Session
    chosen_by: str
    guards: list[GuardRow]
    dormant: list[tuple[str, str]]


@dataclass
class Overview:
    cards: list[SessionCard]
    failing: int
    unseen: int
    open: int
    closed: int
    unmatched: int
    last_record: float


def overview(rule_status: RuleStatus, marks: Counter[tuple[int, str]], now: float) -> Overview:
    """Sessions with a recent failure come first."""
    rulebook, counters, scored, cards = rule_status.rulebook, rule_status.counters, scores(rule_status), []
    for name, session in rulebook.sessions.items():
        rows = []
        for guard in rulebook.guards.of(name):
            score = scored[name, guard.name]
            is_failing = score.last_failure > now - _RECENT_SECONDS
            false, handled = (marks[rule_key(name, guard.name), kind] for kind in ("false_alarm", "handled"))
            rows.append(GuardRow(guard, score, is_failing, rule_status.unseen_targets(guard), false, false + handled))
        cards.append(SessionCard(session, rulebook.matcher.ways(name)[-1], rows, rulebook.guards.dormant(name)))
    return Overview(
        sorted(cards, key=lambda card: not any(row.is_failing for row in card.guards)),
        failing=sum(row.is_failing for card in cards for row in card.guards),
        unseen=sum(bool(row.unseen) for card in cards for row in card.guards),
        open=counters.get(OPEN).count,
        closed=sum(count.count for _, count in counters.of(CLOSED)),
        unmatched=counters.get(CLOSED, "false").count,
        last_record=max((count.time for _, count in counters.of(RECEIVED)), default=0.0),
    )


def scores(rule_status: RuleStatus) -> defaultdict[tuple[str, str], Score]:
    """By session and rule. Scripted runs break rules on purpose, and are left out as they are from the alerts."""
    scored: defaultdict[tuple[str, str], Score] = defaultdict(Score)
    counters = rule_status.counters.snapshot()
    for labels, count in counters.of(VERDICTS):
        session, rule, _, verdict, matched_by = labels
        if matched_by != "run":
            score, not_applied = scored[session, rule], counters.get(NOT_APPLIED, *labels).count
            score.counts[verdict] += count.count - not_applied
            score.counts[standing(verdict, applied=False)] += not_applied
            score.last_failure = max(score.last_failure, count.time if verdict == "fail" else 0.0)
    for (session, rule), count in counters.of(BLOCKED):
        scored[session, rule].counts[BLOCKED] += count.count
    return scored
