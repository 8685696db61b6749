"""Puts back, for the rules alone, the values of those tokens that can be told.

A rule may name a real value. And whether a number is replaced depends on the words around it, so one value can stand
in a conversation both as a token and in clear. The key tells which token such a value has.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import islice
from typing import Any

from msgspec.structs import replace

from abs_otel.language.json_content import leaves
from abs_otel.model import Conversation, Step
from abs_otel.telemetry.redaction.tokens import SUBSCRIBER_DIGITS, symbols, token

_DIGITS = re.compile("[0-9]+")
_QUOTED = re.compile(r"""(?=["']([^"'\n]{3,200})["'])""")
# So that a huge conversation does not hold up the others.
_MOST_SEARCHED, _MOST_FOUND, _MOST_TRIED = 300_000, 50_000, 20_000

_Values = dict[str, str]  # a token's symbols, in lower case -> its value's


class TokenValues:
    def __init__(self, rules: str) -> None:
        """`rules` is any text that holds the values which rules name."""
        self.keys: Sequence[bytes] = ()  # under which the traffic was redacted
        self._rules = rules
        self._named: dict[tuple[bytes, int], _Values] = {}

    def of(self, conversation: Conversation, *, thorough: bool) -> dict[str, str]:
        """Each token's value, where a rule names it or, if `thorough`, where the conversation also has it in clear."""
        known: _Values = {}
        for key in self.keys:
            for length in _lengths(conversation.tokens):
                if (key, length) not in self._named:
                    self._named[key, length] = _tokenized(key, self._named_values, {length})
                known |= self._named[key, length]
        # An e-mail address is replaced wherever it stands.
        if thorough and (lengths := _lengths(each for each in conversation.tokens if "@" not in each)):
            found = (each for text in _shortest(_texts(conversation)) for each in _candidates(text, min(lengths)))
            candidates = dict.fromkeys(islice(found, _MOST_FOUND))
            known |= {k: v for key in self.keys for k, v in _tokenized(key, candidates, lengths).items()}
        return {each: value for each in conversation.tokens if (value := _value_of(each, known))}

    @cached_property
    def _named_values(self) -> list[str]:
        return sorted({each for text in (self._rules, *_QUOTED.findall(self._rules)) for each in _candidates(text)})


def restored(conversation: Conversation, values: dict[str, str]) -> Conversation:
    if not values:
        return conversation

    def step(old: Step) -> Step:
        if values.keys().isdisjoint(old.tokens):
            return old
        left = tuple(each for each in old.tokens if each not in values)
        return replace(old, content=swapped(old.content, values), arguments=swapped(old.arguments, values), tokens=left)

    return replace(
        conversation,
        steps=list(map(step, conversation.steps)),
        context=list(map(step, conversation.context)),
        system_prompts=swapped(conversation.system_prompts, values),
        attributes=swapped(conversation.attributes, values),
        tokens=[each for each in conversation.tokens if each not in values],
    )


def swapped(value: Any, texts: dict[str, str]) -> Any:
    if isinstance(value, str):
        for old in sorted(texts, key=len, reverse=True):
            value = value.replace(old, texts[old])
        return value
    if isinstance(value, dict):
        return {swapped(key, texts): swapped(item, texts) for key, item in value.items()}
    if isinstance(value, list):
        return [swapped(item, texts) for item in value]
    return int(texts[str(value)]) if type(value) is int and str(value) in texts else value


def _lengths(tokens: Iterable[str]) -> set[int]:
    """Of what was tokenized: the whole value, or the end of a phone number."""
    found = [symbols(each) for each in tokens]
    return {len(each) for each in found} | {SUBSCRIBER_DIGITS for each in found if each.isdigit()}


def _texts(conversation: Conversation) -> Iterator[str]:
    yield from conversation.system_prompts
    for step in (*conversation.context, *conversation.steps):
        yield from (str(value) for _, value in leaves([step.content, step.arguments]))


def _shortest(texts: Iterable[str]) -> Iterator[str]:
    """Arguments and what users type are short, so they are searched first."""
    room = _MOST_SEARCHED
    for text in sorted(dict.fromkeys(texts), key=len):
        if (room := room - len(text)) < 0:
            return
        yield text


@lru_cache(maxsize=64)
def _words_and_numbers(length: int) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """Those that are long enough."""
    word = rf"""[^\s"'`,;()\[\]{{}}]{{{length},}}"""
    number = rf"[0-9](?=(?:[\s()./-]{{0,3}}[0-9]){{{length - 1}}})[0-9]*(?:[\s()./-]{{1,3}}[0-9]+){{0,12}}"
    return re.compile(word), re.compile(number)


def _candidates(text: str, length: int = 1) -> Iterator[str]:
    """The symbols of whatever may be one value of at least this length."""
    words, numbers = _words_and_numbers(max(1, length))
    yield symbols(text[:200])
    for word in dict.fromkeys(words.findall(text)):
        yield symbols(word)
        yield from map(symbols, re.split("[=:]", word)[1:])
    for number in numbers.findall(text):
        groups = _DIGITS.findall(number)
        for digits in ("".join(groups[at:end]) for at in range(len(groups)) for end in range(at + 1, len(groups) + 1)):
            yield from (digits, digits[-SUBSCRIBER_DIGITS:])


def _tokenized(key: bytes, values: Iterable[str], lengths: set[int]) -> _Values:
    fitting = list(islice((value for value in values if len(value) in lengths), _MOST_TRIED))
    return {token(key, value).lower(): value for value in fitting}


def _value_of(text: str, known: _Values) -> str | None:
    own = symbols(text).lower()
    if (value := known.get(own) or (known.get(own[-SUBSCRIBER_DIGITS:]) if own.isdigit() else None)) is None:
        return None
    whole = iter(own[: len(own) - len(value)] + value)
    return "".join(next(whole) if character.isalnum() else character for character in text)
