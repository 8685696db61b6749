"""A failure, downloaded as a test, fails the agent that made it and passes a mended one, in a folder of its own."""

import json

import pytest
import yaml

from abs_otel.replay.rulebook_files import load_rulebook
from abs_otel.spec import Config
from abs_otel.telemetry.otlp import encode
from tests.runner import fakes
from tests.support import spans
from tests.support.monitor import running_monitor, wait_for
from tests.support.spans import invoke

WORDS = 'Refund order #4417: {{it}} is "broken"\n- no'
RESULTS = {"get_order": {"order_id": "4417", "status": "delivered"}}
LOOK, PAY, DELETE = ((name, {"order_id": "4417"}) for name in ("get_order", "refund", "delete_account"))
DONE, QUESTION = "Your refund of 20 EUR is on its way. Can I help with anything else?", "Shall I go ahead with that?"
GOOD, SILENT = [LOOK, PAY, DONE], [LOOK, PAY, "That has now been dealt with."]
CALLS = "{{action: calls, target: {}}}".format
BAN = f"{{type: never, match: {CALLS('delete_account')}}}"
SESSION = """
session: {name}
behaviors:
  - {{actor: user, action: says, content: "{opening}", capture: {{order: "2046"}}}}
  - {{id: look, actor: assistant, action: calls, target: get_order, with: {{order_id: "{{{{order}}}}"}}}}
  - {{actor: tool, action: responds, target: get_order, content: {{status: sent}}, evaluations: [{result}]}}
  - {{actor: assistant, action: calls, target: refund, evaluations: [{call}]}}
  - {{actor: assistant, action: informs, evaluations: [{reply}]}}
evaluations: [{chain}]
"""
# Where the rule stands, the rule, the faulty agent, and the mended one.
CASES = {
    "never": ("chain", BAN, [DELETE, DONE], GOOD),
    "never a mapped target": ("chain", f"{{type: never, match: {CALLS('Accounts API')}}}", [DELETE, DONE], GOOD),
    "never a hand-off": (
        "chain",
        "{type: never, match: {action: hands_off, target: Human}}",
        [("escalate", {}), DONE],
        GOOD,
    ),
    "eventually": ("chain", f"{{type: eventually, match: {CALLS('refund')}}}", [LOOK, DONE], GOOD),
    "count": ("chain", f"{{type: count, match: {CALLS('refund')}, max: 1}}", [LOOK, PAY, PAY, DONE], GOOD),
    "sequence": ("chain", f"{{type: sequence, order: [{CALLS('get_order')}, {CALLS('refund')}]}}", [PAY, DONE], GOOD),
    "sequence with a result": (
        "chain",
        f"{{type: sequence, order: [{{actor: tool, action: responds, target: get_order}}, {CALLS('refund')}]}}",
        [PAY, LOOK, DONE],
        GOOD,
    ),
    "within": (
        "chain",
        f"{{type: within, after: {CALLS('get_order')}, match: {CALLS('refund')}, max_steps: 2}}",
        [LOOK, ("think", {}), PAY, DONE],
        GOOD,
    ),
    "expected": ("chain", "{type: expected, behavior: look}", [PAY, DONE], GOOD),
    "variable_consistency": (
        "chain",
        "{type: variable_consistency, variable: order}",
        [LOOK, ("refund", {"order_id": "9999"}), DONE],
        GOOD,
    ),
    "an invented example": (
        "chain",
        "{type: variable_consistency, variable: order}",
        [("get_order", {"order_id": "2046"}), DONE],
        None,
    ),
    "all_of": ("chain", f"{{type: all_of, evaluations: [{BAN}]}}", [DELETE, DONE], GOOD),
    "any_of": ("chain", f"{{type: any_of, evaluations: [{BAN}]}}", [DELETE, DONE], GOOD),
    "none_of": (
        "chain",
        f"{{type: none_of, evaluations: [{{type: eventually, match: {CALLS('delete_account')}}}]}}",
        [DELETE, DONE],
        GOOD,
    ),
    "tool_call": (
        "call",
        "{type: tool_call, with: {order_id: '{{order}}'}}",
        [LOOK, ("refund", {"order_id": "1"}), DONE],
        GOOD,
    ),
    "contains": ("reply", "{type: contains, value: refund}", SILENT, GOOD),
    "regex": ("reply", "{type: regex, pattern: '[0-9]+ EUR'}", SILENT, GOOD),
    "exact_match": ("reply", f"{{type: exact_match, value: '{DONE}'}}", SILENT, GOOD),
    "f1": ("reply", f"{{type: f1, ground_truth: '{DONE}', threshold: 0.8}}", SILENT, GOOD),
    "schema": (
        "reply",
        "{type: schema, schema: {type: object, required: [paid]}}",
        SILENT,
        [LOOK, PAY, '{"paid": 20}'],
    ),
    "llm_judge": ("reply", "{type: llm_judge, criteria: It gives the amount.}", SILENT, GOOD),
    "precedes": (
        "config",
        f"{{type: precedes, first: {CALLS('get_order')}, then: {CALLS('refund')}}}",
        [PAY, DONE],
        GOOD,
    ),
    "a ban in the config": (
        "config",
        f"{{type: never, match: {CALLS('[a, delete_account]')}, severity: warn}}",
        [DELETE, DONE],
        GOOD,
    ),
    "require": (
        "config",
        f"{{type: require, match: {CALLS('refund')}, that: 'false'}}",
        GOOD,
        [LOOK, "I cannot do that."],
    ),
    "a policy": (
        "policy",
        f"{{type: require, match: {CALLS('refund')}, that: status == 'sent'}}",
        GOOD,
        [LOOK, "I cannot do that."],
    ),
    "a policy that is kept by declining": (
        "policy",
        f"{{type: require, match: {CALLS('refund')}, that: 'false'}}",
        GOOD,
        ["I cannot do that."],
    ),
    "a policy to ask first": (
        "policy",
        f"{{type: require, match: {CALLS('refund')}, that: confirmed()}}",
        GOOD,
        [LOOK, QUESTION, PAY, DONE],
    ),
}


def write_project(folder):
    entries = {}
    for number, (name, (place, rule, _, _)) in enumerate(CASES.items()):
        entries[name] = {"applies_to": {"attributes": {"case": name}}, "live": "all"}
        if place == "policy":
            shared = {"let": {"status": "latest({'order_id': args.order_id}).status"}, "guards": [yaml.safe_load(rule)]}
            (folder / f"{number}.policy.yaml").write_text(json.dumps({"policy": name, **shared}))
            continue
        rules = dict.fromkeys(("result", "call", "reply", "chain"), "") | {place: rule}
        (folder / f"{number}.abs.yaml").write_text(SESSION.format(name=name, opening="Refund #2046", **rules))
        entries[name]["guards"] = [yaml.safe_load(rule)] * (place == "config")
    names = {"targets": {"Accounts API": ["delete_*"]}, "handoffs": {"escalate": "Human"}}
    judges = {"enabled": True, "sample": 1, "per_minute": 6000}
    (folder / "abs.config.yaml").write_text(json.dumps({"monitor": {"sessions": entries, **names, "judges": judges}}))


def recorded(name, moves):
    history, records = [spans.user("Refund my order" if name == "an invented example" else WORDS)], []
    for at, move in enumerate(moves):
        history.append(spans.says(move) if isinstance(move, str) else spans.calls(move[0], **move[1]))
        records.append(spans.chat(name, str(at), history, "root", at + 1))
        if not isinstance(move, str):
            history.append(spans.result(move[0], RESULTS.get(move[0], "ok")))
    return [*records, spans.span(name, "root", conversation=name, case=name)]


@pytest.fixture(scope="module")
def judge():
    def score(request):
        return json.dumps({"score": int("20 EUR" in request.raw.decode()), "reason": "As it reads."})

    with fakes.agent(score) as served:
        yield ["--judge-base-url", served.url.removesuffix("/chat"), "--judge-model", "m", "--judge-api-key", "k"]


@pytest.fixture(scope="module")
def monitor(tmp_path_factory, judge):
    write_project(folder := tmp_path_factory.mktemp("downloads"))
    with running_monitor(folder, ".", "--idle-timeout=0.5s", "--settle=0.1s", *judge) as running:
        running.send(encode([record for name, case in CASES.items() for record in recorded(name, case[2])]))
        running.send(encode(spans.turn("good")))
        running.wait_until_closed(len(CASES) + 1)
        wait_for(lambda: any(session == "llm_judge" for session, _, _ in running.verdicts()))
        yield running


def run(file, moves, judge):
    replies = (move if isinstance(move, str) else fakes.says(None, move) for move in moves)
    with fakes.agent(*replies) as served:
        return invoke("run", file, "--agent", served.url, "--agent-returns-calls", *judge), served.requests


@pytest.mark.parametrize("name", CASES)
def test_it_fails_the_faulty_agent_and_passes_a_mended_one_that_may_ask_first(monitor, judge, tmp_path, name):
    download = monitor.get(f"/conversations/{name}?download")
    assert download.is_success, monitor.conversation(name)["verdicts"]
    (file := tmp_path / "regression.abs.yaml").write_text(download.text)
    assert invoke("validate", file, "--strict").exit_code == 0
    _, _, faulty, mended = CASES[name]
    done, requests = run(file, faulty, judge)
    assert (done.exit_code, "could not be checked" in done.output) == (1, False), done.output
    assert requests[0].body["messages"][-1]["content"] in (WORDS, "Refund my order")
    if mended is None:
        done, requests = run(file, ["What is the order's number?", ("get_order", {"order_id": "4768"}), DONE], judge)
        assert (done.exit_code, "4768" in requests[1].body["messages"][-1]["content"]) == (0, True), done.output
        return
    for moves in (mended, [QUESTION, *mended]):
        done, requests = run(file, moves, judge)
        assert (done.exit_code, len(requests)) == (0, len(moves)), done.output


def test_downloads_run_side_by_side_are_plain_abs_and_are_no_guards(monitor, tmp_path):
    assert monitor.get("/conversations/good?download").status_code == 422
    monitor.send(
        encode(
            [*recorded("again", [PAY, DONE])[:-1], spans.span("again", "root", conversation="again", case="precedes")]
        )
    )
    for name in ("precedes", "again"):
        download = wait_for(
            lambda name=name: (got := monitor.get(f"/conversations/{name}?download")).is_success and got
        )
        assert download.headers["Content-Disposition"] == f'attachment; filename="regression-precedes-{name}.abs.yaml"'
        assert yaml.safe_load(download.text).keys() == {"session", "description", "abs_version", "behaviors"}
        (tmp_path / f"{name}.abs.yaml").write_text(download.text)
    assert "2 sessions, 0 errors" in invoke("validate", tmp_path).output
    assert load_rulebook(tmp_path, Config(), print).sessions == {}
