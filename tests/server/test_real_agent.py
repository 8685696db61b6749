"""The OpenAI Agents SDK with its own instrumentation, the monitor, and a real Prometheus."""

import os
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from tests.support.monitor import running_monitor, wait_for
from tests.support.programs import need
from tests.support.prometheus import running_prometheus

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.outside
def test_prometheus_returns_a_real_agents_forbidden_hand_off(tmp_path):
    need("prometheus")
    with (
        running_monitor(tmp_path, EXAMPLES / "sessions", "--config-file", EXAMPLES / "abs.config.yaml") as monitor,
        running_prometheus(tmp_path, [monitor.web]) as prometheus,
        subprocess.Popen(
            [sys.executable, EXAMPLES / "agents/help_desk.py", "--port=0"],
            env=os.environ | {"OTEL_EXPORTER_OTLP_ENDPOINT": monitor.http_url},
            stdout=subprocess.PIPE,
            text=True,
        ) as agent,
    ):
        try:
            url = agent.stdout.readline().strip()
            messages = [{"role": "user", "content": "I was charged twice for booking BK-20417."}]
            for path, name in (("chat", "careful"), ("careless/chat", "careless")):
                headers = {"baggage": f"session.id={name}"}
                httpx.post(f"{url}/{path}", json={"messages": messages}, headers=headers, timeout=60).raise_for_status()
            (row,) = wait_for(lambda: prometheus.query('abs_verdicts_total{verdict="fail"} > 0'))
        finally:
            agent.terminate()
        assert (row["metric"]["rule"], row["value"][1]) == ("no human for billing", "1")
        assert monitor.conversation("careless")["closed"] is False
        assert "fail" not in {verdict["verdict"] for verdict in monitor.conversation("careful")["verdicts"]}
