"""The packaged extension in real VS Code, which is code-server in headless Chromium."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect

from tests.support.browser import chromium
from tests.support.programs import free_port, need
from tests.support.prometheus import serving

pytestmark = pytest.mark.outside
PACKAGE = Path(__file__).parents[2] / "editors/vscode/abs-otel.vsix"
SETTINGS = {
    "telemetry.telemetryLevel": "off",
    "update.mode": "none",
    "extensions.autoCheckUpdates": False,
    "workbench.startupEditor": "none",
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "chat.disableAIFeatures": True,
    "files.autoSave": "off",
    "editor.wordBasedSuggestions": "off",
    "testing.automaticallyOpenPeekView": "never",
}
FAILING = """\
# It should answer in French.
session: Greeting
behaviors:
  - { actor: user, action: says, content: Hello }
  - actor: assistant
    action: informs
    evaluations:
      - { type: contains, value: Bonjour }
"""


@pytest.fixture
def page(tmp_path):
    program, port = need("code-server"), free_port()
    if not PACKAGE.exists():
        pytest.skip("needs the packaged extension: npm install && npm run package, in editors/vscode")
    (tmp_path / "project").mkdir()
    (user := tmp_path / "data/User").mkdir(parents=True)
    (user / "settings.json").write_text(json.dumps(SETTINGS))
    # With no abs-otel on PATH, and no marketplace to call.
    path = os.pathsep.join(each for each in os.get_exec_path() if not Path(each, "abs-otel").exists())
    env = {"PATH": path, "HOME": str(tmp_path), "EXTENSIONS_GALLERY": "{}", "ABS_SIMILARITY_MODEL": "wordllama"}
    command = [program, f"--user-data-dir={tmp_path}/data", f"--extensions-dir={tmp_path}/extensions"]
    subprocess.run([*command, "--install-extension", PACKAGE], env=env, check=True, capture_output=True)
    command += [f"--bind-addr=127.0.0.1:{port}", "--auth=none", tmp_path / "project"]
    command += ["--disable-telemetry", "--disable-update-check", "--disable-workspace-trust"]
    with (
        serving(command, tmp_path / "log", lambda: httpx.get(f"http://127.0.0.1:{port}/healthz").is_success, env),
        chromium() as browser,
    ):
        (page := browser.new_page(viewport={"width": 1500, "height": 900})).goto(f"http://127.0.0.1:{port}/")
        expect(page.get_by_role("treeitem").or_(page.locator(".explorer-folders-view")).first).to_be_visible()
        yield page


def choose(page, typed, entry):
    """From the quick pick, which lists an extension's commands only once it has been scanned."""
    row = page.locator(".quick-input-list .monaco-list-row", has_text=entry).first
    for _ in range(30):
        page.keyboard.press("F1")
        page.locator(".quick-input-box input").fill(typed)
        page.wait_for_timeout(700)
        if row.is_visible():
            return row.click()
        page.keyboard.press("Escape")
    raise AssertionError(f"{entry} is not offered")


def test_from_an_empty_folder_to_a_failure_at_its_line_and_the_designer(page, tmp_path):
    project = tmp_path / "project"
    choose(page, ">ABS: Init", "Init Project")
    expect(page.locator(".notification-list-item-message").first).to_contain_text("abs-otel was not found")
    (project / ".venv").symlink_to(sys.prefix)
    choose(page, ">ABS: Restart", "Restart Language Server")
    choose(page, ">ABS: Init", "Init Project")
    page.get_by_role("button", name="▶ Run").first.click()
    expect(page.locator(".testing-run-glyph.codicon-testing-passed-icon").first).to_be_visible()

    (project / "sessions/greeting.abs.yaml").write_text(FAILING)
    choose(page, "greeting.abs", "greeting.abs.yaml")
    expect(line := page.locator(".view-line", has_text="Bonjour").first).to_be_visible()
    page.get_by_role("button", name="▶ Run").first.click()
    expect(failure := page.locator(".test-error-content-widget").first).to_contain_text("contains Bonjour")
    assert abs(failure.bounding_box()["y"] - line.bounding_box()["y"]) < 10
    choose(page, ">Testing: Focus on Test Explorer", "Test Explorer")
    expect(page.locator(".test-explorer")).to_contain_text("greeting.abs.yaml")

    page.locator(".view-line", has_text="informs").first.click()
    page.keyboard.press("End")
    page.keyboard.type("\nopti", delay=50)
    expect(page.locator(".suggest-widget")).to_contain_text("optional")
    page.keyboard.press("Enter")
    page.keyboard.type("maybe")
    expect(page.locator(".squiggly-error").first).to_be_attached()
    choose(page, ">File: Revert", "Revert File")

    choose(page, ">ABS: Open Designer", "Open Designer")
    designer = page.frame_locator("iframe.webview").frame_locator("#active-frame").frame_locator("iframe")
    designer.get_by_role("button", name="Assistant asks").click()
    designer.get_by_role("button", name="Save", exact=True).click()
    expect(page.locator(".view-line", has_text=re.compile(r"action:\sasks"))).to_be_visible()
