"""`abs-otel demo`"""

import asyncio
import logging
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click

from abs_otel.cli import serving_options
from abs_otel.demo import PROJECT
from abs_otel.demo.show import send_only, show
from abs_otel.server.access import Access
from abs_otel.server.monitor import Options
from abs_otel.urls import check_url


@click.command("demo")
@click.option("--once", is_flag=True, help="End after one round of conversations.")
@click.option("--send-to", metavar="URL", help="Run only the agent, and export to this OTLP/HTTP address.")
@serving_options.grpc_option
@serving_options.http_option
@serving_options.web_option
@click.option("--data-dir", type=click.Path(path_type=Path), help="Where the store is. Default: a temporary folder.")
@serving_options.timing_options(idle_timeout="3s", settle="500ms")
@serving_options.access_options
def command(once: bool, send_to: str | None, data_dir: Path | None, access: Access, **rest: Any) -> None:
    """Start a monitor and a scripted support agent, and watch good and bad conversations being judged."""
    serving_options.start_logging(logging.WARNING)
    if access.tls:
        raise click.UsageError("the demo's agent does not speak TLS; leave out the --tls flags")
    if send_to:
        asyncio.run(send_only(check_url(send_to, "--send-to", "http://127.0.0.1:4318"), once, access.send_token))
        return
    with TemporaryDirectory(prefix="abs-otel-demo-") as scratch:
        options = Options(PROJECT, PROJECT / "abs.config.yaml", data_dir or Path(scratch), access=access, **rest)
        asyncio.run(show(options, once))
