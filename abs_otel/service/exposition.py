"""The text of /metrics. Writing it takes most of a scrape, and few series change, so only those are written again."""

from collections.abc import Iterable
from copy import copy

from prometheus_client.core import Metric
from prometheus_client.exposition import choose_encoder
from prometheus_client.registry import Collector
from prometheus_client.samples import Sample

_RUN = 24  # samples that are written together
_END = b"# EOF\n"


class _One(Collector):
    def __init__(self, family: Metric) -> None:
        self._family = family

    def collect(self) -> Iterable[Metric]:
        return [self._family]


class Exposition:
    """Threads may share one: what is lost is only written again."""

    def __init__(self, source: Collector) -> None:
        self._source = source
        self._last: dict[tuple[str, str, int], tuple[list[Sample], bytes]] = {}

    def text(self, accept: str) -> tuple[bytes, str]:
        """With its content type."""
        (encode, content_type), last, runs = choose_encoder(accept), self._last, {}
        for family in self._source.collect():
            for start in range(0, len(family.samples) or 1, _RUN):
                key, samples = (content_type, family.name, start), family.samples[start : start + _RUN]
                if (known := last.get(key)) is None or known[0] != samples:
                    (part := copy(family)).samples = samples
                    lines = encode(_One(part)).removesuffix(_END).split(b"\n")
                    known = samples, b"\n".join(line for line in lines if not (start and line.startswith(b"#")))
                runs[key] = known
        self._last = runs
        return b"".join(text for _, text in runs.values()) + _END * ("openmetrics" in content_type), content_type
