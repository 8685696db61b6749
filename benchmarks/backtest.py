"""How long the designer takes from an edit to its backtest, on 1,000 real dialogues.

python -m benchmarks.backtest SHARED
"""

import argparse
import re
import statistics
import subprocess
import sys
import time
from pathlib import Path

import httpx

from benchmarks.dialogues import Traffic, guarding
from benchmarks.load import send

CONVERSATIONS = 1000


def seconds(client, file, edits):
    """For the file as it is, and then for each edit."""
    text, before, times = client.post("open", json={"file": file}).json()["text"], None, []
    for edit in [[], *([{"do": "set", "place": [0, *place], "value": value}] for place, value in edits)]:
        began = time.perf_counter()
        text = client.post("edit", json={"file": file, "text": text, "edits": edit}).raise_for_status().json()["text"]
        assert client.post("backtest", json={"file": file, "text": text, "before": before}).json()["html"]
        before, times = text, [*times, time.perf_counter() - began]
    return times


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    traffic = Traffic(parser.parse_args().shared, "genai", CONVERSATIONS)
    policy = traffic.policy
    guards = [
        (["guards", n, "that"], f"({each['that']}) && true")
        for n, each in enumerate(policy["guards"])
        if "that" in each
    ]
    parts = {
        "a guard": ("a.policy.yaml", guards),
        "a name that guards share": (
            "a.policy.yaml",
            [(["let", name], f"({text})") for name, text in policy["let"].items()],
        ),
        "a session's rule": ("a.abs.yaml", [(["evaluations", 0, "match", "target"], each) for each in ("a", "b", "c")]),
    }
    with guarding(policy) as monitor:
        send(monitor, [("traces", body) for body in traffic.bodies])
        monitor.wait_until_closed(CONVERSATIONS)
        monitor.stop()
        command, began = [sys.executable, "-m", "abs_otel", "design", ".", "data", "--no-browser"], time.perf_counter()
        with subprocess.Popen(command, cwd=monitor.folder, stdout=subprocess.PIPE, text=True) as designer:
            try:
                address = re.search(r"http\S+", designer.stdout.readline())[0]
                print(f"Ready in {time.perf_counter() - began:.0f} s")
                with httpx.Client(base_url=f"{address}api/", timeout=120) as client:
                    for label, (file, edits) in parts.items():
                        first, *rest = seconds(client, file, edits)
                        print(f"{label}: {statistics.median(rest):.2f} s, at most {max(rest):.2f}; opening {first:.2f}")
            finally:
                designer.terminate()


if __name__ == "__main__":
    main()
