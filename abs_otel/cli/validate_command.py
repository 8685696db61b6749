"""`abs-otel validate`: every mistake in the sessions and the config, then what would run live."""

import os
import sys
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import click

from abs_otel.cli.shared_options import config_option, sessions_argument
from abs_otel.embeddings import chosen_model, load_model
from abs_otel.errors import InputError
from abs_otel.matching import Matcher
from abs_otel.reports.plain_text import plain
from abs_otel.reports.yaml_output import config_lines
from abs_otel.rules import Guards
from abs_otel.rules.common.named_rules import named_rules
from abs_otel.rules.guards import policy_tests
from abs_otel.spec import Config, FileLocation, MonitorSettings, Problem, Session, SpecError
from abs_otel.spec.config_checks import config_problems
from abs_otel.spec.loading import collect_config, collect_sessions, rows_for
from abs_otel.spec.problems import in_order
from abs_otel.spec.sessions import with_policies, with_run_settings
from abs_otel.spec.variable_checks import unbound_variables
from abs_otel.spec.variables import supplied
from abs_otel.units import counted


@click.command("validate")
@sessions_argument
@config_option
@click.option("--var", "variables", multiple=True, metavar="NAME=VALUE", help="A variable that runs will be given.")
@click.option(
    "--dataset", type=click.Path(path_type=Path), envvar="ABS_DATASET", help="The file or folder that runs will use."
)
@click.option("--strict", is_flag=True, help="Exit 2 on a warning too.")
def command(
    sessions: Path, config_file: Path | None, variables: tuple[str, ...], dataset: Path | None, strict: bool
) -> None:
    """Check SESSIONS (a file or a folder) and the config, run policies' tests, and list the rules that run live."""
    problems: list[Problem] = []
    config = collect_config(config_file, problems)
    loaded = collect_sessions(sessions, problems, datasets=dataset is None)
    # A session that could not be read would also be reported as one that the config names in vain.
    sound, misfits = _sound(problems), config_problems(config, loaded)
    problems += [problem for problem in misfits if sound or not problem.warning]
    config = config.model_copy(update={"monitor": with_run_settings(config.monitor, loaded)})
    problems += _variable_problems(loaded, config, variables, dataset)

    bindings: dict[str, dict[str, str]] = {}
    config = config.model_copy(update={"monitor": with_policies(config.monitor, loaded)})
    if _sound(problems) and (guards := _compiled(loaded, config.monitor, problems)):
        for session in loaded:
            click.echo("\n".join(map(plain, _listing(session, guards, config.monitor))) + "\n")
            problems += () if session.run_settings else _guard_warnings(session, guards, config.monitor)
        bindings = _tell_apart([each for each in loaded if not each.run_settings], config, problems)
        tests = [(test, session.policy) for session in loaded if session.policy for test in session.policy.tests]
        failed = [found for test, policy in tests if (found := list(policy_tests.failures(test, policy, guards)))]
        problems += chain.from_iterable(failed)
        if tests:
            click.echo(f"{len(tests) - len(failed)} of {counted(len(tests), 'policy test')} passed.")

    problems = in_order(problems)
    for problem in problems:
        click.echo(problem, err=True)
    if bindings:
        click.echo("\n# A start for abs.config.yaml, to tell those sessions apart:")
        click.echo(config_lines({"sessions": {name: {"applies_to": keys} for name, keys in bindings.items()}}))
    warnings = sum(problem.warning for problem in problems)
    errors, policies = len(problems) - warnings, sum(session.policy is not None for session in loaded)
    files = [counted(len(loaded) - policies, "session")] if policies < len(loaded) or not policies else []
    files += [f"{policies} {'policy' if policies == 1 else 'policies'}"] * bool(policies)
    click.echo(", ".join([*files, counted(errors, "error"), counted(warnings, "warning")]))
    if errors or (strict and warnings):
        sys.exit(2)


def _compiled(sessions: list[Session], settings: MonitorSettings, problems: list[Problem]) -> Guards | None:
    try:
        return Guards(sessions, settings)
    except SpecError as error:
        problems += error.problems
        return None


def _sound(problems: list[Problem]) -> bool:
    return all(problem.warning for problem in problems)


def _variable_problems(
    sessions: list[Session], config: Config, flags: tuple[str, ...], dataset: Path | None
) -> Iterator[Problem]:
    given = supplied(config.defaults.vars, os.environ, flags)
    for session in (session for session in sessions if not session.policy):
        try:
            rows = rows_for(session, dataset, config)
        except SpecError as error:
            yield from error.problems
        else:
            yield from unbound_variables(session, config.monitor.of(session.name), given, rows)


def _listing(session: Session, guards: Guards, settings: MonitorSettings) -> Iterator[str]:
    yield f"{session.name} ({session.location})"
    if session.run_settings:
        yield "  It is a test for `abs-otel run`, and the monitor leaves it out."
        return
    if (applies_to := settings.of(session.name).applies_to) is not None:
        yield f"  applies to  {'all conversations' if applies_to == 'all' else 'conversations that fit its applies_to'}"
    elif chosen_model(settings.similarity.model) == "off":
        yield "  applies to  conversations that name it in abs.session"
    else:
        yield "  applies to  conversations that open like it; with no applies_to, its failures do not page"
    for guard in guards.of(session.name):
        yield f"  live        {guard.name}"
    if applies_to is not None and (
        paging := [each.name for each in guards.of(session.name) if each.severity == "page"]
    ):
        yield f"  pages       {'; '.join(paging)}"
    if enforced := [each for each in guards.of(session.name) if each.enforce]:
        yield f"  enforced    {'; '.join(each.name + ' (strict)' * (each.enforce == 'strict') for each in enforced)}"
    for name, reason in guards.dormant(session.name):
        yield f"  not live    {name}: {reason}"
    if not guards.of(session.name):
        yield "  No rule runs live, so the monitor gives this session no verdict."


def _guard_warnings(session: Session, guards: Guards, settings: MonitorSettings) -> Iterator[Problem]:
    own = settings.of(session.name)
    locations = {f"`{entry.name}`:": entry.rule.location for entry in named_rules(session, own)}
    for text in guards.warnings(session.name):
        # A warning starts with its rule's name, unless it is about the `live` setting.
        location = next(
            (location for name, location in locations.items() if text.startswith(name)), own.location.of("live")
        )
        yield Problem(location, f"{text.removesuffix('.')}.", warning=True)


def _tell_apart(sessions: list[Session], config: Config, problems: list[Problem]) -> dict[str, dict[str, str]]:
    """Warns of sessions that similarity confuses, and returns an `applies_to` for each that has words of its own."""
    try:
        pairs = Matcher(sessions, config.monitor, load_model).alike()
    except InputError as error:
        problems.append(Problem(FileLocation(config.path), f"the sessions were not compared: {error}", warning=True))
        return {}
    locations = {session.name: session.location for session in sessions}
    bindings: dict[str, dict[str, str]] = {}
    for pair in pairs:
        first, second = pair.sessions
        message = (
            f"`{first}` and `{second}` are too alike to tell apart (similarity {pair.similarity:.2f}), so "
            "conversations may match neither. Give each an `applies_to`."
        )
        problems.append(Problem(locations[second], message, warning=True))
        bindings = pair.applies_to | bindings
    return dict(sorted(bindings.items()))
