"""YAML text to plain values that remember their lines and how they were typed."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import yaml

from abs_otel.spec.problems import FileLocation, Problem, SpecError
from abs_otel.spec.yaml_errors import syntax_problem

# JSON's scalars only. YAML 1.1 would also read `no`, `0123`, `12:30` and `2026-01-05` as other than what was typed.
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,99}")
_DECIMAL = re.compile(r"-?(0|[1-9][0-9]{0,99})\.[0-9]+([eE][-+]?[0-9]{1,2})?")
_NUMBER_SIGN = re.compile(r" +(#[A-Za-z-]*[0-9]\w*)")
PARSER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


@dataclass(frozen=True)
class YamlLimits:
    """For one file. Each has a variable named ABS_YAML_ and its name, since they also bound the config."""

    nesting: int = 64
    aliased_values: int = 100_000
    aliased_characters: int = 10_000_000


class YamlMap(dict[str, Any]):
    def __init__(self, location: FileLocation) -> None:
        self.locations: dict[str, FileLocation] = {}
        self.location = FileLocation(location.path, location.line, self.locations)
        self.typed: dict[str, str] = {}  # the text of each value that was read as a number or a boolean

    def changed(self, **values: Any) -> "YamlMap":
        """A copy with other values at the same locations."""
        other = YamlMap(self.location)
        other.update(self, **values)
        other.locations.update(self.locations)
        other.typed = {key: text for key, text in self.typed.items() if key not in values}
        return other


class YamlList(list[Any]):
    def __init__(self) -> None:
        self.locations: dict[int, FileLocation] = {}


def scalar(text: str) -> Any:
    """What unquoted text stands for."""
    if _WHOLE.fullmatch(text):
        return int(text)
    return float(text) if _DECIMAL.fullmatch(text) else _WORDS.get(text.lower(), text)


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise SpecError([Problem(FileLocation(path), f"cannot be read: {error.strerror}.")]) from None
    except UnicodeDecodeError as error:
        location = FileLocation(path, error.object.count(b"\n", 0, error.start) + 1)
        raise SpecError([Problem(location, "this is not UTF-8 text. Save the file as UTF-8.")]) from None


def parse_documents(text: str, path: Path, problems: list[Problem], limits: YamlLimits) -> list[Any]:
    """The documents that are not empty, up to the first mistake that cannot be read past."""
    reader = _Reader(text, path, problems, limits)
    documents = []
    try:
        for event in reader.events:
            if isinstance(event, yaml.NodeEvent) and (document := reader.value(event, 0)) is not None:
                documents.append(document)
    except SpecError as error:
        problems.extend(error.problems)
    except yaml.MarkedYAMLError as error:
        problems.append(syntax_problem(error, text, path))
    except yaml.reader.ReaderError as error:
        character = chr(error.character)
        location = FileLocation(path, text.count("\n", 0, text.find(character)) + 1)
        problems.append(Problem(location, f"YAML does not allow the character {character!r}. Save the file as UTF-8."))
    return documents


class _Reader:
    """Builds values from the parser's events, so that a limit is met before anything large or deep exists."""

    def __init__(self, text: str, path: Path, problems: list[Problem], limits: YamlLimits) -> None:
        self.events = yaml.parse(text, PARSER)
        self._path, self._problems, self._limits = path, problems, limits
        self._lines = text.splitlines()
        self._anchors: dict[str, Any] = {}
        self._aliased_values = self._aliased_characters = 0

    def value(self, event: Any, depth: int) -> Any:
        location = self._location(event)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                message = "a value that starts with `*` must name a finished anchor above it. Put text in quotes."
                raise SpecError([Problem(location, message)])
            self._charge(self._anchors[event.anchor], depth, location)
            return self._anchors[event.anchor]
        self._check_depth(depth, location)
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            self._problems.append(
                Problem(location, "a value that starts with `!` reads as a YAML tag. Put it in quotes.")
            )
        if isinstance(event, yaml.ScalarEvent):
            value = event.value if event.style or event.tag else scalar(event.value)
            self._check_comment(event, location)
        elif isinstance(event, yaml.MappingStartEvent):
            value = self._map(location, depth + 1)
        else:
            value = self._items(depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = value
        return value

    def _items(self, depth: int) -> YamlList:
        items = YamlList()
        while not isinstance(event := next(self.events), yaml.SequenceEndEvent):
            items.locations[len(items)] = self._location(event)
            items.append(self.value(event, depth))
        return items

    def _map(self, location: FileLocation, depth: int) -> YamlMap:
        found, inherited = YamlMap(location), []
        while not isinstance(key_event := next(self.events), yaml.MappingEndEvent):
            at = self._location(key_event)
            self.value(key_event, depth)
            value = self.value(event := next(self.events), depth)
            if not isinstance(key_event, yaml.ScalarEvent):
                message = 'a value that starts with `{{` needs quotes, as in "{{name}}"; a key must be text.'
                raise SpecError([Problem(at, message)])
            key = key_event.value
            merged = value if isinstance(value, list) else [value]
            if key == "<<" and all(isinstance(other, YamlMap) for other in merged):
                inherited += merged
            elif key in found:
                message = (
                    f"duplicate key `{key}`: it is also on line {found.locations[key].line}, and one would hide the "
                    "other. Merge the two, or check this line's indentation and its leading `- `."
                )
                self._problems.append(Problem(at, message))
            else:
                if isinstance(value, YamlMap):
                    at = replace(at, keys=value.locations)
                elif isinstance(event, yaml.ScalarEvent):
                    at = replace(at, value_lines=self._lines_of(event))
                found[key], found.locations[key] = value, at
                if isinstance(event, yaml.ScalarEvent) and isinstance(value, int | float):
                    found.typed[key] = event.value
        for other in inherited:
            for key in [key for key in other if key not in found]:
                found[key], found.locations[key] = other[key], other.locations[key]
                if key in other.typed:
                    found.typed[key] = other.typed[key]
        return found

    def _lines_of(self, event: Any) -> tuple[tuple[int, int, str], ...]:
        start, end = event.start_mark, event.end_mark
        lines = [(n + 1, 1, text) for n, text in enumerate(self._lines[start.line : end.line + 1], start.line)]
        if lines:
            stop = end.column if end.line == start.line else None
            lines[0] = (start.line + 1, start.column + 1, lines[0][2][start.column : stop])
        return tuple(lines[event.style in ("|", ">") :])

    def _check_comment(self, event: Any, location: FileLocation) -> None:
        line = self._lines[event.end_mark.line] if event.end_mark.line < len(self._lines) else ""
        if not event.style and (cut := _NUMBER_SIGN.match(line, event.end_mark.column)):
            message = f"YAML reads `{cut[1]}` and the rest of the line as a comment. To keep it, quote the text."
            self._problems.append(Problem(location, message, warning=True))

    def _charge(self, value: Any, depth: int, location: FileLocation) -> None:
        self._check_depth(depth, location)
        self._aliased_values += 1
        self._aliased_characters += len(value) if isinstance(value, str) else 0
        values, characters = self._limits.aliased_values, self._limits.aliased_characters
        if self._aliased_values > values or self._aliased_characters > characters:
            message = (
                f"YAML aliases expand to more than {values:,} values or {characters:,} characters. Use fewer aliases "
                "of aliases, or raise ABS_YAML_ALIASED_VALUES or ABS_YAML_ALIASED_CHARACTERS."
            )
            raise SpecError([Problem(location, message)])
        if isinstance(value, dict | list):
            for item in (*value, *value.values()) if isinstance(value, dict) else value:
                self._charge(item, depth + 1, location)

    def _location(self, event: Any) -> FileLocation:
        return FileLocation(self._path, event.start_mark.line + 1)

    def _check_depth(self, depth: int, location: FileLocation) -> None:
        if depth > (most := self._limits.nesting):
            message = f"values are nested more than {most} levels deep. Flatten them, or raise ABS_YAML_NESTING."
            raise SpecError([Problem(location, message)])
