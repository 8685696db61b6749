"""`abs-otel monitor`"""

import asyncio
from pathlib import Path
from typing import Any

import click

from abs_otel.cli import serving
from abs_otel.cli.common import config_option, sessions_argument
from abs_otel.cli.judge_options import JudgeFlags, build_judges, judge_options
from abs_otel.server.monitor import Options, serve


@click.command("monitor")
@sessions_argument
@serving.grpc_option
@serving.http_option
@serving.web_option
@click.option(
    "--data-dir", type=click.Path(path_type=Path), default=".abs-otel", show_default=True, help="Where the store is."
)
@serving.timing_options()
@serving.access_options
@judge_options
@config_option
def command(judge_flags: JudgeFlags, **options: Any) -> None:
    """Receive OTLP, judge conversations against SESSIONS (a file or a folder) as they happen, and serve /metrics."""
    serving.start_logging()
    asyncio.run(serve(Options(judges=lambda config: build_judges(judge_flags, config).ask, **options)))
