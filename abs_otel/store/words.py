"""The text that search looks in. The index can drop only what it was given, so this is part of the store's format."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import lru_cache

import msgspec

from abs_otel.dialects.common.observations import Agent, ModelCall, Observation, Stated, ToolRun
from abs_otel.model import Step

_encode = msgspec.json.Encoder().encode
_ESCAPE = re.compile(rb"\\(?:u([0-9a-fA-F]{4})|[\\bfnrt])")
_MOST_SEARCHED = 2 << 20  # of one conversation, so that a huge one does not hold up the others
_ASCII, _FEW = bytes(range(128)), 16
_ONLY_ASCII = _ASCII + b" " * 128
_WORD = re.compile(r"[0-9a-z\x80-\U0010ffff]+")  # as FTS5's `ascii` tokenizer has it
_UNSPACED = ("CJK", "HIRAGANA", "KATAKANA", "HANGUL SYLLABLE", "THAI", "LAO", "KHMER", "MYANMAR")


def words_in(text: str) -> list[str]:
    return _WORD.findall(_folded(_utf8(text)).lower())


def text_of_steps(steps: Iterable[Step]) -> str:
    json = _encode([(step.target or "", step.content, step.arguments) for step in steps])
    return _unescaped(json if len(json) <= _MOST_SEARCHED else json[:_MOST_SEARCHED].decode(errors="ignore").encode())


def text_of_observations(observations: Iterable[Observation]) -> str:
    """For a conversation that has not been assembled."""
    texts, size = [], 0
    for text in filter(None, (text for each in observations for text in _texts(each))):
        texts.append(text[: _MOST_SEARCHED - size])
        if (size := size + len(text)) >= _MOST_SEARCHED:
            break
    return _unescaped(_utf8(" ".join(texts)))


def _texts(observation: Observation) -> Iterator[str | None]:
    for fact in observation.facts:
        if isinstance(fact, ModelCall | Agent):
            given = fact.input if isinstance(fact, ModelCall) else ()
            yield from (text for part in (*(given or ()), *(fact.output or ())) for text in (part.name, part.text))
            yield fact.words if isinstance(fact, Agent) else None
        elif isinstance(fact, ToolRun):
            yield from (fact.name, fact.target, fact.arguments, fact.result)
        elif isinstance(fact, Stated):
            yield from (fact.target, fact.content, fact.arguments)


def _utf8(text: str) -> bytes:
    """Each pass over bytes is several times quicker than over text that is not all ASCII."""
    return text.encode(errors="surrogatepass")


def _unescaped(json: bytes) -> str:
    if b"\\u" not in json:
        return _folded(_ESCAPE.sub(b" ", json))
    return _folded(_ESCAPE.sub(lambda found: _utf8(chr(int(found[1], 16))) if found[1] else b" ", json))


def _folded(text: bytes) -> str:
    others = () if text.isascii() else set(text.translate(None, _ASCII).decode(errors="surrogatepass"))
    if all(_fold(each) == " " for each in others):  # such as quotation marks and dashes
        return text.translate(_ONLY_ASCII).decode()
    if len(others) > _FEW:
        return text.decode(errors="surrogatepass").translate({ord(each): _fold(each) for each in others})
    for each in others:  # the order changes only spaces
        text = text.replace(_utf8(each), _fold(each).encode())
    return text.decode()


@lru_cache(maxsize=1 << 14)
def _fold(character: str) -> str:
    """Without case and accents. In a script that has no spaces, each character is a word."""
    kind = unicodedata.category(character)
    if kind in ("Mn", "Cf"):
        return ""
    if kind[0] not in "LNM":
        return " "
    if (parts := unicodedata.normalize("NFKD", character).casefold()) != character and not _is_syllable(character):
        return "".join(each if each.isascii() else _fold(each) for each in parts)
    return f" {character} " if unicodedata.name(character, "").startswith(_UNSPACED) else character


def _is_syllable(character: str) -> bool:
    return "\uac00" <= character <= "\ud7a3"  # of Hangul, which would fall apart into its letters
