"""A large source in shares that other processes can read: a data dir, or a plain file of OTLP/JSON lines."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from msgspec import Struct

from abs_otel import json_text
from abs_otel.dialects import Observer
from abs_otel.service.redaction_key import redactor_for
from abs_otel.spec import MonitorSettings
from abs_otel.store import packing
from abs_otel.store.reader import Reader, RequestRange
from abs_otel.telemetry.files import json_formats, partial_traces
from abs_otel.telemetry.files.json_stream import LARGEST
from abs_otel.telemetry.records import Batch

_LINES_SIZE = 8 << 20
_REQUESTS = 32
_OTLP = {"resourceSpans", "resourceLogs", "resourceMetrics"}


class Share(Struct):
    """One, once it has been read."""

    observations: bytes
    records: int
    size: int
    unreadable: int
    problems: list[str]


def requests_in_shares(whole: RequestRange) -> list[RequestRange]:
    starts = range(whole.after, whole.last, _REQUESTS)
    return [whole._replace(after=after, last=min(after + _REQUESTS, whole.last)) for after in starts]


def read_requests(folder: Path, settings: MonitorSettings, requests: RequestRange) -> Share:
    sizes: list[int] = []
    with closing(Reader(folder)) as reader:
        return _observed(list(reader.batches(requests, settings, sizes.append)), sum(sizes), settings)


def lines_in_shares(path: Path) -> Iterator[tuple[int, int]]:
    """Each one's start and size. Nothing, unless the file opens as the Collector's do."""
    with path.open("rb") as file:
        start, end = 0, path.stat().st_size if file.read(10) == b'{"resource' else 0
        while start < end:
            file.seek(start + _LINES_SIZE)
            file.readline(LARGEST)
            yield start, file.tell() - start
            start = file.tell()


def read_lines(path: Path, settings: MonitorSettings, key_folder: Path, place: tuple[int, int]) -> Share | None:
    """None if anything is amiss, which only the reader of whole files can put into words."""
    reader, redactor = json_formats.Reader(settings.limits.nesting), redactor_for(settings.redact, key_folder)
    with path.open("rb") as file:
        file.seek(place[0])
        data = file.read(place[1])
    batches = []
    for line in filter(bytes.strip, data.split(b"\n")):
        try:
            document = json_text.loads(line.decode())
        except (ValueError, RecursionError):
            return None
        partial_traces.mark_jaeger(batch := reader.read(document))
        if batch.problem or batch.missing or not _OTLP.issuperset(document):
            return None
        batches.append(Batch(redactor.redact(batch.records)) if redactor else batch)
    return _observed(batches, len(data), settings)


def _observed(batches: list[Batch], size: int, settings: MonitorSettings) -> Share:
    observer, records = Observer(settings), [record for batch in batches for record in batch.records]
    encoded = packing.encode(observer.observe(records))
    return Share(encoded, len(records), size, observer.unreadable, [each.problem for each in batches if each.problem])
