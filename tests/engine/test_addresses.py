"""An ID's episodes get the same addresses and steps in any order of arrival."""

from itertools import permutations

import pytest

from abs_otel.engine import assemble_all
from abs_otel.engine.archive import episodes_named
from abs_otel.spec import MonitorSettings
from tests.support.spans import calls, chat, hex_id, result, says, span, turn, user

HISTORY = [user("Refund order #4417"), calls("delete_account", order_id="4417"), result("delete_account")]
RESUMED = [says("That is done for you."), user("Refund order #5120"), calls("get_order", order_id="5120")]
TURNS = [
    turn("c", "delete_account", trace="morning"),
    [chat("noon", "a", HISTORY + RESUMED, at=7200, conversation="c")],
    turn("c", trace="evening", at=20_000),
    turn("c", trace="later that evening", at=20_060),
]
MORNING, NOON, EVENING = (f"c~{hex_id(trace, 32)}" for trace in ("morning", "noon", "evening"))


def addresses(bench, name):
    return [episode.address for episode in episodes_named(bench.archive, name)]


@pytest.mark.parametrize("order", list(permutations(range(4))), ids=str)
def test_live_and_stored_episodes_agree_in_any_order(bench, order):
    for n in order:
        bench.send(*TURNS[n])
        bench.close()
    live = {episode.key: conversation for episode, conversation in bench.updates.judged}
    episodes = episodes_named(bench.archive, "c")
    assert [episode.address for episode in episodes] == [MORNING, NOON, EVENING]
    assert [episode.name for episode in episodes] == ["c", NOON, EVENING]
    stored = assemble_all([record for n in order for record in TURNS[n]], MonitorSettings())
    assert [live[episode.key] for episode in episodes] == stored


def test_an_id_that_looks_like_a_later_episode_is_a_conversation_of_its_own(bench):
    bench.send(*TURNS[0], *TURNS[1])
    assert addresses(bench, "c~2") == [NOON]
    bench.send(*turn("c~2", trace="other"))
    assert addresses(bench, "c~2") == [f"c~2~{hex_id('other', 32)}"]
    assert addresses(bench, NOON) == [NOON]


def test_an_id_that_is_anothers_address_has_an_address_of_its_own(bench):
    bench.send(*TURNS[0], *turn(MORNING, trace="other"))
    own = f"{MORNING}~{hex_id('other', 32)}"
    assert (addresses(bench, MORNING), addresses(bench, own)) == ([MORNING], [own])


def test_an_address_outlives_the_arrival_of_an_earlier_turn(bench):
    bench.send(*turn("c", "delete_account", trace="second", at=60))
    (declared,) = bench.updates.changes
    bench.send(*turn("c", trace="morning"))
    assert declared.address != MORNING
    assert addresses(bench, declared.address) == [MORNING]


def test_an_episode_is_the_first_again_when_the_earlier_one_moves_to_another_id(bench):
    bench.send(chat("t", "a", HISTORY[:2], "root", 1, "c"), *TURNS[2])
    bench.send(span("t", "root", conversation="outer"))
    assert [episode.name for episode in episodes_named(bench.archive, "c")] == ["c"]


def test_a_turn_that_joins_the_first_episode_to_one_that_arrived_before_it_leaves_the_first(bench):
    for at in (6000, 0, 3000):
        bench.send(*turn("c", at=at))
    assert [episode.name for episode in episodes_named(bench.archive, "c")] == ["c"]


def test_judges_are_asked_about_the_same_episodes_in_any_order(make_bench, monkeypatch):
    bench = make_bench()
    rulebook, asked = bench.engine.rulebook, []
    bench.engine._judging, rulebook.judged = True, {("Refund", "looks-up")}
    monkeypatch.setattr(rulebook, "is_sampled", asked.append)
    bench.send(*TURNS[2])
    bench.send(*TURNS[0])
    bench.close()
    assert set(asked) == {MORNING, EVENING}
