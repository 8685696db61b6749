"""Workers on a real broker."""

import random
import signal
import time

import pytest
from confluent_kafka.admin import NewTopic
from playwright.sync_api import expect

from tests.faults.bench import with_frames_opened
from tests.faults.wires import body_of
from tests.gate import chats
from tests.gate.test_blocked_counts import TWICE
from tests.support.browser import chromium, tab
from tests.support.kafka import declared, run_to_exit
from tests.support.monitor import wait_for
from tests.support.shop_policy import cancellation, shop_traffic, write_policy
from tests.support.spans import START, calls, chat, hex_id, outcomes, replay_json, says, span, turn, user

pytestmark = pytest.mark.cluster
LAST_FAILURE = "abs_last_failure_timestamp_seconds"
LAST_LOSS = "abs_kafka_last_loss_timestamp_seconds"


def test_a_violation_goes_from_the_span_topic_to_the_metrics_the_web_view_and_replay(deploy):
    group = deploy()
    worker, follower = group.start_worker(), group.start_follower()
    group.send(turn("good") + turn("bad") + turn("bad", "delete_account", at=10))

    # Nothing more is sent, so both close on silent partitions.
    written = group.wait_until_closed(2)
    replayed = replay_json(group.sessions, group.url, "--config-file", group.folder / "abs.config.yaml")
    assert {each["id"]: outcomes(each)["no-delete"] for each in replayed} == {"good": "pass", "bad": "fail"}
    expected = {(each["id"], "Refund", *outcome): 1 for each in replayed for outcome in outcomes(each).items()}
    assert declared(written) == expected

    ((failure, steps),) = [(v, each["steps"]) for each in written for v in each["verdicts"] if v["verdict"] == "fail"]
    assert failure["trace_id"] == hex_id("bad@10", 32)
    assert [steps[index]["target"] for index in failure["evidence"]] == ["delete_account"]
    wait_for(lambda: worker.verdicts().get(("Refund", "no-delete", "pass")))
    assert worker.verdicts()["Refund", "no-delete", "fail"] == 1
    assert (worker.total("abs_kafka_partitions"), worker.total("abs_conversations_open")) == (2, 0)

    wait_for(lambda: outcomes(follower.conversation("bad") or {"verdicts": []}).get("looks-up") == "pass")
    listed = follower.get("/conversations?session=Refund&rule=no-delete&verdict=fail").text
    assert (">bad<" in listed, ">good<" in listed) == (True, False)
    assert "delete_account" in follower.get("/conversations/bad").text
    assert follower.get(f"/traces/{failure['trace_id']}", follow_redirects=True).is_success
    assert "changed since" not in follower.get("/conversations/bad").text
    wait_for(lambda: " of 2 closed conversations" in follower.get("/guard?session=Refund&rule=no-delete").text)
    with chromium() as browser, tab(browser, follower) as page:
        page.goto("/find?id=delete account")
        page.locator(".rows .name").click()
        page.get_by_role("button", name="Handled").click()
        expect(page.locator("#evidence .mark")).to_contain_text("handled")
    assert follower.get("/api/conversations?verdict=fail").json()["conversations"] == []
    assert follower.samples("abs_verdicts_total") == []  # or the dashboards would count each verdict twice
    assert (worker.stop(), follower.stop()) == (0, 0)
    assert "Traceback" not in worker.log + follower.log


def test_a_worker_checks_a_policy_and_counts_what_applied(deploy, tmp_path):
    group, applied = deploy(), "abs_verdicts_applied_total"
    group.sessions = write_policy(tmp_path).parent
    worker, follower = group.start_worker(), group.start_follower()
    group.send(shop_traffic(failing=2, passing=0, idle=3))
    wait_for(lambda: worker.total("abs_verdicts_total", session="Shop") == 5)
    assert [worker.total(applied, session="Shop", verdict=each) for each in ("fail", "pass")] == [2, 0]
    group.send(cancellation("idle0", "pending", at=60))
    wait_for(lambda: worker.total(applied, session="Shop", verdict="pass") == 1)
    assert worker.total("abs_verdicts_total", session="Shop") == 5
    wait_for(lambda: '>2</a> <span class="quiet">of 3<' in follower.get("/").text)


def test_a_worker_counts_blocked_calls_and_its_web_view_lists_them(deploy, tmp_path):
    group = deploy()
    group.sessions = chats.write_policy(tmp_path)
    worker, follower = group.start_worker(), group.start_follower()
    group.send(TWICE)
    wait_for(lambda: 'verdict=blocked&amp;counted=2">2</a>' in follower.get("/").text)
    assert ">c<" in follower.get("/conversations?verdict=blocked").text
    wait_for(lambda: worker.total("abs_blocked_total", rule="small vouchers") == 2)


def test_a_takeover_closes_nothing_early_and_moves_no_counter(deploy):
    group = deploy(idle="8s")
    first = group.start_worker()
    group.send([*turn("old", "delete_account"), chat("t", "a", [user("Refund #4417"), says("Hm.")], conversation="c")])
    wait_for(lambda: first.verdicts().get(("Refund", "no-delete", "fail")))
    failed_at = first.total(LAST_FAILURE)
    first.kill()
    time.sleep(9)  # longer than the idle timeout
    second = group.start_worker()
    assert second.total("abs_conversations_open") == 2
    group.send(turn("c", at=10))

    verdicts = declared(group.wait_until_closed(2))
    assert (verdicts["c", "Refund", "looks-up", "pass"], verdicts["c", "Refund", "looks-up", "fail"]) == (1, 0)
    assert verdicts["old", "Refund", "no-delete", "fail"] == 1
    assert ("Refund", "no-delete", "fail") not in second.verdicts()
    assert second.total(LAST_FAILURE, rule="no-delete") == failed_at


def test_a_backlog_closes_nothing_early(deploy):
    group = deploy(idle="0.5s")
    assert group.start_worker().stop() == 0
    group.send([chat("t", "a", [user("Refund #4417"), says("Hm.")], conversation="c")])
    for number in range(2000):
        group.send([span(f"web {number}", str(each)) for each in range(20)], flush=False)
    group.send(turn("c", at=10))
    group.start_worker()
    assert {key[2:] for key in declared(group.wait_until_closed(1))} == {
        (rule, "pass") for rule in ("no-delete", "looks-up", "same-order")
    }


def test_what_cannot_be_used_goes_to_the_dead_letters_and_stalls_nothing(deploy, broker):
    group = deploy(partitions=2)
    worker = group.start_worker()
    for partition in range(2):
        group.produce("traces", "key", b"\xff not OTLP", partition=partition)
    group.produce("traces", None, body_of(turn("no key")))
    group.send(turn("after"))
    assert {each["conversation"] for each in group.wait_until_closed(1)} == {"after"}
    letters = [(dict(each.headers())["reason"], each.value()) for each in broker.read(f"{group.group}.dead-letters")]
    assert sorted(letters) == [(b"undecodable", b"")] * 2 + [(b"unkeyed", b"")], "a body could hold a card's number"
    assert worker.total("abs_requests_rejected_total") == 3
    assert "partition_traces_by_id" in worker.log


def test_redaction_covers_every_topic_that_workers_write(deploy, broker, tmp_path):
    assert "key_file" in run_to_exit(deploy("redact: {presets: [email]}").worker()).stderr
    (tmp_path / "key").write_text("a secret that every worker shares")
    group = deploy("redact: {presets: [email], key_file: key}")
    group.start_worker()
    group.produce("traces", "key", b"\xff ada@example.com")
    group.send(turn("c", "delete_account", words="Refund order #4417 to ada@example.com"))
    assert "Refund order #4417 to" in group.wait_until_closed(1)[-1]["steps"][0]["content"]
    for role in ("observations", "state", "verdicts", "dead-letters"):
        records = broker.read(f"{group.group}.{role}")
        parts = [part for each in records for part in (each.value(), *dict(each.headers() or ()).values()) if part]
        assert records
        assert b"ada@" not in with_frames_opened(b"".join(parts)), role


def test_sasl_and_tls_settings_pass_through(deploy, broker, tmp_path):
    login = f"security.protocol=SASL_SSL\r\nsasl.mechanism = PLAIN\r\nssl.ca.location={broker.ca_file}\r\n"
    (tmp_path / "kafka.properties").write_text(f"# production\r\n{login}sasl.username=abs", encoding="utf-8-sig")
    group, args = deploy(), ("--brokers", broker.secure_address, "--kafka-config", tmp_path / "kafka.properties")

    refused = run_to_exit(group.worker(*args, env={"ABS_KAFKA_SASL_PASSWORD": "not-the-password"}))
    assert (refused.returncode, "cannot log in to Kafka" in refused.stderr) == (2, True)
    assert "not-the-password" not in refused.stderr

    worker = group.start_worker(*args, env={"ABS_KAFKA_SASL_PASSWORD": broker.password})
    group.send(turn("c"))
    assert declared(group.wait_until_closed(1))["c", "Refund", "looks-up", "pass"] == 1
    assert broker.password not in worker.log


@pytest.mark.parametrize(
    ("made", "message"),
    [
        ({"-spans": (2, {}), "-logs": (3, {})}, "the topics need the same number of partitions"),
        ({".state": (2, {"cleanup.policy": "delete"})}, "set it to compact"),
        ({"-spans": (5, {})}, "--partitions is 2, but the topics have 5"),
    ],
)
def test_topics_that_would_lose_verdicts_are_refused(deploy, broker, made, message):
    group = deploy()
    topics = [NewTopic(group.group + suffix, count, config=config) for suffix, (count, config) in made.items()]
    for creation in broker.admin.create_topics(topics).values():
        creation.result()
    refused = run_to_exit(group.worker())
    assert (refused.returncode, message in refused.stderr, "Traceback" in refused.stderr) == (2, True, False)


def test_replay_reads_a_time_range(deploy):
    group = deploy()
    assert group.start_worker().stop() == 0
    for name, hours in (("early", 0), ("wanted", 5), ("late", 10)):
        at = int(time.time()) - START + (hours - 24) * 3600
        group.send(turn(name, at=at), timestamp=(START + at + 5) * 1000)
    found = replay_json(group.sessions, group.url, "--since", "21h", "--until", "17h")
    assert [each["id"] for each in found] == ["wanted"]


def ago(seconds):
    return int(time.time()) - START - seconds


def final(written):
    return {(each["conversation"], v["rule"]): v["verdict"] for each in written for v in each["verdicts"]}


@pytest.mark.parametrize("how", ["stopped", "frozen"])
def test_records_that_kafka_deletes_unread_are_a_gap(deploy, broker, how):
    group = deploy(idle="6s")
    worker = group.start_worker(env={"ABS_KAFKA_SESSION_TIMEOUT_MS": "45000"})
    group.send(turn("open", at=ago(60)) + turn("banned", "delete_account", at=ago(60)))
    wait_for(lambda: worker.verdicts().get(("Refund", "no-delete", "fail")))
    assert worker.total(LAST_LOSS) == 0
    if how == "stopped":
        assert worker.stop() == 0
    else:
        worker.process.send_signal(signal.SIGSTOP)
        time.sleep(0.5)  # until its last fetch has been answered
    group.send(turn("open", "delete_account", at=ago(40)) + turn("headless", at=ago(40)))
    broker.delete_records(group.topics["traces"])
    group.send([chat("t", "a", [user("Refund #4417"), says("Hm.")], at=ago(20), conversation="headless")])
    group.send(turn("seen", "delete_account", at=ago(20)) + turn("hours later", at=ago(-7200)))
    if how == "stopped":
        worker = group.start_worker()
    else:
        worker.process.send_signal(signal.SIGCONT)

    verdicts = final(group.wait_until_closed(5))
    assert {name: verdict for (name, rule), verdict in verdicts.items() if rule == "no-delete"} == {
        "open": "inconclusive",
        "headless": "inconclusive",
        "banned": "fail",
        "seen": "fail",
        "hours later": "pass",
    }
    assert verdicts["headless", "looks-up"] == "inconclusive"
    assert worker.total("abs_requests_rejected_total", reason="deleted") == 2
    assert worker.total(LAST_LOSS) > time.time() - 120
    assert ("so records are lost" in worker.log, "Traceback" in worker.log) == (True, False)


def test_replay_and_a_new_group_know_that_the_oldest_conversations_may_lack_turns(deploy, broker):
    group = deploy(partitions=1, idle="1s")
    broker.admin.create_topics([NewTopic(group.topics["traces"], 1)])[group.topics["traces"]].result()
    group.send(turn("cut", "delete_account", at=ago(86460)))
    broker.delete_records(group.topics["traces"])
    group.send(turn("cut", at=ago(86400)), timestamp=(START + ago(86395)) * 1000)
    group.send(turn("whole", at=ago(3600)))
    worker, expected = group.start_worker(), {"cut": "inconclusive", "whole": "pass"}
    verdicts = final(group.wait_until_closed(2))
    assert {name: verdicts[name, "no-delete"] for name in expected} == expected
    assert worker.total(LAST_LOSS) == 0
    flags = "--config-file", group.folder / "abs.config.yaml"
    assert {
        each["id"]: outcomes(each)["no-delete"] for each in replay_json(group.sessions, group.url, *flags)
    } == expected


@pytest.mark.parametrize("compression", ["zstd", "none"])
def test_a_worker_keeps_within_small_topics_and_loses_no_call(deploy, broker, compression):
    group, size = deploy(partitions=1), {"max.message.bytes": "100000"}
    configs = {".observations": size, ".verdicts": size, ".state": size | {"cleanup.policy": "compact"}}
    topics = [NewTopic(group.group + suffix, 1, config=config) for suffix, config in configs.items()]
    for creation in broker.admin.create_topics(topics).values():
        creation.result()
    worker = group.start_worker(env={"ABS_KAFKA_COMPRESSION_TYPE": compression})
    chance = random.Random(1)
    texts = [chance.randbytes(30_000).hex() if compression == "zstd" else f"{n} " * 30_000 for n in range(8)]
    # The call is in the largest span, which would be the first to lose its content.
    replies = [*map(says, texts[:-1]), calls("delete_account", note=texts[-1] + "more" * 100)]
    spans = [chat("t", str(n), [user(f"Refund #{n}"), each], "root", n, "c") for n, each in enumerate(replies)]
    group.send([*spans, span("t", "root")])
    assert final(group.wait_until_closed(1, timeout=30))["c", "no-delete"] == "fail"
    assert "too large" not in worker.log


def test_workers_and_their_web_view_name_episodes_as_replay_does_when_the_later_one_comes_first(deploy):
    group = deploy(idle="1s")
    follower = group.start_worker() and group.start_follower()
    group.send(turn("c", "delete_account", at=7200))
    group.wait_until_closed(1)
    group.send(turn("c"))
    replayed = replay_json(group.sessions, group.url, "--config-file", group.folder / "abs.config.yaml")
    assert len(replayed) == 2
    wait_for(lambda: [follower.conversation(each["id"]) for each in replayed] == replayed)
    assert {each["address"] for each in group.verdict_records()} == {each["address"] for each in replayed}
