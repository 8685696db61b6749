"""What a record says about an agent, in no framework's words.

Observations are stored and sent between workers as MessagePack arrays, so the order of fields is part of the
store's format: add new ones at the end, with a default. Payloads stay text until they become steps,
because text survives that journey exactly and parsed values (huge integers, NaN, tuples) do not.
"""

from typing import Final

from msgspec import Struct

USER: Final = 0
ASSISTANT: Final = 1
CALL: Final = 2
RESULT: Final = 3
UNREAD: Final = 4  # a part that may be a call; its `text` says what it was. The observer makes a `Sign` of it.


class Part(Struct, array_like=True, omit_defaults=True, frozen=True, gc=False):
    """A message's text, a requested call or a tool's result."""

    kind: int
    text: str  # the words, the arguments or the result
    id: str = ""  # of the call
    name: str = ""  # of the tool
    error: bool = False
    hidden: str = ""  # the kind of gap, where `text` is not all there: content_off, redacted or cut
    refused: bool = False  # a result which says that the call was not allowed to run
    message: int = 0  # counts from 1 the messages of a reply that has several, which may be alternatives
    alternative: bool = False  # they are known to be


class _Fact(Struct, array_like=True, omit_defaults=True, gc=False):
    pass


class ModelCall(_Fact, tag=0):
    """One request to a model. A side that is None was not recorded; an empty one held nothing."""

    input: tuple[Part, ...] | None = None
    output: tuple[Part, ...] | None = None
    system: tuple[str, ...] = ()
    tools: tuple[str, ...] = ()
    agent: str = ""
    response_id: str = ""
    input_gap: str = ""  # the kind of gap, where the end of the input may be missing
    output_gap: str = ""
    wants_tools: bool = False  # its finish reason, or some other sign, says that it requested a call
    compacted: bool = False  # its input is not the whole history
    piece: bool = False  # one message of a call whose other messages are in other records
    text_only: bool = False  # this instrumentation never puts calls in the output
    fetched: bool = False  # it only gets the reply of an earlier request with this response ID
    answers_by_tool: bool = False  # the call that its record shows is how this agent replies, and is no step
    failed: bool = False  # it ended in an error, though some reply shows
    previous_id: str = ""  # of the response that it goes on from, where the provider keeps the history

    @property
    def hides_calls(self) -> bool:
        return self.output is None or self.text_only


class ToolRun(_Fact, tag=1):
    """A tool at work, or a hand-off. A payload that is None was not recorded."""

    name: str
    id: str = ""
    arguments: str | None = None
    result: str | None = None
    error: bool = False
    target: str | None = None  # of a hand-off; empty where the span says that control comes back
    relay: bool = False  # one end of a remote call, which the framework may have recorded as well
    handoff: bool = False  # a hand-off whose span does not name the target
    refused: bool = False
    plugin: str = ""  # what the framework put in front of the function's name
    some_arguments: bool = False  # the tool may have had others, which its span leaves out
    denial: str = ""  # a gate's client says that it denied the call, and names the guards
    position: int = 0  # of a denied call among its reply's calls of that name, from 1

    @property
    def is_handoff(self) -> bool:
        """Whether the span is only a hand-off, and no tool's."""
        return not self.name and (self.handoff or self.target is not None)


class Agent(_Fact, tag=2):
    """An agent or a workflow at work. Its content counts only where no model call shows any."""

    name: str = ""
    words: str = ""  # what it was asked, before any framework wrapped it
    output: tuple[Part, ...] = ()


class Stated(_Fact, tag=3):
    actor: str
    action: str
    target: str | None = None
    content: str | None = None
    arguments: str | None = None


class Ignored(_Fact, tag=4):
    """Neither this span nor any beneath it gives a step."""


class Guardrail(_Fact, tag=5):
    """A guardrail or an evaluator: the messages beneath it are not the conversation's."""


class Flaw(_Fact, tag=6):
    kind: str  # unreadable, dropped_attributes, sampled, limit or missing_records


class Repeat(_Fact, tag=7):
    """Only in storage, beside a model call that has lost what the episode's earlier calls hold."""

    ranges: tuple[int, ...] = ()  # its history, as starts and ends among all the parts so far
    setup: int | None = None  # the earlier pair of system prompts and tools that it has too


Fact = ModelCall | ToolRun | Agent | Stated | Ignored | Guardrail | Flaw | Repeat


class Sign(Struct, array_like=True, omit_defaults=True, frozen=True, gc=False):
    """Something in a record that may be a call, and that no dialect read as one."""

    kind: str  # reply, history, tool_span or messages
    source: str  # the record's name and the attributes in question, for people
    name: str = ""  # of the tool, where it shows; of `messages`, how the last one begins
    id: str = ""  # of the call


class Observation(Struct, array_like=True, omit_defaults=True, gc=False):
    """One record. A span that is no agent's has no facts, and only links its children to their ancestors."""

    trace_id: str
    span_id: str
    parent_id: str
    start: int
    end: int
    service: str = ""
    log_id: str = ""  # empty on a span; with the two IDs, this is the record's identity
    conversation_id: str = ""
    session: str = ""  # abs.session
    attributes: dict[str, str] | None = None  # only those that some `applies_to` names
    facts: tuple[Fact, ...] = ()
    convention: str = ""
    signs: tuple[Sign, ...] = ()
    unknown_id: bool = False  # it has what looks like a conversation's ID, but not one that we can use
    tokens: str = ""  # that redaction put in it, one on each line
    release: tuple[str, str, str] | None = None  # in the order of RELEASE_KEYS

    @property
    def is_telling(self) -> bool:
        return bool(self.facts or self.signs)
