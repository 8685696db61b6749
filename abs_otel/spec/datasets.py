"""Rows of variables, from JSON, JSON lines or CSV."""

import csv
import glob
import io
import json
import re
from itertools import zip_longest
from pathlib import Path
from typing import Any

from abs_otel import json_text
from abs_otel.spec.problems import FileLocation, Problem, SpecError, raise_errors
from abs_otel.spec.variables import Amount, Digits
from abs_otel.spec.yaml_reader import read_text, scalar

Row = dict[str, Any]

# With three digits after it, a comma may as well group thousands.
_AMOUNT = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+|,[0-9]{1,2})")
_PAIRED = (".jsonl", ".ndjson", ".csv", ".tsv")
SUFFIXES = (*_PAIRED, ".json")


def read_dataset(path: Path) -> list[Row]:
    """At least one row, or a `SpecError` that lists the bad lines."""
    text = read_text(path)
    problems: list[Problem] = []
    match path.suffix.lower():
        case ".csv" | ".tsv":
            rows = _table(text, path, problems)
        case ".jsonl" | ".ndjson" if not text.lstrip().startswith("["):
            lines = enumerate(text.split("\n"), 1)
            rows = [row for number, line in lines for row in _objects(line, FileLocation(path, number), problems)]
        case _:
            rows = _objects(text, FileLocation(path, 1), problems)
    raise_errors(problems)
    if not rows:
        raise SpecError([Problem(FileLocation(path), "the dataset has no rows, so nothing would be tested.")])
    return rows


def dataset_for(session_path: Path, location: Path) -> list[Row]:
    """The rows that `--dataset` gives a session. In a folder, `x.abs.yaml` gets those of every `x*.jsonl`, if any."""
    if not location.is_dir():
        return read_dataset(location)
    files = sorted(location.glob(f"{glob.escape(session_path.stem.removesuffix('.abs'))}*"))
    return [row for file in files if file.suffix.lower() in _PAIRED for row in read_dataset(file)]


def _objects(text: str, location: FileLocation, problems: list[Problem]) -> list[Row]:
    try:
        value = json_text.loads(text) if text.strip() else []
    except json.JSONDecodeError as error:
        fix = " A file with one object to a line must be named .jsonl." if error.msg == "Extra data" else ""
        at = FileLocation(location.path, location.line + error.lineno - 1)
        problems.append(Problem(at, f"not valid JSON at column {error.colno}: {error.msg}.{fix}"))
        return []
    except (RecursionError, ValueError):
        problems.append(Problem(location, "a value is nested too deeply, or a number is too long."))
        return []
    rows = value if isinstance(value, list) else [value]
    if not all(isinstance(row, dict) for row in rows):
        problems.append(Problem(location, 'a row must be an object, such as {"orderId": "8291"}.'))
    return rows


def _table(text: str, path: Path, problems: list[Problem]) -> list[Row]:
    # Where the comma is the decimal mark, spreadsheets separate with semicolons. Some say so in a first line.
    first = text.lstrip().partition("\n")[0]
    delimiter = max(",;\t", key=first.count)
    if first == f"sep={delimiter}":
        text = text.replace(first, "", 1)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    columns: list[str] = []
    rows: list[Row] = []
    try:
        for written in reader:
            location = FileLocation(path, reader.line_num)
            cells = [cell.strip() for cell in written]
            if not any(cells):
                continue
            if not columns:
                columns = cells
                for name in {name for name in columns if name and columns.count(name) > 1}:
                    problems.append(Problem(location, f"two columns are named `{name}`. Rename one."))
                continue
            pairs = list(zip_longest(columns, cells, fillvalue=""))
            if any(cell and not name for name, cell in pairs):
                fix = f"Start with the names, not a title, and put quotes around text that holds {delimiter!r}."
                problems.append(Problem(location, f"a cell has no column name. {fix}"))
                if not rows:
                    break  # The names are at fault, and every row would say so.
            rows.append({name: _cell(cell) for name, cell in pairs if name})
    except csv.Error as error:
        problems.append(Problem(FileLocation(path, reader.line_num), f"not valid CSV: {error}. Check the quotes."))
    return rows


def _cell(text: str) -> Any:
    """A boolean or a number where nothing that was typed is lost by it: `007` stays text."""
    value = scalar(text)
    if isinstance(value, bool) or (isinstance(value, float) and str(value) == text):
        return value
    if isinstance(value, int):
        return Digits(value)
    return Amount(text) if _AMOUNT.fullmatch(text) else text
