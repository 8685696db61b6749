"""One page of a list of conversations, for the pages and the API."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from abs_otel.engine.declaration import declared, with_pending
from abs_otel.engine.state import Episode
from abs_otel.errors import InputError
from abs_otel.model import Verdict
from abs_otel.select.step_content import text_of
from abs_otel.service.rule_status import RuleStatus
from abs_otel.spec.variables import as_text
from abs_otel.store import marks, words
from abs_otel.store.listing import Listing
from abs_otel.store.reader import Reader
from abs_otel.web.evidence import gravest_first
from abs_otel.web.filters import Filters, number

PAGE_SIZE = 50
_AROUND = 70  # characters before a word that was searched for
_LATEST_TRIED = 20


@dataclass
class Row:
    episode: Episode
    verdicts: list[Verdict]  # gravest first
    marks: dict[tuple[str, str], marks.Mark]  # those that cover all offences
    found_at: int | None = None  # the step with most of the words that were searched for
    found_in: str = ""


@dataclass
class Page:
    rows: list[Row] = field(default_factory=list)
    total: int = 0
    newer: int = 0  # how many come before this page
    has_older: bool = False
    hidden: int = 0  # failures that are left out as marked
    searched_all: bool = True
    latest_failures: list[tuple[float, int]] = field(default_factory=list)


def row_of(reader: Reader, rule_status: RuleStatus, episode: Episode) -> Row:
    own = marks.of_episode(reader.db, episode.key) if episode.counted else {}
    verdicts = gravest_first(declared(with_pending(episode, rule_status.rulebook)))
    return Row(episode, verdicts, {rule: mark for rule, mark in own.items() if mark.covers(episode)})


def page_of(reader: Reader, rule_status: RuleStatus, address: Mapping[str, str], now: float) -> Page:
    """Raises InputError."""
    query = (filters := Filters.of(address)).for_store(rule_status, now)
    before, after = (_place(address.get(name, "")) for name in ("before", "after"))
    with reader.transaction():
        listing = Listing(reader.db, query)
        if after is not None and len(newer := listing.keys(PAGE_SIZE + 1, after=after)) > PAGE_SIZE:
            before = newer[0]
        keys = listing.keys(PAGE_SIZE + 1, before=before)
        page = Page([row_of(reader, rule_status, episode) for episode in listing.episodes(keys[:PAGE_SIZE])])
        page.has_older, page.searched_all = len(keys) > PAGE_SIZE, listing.searched_all
        page.total = listing.total() if before or page.has_older else len(keys)
        page.newer = listing.total(after=before - 1) if before else 0
        if filters.hides_marked and not query.words:
            page.hidden = listing.marked_failures()
        if query.verdict == "fail" and not (before or query.words):
            page.latest_failures = listing.latest_failures(_LATEST_TRIED)
        for row in page.rows if query.words else ():
            _locate(row, reader, query.words)
    return page


def count(reader: Reader, rule_status: RuleStatus, filters: Filters, now: float) -> int:
    with reader.transaction():
        return Listing(reader.db, filters.for_store(rule_status, now)).total()


def _locate(row: Row, reader: Reader, wanted: list[str]) -> None:
    steps = reader.stored_steps(row.episode.key)
    texts = [words.text_of_steps([step]).lower() for step in steps]
    scores = [sum(word in text for word in wanted) for text in texts]
    if any(scores):
        row.found_at = scores.index(max(scores))
        step = steps[row.found_at]
        text = " ".join([step.target or "", as_text(step.arguments) if step.arguments else text_of(step)]).strip()
        places = [text.lower().find(word) for word in sorted(wanted, key=len, reverse=True)]
        start = max(0, next((place for place in places if place >= 0), 0) - _AROUND)
        row.found_in = "…" * bool(start) + text[start : start + 3 * _AROUND]


def _place(text: str) -> int | None:
    if text and number(text) is None:
        raise InputError(f"{text!r} is not a place in the list; start again from the newest")
    return number(text)
