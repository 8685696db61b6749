"""The real OpenTelemetry Collector, running one of the configs in collector/ on loopback."""

import json
import os
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx

from tests.support.programs import free_port, need
from tests.support.prometheus import serving

CONFIGS = Path(__file__).parents[2] / "collector"


def export(url, line):
    """Posts one OTLP/JSON request, a line of a recording, to an OTLP/HTTP server."""
    signal = "logs" if "resourceLogs" in json.loads(line) else "traces"
    answer = httpx.post(f"{url}/v1/{signal}", content=line, headers={"Content-Type": "application/json"}, timeout=60)
    assert answer.status_code == 200, answer.text


@dataclass
class Collector:
    process: subprocess.Popen
    grpc: str  # host:port
    http: str  # a URL
    log: Path


@contextmanager
def running_collector(folder, *configs, **variables):
    """`variables` fill the config's ${env:...}. The queue and the archive are in `folder`, and outlive the process."""
    program, grpc, http = need("otelcol-abs"), f"127.0.0.1:{free_port()}", f"127.0.0.1:{free_port()}"
    folder.mkdir(parents=True, exist_ok=True)
    env = {"PATH": os.environ["PATH"], "COLLECTOR_GRPC": grpc, "COLLECTOR_HTTP": http, **variables}
    # Its own metrics would take a fixed port, which two Collectors cannot share.
    command = [
        program,
        *(f"--config={CONFIGS / each}" for each in configs),
        "--set=service.telemetry.metrics.level=none",
    ]
    log = folder / "collector.log"
    with serving(
        command, log, lambda: httpx.post(f"http://{http}/v1/traces", json={}).status_code < 500, env
    ) as process:
        yield Collector(process, grpc, f"http://{http}", log)
