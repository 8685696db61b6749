"""An engine that looks only at what is new declares what one that judges all at each record does, at the same times."""

import json
from random import Random

import msgspec
import pytest

from abs_otel.engine import MemoryArchive, driver, episode_review
from abs_otel.engine.episode_judgement import judge_episode
from abs_otel.engine.observed import Observed
from abs_otel.store import packing
from abs_otel.telemetry import otlp
from tests.conversation.odd_dialogues import OddDialogue, without_content
from tests.conversation.test_incremental import batches
from tests.engine.conftest import IDLE, SETTLE, Bench
from tests.support import traffic
from tests.support.spans import SESSION, calls, chat, project, result, says, span, turn, user

GUARDS = """[
    {id: once, type: count, max: 1, match: {action: calls, target: refund}},
    {id: first, type: precedes, first: {action: calls, target: look_up}, then: {action: calls, target: refund}},
    {id: soon, type: within, max_steps: 3, after: {actor: user}, match: {action: calls}},
    {id: billing, type: never, match: {action: hands_off, target: billing}},
    {id: known, type: require, match: {action: calls, target: refund}, that: "args.order == 1 || calls().size() > 1"},
    {id: either, type: any_of, evaluations: [
        {type: never, match: {action: calls, target: shop_refund}},
        {type: count, max: 1, match: {action: calls, target: look_up}}]}]""".replace("\n", "")


def timeline(bench, arrivals, pause):
    """Each verdict, with the moment at which it was declared."""
    found = []

    def wait(seconds):
        bench.wait(seconds)
        found.extend((bench.now, each.conversation, each.verdict, each.repeat) for each in bench.updates.changes)
        bench.updates.changes.clear()

    for batch in arrivals:
        bench.engine.receive_observed(
            msgspec.msgpack.decode(packing.encode(batch), type=list[type(batch[0])]), bench.now, bench.updates
        )
        wait(0)
        wait(pause)
    for seconds in (SETTLE, 5 * SETTLE, SETTLE, IDLE):
        wait(seconds)
    return sorted(found, key=repr)


def whole_timeline(monkeypatch, bench, arrivals, pause):
    with monkeypatch.context() as patch:
        patch.setattr(driver, "review_at", lambda *_: 0.0)
        patch.setattr(
            driver,
            "review",
            lambda episodes, book: [episode_review.Review(judge_episode(*each, book), True, 0) for each in episodes],
        )
        return timeline(bench, arrivals, pause)


@pytest.mark.parametrize("name", traffic.RECORDINGS)
def test_recordings_in_any_order_and_with_content_in_only_some_turns(monkeypatch, sql_bench, name):
    benches = sql_bench(traffic.SESSIONS, traffic.CONFIG), Bench(MemoryArchive(), traffic.SESSIONS, traffic.CONFIG)
    records = [each for request in traffic.protobuf_requests(name) for each in otlp.decode(*request).records]
    observations, chance = benches[0].engine.observer.observe(records), Random(name)
    blind = {each.trace_id for each in observations if Random(each.trace_id).random() < 0.2}
    shown = [without_content(each) if each.trace_id in blind else each for each in observations]
    arrivals = list(batches(sorted(shown, key=lambda each: each.end), chance))
    pause = chance.choice([0.5, SETTLE + 1])
    assert timeline(benches[0], arrivals, pause) == whole_timeline(monkeypatch, benches[1], arrivals, pause)


def test_odd_dialogues_under_every_kind_of_early_failure(monkeypatch, tmp_path):
    paths = project(tmp_path, guards=GUARDS), tmp_path / "abs.config.yaml"
    paths[1].write_text(paths[1].read_text().replace("{user_says: Refund}", "all"))
    benches, early = [Bench(MemoryArchive(), *paths) for _ in range(2)], set()
    for seed in range(300):
        observations = OddDialogue(chance := Random(seed)).observations
        for each in observations:
            each.trace_id, each.conversation_id = f"{seed} {each.trace_id}", f"c{seed}"
        arrivals, began = list(batches(observations, chance)), benches[0].now
        found = timeline(benches[0], arrivals, SETTLE + 1)
        assert found == whole_timeline(monkeypatch, benches[1], arrivals, SETTLE + 1), seed
        early |= {verdict.rule for at, _, verdict, _ in found if at < began + IDLE}
    assert early == {"once", "first", "soon", "billing", "known", "either"}


@pytest.mark.parametrize("seed", range(40))
def test_observations_come_back_from_storage_as_they_were(seed):
    observations, kept, restored = OddDialogue(chance := Random(seed)).observations, Observed(), Observed()
    for batch in batches(observations, chance):
        restored.restore(packing.decode_observations(packing.encode(kept.remember(batch))))
    assert sorted(map(repr, restored.values())) == sorted(map(repr, kept.values())) == sorted(map(repr, observations))
    assert (restored.size, restored.tools, restored.telling) == (kept.size, kept.tools, kept.telling)


def growing(turns, text=lambda n: f"Order {n} has shipped."):
    history = []
    for n in range(turns):
        history += [user(f"Refund order #4417, part {n}"), says(text(n))]
        yield chat(f"t{n}", "root", history, at=10 * n, conversation="c", **{"gen_ai.system_instructions": "Be kind."})


def test_each_message_is_stored_once(bench):
    stored = b"".join(
        packing.encode(Observed.remember(observed, bench.engine.observer.observe([record])))
        for observed in [Observed()]
        for record in growing(50)
    )
    assert (stored.count(b"Order 7 has shipped."), stored.count(b"part 7"), stored.count(b"Be kind.")) == (1, 1, 1)


def test_only_the_rules_that_can_fail_early_run_while_a_conversation_is_open(bench, monkeypatch):
    judged = []
    monkeypatch.setattr(
        bench.engine.rulebook.guards, "judge", lambda conversation, *_: judged.append(conversation) or []
    )
    for record in growing(20):
        bench.send(record)
        bench.wait(SETTLE + 1)
    assert (judged, bench.archive.episodes(["c"])["c"][0].steps) == ([], 40)
    bench.close()
    assert [len(each.steps) for each in judged] == [40]


def test_a_conversation_that_is_rebuilt_at_each_turn_has_only_that_turn_screened(bench, monkeypatch):
    screened = []
    monkeypatch.setattr(
        bench.engine.rulebook.guards, "fail_early", lambda _, screening: screened.append(screening.since)
    )
    for n in range(4):  # with neither tools nor a history, any of them may be a side call
        bench.send(chat(f"t{n}", "root", [user(f"Refund order #4417, part {n}"), says("No.")], at=n, conversation="c"))
        bench.wait(SETTLE + 1)
    assert screened == [0, 2, 4, 6]


def test_past_its_size_a_conversation_keeps_only_short_texts_and_a_ban_still_fires(make_bench):
    big = "{id: big, type: never, match: {action: calls, target: refund, with: {amount: {gt: 100}}}}"
    bench = make_bench("limits: {conversation_size: 50KB}", guards=f"[{big}]")
    for record in growing(30, lambda n: f"{n} {'and so on ' * 1000}"):
        bench.send(record)
    ran = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "delete_account"}
    bench.send(span("u", "root", at=400, conversation="c", **ran, **{"gen_ai.tool.call.result": "x " * 9000}))
    bench.send(chat("v", "root", [user("More"), calls("refund", amount=900)], at=410, conversation="c"))
    bench.wait(SETTLE)
    assert sorted(bench.failures) == [("c", "big"), ("c", "no-delete")]
    (episode,) = bench.archive.episodes(["c"])["c"]
    assert ("limit" in episode.gaps, bench.archive.observed(episode).size < 80_000) == (True, True)
    bench.close()
    assert ("c", "same-order", "inconclusive") in bench.declared


def test_a_ban_fires_at_any_length_and_no_episode_grows_past_the_limit(make_bench):
    bench = make_bench("limits: {steps: 10}")
    for n in range(40):
        words = "Refund order #4417" if n == 0 else f"And number {n}?"
        bench.send(*turn("c", "delete_account" if n in (4, 39) else "get_order", at=10 * n, words=words))
        bench.wait(SETTLE)
        assert len(bench.failures) == (n >= 4) + (n == 39)
    bench.send(*turn("c", "delete_account", at=40, words="And number 4?"))
    bench.close()
    assert bench.failures == [("c", "no-delete")] * 2
    assert ("c", "no-delete", "pass") not in bench.declared
    assert max(len(each.traces) for each in bench.archive.episodes(["c"])["c"]) == 6


def test_a_large_trace_is_stored_by_what_each_request_adds(sql_bench, tmp_path):
    bench = sql_bench(project(tmp_path, SESSION), tmp_path / "abs.config.yaml")
    first, *rest, root = turn("c", "delete_account", trace="t")
    bench.send(first)
    for start in range(0, 3000, 100):
        bench.send(*(span("t", f"query {n}", "root", 1) for n in range(start, start + 100)))
        if start % 700 == 0:
            bench.archive.forget_cache()
    bench.send(*rest, root)
    bench.wait(60)
    bench.archive.forget_cache()
    trace = bench.archive.traces([root.trace_id])[root.trace_id]
    assert (len(trace.links), trace.is_whole, trace.home, bench.failures) == (3003, True, "c", [("c", "no-delete")])
    rows = bench.archive._db.execute("SELECT length(body) FROM links").fetchall()
    assert sorted(rows)[-2][0] < 100 * 60


def test_where_conversations_come_whole_each_is_judged_once_and_may_still_go_on(bench):
    for n in range(200):
        bench.send(*turn(f"c{n}"))
    bench.send(*turn("whole"), *turn("longer"))
    bench.send(*turn("longer", "delete_account", at=60, words="Refund order #4417, or else"))
    bench.close()
    assert [episode.id for episode, _ in bench.updates.judged].count("whole") == 1
    assert (bench.failures, len(bench.declared)) == ([("longer", "no-delete")], 3 * 202)


def test_a_history_is_read_the_same_whatever_was_read_before(bench):
    messages = [user("Refund order #4417 " * 9), calls("get_order"), result("get_order"), says("Done."), user("Yes")]
    texts = [json.dumps(messages[:n], **style) for style in ({}, {"indent": 1}) for n in (1, 3, 3, 5)]
    texts += [texts[3][:-9], texts[3][:-1] + ', {"role": "user", "parts": [}]', texts[3].replace("4417", "4418", 1)]

    def read(text):
        record = span("t", "s", **{"gen_ai.operation.name": "chat", "gen_ai.input.messages": text})
        return bench.engine.observer.observe([record])[0].facts

    # With a space in front, none is found in the cache.
    assert list(map(read, texts)) == [read(f" {text}") for text in texts]
