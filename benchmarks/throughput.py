"""Spans per CPU second of a real monitor, from socket to closed verdict, against the floor of the same requests.

python -m benchmarks.throughput [main|recordings|others] [--copies N]
"""

import argparse
import random
import statistics

from abs_otel.telemetry import otlp
from abs_otel.telemetry.records import Span
from benchmarks.load import MAIN, cost, floor, monitor_with
from tests.support.monitor import wait_for
from tests.support.traffic import RECORDINGS, copies

ROUNDS = 3


def measure(label, make, transport):
    """`make(round)` gives requests and their number of conversations. Round 0 warms up; the median is printed."""
    rows = []
    with monitor_with() as monitor:
        for number in range(ROUNDS + 1):
            requests, conversations = make(number)
            (spans, before), (_, logs) = floor(requests), floor(requests, ["logs"])
            seconds = cost(monitor, requests, conversations, transport)
            least = (before + floor(requests)[1]) / 2
            rows.append((spans / seconds, spans / least, seconds / least, seconds / (least + logs)))
        wait_for(lambda: not monitor.total("abs_conversations_open"))
    speed, best, ratio, with_logs = map(statistics.median, zip(*rows[1:], strict=True))
    print(f"{label:42} {speed:9,.0f} {best:9,.0f} {f'1/{ratio:.1f}':>8} {f'1/{with_logs:.1f}':>10}", flush=True)


def recording(name, count, whole=True):
    return lambda number: (list(copies(name, count, number * count, whole)), count * 10)


def web_traffic(number, requests):
    """Traces of an HTTP server with its database calls, 512 spans a request as the SDKs batch them."""
    chance, resource = random.Random(number), {"service.name": "shop", "host.name": "web-1"}

    def trace():
        id, root, item = chance.randbytes(16).hex(), chance.randbytes(8).hex(), chance.randrange(10**6)
        served = {"http.request.method": "GET", "http.route": "/items/{id}", "url.path": f"/items/{item}"}
        served |= {"http.response.status_code": 200, "url.scheme": "https", "server.address": "shop.example"}
        served |= {"client.address": f"192.0.2.{item % 250}", "user_agent.original": "Mozilla/5.0 (X11; Linux)"}
        served |= {"network.protocol.version": "1.1", "server.port": 443}
        query = {"db.system.name": "postgresql", "db.namespace": "shop", "db.operation.name": "SELECT"}
        query |= {"db.query.text": f"SELECT * FROM items WHERE id = {item}", "server.address": "db", "server.port": 1}
        yield Span(id, root, "", "GET /items/{id}", 10**18, 10**18 + 9, served, resource)
        for _ in range(3):
            yield Span(id, chance.randbytes(8).hex(), root, "SELECT items", 10**18, 10**18 + 5, query, resource)

    return [otlp.encode([span for _ in range(128) for span in trace()])[0] for _ in range(requests)], 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["main", "others", "recordings"])
    parser.add_argument("--copies", type=int, default=600, help="of the main recording in a round; a third of others")
    args = parser.parse_args()
    print(f"{'per CPU second':42} {'spans':>9} {'floor':>9} {'ratio':>8} {'with logs':>10}")
    if "main" in args.parts:
        for transport in ("grpc", "http"):
            measure(f"{MAIN}, {transport}", recording(MAIN, args.copies), transport)
        measure("the same in its recorded requests, http", recording(MAIN, args.copies // 6, whole=False), "http")
    if "others" in args.parts:
        for transport in ("grpc", "http"):
            measure(f"not an agent's, {transport}", lambda number: web_traffic(number, args.copies // 2), transport)
    for name in RECORDINGS:
        if name in args.parts or ("recordings" in args.parts and name != MAIN):
            measure(name, recording(name, args.copies // 3), "http")


if __name__ == "__main__":
    main()
