"""The configs in collector/, in the real Collector."""

import gzip
import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

import httpx
import pytest

from tests.support.collector import CONFIGS, export, running_collector
from tests.support.monitor import running_monitor, wait_for
from tests.support.programs import need

pytestmark = pytest.mark.outside

DATA = Path(__file__).parents[1] / "data"
PROJECT = [DATA / "sessions", "--config-file", DATA / "abs.config.yaml"]
# Its content travels in log records and its IDs on root spans, so losing either signal changes the verdicts.
RECORDING = DATA / "recordings/openai.otel-events"
REQUESTS = gzip.decompress((RECORDING / "otlp.jsonl.gz").read_bytes()).splitlines()
FIRST, REST = REQUESTS[: len(REQUESTS) // 2], REQUESTS[len(REQUESTS) // 2 :]
EXPECTED = json.loads((RECORDING / "expected.json").read_text())["conversations"]


def records(requests):
    return sum(request.count(b'"spanId"') for request in requests)


def assert_exact(conversations):
    assert sorted(conversation["id"] for conversation in conversations) == sorted(EXPECTED)
    for conversation in conversations:
        expected = EXPECTED[conversation["id"]]
        decided = {
            ":".join(filter(None, [verdict["type"], verdict.get("variable")])): verdict["verdict"]
            for verdict in conversation["verdicts"]
            if verdict["verdict"] != "inconclusive"
        }
        assert decided == expected["verdicts"], conversation["id"]
        assert len(conversation["steps"]) == len(expected["steps"]), conversation["id"]


def replay(folder):
    command = [sys.executable, "-m", "abs_otel", "replay", *PROJECT, folder, "--format", "json"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1, result.stderr
    return json.loads(result.stdout)["conversations"]


@pytest.mark.parametrize(
    "config", sorted({path.name for path in CONFIGS.glob("*.yaml")} - {"builder.yaml", "send-token.yaml"})
)
def test_config_is_valid(tmp_path, config):
    env = {"ABS_OTLP_ENDPOINT": "http://127.0.0.1:1", "BACKEND_OTLP_ENDPOINT": "127.0.0.1:1"}
    command = [need("otelcol-abs"), "validate", "--config", CONFIGS / config]
    result = subprocess.run(command, env=env, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_a_collector_with_the_send_token_takes_spans_only_with_it(tmp_path):
    variables = {"ABS_OTLP_ENDPOINT": "http://127.0.0.1:1", "ABS_SEND_TOKEN": "a-send-token"}
    with running_collector(tmp_path, "monitor.yaml", "send-token.yaml", **variables) as collector:
        for token, status in (("a-send-token", 200), ("another", 401), (None, 401)):
            headers = {"Authorization": f"Bearer {token}"} if token else {}
            assert httpx.post(f"{collector.http}/v1/traces", json={}, headers=headers).status_code == status


def test_nothing_is_lost_while_the_monitor_is_down(tmp_path):
    token = {"ABS_SEND_TOKEN": "a-send-token"}
    backend_files = tmp_path / "backend/archive"
    with (
        running_collector(tmp_path / "backend", "archive.yaml") as backend,
        running_monitor(tmp_path / "monitor", *PROJECT, "--settle", "10m", env=token) as monitor,
    ):
        variables = {"ABS_OTLP_ENDPOINT": monitor.http_url, "BACKEND_OTLP_ENDPOINT": backend.grpc, **token}

        def collecting():
            return running_collector(tmp_path / "front", "beside-backend.yaml", BACKEND_INSECURE="true", **variables)

        with collecting() as collector:
            for request in FIRST:
                export(collector.http, request)
            wait_for(lambda: monitor.total("abs_records_received_total") >= records(FIRST))
            monitor.stop()
            for request in REST:
                export(collector.http, request)
            wait_for(
                lambda: records(path.read_bytes() for path in backend_files.iterdir()) >= records(REQUESTS),
                what="the backend to get everything while the monitor is down",
            )
            wait_for(lambda: "Will retry" in collector.log.read_text(), what="a delivery to fail")
            collector.process.kill()
        with collecting():
            monitor.start()
            wait_for(lambda: monitor.total("abs_records_received_total") >= records(REQUESTS))

        # Conversations close only now, so that a slow machine cannot close one half way.
        monitor.stop()
        monitor.command += ["--idle-timeout", "500ms", "--settle", "100ms"]
        monitor.start()
        monitor.wait_until_closed(len(EXPECTED))
        assert_exact([monitor.conversation(name) for name in EXPECTED])
        outcomes = Counter(verdict for each in EXPECTED.values() for verdict in each["verdicts"].values())
        assert {outcome: monitor.total("abs_verdicts_total", verdict=outcome) for outcome in outcomes} == outcomes
    assert_exact(replay(backend_files))


@pytest.mark.parametrize("config", ["archive.yaml", "archive-compressed.yaml"])
def test_an_archive_replays_exactly_across_a_restart(tmp_path, config):
    for requests in (FIRST, REST):
        with running_collector(tmp_path, config) as collector:
            for request in requests:
                export(collector.http, request)
            collector.process.kill()
    assert_exact(replay(tmp_path / "archive"))
