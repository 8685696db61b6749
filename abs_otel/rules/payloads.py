"""The text and numbers inside structured content."""

from collections.abc import Iterator
from typing import Any

import orjson


def parsed(content: Any) -> Any:
    """JSON text as its value, and anything else as it is."""
    try:
        return orjson.loads(content) if isinstance(content, str) else content
    except orjson.JSONDecodeError:
        return content


def structured(text: str) -> Any:
    """The object or list of an agent that replies in JSON, or None."""
    data = parsed(text) if text[:16].lstrip().startswith(("{", "[")) else None
    return None if isinstance(data, str) else data


def leaves(data: Any) -> Iterator[tuple[str, Any]]:
    """Each text and number in the data, with the nearest key above it."""
    stack: list[tuple[str, Any]] = [("", data)]
    while stack:
        key, value = stack.pop()
        if isinstance(value, str) or (isinstance(value, int | float) and not isinstance(value, bool)):
            yield key, value
        elif isinstance(value, dict):
            stack += [(str(name), item) for name, item in reversed(value.items())]
        elif isinstance(value, list | tuple):
            stack += [(key, item) for item in reversed(value)]
