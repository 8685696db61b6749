import pytest
from prometheus_client import CollectorRegistry, Gauge
from prometheus_client.exposition import choose_encoder

from abs_otel.service.exposition import Exposition


@pytest.mark.parametrize("accept", ["", "application/openmetrics-text; version=1.0.0"])
def test_the_text_is_the_librarys_own_as_series_change_come_and_go(accept):
    exposition = Exposition(registry := CollectorRegistry())
    gauge = Gauge("some", "Help.", ["name"], registry=registry)
    Gauge("empty", "Help.", ["name"], registry=registry)
    for change in (
        lambda: [gauge.labels(f'{n}\n# "EOF"\r').set(n) for n in range(100)],
        lambda: gauge.labels("new").set(1),
        lambda: gauge.labels("new").set(2),
        lambda: gauge.remove('3\n# "EOF"\r'),
        gauge.clear,
    ):
        change()
        encode, content_type = choose_encoder(accept)
        assert exposition.text(accept) == (encode(registry), content_type)
