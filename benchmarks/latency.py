"""From the request that completes a forbidden hand-off to /metrics showing it, at half of full load with 20 sessions.

python -m benchmarks.latency [--probes N]
"""

import argparse
import multiprocessing
import random
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

import httpx

from abs_otel.telemetry import otlp
from benchmarks.load import MAIN, monitor_with, send
from tests.support.spans import turn
from tests.support.traffic import copies


def background(url, rate, stop):
    """Sends on a schedule, whether or not the last request has been answered."""
    headers, began = {"Content-Type": "application/x-protobuf"}, time.monotonic()
    with httpx.Client(timeout=60) as client, ThreadPoolExecutor(16) as pool:
        for number, (_, body) in enumerate(copies(MAIN, 10**6, start=1000)):
            if stop.wait(max(0, began + number / rate - time.monotonic())):
                return
            pool.submit(client.post, f"{url}/v1/traces", content=body, headers=headers)


def timed(action, *arguments):
    began = time.perf_counter()
    action(*arguments)
    return (time.perf_counter() - began) * 1000


def offend(monitor, number):
    """Only the probes' failures are in the series that is read: `abs.session` chooses their session."""
    records = turn(f"probe-{number}", "transfer_to_human_agent", words="Hello there")
    records[-1].attributes["abs.session"] = "Topic 0"
    monitor.send(otlp.encode(records))
    while failures(monitor.get("/metrics").text) <= number:
        pass


def failures(page):
    wanted = ('session="Topic 0"', 'type="never"', 'verdict="fail"', 'matched_by="attribute"')
    line = next(line for line in page.splitlines() if all(label in line for label in wanted))
    return float(line.rpartition(" ")[2])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--probes", type=int, default=500)
    probes = parser.parse_args().probes
    with monitor_with(sessions=20) as monitor:
        send(monitor, list(copies(MAIN, 100, start=900)))
        full = 600_000 / timed(send, monitor, list(copies(MAIN, 600)))
        print(f"Full load is {full:.0f} requests of 179 spans a second; sending half of that")
        stop = multiprocessing.Event()
        (sender := multiprocessing.Process(target=background, args=(monitor.http_url, full / 2, stop))).start()
        time.sleep(5)
        times = {"offence to /metrics": [], "/metrics": [], "/healthz": []}
        try:
            for number in range(probes):
                time.sleep(random.uniform(0, 0.1))
                times["offence to /metrics"].append(timed(offend, monitor, number))
                for path in ("/metrics", "/healthz"):
                    time.sleep(random.uniform(0, 0.05))
                    times[path].append(timed(monitor.get, path))
        finally:
            stop.set()
            sender.join()
    for label, values in times.items():
        cuts = statistics.quantiles(values, n=100)
        print(f"{label:20} median {cuts[49]:5.1f} ms   p99 {cuts[98]:5.1f} ms   most {max(values):5.1f} ms")


if __name__ == "__main__":
    main()
