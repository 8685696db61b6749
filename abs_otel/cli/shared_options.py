"""Options that several commands share."""

import time
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click

from abs_otel.errors import InputError
from abs_otel.units import parse_duration, parse_moment


class Parsed(click.ParamType[Any]):
    """An option's text as what `parse` makes of it. Its error names the option."""

    def __init__(self, name: str, parse: Callable[[str], Any]) -> None:
        self.name, self._parse = name, parse

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self._parse(value) if isinstance(value, str) else value
        except (ValueError, InputError) as error:
            self.fail(str(error), param, ctx)


DURATION = Parsed("duration", parse_duration)
MOMENT = Parsed("time", lambda text: parse_moment(text, time.time()))
END = Parsed("time", lambda text: parse_moment(text, time.time(), is_end=True))


def _either_place(ctx: click.Context, _: click.Parameter, value: Path | None) -> Path | None:
    return value or ctx.find_root().params.get("config_file")


config_option = click.option(
    "--config-file",
    type=click.Path(path_type=Path),
    callback=_either_place,
    help="Default: the nearest abs.config.yaml.",
)
DATA_DIR = Path(".abs-otel")
data_dir_option = click.option(
    "--data-dir", type=click.Path(path_type=Path), default=DATA_DIR, show_default=True, help="Where the store is."
)
sessions_argument = click.argument("sessions", type=click.Path(path_type=Path))


def need_kafka() -> None:
    if not find_spec("confluent_kafka"):
        raise InputError('Kafka needs the `kafka` extra: run pip install ".[kafka]" in a clone of abs-otel')
