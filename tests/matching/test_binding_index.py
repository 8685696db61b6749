import pytest

from abs_otel.embeddings import load_model
from abs_otel.matching import Matcher
from abs_otel.matching.user_messages import any_of_pattern
from abs_otel.model import Step
from tests.matching.build import bound, call, conversation, hands_off, session, user

WORDED = {"Refund": {"user_says": "(?i)refund"}, "Status": {"user_says": r"(?i)\bwhere\b"}}


def match(bindings, seen, **settings):
    found = Matcher([session(name) for name in bindings], bound(bindings, **settings), load_model).match(seen)
    return {each.session: each for each in found}


@pytest.mark.parametrize(
    ("applies_to", "fits", "misses"),
    [
        ({"service": "Shop Bot"}, {"services": ["web", "shop-bot"]}, {"services": ["shop"]}),
        ({"agent": "Refunds Agent"}, {"agents": ["refunds_agent"]}, {"services": ["refunds_agent"]}),
        (
            {"attributes": {"tier": "gold"}},
            {"attributes": {"tier": ["new", "gold"]}},
            {"attributes": {"tier": ["Gold"]}},
        ),
        ({"attributes": {"beta": True}}, {"attributes": {"beta": ["true"]}}, {"attributes": {"beta": ["false"]}}),
        ({"attributes": {"shard": 3}}, {"attributes": {"shard": ["3"]}}, {"attributes": {"zone": ["3"]}}),
        ({"service": "a", "agent": "b"}, {"services": ["a"], "agents": ["b"]}, {"agents": ["b"]}),
        ({"service": "a", "user_says": "Hi"}, {"services": ["a"]}, {"services": ["b"]}),
    ],
)
def test_every_key_must_hold(applies_to, fits, misses):
    assert match({"S": applies_to}, conversation("Hi", **fits))["S"].matched_by == "binding"
    assert not match({"S": applies_to}, conversation("Hi", **misses))


@pytest.mark.parametrize(
    ("selector", "fits", "misses"),
    [
        ({"action": "calls", "target": "Orders API"}, call("orders_list"), hands_off("orders_list")),
        ({"action": "retrieves", "target": "Get Order"}, call("get_order"), call("get_policy")),
        ({"action": "retrieves"}, Step("assistant", "retrieves", stated=True), call("get_order")),
        ({"actor": "human", "action": "approves"}, Step("human", "approves"), Step("user", "approves")),
        ({"target": "pay", "with": {"amount": {"gt": 500}}}, call("pay", amount=501), call("pay", amount=500)),
        ({"target": "pay", "with": {"to": "x"}}, call("pay", to="x"), Step("assistant", "calls", "pay", partial=True)),
    ],
)
def test_a_step_binds_only_when_it_certainly_fits(selector, fits, misses):
    targets = {"Orders API": ["orders_*"]}
    assert match({"S": {"step": selector}}, conversation("Hi", fits), targets=targets)
    assert not match({"S": {"step": selector}}, conversation("Hi", misses), targets=targets)


def test_a_conversation_gets_every_session_once_by_its_surest_way():
    bindings = {"Global": "all", "Shop": {"service": "shop"}, **WORDED}
    found = match(bindings, conversation("A refund, please", services=["shop"], named_sessions=["refund", "Unknown"]))
    assert [(each.session, each.matched_by) for each in found.values()] == [
        ("Global", "binding"),
        ("Shop", "binding"),
        ("Refund", "attribute"),
    ]


def test_any_message_binds():
    assert match(WORDED, conversation("Hello", "I want a refund"))["Refund"].opening == 2
    assert match(WORDED, conversation("Hello", "Are you there?", "I want a refund"))["Refund"].opening == 4


def test_a_click_is_no_message():
    click = Step("user", "selects", "Menu", "refund", stated=True)
    assert list(match(WORDED, conversation(click, click, "Where is it?"))) == ["Status"]


def test_one_opening_that_binds_two_makes_them_rivals():
    found = match({**WORDED, "Global": "all"}, conversation("Where is my refund?"))
    assert {name: each.rivals for name, each in found.items()} == {
        "Refund": ("Status",),
        "Status": ("Refund",),
        "Global": (),
    }


def test_a_new_topic_gets_its_own_session():
    found = match(WORDED, conversation("I want a refund", "And where is my other order?"))
    assert [(each.session, each.opening, each.rivals, each.topic_changed_at) for each in found.values()] == [
        ("Refund", 0, (), 2),
        ("Status", 2, (), None),
    ]


def test_a_message_that_fits_this_session_too_is_no_topic_change():
    seen = conversation("I want a refund", "Yes", "Where will the refund go?", "Where is my parcel?")
    assert match(WORDED, seen)["Refund"].topic_changed_at == 6


def test_another_services_session_changes_no_topic():
    bindings = WORDED | {"Status": {"user_says": "Where", "service": "other"}}
    assert match(bindings, conversation("A refund", "Where?", services=["shop"]))["Refund"].topic_changed_at is None


def test_earlier_turns_open_a_trace_without_an_id():
    found = match(WORDED, conversation("Yes", context=[user("I want a refund")], identified=False))
    assert found["Refund"].opening == -1
    context = [user("I want a refund"), user("Where is my parcel?")]
    assert match(WORDED, conversation("Yes", context=context, identified=False))["Refund"].topic_changed_at == 0


def test_a_new_episode_keeps_the_session_that_its_history_chose():
    assert list(match(WORDED, conversation("Where is it?", context=[user("I want a refund")]))) == ["Refund", "Status"]


def test_each_pattern_keeps_its_own_flags():
    bindings = {"Loose": {"user_says": "(?i)loose"}, "Exact": {"user_says": "^Exact$"}}
    assert list(match(bindings, conversation("LOOSE exact"))) == ["Loose"]


def test_patterns_read_all_of_a_huge_or_broken_message():
    bindings = {"Nested": {"user_says": "(a+)+b$"}, **WORDED}
    assert list(match(bindings, conversation("a" * 200_000 + "\ud83d refund"))) == ["Refund"]


def test_the_right_one_of_500_sessions_is_found():
    bindings = {f"S{n}": {"user_says": rf"(?i)\btopic{n}\b", "service": f"s{n % 7}"} for n in range(500)}
    assert list(match(bindings, conversation("About Topic321, topic322", services=[f"s{321 % 7}"]))) == ["S321"]


def test_bound_sessions_load_no_model():
    matcher = Matcher([session(name) for name in WORDED], bound(WORDED), lambda _: pytest.fail("It loaded a model."))
    assert matcher.match(conversation("Something else", "I want a refund"))


@pytest.mark.parametrize("word", ["refund", "échange", "c++ (beta)", "退款", "a.b|c\\"])
def test_a_suggested_pattern_binds_its_word_and_nothing_else(word):
    bindings = {"S": {"user_says": any_of_pattern([word])}}
    assert match(bindings, conversation(f"Un {word.upper()} svp"))
    assert not match(bindings, conversation("axb c beta prefund"))
