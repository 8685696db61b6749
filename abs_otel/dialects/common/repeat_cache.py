"""Reading a value only once, since every model call repeats the messages and the tools of the one before."""

import marshal
from collections.abc import Callable
from typing import TypeVar, TypeVarTuple

A = TypeVarTuple("A")
R = TypeVar("R")

_KEPT = 1 << 20  # bytes
_ENTRY = 400  # what Python adds to each
_NO_REFERENCES = 2  # the version of marshal in which equal values give equal bytes


def remembered(read: Callable[[*A], R]) -> Callable[[*A], R]:
    """As `lru_cache`, for arguments that may be lists or dicts of any size. Callers share the results."""
    known: dict[object, R] = {}
    size = 0

    def lookup(*arguments: *A) -> R:
        nonlocal size
        # The decoder gives a repeated text as one object, which is hashed only once.
        is_text = type(first := arguments[0]) is str  # type: ignore[misc]
        key = arguments if is_text else marshal.dumps(arguments, _NO_REFERENCES)  # type: ignore[arg-type]
        if (found := known.get(key)) is None:
            known[key] = found = read(*arguments)
            if (size := size + len(first if is_text else key) + _ENTRY) > _KEPT:
                known.clear()
                size = 0
        return found

    return lookup
