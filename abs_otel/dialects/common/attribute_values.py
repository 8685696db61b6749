"""Attribute values as text, and the JSON inside text."""

import re
from itertools import pairwise
from typing import Any

import msgspec
from pydantic_core import from_json

from abs_otel.dialects.common.repeat_cache import remembered
from abs_otel.json_text import loads

REDACTED = frozenset({"__REDACTED__", "<elided>", "[REDACTED]", "<redacted>", "<REDACTED>", "redacted-by-litellm"})
BLOB_LENGTH = 1000

_BLOCK = BLOB_LENGTH // 2
_BLOB = re.compile(rf"(?<![A-Za-z0-9+/_-])[A-Za-z0-9+/_-]{{{BLOB_LENGTH},}}={{0,2}}")
_encode = msgspec.json.Encoder().encode


def structure(value: Any) -> tuple[Any, str]:
    """An attribute that should hold JSON, and the kind of gap if it does not. Of cut JSON, what came before the cut."""
    if type(value) is not str:
        return value, ""
    if value in REDACTED:
        return None, "redacted"
    if value.lstrip()[:1] not in ("[", "{"):
        return value, ""
    try:
        return loads(value), ""
    except ValueError:
        try:
            return from_json(value, allow_partial="trailing-strings"), "cut"
        except ValueError:
            return None, "cut"


def as_text(value: Any) -> str:
    """Text as it is and anything else as JSON, less any encoded file."""
    if type(value) is str:
        return value if len(value) < BLOB_LENGTH else _without_blobs(value)
    return "" if value is None else as_text(_encode(value).decode())


def first(source: dict[str, Any], *keys: str) -> Any:
    for key in keys:
        if (value := source.get(key)) is not None:
            return value
    return None


def is_name(text: str) -> bool:
    """Whether it can be a tool's name, and is not a mask or a structure that holds one."""
    return bool(text) and not text.startswith(("{", '["', "[{")) and text not in REDACTED


def joined(texts: list[str]) -> str:
    """One message from its blocks. A model that cites its sources cuts a sentence into several."""
    if len(texts) == 1:
        return texts[0]
    pieces = texts[:1]
    for before, text in pairwise(texts):
        runs_on = before[-1:].isspace() or text[:1].isspace() or text[:1] in ".,;:!?)"
        pieces.append(text if runs_on else f"\n{text}")
    return "".join(pieces)


def payload(value: Any) -> str | None:
    return None if value is None else as_text(value)


def _without_blobs(text: str) -> str:
    # A blob fills at least one block, and looking for a space in each is far quicker than the pattern.
    for start in range(0, len(text) - _BLOCK + 1, _BLOCK):
        if text.find(" ", start, start + _BLOCK) < 0:
            return _cut_blobs(text)
    return text


@remembered
def _cut_blobs(text: str) -> str:
    return _BLOB.sub("[blob]", text)
