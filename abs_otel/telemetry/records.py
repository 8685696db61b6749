"""Spans and log records, the same whatever transport or file they came from."""

from typing import Any

from msgspec import Struct

# Plain Python values: str, bool, int, float, bytes, and lists and dicts of them. A key with no value is left out.
Attributes = dict[str, Any]
# The mark of what stands in for a rejected record, with only its text attributes: its conversation must get a gap.
UNREADABLE = "abs.unreadable"
# The tokens that redaction has put in a record, one on each line.
TOKENS = "abs.redacted"


class Event(Struct, gc=False):
    name: str
    time: int
    attributes: Attributes


class Span(Struct, gc=False):
    """IDs are lower-case hex, and `parent_id` is empty on a root. Times are nanoseconds since the epoch."""

    trace_id: str
    span_id: str
    parent_id: str
    name: str
    start: int
    end: int
    attributes: Attributes
    resource: Attributes
    scope: str = ""
    events: tuple[Event, ...] = ()
    error: bool = False
    dropped: int = 0  # attributes and events that the sender discarded
    trace_state: str = ""


class Log(Struct, gc=False):
    """The IDs are empty on a record that was written outside any span."""

    trace_id: str
    span_id: str
    event_name: str
    time: int  # the observed time where the record has no time of its own
    body: Any
    attributes: Attributes
    resource: Attributes
    scope: str = ""
    dropped: int = 0


Record = Span | Log


class Missing(Struct, frozen=True):
    """Says that a source lacks records from between two times."""

    start: int
    end: int
    trace_id: str = ""  # if they are all of this trace
    whole_traces: bool = True  # no other trace that it gave lacks anything


class Batch(Struct, gc=False):
    """One export request, or one piece of a file."""

    records: list[Record]
    rejected: int = 0  # records that could not be used
    problem: str = ""  # why, or a warning such as a cut last line
    missing: tuple[Missing, ...] = ()
    lossless: bool = False  # `problem` is only a notice: nothing that the source holds was left out
    unread: list[bytes] = []  # the names and attributes of spans that were given without them
    has_unread_fields: bool = True  # the request may hold text that no record does
