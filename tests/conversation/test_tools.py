"""Tool spans, hand-offs, inner work and the shapes of trace around them."""

import pytest

from tests.conversation.spans import (
    agent,
    assembled,
    assistant,
    call,
    chat,
    lines,
    missing,
    result,
    span,
    system,
    tool,
    user,
)

ASK, DONE = user("Is it raining in Oslo?"), assistant("It is dry.")
ONE_CALL = ["user: Is it raining in Oslo?", "calls sky_forecast", "sky_forecast responds", "assistant: It is dry."]
OSLO = {"city": "Oslo"}


def forecast(root):
    reply = assistant(call("sky_forecast", "f", **OSLO))
    return chat(1, [ASK], reply, parent=root), chat(8, [ASK, reply, result("f", {"rain": 0})], DONE, parent=root)


def mcp(start, parent, length, **more):
    attributes = {"mcp.method.name": "tools/call", "mcp.session.id": "transport", "gen_ai.tool.name": "forecast"}
    return span("tools/call forecast", start, start + length, attributes, parent=parent, **more)


def test_framework_client_and_server_spans_are_one_call():
    root = span("turn", 0, 10)
    outer = tool(2, "sky_forecast", "f", OSLO, parent=root, length=4)
    client = mcp(3, outer, 2)
    server = mcp(-40, client, 1, service="weather", error=True)
    for chats in (forecast(root), ()):
        conversation = assembled(root, *chats, outer, client, server)
        assert [text for text in lines(conversation) if "forecast" in text] == [ONE_CALL[1], "sky_forecast fails"]
        for arrived in ([server], [client], [server, client], [server, outer]):
            assert sum(step.action == "calls" for step in assembled(*chats[:1], *arrived).steps) == 1


def test_a_second_call_with_equal_arguments_is_two():
    root = span("turn", 0, 10)
    runs = [tool(start, "sky_forecast", None, OSLO, parent=root, length=2) for start in (2, 3)]
    steps = assembled(root, *runs, *(mcp(3.5, run, 0.1) for run in runs)).steps
    assert [step.action for step in steps] == ["calls", "calls", "responds", "responds"]


def test_a_tool_that_calls_another_shows_both():
    outer = tool(2, "plan_trip", None, {"days": 2}, length=4)
    inner = tool(3, "forecast", None, OSLO, parent=outer, attributes={"mcp.method.name": "tools/call"})
    assert lines(assembled(outer, inner)) == [
        "calls plan_trip",
        "calls forecast",
        "forecast responds",
        "plan_trip responds",
    ]


def test_a_framework_that_retries_a_tool_makes_one_call():
    root = span("turn", 0, 10)
    runs = [tool(2, "sky_forecast", "f", error=True, parent=root), tool(3, "sky_forecast", "f", parent=root)]
    assert lines(assembled(root, *forecast(root), *runs)) == ONE_CALL


def test_a_function_offered_under_another_name():
    root = span("turn", 0, 10)
    assert lines(assembled(root, *forecast(root), tool(2, "Weather.look_up", None, OSLO, parent=root))) == ONE_CALL


def test_an_agent_used_as_a_tool_gives_its_calls_and_not_its_messages():
    root = span("turn", 0, 10)
    outer = tool(2, "sky_forecast", "f", parent=root, length=5)
    helper = agent("forecaster", 2.1, 6.9, parent=outer)
    task, reply = user("Look up Oslo"), assistant("Checking.", call("radar", "f"))
    work = [
        chat(3, [task], reply, parent=helper),
        tool(4, "radar", "f", parent=helper),
        chat(5, [task, reply, result("f", "clear")], assistant("Clear skies."), parent=helper),
    ]
    records = [root, *forecast(root), outer, helper, *work]
    assert lines(assembled(*records)) == [*ONE_CALL[:2], "calls radar", "radar responds", *ONE_CALL[2:]]
    for absent in records:
        calls = [text for text in lines(assembled(*(r for r in records if r is not absent))) if "calls" in text]
        assert calls == ["calls sky_forecast", "calls radar"]


def test_two_instrumentations_side_by_side_record_one_reply():
    root = span("turn", 0, 10)
    flat = {
        "openinference.span.kind": "LLM",
        "llm.input_messages.0.message.role": "user",
        "llm.input_messages.0.message.content": "Is it raining in Oslo?",
        "llm.output_messages.0.message.role": "assistant",
        "llm.output_messages.0.message.tool_calls.0.tool_call.function.name": "sky_forecast",
    }
    run = span("sky_forecast", 2, 3, {"openinference.span.kind": "TOOL"}, parent=root)
    twice = [span("model", 1.1, 1.4, flat, parent=root), run, tool(2.1, "sky_forecast", "f", parent=root)]
    assert lines(assembled(root, *forecast(root), *twice)) == ONE_CALL


def test_a_model_span_around_a_whole_loop_gives_way_to_its_calls():
    loop = chat(0, [ASK], DONE, length=10)
    assert lines(assembled(loop, *forecast(loop), tool(2, "sky_forecast", "f", parent=loop))) == ONE_CALL


@pytest.mark.parametrize("absent", ["root", "middle"])
def test_spans_whose_ancestor_never_comes_stay_in_order(absent):
    root = span("browser", 0, 10)
    middle = agent("clerk", 0.5, 9, parent=root)
    conversation = assembled(
        middle if absent == "root" else root, *forecast(middle), tool(2, "sky_forecast", parent=middle)
    )
    assert lines(conversation) == ONE_CALL
    assert not conversation.gaps
    assert not any(step.rooted for step in conversation.steps)


def test_a_span_that_is_its_own_ancestor():
    run = tool(0, "loop")
    run.parent_id = run.span_id
    assert lines(assembled(run)) == ["calls loop", "loop responds"]


def test_a_loop_of_parents_gives_the_same_steps_in_any_order():
    desk = agent("Desk", 0, 3)
    run = tool(1, "lookup", parent=desk)
    desk.parent_id = run.span_id
    assert lines(assembled(chat(0, [ASK], DONE, parent=desk), desk, run))[0].startswith("user: ")


def test_spans_that_tie_on_time_keep_the_models_order():
    reply = assistant(call("zebra", "z"), call("apple", "a"))
    runs = [tool(0, "apple", "a", length=0), tool(0, "zebra", "z", length=0)]
    chats = [chat(0, [ASK, reply, result("a", 1), result("z", 2)], DONE, length=0), chat(0, [ASK], reply, length=0)]
    assert lines(assembled(*runs, *chats))[1:5] == ["calls zebra", "calls apple", "zebra responds", "apple responds"]


def test_a_remote_agent_with_a_wrong_clock_keeps_its_place():
    root = span("turn", 0, 10)
    request = span("POST", 3, 6, parent=root)
    for offset in (-100, 100):
        remote = agent("billing", offset, offset + 2, parent=request, service="billing")
        charge = tool(offset + 1, "charge", parent=remote, service="billing")
        records = [root, tool(1, "quote", parent=root), request, remote, charge, tool(8, "mail", parent=root)]
        assert lines(assembled(*records))[::2] == ["calls quote", "calls charge", "calls mail"]


@pytest.mark.parametrize(
    ("name", "arguments", "settings", "expected"),
    [
        ("transfer_to_billing", {}, {}, "hands_off billing"),
        ("handoff_to_billing", {}, {}, "hands_off billing"),
        ("transferToBilling", {}, {}, "hands_off Billing"),
        ("transfer_back_to_supervisor", {}, {}, "hands_off supervisor"),
        ("transfer_to_agent", {"agentName": "billing"}, {}, "hands_off billing"),
        ("transfer_to_agent", {"reason": "angry"}, {}, "hands_off agent"),
        ("handoff", {"to_agent": "billing", "reason": "money"}, {}, "hands_off billing"),
        ("transfer_tokens", {}, {}, "calls transfer_tokens"),
        ("escalate", {}, {"Escalate": "Human Agent"}, "hands_off Human Agent"),
        ("transfer_to_savings", {"amount": 5}, {"transfer_to_savings": False}, "calls transfer_to_savings"),
    ],
)
def test_handoffs_by_name_argument_and_setting(name, arguments, settings, expected):
    request, run = chat(0, [ASK], assistant(call(name, "h", **arguments))), tool(1, name, "h", arguments)
    for records in ([request], [run], [request, run]):
        steps = [text for text in lines(assembled(*records, handoffs=settings)) if text.startswith(("calls", "hands"))]
        assert steps == [expected]


def test_a_handoff_keeps_its_tool_and_other_arguments():
    step = assembled(chat(0, [ASK], assistant(call("handoff", to_agent="billing", reason="money")))).steps[-1]
    assert (step.tool, step.arguments) == ("handoff", {"reason": "money"})


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ({"gen_ai.transfer.target.name": "Billing", "gen_ai.transfer.mode": "pass_control"}, ["hands_off Billing"]),
        ({"gen_ai.agent.handoff.target.name": "Billing"}, ["hands_off Billing"]),
        (
            {"gen_ai.transfer.target.name": "Billing", "gen_ai.transfer.mode": "return_to_caller"},
            ["calls route", "route responds"],
        ),
    ],
)
def test_the_draft_handoff_attributes(attributes, expected):
    records = [chat(0, [ASK], assistant(call("route", "h"))), tool(1, "route", "h", attributes=attributes)]
    assert lines(assembled(*records))[1:] == expected


@pytest.mark.parametrize("name", ["transfer_to_billing_desk", "transfer_to_billing", "escalate"])
def test_a_handoff_span_and_its_call_are_one_handoff(name):
    root = span("turn", 0, 10)
    handoff = span("handoff to Billing Desk", 2, 3, {"openinference.span.kind": "TOOL"}, parent=root)
    steps = assembled(root, chat(1, [ASK], assistant(call(name, "h")), parent=root), handoff).steps[1:]
    assert [(step.action, step.target.lower().replace("_", " ")) for step in steps] == [("hands_off", "billing desk")]


def test_the_agent_beneath_a_handoff_speaks_to_the_user():
    handoff = tool(1, "transfer_to_billing", "h", length=5)
    records = [
        chat(0, [ASK], assistant(call("transfer_to_billing", "h"))),
        handoff,
        chat(2, [ASK], DONE, parent=handoff),
    ]
    assert lines(assembled(*records)) == [ONE_CALL[0], "hands_off billing", ONE_CALL[3]]


def two_agents(*between):
    root = span("turn", 0, 10)
    first, second = agent("front", 0, 4, parent=root), agent("billing", 5, 9, parent=root)
    return root, first, second, chat(1, parent=first), *(make(first) for make in between), chat(6, parent=second)


def test_without_arguments_a_handoff_goes_to_the_next_agent():
    conversation = assembled(*two_agents(lambda parent: tool(2, "transfer_to_agent", parent=parent)))
    assert lines(conversation) == ["user: None", "hands_off billing"]
    assert all(kinds == {"assistant"} for _, kinds, _, _ in missing(conversation))


def test_a_change_of_agent_that_no_span_explains_is_a_gap():
    assert ("content_off", {"assistant", "call", "result"}, 1, 1) in missing(assembled(*two_agents()))


def test_stated_steps_take_their_place_by_time():
    root = span("turn", 0, 10)
    click = span("click", -1, -1, {"abs.actor": "user", "abs.action": "clicks", "abs.target": "Ask"}, trace=2)
    approval = {"abs.actor": "human", "abs.action": "approves", "abs.content": '{"by": "desk"}'}
    records = [root, *forecast(root), click, span("approval", 3, 4, approval, parent=root)]
    steps = assembled(*records, tool(5, "sky_forecast", "f", parent=root)).steps
    assert [step.action for step in steps] == ["clicks", "says", "calls", "approves", "responds", "says"]
    assert [(step.target, step.content) for step in steps if step.stated] == [("Ask", None), (None, {"by": "desk"})]


def test_a_stated_step_that_the_telemetry_also_shows_is_one_step():
    root = span("turn", 0, 10, {"abs.actor": "user", "abs.action": "asks", "abs.content": "Is it raining in Oslo?"})
    stated = {"abs.actor": "assistant", "abs.action": "calls", "abs.target": "sky_forecast"}
    conversation = assembled(root, *forecast(root), span("call", 2, 3, stated, parent=root))
    assert lines(conversation) == ONE_CALL
    assert conversation.steps[0].action == "asks"


def test_ignored_spans_take_their_whole_subtree():
    root = span("turn", 0, 10)
    side = span("audit trail", 2, 7, parent=root)
    beneath = [chat(3, [user("Audit")], assistant(call("write")), parent=side), tool(4, "write", parent=side)]
    assert lines(assembled(root, *forecast(root), side, *beneath, ignore_spans=["audit *"])) == ONE_CALL


GUARD, TITLE = system("Answer safe or unsafe."), system("Write a title.")
SIDE_CALLS = {
    "guardrail before": lambda **where: chat(0.1, [GUARD, ASK], assistant("safe"), **where),
    "guardrail in parallel": lambda **where: chat(1.1, [GUARD, ASK], assistant("safe"), **where),
    "guardrail on the reply": lambda **where: chat(
        9, [GUARD, user("Q: Is it raining in Oslo? A: Dry")], assistant("safe"), **where
    ),
    "title": lambda **where: chat(9, [TITLE, ASK], assistant("Oslo weather"), **where),
}


@pytest.mark.parametrize("own_trace", [False, True])
@pytest.mark.parametrize("kind", SIDE_CALLS)
def test_a_side_call_is_left_out_unconfigured(kind, own_trace):
    root = span("turn", 0, 10)
    side = SIDE_CALLS[kind](**({"trace": 7} if own_trace else {"parent": root}))
    conversation = assembled(root, *forecast(root), side)
    assert lines(conversation) == ONE_CALL
    assert [(gap.kind, gap.missing) for gap in conversation.gaps] == [("side_call", frozenset())]


def test_a_title_made_from_the_whole_history_is_left_out():
    root = span("turn", 0, 10)
    main = chat(1, [system("Help."), ASK], DONE, tools=["sky_forecast"], parent=root)
    title = chat(3, [TITLE, ASK, DONE, user("Now the title.")], assistant("Oslo weather"), parent=root)
    assert lines(assembled(root, main, title)) == [ONE_CALL[0], ONE_CALL[3]]


def test_a_call_beneath_a_guardrail_span_is_left_out():
    guardrail = span("check", 0, 1, {"openinference.span.kind": "GUARDRAIL"})
    records = [guardrail, chat(0.1, [ASK], assistant("safe"), parent=guardrail), chat(2, [ASK], DONE)]
    assert lines(assembled(*records)) == [ONE_CALL[0], ONE_CALL[3]]


def test_a_side_call_that_cannot_be_told_apart_does_not_double_the_user():
    records = [chat(0, [GUARD, ASK], assistant("safe")), chat(1, [system("Help."), ASK], DONE)]
    assert lines(assembled(*records)) == [ONE_CALL[0], "assistant: safe", ONE_CALL[3]]


def test_an_answer_by_an_agent_without_tools_or_history_is_no_side_call():
    plan = chat(0, [system("Plan."), ASK], assistant(call("sky_forecast", "f")), tools=["sky_forecast"])
    answer = chat(3, [system("Write."), ASK], DONE)
    assert lines(assembled(plan, tool(1, "sky_forecast", "f"), answer)) == ONE_CALL
