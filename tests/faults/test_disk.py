"""A disk that is full or failing, and more traffic than the monitor can take."""

import resource
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest

from abs_otel.engine import counters as counters
from abs_otel.service.ingest import Refusal
from tests.faults.bench import bench
from tests.faults.wires import MIB, TRANSPORTS, body_of, export, limited, memory, on_linux
from tests.support.monitor import running_monitor, stored_records, wait_for
from tests.support.spans import outcomes, project, span, turn


@pytest.fixture(scope="module")
def monitor(tmp_path_factory):
    folder = tmp_path_factory.mktemp("disk")
    sessions = project(folder, more_config="limits: {request_size: 8MiB, backlog: 16MiB}")
    with running_monitor(folder, sessions) as monitor:
        yield monitor
        assert "Traceback" not in monitor.log


def bulky(name, size):
    return [*turn(name, "delete_account"), span(name, "upload", image=Random(name).randbytes(size))]


@on_linux
@pytest.mark.parametrize("room", [MIB, 0], ids=["filling up", "failing outright"])
def test_a_bad_disk_refuses_for_now_and_the_monitor_recovers(monitor, room):
    stored, failures = len(stored_records(monitor.data_dir)), monitor.total("abs_verdicts_total")
    taken, refused = [], {}
    # No file can be written past the limit, wherever its end is.
    with limited(monitor, resource.RLIMIT_FSIZE, room + 4096):
        while len(refused) < 6:
            name = f"{room} {len(taken) + len(refused)}"
            answer = export(monitor, TRANSPORTS[len(refused) % 2], body := body_of(bulky(name, 100_000)))
            if answer.status == "ok":
                taken.append(name)
                assert len(taken) < 100
            else:
                assert (answer.status, answer.delay, "the store cannot be written" in answer.message) == ("retry", 2, 1)
                refused[name] = body
        assert bool(taken) == bool(room)
        assert monitor.get("/healthz").is_success
        if not room:
            assert "the store cannot be written" in monitor.get("/readyz").text
        assert monitor.total("abs_verdicts_total") == failures + len(taken)
        assert monitor.total("abs_backlog_bytes") == 0
        assert not any(map(monitor.conversation, refused))
    wait_for(lambda: monitor.get("/readyz").is_success)
    monitor.send(("traces", body) for body in refused.values())
    names = [*taken, *refused]
    assert {outcomes(monitor.conversation(name))["no-delete"] for name in names} == {"fail"}
    assert monitor.total("abs_verdicts_total") == failures + len(names)
    records = stored_records(monitor.data_dir)
    assert len(records) == stored + 4 * len(names) == monitor.total("abs_records_received_total")
    assert monitor.total("abs_requests_rejected_total", reason="store") >= 6


@on_linux
@pytest.mark.parametrize("transport", TRANSPORTS)
def test_a_flood_is_taken_in_bounded_memory(monitor, transport):
    padding = body_of([span("flood", "upload", image="x" * 7 * MIB)])
    names, pid = [f"{transport} {n}" for n in range(48)], monitor.process.pid
    received, before = monitor.total("abs_records_received_total"), memory(pid, "VmRSS")

    def send(name):
        def is_taken():
            answer = export(monitor, transport, body)
            assert answer.status == "ok" or (answer.status, answer.delay) == ("retry", 2), answer
            return answer.status == "ok"

        body = body_of(turn(name)) + padding
        wait_for(is_taken, 300)

    with ThreadPoolExecutor(len(names)) as senders:
        list(senders.map(send, names))
    assert memory(pid, "VmHWM") - before < len(names) * len(padding) * 2 / 3
    assert monitor.total("abs_records_received_total") == received + 4 * len(names)
    assert all(map(monitor.conversation, names))


@pytest.mark.parametrize("transport", TRANSPORTS)
@pytest.mark.parametrize(("limit", "value"), [("backlog", "3KB"), ("backlog_wait", "50ms")])
def test_a_monitor_that_is_behind_refuses_for_now_and_stops_its_clock(tmp_path, transport, limit, value):
    with bench(tmp_path, f"limits: {{{limit}: {value}}}", ports=True) as monitor, ThreadPoolExecutor(1) as sender:
        with monitor.paused():
            first = sender.submit(export, monitor, "http", body_of(bulky("first", 3000)))
            wait_for(lambda: monitor.thread.lag() > 0.05)
            answer = export(monitor, transport, body := body_of(turn("second")))
        assert (answer.status, answer.delay, f"(monitor.limits.{limit})" in answer.message) == ("retry", 2, True)
        assert (first.result().status, monitor.conversation("second")) == ("ok", None)
        stopped_at = monitor.clock.now
        wait_for(lambda: export(monitor, transport, body).status == "ok")
        assert (monitor.count(counters.OPEN), monitor.clock.now) == (2, stopped_at)


@pytest.mark.parametrize("error", [sqlite3.DatabaseError("database disk image is malformed"), MemoryError()], ids=repr)
def test_the_machines_fault_is_not_laid_on_a_record(tmp_path, monkeypatch, error):
    def fail(*_):
        raise error

    with bench(tmp_path) as monitor:
        with monkeypatch.context() as patch, pytest.raises(Refusal) as refused:
            patch.setattr(monitor.store.archive, "put_episodes", fail)
            monitor.send(turn("c", "delete_account"))
        assert ("memory" if type(error) is MemoryError else "malformed") in str(refused.value)
        assert (refused.value.reason in ("store", "overloaded"), stored_records(monitor.data_dir)) == (True, [])
        monitor.send(turn("c", "delete_account"))
        assert (monitor.verdicts(), monitor.count(counters.SET_ASIDE)) == ({("no-delete", "fail"): 1}, 0)
