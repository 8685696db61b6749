"""A conversation's steps beside a session's behaviors, with the verdicts that rest on each."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from abs_otel.engine import Rulebook
from abs_otel.engine.declaration import declared
from abs_otel.engine.definitions import Definition
from abs_otel.engine.state import Counted, Episode
from abs_otel.model import Conversation, Gap, Step, Verdict
from abs_otel.reports.transcript import cited
from abs_otel.spec import Behavior
from abs_otel.web.filters import Filters

_GRAVITY = ("fail", "inconclusive", "pending", "pass", "not_applied")
_STEPS_ON_A_PAGE = 200


@dataclass
class Line:
    """A step, with the behaviors that it is; or, with no step, a behavior that did not show."""

    index: int | None
    step: Step | None
    behaviors: list[Behavior] = field(default_factory=list)
    verdicts: list[Verdict] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)  # steps may be missing from here on
    cited_by: list[Verdict] = field(default_factory=list)  # the failures that its values decided


@dataclass
class Evidence:
    episode: Episode
    conversation: Conversation
    verdicts: list[Verdict]
    withdrawn: list[Counted]  # failures that were declared, of rules that no longer apply
    focus: Verdict | None  # the one that the reader came for
    session_name: str
    definitions: dict[str, Definition | None]  # of each session, as it was when it gave the verdicts; None if not known
    changed: list[str]  # the sessions that are no longer so
    shown: range
    lines: list[Line]
    offence: list[Line]  # the excerpt of `focus`


def gravest_first(verdicts: Iterable[Verdict]) -> list[Verdict]:
    """Among failures, one that names an offence comes before one that only misses something."""
    return sorted(
        verdicts,
        key=lambda each: (_GRAVITY.index(each.standing), each.type not in ("never", "require"), each.wait == "close"),
    )


def withdrawn(episode: Episode) -> list[Counted]:
    ruled = {(each.verdict.session, each.verdict.rule) for each in episode.provisional}
    return [each for each in episode.counted if each.verdict == "fail" and (each.session, each.rule) not in ruled]


def evidence(
    episode: Episode,
    conversation: Conversation,
    rulebook: Rulebook,
    stored: Callable[[str], Definition | None],
    about: Filters,
    at: int | None,
) -> Evidence:
    """A long conversation is shown in part: around step `at`, or else around the evidence."""
    verdicts, names = gravest_first(declared(episode)), [match.session for match in episode.matches]
    focus = next(iter(about.among(verdicts)), None)
    if focus is None and about.session not in names:
        focus = next(iter(verdicts), None)
    name = focus.session if focus else about.session if about.session in names else next(iter(names), "")
    digests = dict(zip(names, episode.digests, strict=False))
    changed = [each for each in names if each not in rulebook.sessions or digests.get(each) != rulebook.digest(each)]
    definitions = {
        each: stored(digests.get(each, "")) if each in changed else rulebook.definition(each) for each in names
    }
    behaviors: Sequence[Behavior] = ()
    aligned: list[int | None] = []
    if name and name not in changed:
        behaviors, aligned = rulebook.sessions[name].behaviors, rulebook.guards.align(conversation, name)
    elif earlier := definitions.get(name):
        behaviors, aligned = earlier.aligned(conversation)
    count, offence = len(conversation.steps), []
    if focus and focus.evidence and focus.verdict in ("fail", "inconclusive"):
        offence = excerpt(conversation, focus, at if at is not None and at in focus.evidence else focus.evidence[0])
    if at is None:
        at = (offence[0].index or 0) if offence else 0 if episode.closed else count
    start = max(0, min(at - _STEPS_ON_A_PAGE // 2, count - _STEPS_ON_A_PAGE))
    shown = range(start, min(start + _STEPS_ON_A_PAGE, count))
    lines = _marked(_within(side_by_side(conversation, behaviors, aligned), shown), conversation, verdicts)
    return Evidence(
        episode, conversation, verdicts, withdrawn(episode), focus, name, definitions, changed, shown, lines, offence
    )


def place_of_trace(episode: Episode, conversation: Conversation, trace_id: str) -> tuple[Verdict | None, int]:
    """The gravest failure in the trace with its step there, or else the trace's first step."""
    own = [index for index, step in enumerate(conversation.steps) if step.trace_id == trace_id]
    failures = (each for each in gravest_first(declared(episode)) if each.verdict == "fail")
    found = ((failure, index) for failure in failures for index in failure.evidence if index in own)
    return next(found, (None, own[0] if own else 0))


def excerpt(conversation: Conversation, failure: Verdict, offence: int) -> list[Line]:
    """The offence, and then the opening, the steps that it cites and those just before it."""
    opening = next((index for index, step in enumerate(conversation.steps[:offence]) if step.actor == "user"), 0)
    before = sorted({opening, *cited(failure), *range(max(0, offence - 2), offence)} - {offence})
    return [Line(index, conversation.steps[index]) for index in (offence, *before)]


def side_by_side(conversation: Conversation, behaviors: Sequence[Behavior], aligned: list[int | None]) -> list[Line]:
    """A behavior with no step stands before the next one that has a step, so after what the agent did instead."""
    steps = [Line(index, step) for index, step in enumerate(conversation.steps)]
    before: defaultdict[int, list[Line]] = defaultdict(list)
    absent: list[Line] = []
    for behavior, index in zip(behaviors, aligned, strict=True):
        if index is None:
            absent.append(Line(None, None, [behavior]))
        else:
            steps[index].behaviors.append(behavior)
            before[index] += absent
            absent = []
    return [*(line for index, step in enumerate(steps) for line in (*before.get(index, ()), step)), *absent]


def _within(lines: list[Line], shown: range) -> Iterator[Line]:
    reached = 0
    for line in lines:
        reached = reached if line.index is None else line.index
        if reached in shown:
            yield line


def _marked(lines: Iterable[Line], conversation: Conversation, verdicts: list[Verdict]) -> list[Line]:
    marked = list(lines)
    by_index = {line.index: line for line in marked}
    for verdict in verdicts:
        for index in by_index.keys() & verdict.evidence if verdict.verdict != "pass" else ():
            by_index[index].verdicts.append(verdict)
        for index in by_index.keys() & cited(verdict):
            by_index[index].cited_by.append(verdict)
    for gap in conversation.gaps:
        if gap.missing and gap.start in by_index:
            by_index[gap.start].gaps.append(gap)
    return marked
