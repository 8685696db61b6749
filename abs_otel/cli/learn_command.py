"""`abs-otel learn`"""

from collections.abc import Iterator
from math import inf
from pathlib import Path

import click

from abs_otel.cli.shared_options import config_option
from abs_otel.cli.source_options import replaying, source_options
from abs_otel.embeddings import load_model
from abs_otel.engine import Rulebook
from abs_otel.errors import InputError
from abs_otel.learn.draft_sessions import LEAST_SHARE, LearnedSessions, draft_sessions
from abs_otel.learn.observed_calls import sample_of
from abs_otel.learn.policy_draft import policy_text
from abs_otel.learn.proposals import FILE_NAME, LEAST_CONVERSATIONS, propose
from abs_otel.learn.tool_roles import roles_of
from abs_otel.model import Conversation
from abs_otel.replay.stored_traffic import Selection
from abs_otel.reports.output_file import writing
from abs_otel.spec import load_config
from abs_otel.units import counted

_NO_GUARD = f"nothing held before a call in {LEAST_CONVERSATIONS} or more conversations, and nearly always"


@click.command("learn")
@source_options
@click.option(
    "--output",
    "-o",
    type=click.Path(file_okay=False, path_type=Path),
    help="A folder to write the policy and each session into. Default: print them all.",
)
@click.option(
    "--min-share",
    type=click.FloatRange(0, 1),
    default=LEAST_SHARE,
    show_default=True,
    help="Leave out flows with less than this share of the conversations that have a call or a hand-off.",
)
@click.option("--only", type=click.Choice(["policy", "sessions"]), help="Draft only this. Default: both.")
@config_option
def command(
    sources: tuple[str, ...],
    selection: Selection,
    output: Path | None,
    min_share: float,
    only: str | None,
    config_file: Path | None,
) -> None:
    """Draft a policy from what nearly always holds before a call, and a session for each common path.

    A SOURCE is anything that `replay` reads.
    """
    settings = load_config(config_file).monitor
    rulebook = Rulebook([], settings, load_model)
    with replaying(sources, selection, settings) as replay:

        def traffic() -> Iterator[Conversation]:
            return (each.conversation for (each,) in replay.judge(rulebook) if each.closed)

        sample = sample_of(traffic())
        roles = roles_of(sample.calls)
        learned = draft_sessions(traffic, roles, inf if only == "policy" else min_share)
        proposals = [] if only == "sessions" else propose(sample, roles, traffic(), settings)
    total = learned.conversations
    files = {f"{draft.name.lower().replace(' ', '-')}.abs.yaml": draft.text(total) for draft in learned.drafts}
    if proposals:
        files[FILE_NAME] = policy_text(proposals, total)
    if not files:
        raise InputError(f"Nothing to draft: {_why_nothing(learned, replay.records, only)}.")
    if output:
        _write({output / name: text for name, text in files.items()})
    else:
        click.echo("---\n".join(files.values()).encode(), nl=False)
    if only != "policy":
        covered = sum(draft.flow.count() for draft in learned.drafts)
        click.echo(
            f"Drafted {counted(len(learned.drafts), 'session')} from {covered:,} of "
            f"{counted(total, 'conversation')}; {learned.without_moves:,} had no call or hand-off.",
            err=True,
        )
    if proposals:
        failing = sum(bool(each.exceptions) for each in proposals)
        click.echo(f"Drafted a policy of {counted(len(proposals), 'guard')}, {failing} with exceptions.", err=True)
    elif only != "sessions":
        click.echo(f"Drafted no policy: {_NO_GUARD}.", err=True)
    click.echo("Drafts tell what the agent did, not what it should do: read them before you rely on them.", err=True)


def _why_nothing(learned: LearnedSessions, records: int, only: str | None) -> str:
    if not learned.conversations:
        return f"no finished conversation was found among {counted(records, 'record')}"
    if learned.without_moves == learned.conversations:
        return f"no call or hand-off was found in {counted(learned.conversations, 'conversation')}"
    return _NO_GUARD if only == "policy" else "no path is common enough. Lower --min-share"


def _write(files: dict[Path, str]) -> None:
    if existing := [str(path) for path in files if path.exists()]:
        raise InputError(f"Nothing was written, since it would replace {', '.join(existing)}. Choose another --output.")
    for path, text in files.items():
        with writing(path):
            path.write_text(text, encoding="utf-8")
        click.echo(path)
