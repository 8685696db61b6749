import pytest

from tests.support import traffic
from tests.support.browser import chromium
from tests.support.monitor import running_monitor


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """A monitor that has judged and closed a recording's ten conversations."""
    folder = tmp_path_factory.mktemp("shop")
    config = traffic.CONFIG.read_text() + "  trace_url: https://traces.example/trace/{trace_id}\n"
    (folder / "abs.config.yaml").write_text(config)
    with running_monitor(folder, traffic.SESSIONS, "--idle-timeout=1s", "--settle=0.2s") as monitor:
        monitor.send(traffic.copies("openai-agents.openinference", 1))
        monitor.wait_until_closed(10)
        yield monitor
        assert "Traceback" not in monitor.log
