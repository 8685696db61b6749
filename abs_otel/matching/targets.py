"""Whether an observed name is the target that a session names."""

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache

from abs_otel.names import fold


class Targets:
    """A target fits its own name, and the names and globs that `monitor.targets` gives it."""

    def __init__(self, aliases: Mapping[str, Sequence[str]]) -> None:
        self._aliases: dict[str, list[str]] = {}
        for target, names in aliases.items():
            self._aliases.setdefault(fold(target), []).extend(map(fold, names))
        self.fits = lru_cache(maxsize=16384)(self._fits)

    def _fits(self, target: str, observed: str | None) -> bool:
        if not observed:
            return False
        wanted, name = fold(target), fold(observed)
        return wanted == name or any(
            name == alias or fnmatchcase(name, alias) for alias in self._aliases.get(wanted, ())
        )
