"""Memory with many open conversations, over a soak, and while a large file replays.

python -m benchmarks.memory open [CONVERSATIONS] | soak [MINUTES] | replay [GIGABYTES]
"""

import gzip
import itertools
import re
import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.load import MAIN, megabytes, monitor_with, send
from tests.support.traffic import CONFIG, SESSIONS, copies, recording_file


def open_conversations(count=100_000):
    with monitor_with(idle_timeout="1h") as monitor:
        empty = megabytes(monitor)
        for start in range(0, int(count) // 10, 100):
            send(monitor, list(copies(MAIN, 100, start)))
        held, peak = monitor.total("abs_conversations_open"), megabytes(monitor, "VmHWM")
        print(f"{held:,.0f} open conversations: at most {peak:.0f} MB, {peak / empty:.1f} times an idle monitor")
        print(f"The store takes {monitor.total('abs_store_size_bytes') / held:,.0f} bytes for each")


def soak(minutes=20):
    """1,790 spans a second, with retention at work from the third minute on."""
    with monitor_with(idle_timeout="30s", retention={"age": "2m"}) as monitor:
        began, sizes = time.monotonic(), []
        for second in range(int(minutes * 60)):
            send(monitor, list(copies(MAIN, 10, second * 10)))
            time.sleep(max(0, began + second + 1 - time.monotonic()))
            if second % 60 == 59:
                sizes.append(megabytes(monitor))
                store = monitor.total("abs_store_size_bytes") / 2**20
                print(f"minute {len(sizes):2}: {sizes[-1]:4.0f} MB of memory, {store:4.0f} MB of store", flush=True)
        print(f"The end is {sizes[-1] / sizes[len(sizes) // 4]:.2f} times the end of the first quarter")


def replay(gigabytes=2):
    text = gzip.decompress(recording_file(MAIN).read_bytes()).decode()
    template = re.sub(r"conv-\d{3}\b", r"\g<0>-~COPY~", re.sub(r'("traceId": ?")[0-9a-f]{8}', r"\1~COPY~", text))
    with TemporaryDirectory() as folder:
        with (path := Path(folder, "traces.jsonl")).open("w") as file:
            for number in itertools.count(1):
                file.write(template.replace("~COPY~", f"{number:08}"))
                if file.tell() > gigabytes * 10**9:
                    break
        command = [sys.executable, "-m", "abs_otel", "replay", SESSIONS, path, "--config-file", CONFIG]
        with Path(folder, "report.json").open("w+") as report:
            subprocess.run([*command, "--format", "json"], stdout=report, check=False)
            report.seek(0)
            judged = len(set(re.findall(r"conv-\d{3}-\d{8}", report.read())))
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    assert judged == number * 10
    seconds = used.ru_utime + used.ru_stime
    print(
        f"{gigabytes} GB, {judged:,} conversations: at most {used.ru_maxrss / 1024:.0f} MB, {seconds:.0f} CPU seconds"
    )


if __name__ == "__main__":
    parts = {"open": open_conversations, "soak": soak, "replay": replay}
    if len(sys.argv) < 2 or sys.argv[1] not in parts:
        sys.exit(__doc__)
    parts[sys.argv[1]](*map(float, sys.argv[2:]))
