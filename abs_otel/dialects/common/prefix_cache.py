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
        if text[-1] != "]":
            return None
        # The objects of a history open alike, as in `{"role":`.
        opening, end = text[1 : text.find(":", 0, _TAIL) + 1].lstrip(), len(text)
        if known := self._pop(text, end - 1):
            return known[0], "[]"
        for _ in range(_MOST_ADDED if opening.startswith('{"') else 0):
            if (end := text.rfind(opening, 0, end)) < _TAIL:
                break
            comma = text.rfind(",", end - _TAIL, end)
            if comma > 0 and not text[comma + 1 : end].strip() and (known := self._pop(text, comma)):
                return known[0], f"[{text[end:]}"
        return None

    def put(self, text: str, value: R) -> None:
        """Only for a whole, valid list."""
        items = text[:-1].rstrip()
        self._young[len(items), items[-_TAIL:]] = items, value
        self._size += len(items)
        if self._size > _KEPT // 2:
            self._old, self._young, self._size = self._young, {}, 0

    def _pop(self, text: str, end: int) -> tuple[R] | None:
        key = end, text[max(0, end - _TAIL) : end]
        for entries in (self._young, self._old):
            if (found := entries.get(key)) and text.startswith(found[0]):
                entries.pop(key, None)
                self._size -= end * (entries is self._young)
                return (found[1],)
        return None
