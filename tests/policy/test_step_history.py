"""What the names and functions see, with the whole history and with gaps in it."""

import json

import pytest
from msgspec.structs import replace

from abs_otel.model import Step
from tests.policy.steps import call, gap, judged, outcome, result, says, used, user

PENDING, SENT = ({"order": {"id": "7", "status": status}} for status in ("pending", "sent"))
ACT = call("act", id="7")
IS_PENDING, SEEN = "latest({'id': args.id}).status == 'pending'", "seen({'id': args.id})"
FOUND = "calls('find_*').exists(c, c.ok)"
CUT = result("get", {"order": {"id": "7"}}, partial=True)


@pytest.mark.parametrize(
    ("that", "steps", "expected"),
    [
        (IS_PENDING, [*used("get", SENT), *used("undo", PENDING), ACT], "pass"),
        (IS_PENDING, [*used("get", PENDING), *used("send", [SENT]), ACT], "fail"),
        (IS_PENDING, [*used("get", PENDING), call("send"), result("send", SENT, error=True), ACT], "pass"),
        (IS_PENDING, [*used("get", PENDING), ACT, *used("send", SENT)], "pass"),
        (IS_PENDING, [*used("get", {"id": 7, "status": "sent"}), ACT], "fail"),
        (IS_PENDING, [*used("get", {"id": "8", "status": "sent"}), ACT], "not_looked_up"),
        (IS_PENDING, [call("get"), ACT, result("get", PENDING)], "not_looked_up"),
        (SEEN, [call("get"), ACT, result("get", PENDING)], "fail"),
        ("latest('get', {'id': '7'}).status == 'pending'", [*used("get", PENDING), *used("send", SENT), ACT], "pass"),
        ("latest(['a', 'get'], {'id': '7'}) == 'open'", [*used("get", "open", id="7"), ACT], "pass"),
        (SEEN, [*used("get", "open", id="7"), ACT], "fail"),
        (IS_PENDING, [*used("get", PENDING), *used("send", f"Now:\n```json\n{json.dumps(SENT)}\n```"), ACT], "fail"),
        (SEEN, [*used("get", {"body": json.dumps(SENT)}), ACT], "pass"),
        (SEEN, [*used("get", "Order 7 is pending."), ACT], "unclear"),
        (SEEN, [*used("get", {"id": "7", "status": "failed", "error": "disk full"}), ACT], "pass"),
        (IS_PENDING, [*used("get", [PENDING, SENT]), ACT], "unclear"),
        (IS_PENDING, [*used("get", {"query": {"id": "7"}, "data": [SENT]}), ACT], "fail"),
        (IS_PENDING, [*used("get", {"id": "7", "status": "pending", "parts": [SENT]}), ACT], "pass"),
        (IS_PENDING, [*used("get", SENT), call("web_search"), result("web_search", None, partial=True), ACT], "fail"),
        (FOUND, [*used("find_user", "Errors found: 0"), ACT], "pass"),
        (
            "calls().exists(c, c.target in ['wipeAll']) && target.startsWith('a')",
            [call("mcp__it__wipe_all"), ACT],
            "pass",
        ),
        ("confirmed()", [says("Shall I pay Bob?"), user("Yes"), says("Done. Shall I also pay Eve?"), ACT], "fail"),
        ("confirmed()", [user("hi"), ACT], "fail"),
        (FOUND, [*used("crm__find_user", "u1"), ACT], "pass"),
        (FOUND, [*used("find_user", "Error: nobody"), ACT], "fail"),
        (FOUND, [*used("find_user", {"error": "nobody"}), ACT], "fail"),
        ("calls().map(c, [c.target, c.ok, has(c.result)]) == [['a', false, false]]", [call("a"), ACT], "pass"),
        ("size(calls()) == 0", [Step("assistant", "hands_off", "Billing"), user("Hi"), ACT], "pass"),
        ("said('user') == ['a', 'c'] && said('assistant') == ['b']", [user("a"), says("b"), user("c"), ACT], "pass"),
        (
            "reply.text == 'Wait' && size(reply.calls) == 2",
            [says("No"), user("a"), says("Wait"), ACT, call("b")],
            "pass",
        ),
        (
            "confirmed()",
            [user("Cancel it"), says("Shall I cancel order 7?"), user("Yes"), *used("get", 1), ACT],
            "pass",
        ),
        ("confirmed()", [user("Please cancel my order"), says("Shall I cancel order 7?"), ACT], "fail"),
        ("confirmed()", [says("Shall I cancel order 7?"), user("Vielleicht später"), ACT], "unclear"),
        ("confirmed()", [user("Cancel it"), Step("user", "approves", "Cancel", stated=True), ACT], "pass"),
    ],
)
def test_a_guard_sees_what_came_before_its_step(that, steps, expected):
    assert outcome(that, *steps) == expected


def test_tool_errors_says_which_results_failed():
    steps = [*used("find_user", "Errors of Youth, by Ann"), ACT]
    assert outcome(FOUND, *steps, policy={"tool_errors": "^Error:"}) == "pass"
    assert outcome(FOUND, *steps, policy={"tool_errors": "by Ann"}) == "fail"


def test_a_chat_log_has_no_time():
    assert outcome("now > date('2020-01-01')", replace(ACT, time=10**6)) == "gap"


def test_a_result_has_its_calls_arguments_and_a_message_its_text():
    steps = [user("Hi"), *used("get", {"n": 2}, n=1), says("Your PIN is 1234")]
    on_result, on_reply = {"actor": "tool", "action": "responds"}, {"actor": "assistant", "action": "says"}
    assert outcome("ok && target == 'get' && result.n == args.n + 1", *steps, match=on_result) == "pass"
    assert judged("!text.matches('PIN is \\\\d')", *steps, match=on_reply).evidence == (3,)


@pytest.mark.parametrize(("reply", "expected"), [(1, "fail"), (2, "pass")])
def test_a_hand_off_does_not_see_the_results_of_its_own_reply(reply, expected):
    steps = [
        replace(call("get"), reply=1),
        result("get", PENDING),
        Step("assistant", "hands_off", "Human", reply=reply),
    ]
    assert outcome("seen({'id': '7'})", *steps, match={"action": "hands_off"}) == expected


@pytest.mark.parametrize(
    ("that", "steps", "gaps", "expected"),
    [
        (IS_PENDING, [*used("get", PENDING), ACT], [gap(2, missing=["result"])], "gap"),
        (IS_PENDING, [*used("get", SENT), ACT], [gap(2)], "gap"),
        (IS_PENDING, [*used("get", SENT), ACT], [gap(0), gap(3)], "fail"),
        (IS_PENDING, [*used("get", SENT), call("get"), CUT, ACT], [], "gap"),
        (IS_PENDING, [call("get"), CUT, *used("get", SENT), ACT], [], "fail"),
        (IS_PENDING, [*used("get", SENT), replace(ACT, partial=True)], [], "gap"),
        (IS_PENDING, [*used("get", SENT), *used("get", {"id": "***", "status": "pending"}), ACT], [], "gap"),
        (IS_PENDING, [*used("get", PENDING), ACT], [gap(3)], "gap"),
        (SEEN, [ACT], [gap(0, missing=["result"])], "gap"),
        (SEEN, [ACT], [gap(0, missing=["user", "assistant"])], "fail"),
        (SEEN, [call("get"), CUT, ACT], [], "gap"),
        (SEEN, [*used("get", SENT), call("get"), CUT, ACT], [], "pass"),
        (FOUND, [ACT], [gap(0)], "gap"),
        (f"!{FOUND}", [*used("find_user", "u1"), ACT], [gap(0)], "fail"),
        (FOUND, [call("find_user"), user("Go on"), ACT], [gap(1, missing=["result"])], "gap"),
        (FOUND, [*used("use_mcp_tool", "u1", tool_name="find_user", arguments={}), ACT], [], "unclear"),
        ("size(calls().filter(c, true)) > 0", [ACT], [gap(0)], "gap"),
        ("'yes' in said('user')", [user("no"), ACT], [gap(0, missing=["user"])], "gap"),
        ("'yes' in said('user')", [replace(user(None), partial=True), user("yes"), ACT], [], "pass"),
        ("reply.text != ''", [ACT], [gap(0, missing=["assistant"])], "gap"),
        ("confirmed()", [user("Please cancel my order"), ACT], [gap(1, missing=["user"])], "gap"),
        ("confirmed()", [replace(user(None), partial=True), ACT], [], "gap"),
        ("!has(args.force)", [replace(ACT, some_arguments=True)], [], "gap"),
    ],
)
def test_a_gap_decides_nothing_that_it_could_change(that, steps, gaps, expected):
    assert outcome(that, *steps, gaps=gaps) == expected


@pytest.mark.parametrize(("order", "expected"), [(PENDING, "pass"), (SENT, "fail")])
def test_without_an_id_the_history_is_what_came_before(order, expected):
    context = [user("Hi"), call("act", id="1"), result("act", 1), *used("get", order)]
    verdict = judged(IS_PENDING, user("Do it"), ACT, context=context, gaps=[gap(0, kind="earlier_turns")])
    assert (verdict.verdict, verdict.evidence) == (expected, (1,))
