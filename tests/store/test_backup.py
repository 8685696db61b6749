import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

from abs_otel.engine import counters
from tests.faults.bench import bench, replayed
from tests.support.monitor import wait_for
from tests.support.spans import calls, chat, invoke, outcomes, says, turn, user

CARD = "4111 1111 1111 1111"


def test_a_backup_under_traffic_is_a_data_dir_as_of_one_moment(tmp_path):
    stop, copy = threading.Event(), tmp_path / "restored" / "data"
    opening = [user(f"Refund order #4417 to {CARD}"), says("One moment.")]
    with bench(tmp_path) as monitor, ThreadPoolExecutor(1) as sender:
        monitor.send([chat("t", "1", opening, conversation="open")])
        token = monitor.conversation("open")["steps"][0]["tokens"]
        names = itertools.takewhile(lambda _: not stop.is_set(), itertools.count())
        sending = sender.submit(lambda: [monitor.send(turn(f"c{n}", "delete_account")) for n in names])
        wait_for(lambda: monitor.count(counters.OPEN) > 20)
        done = invoke("backup", monitor.data_dir, copy)
        stop.set()
        sending.result()
    assert (done.exit_code, sorted(path.name for path in copy.iterdir())) == (0, ["redaction.key", "store.sqlite"])
    assert {path.stat().st_mode & 0o077 for path in (copy, *copy.iterdir())} == {0}
    conversations = replayed(tmp_path, copy)
    assert set(outcomes(conversations["open"]).values()) == {"pending"}
    with bench(copy.parent) as monitor:
        assert monitor.verdicts()["no-delete", "fail"] == monitor.count(counters.OPEN) - 1 == len(conversations) - 1
        monitor.send([chat("u", "1", [*opening, user(CARD), calls("get_order")], at=9, conversation="open")])
        assert [step.get("tokens") for step in monitor.conversation("open")["steps"]] == [token, None, token, None]


def test_a_backup_overwrites_no_store_and_says_what_is_wrong(tmp_path):
    with bench(tmp_path) as monitor:
        source, file = monitor.data_dir, tmp_path / "refund.abs.yaml"
    cases = {
        "holds a store already": (source, source),
        "not a data dir": (tmp_path, "x"),
        "cannot copy": (source, file),
    }
    for message, arguments in cases.items():
        done = invoke("backup", *arguments)
        assert (done.exit_code, message in done.output) == (2, True)
