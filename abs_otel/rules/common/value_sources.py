"""Whether a value that the agent used had come from the user, a tool or the system prompt."""

import re
from collections.abc import Iterable
from typing import Any

import msgspec

from abs_otel.language.spellings import unprefixed
from abs_otel.model import Conversation, Step

_ESCAPES = re.compile(r"\\(?:[nrt]|xa0|u00a0)")
_SEPARATORS = re.compile(r"(?<=\w)[ .,()/-]{1,2}(?=\w)")
_SQUEEZE = str.maketrans("", "", " .,()/-")
_encode = msgspec.json.Encoder(enc_hook=str).encode


def searchable(content: Any) -> str:
    text = (content if type(content) is str else _encode(content).decode()).lower()
    return _ESCAPES.sub(" ", text) if "\\" in text else text


def stands_in(value: str, text: str) -> bool:
    """Whether the value is a whole token of `searchable` text."""
    value = value.lower()
    if _has_token(value, text) or ((digits := unprefixed(value)) != value and _has_token(digits, text)):
        return True
    # A tool may take the digits alone of what the user wrote as W1234567.
    return value.isdigit() and len(value) > 3 and _has_token(value, text, prefixed=True)


def _has_token(token: str, text: str, *, prefixed: bool = False) -> bool:
    end = len(text)
    while (start := text.rfind(token, 0, end)) >= 0:
        before, after = text[start - 1 : start], text[start + len(token) : start + len(token) + 1]
        if not (before.isdigit() if prefixed else _joins(before)) and not _joins(after):
            return True
        end = start + len(token) - 1
    return False


def _joins(character: str) -> bool:
    # Chinese and Japanese put no space around a number.
    return character.isascii() and character.isalnum()


class Sources:
    """The texts of one conversation, each made searchable once, and where values have been found."""

    def __init__(self) -> None:
        self._texts: list[str | None] = []
        self._found: dict[str, int] = {}
        self._prompts: list[str] | None = None
        self._preamble = ""
        self.uses: dict[object, list[list[str] | None]] = {}  # for a variable, its values in each step
        self.turn_digests: dict[tuple[int, int], bytes] = {}  # see `StepList`

    def keep(self, steps: int) -> None:
        """Forgets what it knows of any later steps."""
        self.turn_digests = {turn: digest for turn, digest in self.turn_digests.items() if turn[1] <= steps}
        for uses in self.uses.values():
            del uses[steps:]
        if steps < len(self._texts):
            del self._texts[steps:]
            self._found = {value: index for value, index in self._found.items() if index < steps}
            self._prompts = None

    def supply(self, value: str, conversation: Conversation, steps: list[Step], before: int) -> bool:
        if self._found.get(value, before) < before:
            return True
        if conversation.system_prompts != self._prompts:
            history = [step.content if step.arguments is None else step.arguments for step in conversation.context]
            self._prompts = conversation.system_prompts
            self._preamble = "\n".join(map(searchable, self._prompts + history))
        texts, core = self._texts, unprefixed(value.lower())
        texts += [None] * (len(steps) - len(texts))
        if core in self._preamble and stands_in(value, self._preamble):
            return True
        # From the end, since a value is mostly used soon after it is given.
        for index in range(before - 1, -1, -1):
            if (text := texts[index]) is None:
                text = texts[index] = "" if steps[index].actor == "assistant" else searchable(steps[index].content)
            if core in text and stands_in(value, text):
                self._found[value] = index
                return True
        return False


def was_spelled_out(value: str, earlier: Iterable[Step]) -> bool:
    """People group and spell what a tool takes in one piece: "555 0123", "Z F A 0 4 Y"."""
    joined = _SEPARATORS.sub("", value.lower())
    said = (step.content for step in earlier if step.actor == "user")
    # Compiling the pattern costs as much as judging a conversation, and few texts could match it.
    squeezed = joined[:64].translate(_SQUEEZE)
    if not (texts := [text for text in map(searchable, said) if squeezed in text.translate(_SQUEEZE)]):
        return False
    pattern = re.compile(rf"(?<![a-z0-9]){'[ .,()/-]{0,2}'.join(map(re.escape, joined[:64]))}(?![a-z0-9])")
    return any(map(pattern.search, texts))
