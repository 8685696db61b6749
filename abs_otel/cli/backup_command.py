"""`abs-otel backup`"""

from pathlib import Path

import click

from abs_otel.errors import InputError
from abs_otel.reports.plain_text import plain
from abs_otel.store import database
from abs_otel.store.backup import back_up


@click.command("backup")
@click.argument("data_dir", type=click.Path(path_type=Path))
@click.argument("dest_dir", type=click.Path(path_type=Path))
def command(data_dir: Path, dest_dir: Path) -> None:
    """Copy the store in DATA_DIR to DEST_DIR, as it stands at one moment, even while its monitor runs.

    DEST_DIR is then a data dir for `monitor` and `replay`. It holds the redaction key too, unless the config names one.
    """
    if not database.is_data_dir(data_dir):
        raise InputError(f"{data_dir} is not a data dir; name the monitor's --data-dir")
    click.echo(f"Copied {back_up(data_dir, dest_dir) / 1e6:,.1f} MB to {plain(str(dest_dir))}.")
