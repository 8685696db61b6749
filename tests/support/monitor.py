"""A real `abs-otel monitor` process, and ways to talk to it."""

import os
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from urllib.parse import quote

import grpc
import httpx
from prometheus_client.parser import text_string_to_metric_families

from abs_otel.spec import MonitorSettings
from abs_otel.store.reader import Reader
from tests.support.programs import free_port

GRPC_METHODS = {
    "traces": "/opentelemetry.proto.collector.trace.v1.TraceService/Export",
    "logs": "/opentelemetry.proto.collector.logs.v1.LogsService/Export",
    "metrics": "/opentelemetry.proto.collector.metrics.v1.MetricsService/Export",
}


def wait_for(condition, timeout=60, what="the condition"):
    """The condition's first true result. The timeout only ends a hang: it is no claim about speed."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.05)
    return result


class MonitorProcess:
    """Keeps its ports and data dir, so it can be stopped and started again."""

    def __init__(self, folder, sessions, *args, command="monitor", env=None, client=None, scheme="http", **popen):
        self.folder, self.data_dir, self.log_file = folder, folder / "data", folder / "monitor.log"
        self.grpc, self.http, self.web = (f"127.0.0.1:{free_port()}" for _ in range(3))
        self.http_url, self.web_url = f"{scheme}://{self.http}", f"{scheme}://{self.web}"
        self.command = [sys.executable, "-m", "abs_otel", command, *([sessions] if sessions else [])]
        self.command += [] if command == "gate" else ["--grpc", self.grpc, "--data-dir", self.data_dir]
        self.command += ["--http", self.http, "--web", self.web, *args]
        self.client = client or httpx.Client(timeout=60)
        self.popen = {"env": os.environ | (env or {}), **popen}
        self.process = None

    def start(self):
        self.folder.mkdir(exist_ok=True)
        with self.log_file.open("ab") as log:
            self.process = subprocess.Popen(self.command, cwd=self.folder, stdout=log, stderr=log, **self.popen)
        wait_for(self._is_up, what="the monitor to start")

    def _is_up(self):
        assert self.process.poll() is None, f"the monitor exited:\n{self.log}"
        try:
            return self.get("/healthz").is_success
        except httpx.TransportError:
            return False

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def kill(self):
        self.process.kill()
        self.process.wait()

    @property
    def log(self):
        return self.log_file.read_text()

    def get(self, path, **options):
        return self.client.get(self.web_url + path, **options)

    def conversation(self, id):
        response = self.get(f"/api/conversations/{quote(id, safe='')}")
        return None if response.status_code == 404 else response.raise_for_status().json()

    def samples(self, name):
        families = text_string_to_metric_families(self.get("/metrics").raise_for_status().text)
        return [sample for family in families for sample in family.samples if sample.name == name]

    def total(self, name, **labels):
        return sum(sample.value for sample in self.samples(name) if labels.items() <= sample.labels.items())

    def verdicts(self, name="abs_verdicts_total"):
        """The counters that are not 0, by (session, rule, verdict)."""
        found = [sample for sample in self.samples(name) if sample.value]
        return {(s.labels["session"], s.labels["rule"], s.labels["verdict"]): s.value for s in found}

    def wait_until_closed(self, count):
        wait_for(lambda: self.total("abs_conversations_closed_total") >= count, what=f"{count} conversations to close")

    def post(self, signal, body, content_type="application/x-protobuf", **headers):
        headers = {"Content-Type": content_type, **{key.replace("_", "-"): value for key, value in headers.items()}}
        return self.client.post(f"{self.http_url}/v1/{signal}", content=body, headers=headers)

    def send(self, requests):
        """Sends (signal, protobuf bytes) pairs over HTTP."""
        for signal, body in requests:
            self.post(signal, body).raise_for_status()

    def send_grpc(self, requests, **options):
        with grpc.insecure_channel(self.grpc) as channel:
            return [channel.unary_unary(GRPC_METHODS[signal])(body, timeout=60, **options) for signal, body in requests]


@contextmanager
def running_monitor(folder, sessions, *args, **options):
    monitor = MonitorProcess(folder, sessions, *args, **options)
    try:
        monitor.start()
        yield monitor
    finally:
        monitor.kill()
        monitor.client.close()


def stored_records(data_dir):
    """Every record in a store's acknowledged requests, repeats included."""
    with closing(Reader(data_dir)) as reader:
        batches = reader.batches(reader.snapshot().requests, MonitorSettings(), lambda _: None)
        return [record for batch in batches for record in batch.records]
