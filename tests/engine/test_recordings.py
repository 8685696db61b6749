"""Every recording, live, counts just what its replay finds: no failure is counted and then taken back."""

import json

import pytest

from abs_otel.telemetry import otlp
from tests.support import traffic
from tests.support.spans import replay_json


@pytest.mark.parametrize("seed", [None, 1], ids=["in order", "scrambled"])
@pytest.mark.parametrize("name", traffic.RECORDINGS)
def test_live_counters_equal_replay(sql_bench, name, seed):
    bench, requests = sql_bench(traffic.SESSIONS, traffic.CONFIG), traffic.json_requests(name)
    requests = requests if seed is None else traffic.scrambled(requests, seed)
    for request in requests:
        signal = "logs" if "resourceLogs" in request else "traces"
        bench.send(*otlp.decode(signal, json.dumps(request).encode(), "json").records)
        bench.wait(9 / len(requests))
    bench.close()
    replayed = replay_json(traffic.SESSIONS, traffic.recording_file(name), "--config-file", traffic.CONFIG)
    assert bench.counters == traffic.count_verdicts(replayed)
    assert bench.closed == sorted(each["id"] for each in replayed) == [f"conv-{n}" for n in range(101, 111)]
