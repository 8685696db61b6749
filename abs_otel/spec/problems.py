"""What is wrong with a file, and where."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from abs_otel.errors import InputError
from abs_otel.names import fold


@dataclass(frozen=True)
class FileLocation:
    """Every location equals every other, so that a rule stays the same rule when it moves."""

    path: Path | None = field(default=None, compare=False)
    line: int = field(default=0, compare=False)  # from 1; 0 is the whole file
    keys: Mapping[Any, "FileLocation"] = field(default_factory=dict, compare=False, repr=False)
    column: int = field(default=0, compare=False)  # from 1, where it is known
    value_lines: tuple[tuple[int, int, str], ...] = field(default=(), compare=False, repr=False)  # line, column, text

    def inside(self, value: str, offset: int) -> "FileLocation":
        """Where one character of the text value at this key stands, however YAML has quoted or folded it."""
        wanted = [char for char in value[: offset + 1] if not char.isspace()][::-1]
        for line, start, text in self.value_lines:
            for column, char in enumerate(text, start):
                if wanted and char == wanted[-1]:
                    wanted.pop()
                    if not wanted:
                        return FileLocation(self.path, line, column=column)
        return self

    def of(self, key: str) -> "FileLocation":
        """The line of one key in the map that starts here."""
        return self.keys.get(key, self)

    def __str__(self) -> str:
        if self.column:
            return f"{self.path}:{self.line}:{self.column}"
        return f"{self.path}:{self.line}" if self.line else str(self.path or "settings")


@dataclass(frozen=True)
class Problem:
    location: FileLocation
    message: str
    warning: bool = False

    def __str__(self) -> str:
        # Messages quote the file, which may hold characters that a terminal would act on.
        line = f"{self.location}: {'warning' if self.warning else 'error'}: {self.message}"
        return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in line)


class SpecError(InputError):
    """Every error that was found, one to a line."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = in_order(problems)
        super().__init__("\n".join(map(str, self.problems)))


def in_order(problems: Iterable[Problem]) -> list[Problem]:
    """By file and line, and once each: a fragment's mistake is met wherever the fragment is included."""
    distinct = {str(problem): problem for problem in problems}
    return sorted(distinct.values(), key=lambda problem: (str(problem.location.path), problem.location.line))


def is_sound(problems: Iterable[Problem]) -> bool:
    return all(problem.warning for problem in problems)


def raise_errors(problems: Iterable[Problem]) -> None:
    if errors := [problem for problem in problems if not problem.warning]:
        raise SpecError(errors)


@contextmanager
def errors_at(location: FileLocation) -> Iterator[None]:
    """Puts the file and line before an `InputError` from code that does not know them."""
    try:
        yield
    except SpecError:
        raise
    except InputError as error:
        raise InputError(f"{location}: {error}" if location.path else str(error)) from None


def nearest(word: str, known: Iterable[str], cutoff: float = 0.7) -> str | None:
    names = {fold(name): name for name in known}
    close = get_close_matches(fold(word), names, 1, cutoff)
    return names[close[0]] if close else None


def suggest(word: str, known: Iterable[str], otherwise: str = "") -> str:
    """The sentence that follows "unknown ...": the nearest known word, else `otherwise`, else all of them."""
    names = list(dict.fromkeys(known))
    if near := nearest(word, names):
        return f"Did you mean `{near}`?"
    return otherwise or f"Use one of: {', '.join(names)}."
