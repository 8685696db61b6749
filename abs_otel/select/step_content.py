"""A step's content, and whether it meets a behavior's `matches_when`."""

import re
from collections.abc import Iterable
from typing import Any

from abs_otel.language.certainty import MAYBE, NO, YES, Certainty
from abs_otel.model import Step
from abs_otel.spec import MatchesWhen, user_patterns
from abs_otel.spec.variables import as_text, placeholders

_SHAPES = re.compile(r"\\[pP]\{\w+\}|\\.|0-9|a-z|A-Z|\{[\d,]+\}|\(\?\w+[:)]")


def content_of(step: Step) -> Any:
    """What content rules read: for a call or a hand-off, that is its arguments."""
    return step.arguments if step.content is None else step.content


def text_of(step: Step) -> str:
    content = content_of(step)
    return "" if content is None else as_text(content)


def content_fit(test: MatchesWhen, step: Step) -> Certainty:
    if step.partial or needs_script(test):
        return MAYBE
    if is_met(test, text := text_of(step)):
        return YES
    return MAYBE if step.tokens and reads_into_token(test.value or test.pattern or "", text, step.tokens) else NO


def reads_into_token(wanted: str, text: str, tokens: Iterable[str]) -> bool:
    """Whether a pattern or a part of a value may be about what a token in the text hides. Its shape is not hidden."""
    literal = _SHAPES.sub("", wanted)
    digits, letters = (any(map(test, literal)) for test in (str.isdigit, str.isalpha))
    return any(
        (digits and any(map(str.isdigit, token))) or (letters and (("@" in literal and "@" in token) or token == text))
        for token in tokens
        if token in text
    )


def without_tokens(text: str, tokens: Iterable[str]) -> str:
    for token in tokens:
        text = text.replace(token, "\0")
    return text


def is_met(test: MatchesWhen, text: str) -> bool:
    """For a `contains` or a `regex` whose variables are filled in."""
    if test.type == "contains":
        return (test.value or "").casefold() in text.casefold()
    return user_patterns.search(test.pattern or "", text)


def needs_script(test: MatchesWhen) -> bool:
    """A test that needs a judge or an example's value cannot be decided from the step alone."""
    return test.type == "llm_judge" or any(placeholders([test.value, test.pattern]))


def quoted(value: Any) -> str:
    return f'"{clip(value)}"' if isinstance(value, str) else clip(as_text(value))


def clip(text: str, width: int = 120) -> str:
    line = " ".join(text[: 4 * width].split())
    return line if len(line) <= width else line[: width - 1] + "…"
