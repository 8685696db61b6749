"""What the speed benchmarks share: a real monitor process, what it uses, and the floor. Linux only."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import grpc
import yaml
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support.monitor import GRPC_METHODS, running_monitor
from tests.support.traffic import CONFIG, SESSIONS

MAIN = "openai-agents.openinference"
SENDERS = 4


@contextmanager
def monitor_with(sessions=3, idle_timeout="3s", **settings):
    """The recordings' three sessions, and copies of one of them that other words choose."""
    with TemporaryDirectory() as scratch:
        folder, config = Path(scratch), yaml.safe_load(CONFIG.read_text())
        for path in SESSIONS.iterdir():
            (folder / path.name).write_text(path.read_text())
        refund = yaml.safe_load((SESSIONS / "refund.abs.yaml").read_text())
        for n in range(sessions - 3):
            (folder / f"topic{n}.abs.yaml").write_text(yaml.safe_dump(refund | {"session": f"Topic {n}"}))
            config["monitor"]["sessions"][f"Topic {n}"] = {"applies_to": {"user_says": rf"(?i)\btopic {n}\b"}}
        config["monitor"] |= settings
        (folder / "abs.config.yaml").write_text(yaml.safe_dump(config))
        with running_monitor(folder, ".", "--idle-timeout", idle_timeout, "--settle", "1s") as monitor:
            yield monitor


def cpu_seconds(monitor):
    """User and system time of all its threads."""
    fields = Path(f"/proc/{monitor.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def megabytes(monitor, field="VmRSS"):
    """`VmHWM` is the peak."""
    lines = Path(f"/proc/{monitor.process.pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def send(monitor, requests, transport="http", senders=SENDERS):
    with grpc.insecure_channel(monitor.grpc) as channel, ThreadPoolExecutor(senders) as pool:
        if transport == "grpc":
            list(pool.map(lambda request: channel.unary_unary(GRPC_METHODS[request[0]])(request[1]), requests))
        else:
            list(pool.map(lambda request: monitor.post(*request).raise_for_status(), requests))


def cost(monitor, requests, conversations, transport="http", senders=SENDERS):
    """The monitor's CPU seconds from the first byte until these conversations have closed."""
    closed, began = monitor.total("abs_conversations_closed_total"), cpu_seconds(monitor)
    send(monitor, requests, transport, senders)
    if conversations:
        time.sleep(3.5)  # the idle timeout; a scrape costs CPU too
        monitor.wait_until_closed(closed + conversations)
    return cpu_seconds(monitor) - began


def floor(requests, signals=("traces",)):
    """The records, and the CPU seconds that Python takes to decode them and read each attribute once."""
    began, count = time.thread_time(), 0
    for signal, body in requests:
        if signal == "traces" and signal in signals:
            for resource in ExportTraceServiceRequest.FromString(body).resource_spans:
                for scope in resource.scope_spans:
                    for span in scope.spans:
                        _ = span.trace_id, span.span_id, {a.key: a.value.string_value for a in span.attributes}
                        count += 1
        elif signal in signals:
            for resource in ExportLogsServiceRequest.FromString(body).resource_logs:
                for scope in resource.scope_logs:
                    for log in scope.log_records:
                        _ = log.trace_id, log.span_id, _read(log.body), {a.key: _read(a.value) for a in log.attributes}
                        count += 1
    return count, time.thread_time() - began


def _read(value):
    if value.HasField("kvlist_value"):
        return {pair.key: _read(pair.value) for pair in value.kvlist_value.values}
    return [_read(item) for item in value.array_value.values] if value.HasField("array_value") else value.string_value
