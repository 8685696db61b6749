"""`abs-otel run`: play sessions against an agent."""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from operator import attrgetter
from pathlib import Path
from typing import Any

import click

from abs_otel.cli.judge_options import build_judges, judge_options
from abs_otel.cli.shared_options import DURATION, config_option, sessions_argument
from abs_otel.errors import InputError
from abs_otel.reports.output_file import writing
from abs_otel.runner.cases import load, only_named, plan, require_rows, require_script
from abs_otel.runner.policy_files import policies_for
from abs_otel.runner.protocols.protocol_names import find_protocol
from abs_otel.runner.reports.run_formats import FORMATS, render
from abs_otel.runner.run_options import RunOptions
from abs_otel.runner.runner import Runner
from abs_otel.spec import Config, load_config
from abs_otel.urls import check_url

_FILE = click.Path(path_type=Path)
_CONFIG_KEYS: dict[str, str] = {}


def _option(flag: str, config_key: str | None, meaning: str, **settings: Any) -> Callable[..., Any]:
    """A flag, with its `ABS_*` variable and its key in the config."""
    name = flag.removeprefix("--").replace("-", "_")
    if config_key:
        _CONFIG_KEYS[name] = config_key
    usual: dict[str, Any] = {"envvar": f"ABS_{name.upper()}", "show_default": True, "show_envvar": True}
    return click.option(flag, help=meaning, **usual | settings)


def _choice(*choices: str) -> dict[str, Any]:
    return {"type": click.Choice(choices, case_sensitive=False), "default": choices[0]}


def _protocol(name: str) -> str:
    try:
        find_protocol(name)
    except InputError as error:
        raise click.BadParameter(str(error)) from None
    return name.strip()


@click.command("run")
@sessions_argument
@_option(
    "--agent", "agent.url", "The agent's URL, or `demo` for the bundled one.", envvar="ABS_AGENT_URL", metavar="URL"
)
@_option(
    "--agent-format",
    "agent.format",
    "openai, responses, claude, gemini or an installed protocol.",
    type=_protocol,
    default="openai",
    metavar="NAME",
)
@_option("--agent-model", "agent.model", "The model to name in requests.")
@_option(
    "--agent-max-tokens",
    "agent.max_tokens",
    "The longest reply. Default: none, but 16000 for claude.",
    type=click.IntRange(1),
    metavar="N",
)
@_option("--agent-returns-calls", "agent.returns_calls", "Its replies hold every call that it makes.", is_flag=True)
@_option("--agent-auth", "agent.auth", "How the token is sent.", **_choice("none", "api_key", "bearer", "oauth2"))
@_option("--agent-token", "agent.token", "The key or token.")
@_option("--agent-forward-auth", "agent.forward_auth", "Pass an Authorization value on as it is.", is_flag=True)
@_option("--agent-authorization", "agent.authorization", "The value to pass on.")
@_option("--agent-refresh-url", "agent.refresh_url", "The OAuth2 token endpoint.", metavar="URL")
@_option("--agent-refresh-token", "agent.refresh_token", "The OAuth2 refresh token.")
@_option("--agent-client-id", "agent.client_id", "The OAuth2 client ID.")
@_option("--dataset", None, "Rows to play with: a JSON, JSONL or CSV file, or a folder of them.", type=_FILE)
@_option(
    "--session", None, "Play only the session of this name. Repeatable.", multiple=True, envvar=None, metavar="NAME"
)
@_option("--filter", "defaults.filter", "Play only the rows with this value.", metavar="COLUMN:VALUE")
@_option(
    "--var", None, "A variable; also ABS_VAR_<NAME>. Repeatable.", multiple=True, envvar=None, metavar="NAME=VALUE"
)
@_option("--repeat", None, "Play everything N times, for a pass rate per rule.", type=click.IntRange(1), default=1)
@_option("--parallel", "defaults.parallel", "How many to play at once.", type=click.IntRange(1), default=1)
@_option("--timeout", "defaults.timeout", "For one session.", type=DURATION, default="300s")
@_option("--fail-on", None, "The mildest verdict that fails the run.", **_choice("fail", "inconclusive"))
@_option("--traces", None, "Receive the agent's spans, to see the calls inside it.", is_flag=True)
@_option("--grpc", None, "Where --traces listens for OTLP/gRPC.", default="127.0.0.1:4317", envvar=None)
@_option("--http", None, "Where --traces listens for OTLP/HTTP.", default="127.0.0.1:4318", envvar=None)
@_option("--monitor", None, "Read the agent's spans from this monitor's web port.", metavar="URL")
@_option("--monitor-token", None, "That monitor's read token.")
@_option(
    "--settle", None, "How long the traces must be quiet before judging.", type=DURATION, default="6s", envvar=None
)
@_option("--trace-timeout", None, "How long to wait for spans.", type=DURATION, default="30s")
@judge_options
@_option("--format", "run.format", "Default: by the name of --output, else table.", type=click.Choice(FORMATS))
@_option("--output", "defaults.output", "Write the report to this file.", type=_FILE)
@_option("--ci", "run.ci", "No colour.", is_flag=True)
@_option("--pushgateway", None, "Push the results to this Prometheus Pushgateway.", metavar="URL")
@_option("--pushgateway-job", None, "The job whose results are replaced.", default="abs-otel-run")
@_option("--log-format", "logging.format", "Of the progress on stderr.", **_choice("pretty", "jsonl"))
@_option("--log-level", "logging.level", "How much to log.", **_choice("info", "error", "warn", "debug"))
@_option("--log-file", "logging.file", "Also append the events here, as JSON lines.", type=_FILE)
@_option("--no-log-content", "logging.no_content", "Keep replies, reasons and rows out of the log.", is_flag=True)
@config_option
def command(sessions: Path, **_: Any) -> None:
    """Play the user's part of SESSIONS, a file or a folder, against an agent, and judge what it does.

    Each session is also held to the policies in its folder, and in those up to the config's.
    A flag comes first, then its variable, then abs.config.yaml.
    """
    context = click.get_current_context()
    options, config = configured(context)
    flags = context.params
    output: Path | None = flags["output"]
    loaded = load(sessions, policies_for(sessions, config), options, config)
    loaded = only_named(loaded, flags["session"])
    require_script(loaded, sessions)
    with ExitStack() as stack:
        runner = Runner(options, config, loaded, build_judges(flags, config), sys.stderr, stack)
        if flags["pushgateway"]:
            check_url(flags["pushgateway"], "--pushgateway", "http://localhost:9091")
        cases = plan(loaded, options, config, runner.log.warn)
        require_rows(loaded, options, config)
        if output:
            with writing(output):
                output.open("a").close()  # better to learn now than after the run that it cannot be written
        report = runner.run(cases)
        suffix = output.suffix.lower() if output else ""
        form = flags["format"] or {".json": "json", ".xml": "junit"}.get(suffix, "table")
        if output:
            form = "json" if (suffix, form) == (".json", "table") else form
            with writing(output):
                output.write_text(render(report, form), encoding="utf-8")
            runner.log.event("info", "report.written", f"Wrote {output}", path=str(output), format=form)
        colour = sys.stdout.isatty() and not flags["ci"]
        click.echo(render(report, "table" if output else form, colour=colour), nl=False)
    if flags["pushgateway"]:
        from abs_otel.runner.reports.pushgateway import push

        push(report, flags["pushgateway"], flags["pushgateway_job"])
    sys.exit(0 if report.passed else 1)


def configured(context: click.Context) -> tuple[RunOptions, Config]:
    """Puts the config's value in `context.params` for each flag that neither command line nor environment gave."""
    flags = context.params
    config = load_config(flags["config_file"])
    for option in context.command.params:
        name = option.name or ""
        if name in _CONFIG_KEYS and context.get_parameter_source(name) is click.core.ParameterSource.DEFAULT:
            value = attrgetter(_CONFIG_KEYS[name])(config)
            try:
                flags[name] = flags[name] if value in (None, "") else option.type_cast_value(context, value)
            except click.BadParameter as error:
                raise InputError(f"{config.path}: {_CONFIG_KEYS[name]}: {error.message}") from None
    return RunOptions(**{name: flags[name] for name in RunOptions.__slots__}), config
