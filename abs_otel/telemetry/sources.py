"""Stored traces to batches of records."""

import gzip
from collections.abc import Callable, Iterator
from pathlib import Path

from abs_otel.errors import InputError
from abs_otel.telemetry import jsontext, otlp_json
from abs_otel.telemetry.records import Batch


def read(
    source: str, *, since: int | None = None, until: int | None = None, progress: Callable[[int], None] | None = None
) -> Iterator[Batch]:
    path = Path(source)
    try:
        for file in sorted(path.rglob("*.jsonl*")) if path.is_dir() else [path]:
            with gzip.open(file) if file.suffix == ".gz" else open(file, "rb") as lines:
                for line in lines:
                    if line.strip():
                        yield otlp_json.read_request(jsontext.loads(line))
    except (OSError, ValueError) as error:
        raise InputError(f"{source}: {error}") from None
