"""Real dialogues for an hour, with policies, redaction, retention, backups, `forget` and reloads all at work.

python -m benchmarks.soak SHARED [--minutes N] [--rate CONVERSATIONS_A_SECOND]

At the end, every acknowledged conversation must be in the store, erased or expired, and counted once.
"""

import argparse
import importlib
import itertools
import json
import shutil
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from random import Random

from abs_otel.store.reader import Reader
from abs_otel.telemetry import otlp
from benchmarks.dialogues import Traffic, guarding
from benchmarks.load import megabytes
from tests.support.monitor import wait_for

GROUP = 50  # conversations that run at once, as in the tool
BANNED, ID = "cancel_pending_order", "gen_ai.conversation.id"
SETTINGS = {"redact": {"presets": ["email", "card", "phone", "credential"]}, "retention": {"size": "400MB"}}


def abs_otel(monitor, *arguments):
    command = [sys.executable, "-m", "abs_otel", *map(str, arguments)]
    return subprocess.run(command, cwd=monitor.folder, capture_output=True, text=True, check=False)


def replayed(monitor, source):
    report = json.loads(abs_otel(monitor, "replay", ".", source, "--format=json", "--jobs=1").stdout)
    return {each["id"]: outcomes(each) for each in report["conversations"]}


def outcomes(conversation):
    return {(each["session"], each["rule"]): each["verdict"] for each in conversation["verdicts"]}


class Operator:
    """Does one chore after another while the traffic flows."""

    def __init__(self, monitor):
        self.monitor, self.done, self.erased, self.newest = monitor, Counter(), set(), 0
        self.is_over = False

    def run(self):
        chance, monitor = Random(1), self.monitor
        for minute in itertools.count(1):
            for _ in range(60):
                time.sleep(1)
                if self.is_over:
                    return
            # One that is still being sent, and one that has closed.
            for name in (f"real-{self.newest + chance.randrange(GROUP)}", f"real-{max(0, self.newest - 8 * GROUP)}"):
                if name not in self.erased and abs_otel(monitor, "forget", name, "--data-dir", "data").returncode == 0:
                    self.erased.add(name)
            if minute % 3 == 0:
                with (monitor.folder / "a.abs.yaml").open("r+") as file:
                    rules = file.read().partition("description:")[0]
                    file.seek(0)
                    file.write(f"{rules}description: edit {minute:04}\n")
                self.done["reloads"] += 1
            if minute % 10 == 0:
                shutil.rmtree(copy := monitor.folder.with_name(f"{monitor.folder.name}.copy"), ignore_errors=True)
                assert abs_otel(monitor, "backup", "data", copy).returncode == 0
                with closing(Reader(copy)) as reader:
                    assert reader.db.execute("PRAGMA quick_check").fetchone() == ("ok",)
                    assert reader.snapshot().unfinished, "the copy has no open conversation"
                shutil.rmtree(copy)
                self.done["backups"] += 1
            store = monitor.total("abs_store_size_bytes") / 1e6
            print(f"chores {minute:2}: {megabytes(monitor):4.0f} MB of memory, {store:4.0f} MB of store", flush=True)


def send(monitor, operator, tool, rows, minutes, rate):
    """Returns the number of conversations, and the longest wait for an answer."""
    total, began, longest = int(minutes * 60 * rate) // GROUP * GROUP, time.monotonic(), 0.0
    spans_each = sum(len(turn) for row in rows for turn in tool.turns("genai", "", row["messages"])) / len(rows)
    for number, body in enumerate(tool.requests(rows, "genai", total)):
        time.sleep(max(0, began + number * tool.SPANS_A_REQUEST / spans_each / rate - time.monotonic()))
        operator.newest = int(otlp.decode("traces", body).records[0].attributes[ID][5:]) // GROUP * GROUP
        sent = time.monotonic()
        monitor.send([("traces", body)])
        longest = max(longest, time.monotonic() - sent)
    return total, longest


def account(monitor, operator, rows, total):
    names, erased = [f"real-{n}" for n in range(total)], operator.erased
    stored = {name: outcomes(found) for name in names if (found := monitor.conversation(name))}
    expired, closed = (monitor.total(f"abs_conversations_{how}_total") for how in ("expired_early", "closed"))
    assert erased.isdisjoint(stored), "an erased conversation came back"
    assert len(stored) + len(erased) + expired == total, (len(stored), len(erased), expired)
    assert total - len(erased) <= closed <= total
    assert replayed(monitor, "data") == stored, "a replay of the store does not give the monitor's verdicts"

    def offends(n):
        calls = (call for message in rows[n % len(rows)]["messages"] for call in message.get("tool_calls") or ())
        return any(call["function"]["name"] == BANNED for call in calls)

    offenders = {names[n] for n in range(total) if offends(n)}
    counted = monitor.total("abs_verdicts_total", session="Orders", type="never", verdict="fail")
    assert len(offenders - erased) <= counted <= len(offenders), (counted, len(offenders))
    assert {
        name for name, own in stored.items() if own["Orders", f"never calls {BANNED}"] == "fail"
    } == offenders & stored.keys()
    print(f"{total:,} conversations: {len(stored):,} stored, {expired:,.0f} expired and {len(erased)} erased")
    print(f"{len(offenders):,} broke the ban, {counted:,.0f} were counted, {len(offenders & stored.keys()):,} are kept")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--rate", type=float, default=6)
    args = parser.parse_args()
    policy, tool = Traffic(args.shared, "genai", 0).policy, importlib.import_module("realistic")
    rows = tool.read_lines(args.shared / "corpus/policies/retail/conversations.jsonl.gz")
    with guarding(policy, "30s", **SETTINGS) as monitor, ThreadPoolExecutor(1) as pool:
        chores = pool.submit((operator := Operator(monitor)).run)
        try:
            total, longest = send(monitor, operator, tool, rows, args.minutes, args.rate)
        finally:
            operator.is_over = True
        chores.result()
        wait_for(lambda: not monitor.total("abs_conversations_open"), 120)
        time.sleep(5)  # for retention to come to rest
        peak = megabytes(monitor, "VmHWM")
        print(f"{dict(operator.done)}; the slowest answer took {longest:.2f} s, and memory peaked at {peak:.0f} MB")
        account(monitor, operator, rows, total)
        assert "Traceback" not in monitor.log


if __name__ == "__main__":
    main()
