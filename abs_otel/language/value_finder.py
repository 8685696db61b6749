"""What a variable's values look like, going by the session's example, and where text holds one."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from abs_otel.spec import user_patterns

# Words that name any identifier, and so say nothing of which one this is.
GENERIC = frozenset(("id", "ids", "number", "num", "no", "nr", "code", "ref", "reference", "key", "value", "the", "of"))

_NAME_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_PREFIXED = re.compile(r"([A-Za-z]+[-_]?)(\d+(?:[-_]\d+)*)")
_PARTS = re.compile(r"[A-Za-z0-9]+(?:[-_][A-Za-z0-9]+)*")
_QUANTITY = re.compile(r"[$€£¥] ?[\d.,]+|\d+[.,]\d{1,3}(?: ?\w{1,3})?|\d{1,4}[-/.]\d\d?[-/.]\d{1,4}(?:[T ][\d:.+Z-]+)?")
_QUANTITY_WORDS = frozenset(("amount", "total", "price", "cost", "fee", "balance", "date", "year", "quantity", "count"))
_MEASURE = re.compile(r"\d+[A-Z]{1,3}")

# These see only a few characters on either side of a candidate.
_NEAR = 80
_EXAMPLE = re.compile(
    r"(?:\be\.?g\b\.?|\bexamples?\b|\bfor instance\b|\bsuch as\b|\bformat(?:ted)?\b)"
    r"(?:[^.!?)\n]|\.(?=[,\w])){0,48}$|(?<!you )(?<!'d )\blike(?: this)?[ :\"'“‘`*#]*$"
)
_MAY_BE_EXAMPLE = re.compile(r"e\.?g|example|for|such|like")
_BEFORE_AMOUNT = re.compile(r"(?:[$€£¥] ?|\d[.,:/]|\b(?:usd|eur|gbp) )$")
_AFTER_AMOUNT = re.compile(
    r"[.,:/]\d| ?[%$€£¥]| (?:usd|eur|gbp|dollars?|euros?|pounds?|cents?|points?|units?|items?)\b"
)
_LIST_GAP = re.compile(r"(?:[\s,*`•#-]|\d\d?[.)] |and |or )+")
_ALONE = re.compile(r"[*`]{0,2} {0,4}(?:[\n,.?!;(]|$|(?:and|or|are|were|have)\b)")
_LINK = r"(?:[\s:*_`\"'“‘(=#-]|\b(?:ids?|numbers?|no\.?|nr\.?|codes?|ref|reference|is|was|are|with|and|or)(?![a-z]))*"


def variable_words(name: str) -> list[str]:
    return [word.lower() for word in _NAME_WORD.findall(name.rpartition(".")[2])]


def telling_words(name: str) -> list[str]:
    words = variable_words(name)
    return [word for word in words if word not in GENERIC] or words


def is_quantity(name: str, example: str) -> bool:
    """An amount or a date. Agents work these out and reword them, so they need not have been supplied."""
    words = variable_words(name)
    return bool(_QUANTITY.fullmatch(example[:64])) or (bool(words) and words[-1] in _QUANTITY_WORDS)


def shape(example: str) -> str | None:
    """A pattern for values like this one, or None if they cannot be told from ordinary words."""
    if len(example) > 64 or not _PARTS.fullmatch(example):
        return None
    if example.isdigit():
        return rf"\d{{{max(len(example) - 1, min(len(example), 3))},{len(example) + 2}}}"
    if prefixed := _PREFIXED.fullmatch(example):
        prefix, digits = prefixed.groups()
        # "A4" and "B12" are not values like A123456.
        least = 1 if not (prefix.isalpha() and digits.isdigit()) else max(len(digits) - 2, min(len(digits), 3))
        either_case = "".join(f"[{letter.upper()}{letter.lower()}]" for letter in prefix)
        return rf"{either_case}\d{{{least},32}}" + r"[-_]\d{1,32}" * len(re.findall("[-_]", digits))
    parts = re.split("([-_])", example)
    if not any(character.isdigit() for character in example):
        return f"[A-Z]{{{len(example)}}}" if example.isalpha() and example.isupper() and len(example) > 3 else None
    if all(part.isalpha() or part.isdigit() for part in parts[::2]) and example.islower():
        return "".join("[a-z]{1,32}" if p.isalpha() else r"\d{1,32}" if p.isdigit() else p for p in parts)
    letters = "A-Z" if example.isupper() else "a-z" if example.islower() else "A-Za-z"
    classes = [part if part in "-_" else f"[{letters}0-9]{{{len(part)}}}" for part in parts]
    if len(parts) > 1 and parts[0].isalpha():
        classes[0] = parts[0]
    return "".join(classes)


class ValueFinder:
    """Finds a variable's values in text. `others` are the names of the session's other variables."""

    def __init__(self, name: str, examples: Iterable[str], pattern: str | None, others: Iterable[str]) -> None:
        shapes = sorted({found for example in examples if (found := shape(example))})
        self._given = pattern is not None
        self._pattern: Any = None
        self._anywhere = re.compile("|".join(shapes), re.ASCII)
        if pattern is not None:
            self._pattern = user_patterns.compiled(pattern)
        elif shapes:
            self._pattern = re.compile(rf"(?<![\w-])(?:{'|'.join(shapes)})(?![^\W_]|[-_]\w)", re.ASCII)
        own = telling_words(name)
        self._named = _cue(own)
        self._heading = re.compile(rf"\b(?:{'|'.join(own)})(?:s| ids| numbers)\b[^.:\n]{{0,24}}:(?:[\s*`•-]|1[.)])*$")
        self._misnamed = _cue([word for other in others for word in telling_words(other) if word not in own])

    @property
    def reads_text(self) -> bool:
        return self._pattern is not None

    def fits(self, value: str) -> bool:
        return self._pattern is not None and self._pattern.fullmatch(user_patterns.encodable(value)) is not None

    def find(self, text: str) -> tuple[str, ...]:
        if self._given:
            text = user_patterns.encodable(text)
            return tuple(self._find(text, self._pattern.finditer(text)))
        return tuple(self._find(text, self._shaped(text))) if self._pattern and self._anywhere.search(text) else ()

    def _shaped(self, text: str) -> Iterator[re.Match[str]]:
        """As `finditer`, which is several times slower with a pattern that starts by looking behind."""
        start = 0
        while candidate := self._anywhere.search(text, start):
            found = self._pattern.match(text, candidate.start())
            start = found.end() if found else candidate.start() + 1
            if found:
                yield found

    def _find(self, text: str, matches: Iterable[re.Match[str]]) -> Iterator[str]:
        """A weak value counts only after `#` or a word of the variable's name."""
        listed = -1  # where the last value ended: "orders 1041, 1042 and 1043" names all three
        for found in matches:
            start, end = found.span()
            value = found.group().removeprefix("#")
            if not value or (self._given and _splits_a_word(text, start, end)):
                continue
            before = text[max(start - _NEAR, 0) : start].lower()
            hashed = "#" in (before[-1:], text[start])
            if value.isdigit() and not hashed and _is_amount(before, text[end : end + 12].lower()):
                continue
            if is_weak(value) and not self._is_cued(before + "#" * (text[start] == "#")):
                follows = listed > 0 and start - listed < 12 and _LIST_GAP.fullmatch(text, listed, start)
                if not ((follows and (hashed or _ALONE.match(text, end))) or self._opens_list(before, text, end)):
                    continue
            if not (_MAY_BE_EXAMPLE.search(before) and _EXAMPLE.search(before)):
                listed = end
                yield value

    def _is_cued(self, before: str) -> bool:
        if self._named and self._named.search(before):
            return True
        return before.endswith("#") and not (self._misnamed and self._misnamed.search(before))

    def _opens_list(self, before: str, text: str, end: int) -> bool:
        """As in "your orders on file: 1041, 1042". One number after such a heading may be anything."""
        gap = self._heading.search(before) and _LIST_GAP.match(text, end, end + 12)
        return bool(gap and self._pattern.match(text[gap.end() : gap.end() + _NEAR]))


def _is_amount(before: str, after: str) -> bool:
    return bool(_BEFORE_AMOUNT.search(before[-5:]) or _AFTER_AMOUNT.match(after))


def is_weak(value: str) -> bool:
    """Whether ordinary text is full of such tokens: numbers, words in capitals, measures such as 256GB."""
    return value.isdigit() or value.isalpha() or len(value) < 4 or bool(_MEASURE.fullmatch(value))


def _cue(words: list[str]) -> re.Pattern[str] | None:
    return re.compile(rf"(?<![a-z])(?:{'|'.join(words)})s?{_LINK}$") if words else None


def _splits_a_word(text: str, start: int, end: int) -> bool:
    edges = (text[max(start - 1, 0) : start + 1] if start else "", text[end - 1 : end + 1])
    return any(len(edge) == 2 and edge.isascii() and edge.isalnum() for edge in edges)
