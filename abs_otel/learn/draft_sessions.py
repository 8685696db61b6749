"""Sessions drafted from stored traffic, with no language model. The counts in a draft come from the real guards."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass

from abs_otel.learn.flows import Flow, Move, Path, find_flows, move_of, path_of
from abs_otel.learn.identifiers import SEVERAL, find_identifiers
from abs_otel.learn.opening_keywords import telling_words
from abs_otel.learn.session_draft import Candidate, Draft
from abs_otel.learn.tool_roles import Role
from abs_otel.matching.user_messages import name_words
from abs_otel.model import Conversation, Match
from abs_otel.names import fold
from abs_otel.rules import Guards
from abs_otel.spec import MonitorSettings, Session

LEAST_SHARE = 0.02
_SAMPLE = 100  # conversations a flow, for its words and IDs
_NEVER_HELD = 0.8
_MOST_NEVERS = 5
_USUAL = 0.02  # what this share of conversations does, and several of them, is taken to be allowed

Traffic = Callable[[], Iterable[Conversation]]
"""Gives the same conversations each time, so that they need not all be in memory."""


@dataclass
class LearnedSessions:
    conversations: int
    without_moves: int
    drafts: list[Draft]


def draft_sessions(traffic: Traffic, roles: Mapping[str, Role], least_share: float = LEAST_SHARE) -> LearnedSessions:
    """Drafts a session for each flow that has at least this share of the conversations with a call or hand-off."""
    working, lookups = (
        {("calls", fold(tool)) for tool in roles if roles[tool] == role} for role in ("working", "lookup")
    )
    paths: Counter[Path] = Counter()
    labels: dict[Move, str] = {}
    for conversation in traffic():
        paths[path_of(conversation, working)] += 1
        for step in conversation.steps:
            if move := move_of(step):
                labels.setdefault(move, step.target or "")
    total, without_moves = paths.total(), paths.pop((), 0)
    flows = [flow for flow in find_flows(paths) if flow.count() >= least_share * paths.total()]
    if not flows:
        return LearnedSessions(total, without_moves, [])
    flow_of = {path: number for number, flow in enumerate(flows) for path in flow.paths}

    def by_flow() -> Iterator[tuple[int | None, Conversation]]:
        return ((flow_of.get(path_of(conversation, working)), conversation) for conversation in traffic())

    samples: defaultdict[int | None, list[Conversation]] = defaultdict(list)
    for number, conversation in by_flow():
        if len(samples[number]) < _SAMPLE:
            samples[number].append(conversation)

    drafts: list[Draft] = []
    for number, flow in enumerate(flows):
        others = [conversation for other, sample in samples.items() if other != number for conversation in sample]
        mark = _mark(flow, flows, lookups)
        subject = name_words(labels[mark])
        name = _name(mark, subject, {draft.name for draft in drafts})
        identifiers = find_identifiers(flow.core, samples[number])
        words = telling_words(samples[number], others, subject)
        draft = Draft(name, flow, labels, identifiers, subject, words)
        draft.candidates = list(_candidates(draft, flows, lookups))
        drafts.append(draft)
    _try_out(drafts, by_flow())
    return LearnedSessions(total, without_moves, drafts)


def _mark(flow: Flow, flows: list[Flow], lookups: set[Move]) -> Move:
    """An action, unless every flow has it. Then the move that other flows have least, a call, and the last."""

    def rank(move: Move) -> tuple[bool, int, bool]:
        spread, is_call = sum(move in other.core for other in flows), move[0] == "calls"
        return not is_call or move in lookups or spread == len(flows) > 1, spread, not is_call

    return min(reversed(flow.core), key=rank)


def _name(mark: Move, subject: list[str], taken: set[str]) -> str:
    words = " ".join(subject)[:60].strip() or "unnamed"
    name = words.capitalize() if mark[0] == "calls" else f"Hand-off to {words}"
    return next(each for n in range(1, len(taken) + 2) if (each := name if n == 1 else f"{name} {n}") not in taken)


def _candidates(draft: Draft, flows: list[Flow], lookups: set[Move]) -> Iterator[Candidate]:
    flow = draft.flow
    opening = [{"actor": "user", "action": "says"}] * (len(flow.core) == 1)
    yield Candidate({"type": "sequence", "order": [*opening, *map(draft.selector, flow.core)]})
    for identifier in draft.identifiers:
        yield Candidate({"type": "variable_consistency", "variable": identifier.name})
    # No one forbids a look-up. Where users often ask for several things, another flow's action is no fault either.
    moves = dict.fromkeys(move for other in flows for move in reversed(other.core) if move not in lookups)
    actions = {move for move in moves if move[0] == "calls"}
    mixed = sum(n for each in flows for path, n in each.paths.items() if actions.intersection(path) - set(each.core))
    is_mixed = mixed >= max(SEVERAL, _USUAL * sum(each.count() for each in flows))
    foreign = [move for move in moves if flow.count(move) < max(SEVERAL, _USUAL * flow.count())]
    foreign = [move for move in foreign if not (is_mixed and move in actions)]
    rare = [move for move in foreign if flow.count() - flow.count(move) >= _NEVER_HELD * flow.count()]
    for move in rare[:_MOST_NEVERS]:
        yield Candidate({"type": "never", "match": draft.selector(move)})


def _try_out(drafts: list[Draft], traffic: Iterable[tuple[int | None, Conversation]]) -> None:
    """Judges each conversation by its flow's draft, and drops the rules that failed more often than they held."""
    sessions = [
        Session.model_validate(
            draft.session() | {"evaluations": [each.rule | {"id": str(n)} for n, each in enumerate(draft.candidates)]}
        )
        for draft in drafts
    ]
    guards = Guards(sessions, MonitorSettings())
    for number, conversation in traffic:
        if number is not None:
            for verdict in guards.judge(conversation, Match(drafts[number].name, "attribute", "")):
                drafts[number].candidates[int(verdict.rule)].verdicts[verdict.verdict] += 1
    for draft in drafts:
        draft.candidates = [each for each in draft.candidates if each.verdicts["pass"] >= each.verdicts["fail"]]
