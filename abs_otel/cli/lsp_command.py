"""`abs-otel lsp`"""

from contextlib import closing
from importlib.util import find_spec
from pathlib import Path

import click

from abs_otel.cli.design_command import read_traffic
from abs_otel.cli.shared_options import DATA_DIR, config_option
from abs_otel.editor.seen_in_traffic import Seen, seen_in
from abs_otel.errors import InputError
from abs_otel.spec import load_config
from abs_otel.store import database
from abs_otel.store.reader import Reader


@click.command("lsp")
@click.argument("sources", metavar="[SOURCE...]", nargs=-1)
@click.option("--stdio", is_flag=True, expose_value=False, help="It is the only way, and many editors ask for it.")
@config_option
def command(sources: tuple[str, ...], config_file: Path | None) -> None:
    """Serve session, policy and config files to an editor, by the Language Server Protocol.

    Tools, arguments and fields are offered from the SOURCEs. With none, tools are offered from .abs-otel.
    """
    if not find_spec("pygls"):
        raise InputError('the language server needs the `editor` extra: pip install ".[editor]" in a clone of abs-otel')
    if "-" in sources:
        raise click.UsageError("standard input is the editor's, so it cannot be a SOURCE")
    from abs_otel.editor.language_server import serve

    def look_at_traffic() -> Seen:
        if sources:
            return seen_in(read_traffic(sources, load_config(config_file).monitor).conversations)
        if not database.is_data_dir(DATA_DIR):
            return Seen()
        with closing(Reader(DATA_DIR)) as reader:
            return Seen({name: [] for name in reader.names_seen()})

    serve(config_file, look_at_traffic)
