"""What the commands that read stored traces share."""

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click
from rich.console import Console
from rich.progress import DownloadColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from abs_otel.cli.shared_options import END, MOMENT, need_kafka
from abs_otel.replay.stored_traffic import Replay, Selection, Watch, scratch_replay
from abs_otel.reports.plain_text import plain
from abs_otel.spec import MonitorSettings
from abs_otel.telemetry.records import Batch
from abs_otel.telemetry.sources import read


def source_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds SOURCE... and the filters, and passes them on as `sources` and `selection`."""

    @click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
    @click.option("--since", type=MOMENT, help="Leave out conversations that ended before this: 2026-12-01, 7d.")
    @click.option("--until", type=END, help="Leave out what began after this. A date takes in its whole day.")
    @click.option(
        "--conversation", "conversations", metavar="ID", multiple=True, help="Only this ID or address. Repeatable."
    )
    @functools.wraps(command)
    def with_selection(since: int | None, until: int | None, conversations: tuple[str, ...], **rest: Any) -> Any:
        if since is not None and until is not None and since > until:
            raise click.UsageError("--since is later than --until")
        return command(selection=Selection(since, until, conversations), **rest)

    return with_selection


def warn(message: str) -> None:
    click.echo(f"Warning: {plain(message)}", err=True)


def _read(source: str, **options: Any) -> Iterator[Batch]:
    if not source.lower().startswith("kafka://"):
        return read(source, **options)
    need_kafka()
    from abs_otel.kafka import replay_source

    return replay_source.read(source, **options)


@contextmanager
def replaying(
    sources: Sequence[str], selection: Selection, settings: MonitorSettings, watch: Watch | None = None, jobs: int = 1
) -> Iterator[Replay]:
    """Reads the sources, showing progress, and yields them ready to be judged."""
    console = Console(stderr=True)
    columns = SpinnerColumn(), TextColumn("Reading"), DownloadColumn(), TimeElapsedColumn()
    with scratch_replay(settings, selection, jobs) as replay:
        with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
            task = progress.add_task("", total=None)
            next_line = 0.0

            def advance(size: int) -> None:
                nonlocal next_line
                progress.advance(task, size)
                # A log has no spinner, so it gets a line now and then.
                if progress.disable and (elapsed := progress.tasks[0].elapsed or 0) > next_line + 10:
                    next_line = elapsed
                    click.echo(
                        f"Read {progress.tasks[0].completed / 1e6:,.0f} MB, {replay.records:,} records", err=True
                    )

            replay.load(sources, _read, advance, watch)
        yield replay
        for warning in replay.warnings:
            warn(warning)
