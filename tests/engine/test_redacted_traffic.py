"""Rules on redacted traffic say what they would on the real values, or that they cannot tell."""

import json
from collections import Counter

import pytest

from abs_otel.engine import token_values
from abs_otel.model import Conversation, Step
from abs_otel.telemetry.redaction import tokens
from tests.support import traffic
from tests.support.spans import (
    SESSION,
    calls,
    chat,
    invoke,
    outcomes,
    project,
    replay_json,
    result,
    says,
    user,
    write_traces,
)

EVERY_PRESET = "redact: {presets: [email, card, phone, credential]}"
CARD = "4111111111111111"


def judged(folder, messages, config="", guards="[]", session=SESSION):
    sessions = project(folder, session, config, guards=guards)
    traces = write_traces(folder / "t.pb", [chat("t", "root", messages, conversation="c")])
    return replay_json(sessions, traces, "--config-file", folder / "abs.config.yaml")[0]


@pytest.mark.parametrize(
    ("said", "key", "used", "expected"),
    [
        ("4155550134", "phone", "4155550134", "pass"),
        ("4155550134", "phone", 4155550134, "pass"),
        ("4155550134", "phone", "4155550199", "fail"),
        ("302-555-1187", "order_id", "302-555-1187", "pass"),
        ("302-555-1187", "order_id", "3025551187", "pass"),
        ("302-555-1187", "order_id", "302-555-1178", "fail"),
        (CARD, "order_id", CARD, "pass"),
        ("hunter2x", "password", "hunter2x", "pass"),
    ],
)
def test_a_value_that_is_replaced_in_only_one_place_is_still_the_same(tmp_path, said, key, used, expected):
    messages = [user(f"Refund this, please: {said}"), calls("get_order", **{key: used})]
    found = judged(tmp_path, messages, EVERY_PRESET, session=SESSION.replace("order_id", key))
    assert outcomes(found)["same-order"] == expected
    assert any("tokens" in step for step in found["steps"])


@pytest.mark.parametrize(
    ("wanted", "expected"),
    [
        (f'"{CARD}"', "fail"),
        (CARD, "fail"),
        ('{in: ["4242424242424242"]}', "pass"),
        (r'{regex: "^\\d{16}$"}', "fail"),
        ('{regex: "^4111"}', "inconclusive"),
    ],
)
def test_by_default_a_card_is_a_token_and_a_ban_that_names_it_fires(tmp_path, wanted, expected):
    ban = f"[{{id: ban, type: never, match: {{action: calls, target: charge, with: {{card: {wanted}}}}}}}]"
    found = judged(tmp_path, [user("Refund me"), calls("charge", card=CARD)], guards=ban)
    assert outcomes(found)["ban"] == expected
    assert found["steps"][1]["tokens"] == [found["steps"][1]["with"]["card"]]
    assert CARD not in json.dumps(found)
    flags = "--config-file", tmp_path / "abs.config.yaml", "--conversation", "c"
    assert '"card":"<token ' in invoke("replay", tmp_path / "refund.abs.yaml", tmp_path / "t.pb", *flags).output


@pytest.mark.parametrize(
    ("that", "expected"),
    [
        ("args.email == latest({'id': 1}).email && said('user').exists(t, t.contains(args.email))", "pass"),
        ("args.email != '' && said('user')[0].startsWith('Refund')", "pass"),
        ("args.email != 'boss@shop.example'", "fail"),
        ("args.email in ['ann@shop.example']", "fail"),
        ("seen({'email': 'boss@shop.example'})", "pass"),
        ("!said('user')[0].contains('@rival.example')", "inconclusive"),
        ("args.card.endsWith(args.last)", "inconclusive"),
        ("args.email.endsWith('@shop.example')", "inconclusive"),
    ],
)
def test_an_expression_compares_whole_values_and_no_part_of_a_token(tmp_path, that, expected):
    email, act = "boss@shop.example", calls("act", email="boss@shop.example", card=CARD, last="1111")
    messages = [user(f"Refund me, I am {email}"), calls("get"), result("get", {"id": 1, "email": email}), act]
    guard = f'[{{id: it, type: require, match: {{action: calls, target: act}}, that: "{that}"}}]'
    assert outcomes(judged(tmp_path, messages, EVERY_PRESET, guard))["it"] == expected


@pytest.mark.parametrize("token", ["415-000-0000", "499-000-0000"], ids=["fits by chance", "does not fit"])
def test_a_pattern_for_a_part_of_a_hidden_value_decides_nothing(tmp_path, monkeypatch, token):
    monkeypatch.setattr(tokens, "token", lambda key, value: token[-len(value) :])
    rule = "  - {actor: assistant, action: says, evaluations: [{id: area, type: regex, pattern: '415-\\d{3}'}]}\n"
    session = SESSION.replace("evaluations:\n", rule + "evaluations:\n")
    messages = [user("Refund me"), calls("get_order"), result("get_order"), says("Ring 415-555-0134.")]
    for config, expected in (("", "pass"), (EVERY_PRESET, "inconclusive")):
        project(tmp_path, session, config, live="all")
        traces = write_traces(tmp_path / "t.pb", [chat("t", "root", messages, conversation="c")])
        (found,) = replay_json(tmp_path / "refund.abs.yaml", traces, "--config-file", tmp_path / "abs.config.yaml")
        assert outcomes(found)["area"] == expected


@pytest.mark.parametrize("name", traffic.RECORDINGS)
def test_on_recordings_whose_order_numbers_look_personal_no_pass_becomes_a_failure(tmp_path, name):
    """A number is a phone's or a card's in what a user says, and an order's under `order_id`."""
    text = "\n".join(map(json.dumps, traffic.json_requests(name)))
    numbers = {"4417": "302-555-1187", "5120": "4242424242424242", "7730": "415.555.0134", "9036": "020-7946-0018"}
    (file := tmp_path / "t.jsonl").write_text(traffic.NUMBERS.sub(lambda found: numbers.get(found[1], found[1]), text))
    verdicts = []
    for redact in ("redact: {presets: []}", EVERY_PRESET):
        (config := tmp_path / "abs.config.yaml").write_text(f"{traffic.CONFIG.read_text()}  {redact}\n")
        found = replay_json(traffic.SESSIONS, file, "--config-file", config)
        verdicts.append(
            {(each["id"], v["session"], v["rule"]): v["verdict"] for each in found for v in each["verdicts"]}
        )
    changes = Counter((verdict, verdicts[1].get(key)) for key, verdict in verdicts[0].items())
    assert [change for change in changes if change[0] != change[1]] == []


def test_the_search_for_a_clear_twin_reads_a_bounded_part_of_a_huge_conversation(monkeypatch):
    read, candidates = [], token_values._candidates
    monkeypatch.setattr(
        token_values, "_candidates", lambda text, length=1: read.append(len(text)) or candidates(text, length)
    )
    hidden = tokens.phone_token(b"key", "4155550134")
    steps = [Step("tool", "responds", "files", f"{n} 12 34 56 78 90 " * 5000) for n in range(100)]
    conversation = Conversation("c", [*steps, Step("user", "says", None, "It is 415 555 0134")], tokens=[hidden])
    (values := token_values.TokenValues("")).keys = [b"key"]
    assert values.of(conversation, thorough=True) == {hidden: "4155550134"}
    assert sum(read) < 1_000_000
