"""Workers on the broker in memory."""

import asyncio
import json
import threading
from contextlib import closing

import pytest

from abs_otel.engine import counters
from abs_otel.kafka.brokers import Brokers
from abs_otel.kafka.follower import Follower
from abs_otel.kafka.shard_archive import ShardArchive
from abs_otel.rules import Answer
from abs_otel.store.reader import Reader
from abs_otel.store.writer import Store
from abs_otel.telemetry import otlp
from tests.faults.wires import body_of
from tests.kafka.memory_broker import IDLE
from tests.support.kafka import declared
from tests.support.monitor import wait_for
from tests.support.spans import SESSION, chat, outcomes, replay_json, says, span, turn, user, write_traces

TRAFFIC = [
    *(turn(f"c{n}", "delete_account" if n % 3 else "get_order", at=n) for n in range(6)),
    *(turn(f"c{n}", order="9999" if n % 2 else "4417", at=20 + n) for n in range(6)),
]
UNANSWERED = [chat("t", "a", [user("Refund #4417"), says("Hm.")], conversation="c")]


def final(group, rule):
    verdicts = ((each["conversation"], v) for each in group.verdict_records() for v in each["verdicts"])
    return {name: verdict["verdict"] for name, verdict in verdicts if verdict["rule"] == rule}


def count(worker, *key):
    return worker.service.counters.get(*key).count


def thrown_out(group):
    """It goes on with its shards, as one does that was frozen."""
    group.broker.members.remove(stale := group.workers[0].member)
    stale.poll = lambda _: None


UPHEAVALS = {
    "none": lambda group: None,
    "a worker dies": lambda group: group.kill(group.workers[0]),
    "a worker joins": lambda group: group.start_worker(),
    "a worker is thrown out": thrown_out,
    "commits are aborted": lambda group: group.broker.faults.extend(["abort"] * 3),
    "commits are not confirmed": lambda group: group.broker.faults.extend(["unknown"] * 3),
}


@pytest.mark.parametrize("upheaval", UPHEAVALS)
def test_each_of_replays_verdicts_is_written_once(in_memory, tmp_path, upheaval):
    group = in_memory(partitions=3)
    group.start_worker(), group.start_worker()
    for number, records in enumerate(TRAFFIC):
        group.send(records)
        group.run(1)
        if number == 4:
            UPHEAVALS[upheaval](group)
    group.run()
    write_traces(path := tmp_path / "traces.json", [record for records in TRAFFIC for record in records])
    replayed = replay_json(group.sessions, path, "--config-file", tmp_path / "abs.config.yaml")
    expected = {(each["id"], "Refund", *outcome): 1 for each in replayed for outcome in outcomes(each).items()}
    assert (declared(group.verdict_records()), len(expected), group.broker.faults) == (expected, 18, [])
    assert count(group.workers[-1], counters.OPEN) == 0


def test_a_verdict_record_has_the_documented_keys(in_memory):
    (group := in_memory()).start_worker()
    group.send(turn("c", "delete_account"))
    group.run(10)
    (record,) = group.verdict_records()
    assert list(record) == ["conversation", "address", "time", "closed", "withdrawn", "verdicts", "steps"]
    own = ["session", "matched_by", "rule", "type", "verdict", "reason", "evidence", "evidence_keys"]
    assert list(record["verdicts"][0]) == [*own, "applied", "would_block", "trace_id", "span_id", "repeat"]


def test_an_outage_closes_nothing(in_memory):
    worker = (group := in_memory()).start_worker()
    group.send(UNANSWERED)
    group.run(5)
    group.broker.is_up = False
    group.run(1.5 * IDLE)
    assert "The broker is down" in worker.trouble()
    group.broker.is_up = True
    group.run(IDLE)
    group.send(turn("c", at=10))
    group.run()
    assert ({key[3] for key in declared(group.verdict_records())}, worker.trouble()) == ({"pass"}, "")


def test_a_worker_that_hangs_stops_the_clock_of_the_others(in_memory):
    group = in_memory()
    group.start_worker(), group.start_worker()
    group.send([record for name in "abcd" for record in turn(name)])
    group.run(10)
    hanging = group.workers.pop()
    group.run()
    assert group.verdict_records() == []
    group.workers.append(hanging)
    group.run()
    assert final(group, "looks-up") == dict.fromkeys("abcd", "pass")


def test_spans_follow_an_outer_id_that_comes_late(in_memory):
    (group := in_memory(partitions=3)).start_worker()
    spans = turn("inner", "delete_account", trace="t")
    (root,) = (each for each in spans if not each.parent_id)
    root.parent_id = (outer := span("t", "outermost", conversation="outer")).span_id
    group.send(spans)
    group.run(15)
    group.send([outer])
    group.run()
    last = {each["conversation"]: (each["withdrawn"], len(each["steps"]) > 0) for each in group.verdict_records()}
    assert last == {"inner": (True, False), "outer": (False, True)}
    assert sum(n for key, n in declared(group.verdict_records()).items() if key[2:] == ("no-delete", "fail")) == 1


@pytest.mark.parametrize("limit", [100, 1])
def test_records_that_are_deleted_unread_are_a_gap(in_memory, limit):
    worker = (
        group := in_memory(f"limits: {{open_conversations: {limit}}}", partitions=1 if limit == 1 else 2)
    ).start_worker()
    group.send(turn("open"))
    group.run(5)
    group.send(turn("open", "delete_account", at=10))
    group.broker.delete_records(group.topics["traces"])
    group.send(turn("same hour", at=20) + turn("hours later", at=7200) * (limit > 1))
    group.run()
    later = {"hours later": "pass"} if limit > 1 else {}
    assert final(group, "no-delete") == {"open": "inconclusive", "same hour": "inconclusive", **later}
    assert (count(worker, "dead_letters", "deleted"), worker.last_loss > 0) == (1, True)
    views = [dict(each.headers())["abs-otel-view"] for each in group.broker.read(group.topics["verdicts"])]
    assert sum(b"missing_records" in view for view in views) == 2


def test_what_cannot_be_used_goes_to_the_dead_letters(in_memory, monkeypatch):
    def buggy(signal, body, *arguments, sound=otlp.decode, **options):
        return 1 / 0 if b"POISON" in body else sound(signal, body, *arguments, **options)

    monkeypatch.setattr(otlp, "decode", buggy)
    (group := in_memory()).start_worker()
    sent = [("traces", b"\xff", b"key"), ("traces", b"POISON", b"key"), ("observations", b"\xff", b"key")]
    for topic, value, key in [*sent, ("traces", body_of(turn("no key")), None)]:
        group.broker.append(group.topics[topic], value, key)
    group.send(turn("after"))
    group.run()
    letters = group.broker.read(group.topics["dead-letters"])
    assert sorted(dict(each.headers())["reason"] for each in letters) == [b"undecodable"] * 3 + [b"unkeyed"]
    assert final(group, "looks-up") == {"after": "pass"}


def test_a_conversation_that_crashes_the_archive_is_set_aside(in_memory, monkeypatch):
    def buggy(self, episode, conversation, sound=ShardArchive.put_transcript):
        return 1 / 0 if "POISON" in repr(conversation) else sound(self, episode, conversation)

    monkeypatch.setattr(ShardArchive, "put_transcript", buggy)
    worker = (group := in_memory(partitions=1)).start_worker()
    group.send(turn("before") + turn("victim", words="Refund POISON") + turn("after", "delete_account"))
    group.run()
    assert final(group, "no-delete") == {"before": "pass", "after": "fail"}
    assert set(declared(group.verdict_records()).values()) == {1}
    assert (count(worker, counters.SET_ASIDE), count(worker, counters.OPEN)) == (2, 0)


@pytest.mark.parametrize(("score", "verdict"), [(0.0, "fail"), (None, "inconclusive")])
def test_a_question_whose_worker_died_is_asked_by_the_next(in_memory, score, verdict):
    asked, may_answer = [], threading.Event()

    def ask(question):
        asked.append(question)
        may_answer.wait()
        return Answer(score, "It is curt.", "" if score is not None else "adapter.error")

    session = SESSION + "  - {id: polite, type: llm_judge, criteria: The agent is polite.}\n"
    group = in_memory("judges: {enabled: true, sample: 1, per_minute: 60000}", session=session, live="all", ask=ask)
    first = group.start_worker()
    group.send(turn("c"))
    group.run()
    wait_for(lambda: asked)
    group.kill(first)
    may_answer.set()
    second = group.start_worker()
    assert wait_for(lambda: group.run(1) or final(group, "polite")) == {"c": verdict}
    assert (len(asked), count(second, counters.JUDGE_ERRORS)) == (2, score is None)


def test_an_open_conversation_meets_reloaded_rules(in_memory):
    worker = (group := in_memory()).start_worker()
    group.send(turn("c"))
    group.run(5)
    group.sessions.write_text(SESSION.replace("no-delete", "renamed"))
    asyncio.run(worker.service.use(group.rulebook(), None))
    group.run()
    assert (final(group, "no-delete"), final(group, "renamed")) == ({}, {"c": "pass"})


def test_the_follower_stores_each_verdict_once_across_a_restart(in_memory, tmp_path):
    worker = (group := in_memory("retention: {age: 36500d}")).start_worker()
    for name, tool in ("good", "get_order"), ("bad", "delete_account"):
        group.send(turn(name, tool))
        group.broker.append(group.topics["verdicts"], json.dumps("a stranger's").encode())
        group.run()
        with closing(Store(tmp_path / "data")) as store:
            follower = Follower(Brokers("memory", None, {}), "group", store, worker.service.status)
            (thread := threading.Thread(target=follower.run)).start()
            expected = count(worker, counters.CLOSED, "true")
            wait_for(lambda: store.counters.get(counters.CLOSED, "true").count >= expected)  # noqa: B023
            follower.stopping.set()
            thread.join()
    totals = [
        {key: each.count for key, each in c.of(counters.VERDICTS)} for c in (store.counters, worker.service.counters)
    ]
    assert totals[0] == totals[1]
    with closing(Reader(tmp_path / "data")) as reader:
        judgement = reader.judgement(reader.episodes("bad")[0].key, worker.service.rulebook)
    assert "fail" in {each.verdict for each in judgement.verdicts}
