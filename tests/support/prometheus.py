"""A real Prometheus and Alertmanager, on loopback, and a way to start any such server."""

import json
import os
import queue
import signal
import subprocess
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler

import httpx
import yaml

from tests.support.http_server import http_server
from tests.support.monitor import wait_for
from tests.support.programs import free_port, need


@contextmanager
def serving(command, log, ready, env=None):
    """Runs a server, with its output in `log`, and yields its process once `ready()` holds."""
    with log.open("ab") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, env=env, cwd=log.parent, process_group=0)

    def started():
        assert process.poll() is None, log.read_text()
        try:
            return ready()
        except httpx.TransportError:
            return False

    try:
        wait_for(started, what=f"{command[0]} to start; see {log}")
        yield process
    finally:
        process.terminate()
        try:
            process.wait(30)
        finally:
            # With its children, which a script that starts the server leaves behind.
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


class Prometheus:
    def __init__(self, url):
        self.url = url

    def api(self, path, **params):
        answer = httpx.get(f"{self.url}/api/v1/{path}", params=params, timeout=30).json()
        assert answer["status"] == "success", (answer, params)
        return answer["data"]

    def query(self, query):
        return self.api("query", query=query)["result"]


@contextmanager
def running_prometheus(folder, targets, rules=None, alertmanager=None):
    """Scrapes `targets` (host:port) and evaluates the `rules` file every second."""
    program, address = need("prometheus"), f"127.0.0.1:{free_port()}"
    config = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "scrape_configs": [{"job_name": "abs-otel", "static_configs": [{"targets": list(targets)}]}],
        "rule_files": [str(rules)] if rules else [],
        "alerting": {"alertmanagers": [{"static_configs": [{"targets": [alertmanager]}]}] if alertmanager else []},
    }
    (folder / "prometheus.yaml").write_text(yaml.safe_dump(config))
    command = [
        program,
        f"--config.file={folder / 'prometheus.yaml'}",
        f"--storage.tsdb.path={folder / 'prometheus-data'}",
        f"--web.listen-address={address}",
        "--enable-feature=exemplar-storage",
        "--rules.alert.resend-delay=1s",
    ]
    with serving(command, folder / "prometheus.log", lambda: httpx.get(f"http://{address}/-/ready").is_success):
        yield Prometheus(f"http://{address}")


@contextmanager
def running_alertmanager(folder):
    """Yields its host:port, and a queue of the alerts that it delivers to a webhook."""
    program, address = need("prometheus-alertmanager", "alertmanager"), f"127.0.0.1:{free_port()}"
    with _webhook() as (url, delivered):
        config = {
            "route": {"receiver": "pager", "group_by": ["..."], "group_wait": "0s", "group_interval": "1s"},
            "receivers": [{"name": "pager", "webhook_configs": [{"url": url}]}],
        }
        (folder / "alertmanager.yaml").write_text(yaml.safe_dump(config))
        command = [
            program,
            f"--config.file={folder / 'alertmanager.yaml'}",
            f"--storage.path={folder / 'alertmanager-data'}",
            f"--web.listen-address={address}",
            "--cluster.listen-address=",
        ]
        with serving(command, folder / "alertmanager.log", lambda: httpx.get(f"http://{address}/-/ready").is_success):
            yield address, delivered


@contextmanager
def _webhook():
    delivered = queue.Queue()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            for alert in json.loads(self.rfile.read(int(self.headers["Content-Length"])))["alerts"]:
                delivered.put(alert)
            self.send_response(200)
            self.end_headers()

    with http_server(Handler) as server:
        yield server.url, delivered
