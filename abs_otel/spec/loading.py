"""Finds and reads the files of sessions and the config."""

import os
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from pydantic import TypeAdapter

from abs_otel.errors import InputError
from abs_otel.spec.config import Config
from abs_otel.spec.datasets import Row, dataset_for, read_dataset
from abs_otel.spec.problems import FileLocation, Problem, SpecError, is_sound, raise_errors
from abs_otel.spec.session_parser import read_sessions
from abs_otel.spec.sessions import Session
from abs_otel.spec.validation_errors import build
from abs_otel.spec.yaml_reader import YamlLimits, parse_documents, read_text

CONFIG_NAMES = ("abs.config.yaml", "abs.config.yml")

# Much deeper values would overflow the stack of whatever walks them.
_MOST_ALLOWED = {"nesting": 128, "aliased_values": 10**9, "aliased_characters": 10**12}
_SESSION_KEY = re.compile(r"""^session *:|^guards *:|\bbehaviou?rs["']? *:""", re.MULTILINE)


def load_sessions(path: Path, *, datasets: bool = True) -> list[Session]:
    """The sessions in a file or under a folder. Without `datasets`, their own dataset files are not read."""
    problems: list[Problem] = []
    sessions = collect_sessions(path, problems, datasets=datasets)
    raise_errors(problems)
    return sessions


def parse_sessions(text: str, path: Path, *, datasets: bool = True) -> list[Session]:
    """The sessions in text, as if it were the file at `path`."""
    problems: list[Problem] = []
    sessions = collect_text(text.removeprefix("\ufeff"), path, problems, datasets=datasets)
    raise_errors([*problems, *duplicates(sessions)])
    return sessions


def load_config(path: Path | None) -> Config:
    """The config at `path`; else the nearest one from the working directory upwards; else the defaults."""
    problems: list[Problem] = []
    config = collect_config(path, problems)
    raise_errors(problems)
    return config


def find_config(start: Path | None = None) -> Path | None:
    start = start or Path.cwd()
    candidates = (folder / name for folder in (start, *start.parents) for name in CONFIG_NAMES)
    return next((candidate for candidate in candidates if os.path.isfile(candidate)), None)


def session_files(path: Path, *, deep: bool = True) -> list[Path]:
    """The files that `load_sessions` looks at. A folder that cannot be read gives none."""
    return list(_candidates(path, set(), [], deep=deep)) if os.path.isdir(path) else [path]


@lru_cache(maxsize=1024)  # the pytest plugin asks about every file for each file that it collects
def session_names(text: str, path: Path) -> tuple[str, ...] | None:
    """The names of the sessions in a file that was found in a folder, or None if it has a mistake."""
    problems: list[Problem] = []
    sessions = collect_text(text, path, problems, datasets=False) if holds_sessions(path, text) else []
    return tuple(session.name for session in sessions) if is_sound(problems) else None


def rows_for(session: Session, flag: Path | None, config: Config) -> list[Row]:
    """The rows to run with: those of `--dataset`, else the session's own, else those of the config's dataset."""
    location = flag
    if location is None and session.dataset is None and config.defaults.dataset:
        location = Path(config.defaults.dataset)
        if config.path and not os.path.exists(location):  # the config may have been found in a folder above
            location = config.path.parent / location
    if location and (rows := dataset_for(session.path, location)):
        return rows
    problems: list[Problem] = []
    rows = list(session.rows) or _rows(session, problems)
    raise_errors(problems)
    return rows


def collect_sessions(path: Path, problems: list[Problem], *, datasets: bool = True) -> list[Session]:
    """As `load_sessions`, but adds to `problems` and returns what could be read."""
    before = len(problems)
    sessions = []
    folder = os.path.isdir(path)
    for file in _candidates(path, set(), problems) if folder else [path]:
        try:
            text = read_text(file)
        except SpecError as error:
            problems.extend(error.problems)
            continue
        if not folder or holds_sessions(file, text):
            sessions += collect_text(text, file, problems, datasets=datasets)
    if not sessions and len(problems) == before:
        message = "this folder holds no session. Name session files *.abs.yaml, and policies *.policy.yaml."
        problems.append(Problem(FileLocation(path), message))
    problems.extend(duplicates(sessions))
    return sessions


def collect_config(path: Path | None, problems: list[Problem], text: str | None = None) -> Config:
    """As `load_config`, but adds to `problems`, and returns the defaults if the file cannot be read."""
    if (path := path or find_config()) is None:
        return Config()
    found: list[Problem] = []
    try:
        documents = parse_documents(read_text(path) if text is None else text, path, found, yaml_limits())
    except SpecError as error:
        documents, found = [], error.problems
    if documents[1:]:
        found.append(
            Problem(FileLocation(path), "the config must be one YAML document. Remove the `---` between its parts.")
        )
    config = build(TypeAdapter(Config), documents[0], FileLocation(path), found) if documents else None
    problems.extend(found)
    return (config or Config()).loaded([problem for problem in found if problem.warning])


def holds_sessions(file: Path, text: str) -> bool:
    """Other YAML, such as a Compose file, may share the folder."""
    return any(mark in file.name.lower() for mark in (".abs.", ".policy.")) or bool(_SESSION_KEY.search(text))


def yaml_limits() -> YamlLimits:
    given = {}
    for name, most in _MOST_ALLOWED.items():
        if text := os.environ.get(variable := f"ABS_YAML_{name.upper()}", "").strip():
            if not (re.fullmatch("[0-9]{1,13}", text) and 0 < int(text) <= most):
                raise InputError(f"{variable} is {text!r}; give a whole number from 1 to {most}")
            given[name] = int(text)
    return YamlLimits(**given)


def _candidates(folder: Path, seen: set[str], problems: list[Problem], *, deep: bool = True) -> Iterator[Path]:
    # A ConfigMap shows each file by its name, as a link into the hidden folder `..data`.
    seen.add(os.path.realpath(folder))
    try:
        paths = sorted(folder.iterdir())
    except OSError as error:
        problems.append(Problem(FileLocation(folder), f"cannot be read: {error.strerror}."))
        return
    for path in paths:
        name, real = path.name.lower(), os.path.realpath(path)
        if name.startswith(".") or name in CONFIG_NAMES or real in seen:
            continue
        if os.path.isdir(path):
            yield from _candidates(path, seen, problems) if deep else ()
        elif name.endswith((".yaml", ".yml", ".abs.json", ".policy.json")):
            seen.add(real)
            yield path


def collect_text(text: str, path: Path, problems: list[Problem], *, datasets: bool = True) -> list[Session]:
    """As `parse_sessions`, but adds to `problems` and returns what could be read."""
    found: list[Problem] = []
    sessions = read_sessions(text, path, found, yaml_limits())
    problems.extend(found)
    warnings = [problem for problem in found if problem.warning]
    return [session.loaded(_rows(session, problems) if datasets else [], warnings) for session in sessions]


def _rows(session: Session, problems: list[Problem]) -> list[Row]:
    if session.dataset is None:
        return []
    path = session.path.parent / session.dataset.path
    if not os.path.exists(path):
        message = f"there is no dataset at {path}. Its path is relative to the session file."
        problems.append(Problem(session.dataset.location.of("path"), message))
        return []
    try:
        return read_dataset(path)
    except SpecError as error:
        problems.extend(error.problems)
        return []


def duplicates(sessions: list[Session]) -> Iterator[Problem]:
    first: dict[str, Session] = {}
    for session in sessions:
        if (other := first.setdefault(session.name, session)) is not session:
            kinds = ["policy" if each.policy else "session" for each in (session, other)]
            message = f"the {kinds[1]} `{session.name}` is also at {other.location.of(kinds[1])}. Rename one of them."
            yield Problem(session.location.of(kinds[0]), message)
