"""An ordinary sender beside one conversation of 4,500 steps of 100 KB each, from its first span until it has closed.

python -m benchmarks.isolation
"""

import itertools
import time
from concurrent.futures import ThreadPoolExecutor
from random import Random

from abs_otel.telemetry import otlp
from benchmarks.dialogues import guarding
from benchmarks.load import cpu_seconds, megabytes
from tests.support.monitor import wait_for
from tests.support.spans import calls, chat, says, turn, user

STEPS, BANNED = 4500, "cancel_pending_order"
_WORDS = [Random(n).randbytes(3).hex() for n in range(5000)]


def huge_turn(n, reply=None):
    asked, said = (" ".join(Random(2 * n + side).choices(_WORDS, k=14_300)) for side in range(2))
    return otlp.encode([chat(f"huge {n}", "root", [user(asked), reply or says(said)], at=n, conversation="huge")])


def send_huge(monitor):
    for n in range(STEPS // 2):
        monitor.send(huge_turn(n))
    monitor.send(huge_turn(STEPS // 2, calls(BANNED)))
    wait_for(lambda: monitor.total("abs_conversation_gaps_total", kind="limit"), 120)


def main():
    with guarding() as monitor, ThreadPoolExecutor(1) as pool:
        sending, acknowledged, alerted = pool.submit(send_huge, monitor), [], []
        for n in itertools.takewhile(lambda _: not sending.done(), itertools.count()):
            began, failures = time.monotonic(), monitor.total("abs_verdicts_total", type="never", verdict="fail")
            monitor.send(otlp.encode(turn(f"ordinary {n}", BANNED)))
            acknowledged.append(time.monotonic() - began)
            while monitor.total("abs_verdicts_total", type="never", verdict="fail") == failures:
                pass
            alerted.append(time.monotonic() - began)
            time.sleep(0.1)
        sending.result()
        assert monitor.total("abs_verdicts_total", type="never", verdict="fail") == len(alerted) + 1
        print(
            f"{len(alerted)} probes: answered within {max(acknowledged):.2f} s, in /metrics within {max(alerted):.2f} s"
        )
        print(
            f"The monitor took {cpu_seconds(monitor):.0f} CPU seconds and at most {megabytes(monitor, 'VmHWM'):.0f} MB"
        )


if __name__ == "__main__":
    main()
