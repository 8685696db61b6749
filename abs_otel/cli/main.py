"""The entry point. Subcommands are imported on use, so that `--help` answers at once."""

import importlib
from pathlib import Path
from typing import Any

import click

from abs_otel.errors import InputError

COMMANDS = {
    "demo": "Watch a scripted agent's conversations being judged.",
    "monitor": "Receive OTLP, judge conversations live and serve /metrics.",
    "gate": "Say which of a model's calls may run, over HTTP.",
    "replay": "Judge stored traces.",
    "validate": "Check sessions and config, and list the rules that run live.",
    "design": "Edit sessions and policies in a browser, with a backtest.",
    "lsp": "Serve those files to an editor, as a language server.",
    "doctor": "Find out why nothing fires.",
    "learn": "Draft a policy and sessions from stored traffic.",
    "run": "Play sessions against an agent as scripted tests.",
    "report": "Show a saved run report.",
    "init": "Start a project.",
    "chat": "Draft a session with a model.",
    "generate-ci": "Write a GitHub or GitLab job.",
    "worker": "Judge spans from Kafka as one of many workers.",
    "backup": "Copy a running monitor's store.",
    "forget": "Erase a conversation from a data dir.",
}


class _BadInput(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"abs_otel.cli.{cmd_name.replace('-', '_')}_command").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            raise _BadInput(str(error)) from error


@click.group("abs-otel", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="abs-otel", message="abs-otel, version %(version)s")
@click.option("--config-file", type=click.Path(path_type=Path), help="Default: the nearest abs.config.yaml.")
def main(config_file: Path | None) -> None:
    """Check what AI agents really did, as told by their OpenTelemetry spans, against ABS sessions.

    Exit codes: 0 nothing failed, 1 something failed, 2 bad usage or input.
    """
