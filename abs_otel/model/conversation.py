"""A conversation as rules see it: its steps, and what the telemetry could not show."""

from typing import Any, Literal

from msgspec import Struct

StepKind = Literal["user", "assistant", "call", "result"]
"""Messages by speaker, calls (hand-offs among them) and tool results."""

Status = Literal["", "requested", "ran", "refused", "blocked"]
"""Of a call or a hand-off: only asked for so far, shown to have run, turned down by the framework or a reviewer,
or denied by a gate. The result of a blocked call is `blocked` too."""

GAP_DETAILS = {
    "content_off": "Content capture is off, so messages, arguments or results were not recorded.",
    "no_model_calls": "No model call was traced, so what the model said or asked for may not show.",
    "redacted": "The sender redacted some content.",
    "cut": "Some content was cut short by a limit on attribute length.",
    "dropped_attributes": "A span had more attributes or events than its SDK keeps.",
    "orphan_result": "A tool's result shows without its call.",
    "missing_result": "A call shows without its result.",
    "unplaced_call": "A history holds a call that no span shows, at an unknown place.",
    "shortened_history": "A history was replaced by a summary.",
    "sampled": "Traces are sampled, so whole turns may be missing.",
    "earlier_turns": "Earlier turns show only as history, and are not judged.",
    "unseen_turn": "The conversation goes on from a turn whose spans did not come.",
    "side_call": "A model call beside the conversation, such as a guardrail or a title, was left out.",
    "other_turns": "The trace has no conversation ID, and may be one turn of many.",
    "shared_id": "Several users seem to share this conversation ID: its histories do not continue each other.",
    "unread": "The telemetry has signs of a call or a message that could not be read. `abs-otel doctor` shows them.",
    "unseen_handoff": "An agent took a turn, though no hand-off to it shows.",
    "choices": "A model gave several choices, and which one the app took does not show.",
    "unreadable": "A record could not be read.",
    "missing_records": "The source of the traces says that it does not hold all of their records.",
    "limit": "The conversation is past a limit on steps, size or nesting (monitor.limits).",
    "set_aside": "A record crashed the engine and is left out.",
}
GAP_KINDS = tuple(GAP_DETAILS)

RELEASE_KEYS = ("service.version", "model", "prompt.version")
"""What failure rates are split by."""
_MOST_JOINED = 4


class Step(Struct, omit_defaults=True, gc=False):
    """One entry of an ABS trace.

    Telemetry gives `user says`, `assistant says`, `assistant calls`, `tool responds` and `assistant hands_off`.
    A stated step has whatever actor and action its span named.
    """

    actor: str
    action: str
    target: str | None = None  # as observed; compare with `names.fold`
    content: Any = None  # a message's text, or a parsed result
    arguments: Any = None  # a call's `with`: a dict, or text where it could not be parsed
    error: bool = False
    partial: bool = False  # its content or arguments were off, redacted or cut
    stated: bool = False
    rooted: bool = True  # every ancestor of its span has arrived
    trace_id: str = ""
    span_id: str = ""
    time: int = 0  # nanoseconds since the epoch
    tool: str = ""  # the tool that made a hand-off; on a call or a result, another name that the telemetry gives it
    key: str = ""  # names the step while positions shift; see `conversation/step_keys.py`
    reply: int = 0  # shared by the text and the calls of one model reply; 0 where that is not known
    status: Status = ""
    call: str = ""  # on a result, the key of its call
    some_arguments: bool = False  # there may have been others than those shown
    awaits_tool_span: bool = False  # a history shows that it ran, and a span may yet show with which arguments
    after_history: bool = False  # the model that asked for it was sent a history with no known turn left out
    blocked_by: tuple[tuple[str, str], ...] = ()  # the session and rule of each guard that the denial names
    may_be_choice: bool = False  # it is only requested, in one of several messages of which the app may take another
    tokens: tuple[str, ...] = ()  # in its content or arguments, where redaction has replaced values

    @property
    def is_blocked_call(self) -> bool:
        """Its result is `blocked` too, and is no second denial."""
        return self.status == "blocked" and self.actor != "tool"


class Gap(Struct, frozen=True, gc=False):
    """Something that the telemetry does not show. Hidden content of a known step is also marked on that step."""

    kind: str  # one of GAP_KINDS
    detail: str  # a sentence for people
    missing: frozenset[StepKind] = frozenset()  # whole steps that may be absent
    start: int = 0  # they would stand somewhere from before this step...
    end: int = 0  # ...to before this one, which may be one past the last
    target: str = ""  # if set, all that may be missing is a hand-off to this agent


class Conversation(Struct, omit_defaults=True, gc=False):
    id: str
    steps: list[Step]
    gaps: list[Gap] = []
    context: list[Step] = []  # earlier turns that are history only: a source of values and openings, never judged
    system_prompts: list[str] = []
    identified: bool = True  # false when `id` is only the trace's ID
    named_sessions: list[str] = []  # values of abs.session
    services: list[str] = []
    agents: list[str] = []
    attributes: dict[str, list[str]] = {}  # the values seen, for keys that some `applies_to` names
    offered_tools: list[str] = []  # tools offered to a model, and the targets of offered hand-offs
    conventions: list[str] = []  # the dialects that spoke, for reports only
    start: int = 0
    end: int = 0
    unread: list[str] = []  # spans and their attributes, with signs that no step accounts for
    tokens: list[str] = []  # all that redaction has put in it
    releases: list[tuple[str, str, str]] = []  # as its records give them, in the order of RELEASE_KEYS

    @property
    def release(self) -> tuple[str, ...]:
        """One text for each of RELEASE_KEYS. Several values are joined, as in a rollout or with two models."""
        columns = (sorted(set(values) - {""}) for values in zip(*self.releases or [("", "", "")], strict=True))
        return tuple(" + ".join(values[:_MOST_JOINED]) + " + …" * (len(values) > _MOST_JOINED) for values in columns)
