"""`abs-otel replay`"""

import sys
from pathlib import Path

import click

from abs_otel.cli.shared_options import config_option, sessions_argument
from abs_otel.cli.source_options import replaying, source_options, warn
from abs_otel.replay.flips import flips
from abs_otel.replay.marked_verdicts import MarkedVerdicts
from abs_otel.replay.processes import cores
from abs_otel.replay.report_formats import JsonReport, JunitReport, TableReport
from abs_otel.replay.rulebook_files import load_rulebook
from abs_otel.replay.stored_traffic import Selection
from abs_otel.replay.totals import SPLIT_KEYS, Totals, is_failure
from abs_otel.reports.plain_text import plain
from abs_otel.spec import load_config


@click.command("replay")
@sessions_argument
@source_options
@click.option("--failed", is_flag=True, help="List only the conversations with a failure. All are counted.")
@click.option("--format", "format_", type=click.Choice(["table", "json", "junit"]), default="table", show_default=True)
@click.option(
    "--fail-on",
    type=click.Choice(["fail", "inconclusive"]),
    default="fail",
    help="With `inconclusive`, exit 1 also if any rule is inconclusive, or any input could not be checked.",
)
@click.option(
    "--compare",
    metavar="OTHER_SESSIONS",
    type=click.Path(path_type=Path),
    help="List the conversations whose verdicts these sessions would flip, and exit 1 if there are any.",
)
@click.option("--compare-config", type=click.Path(path_type=Path), help="The config of OTHER_SESSIONS, if it differs.")
@click.option("--split", type=click.Choice(SPLIT_KEYS), multiple=True, help="Give failure rates by this. Repeatable.")
@click.option("--jobs", type=click.IntRange(1), help="Processes for a large source. The default is one for each core.")
@config_option
def command(
    sessions: Path,
    sources: tuple[str, ...],
    selection: Selection,
    failed: bool,
    format_: str,
    fail_on: str,
    compare: Path | None,
    compare_config: Path | None,
    split: tuple[str, ...],
    jobs: int | None,
    config_file: Path | None,
) -> None:
    """Judge stored traces against SESSIONS, a file or a folder of sessions and policies.

    A SOURCE is a trace file, a folder of them, a monitor's data dir (even while it runs), - for standard input,
    tempo+http://HOST:3200, jaeger+http://HOST:16686 or kafka://HOST:9092.
    """
    config = load_config(config_file)
    rulebooks = [load_rulebook(sessions, config, warn)]
    if comparing := bool(compare or compare_config):
        other_config = load_config(compare_config) if compare_config else config
        rulebooks.append(load_rulebook(compare or sessions, other_config, warn))
    sides, flipped, strict = [Totals(each, split) for each in rulebooks], 0, fail_on == "inconclusive"
    with replaying(sources, selection, config.monitor, jobs=jobs or cores()) as replay:
        sides[0].summary.marks = (marked := MarkedVerdicts(sources)).summary
        report = _report(format_, strict, whole=bool(selection.conversations))
        for judgements in replay.judge(*rulebooks):
            for totals, judgement in zip(sides, judgements, strict=True):
                totals.add(judgement)
            marked.add(judgements[-1])
            if not comparing:
                if not failed or any(is_failure(verdict, strict) for verdict in judgements[0].verdicts):
                    report.add(judgements[0], None)
            elif changes := flips(judgements, rulebooks):
                flipped += 1
                report.add(judgements[0], changes)
        # In a comparison, the other sessions are the ones on trial.
        if (unchecked := sides[-1].why_undecided(replay.why_empty())) and comparing:
            unchecked = f"With the other sessions: {unchecked}"
        if strict:
            unchecked = unchecked or replay.why_incomplete()
        for warning in (idle := sides[-1].warnings()):
            warn(warning)
        report.finish(sides[0], replay.warnings + idle, unchecked)
    if comparing and format_ == "table":
        click.echo(f"The other sessions would flip verdicts in {flipped} of them.")
    if unchecked:
        click.echo(plain(unchecked), err=True)
    summary = sides[0].summary
    failures = flipped if comparing else summary.failed
    sys.exit(1 if failures or unchecked or (strict and summary.verdicts["inconclusive"]) else 0)


def _report(format_: str, strict: bool, whole: bool) -> TableReport | JsonReport | JunitReport:
    if format_ == "table":
        return TableReport(sys.stdout, whole)
    return JsonReport(sys.stdout.buffer) if format_ == "json" else JunitReport(sys.stdout, strict)
