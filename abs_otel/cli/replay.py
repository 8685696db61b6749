"""`abs-otel replay`"""

import sys
from pathlib import Path

import click

from abs_otel.cli.common import config_option, sessions_argument
from abs_otel.cli.replaying import load_rulebook, replaying, source_options
from abs_otel.reports.compare import flips
from abs_otel.reports.formats import JsonReport, JunitReport, Report, TableReport
from abs_otel.reports.output import Summary
from abs_otel.spec import load_config
from abs_otel.store.replay import Selection
from abs_otel.units import counted


@click.command("replay")
@sessions_argument
@source_options
@click.option("--failed", is_flag=True, help="List only the conversations with a failure.")
@click.option("--format", "format_", type=click.Choice(["table", "json", "junit"]), default="table", show_default=True)
@click.option(
    "--fail-on",
    type=click.Choice(["fail", "inconclusive"]),
    default="fail",
    help="With `inconclusive`, exit 1 also if a rule is undecided or nothing was checked.",
)
@click.option(
    "--compare",
    metavar="OTHER_SESSIONS",
    type=click.Path(path_type=Path),
    help="List the conversations whose verdicts these sessions would flip, and exit 1 if there are any.",
)
@click.option("--compare-config", type=click.Path(path_type=Path), help="The config of OTHER_SESSIONS, if it differs.")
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
    config_file: Path | None,
) -> None:
    """Judge stored traces against SESSIONS, a file or a folder.

    A SOURCE is a trace file, a folder of them, a monitor's data dir (even while it runs), - for standard input,
    tempo+http://HOST:3200, jaeger+http://HOST:16686 or kafka://HOST:9092.
    """
    config = load_config(config_file)
    rulebooks = [load_rulebook(sessions, config)]
    if comparing := bool(compare or compare_config):
        rulebooks.append(load_rulebook(compare or sessions, load_config(compare_config) if compare_config else config))
    summary, flipped, strict = Summary(), 0, fail_on == "inconclusive"
    with replaying(sources, selection, config.monitor) as replay:
        report = _report(format_, strict, whole=bool(selection.conversations))
        for judgement, *other in replay.judge(*rulebooks):
            summary.add(judgement)
            if not other:
                if not failed or any(verdict.verdict == "fail" for verdict in judgement.verdicts):
                    report.add(judgement, None)
            elif changes := flips(judgement, other[0]):
                flipped += 1
                report.add(judgement, changes)
        if nothing := _why_nothing_was_checked(summary, replay.records, selection):
            replay.warnings.append(nothing)
        report.finish(summary, replay.warnings)
    if comparing and format_ == "table":
        click.echo(f"The other sessions would flip verdicts in {flipped} of them.")
    undecided = nothing or summary.verdicts["inconclusive"]
    sys.exit(int(bool((flipped if comparing else summary.failed) or (strict and undecided))))


def _report(format_: str, strict: bool, whole: bool) -> Report:
    if format_ == "table":
        return TableReport(sys.stdout, whole)
    return JsonReport(sys.stdout.buffer) if format_ == "json" else JunitReport(sys.stdout, strict)


def _why_nothing_was_checked(summary: Summary, records: int, selection: Selection) -> str:
    if any(summary.verdicts.values()):
        return ""
    if summary.conversations:
        cause = "the sessions that apply have no live rule" if summary.matched else "no conversation matched a session"
    elif selection != Selection():
        cause = "no conversation fits --since, --until or --conversation"
    else:
        cause = f"no agent spans were found among {counted(records, 'record')}"
    return f"Nothing was checked: {cause}. `abs-otel doctor` tells more."
