"""Sessions and their guards, with the totals that the metrics have."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from abs_otel.engine.scoreboard import Scoreboard
from abs_otel.engine.tallies import CLOSED, OPEN, RECEIVED, VERDICTS
from abs_otel.spec import Session

# As long as an alert on a `never` rule fires.
_RECENT_SECONDS = 15 * 60


@dataclass
class Score:
    counts: Counter[str] = field(default_factory=Counter)
    last_failure: float = 0.0


@dataclass
class GuardRow:
    name: str
    score: Score
    is_failing: bool
    unseen: list[str]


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


def overview(scoreboard: Scoreboard, now: float) -> Overview:
    """Sessions with a recent failure come first."""
    rulebook, tallies, scored, cards = scoreboard.rulebook, scoreboard.tallies, scores(scoreboard), []
    for name, session in rulebook.sessions.items():
        rows = []
        for guard in rulebook.guards.of(name):
            score = scored[name, guard.name]
            is_failing = score.last_failure > now - _RECENT_SECONDS
            rows.append(GuardRow(guard.name, score, is_failing, scoreboard.unseen_targets(guard)))
        cards.append(SessionCard(session, rulebook.matcher.ways(name)[-1], rows, rulebook.guards.dormant(name)))
    return Overview(
        sorted(cards, key=lambda card: not any(row.is_failing for row in card.guards)),
        failing=sum(row.is_failing for card in cards for row in card.guards),
        unseen=sum(bool(row.unseen) for card in cards for row in card.guards),
        open=tallies.get(OPEN).count,
        closed=sum(tally.count for _, tally in tallies.of(CLOSED)),
        unmatched=tallies.get(CLOSED, "false").count,
        last_record=max((tally.time for _, tally in tallies.of(RECEIVED)), default=0.0),
    )


def scores(scoreboard: Scoreboard) -> defaultdict[tuple[str, str], Score]:
    """By session and rule. Scripted runs break rules on purpose, and are left out as they are from the alerts."""
    scored: defaultdict[tuple[str, str], Score] = defaultdict(Score)
    for (session, rule, _, verdict, matched_by), tally in scoreboard.tallies.of(VERDICTS):
        if matched_by != "run":
            score = scored[session, rule]
            score.counts[verdict] += tally.count
            score.last_failure = max(score.last_failure, tally.time if verdict == "fail" else 0.0)
    return scored
