"""The history that the runner keeps, the same in every protocol."""

import json
from dataclasses import dataclass, field
from typing import Any

CUT_STREAM = "The agent's streamed reply stopped before its end."


class RunError(Exception):
    """A session could not be played to its end. It counts as an error, never as a pass."""


@dataclass(slots=True)
class Call:
    name: str
    arguments: Any = field(default_factory=dict)  # a dict, or text where it is not JSON
    id: str = ""
    ran: bool = False  # the agent ran it itself, so it needs no result from the runner
    result: Any = None
    error: bool = False


@dataclass(slots=True)
class Reply:
    """What the agent answered to one request: its texts and calls, in order."""

    parts: list[str | Call]
    native: Any = None  # for protocols that want a reply sent back as it came, signatures included

    @property
    def text(self) -> str:
        return "\n".join(part for part in self.parts if isinstance(part, str))

    @property
    def pending(self) -> list[Call]:
        return [part for part in self.parts if isinstance(part, Call) and not part.ran]


@dataclass(slots=True)
class UserMessage:
    text: str


@dataclass(slots=True)
class Results:
    """One result for each pending call of the reply before."""

    answers: list[tuple[Call, Any]]


History = list[UserMessage | Reply | Results]


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def as_value(text: Any) -> Any:
    """JSON text as its value. Anything else stays as it is."""
    try:
        return json.loads(text) if isinstance(text, str) else text
    except ValueError:
        return text
