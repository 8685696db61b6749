import time
from random import Random
from types import SimpleNamespace

import pytest

from abs_otel.engine import counters as counters
from abs_otel.spec.settings import MonitorSettings
from abs_otel.store import retention
from abs_otel.store.reader import Reader
from abs_otel.telemetry.records import Log
from tests.faults.bench import bench, replayed
from tests.support.monitor import stored_records, wait_for
from tests.support.spans import chat, hex_id, outcomes, says, span, turn, user

DAY = 86400


def bulky(name, tool="delete_account", at=0):
    return [*turn(name, tool, at=at), span(f"{name}@{at}", "upload", "root", image=Random(name).randbytes(200_000))]


def send_bulky(monitor, names, tool="delete_account"):
    for name in names:
        monitor.send(bulky(name, tool))


def expire(monitor, days_on=0, **settings):
    def work():
        with monitor.paused():
            return retention.expire(monitor.store, MonitorSettings(retention=settings), time.time() + days_on * DAY, 0)

    wait_for(lambda: not work())
    return sum(path.stat().st_size for path in monitor.data_dir.iterdir())


def test_after_seven_days_the_space_is_freed_and_counters_and_open_conversations_stay(tmp_path):
    with bench(tmp_path) as monitor:
        send_bulky(monitor, map(str, range(20)))
        monitor.skip()
        monitor.send(turn("open"))
        counted = monitor.verdicts()
        assert expire(monitor, 6.9) > 4_000_000
        assert monitor.conversation("0")

        assert expire(monitor, 7.1) < 400_000
        assert (monitor.conversation("0"), stored_records(monitor.data_dir)) == (None, turn("open"))
        assert (monitor.verdicts(), monitor.count(counters.OPEN)) == (counted, 1)
        monitor.skip()
        assert set(monitor.outcomes("open").values()) == {"pass"}


def test_past_the_size_the_oldest_go_first(tmp_path):
    with bench(tmp_path) as monitor:
        for name in range(30):
            send_bulky(monitor, [str(name)])
            monitor.skip()
        assert expire(monitor, size="3MB") < 3_000_000
        assert (monitor.conversation("0"), monitor.outcomes("29")["no-delete"]) == (None, "fail")
    kept = sorted(map(int, replayed(tmp_path)))
    assert 5 < len(kept) < 15
    assert kept == list(range(30 - len(kept), 30))


def test_conversations_go_whole_and_failures_last(tmp_path):
    with bench(tmp_path) as monitor:
        # Requests are shared, and each conversation's first turn is in an early one.
        for n in range(0, 20, 2):
            monitor.send(bulky(f"c{n}", "get_order") + bulky(f"c{n + 1}", "get_order" if n else "delete_account"))
        for n in range(20):
            monitor.send([chat(f"bye {n}", "1", [user("Refund done?"), says("It is.")], at=9, conversation=f"c{n}")])
            monitor.skip()
        live = {f"c{n}": monitor.outcomes(f"c{n}") for n in range(20)}
        assert expire(monitor, size="2MB") < 2_100_000
        kept = {name: live[name] for name in live if monitor.conversation(name)}
        assert monitor.count(counters.EXPIRED_EARLY) == 20 - len(kept)
    assert ("c1" in kept, "c0" in kept, "c19" in kept, 5 < len(kept) < 11) == (True, False, True, True)
    assert {name: outcomes(each) for name, each in replayed(tmp_path).items()} == kept


def test_a_conversation_that_is_removed_while_a_replay_reads_it_fails_nothing(tmp_path, monkeypatch):
    with bench(tmp_path) as monitor:
        monitor.send([chat("hello", "1", [user("Refund order #4417"), says("It is done.")], conversation="c")])
        for n in range(20):
            monitor.send(turn(f"other {n}"))
        monitor.send(turn("c", at=10, words="Refund it, I said"))
        monitor.skip()

        def batches(*given, sound=Reader.batches):
            for batch in sound(*given):
                yield batch
                expire(monitor, 8)

        monkeypatch.setattr(Reader, "batches", batches)
        assert outcomes(replayed(tmp_path)["c"])["looks-up"] == "inconclusive"


def test_one_of_two_conversations_in_a_trace_goes_and_the_other_stays(tmp_path):
    good = [chat("t", "a", [user("Refund mine"), says("Shall I?")], "root", 1, "good"), span("t", "root")]
    bad = turn("bad", "delete_account", trace="t", at=5)
    for record in bad[:2]:
        record.attributes["gen_ai.conversation.id"] = "bad"
    with bench(tmp_path) as monitor:
        monitor.send(good + bad[:2])
        monitor.skip()
        with monitor.paused():
            while monitor.count(counters.EXPIRED_EARLY) < 1:
                retention.expire(monitor.store, MonitorSettings(retention={"size": 1}), time.time(), 0)
    assert set(replayed(tmp_path)) == {"bad"}


def test_spans_that_are_no_agents_stay_only_while_an_agents_trace_may_claim_them(tmp_path):
    agents, early = turn("c", trace="t"), span("t", "query", "root", **{"db.system": "x"})
    others = [span("web", "GET"), span("visit", "GET", **{"session.id": "v"})]
    noise = Log("", "", "", 1, "A line of the app's", {}, {})
    with bench(tmp_path) as monitor:
        monitor.send([early, *others, noise])
        monitor.send([*agents, span("more web", "GET")])
        expire(monitor, 0.001)
        assert len(stored_records(monitor.data_dir)) == 8
        expire(monitor, 0.01)
        assert stored_records(monitor.data_dir) == [early, *agents]
        with monitor.paused():
            assert not monitor.store.archive.traces([hex_id("visit", 32)])


@pytest.mark.parametrize(("free", "limit"), [(900, 895), (6, 3)])
def test_by_default_the_store_keeps_within_the_disk(tmp_path, monkeypatch, free, limit):
    with bench(tmp_path) as monitor:
        monkeypatch.setattr(retention.shutil, "disk_usage", lambda _: SimpleNamespace(total=1 << 40, free=free << 30))
        expire(monitor)
        assert round(monitor.store.size_limit / 2**30) == limit


def test_a_running_monitor_expires_by_itself(tmp_path):
    with bench(tmp_path, "retention: {age: 1s}") as monitor:
        monitor.send(turn("c"))
        monitor.skip()
        wait_for(lambda: not (monitor.conversation("c") or stored_records(monitor.data_dir)))
        assert monitor.verdicts()["no-delete", "pass"] == 1
