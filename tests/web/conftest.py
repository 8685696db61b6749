import pytest
from playwright.sync_api import sync_playwright

from tests.support import traffic
from tests.support.monitor import running_monitor
from tests.support.programs import need


@pytest.fixture(scope="module")
def browser():
    # No name resolves, so the browser cannot call home.
    flags = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost", "--no-proxy-server"]
    program = need("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield (browser := playwright.chromium.launch(executable_path=program, args=flags))
        browser.close()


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
