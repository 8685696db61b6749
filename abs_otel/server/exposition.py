"""The text of /metrics. prometheus-client writes series slowly, and few change between scrapes, so it is kept."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass

from prometheus_client.core import Metric
from prometheus_client.exposition import choose_encoder
from prometheus_client.registry import Collector
from prometheus_client.samples import Sample

_RUN = 16


@dataclass
class _Part(Collector):
    family: Metric | None = None
    samples: list[Sample] | None = None

    def collect(self) -> Iterator[Metric]:
        if self.family:
            family = copy(self.family)
            family.samples = self.samples or []
            yield family


class Exposition:
    def __init__(self, registry: Collector) -> None:
        self._registry = registry
        self._runs: dict[tuple[str, str, int], tuple[list[Sample], bytes]] = {}

    def page(self, accept: str) -> tuple[bytes, str]:
        """What the library gives for the whole registry, and its content type."""
        encode, content_type = choose_encoder(accept)
        end, texts, runs = encode(_Part()), [], {}
        for family in self._registry.collect():
            texts.append(head := encode(_Part(family)).removesuffix(end))
            for start in range(0, len(family.samples), _RUN):
                key, samples = (content_type, family.name, start), family.samples[start : start + _RUN]
                before, text = self._runs.get(key, (None, b""))
                if samples != before:
                    text = encode(_Part(family, samples)).removeprefix(head).removesuffix(end)
                runs[key] = samples, text
                texts.append(text)
        self._runs = runs
        return b"".join(texts) + end, content_type
