import gzip
import sqlite3
import subprocess
import sys
from collections import Counter
from contextlib import closing

import pytest

from abs_otel.engine import counters as counters
from abs_otel.store import database
from abs_otel.web.overview import scores
from tests.faults.bench import bench, on_disk, replayed
from tests.store.make_fixture import CONFIG, STORES
from tests.store.test_retention import expire
from tests.support.monitor import MonitorProcess, stored_records
from tests.support.spans import invoke, outcomes, project, turn


def unpack(folder, version):
    (folder / "data").mkdir()
    (file := folder / "data" / database.FILE).write_bytes(
        gzip.decompress((STORES / f"format-{version}.sqlite.gz").read_bytes())
    )
    return file


@pytest.mark.parametrize("version", range(1, database.FORMAT + 1))
def test_a_store_of_each_released_format_opens_whole(tmp_path, version):
    unpack(tmp_path, version)
    with bench(tmp_path, CONFIG) as monitor:
        assert monitor.verdicts() == {
            ("no-delete", "pass"): 1,
            ("no-delete", "fail"): 1,
            ("looks-up", "pass"): 1,
            ("looks-up", "fail"): 1,
            ("same-order", "pass"): 2,
        }
        assert monitor.count(counters.OPEN) == 1
        assert scores(monitor.service.status)["Refund", "no-delete"].counts == Counter({"pass": 1, "fail": 1})
        assert monitor.conversation("failed")["steps"][1]["target"] == "delete_account"
        stored = monitor.conversation("failed")
        assert monitor.conversation(stored["address"]) == stored
        monitor.send(turn("open", at=10) + turn("waits for its root")[2:])
        monitor.skip()
        live = {
            name: monitor.outcomes(name) for name in ("passed", "failed", "unmatched", "open", "waits for its root")
        }
    assert (set(live["open"].values()), live["waits for its root"]["no-delete"]) == ({"pass"}, "fail")
    assert {name: outcomes(each) for name, each in replayed(tmp_path).items()} == live


@pytest.mark.parametrize("statement", ["CREATE INDEX episodes_passed", "CREATE TABLE results", "COMMIT"])
def test_a_kill_half_way_through_a_migration_leaves_the_store_as_it_was(tmp_path, statement):
    file = unpack(tmp_path, 1)
    script = f"""if True:
        import os, sqlite3
        from abs_otel.store.migrations import migrate
        db, seen = sqlite3.connect({str(file)!r}, isolation_level=None), []
        db.execute("PRAGMA cache_size = 1")  # so that changes reach the file
        def die(text):
            seen.append(text)
            if "ALTER" in str(seen) and {statement!r} in text:
                os._exit(9)
        db.set_trace_callback(die)
        migrate(db)
    """
    with closing(sqlite3.connect(file)) as db:
        before = list(db.iterdump())
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 9
    with closing(sqlite3.connect(file)) as db:
        assert (list(db.iterdump()), db.execute("PRAGMA user_version").fetchone()) == (before, (1,))
    with bench(tmp_path, CONFIG) as monitor:
        assert monitor.outcomes("failed")["no-delete"] == "fail"


def test_a_store_of_format_1_is_replayed_as_it_is_and_once_migrated_is_erased_from_and_expires(tmp_path):
    before = (file := unpack(tmp_path, 1)).read_bytes()
    project(tmp_path, more_config=CONFIG)
    assert (len(replayed(tmp_path)), file.read_bytes()) == (5, before)
    assert invoke("forget", "unmatched", "--data-dir", file.parent).exit_code == 0
    assert (b"unmatched" in on_disk(file.parent), len(replayed(tmp_path))) == (False, 4)
    with bench(tmp_path, CONFIG) as monitor:
        monitor.skip()
        monitor.skip()
        expire(monitor, 1, age="1s")
        assert stored_records(file.parent) == []


def test_a_newer_format_is_refused_and_left_as_it_is(tmp_path):
    with closing(sqlite3.connect(file := unpack(tmp_path, 1))) as db:
        db.execute(f"PRAGMA user_version = {database.FORMAT + 1}")
    before, sessions = file.read_bytes(), project(tmp_path)
    monitor = subprocess.run(MonitorProcess(tmp_path, sessions).command, capture_output=True, text=True, timeout=60)
    replay, forget = invoke("replay", sessions, file.parent), invoke("forget", "failed", "--data-dir", file.parent)
    assert (monitor.returncode, replay.exit_code, forget.exit_code) == (2, 2, 2)
    assert all("upgrade abs-otel" in output for output in (monitor.stderr, replay.output, forget.output))
    assert file.read_bytes() == before
