"""The checks that need sessions and their config to have loaded: variables, compiling, and policies' tests."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from abs_otel.rules import Guards
from abs_otel.rules.common.named_rules import named_rules
from abs_otel.rules.guards import policy_tests
from abs_otel.spec import Config, MonitorSettings, Problem, Session, SpecError
from abs_otel.spec.loading import rows_for
from abs_otel.spec.problems import is_sound
from abs_otel.spec.sessions import with_policies, with_run_settings
from abs_otel.spec.variable_checks import unbound_variables
from abs_otel.spec.variables import supplied


@dataclass
class Validation:
    problems: list[Problem]
    settings: MonitorSettings  # with what policies and tests bring along
    guards: Guards | None = None  # if they compile
    tests: int = 0
    failed_tests: int = 0


def check(
    sessions: list[Session],
    config: Config,
    known: list[Problem],
    flags: tuple[str, ...] = (),
    dataset: Path | None = None,
) -> Validation:
    """`known` are the problems so far. `flags` and `dataset` are what runs will be given."""
    found = Validation(list(known), with_policies(with_run_settings(config.monitor, sessions), sessions))
    found.problems += _variable_problems(sessions, config, found.settings, flags, dataset)
    try:
        found.guards = guards = Guards(sessions, found.settings) if is_sound(found.problems) else None
    except SpecError as error:
        found.problems += error.problems
        return found
    if not guards:
        return found
    for session in sessions:
        found.problems += () if session.run_settings else _guard_warnings(session, guards, found.settings)
        for test in session.policy.tests if session.policy else ():
            assert session.policy
            found.problems += (failures := list(policy_tests.failures(test, session.policy, guards)))
            found.tests, found.failed_tests = found.tests + 1, found.failed_tests + bool(failures)
    return found


def _variable_problems(
    sessions: list[Session], config: Config, settings: MonitorSettings, flags: tuple[str, ...], dataset: Path | None
) -> Iterator[Problem]:
    given = supplied(config.defaults.vars, os.environ, flags)
    for session in (session for session in sessions if not session.policy):
        try:
            rows = rows_for(session, dataset, config)
        except SpecError as error:
            yield from error.problems
        else:
            yield from unbound_variables(session, settings.of(session.name), given, rows)


def _guard_warnings(session: Session, guards: Guards, settings: MonitorSettings) -> Iterator[Problem]:
    own = settings.of(session.name)
    locations = {f"`{entry.name}`:": entry.rule.location for entry in named_rules(session, own)}
    for text in guards.warnings(session.name):
        # A warning starts with its rule's name, unless it is about the `live` setting.
        location = next(
            (location for name, location in locations.items() if text.startswith(name)), own.location.of("live")
        )
        yield Problem(location, f"{text.removesuffix('.')}.", warning=True)
