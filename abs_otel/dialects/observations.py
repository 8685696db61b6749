"""What a record says about an agent, in no framework's words.

Observations are stored and sent between workers as MessagePack arrays, so the order of fields is part of the
store's format: add new ones at the end, with a default.
"""

from typing import Any

from msgspec import Struct


class Observation(Struct, array_like=True, gc=False):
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
    facts: tuple[Any, ...] = ()
