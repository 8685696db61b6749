"""What is not shown is marked, and no more than that."""

import json

import pytest
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import SpanLimits, TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from abs_otel.conversation import assemble
from abs_otel.dialects import Observer
from abs_otel.spec.settings import MonitorSettings
from abs_otel.telemetry import otlp
from tests.conversation.spans import (
    agent,
    assembled,
    assistant,
    call,
    chat,
    lines,
    log,
    missing,
    result,
    span,
    tool,
    user,
)

ASK, OFFER, YES, DONE = user("Cancel my plan"), assistant("Are you sure?"), user("Yes"), assistant("Cancelled.")
WHOLE = ["user: Cancel my plan", "assistant: Are you sure?", "user: Yes", "assistant: Cancelled."]
REPLIES = {"assistant", "call", "result"}


def test_without_content_tool_spans_still_show_every_call():
    root = agent("clerk", 0, 9)
    conversation = assembled(root, chat(1, parent=root), tool(2, "cancel", parent=root), chat(3, parent=root))
    assert lines(conversation) == ["user: None", "calls cancel", "cancel responds"]
    assert all(step.partial for step in conversation.steps)
    assert missing(conversation) == [("content_off", {"assistant"}, 1, 1), ("content_off", {"assistant"}, 3, 3)]


def test_without_content_or_tool_spans_calls_may_be_missing():
    assert missing(assembled(chat(0))) == [("content_off", REPLIES, 1, 1)]


def test_a_request_for_tools_that_no_span_follows_may_be_a_call():
    root = agent("clerk", 0, 9)
    asked = chat(1, parent=root, attributes={"gen_ai.response.finish_reasons": ["tool_calls"]})
    assert missing(assembled(root, asked)) == [("content_off", REPLIES, 1, 1)]


def test_messages_without_their_text_still_give_calls():
    bare = {"type": "text"}
    reply = assistant({"type": "tool_call", "id": "c", "name": "cancel"})
    history = [user(bare), reply, result("c", None), assistant(bare), user(bare)]
    chats = [chat(0, history[:1], reply), chat(1, history[:3], history[3]), chat(9, history, assistant(bare), trace=2)]
    conversation = assembled(*chats)
    assert lines(conversation) == [
        "user: None",
        "calls cancel",
        "cancel responds",
        "assistant: None",
        "user: None",
        "assistant: None",
    ]
    assert all(step.partial for step in conversation.steps)
    assert not any("call" in gap.missing for gap in conversation.gaps)


def test_a_span_whose_log_is_late_is_a_gap_until_a_later_history_shows_it():
    first, late = chat(0, [ASK], OFFER), chat(9, trace=2)
    waiting = assembled(first, late)
    assert lines(waiting) == [*WHOLE[:2], "user: None"]
    assert missing(waiting) == [("content_off", REPLIES, 3, 3)]
    healed = assembled(first, late, chat(20, [ASK, OFFER, YES, DONE, user("Thanks")], assistant("Bye."), trace=3))
    assert lines(healed) == [*WHOLE, "user: Thanks", "assistant: Bye."]
    assert not healed.gaps


def test_a_log_before_its_span_is_not_rooted():
    host = chat(0)
    content = {"gen_ai.input.messages": [ASK], "gen_ai.output.messages": [OFFER]}
    details = log(host, "gen_ai.client.inference.operation.details", 0.4, attributes=content)
    assert [step.rooted for step in assembled(details).steps] == [False, False]
    assert [step.rooted for step in assembled(details, host).steps] == [True, True]


def test_redacted_text_is_a_partial_step():
    conversation = assembled(chat(0, [user("__REDACTED__")], OFFER))
    assert [(step.content, step.partial) for step in conversation.steps] == [(None, True), ("Are you sure?", False)]
    assert [(gap.kind, gap.missing, gap.start, gap.end) for gap in conversation.gaps] == [("redacted", set(), 0, 1)]


def test_a_reply_cut_at_any_length_is_marked_and_names_no_wrong_tool():
    whole = json.dumps([assistant("Passing you on.", call("transfer_to_retention", "h", why="leaving"))])
    for length in range(1, len(whole)):
        conversation = assembled(chat(0, [ASK], attributes={"gen_ai.output.messages": whole[:length]}))
        assert [kinds for kind, kinds, _, _ in missing(conversation) if kind == "cut"] == [REPLIES]
        for step in conversation.steps[1:]:
            assert step.target == "retention" or step.partial or step.content == "Passing you on."
            assert step.target in (None, "retention")


def test_a_history_cut_at_any_length_repeats_nothing():
    reply = assistant(call("find", "f", plan="gold"))
    history = [ASK, reply, result("f", {"plan": "gold"}), OFFER, YES]
    earlier, whole = [chat(0, [ASK], reply), chat(1, history[:3], OFFER)], json.dumps(history)
    for length in range(1, len(whole)):
        steps = assembled(
            *earlier, chat(9, None, DONE, trace=2, attributes={"gen_ai.input.messages": whole[:length]})
        ).steps
        assert [step.actor for step in steps] == ["user", "assistant", "tool", "assistant", "user", "assistant"], length
        assert [step.partial for step in steps] == [False] * 4 + [True, False] or steps[4].content == "Yes", length


def test_cut_arguments_are_taken_from_the_tool_span():
    request = chat(0, [ASK], assistant(call("cancel", "c") | {"arguments": '{"plan": "go'}))
    assert assembled(request).steps[1].partial
    step = assembled(request, tool(1, "cancel", "c", {"plan": "gold"})).steps[1]
    assert (step.arguments, step.partial) == ({"plan": "gold"}, False)


def long_conversation(turns, backwards=False, whole_values=False, **limits):
    """Flattened messages through the real SDK, which keeps 128 attributes: the first or the last, by its version."""
    exporter, provider = InMemorySpanExporter(), TracerProvider(span_limits=SpanLimits(**limits))
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    messages = []
    for turn in range(turns):
        messages += [
            {"role": "user", "content": f"Question {turn}"},
            {"role": "assistant", "content": f"Answer {turn}"},
        ]
        pairs = [("openinference.span.kind", "LLM")]
        for side, shown in (("input", messages[:-1]), ("output", messages[-1:])):
            for at, message in enumerate(shown):
                pairs += [(f"llm.{side}_messages.{at}.message.{key}", text) for key, text in message.items()]
        wholes = [("input.value", json.dumps(messages[:-1])), ("output.value", json.dumps(messages[-1]))] * whole_values
        with provider.get_tracer("test").start_as_current_span("model") as current:
            for key, value in wholes + pairs[:: -1 if backwards else 1] + wholes:
                current.set_attribute(key, value)
    body = encode_spans(exporter.get_finished_spans()).SerializeToString()
    return otlp.decode("traces", body, "protobuf").records, [f"{each['role']}: {each['content']}" for each in messages]


def past_the_limit(head_survives):
    for backwards in (False, True):
        records, truth = long_conversation(40, backwards)
        assert records[-1].dropped
        if ("llm.input_messages.0.message.role" in records[-1].attributes) == head_survives:
            return assembled(*records), truth
    raise AssertionError("both orders lost the same end")


def test_past_the_sdks_attribute_limit_with_the_oldest_messages_lost():
    conversation, truth = past_the_limit(head_survives=False)
    assert lines(conversation) == truth
    # Only the last reply has no later history to vouch for it.
    assert missing(conversation) == [("dropped_attributes", REPLIES, 79, 80)]


def test_past_the_sdks_attribute_limit_with_the_newest_messages_lost():
    conversation, truth = past_the_limit(head_survives=True)
    assert lines(conversation) == truth[:63] + ["user: None"] * 8
    assert missing(conversation) == [("dropped_attributes", REPLIES, at, at) for at in range(63, 72)]


@pytest.mark.parametrize("backwards", [False, True])
def test_past_the_limit_the_whole_request_and_response_make_up_for_it(backwards):
    records, truth = long_conversation(40, backwards, whole_values=True)
    conversation = assembled(*records)
    assert lines(conversation) == truth
    assert not missing(conversation)


def test_plain_text_at_the_sdks_length_limit_is_partial():
    records, _ = long_conversation(1, whole_values=True, max_span_attribute_length=9)
    assert assembled(*records).steps[0].partial


@pytest.mark.parametrize(("state", "sampled"), [("ot=th:c", True), ("a=1,ot=rv:9;p:2", True), ("ot=th:0", False)])
def test_sampling_may_hide_turns_that_no_history_shows(state, sampled):
    chats = [chat(0, [ASK], OFFER, trace_state=state), chat(9, [ASK, OFFER, YES], DONE, trace=2, trace_state=state)]
    assert [(start, end) for _, _, start, end in missing(assembled(*chats))] == [(0, 0), (4, 4)] * sampled
    assert not assembled(chats[0], identified=False).gaps


def test_an_unreadable_record_is_a_gap_where_it_stands():
    observer = Observer(settings := MonitorSettings())
    deep = chat(5, attributes={"gen_ai.input.messages": "[" * 100_000}, trace=2)
    observations = observer.observe([chat(0, [ASK], OFFER), deep, chat(9, [ASK, OFFER, YES], DONE, trace=3)])
    conversation = assemble("c", observations, settings)
    assert observer.unreadable == 1
    assert lines(conversation) == WHOLE
    assert missing(conversation) == [("unreadable", {"user", *REPLIES}, 2, 2)]


def test_the_limit_on_steps():
    conversation = assembled(chat(9, [ASK, OFFER, YES], DONE), limits={"steps": 3})
    assert lines(conversation) == WHOLE[:3]
    assert missing(conversation) == [("limit", {"user", *REPLIES}, 3, 3)]


def test_the_limit_on_nesting():
    conversation = assembled(tool(0, "dig", None, {}, [[[[[[1]]]]]]), limits={"nesting": 4})
    assert (conversation.steps[1].content, conversation.steps[1].partial) == ("[[[[[[1]]]]]]", True)
    assert "limit" in [gap.kind for gap in conversation.gaps]


def test_tools_nested_thousands_deep():
    runs = [tool(0, "level0", length=9000)]
    for level in range(1, 3000):
        runs.append(tool(level, f"level{level}", parent=runs[-1], length=9000 - 2 * level))
    assert len(assembled(*runs).steps) == 6000


def test_what_is_known_beside_the_steps():
    root = span("turn", 0, 9, {"tenant": "acme", "beta": True}, service="gateway")
    root.resource["abs.session"] = "Cancelling"
    clerk = agent("clerk", 1, 8, parent=root)
    asked = chat(2, [ASK], OFFER, tools=["cancel", "transfer_to_retention"], parent=clerk)
    bound = {"Cancelling": {"applies_to": {"attributes": {"tenant": "acme", "beta": True}}}}
    conversation = assembled(root, clerk, asked, sessions=bound)
    assert (conversation.services, conversation.agents) == (["gateway", "shop"], ["clerk"])
    assert conversation.attributes == {"beta": ["true"], "tenant": ["acme"]}
    assert conversation.named_sessions == ["Cancelling"]
    assert conversation.offered_tools == ["cancel", "retention", "transfer_to_retention"]
    assert conversation.conventions == ["OpenTelemetry GenAI"]
    assert (conversation.start, conversation.end) == (root.start, root.end)
