"""`abs-otel validate`: every mistake in the sessions and the config, then what would run live."""

import sys
from collections.abc import Iterator
from pathlib import Path

import click

from abs_otel.cli.shared_options import config_option, sessions_argument
from abs_otel.doctor import validation
from abs_otel.embeddings import chosen_model, load_model
from abs_otel.errors import InputError
from abs_otel.matching import Matcher
from abs_otel.reports.plain_text import plain
from abs_otel.reports.yaml_output import config_lines
from abs_otel.rules import Guards
from abs_otel.spec import Config, FileLocation, MonitorSettings, Problem, Session
from abs_otel.spec.config_checks import config_problems
from abs_otel.spec.loading import collect_config, collect_sessions
from abs_otel.spec.problems import in_order, is_sound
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
    sound, misfits = is_sound(problems), config_problems(config, loaded)
    problems += [problem for problem in misfits if sound or not problem.warning]
    found, bindings = validation.check(loaded, config, problems, variables, dataset), {}
    problems, config = found.problems, config.model_copy(update={"monitor": found.settings})
    if found.guards:
        for session in loaded:
            click.echo("\n".join(map(plain, _listing(session, found.guards, config.monitor))) + "\n")
        bindings = _tell_apart([each for each in loaded if not each.run_settings], config, problems)
        if found.tests:
            click.echo(f"{found.tests - found.failed_tests} of {counted(found.tests, 'policy test')} passed.")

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
