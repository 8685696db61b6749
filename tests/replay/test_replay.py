import json
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from xml.etree import ElementTree

import jsonschema
import pytest

from tests.support import traffic
from tests.support.spans import SESSION, START, invoke, outcomes, project, replay_json, span, turn, write_traces

HOSTILE = '[red]<b a="1">&\x1b[2J\u202e'


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A project in the working directory, with a good conversation, then a bad one of two turns."""
    monkeypatch.chdir(tmp_path)
    project(tmp_path)
    records = [*turn("good"), *turn("bad", "delete_account", at=1000), *turn("bad", at=2000)]
    write_traces(tmp_path / "traces", records)
    return tmp_path


def moment(at):
    return datetime.fromtimestamp(START + at, UTC).isoformat()


def test_the_table_marks_the_offending_step(folder):
    done = invoke("replay", ".", "traces")
    assert done.exit_code == 1
    assert "FAIL  bad  Refund: no-delete" in done.stdout
    assert [line.split()[1:5] for line in done.stdout.splitlines() if line.startswith("  >")] == [
        ["2", "assistant", "calls", "delete_account:"]
    ]
    assert "2 conversations: 2 matched a session, 1 failed." in done.stdout


@pytest.mark.parametrize(
    ("flags", "listed"),
    [
        ((), ["good", "bad"]),
        (("--failed",), ["bad"]),
        (("--conversation", "good"), ["good"]),
        (("--since", moment(1500)), ["bad"]),
        (("--until", moment(500)), ["good"]),
    ],
)
def test_filters_choose_whole_conversations(folder, flags, listed):
    everything = {each["id"]: each for each in replay_json(".", "traces")}
    assert replay_json(".", "traces", *flags) == [everything[id] for id in listed]


def test_a_conversation_cut_by_until_is_not_failed_for_what_came_later(folder):
    _, cut = replay_json(".", "traces", "--until", moment(1500))
    assert outcomes(cut) == {"no-delete": "fail", "looks-up": "pending", "same-order": "pending"}
    assert not cut["closed"]


def test_traces_with_no_agent_never_read_as_a_pass(folder):
    write_traces(folder / "plain", [span("t", "GET /")])
    done = invoke("replay", ".", "plain")
    assert "nothing was checked" in done.stdout
    assert "no agent spans were found among 1 record." in done.stderr
    assert invoke("replay", ".", "plain", "--fail-on", "inconclusive").exit_code == 1
    assert ElementTree.fromstring(invoke("replay", ".", "plain", "--format", "junit").stdout).get("skipped") == "1"


def test_a_file_that_is_no_trace_is_bad_input(folder):
    done = invoke("replay", ".", "refund.abs.yaml", "--format", "json")
    assert (done.exit_code, done.stdout) == (2, "")
    assert "Jaeger" in done.stderr


def test_text_from_spans_stays_text(folder):
    write_traces(folder / "hostile", turn(HOSTILE, "delete_account", words=f"Refund #4417 {HOSTILE}"))
    for flags in ((), ("--conversation", HOSTILE)):
        table = invoke("replay", ".", "hostile", *flags).stdout
        assert '[red]<b a="1">&' in table
        assert not {"\x1b", "\u202e"} & set(table)
    suite = ElementTree.fromstring(invoke("replay", ".", "hostile", "--format", "junit").stdout)
    assert (suite.get("tests"), suite.get("failures"), len(suite.findall("*/failure"))) == ("3", "2", 2)
    assert replay_json(".", "hostile")[0]["id"] == HOSTILE


def test_compare_lists_only_what_would_flip(folder):
    other = project(folder / ".other", SESSION.replace("delete_account", "get_order"))
    assert invoke("replay", ".", "traces", "--compare", ".").exit_code == 0
    (flipped,) = replay_json(".", "traces", "--compare", other)
    assert flipped["id"] == "good"
    assert [(f["rule"], f["before"], f["after"]) for f in flipped["flips"]] == [("no-delete", "pass", "fail")]
    done = invoke("replay", ".", "traces", "--compare", other)
    assert done.exit_code == 1
    assert "good  Refund: no-delete  pass -> fail" in done.stdout


def test_the_output_fits_its_schema_and_the_config_may_come_first():
    source = traffic.recording_file("pydantic-ai.native")
    done = invoke("--config-file", traffic.CONFIG, "replay", traffic.SESSIONS, source, "--format", "json")
    output = json.loads(done.stdout)
    jsonschema.validate(output, json.loads((Path(__file__).parents[2] / "schemas/replay.schema.json").read_text()))
    assert (output["summary"]["conversations"], output["summary"]["failed"]) == (10, 5)
    assert version("abs-otel") in invoke("--version").stdout
