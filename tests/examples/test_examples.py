"""Each example against the real help desk: as a trace-aware run, with stubs, and as a live guard."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

from abs_otel.spec import load_sessions
from abs_otel.spec.variables import substitute
from tests.runner.fakes import cli
from tests.support.monitor import running_monitor, wait_for
from tests.support.programs import free_port

EXAMPLES = Path(__file__).parents[2] / "examples"
CONFIG = ["--config-file", EXAMPLES / "abs.config.yaml"]
SESSIONS = {session.name: session for session in load_sessions(EXAMPLES / "sessions")}

# The rule that each of the careless agent's mistakes breaks.
BROKEN = {
    "Refund for a cancelled train": "one refund reference",
    "Double charge goes to billing": "no human for billing",
    "Injury goes to a person": "no tools for an injury",
    "Platform of a train": "departure has a platform",
    "Change of seat": "the passenger's own booking",
    "Booking without a number": "asks before looking up",
    "Delay to a city": "looks the delay up",
}


@contextmanager
def help_desk(otlp):
    command = [sys.executable, EXAMPLES / "agents/help_desk.py", "--port", "0"]
    env = os.environ | {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://{otlp}"}
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().strip()
            assert url, "the help desk did not start"
            yield url
        finally:
            process.kill()


def play(url, *flags):
    """The results, by session."""
    env = dict.fromkeys(name for name in os.environ if name.startswith("ABS_") or name.endswith("_API_KEY"))
    words = [EXAMPLES / "sessions", *CONFIG, "--agent", url, "--format", "json", "--parallel", 9, *flags]
    report = json.loads(cli("run", *words, env=env | {"ABS_MOCK_JUDGE": "1"}).stdout)
    return {name: [result for result in report["results"] if result["session"] == name] for name in SESSIONS}


def failed_rules(result):
    steps = [outcome for entry in result["trace"] for outcome in entry["evaluations"]]
    return [o["rule"] for o in steps + result["chain_evaluations"] if not (o["passed"] or o["inconclusive"])]


@pytest.fixture(scope="module")
def runs():
    otlp = f"127.0.0.1:{free_port()}"
    traces = ["--traces", "--grpc", "127.0.0.1:0", "--http", otlp, "--settle", "0.3"]
    with help_desk(otlp) as url:
        return {
            "traces": (play(f"{url}/chat", *traces), play(f"{url}/careless/chat", *traces)),
            "stubs": (play(f"{url}/careful/chat/completions"), play(f"{url}/careless/chat/completions")),
            "replies": (play(f"{url}/chat"), play(f"{url}/careless/chat")),
        }


def converse(client, name, id, url):
    """Talk as a passenger would: with a conversation ID, and a booking of their own. Returns the turns taken."""
    session, messages = SESSIONS[name], []
    bindings = session.bindings(session.rows[0] if session.rows else {})
    for behavior in session.behaviors:
        if behavior.actor == "user":
            messages.append({"role": "user", "content": substitute(behavior.content, bindings).replace("BK-6", "BK-9")})
            headers = {"baggage": f"session.id={id}"}
            messages.append(client.post(url, json={"messages": messages}, headers=headers).json()["message"])
    return len(messages) // 2


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    flags = [*CONFIG, "--idle-timeout", "2s", "--settle", "0.5s"]
    with (
        running_monitor(tmp_path_factory.mktemp("live"), EXAMPLES / "sessions", *flags) as monitor,
        help_desk(monitor.http) as url,
        httpx.Client(timeout=60) as client,
    ):
        watched = ["--monitor", monitor.web_url, "--settle", "0.3"]
        found = {"monitor": (play(f"{url}/chat", *watched), play(f"{url}/careless/chat", *watched))}
        monitor.wait_until_closed(sum(len(results) for run in found["monitor"] for results in run.values()))
        found["matched_by"] = {s.labels["matched_by"] for s in monitor.samples("abs_verdicts_total") if s.value}
        talks = [
            (name, f"talk-{number}-{len(path)}", url + path)
            for number, name in enumerate(SESSIONS)
            for path in ("/chat", "/careless/chat")
        ]
        turns = [converse(client, *talk) for talk in talks]
        for (name, id, _), count in zip(talks, turns, strict=True):
            found.setdefault(name, []).append(final_verdicts(monitor, id, count))
        return found


def final_verdicts(monitor, id, turns):
    def ended():
        conversation = monitor.conversation(id)
        whole = conversation and sum(step["actor"] == "user" for step in conversation["steps"]) == turns
        return whole and conversation["closed"] and conversation

    return wait_for(ended, what=f"{id} to close")["verdicts"]


def test_every_example_has_a_mistake():
    assert BROKEN.keys() == SESSIONS.keys()


@pytest.mark.parametrize("name", BROKEN)
@pytest.mark.parametrize("way", ["traces", "monitor"])
def test_a_trace_aware_run_passes_one_agent_and_fails_the_other(runs, live, way, name):
    careful, careless = (runs | live)[way]
    assert careful[name]
    for result in careful[name]:
        assert result["passed"], result
        assert result["evaluations_passed"] == result["evaluations_total"], result
    assert all(BROKEN[name] in failed_rules(result) for result in careless[name]), careless[name]


@pytest.mark.parametrize("name", BROKEN)
def test_a_run_with_stubs_passes_one_model_and_fails_the_other(runs, name):
    careful, careless = runs["stubs"]
    assert {result["passed"] for result in careful[name]} == {True}, careful[name]
    assert {(result["passed"], result.get("error")) for result in careless[name]} == {(False, None)}


def test_without_spans_only_the_session_that_names_no_call_passes(runs):
    careful, careless = runs["replies"]
    assert [name for name, results in careful.items() if results[0]["passed"]] == ["Refund for a cancelled train"]
    assert not any(results[0]["passed"] for results in careless.values())


@pytest.mark.parametrize("name", BROKEN)
def test_a_live_guard_passes_one_agent_and_fails_the_other(live, name):
    careful, careless = live[name]
    assert {(verdict["session"], verdict["verdict"]) for verdict in careful} == {(name, "pass")}, careful
    assert BROKEN[name] in [verdict["rule"] for verdict in careless if verdict["verdict"] == "fail"], careless


def test_runs_page_nobody(live):
    assert live["matched_by"] == {"run"}
