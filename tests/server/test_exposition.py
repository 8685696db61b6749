import pytest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.exposition import choose_encoder
from prometheus_client.samples import Exemplar

from abs_otel.server.exposition import Exposition

TEXT, OPEN_METRICS = "", "application/openmetrics-text; version=1.0.0"


class Counts(dict):
    def collect(self):
        family = CounterMetricFamily("verdicts", "Two\nlines.", labels=["rule"])
        for rule, (count, trace) in self.items():
            family.add_metric([rule], count, exemplar=Exemplar({"trace_id": trace}, 1, 1))
        return [family, GaugeMetricFamily("empty", "No series."), GaugeMetricFamily("rules", "Rules.", len(self))]


@pytest.mark.parametrize("accepts", [[TEXT], [OPEN_METRICS], [TEXT, OPEN_METRICS]])
def test_the_page_is_the_librarys_own_after_every_change(accepts):
    counts = Counts({f'rule "{n}"\n# EOF\n': (0, "a") for n in range(40)})
    exposition, (first, *_, last) = Exposition(counts), counts
    changes = [dict, lambda: counts.update({last: (1, "a")}), lambda: counts.update({last: (1, "b")})]
    for change in [*changes, lambda: counts.pop(first), lambda: counts.update(new=(0, "a")), counts.clear]:
        change()
        for accept in accepts:
            encode, content_type = choose_encoder(accept)
            assert exposition.page(accept) == (encode(counts), content_type)
