"""JSON as senders write it: with NaN, raw line breaks in strings, and emoji that a length limit cut in half.

Only the standard library's parser takes all three, and msgspec's is several times as fast on the rest.
"""

import json
import re
from contextlib import suppress
from typing import Any

import msgspec

_DECODER = json.JSONDecoder(strict=False, parse_constant=lambda _: None)
_decode_valid = msgspec.json.Decoder().decode
_skip_valid = msgspec.json.Decoder(msgspec.Raw).decode
_STRICT = json.JSONDecoder(parse_constant=_DECODER.parse_constant)
# Half a surrogate pair can be neither stored nor sent on. Whole pairs are matched so that they miss the group.
_SURROGATES = re.compile(r"\\u(?<![^\\]\\\\u)[dD](?:[89abAB]..\\+u[dD][c-fC-F]..|([89a-fA-F]..))")


def loads(text: str) -> Any:
    """Raises ValueError, or RecursionError for extreme nesting."""
    try:
        return _decode_valid(text)
    except ValueError:
        return _DECODER.decode(_SURROGATES.sub(lambda found: r"\ufffd" if found[1] else found[0], text))


def if_valid(value: Any) -> Any:
    """What strictly valid JSON holds, or else the value as it is. For rules, since broken JSON must fail a schema."""
    try:
        return msgspec.json.decode(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return value


def is_json(text: str) -> bool:
    """Whether `loads` takes it."""
    try:
        _skip_valid(text)
    except (ValueError, RecursionError):
        with suppress(RecursionError):
            return as_value(text) is not text
        return False
    return True


def value_at(text: str, start: int) -> tuple[Any, int]:
    """The value that begins there, and where it ends. No raw line breaks, or a cut line would swallow the next."""
    value, end = _STRICT.raw_decode(text, start)
    return loads(text[start:end]) if _SURROGATES.search(text, start, end) else value, end


def as_value(text: Any) -> Any:
    """JSON text as its value. Anything else stays as it is."""
    try:
        return loads(text) if isinstance(text, str) else text
    except ValueError:
        return text


def maybe_json(value: Any) -> Any:
    """The list or object that the text holds, or else the value as it is."""
    return as_value(value) if type(value) is str and value[:1] in ("[", "{") else value


def json_object(value: Any) -> dict[str, Any]:
    """The object that the value is or that its text holds, or else an empty one."""
    return found if type(found := maybe_json(value)) is dict else {}
