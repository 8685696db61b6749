"""A session that applies to a conversation, and why."""

from typing import Literal

from msgspec import Struct

MatchedBy = Literal["attribute", "run", "binding", "similarity"]


class Match(Struct, frozen=True, omit_defaults=True, gc=False):
    session: str
    matched_by: MatchedBy
    why: str  # a sentence for people
    opening: int | None = None  # the user's step whose words chose the session; -1 if it is in the context
    rivals: tuple[str, ...] = ()  # other sessions that the same words chose
    topic_changed_at: int | None = None  # the first later step whose words fit another session
