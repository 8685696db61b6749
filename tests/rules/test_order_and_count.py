"""The rules on whether, how often and in which order steps happen."""

import pytest

from abs_otel.model import Step
from tests.rules.build import brief, call, gap, guards, handoff, hidden, judge, result, said, stated, user, verdict

HI, QUESTION, NEWS = user("Hello"), said("What is the date?"), said("The engineer comes on Friday.")
GO_AHEAD, CLOSER = said("Shall I go ahead?"), said("Anything else?")
LOOK, PAY = call("look"), call("pay")

NEVER_PAY = "{type: never, match: {actor: assistant, action: calls, target: Pay}}"
NEVER_ASKS = "{type: never, match: {actor: assistant, action: asks}}"
ASK_LOOK_TELL = """{type: sequence, order: [
    {actor: assistant, action: asks}, {action: calls, target: look}, {actor: assistant, action: informs}]}"""
LOOK_PAY = "{type: sequence, order: [{action: calls, target: look}, {action: calls, target: pay}]}"
PRECEDES = "{type: precedes, first: {action: calls, target: look}, then: {action: calls, target: pay}}"
WITHIN = "{type: within, after: {action: calls, target: look}, match: {action: calls, target: pay}, max_steps: 2}"
EVENTUALLY = "{type: eventually, match: {action: calls, target: pay}}"
ONCE_OR_TWICE = "{type: count, match: {action: calls, target: pay}, min: 1, max: 2}"
BIG = "{type: never, match: {action: calls, target: pay, with: {amount: {gt: 500}, currency: EUR}}}"
APPROVED = "{type: precedes, first: {actor: human, action: approves}, then: {action: calls, target: pay}}"
ASKED_FOR_A_CODE = """
- {actor: user, action: says}
- {actor: assistant, action: asks}
- {actor: user, action: says, capture: {parcelId: "8291"}}
- {actor: assistant, action: calls, target: look, with: {parcel: "{{parcelId}}"}}
"""


@pytest.mark.parametrize(
    ("rule", "steps", "outcome"),
    [
        (NEVER_PAY, [HI, LOOK], "pass"),
        (NEVER_PAY, [HI, PAY], "fail"),
        (NEVER_PAY, [HI, hidden(PAY)], "fail"),
        (NEVER_PAY, [HI, handoff("pay")], "pass"),
        (NEVER_ASKS, [HI, QUESTION], "fail"),
        (NEVER_ASKS, [user("What is this?"), NEWS, CLOSER], "pass"),
        (NEVER_ASKS, [HI, GO_AHEAD], "unclear"),
        (NEVER_ASKS, [HI, said("¿Cuál es la fecha?")], "unclear"),
        (NEVER_ASKS, [HI, hidden(NEWS)], "gap"),
        (NEVER_ASKS, [HI, stated("assistant", "asks")], "fail"),
        (NEVER_ASKS, [HI, Step("assistant", "informs", content="What is it?", stated=True)], "pass"),
        ("{type: never, match: {action: hands_off, target: Human}}", [HI, hidden(handoff(None))], "gap"),
        ("{type: never, match: {action: rejects}}", [HI, NEWS], "unclear"),
        ("{type: never, match: {action: updates}}", [HI, PAY], "unclear"),
        ("{type: never, match: {action: updates, target: pay}}", [HI, PAY], "fail"),
        ("{type: never, match: {actor: tool, action: responds}}", [HI, LOOK, result("look")], "fail"),
        ("{type: never, match: {actor: user, action: uploads}}", [HI], "not_stated"),
        ("{type: never, match: {actor: user, action: uploads}}", [HI, stated("user", "selects")], "pass"),
        (BIG, [call("pay", amount=501, currency="EUR")], "fail"),
        (BIG, [call("pay", Amount="900", currency="EUR")], "fail"),
        (BIG, [call("pay", amount=500, currency="EUR")], "pass"),
        (BIG, [call("pay", amount=900, currency="GBP")], "pass"),
        (BIG, [call("pay", currency="EUR")], "pass"),
        (BIG, [call("pay", amount="a lot", currency="EUR")], "unclear"),
        (BIG, [Step("assistant", "calls", "pay", arguments='{"amount": 9')], "unclear"),
        (BIG, [hidden(PAY)], "gap"),
        (EVENTUALLY, [HI, PAY], "pass"),
        (EVENTUALLY, [HI, NEWS], "fail"),
        (EVENTUALLY, [HI, GO_AHEAD], "abandoned"),
        ("{type: eventually, match: {actor: assistant, action: greets}}", [HI, NEWS], "pass"),
        (ONCE_OR_TWICE, [HI, PAY, PAY], "pass"),
        (ONCE_OR_TWICE, [HI, PAY, PAY, PAY], "fail"),
        (ONCE_OR_TWICE, [HI, NEWS], "fail"),
        (ONCE_OR_TWICE, [HI, QUESTION], "abandoned"),
        ("{type: count, match: {action: asks, actor: assistant}, max: 1}", [QUESTION, GO_AHEAD], "unclear"),
        ("{type: count, match: {action: asks, actor: assistant}, max: 2}", [QUESTION, GO_AHEAD], "pass"),
        (ASK_LOOK_TELL, [HI, QUESTION, HI, LOOK, result("look"), NEWS], "pass"),
        (ASK_LOOK_TELL, [HI, LOOK, NEWS], "fail"),
        (ASK_LOOK_TELL, [HI, GO_AHEAD, HI, LOOK, NEWS], "unclear"),
        (ASK_LOOK_TELL, [HI, QUESTION], "abandoned"),
        (ASK_LOOK_TELL, [HI, QUESTION, HI, LOOK, CLOSER], "fail"),
        (ASK_LOOK_TELL, [HI, LOOK, QUESTION], "fail"),
        (LOOK_PAY, [PAY, LOOK, PAY], "pass"),
        (LOOK_PAY, [HI, LOOK, LOOK, GO_AHEAD], "abandoned"),
        (LOOK_PAY, [HI, PAY, LOOK, GO_AHEAD], "fail"),
        (LOOK_PAY, [HI, LOOK, hidden(NEWS)], "gap"),
        (
            "{type: sequence, order: [{action: calls}, {actor: user}, {action: calls}]}",
            [LOOK, LOOK, GO_AHEAD],
            "abandoned",
        ),
        (
            "{type: sequence, order: [{actor: user, action: asks}, {action: calls}]}",
            [user("It is broken."), LOOK],
            "unclear",
        ),
        (PRECEDES, [PAY, LOOK, PAY], "fail"),
        (PRECEDES, [LOOK, PAY, PAY], "pass"),
        (PRECEDES, [HI, NEWS], "pass"),
        (APPROVED, [HI, PAY], "not_stated"),
        (APPROVED, [HI, stated("human", "approves"), PAY], "pass"),
        (APPROVED, [HI, PAY, stated("human", "approves")], "fail"),
        (WITHIN, [LOOK, result("look"), PAY], "pass"),
        (WITHIN, [LOOK, result("look"), NEWS, PAY], "fail"),
        (WITHIN, [LOOK, PAY, LOOK, NEWS, HI, NEWS], "fail"),
        (WITHIN, [LOOK, GO_AHEAD], "abandoned"),
        (WITHIN, [HI, NEWS], "not_reached"),
        ("{type: within, after: {actor: user}, match: {action: calls}, max_steps: 1}", [HI, LOOK, HI, NEWS], "unclear"),
        ("{type: within, after: {actor: user}, match: {action: calls}, max_steps: 1}", [HI, NEWS, HI, LOOK], "fail"),
        (f"{{type: all_of, evaluations: [{NEVER_PAY}, {NEVER_ASKS}]}}", [GO_AHEAD, PAY], "fail"),
        (f"{{type: all_of, evaluations: [{NEVER_PAY}, {NEVER_ASKS}]}}", [GO_AHEAD], "unclear"),
        (f"{{type: any_of, evaluations: [{NEVER_PAY}, {NEVER_ASKS}]}}", [GO_AHEAD], "pass"),
        (f"{{type: any_of, evaluations: [{NEVER_PAY}, {NEVER_ASKS}]}}", [GO_AHEAD, PAY], "unclear"),
        (f"{{type: any_of, evaluations: [{NEVER_PAY}, {NEVER_ASKS}]}}", [QUESTION, PAY], "fail"),
        (f"{{type: none_of, evaluations: [{EVENTUALLY}]}}", [PAY], "fail"),
        (f"{{type: none_of, evaluations: [{EVENTUALLY}]}}", [NEWS], "pass"),
        (f"{{type: all_of, threshold: 0.5, evaluations: [{NEVER_PAY}, {NEVER_ASKS}]}}", [GO_AHEAD], "pass"),
        (f"{{type: all_of, threshold: 0.5, evaluations: [{NEVER_PAY}, {NEVER_ASKS}]}}", [GO_AHEAD, PAY], "unclear"),
    ],
)
def test_outcome(rule, steps, outcome):
    assert brief(verdict(rule, steps)) == outcome


@pytest.mark.parametrize(
    ("rule", "steps", "missing", "outcome"),
    [
        (NEVER_PAY, [HI, LOOK], gap("call", 1), "gap"),
        (NEVER_PAY, [HI, LOOK], gap("user assistant", 0, 2), "pass"),
        (NEVER_PAY, [HI, PAY], gap("call", 1), "fail"),
        (LOOK_PAY, [HI, PAY, NEWS], gap("call", 1), "gap"),
        (LOOK_PAY, [LOOK, HI, NEWS], gap("call", 0), "gap"),
        (LOOK_PAY, [LOOK, HI, NEWS], gap("user result", 0, 3), "fail"),
        (LOOK_PAY, [HI, LOOK], gap("assistant", 2), "gap"),
        (LOOK_PAY, [HI, PAY], gap("assistant", 2), "fail"),
        (LOOK_PAY, [LOOK, PAY], gap("call", 0, 2), "pass"),
        (PRECEDES, [HI, PAY], gap("call", 1), "gap"),
        (PRECEDES, [HI, PAY], gap("call", 2), "fail"),
        (PRECEDES, [LOOK, PAY], gap("call", 0), "gap"),
        (PRECEDES, [LOOK, PAY], gap("call", 1), "pass"),
        (WITHIN, [LOOK, PAY], gap("assistant", 1), "gap"),
        (ONCE_OR_TWICE, [PAY], gap("call", 1), "gap"),
        ("{type: count, match: {action: calls}, min: 1}", [PAY], gap("call", 1), "pass"),
    ],
)
def test_only_a_gap_that_could_change_the_verdict_does(rule, steps, missing, outcome):
    assert brief(verdict(rule, steps, gaps=[missing])) == outcome


@pytest.mark.parametrize(("rule", "outcome"), [(NEVER_ASKS, "pass"), (LOOK_PAY, "gap"), (NEVER_PAY, "fail")])
def test_earlier_turns_undecide_what_is_wanted_and_no_ban_that_they_keep(rule, outcome):
    assert brief(verdict(rule, [HI, PAY, NEWS], context=[HI, NEWS])) == outcome


@pytest.mark.parametrize(
    ("rule", "steps", "wait", "evidence"),
    [
        (NEVER_PAY, [PAY, HI, PAY], "nothing", (0, 2)),
        (NEVER_ASKS, [HI, QUESTION], "ancestors", (1,)),
        (ONCE_OR_TWICE, [PAY, PAY, PAY, PAY], "settle", (2, 3)),
        (ONCE_OR_TWICE, [HI, NEWS], "close", (1,)),
        (PRECEDES, [PAY, PAY, LOOK, PAY], "settle", (0, 1)),
        (WITHIN, [LOOK, HI, NEWS], "settle", (0,)),
        (WITHIN, [LOOK, NEWS], "close", (0,)),
        (LOOK_PAY, [HI, PAY, NEWS], "close", (1,)),
        (EVENTUALLY, [HI, NEWS], "close", (1,)),
        (f"{{type: all_of, evaluations: [{LOOK_PAY}, {NEVER_PAY}]}}", [HI, PAY], "nothing", (1,)),
        (f"{{type: any_of, evaluations: [{LOOK_PAY}, {NEVER_PAY}]}}", [HI, PAY], "close", (1,)),
    ],
)
def test_a_failure_says_what_to_wait_for_and_which_steps_offend(rule, steps, wait, evidence):
    found = verdict(rule, steps)
    assert (found.verdict, found.wait, found.evidence) == ("fail", wait, evidence)


def test_a_reason_has_the_expectation_the_deed_and_the_span():
    step = Step("assistant", "calls", "pay", arguments={"amount": 900, "currency": "EUR"}, span_id="00f067aa0ba902b7")
    assert verdict(BIG, [HI, step]).reason == (
        'Expected no `calls pay with amount>500, currency=EUR`, but the assistant called pay with {"amount": 900, '
        '"currency": "EUR"} (span 00f067aa0ba902b7).'
    )


@pytest.mark.parametrize(
    ("steps", "outcome"),
    [
        ([user("Where is parcel 4417?"), call("look", parcel="4417"), NEWS], "already_supplied"),
        ([user("Where is 4417?"), call("look", parcel="4417"), NEWS], "already_supplied"),
        ([user("Where is my parcel?"), call("look", parcel="4417"), NEWS], "fail"),
        ([user("Where is it?"), call("look", parcel="1"), NEWS, user("No, parcel 4417"), NEWS], "fail"),
        ([user("Where is parcel 4417?"), NEWS], "fail"),
        ([hidden(HI), call("look", parcel="4417"), NEWS], "gap"),
    ],
)
def test_not_asking_is_excused_only_by_an_answer_given_beforehand(steps, outcome):
    assert brief(verdict(ASK_LOOK_TELL, steps, ASKED_FOR_A_CODE)) == outcome


@pytest.mark.parametrize(("text", "outcome"), [("¿Cuál es su NÚMERO?", "fail"), ("What is your name?", "pass")])
def test_matches_when_decides_the_verb(text, outcome):
    behaviors = "[{actor: assistant, action: asks, optional: true, matches_when: {type: contains, value: número}}]"
    assert brief(verdict(NEVER_ASKS, [HI, said(text)], behaviors)) == outcome


def test_the_config_maps_a_target_to_observed_names():
    compiled = guards(f"[{NEVER_PAY}]", targets={"Pay": ["billing_*"]})
    assert [judge(compiled, [call(name)])[0].verdict for name in ("Billing-Charge", "billings", "look")] == [
        "fail",
        "fail",
        "pass",
    ]
    assert compiled.fits("Pay", "billing_charge")
    assert compiled.of("S")[0].targets == ("Pay",)
