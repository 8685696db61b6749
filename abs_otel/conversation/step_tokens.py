"""Which of redaction's tokens each step holds."""

from collections.abc import Callable, Iterable

import msgspec
import re2

from abs_otel.model import Step
from abs_otel.re2_patterns import search_set

_FEW, _MOST_AT_ONCE = 4, 500  # tokens
_LONG, _MOST_COMPILED = 100_000, 50_000  # characters


def mark_tokens(steps: list[Step], tokens: set[str]) -> None:
    if not tokens:
        return
    known, values = sorted(tokens), (step.content if step.arguments is None else step.arguments for step in steps)
    texts = [value if type(value) is str else msgspec.json.encode(value).decode() for value in values]
    size = sum(map(len, texts))
    searches = [_search_for(known[at : at + _MOST_AT_ONCE], size) for at in range(0, len(known), _MOST_AT_ONCE)]
    for step, text in zip(steps, texts, strict=True):
        step.tokens = tuple([token for search in searches for token in search(text)])


def _search_for(tokens: list[str], size: int) -> Callable[[str], Iterable[str]]:
    """Many are found in one pass over the text, or a long conversation would cost the square of its length."""
    if len(tokens) <= _FEW or size < _LONG or sum(map(len, tokens)) > _MOST_COMPILED:
        return lambda text: filter(text.__contains__, tokens)
    literals = search_set(map(re2.escape, tokens))
    return lambda text: map(tokens.__getitem__, sorted(literals.Match(text.encode(errors="replace")) or ()))
