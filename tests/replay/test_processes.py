"""A replay on several cores gives what one on a single core does."""

import json

import pytest

from abs_otel.replay import shares, stored_traffic
from tests.faults.bench import bench
from tests.support import traffic
from tests.support.spans import invoke, turn


@pytest.fixture(autouse=True)
def everything_is_large(monkeypatch):
    for name in ("MANY_SHARES", "MANY_RECORDS"):
        monkeypatch.setattr(stored_traffic, name, 2)
    monkeypatch.setattr(shares, "_LINES_SIZE", 20_000)
    monkeypatch.setattr(shares, "_REQUESTS", 3)


def on_one_and_two_cores(monkeypatch, *arguments):
    taken, take = [], stored_traffic.Replay._take
    monkeypatch.setattr(stored_traffic.Replay, "_take", lambda *given: taken.append(take(*given)))
    one, two = (json.loads(invoke("replay", *arguments, "--format=json", "--jobs", jobs).stdout) for jobs in (1, 2))
    assert (one, len(taken) > 1) == (two, True)
    return one


@pytest.mark.parametrize("damage", ["", '{"resourceSpans": [{"cut'])
def test_a_file_of_lines(tmp_path, monkeypatch, damage):
    lines = [json.dumps(each) for each in traffic.scrambled(traffic.json_requests("openai-agents.openinference"))]
    (file := tmp_path / "traces.jsonl").write_text("\n".join([*lines, damage]))
    report = on_one_and_two_cores(monkeypatch, traffic.SESSIONS, file, "--config-file", traffic.CONFIG)
    assert len(report["conversations"]) == 10
    assert any(f"line {len(lines) + 1}" in warning for warning in report["warnings"]) == bool(damage)


def test_a_data_dir_whose_rule_names_a_redacted_value(tmp_path, monkeypatch):
    with bench(tmp_path) as monitor:
        for n in range(120):
            monitor.send(turn(f"c{n}", "charge", words="Refund it to 4111 1111 1111 1111", at=n))
    ban = "{type: require, match: {action: calls}, that: \"!said('user')[0].contains('4111 1111 1111 1111')\"}"
    (tmp_path / "a.policy.yaml").write_text(f"policy: Cards\nguards: [{ban}]")
    flags = monitor.data_dir, "--config-file", tmp_path / "abs.config.yaml"
    rules = on_one_and_two_cores(monkeypatch, tmp_path, *flags)["summary"]["rules"]
    assert [each["verdicts"]["fail"] for each in rules if each["session"] == "Cards"] == [120]
