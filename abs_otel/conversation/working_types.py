"""The working forms between observations and steps."""

from typing import TypeVar

from msgspec import Struct

from abs_otel.conversation.span_tree import Place
from abs_otel.dialects.common.observations import ModelCall, Observation, Part, ToolRun
from abs_otel.model import Step, StepKind

NEVER = 2**64

T = TypeVar("T")


def copy(original: T) -> T:
    """As `copy.copy` on a plain object, in a fifth of the time."""
    made = object.__new__(type(original))
    made.__dict__ = original.__dict__.copy()
    return made


class Inference(Struct, gc=False):
    """One model call, however many records show it."""

    call: ModelCall
    seen: Observation
    place: Place
    start: int
    end: int
    opened: int  # when its trace began
    spanless: bool = False  # only log records show it
    whole_run: bool = False  # an agent's own input and output, standing in for its model calls


class Run(Struct, gc=False):
    """One run of a tool, however many spans show it."""

    tool: ToolRun
    seen: Observation
    place: Place
    owner: int = 0  # the key of the run whose inner work this is
    owns: bool = False


class Entry(Struct, gc=False):
    """A message, or a call with its result."""

    part: Part
    seen: Observation  # the record that first shows it
    top: str  # as in Place
    order: int  # the time by which entries from different sources interleave
    reply: int = 0  # shared by the entries of one model reply
    position: int = 0
    owner: int = 0
    requested: bool = False  # a model's output shows it, and not just a later history
    since: int = 0  # a call's tool ran between these two times
    until: int = NEVER
    target: str | None = None  # of a hand-off, empty while unknown
    words: str = ""  # the user's own, where the model saw them wrapped
    result: Part | None = None
    answer: Inference | None = None  # the model call whose input shows the result
    run: Run | None = None
    edited: bool = False  # its tool's span has other arguments
    after_history: bool = False  # as in Step
    claimed: int = 0  # the last history to contain it
    answered: int = 0  # the last history to contain its result


class TimedGap(Struct, gc=False):
    """A gap, placed by time until the steps are known."""

    kind: str
    missing: frozenset[StepKind]
    start: int
    end: int
    position: int = 0  # of the entry that follows
    inference: Inference | None = None  # whose reply it hides
    step: Step | None = None  # where there is one, `start` and `end` count steps from it
    target: str = ""  # as in Gap
