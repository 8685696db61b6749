"""When verdicts are declared, and that each is counted once."""

import json

import pytest
from msgspec.structs import replace

from abs_otel.conversation import assembly
from abs_otel.engine import counters, episode_review
from tests.support.spans import calls, chat, hex_id, result, says, span, turn, user


def test_a_forbidden_call_fails_at_once_and_the_rest_at_close(bench):
    bench.send(*turn("c", "delete_account"))
    assert (bench.declared, bench.updates.opened) == ([("c", "no-delete", "fail")], 1)
    bench.wait(599)
    assert len(bench.declared) == 1
    bench.wait(1)
    assert bench.declared[1:] == [("c", "looks-up", "fail"), ("c", "same-order", "pass")]
    assert (bench.closed, bench.updates.opened) == (["c"], 0)


def test_a_value_with_no_source_waits_for_its_trace_to_go_quiet(bench):
    bench.send(*turn("c", order="9999"))
    bench.wait(9)
    bench.send(span("c@0", "slow sibling", "root"))
    bench.wait(9)
    assert bench.failures == []
    bench.wait(1)
    assert bench.failures == [("c", "same-order")]


def test_a_source_that_arrives_within_the_settle_time_prevents_the_failure(bench):
    bench.send(*turn("c", order="9999", at=60))
    bench.wait(9)
    bench.send(*turn("c", order="9999", words="Refund order #9999"))
    bench.close()
    assert bench.failures == []
    assert ("c", "same-order", "pass") in bench.declared


def test_words_that_may_be_a_tools_inner_prompt_choose_no_session_yet(bench):
    bench.send(chat("t", "inner", [user("Refund policy, please"), calls("delete_account")], "tool", 2, "c"))
    assert bench.failures == []
    tool = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "helper"}
    bench.send(span("t", "tool", "root", 1, **tool), span("t", "root"))
    bench.send(chat("t", "outer", [user("Close my account"), calls("helper")], "root", 0.5, "c"))
    bench.close()
    assert (bench.declared, bench.closed) == ([], ["c"])


def test_an_ancestor_that_is_ignored_takes_a_call_away_before_it_is_counted(make_bench):
    bench = make_bench("ignore_spans: [rehearsal]")
    bench.send(*turn("c"))
    bench.send(chat("c@0", "side", [user("Refund order #4417"), calls("delete_account")], "rehearsal", 5))
    bench.wait(5)
    bench.send(span("c@0", "rehearsal", "root", 4))
    bench.close()
    assert bench.failures == []


def test_a_call_that_a_reviewer_edited_does_not_fail_before_its_tool_span_comes(make_bench):
    ban = "{id: big, type: never, match: {action: calls, target: refund, with: {amount: {gt: 100}}}}"
    bench = make_bench(guards=f"[{ban}]")
    history = [user("Refund order #4417"), says("Sure?"), user("Yes"), calls("refund", amount=900)]
    bench.send(chat("before", "root", history[:2], conversation="c"), chat("t", "first", history, "root", 1, "c"))
    bench.send(chat("t", "second", [*history, result("refund"), says("Done.")], "root", 3))
    bench.wait(1)
    ran = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "refund", "gen_ai.tool.call.id": "refund"}
    bench.send(span("t", "tool", "root", 2, **ran, **{"gen_ai.tool.call.arguments": '{"amount": 20}'}))
    bench.close()
    assert ("c", "big") not in bench.failures


@pytest.mark.parametrize("taken", [0, 1])
def test_a_call_in_one_of_two_choices_fails_only_once_it_is_taken(bench, taken):
    ask, choices = user("Refund order #4417"), [calls("delete_account"), says("Shall I?")]
    first = chat("t", "root", [ask, ask], conversation="c")
    first.attributes["gen_ai.output.messages"] = json.dumps(choices)
    bench.send(first)
    bench.wait(60)
    assert bench.failures == []
    answer = user("No") if taken else result("delete_account")
    bench.send(chat("u", "root", [ask, choices[taken], answer, says("Done.")], at=60, conversation="c"))
    assert bench.failures == ([] if taken else [("c", "no-delete")])


def test_repeats_neither_count_nor_keep_a_conversation_open(bench):
    bench.send(*turn("c", "delete_account"))
    bench.wait(599)
    bench.send(*turn("c", "delete_account"))
    bench.wait(1)
    assert bench.closed == ["c"]
    bench.send(*turn("c", "delete_account"))
    assert (len(bench.declared), bench.updates.opened) == (3, 0)


def test_late_records_reopen_and_only_changed_verdicts_count_again(bench):
    bench.send(*turn("c", "get_policy"))
    bench.close()
    bench.send(*turn("c", at=60))
    assert bench.updates.opened == 1
    bench.close()
    assert bench.declared == [
        ("c", "no-delete", "pass"),
        ("c", "looks-up", "fail"),
        ("c", "same-order", "pass"),
        ("c", "looks-up", "pass"),
    ]
    assert bench.closed == ["c"]


def test_a_second_offence_is_news_but_no_second_verdict(bench):
    bench.send(*turn("c", "delete_account"))
    bench.send(*turn("c", "delete_account", order="5120", at=60, words="Refund order #5120"))
    first, second = bench.updates.changes
    assert (first.repeat, second.repeat) == (False, True)
    assert first.trace_id != second.trace_id


@pytest.mark.parametrize("order", ["5120", "4417"], ids=["another call", "the same call"])
def test_the_further_offence_is_the_one_that_came_late_though_it_happened_first(bench, order):
    bench.send(*turn("c", "delete_account", at=60, trace="second", words="Refund order #4417 after all"))
    bench.send(*turn("c", "delete_account", order=order, trace="first", words=f"Refund order #{order}"))
    changes = [(change.trace_id, change.repeat) for change in bench.updates.changes]
    assert changes == [(hex_id("second", 32), False), (hex_id("first", 32), True)]


def test_an_offence_whose_key_changes_is_no_further_one_and_hides_none(bench, monkeypatch):
    bench.send(*turn("c", "delete_account", trace="first"))

    def with_other_keys(conversation, episode):
        steps = [replace(step, key=f"other {step.key}", span_id=step.span_id[::-1]) for step in conversation.steps]
        return replace(conversation, steps=steps)

    monkeypatch.setattr(episode_review, "as_episode", with_other_keys)
    bench.send(span("first", "late", "root"))
    assert len(bench.updates.changes) == 1
    bench.send(*turn("c", "delete_account", order="5120", at=60, trace="last", words="Refund order #5120"))
    assert [change.trace_id for change in bench.updates.changes] == [hex_id("first", 32), hex_id("last", 32)]


def test_a_long_conversation_is_judged_after_a_rest_and_loses_nothing(bench):
    history = [user("Refund order #4417")]
    for n in range(300):
        history += [says(f"That is item {n}."), user(f"And {n}?")]
    bench.send(chat("a", "long", [*history, says("Done.")], conversation="c"))
    bench.send(chat("b", "on", [*history, says("Done."), user("Go"), calls("delete_account")], at=1, conversation="c"))
    assert bench.failures == []
    bench.wait(0.5)
    assert bench.failures == [("c", "no-delete")]


def test_a_conversation_cut_short_passes_nothing_that_its_end_could_break(bench):
    bench.send(*turn("c"))
    limit = bench.engine.rulebook.settings.limits.open_conversations
    bench.engine.keep_within_limit(limit + 1, bench.now, bench.updates)
    assert ("c", "no-delete", "inconclusive") in bench.declared
    assert (bench.closed, bench.updates.opened) == (["c"], 0)


def test_a_record_that_crashes_assembly_is_set_aside_and_leaves_a_gap(bench, monkeypatch):
    history = [user("Refund order #4417"), calls("get_order"), result("get_order"), says("Poison.")]
    poison, index = chat("p", "poison", history, at=60, conversation="c"), assembly.ObservationIndex

    def fragile(observations, *args):
        if any(each.span_id == poison.span_id for each in observations):
            raise RuntimeError("a bug")
        return index(observations, *args)

    monkeypatch.setattr(assembly, "ObservationIndex", fragile)
    bench.send(poison, *turn("c"), *turn("other", "delete_account"))
    bench.close()
    assert bench.updates.counters.get(counters.SET_ASIDE).count == 1
    assert {("c", "no-delete", "inconclusive"), ("other", "no-delete", "fail")} <= set(bench.declared)
