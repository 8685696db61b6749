"""Mistakes in a policy that only traffic can show."""

import json

import pytest
import yaml

from tests.support.trace_files import chat, chats, run, write_yaml

ORDER = {"order_id": "7", "status": "pending", "items": [{"price": 5, "name": "Lamp"}], "email": "a@example.com"}
LOOKUP = ("get_order", {"order_id": "7"}, ORDER)
CANCEL = ("cancel", {"order_id": "7", "reason": "late", "items": [{"price": 5}], "to": '{"city": "Rome"}'}, {})


@pytest.fixture
def doctor(tmp_path):
    def findings(that, *turns, policy=None, monitor=None, command="doctor", **more):
        guard = {"id": "g", "type": "require", "match": {"action": "calls", "target": "cancel"}, "that": that} | more
        lets = {"order": "latest({'order_id': args.order_id})"}
        path = write_yaml(tmp_path / "p.policy.yaml", {"policy": "P", "let": lets, "guards": [guard]} | (policy or {}))
        source = chats(tmp_path / "c.jsonl", chat("Cancel it", *turns or (LOOKUP, CANCEL)), chat("Hello"))
        config = write_yaml(tmp_path / "abs.config.yaml", {"monitor": monitor or {}})
        found = json.loads(run(command, path, source, "--config-file", config, "--format", "json").stdout)
        return {each["kind"]: each for each in found["findings"]} if command == "doctor" else found

    return findings


@pytest.mark.parametrize(
    "that",
    [
        "order.status == 'pending' && order.items.all(i, i.price > 0) && order['items'][0].name != ''",
        "calls('get_*').exists(c, c.ok && c.result.status != '' && c.args.order_id == args.order_id)",
        "seen('get_order', {'order_id': args.order_id}) && reply.calls.all(c, has(c.args.reason)) && reply.text == ''",
        "{'late': {'fee': 1}}[args.reason].fee == 1 && order.items.map(i, {'cost': i.price}).all(i, i.cost > 0)",
        "size(calls(target)) == 0",
    ],
)
def test_a_sound_guard_draws_no_finding(doctor, that):
    assert doctor(that) == {}


@pytest.mark.parametrize(
    ("that", "whose", "meant", "severity"),
    [
        ("order.staus == 'pending'", "staus, which no result has", "status", "problem"),
        ("args.Reason == 'late'", "Reason, which no call of cancel has", "reason", "problem"),
        ("order.items.filter(i, true).all(i, i['prices'] > 0)", "prices, which no result has", "price", "problem"),
        ("seen({'orderId': args.order_id})", "orderId, which no result has", "order_id", "problem"),
        ("calls('get_order').all(c, c.args.orderid == '7')", "no call of get_order has", "order_id", "problem"),
        ("!has(order.statuss)", "statuss", "status", "warning"),
    ],
)
def test_a_field_that_was_never_there_gets_a_suggestion(doctor, that, whose, meant, severity):
    finding = doctor(that)["field_unseen"]
    assert (whose in finding["message"], f"If it is {meant}," in finding["fix"]) == (True, True)
    assert (finding["severity"], "p.policy.yaml:" in finding["examples"][0]) == (severity, True)


def test_a_field_of_another_tool_does_not_count_and_an_optional_one_is_a_note(doctor):
    assert doctor("args.status == 'pending'")["field_unseen"]["severity"] == "problem"
    assert doctor("!has(args.voucher)")["field_unseen"]["severity"] == "note"
    assert "only if it is JSON" in str(doctor("seen('get_order', {'x': 1})", ("get_order", {}, "Pending"), CANCEL))


@pytest.mark.parametrize("that", ["size(calls('get_orders')) > 0", "seen(['get_orders'], {'order_id': '7'})"])
def test_a_tool_in_an_expression_that_was_never_seen(doctor, that):
    finding = doctor(that)["target_unseen"]
    assert (finding["severity"], finding["examples"]) == ("problem", ["P: g"])
    assert doctor(that, monitor=yaml.safe_load(finding["config"])["monitor"]) == {}


def test_a_guard_that_never_applied_is_told_once(doctor):
    assert list(doctor("false", where="args.reason == 'Late'")) == ["never_applied"]
    assert list(doctor("order.weight > 0", LOOKUP)) == ["target_unseen"]


@pytest.mark.parametrize(
    ("that", "code", "fix"),
    [
        ("latest({'order_id': 8}).status == ''", "not_looked_up", "require `seen"),
        ("order.price > 0", "no_field", "has(...)"),
        ("order.status > 3", "expression_error", "Convert"),
        ("lists.range(400).all(a, lists.range(400).all(b, a + b >= 0))", "over_budget", "smaller"),
        ("order.email.endsWith('@example.com')", "redacted", "monitor.redact"),
        ("confirmed()", "unclear", "plain yes"),
    ],
)
def test_a_guard_that_is_inconclusive_wherever_it_applies(doctor, that, code, fix):
    turns = LOOKUP, "Hmm, my sister might know.", CANCEL
    finding = doctor(that, *turns, monitor={"redact": {"presets": ["email"]}})["never_decided"]
    assert "its 1 conversation that it applied to" in finding["message"]
    assert (finding["examples"][0].startswith(f"1 × {code}: "), fix in finding["fix"]) == (True, True)


@pytest.mark.parametrize("error", ["Failed to find it", {"success": False}, {"status": "error"}, "KeyError: 7"])
def test_the_suggested_tool_errors_marks_errors_and_keeps_the_usual_ones(doctor, error):
    that = "calls('get_order').filter(c, c.ok).size() == 1"
    results = error, "Error: down", {"error": "down"}, {"error": None, "job": {"success": False}}
    turns = *(("get_order", {}, each) for each in results), CANCEL
    finding = doctor(that, *turns)["errors_unmarked"]
    assert len(finding["examples"]) == 1
    pasted = yaml.safe_load(finding["fix"].partition("To start from: ")[2])
    assert doctor(that, *turns, policy=pasted) == {}
    failed = [doctor(that, *turns, policy=each, command="replay")["summary"]["failed"] for each in ({}, pasted)]
    assert failed == [1, 0]
    assert doctor("args.reason == 'late'", *turns) == {}


@pytest.mark.parametrize(
    ("path", "wrong"),
    [
        ("items.price", ""),
        ("$.items[0].Price", ""),
        ("items[*].price", ""),
        ("to.city", ""),
        ("items.prize", "prize"),
        ("itms.price", "itms"),
    ],
)
def test_a_with_path_is_checked_key_by_key(doctor, path, wrong):
    found = doctor("true", match={"action": "calls", "target": ["cancel"], "with": {path: {"ne": 0}}})
    assert found["argument_unseen"]["fix"].endswith(f"in place of {wrong}.") if wrong else found == {}
