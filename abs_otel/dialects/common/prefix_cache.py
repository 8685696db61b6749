"""What was made of a JSON list, found again from its bytes when a longer list starts with the same items."""

from typing import Generic, TypeVar

R = TypeVar("R")

_KEPT = 32 << 20  # characters
_TAIL = 64
# A turn adds few messages, and each that is tried costs a look-up.
_MOST_ADDED = 12


class PrefixCache(Generic[R]):
    """Threads may share one: an entry that is lost is only read again."""

    def __init__(self) -> None:
        self._young: dict[tuple[int, str], tuple[str, R]] = {}
        self._old: dict[tuple[int, str], tuple[str, R]] = {}
        self._size = 0

    def take(self, text: str) -> tuple[R, str] | None:
        """What is known of the list's first items, and the others as a list. The caller then puts the whole."""
        end = len(text)
        # The objects of a history open alike, as in `{"role":`.
        opening = text[1 : text.find(":", 0, _TAIL) + 1].lstrip()
        for _ in range(_MOST_ADDED if opening.startswith('{"') else 0):
            if (end := text.rfind(opening, 0, end)) < _TAIL:
                break
            comma = text.rfind(",", end - _TAIL, end)
            if comma > 0 and (known := self._pop(text, comma)) and not text[comma + 1 : end].strip():
                return known[0], f"[{text[end:]}"
        known = self._pop(text, len(text) - 1)
        return known and (known[0], "[]")

    def put(self, text: str, value: R) -> None:
        """Only for a whole, valid list."""
        items = text[:-1].rstrip()
        self._young[len(items), items[-_TAIL:]] = items, value
        self._size += len(items)
        if self._size > _KEPT // 2:
            self._old, self._young, self._size = self._young, {}, 0

    def _pop(self, text: str, end: int) -> tuple[R] | None:
        key = end, text[max(0, end - _TAIL) : end]
        found = self._young.get(key) or self._old.get(key)
        if not (found and text.startswith(found[0])):
            return None
        if self._young.pop(key, None):
            self._size -= end
        else:
            self._old.pop(key, None)
        return (found[1],)
