"""The CPU that 30 guards add to a conversation in a real monitor, on the traffic of `dialogues.py`.

python -m benchmarks.policies SHARED [--conversations N]
"""

import argparse
from functools import partial
from pathlib import Path

from benchmarks.dialogues import Traffic, medians, through_monitor

GUARDS = 30


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    parser.add_argument("--conversations", type=int, default=400)
    args = parser.parse_args()
    for domain in ("retail", "airline"):
        traffic = Traffic(args.shared, "genai", args.conversations, domain)
        written = traffic.policy["guards"]
        policy = traffic.policy | {"guards": [written[n % len(written)] | {"id": f"guard {n}"} for n in range(GUARDS)]}
        alone, guarded = medians(partial(through_monitor, traffic), partial(through_monitor, traffic, policy=policy))
        print(f"{domain}: {alone[1]:.1f} ms with three rules, {guarded[1]:.1f} ms with {GUARDS} guards more", end="")
        print(f": {guarded[1] / alone[1]:.2f} times as much")


if __name__ == "__main__":
    main()
