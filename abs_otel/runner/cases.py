"""Sessions, rows and repeats to the list of what will be played."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from abs_otel.errors import InputError
from abs_otel.runner.run_options import RunOptions
from abs_otel.spec import Config, Session, check_config, load_sessions
from abs_otel.spec.datasets import Row, dataset_for
from abs_otel.spec.loading import duplicates, rows_for
from abs_otel.spec.problems import raise_errors, suggest
from abs_otel.spec.variables import as_text, supplied


@dataclass(frozen=True, slots=True)
class Case:
    """One session with one row, to be played once."""

    session: Session
    row_index: int
    row: Row
    bindings: dict[str, Any]
    repeat: int | None
    policies: list[Session]  # those that it is held to, if they apply


def load(path: Path, policies: list[Session], options: RunOptions, config: Config) -> list[Session]:
    """The sessions and policies at the path, and those of `policies` that lie elsewhere."""
    sessions = load_sessions(path, datasets=options.dataset is None)
    files = {os.path.realpath(session.path) for session in sessions}
    sessions += [policy for policy in policies if os.path.realpath(policy.path) not in files]
    raise_errors(list(duplicates(sessions)))
    check_config(config, sessions)  # guards under a misspelt name would silently not run
    return sessions


def only_named(sessions: list[Session], names: Sequence[str]) -> list[Session]:
    """With no names, all. Policies stay."""
    known = [session.name for session in _scripts(sessions)]
    for name in (name for name in names if name not in known):
        raise InputError(f"--session: no session is named {name!r}. {suggest(name, known)}")
    return [session for session in sessions if not names or session.policy or session.name in names]


def plan(sessions: list[Session], options: RunOptions, config: Config, warn: Callable[[str], None]) -> list[Case]:
    """There are no cases only if the filter keeps no row."""
    given = supplied(config.defaults.vars, os.environ, options.var)
    repeats = range(1, options.repeat + 1) if options.repeat > 1 else [None]
    policies = [session for session in sessions if session.policy]
    for problem in (problem for session in sessions for problem in session.warnings):
        warn(str(problem))
    cases = []
    for session in _scripts(sessions):
        rows = list(enumerate(rows_for(session, options.dataset, config)))
        kept = [(index, row) for index, row in rows if _keeps(options.filter, session.bindings(row))]
        if rows and not kept:
            warn(f"The filter {options.filter} keeps none of the {len(rows)} rows of {session.name!r}.")
        elif not rows and (options.filter or options.dataset):
            warn(f"{session.name!r} has no rows to choose from, so it is played once.")
        own = session.run_settings and session.run_settings.policy
        held_to = [*policies, Session.for_policy(own)] if own else policies
        for index, row in kept if rows else [(0, {})]:
            cases += [Case(session, index, row, given | session.bindings(row), repeat, held_to) for repeat in repeats]
    return cases


def require_rows(sessions: list[Session], options: RunOptions, config: Config) -> None:
    """One session of a run may do without the rows that were asked for. If all do, those rows were not tested."""
    sessions = _scripts(sessions)
    if options.dataset and not any(dataset_for(session.path, options.dataset) for session in sessions):
        pairing = " In a folder, x.abs.yaml gets the rows of x*.jsonl." if options.dataset.is_dir() else ""
        raise InputError(f"--dataset {options.dataset} has no rows for any of the sessions.{pairing}")
    if options.filter:
        rows = [session.bindings(row) for session in sessions for row in rows_for(session, options.dataset, config)]
        if rows and not any(_keeps(options.filter, row) for row in rows):
            column, columns = options.filter.partition(":")[0], [name for row in rows for name in row]
            advice = "" if column in columns else f" No row has the column {column!r}. {suggest(column, columns)}"
            raise InputError(f"--filter {options.filter} keeps no rows.{advice}")


def require_script(sessions: list[Session], source: Path | str) -> None:
    if not _scripts(sessions):
        raise InputError(
            f"{source} holds only policies, and a policy has no script to play. Give the sessions (*.abs.yaml) to hold "
            "to it. `abs-otel validate` runs a policy's own tests, and `abs-otel replay` tries it on stored traces."
        )


def _scripts(sessions: list[Session]) -> list[Session]:
    return [session for session in sessions if not session.policy]


def _keeps(condition: str | None, row: Row) -> bool:
    if condition is None:
        return True
    column, colon, wanted = condition.partition(":")
    if not (column and colon):
        raise InputError(f"--filter takes COLUMN:VALUE, not {condition!r}")
    return column in row and wanted in (as_text(row[column]), str(row[column]))
