"""The headline: a real monitor's CPU and disk for real dialogues of the size that agents send.

python -m benchmarks.dialogues SHARED [monitor|policy|redaction|replay] [--conversations N] [--senders N]

SHARED holds the dialogues and the tool that makes traffic of them, which belong to others and are not in this
repository. The floor is decoding the same requests, reading each attribute and compressing the bytes, in the same run.
"""

import argparse
import importlib
import resource
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from benchmarks.load import cost
from tests.support.monitor import running_monitor

ROUNDS = 3
CONVENTIONS = ("genai", "openinference")
SESSION = """
session: Orders
behaviors:
  - {actor: user, action: says, content: "Where is #W1234567?", capture: {order_id: "#W1234567"}}
evaluations:
  - {type: never, match: {action: calls, target: cancel_pending_order}}
  - {type: sequence, order: [{action: calls, target: get_order_details}, {actor: assistant, action: informs}]}
  - {type: variable_consistency, variable: order_id}
"""


class Traffic:
    def __init__(self, shared, convention, conversations, domain="retail"):
        sys.path.append(str(shared / "tools"))
        self._tool, folder = importlib.import_module("realistic"), shared / "corpus" / "policies" / domain
        rows = self._tool.read_lines(folder / "conversations.jsonl.gz")
        self.policy = yaml.safe_load((folder / f"{domain}.policy.yaml").read_text())
        self.bodies, self.conversations = list(self._tool.requests(rows, convention, conversations)), conversations

    def floor(self):
        return self._tool.floor_seconds(self.bodies)


@contextmanager
def guarding(policy=None, idle_timeout="3s", **settings):
    with TemporaryDirectory() as scratch:
        (folder := Path(scratch)).joinpath("a.abs.yaml").write_text(SESSION)
        config = {"monitor": {"sessions": {"Orders": {"applies_to": "all"}}, **settings}}
        (folder / "abs.config.yaml").write_text(yaml.safe_dump(config))
        if policy:
            (folder / "a.policy.yaml").write_text(yaml.safe_dump(policy, sort_keys=False))
        with running_monitor(folder, ".", "--idle-timeout", idle_timeout, "--settle", "1s") as monitor:
            yield monitor


def through_monitor(traffic, senders=1, policy=None, replay=False, **settings):
    """Floors, milliseconds and kilobytes for each conversation. With one sender, each turn is judged as it comes."""
    with guarding(policy, **settings) as monitor:
        floor = traffic.floor()
        seconds = cost(monitor, [("traces", body) for body in traffic.bodies], traffic.conversations, senders=senders)
        monitor.stop()
        if replay:
            return _replayed(monitor, traffic)
        size = sum(path.stat().st_size for path in monitor.data_dir.iterdir())
    floor = (floor + traffic.floor()) / 2
    return seconds / floor, seconds * 1000 / traffic.conversations, size / 1000 / traffic.conversations


def _replayed(monitor, traffic):
    """Floors, milliseconds for each conversation, and the cores in use. Start-up is part of it."""
    floor, before, began = traffic.floor(), resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
    command = [sys.executable, "-m", "abs_otel", "replay", ".", monitor.data_dir, "--failed"]
    assert subprocess.run(command, cwd=monitor.folder, stdout=subprocess.DEVNULL, check=False).returncode == 1
    wall, after = time.monotonic() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return 2 * seconds / (floor + traffic.floor()), seconds * 1000 / traffic.conversations, seconds / wall


def medians(*measures):
    """Of each figure of each measure. They take turns, so that a change in the machine's speed meets them all."""
    rounds = [[measure() for measure in measures] for _ in range(ROUNDS)]
    return [list(map(statistics.median, zip(*results, strict=True))) for results in zip(*rounds, strict=True)]


def report(traffic, convention, part, senders):
    def measure(**options):
        return lambda: through_monitor(traffic, senders, **options)

    if part == "replay":
        found = medians(measure(replay=True), measure(replay=True, policy=traffic.policy))
        for label, (floors, each, cores) in zip(("replay", "replay with the policy"), found, strict=True):
            print(f"{convention}, {label}: {floors:.1f} floors, {each:.1f} ms, {cores:.1f} cores", flush=True)
    elif part == "redaction":
        none, every = medians(
            *(measure(redact={"presets": chosen}) for chosen in ([], ["email", "card", "phone", "credential"]))
        )
        print(f"{convention}: {none[0]:.1f} floors with no preset, {every[0] / none[0]:.2f} times that with all")
    else:
        ((floors, each, size),) = medians(measure(policy=traffic.policy if part == "policy" else None))
        print(f"{convention}, {part}: {floors:.1f} floors, {each:.1f} ms and {size:.1f} KB each", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    parser.add_argument("parts", nargs="*", default=["monitor", "policy", "redaction", "replay"])
    parser.add_argument("--conversations", type=int, default=1000)
    parser.add_argument("--senders", type=int, default=1)
    args = parser.parse_args()
    for convention in CONVENTIONS:
        traffic = Traffic(args.shared, convention, args.conversations)
        for part in args.parts:
            report(traffic, convention, part, args.senders)


if __name__ == "__main__":
    main()
