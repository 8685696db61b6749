"""How the monitor's CPU grows with the number of sessions and with the length of conversations and traces.

python -m benchmarks.growth [sessions|length|paced|trace]
"""

import sys
import time

from abs_otel.telemetry import otlp
from benchmarks.load import MAIN, cost, cpu_seconds, monitor_with
from tests.support.monitor import wait_for
from tests.support.spans import calls, chat, result, says, span, turn, user
from tests.support.traffic import copies


def sessions():
    seconds = {}
    for count in (3, 500):
        with monitor_with(count) as monitor:
            cost(monitor, list(copies(MAIN, 100, start=1000)), 1000)
            seconds[count] = cost(monitor, list(copies(MAIN, 1000)), 10_000)
    print(f"500 sessions run at {seconds[3] / seconds[500]:.2f} of the speed of 3")


def turns(name, steps, whole_history):
    """One request for each turn of four steps."""
    history = []
    for n in range(steps // 4):
        order = str(1000 + n)
        call, answer = calls("get_order", order_id=order), result("get_order", {"order_id": order, "status": "sent"})
        call["parts"][0]["id"] = answer["parts"][0]["id"] = f"call-{n}"
        history = [*(history if whole_history else ()), user(f"Where is order #{order}?"), call]
        trace, at = f"{name}/{n}", 10 * n
        first = chat(trace, "first", history, "root", at + 1)
        history += [answer, says(f"Order #{order} is on its way and should be with you soon.")]
        second = chat(trace, "second", history, "root", at + 2)
        yield otlp.encode([first, second, span(trace, "root", at=at, conversation=name)])[0]


def paced_cost(monitor, requests):
    """One conversation whose turns come so far apart that each is judged alone."""
    began = cpu_seconds(monitor)
    for request in requests[:-1]:
        monitor.send([request])
        time.sleep(0.05)
    return cpu_seconds(monitor) - began + cost(monitor, requests[-1:], 1)


def length(paced=False):
    for label, whole in (("all the history", True), ("only its own turn", False)):
        per_byte = {}
        for steps, count in ((20, 400), (2000, 1 if paced else 2)):
            requests = [request for n in range(count) for request in turns(f"c{n}", steps, whole)]
            with monitor_with() as monitor:
                cost(monitor, list(turns("warm-up", 20, whole)), 1)
                if paced and steps == 2000:
                    seconds = paced_cost(monitor, requests)
                else:
                    seconds = cost(monitor, requests, count, senders=1)
                per_byte[steps] = seconds / sum(len(body) for _, body in requests)
                assert len(monitor.conversation("c0")["steps"]) == steps
        print(f"Each call holds {label}: a byte of 2,000 steps costs {per_byte[2000] / per_byte[20]:.2f} of one of 20")
        print(f"  and a turn {seconds / len(requests) * 1000:.1f} ms")


def one_trace(name, spans, kind):
    """An agent's turn with this many spans beneath it, 512 to a request."""
    *calls_, root = turn(name, trace=name)
    tool = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "get_order", "gen_ai.tool.call.result": "ok"}
    attributes = tool if kind == "tool runs" else {"db.system.name": "postgresql", "db.query.text": "SELECT 1"}
    records = [*calls_, *(span(name, f"{n}", "root", 3 + n / 1000, name, **attributes) for n in range(spans)), root]
    return [otlp.encode(records[at : at + 512])[0] for at in range(0, len(records), 512)]


def trace():
    for kind in ("queries", "tool runs"):
        with monitor_with() as monitor:
            seconds = []
            for name, spans in (("warm-up", 500), ("small", 5000), ("large", 50_000)):
                began = cpu_seconds(monitor)
                monitor.send(one_trace(name, spans, kind))
                time.sleep(4)
                wait_for(lambda: not monitor.total("abs_conversations_open"))
                seconds.append(cpu_seconds(monitor) - began)
        print(f"A trace of 50,000 {kind} costs {seconds[2] / seconds[1]:.1f} times one of 5,000 ({seconds[2]:.1f} s)")


if __name__ == "__main__":
    for part in sys.argv[1:] or ("sessions", "length"):
        {"sessions": sessions, "length": length, "paced": lambda: length(paced=True), "trace": trace}[part]()
