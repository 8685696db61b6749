"""`abs-otel forget`"""

from pathlib import Path

import click

from abs_otel.cli.shared_options import config_option, data_dir_option
from abs_otel.errors import InputError
from abs_otel.reports.plain_text import plain
from abs_otel.service.redaction_key import redactor_for
from abs_otel.spec import load_config
from abs_otel.store import database
from abs_otel.store.eraser import forget


@click.command("forget")
@click.argument("conversations", metavar="CONVERSATION...", nargs=-1, required=True)
@data_dir_option
@config_option
def command(conversations: tuple[str, ...], data_dir: Path, config_file: Path | None) -> None:
    """Erase each CONVERSATION from the store, raw bytes included: every episode of an ID, or the one at an address.

    It works beside a running monitor, which then drops what more comes of that conversation.
    """
    if not database.is_data_dir(data_dir):
        raise InputError(f"{data_dir} is not a data dir; name the monitor's with --data-dir")
    settings = load_config(config_file).monitor
    redactor = redactor_for(settings.redact, data_dir)
    # An ID such as an e-mail address is stored as its token.
    spellings = {id: {id, redactor.text(id) if redactor else id} for id in conversations if id}
    found = forget(data_dir, set().union(*spellings.values()), settings)
    missing = [id for id in conversations if found.isdisjoint(spellings.get(id, ()))]
    for id in (id for id in conversations if id not in missing):
        click.echo(f"Erased {plain(id)}.")
    if missing:
        raise InputError(f"{data_dir} holds no conversation with the ID or address {plain(', '.join(missing))}")
