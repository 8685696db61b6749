"""The text and numbers inside structured content."""

from collections.abc import Iterable, Iterator
from typing import Any

from abs_otel.json_text import if_valid

_TEXT, _LEAVES = frozenset({str}), frozenset({str, int, float})


def structured(text: str) -> Any:
    """The object or list of an agent that replies in JSON, or None."""
    if text[:1].isalnum() or not text[:16].lstrip().startswith(("{", "[")) or text.rstrip()[-1] not in "}]":
        return None
    return None if isinstance(data := if_valid(text), str) else data


def decoded(value: Any) -> Any:
    """Models send an object as JSON text at will."""
    return value if not isinstance(value, str) or (data := structured(value)) is None else data


def leaves(data: Any) -> Iterable[tuple[str, Any]]:
    """Each text and number in the data, with the nearest key above it."""
    if type(data) is dict and _TEXT.issuperset(map(type, data)) and _LEAVES.issuperset(map(type, data.values())):
        return data.items()
    return _nested_leaves(data)


def _nested_leaves(data: Any) -> Iterator[tuple[str, Any]]:
    stack: list[tuple[str, Any]] = [("", data)]
    while stack:
        key, value = stack.pop()
        if isinstance(value, str) or (isinstance(value, int | float) and not isinstance(value, bool)):
            yield key, value
        elif isinstance(value, dict):
            stack += [(str(name), item) for name, item in reversed(value.items())]
        elif isinstance(value, list | tuple):
            stack += [(key, item) for item in reversed(value)]
