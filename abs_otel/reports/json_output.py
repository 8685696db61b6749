"""The JSON that replay prints and the API serves. Its keys are a promise."""

from typing import Any

import msgspec
from msgspec import Struct, field

from abs_otel.engine import Judgement
from abs_otel.engine.addresses import address_of
from abs_otel.model import RELEASE_KEYS, MatchedBy, Outcome, Status, Step, Verdict
from abs_otel.units import format_moment


class StepOutput(Struct, omit_defaults=True):
    """One entry of the conversation's ABS trace. `partial` marks content or arguments that were not wholly seen.

    `key` names it while positions shift. The text and the calls of one model reply share `reply`. A call or a hand-off
    has a `status`, and a result has the key of its `call`. A blocked call has the `session` and `rule` of each guard
    that denied it in `blocked_by`. `tokens` lists what redaction has put in place of real values.
    """

    actor: str
    action: str
    target: str | None = None
    content: Any = None
    arguments: Any = field(default=None, name="with")
    error: bool = False
    partial: bool = False
    stated: bool = False
    trace_id: str = ""
    span_id: str = ""
    time: str = ""
    key: str = ""
    reply: int = 0
    status: Status = ""
    call: str = ""
    blocked_by: list[dict[str, str]] = []
    tokens: list[str] = []


class VerdictOutput(Struct, omit_defaults=True):
    """What one rule says. `code` says why a verdict is inconclusive.

    `evidence` holds indexes of steps, and `evidence_keys` their keys. `applied` is false where the conversation had
    nothing for the rule to check. `would_block` holds the indexes of the calls that a gate would have denied for it.
    """

    session: str
    matched_by: MatchedBy
    rule: str
    type: str
    verdict: Outcome
    reason: str
    evidence: list[int]
    evidence_keys: list[str]
    applied: bool
    variable: str | None = None
    code: str = ""
    would_block: list[int] = []


class MatchOutput(Struct):
    """Why a session applies."""

    session: str
    matched_by: MatchedBy
    why: str


class GapOutput(Struct):
    """What the telemetry does not show. Steps of the `missing` kinds may be absent between `start` and `end`."""

    kind: str
    detail: str
    missing: list[str]
    start: int
    end: int
    target: str = ""  # if not empty, all that may be absent is a hand-off to this agent


class ConversationOutput(Struct):
    """One observed exchange with a user. Where it is not `identified`, its ID is that of its trace.

    `address` names this episode of the ID and no other. On a later episode of a reused ID, `id` is the address too.
    `release` has its `service.version`, `model` and `prompt.version`, where spans give them.
    """

    id: str
    address: str
    sessions: list[str]
    steps: list[StepOutput]
    verdicts: list[VerdictOutput]
    matches: list[MatchOutput]
    gaps: list[GapOutput]
    closed: bool
    identified: bool
    start: str
    end: str
    release: dict[str, str]


def _no_verdicts() -> dict[Outcome, int]:
    return {"pass": 0, "fail": 0, "inconclusive": 0, "pending": 0}


class Split(Struct):
    """A rule's passes and failures where it applied, in the conversations that have these `values`."""

    values: dict[str, str]
    passed: int = 0
    failed: int = 0


class ChangedMark(Struct):
    """A marked failure that is now judged otherwise. `verdict` is null if the rule gives none, or `not_applied`."""

    address: str
    session: str
    rule: str
    mark: str
    note: str
    verdict: str | None
    reason: str


class MarkSummary(Struct):
    """The marks in the data dirs that were replayed: how many of each kind were `checked`, and which `changed`."""

    checked: dict[str, int] = field(default_factory=lambda: {"handled": 0, "false_alarm": 0})
    changed: list[ChangedMark] = []


class RuleSummary(Struct):
    """One rule's verdicts, and those of them that `applied`.

    `blocked` counts the calls that it denied at a gate, and `would_block` those that ran and that it would have denied.
    That is null for a rule that cannot be enforced. `split` is filled by `--split`.
    """

    session: str
    rule: str
    verdicts: dict[Outcome, int] = field(default_factory=_no_verdicts)
    applied: dict[Outcome, int] = field(default_factory=_no_verdicts)
    blocked: int = 0
    would_block: int | None = None
    split: list[Split] = []


class Summary(Struct):
    """Counts over all conversations, also those that `--failed` or `--compare` leaves out.

    `applied` counts those of the `verdicts` that had something to check. Make rates from it. `blocked` counts the calls
    that a gate denied.
    """

    conversations: int = 0
    matched: int = 0
    failed: int = 0
    verdicts: dict[Outcome, int] = field(default_factory=_no_verdicts)
    applied: dict[Outcome, int] = field(default_factory=_no_verdicts)
    rules: list[RuleSummary] = []
    blocked: int = 0
    marks: MarkSummary = field(default_factory=MarkSummary)


class Flip(Struct):
    """A verdict that other sessions would change. Null means that the rule gave no verdict on that side."""

    session: str
    rule: str
    before: Outcome | None
    after: Outcome | None
    reason: str
    applied_before: bool
    applied_after: bool


class ComparedOutput(ConversationOutput):
    """A conversation as SESSIONS judge it, and what the sessions of `--compare` would change."""

    flips: list[Flip] = []


class ReplayOutput(Struct):
    """What `abs-otel replay --format json` prints. `flips` is there only with `--compare`."""

    conversations: list[ComparedOutput]
    summary: Summary
    warnings: list[str]


def replay_schema() -> dict[str, Any]:
    return msgspec.json.schema(ReplayOutput)


def describe(judgement: Judgement) -> ConversationOutput:
    conversation = judgement.conversation
    return ConversationOutput(
        conversation.id,
        address_of(conversation),
        [match.session for match in judgement.matches],
        [_step(step) for step in conversation.steps],
        [describe_verdict(verdict, conversation.steps) for verdict in judgement.verdicts],
        [MatchOutput(match.session, match.matched_by, match.why) for match in judgement.matches],
        [
            GapOutput(gap.kind, gap.detail, sorted(gap.missing), gap.start, gap.end, gap.target)
            for gap in conversation.gaps
        ],
        judgement.closed,
        conversation.identified,
        format_moment(conversation.start),
        format_moment(conversation.end),
        {key: value for key, value in zip(RELEASE_KEYS, conversation.release, strict=True) if value},
    )


def describe_verdict(v: Verdict, steps: list[Step]) -> VerdictOutput:
    keys = [steps[index].key for index in v.evidence]
    said = v.session, v.matched_by, v.rule, v.type, v.verdict, v.reason
    return VerdictOutput(*said, list(v.evidence), keys, v.applied, v.variable, v.code, v.would_block(steps))


def _step(s: Step) -> StepOutput:
    guards = [{"session": session, "rule": rule} for session, rule in s.blocked_by]
    said = s.actor, s.action, s.target, s.content, s.arguments, s.error, s.partial, s.stated
    source = s.trace_id, s.span_id, format_moment(s.time)
    return StepOutput(*said, *source, s.key, s.reply, s.status, s.call, guards, list(s.tokens))
