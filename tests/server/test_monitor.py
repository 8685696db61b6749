"""A real monitor, from spans on a socket to counters."""

import json
import socket
import subprocess
import sys

import pytest

from abs_otel.telemetry.otlp import encode
from tests.support import traffic
from tests.support.monitor import MonitorProcess, running_monitor, stored_records, wait_for
from tests.support.spans import hex_id, outcomes, project, replay_json, turn

RECORDINGS = ["openai-agents.openinference", "openai-agents.otel", "pydantic-ai.native", "openai.otel-events"]


@pytest.mark.parametrize("transport", ["send", "send_grpc"])
def test_recordings_give_the_verdicts_of_their_replay(tmp_path, transport):
    config = ("--config-file", traffic.CONFIG)
    with running_monitor(tmp_path, traffic.SESSIONS, *config, "--idle-timeout=3s", "--settle=2s") as monitor:
        for n, name in enumerate(RECORDINGS):
            getattr(monitor, transport)(traffic.copies(name, 1, n))
        monitor.wait_until_closed(10 * len(RECORDINGS))
        once = replay_json(traffic.SESSIONS, traffic.recording_file(RECORDINGS[0]), *config)
        assert monitor.verdicts() == {key: n * len(RECORDINGS) for key, n in traffic.count_verdicts(once).items()}
        replayed = replay_json(traffic.SESSIONS, monitor.data_dir, *config)
        assert [monitor.conversation(each["id"]) for each in replayed] == replayed
        assert monitor.total("abs_conversations_closed_total", matched="false") == len(RECORDINGS)
        assert monitor.total("abs_conversations_open") == 0


def test_a_violation_shows_while_its_conversation_is_open(tmp_path):
    with running_monitor(tmp_path, project(tmp_path)) as monitor:
        ways = {sample.labels["matched_by"] for sample in monitor.samples("abs_verdicts_total")}
        assert (ways, monitor.verdicts()) == ({"attribute", "binding", "run"}, {})
        assert monitor.total("abs_rule_target_seen", rule="no-delete") == 0
        monitor.send(encode(turn("c", "delete_account")))
        assert monitor.verdicts() == {("Refund", "no-delete", "fail"): 1}
        assert monitor.total("abs_last_failure_timestamp_seconds", rule="no-delete", matched_by="binding") > 1e9
        assert monitor.total("abs_rule_target_seen", rule="no-delete") == monitor.total("abs_conversations_open") == 1
        assert monitor.total("abs_records_received_total", signal="traces") == 3
        scrape = monitor.get("/metrics", headers={"Accept": "application/openmetrics-text; version=1.0.0"}).text
        assert f'# {{trace_id="{hex_id("c@0", 32)}"}}' in scrape
        standing = {"no-delete": "fail", "looks-up": "pending", "same-order": "pending"}
        assert outcomes(monitor.conversation("c")) == standing
        config = ("--config-file", tmp_path / "abs.config.yaml")
        assert [outcomes(each) for each in replay_json(tmp_path, monitor.data_dir, *config)] == [standing]
        assert monitor.conversation("nobody") is None


def test_a_restart_resumes_open_conversations_and_counters(tmp_path):
    with running_monitor(tmp_path, project(tmp_path), "--settle=0.1") as monitor:
        *children, root = turn("rootless", "delete_account")
        monitor.send(encode([*turn("c", "delete_account"), *children]))
        failed_at = monitor.total("abs_last_failure_timestamp_seconds")
        monitor.kill()
        monitor.start()
        assert monitor.total("abs_last_failure_timestamp_seconds") == failed_at
        monitor.send(encode([*turn("c", at=60), root]))
        assert monitor.stop() == 0
        monitor.command.append("--idle-timeout=0.1")
        monitor.start()
        monitor.wait_until_closed(2)
        assert monitor.verdicts() == {
            ("Refund", "no-delete", "fail"): 2,
            ("Refund", "looks-up", "pass"): 1,
            ("Refund", "looks-up", "fail"): 1,
            ("Refund", "same-order", "pass"): 2,
        }


def test_an_announced_run_is_counted_apart(tmp_path):
    with running_monitor(tmp_path, project(tmp_path)) as monitor:
        *children, root = turn("c", "delete_account")
        root.parent_id = "ab" * 8
        run = {"session": "Refund", "trace_id": root.trace_id, "parent_id": root.parent_id}
        assert monitor.client.post(f"{monitor.web_url}/api/runs", json=run).json() == {"session_loaded": True}
        assert monitor.client.post(f"{monitor.web_url}/api/runs", json={}).status_code == 400
        monitor.send(encode([*children, root]))
        assert monitor.total("abs_verdicts_total") == monitor.total("abs_verdicts_total", matched_by="run") == 1
        trace = monitor.get(f"/api/traces/{root.trace_id}").json()
        assert (trace["spans"], trace["complete"], trace["conversations"][0]["id"]) == (3, True, "c")


def test_traffic_with_no_id_or_content_gets_each_hint_once(tmp_path):
    with running_monitor(tmp_path, project(tmp_path), "--settle=0.05", "--idle-timeout=1") as monitor:
        for n in range(2):
            monitor.send(encode(turn(None, trace=f"t{n}")))
            monitor.wait_until_closed(11 * n + 1)
            monitor.send(traffic.copies("openai-agents.no-content", 1, n))
            monitor.wait_until_closed(11 * n + 11)
        assert (monitor.log.count("with no ID"), monitor.log.count("with no message content")) == (1, 1)


def test_verdicts_flow_back_and_cause_no_loop(tmp_path):
    monitor = MonitorProcess(tmp_path, tmp_path / "refund.abs.yaml", "--idle-timeout=0.5", "--settle=0.1")
    project(tmp_path, more_config=f"results: {{otlp_endpoint: '{monitor.http_url}', log_failures: true}}")
    try:
        monitor.start()
        monitor.send(encode(records := turn("c", "delete_account")))
        wait_for(lambda: monitor.total("abs_records_received_total", signal="logs") == 3)
        monitor.send(encode(turn("marker")))
        monitor.wait_until_closed(2)
        wait_for(lambda: monitor.total("abs_records_received_total", signal="logs") == 6)
        assert (monitor.total("abs_verdicts_total"), monitor.total("abs_conversations_open")) == (6, 0)
    finally:
        monitor.kill()
    lines = [json.loads(line) for line in monitor.log.splitlines() if line.startswith("{")]
    assert [(line["conversation"], line["rule"]) for line in lines] == [("c", "no-delete"), ("c", "looks-up")]
    event = next(record for record in stored_records(monitor.data_dir) if hasattr(record, "event_name"))
    assert (event.event_name, event.span_id) == ("gen_ai.evaluation.result", records[0].span_id)
    assert event.attributes["gen_ai.evaluation.name"] == "no-delete"
    assert event.attributes["gen_ai.evaluation.score.label"] == "fail"


@pytest.mark.parametrize(
    ("flag", "value", "message"),
    [
        ("--grpc", "taken", "the port is in use"),
        ("--http", "taken", "another with --http"),
        ("--web", "taken", "another with --web"),
        ("--web", "nonsense", "HOST:PORT"),
        ("--web", "0.0.0.0:0", "--allow-open-access"),
        ("--grpc", "0.0.0.0:0", "ABS_SEND_TOKEN"),
        ("--http", "0.0.0.0:0", "ABS_SEND_TOKEN"),
        ("--data-dir", "refund.abs.yaml/data", "choose a writable folder"),
        ("--config-file", "missing.yaml", "missing.yaml"),
        ("--idle-timeout", "soon", "not a duration"),
    ],
)
def test_bad_start_up_names_the_cause(tmp_path, flag, value, message):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        value = f"127.0.0.1:{taken.getsockname()[1]}" if value == "taken" else value
        command = [*MonitorProcess(tmp_path, project(tmp_path)).command, flag, value]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert done.returncode == 2
    assert message in done.stderr
    assert "Traceback" not in done.stderr


def test_the_demo_catches_what_it_stages(tmp_path):
    command = [sys.executable, "-m", "abs_otel", "demo", "--once", "--grpc=0", "--http=0", "--web=0"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
    failed = {line.split()[1].rpartition("-")[0] for line in done.stdout.splitlines() if line.startswith("FAIL")}
    assert failed == {"escalated-refund", "wrong-order-refunded", "guessed-status", "password-reset", "refunded-twice"}
    assert "Refund rules: refund only once" in done.stdout
    assert "An order that has been refunded cannot be refunded again." in done.stdout
    assert 'order.status is "refunded", from step 3' in done.stdout
    assert "inconclusive (abandoned)" in done.stdout
    story = done.stdout.partition("BLOCKED  stopped-refund")[2].partition("\n\n")[0]
    assert story.index("calls issue_refund (blocked)") < story.index("calls get_order") < story.index("is refunded.")
    assert list(tmp_path.iterdir()) == []
