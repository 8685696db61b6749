"""`abs-otel design`"""

import asyncio
import os
import webbrowser
from collections import deque
from pathlib import Path

import click

from abs_otel.cli.shared_options import config_option
from abs_otel.cli.source_options import replaying, warn
from abs_otel.designer.backtest import Traffic
from abs_otel.designer.designer_server import serving
from abs_otel.designer.project_files import ProjectFiles
from abs_otel.designer.workspace import Workspace
from abs_otel.embeddings import load_model
from abs_otel.engine import Rulebook
from abs_otel.model import Conversation
from abs_otel.replay.processes import cores
from abs_otel.replay.stored_traffic import Selection
from abs_otel.server.process import stop_signal, tune_interpreter
from abs_otel.spec import MonitorSettings, load_config
from abs_otel.spec.loading import collect_sessions, find_config
from abs_otel.spec.sessions import with_policies

CONVERSATIONS = 1000


@click.command("design")
@click.argument("sessions", type=click.Path(path_type=Path))
@click.argument("sources", metavar="[SOURCE...]", nargs=-1)
@click.option(
    "--conversations",
    type=click.IntRange(1),
    default=CONVERSATIONS,
    show_default=True,
    help="Backtest on this many of the latest.",
)
@click.option("--agent", metavar="URL", help="What Run plays against, or `demo`. Default: as for `abs-otel run`.")
@click.option("--traces", is_flag=True, help="Have Run receive the agent's spans, to see the calls inside it.")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="On loopback. Default: any that is free.")
@click.option("--open", "first", metavar="FILE", default="", help="The file to show first, within SESSIONS.")
@click.option("--no-browser", is_flag=True, help="Only print the address.")
@click.option("--framed", is_flag=True, help="Let an editor show the page in a frame.")
@config_option
def command(
    sessions: Path,
    sources: tuple[str, ...],
    conversations: int,
    agent: str | None,
    traces: bool,
    port: int,
    first: str,
    no_browser: bool,
    framed: bool,
    config_file: Path | None,
) -> None:
    """Edit the sessions and policies in SESSIONS in a browser, and backtest each edit on the SOURCEs.

    SESSIONS is a folder, which may be new, or one file. A SOURCE is anything that `replay` reads.
    """
    files, config_file = ProjectFiles(sessions), config_file or find_config()
    settings = with_policies(load_config(config_file).monitor, collect_sessions(sessions, []))
    traffic = read_traffic(sources, settings, conversations) if sources else Traffic(settings=settings)
    workspace = Workspace(files, Path(os.path.realpath(config_file)) if config_file else None, traffic, first)

    async def serve() -> None:
        stop, flags = stop_signal(), [f"--agent={agent}"] * bool(agent) + ["--traces"] * traces
        async with serving(workspace, port, flags, framed=framed) as address:
            click.echo(f"The designer is at {address}\nWhoever has that address can edit the files. Ctrl-C stops it.")
            tune_interpreter()
            if not no_browser:
                await asyncio.to_thread(webbrowser.open, address)
            await stop.wait()

    asyncio.run(serve())


def read_traffic(sources: tuple[str, ...], settings: MonitorSettings, most: int = CONVERSATIONS) -> Traffic:
    rulebook, latest, count = Rulebook([], settings, load_model), deque[Conversation](maxlen=most), 0
    with replaying(sources, Selection(), settings, jobs=cores()) as replay:
        for (judgement,) in replay.judge(rulebook):
            count += 1
            latest.extend([judgement.conversation] * judgement.closed)
        if not latest:
            warn(f"Nothing to backtest on: {'all conversations are still open' if count else replay.why_empty()}.")
    return Traffic(list(latest), count - len(latest), list(rulebook.token_values.keys), settings)
