"""Users' patterns. They run on strangers' text, so they run on RE2, which takes linear time."""

from functools import lru_cache
from typing import Any

import re2

from abs_otel.errors import InputError
from abs_otel.re2_patterns import quiet_options
from abs_otel.spec.variables import PLACEHOLDER


class PatternError(InputError, ValueError):
    """RE2 refuses a pattern. Pydantic reports a `ValueError` at the key that holds it."""


@lru_cache(maxsize=1024)
def compiled(pattern: str) -> Any:
    return _compile(pattern, pattern)


def compiles(written: str) -> str:
    """Checks a pattern whose variables are still to be filled in."""
    _compile(PLACEHOLDER.sub("x", written), written)
    return written


def _compile(pattern: str, written: str) -> Any:
    try:
        return re2.compile(pattern, quiet_options())
    except re2.error as error:
        cause = error.args[0].decode(errors="replace")
        if any(opening in cause for opening in ("(?=", "(?!", "(?<=", "(?<!")):
            cause = "look-ahead and look-behind are not supported. Match the text itself, or negate with `none_of`"
        elif re2.search(r"escape sequence: \\[1-9]|\(\?P=", cause):
            cause = "back-references are not supported"
        raise PatternError(f"`{written}` is not an RE2 pattern: {cause}") from None


def encodable(text: str) -> str:
    """RE2 and tokenizers take UTF-8, and text that was cut inside an emoji is not."""
    return text.encode(errors="replace").decode()


def search(pattern: str, text: str) -> bool:
    return compiled(pattern).search(encodable(text)) is not None
