"""An ID that several users share, a user who comes back, and a turn that outlasts the idle timeout."""

import pytest

from abs_otel.engine import counters
from tests.support.spans import calls, chat, result, says, span, turn, user

GUARDS = """[
    {id: first, type: precedes, first: {action: calls, target: get_order}, then: {action: calls, target: refund}},
    {id: small, type: require, match: {action: calls, target: refund}, that: "args.amount < 100"},
    {id: seen, type: require, match: {action: calls, target: refund}, that: "seen({'id': 1})"}]""".replace("\n", "")
LOOKED_UP = [user("Refund order #4417"), calls("get_order"), result("get_order", {"id": 1}), says("Shall I?")]


def outcomes(bench):
    return {rule: verdict for _, rule, verdict in bench.declared}


def shared(bench):
    return bench.updates.counters.get(counters.SHARED_ID).count


@pytest.mark.parametrize(("id", "goes_on"), [("default", False), ("Default_Session", False), ("shop-7", True)])
def test_under_a_shared_id_only_what_rests_on_one_step_is_decided(make_bench, id, goes_on):
    bench = make_bench(guards=GUARDS)
    bench.send(chat("ann", "1", LOOKED_UP[:2], conversation=id), chat("ann", "2", LOOKED_UP, at=1))
    if goes_on:
        bench.send(chat("ann again", "1", [*LOOKED_UP, user("No"), says("Very well.")], at=10, conversation=id))
    bench.send(chat("bob", "1", [user("Refund mine too"), calls("refund", amount=900)], at=20, conversation=id))
    assert shared(bench) == 1
    bench.close()
    undecided = dict.fromkeys(("first", "seen", "looks-up", "same-order"), "inconclusive")
    assert (outcomes(bench), shared(bench)) == (undecided | {"small": "fail", "no-delete": "pass"}, 1)


def test_turns_that_keep_overlapping_are_several_users(bench):
    for n in range(5):
        bench.send(chat(f"t{n}", "1", [user(f"Refund order #441{n}"), says(f"Done {n}.")], at=n / 20, conversation="c"))
    bench.wait(10)
    assert shared(bench) == 1


@pytest.mark.parametrize("second", ["no history", "another agent", "the same words"])
def test_one_users_turns_are_not_taken_for_several_users(bench, second):
    bench.send(chat("a", "1", LOOKED_UP[:2], conversation="c"), chat("a", "2", LOOKED_UP, at=1))
    if second != "no history":
        bench.send(chat("b", "1", [*LOOKED_UP, user("Yes"), says("Done.")], at=10, conversation="c"))
    words = LOOKED_UP[0] if second == "the same words" else user("Tell the warehouse")
    agent = {"gen_ai.system_instructions": "You run a warehouse."} if second == "another agent" else {}
    bench.send(chat("c", "1", [words, says("Told.")], at=20, conversation="c", **agent))
    bench.close()
    assert (shared(bench), outcomes(bench)["looks-up"]) == (0, "pass")


@pytest.mark.parametrize(("tool", "banned"), [("refund", "pass"), ("delete_account", "fail")])
def test_a_user_who_comes_back_keeps_the_session_and_what_came_before(make_bench, tool, banned):
    bench = make_bench(guards=GUARDS)
    bench.send(chat("a", "1", LOOKED_UP[:2], conversation="c"), chat("a", "2", LOOKED_UP, at=1))
    bench.close()
    bench.updates.changes.clear()
    history = [*LOOKED_UP, user("Yes please"), calls(tool, amount=5, order_id="4417"), result(tool), says("Done.")]
    bench.send(chat("b", "1", history[:-2], at=7200, conversation="c"), chat("b", "2", history, at=7201))
    bench.close()
    passes = dict.fromkeys(("first", "seen", "small", "looks-up", "same-order"), "pass")
    assert outcomes(bench) == passes | {"no-delete": banned}


@pytest.mark.parametrize("stage", ["a tool runs", "an approval is awaited", "the model thinks", "it is over"])
def test_a_turn_that_is_visibly_unfinished_is_no_failure(bench, stage):
    first, second, root = turn("c", "get_policy", trace="t")
    first.attributes["gen_ai.conversation.id"] = "c"
    ran = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "get_policy", "gen_ai.tool.call.result": "ok"}
    more = {"an approval is awaited": [root], "the model thinks": [span("t", "run", "root", 1.5, **ran)]}
    bench.send(first, *(more | {"it is over": [second, root]}).get(stage, []))
    bench.close()
    (verdict,) = (each.verdict for each in bench.updates.changes if each.verdict.rule == "looks-up")
    assert (verdict.verdict, verdict.code) == (
        ("fail", "") if stage == "it is over" else ("inconclusive", "unfinished")
    )
