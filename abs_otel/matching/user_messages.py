"""What users say: their messages in a conversation, their example lines in a session, and the words of either."""

import re
from collections.abc import Iterable

from abs_otel.model import Conversation, Step
from abs_otel.spec import Session
from abs_otel.spec.sessions import INTERACTION
from abs_otel.spec.variables import PLACEHOLDER, substitute

OPENINGS = 2
"""How many of a user's first messages may hold the opening request. The first is often only a greeting."""

Message = tuple[int, str]
"""A step's index, or -1 in the context, and its text, which is empty if it was not recorded."""

_WORD = re.compile(r"[^\W\d_]+(?:'[a-z]+)?")
_SPECIAL = re.compile(r"[][\\^$.|?*+(){}]")
_REQUEST_WORDS = 3  # fewer is a greeting
_EXAMPLES = 200  # more dataset rows cost start-up time and hardly move their mean


def words_of(text: str) -> list[str]:
    return _WORD.findall(text.lower().replace("’", "'"))


def name_words(name: str) -> list[str]:
    return words_of(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))


def user_messages(conversation: Conversation) -> list[Message]:
    messages = _messages(conversation.steps)
    if conversation.context:
        return [(-1, text) for _, text in _messages(conversation.context)] + messages
    return messages


def opening_request(conversation: Conversation) -> str:
    return _request([text for _, text in user_messages(conversation)[:OPENINGS]])


def _request(openings: list[str]) -> str:
    return next((text for text in openings if len(words_of(text)) >= _REQUEST_WORDS), openings[0] if openings else "")


def _messages(steps: list[Step]) -> list[Message]:
    return [
        (index, step.content if isinstance(step.content, str) else "")
        for index, step in enumerate(steps)
        if step.actor == "user" and step.action not in INTERACTION
    ]


def opening_lines(session: Session) -> list[str]:
    """The request that opens the session, once for each dataset row."""
    templates = [b.content for b in session.behaviors if b.actor == "user" and b.action not in INTERACTION][:OPENINGS]
    lines = []
    for row in session.rows[:: len(session.rows) // _EXAMPLES + 1] or [{}]:
        filled = substitute(templates, session.bindings(row), partial=True)
        lines.append(_request([PLACEHOLDER.sub("", line) for line in filled if isinstance(line, str)]))
    return [line for line in dict.fromkeys(lines) if words_of(line)]


def any_of_pattern(words: Iterable[str]) -> str:
    """A `user_says` pattern for text in which one of the words starts. RE2's `\\b` knows only ASCII letters."""
    return "(?i)" + "|".join(
        r"\b" * (word[0].isascii() and word[0].isalnum()) + _SPECIAL.sub(r"\\\g<0>", word) for word in words
    )
