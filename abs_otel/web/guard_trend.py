"""One guard's failure rate over time, and by release."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace

from abs_otel.model import RELEASE_KEYS
from abs_otel.reports.rates import Rate
from abs_otel.service.rule_status import RuleStatus
from abs_otel.store import trends
from abs_otel.store.listing import Listing
from abs_otel.store.reader import Reader
from abs_otel.web.filters import NOT_RECORDED, Filters

_STEPS = (300, 900, 3600, 3 * 3600, 6 * 3600, 86400, 7 * 86400)
_MOST_COLUMNS, _MOST_VALUES, _MOST_OPEN = 32, 20, 500


@dataclass
class Value:
    text: str
    rate: Rate = Rate()  # noqa: RUF009
    first_seen: int | None = None
    still_open: int = 0  # failures whose conversations have not closed


@dataclass
class GuardTrend:
    whole: Rate
    step: int  # seconds
    columns: list[tuple[int, Rate]]
    top: float  # of the scale
    splits: dict[str, list[Value]]  # by each of RELEASE_KEYS, newest first
    left_out: Counter[str]  # values
    still_open: int


def guard_trend(reader: Reader, rule_status: RuleStatus, filters: Filters, now: float) -> GuardTrend:
    """Raises InputError."""
    query = replace(filters, verdict="fail", mark="any", state="open").for_store(rule_status, now)
    with reader.transaction():
        found = trends.of_rule(reader.db, filters.session, filters.rule, query.since, query.until)
        listing = Listing(reader.db, query)
        still_open = listing.episodes(listing.keys(_MOST_OPEN))
    still_open = [each for each in still_open if any(match.matched_by != "run" for match in each.matches)]
    rows = [each for each in found if all(_value(each.release, at, "") == text for at, text in query.release.items())]
    splits, left_out = {}, Counter[str]()
    for at, key in enumerate(RELEASE_KEYS):
        values: dict[str, Value] = {}
        for row in rows:
            value = values.setdefault(text := _value(row.release, at), Value(text, first_seen=row.period))
            value.rate = value.rate.plus(row.failures, row.passes)
        for episode in still_open:
            values.setdefault(text := _value(list(episode.release), at), Value(text)).still_open += 1
        largest = sorted(values.values(), key=lambda each: (each.rate.failures + each.still_open, each.rate.decided))
        splits[key] = sorted(largest[-_MOST_VALUES:], key=lambda each: -(each.first_seen or now))
        left_out[key] = len(largest[:-_MOST_VALUES])
    whole = Rate().plus(sum(row.failures for row in rows), sum(row.passes for row in rows))
    step, columns = _columns(rows)
    tops = sorted(rate.interval[1] for _, rate in columns if rate.decided)
    highest = max([0.0, *(rate.share for _, rate in columns), *tops[len(tops) // 2 :][:1]])
    top = next(each for each in (0.01, 0.05, 0.1, 0.25, 0.5, 1.0) if min(1.0, 1.2 * highest) <= each)
    return GuardTrend(whole, step, columns, top, splits, left_out, len(still_open))


def _value(release: list[str], at: int, missing: str = NOT_RECORDED) -> str:
    return (release[at] if release else "") or missing


def _columns(rows: list[trends.Trend]) -> tuple[int, list[tuple[int, Rate]]]:
    if not rows:
        return _STEPS[0], []
    first, last = rows[0].period, rows[-1].period
    fitting = (step for step in _STEPS if last // step - first // step < _MOST_COLUMNS)
    step = next(fitting, ((last - first) // (_MOST_COLUMNS - 1) // 86400 + 1) * 86400)
    rates: defaultdict[int, Rate] = defaultdict(Rate)
    for row in rows:
        rates[row.period // step] = rates[row.period // step].plus(row.failures, row.passes)
    return step, [(at * step, rates[at]) for at in range(first // step, last // step + 1)]
