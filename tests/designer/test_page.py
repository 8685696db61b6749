"""The designer in headless Chromium."""

import re
import subprocess
import sys
import threading
from contextlib import contextmanager
from types import SimpleNamespace

import httpx
import pytest
import yaml
from playwright.sync_api import expect

from abs_otel.telemetry.otlp import encode
from tests.runner import fakes
from tests.support.browser import chromium, tab
from tests.support.shop_policy import shop_traffic
from tests.support.spans import invoke, turn

pytestmark = pytest.mark.outside
MARKUP = "<img src=x onerror=alert(1)>"
BRANCHES = """\
# Ours
session: Status
behaviors:
  - { actor: user, action: says, content: Where is it? }   # first
  - { id: which, actor: assistant, action: asks, optional: true }
  - { actor: user, action: says, content: "4417", requires: which }
  - { actor: assistant, action: calls, target: get_order }
  - { actor: user, action: says, content: Thanks }
evaluations:
  - { type: never, match: { action: calls, target: delete_account } }
"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@contextmanager
def designing(browser, folder, *words):
    command = [sys.executable, "-m", "abs_otel", "design", "sessions", *words, "--no-browser"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        try:
            address = re.search(r"http\S+", process.stdout.readline())[0]
            with tab(browser, SimpleNamespace(web_url=address), viewport={"width": 1500, "height": 1100}) as page:
                page.goto(address)
                yield page
        finally:
            process.terminate()


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def create(page, kind, name):
    press(page, f"New {kind}")
    page.get_by_role("dialog").get_by_label("Name").fill(name)
    press(page, "Create")
    expect(page.locator("#saved")).to_have_text("Not saved")


def text_has(page, text):
    expect(page.locator("#yaml")).to_have_value(re.compile(re.escape(text)))


def fill(page, label, text):
    field = page.locator("#sheet").get_by_label(re.compile(f"{label}$")).first
    field.fill(text)
    field.blur()
    text_has(page, text)


def add(page, entry, **fields):
    count = page.locator("#canvas .item").count()
    page.locator("#palette").get_by_role("button", name=entry, exact=True).click()
    expect(page.locator("#canvas .item")).to_have_count(count + 1)
    for label, text in fields.items():
        fill(page, label, text)


def titles(page, group="Steps"):
    return page.locator("#canvas").get_by_role("group", name=group).locator("> ol > li > .head b")


def test_a_product_owner_builds_the_refund_session_from_an_empty_folder(browser, tmp_path):
    with designing(browser, tmp_path) as page:
        create(page, "session", "Refund")
        expect(page.locator("#problems")).to_contain_text("`behaviors` must be a list of at least one behavior")
        page.get_by_role("button", name="User says").drag_to(page.locator("#canvas").get_by_role("group", name="Steps"))
        expect(titles(page)).to_have_text(["user says"])
        fill(page, "content", "My kettle leaks and I want a refund. It is order #2046.")
        fill(page, "Add to capture", "orderId")
        fill(page, "capture orderId", "2046")
        add(page, "Assistant asks")
        add(page, "User confirms", content="Yes, please.")
        add(page, "Assistant calls", target="issue_refund")
        add(page, "Assistant informs")
        add(page, "contains", value="refund")
        page.get_by_role("button", name="Assistant calls", exact=True).drag_to(
            titles(page).nth(1), target_position={"x": 5, "y": 1}
        )
        expect(titles(page).nth(1)).to_have_text("assistant calls")
        fill(page, "target", "get_order")
        fill(page, "Add to with", "order_id")
        fill(page, "with order_id", "{{order}}")
        expect(page.locator("#sheet .problem")).to_have_count(0)
        expect(page.locator("#canvas .item").nth(1)).to_contain_text("orderId")
        fill(page, "with order_id", "{{orderId}}")
        add(page, "never", **{"match action": "hands_off", "match target": "Human Agent"})
        add(page, "sequence", **{"0 target": "get_order"})
        press(page, "Add to order")
        expect(page.locator("#sheet").get_by_label("1 target")).to_be_visible()
        fill(page, "1 target", "issue_refund")
        add(page, "variable consistency", variable="orderId")
        expect(page.locator("#problems .fail")).to_have_count(0)
        press(page, "Save")
        expect(page.locator("#saved")).to_have_text("Saved")
    written = yaml.safe_load((tmp_path / "sessions/refund.abs.yaml").read_text())
    assert [(each["action"], each.get("target")) for each in written["behaviors"]] == [
        ("says", None),
        ("calls", "get_order"),
        ("asks", None),
        ("confirms", None),
        ("calls", "issue_refund"),
        ("informs", None),
    ]
    assert [each["type"] for each in written["evaluations"]] == ["never", "sequence", "variable_consistency"]
    done = invoke(
        "run",
        tmp_path / "sessions",
        "--agent=demo",
        "--traces",
        "--grpc=127.0.0.1:0",
        "--http=127.0.0.1:0",
        "--settle=0.5s",
    )
    assert done.exit_code == 0, done.output


def test_edits_go_both_ways_by_keyboard_too_and_a_change_on_disk_is_not_lost(browser, tmp_path):
    (tmp_path / "sessions").mkdir()
    (file := tmp_path / "sessions/status.abs.yaml").write_bytes(saved := BRANCHES.replace("\n", "\r\n").encode())
    with designing(browser, tmp_path) as page:
        expect(page.locator("#flow g.branch")).to_have_text(["assistant asks", "user says"])
        page.locator(".choose").nth(3).focus()
        page.keyboard.press("Alt+ArrowDown")
        expect(titles(page).nth(4)).to_have_text("assistant calls get_order")
        expect(page.locator(".choose").nth(4)).to_be_focused()
        page.keyboard.press("Delete")
        expect(titles(page)).to_have_count(4)
        titles(page).nth(3).drag_to(titles(page).first, target_position={"x": 5, "y": 1})
        expect(page.locator(".choose").first).to_contain_text("Thanks")
        for _ in range(3):
            page.keyboard.press("Control+z")
        expect(page.locator("#yaml")).to_have_value(BRANCHES)
        page.keyboard.press("Control+s")
        press(page, "New fragment")
        page.get_by_role("dialog").get_by_label("Name").fill("greeting")
        press(page, "Create")
        add(page, "Include greeting")
        expect(page.locator("#problems .fail")).to_have_count(0)
        assert file.read_bytes() == saved

        page.locator("#yaml").fill(BRANCHES.replace("action: asks", "action: [asks"))
        expect(page.locator("#problems")).to_contain_text("Line ")
        expect(titles(page)).to_have_count(5)
        page.locator("#yaml").fill(
            BRANCHES.replace("get_order", f"'{MARKUP}'").replace("requires: which", "requires: wich")
        )
        expect(titles(page).nth(3)).to_contain_text(MARKUP)
        expect(page.locator("#canvas .item").nth(2)).to_contain_text("Did you mean `which`?")

        file.write_text(theirs := BRANCHES.replace("Thanks", "Cheers"))
        press(page, "Save")
        expect(page.get_by_role("alert")).to_contain_text("changed on disk")
        assert file.read_text() == theirs
        press(page, "Load what is on disk")
        expect(page.locator("#yaml")).to_have_value(theirs)
        file.write_text(BRANCHES)
        expect(page.locator("#yaml")).to_have_value(BRANCHES)

        api = page.url.partition("#")[0] + "api/save"
        wish = {"file": "theirs.abs.yaml", "text": "x"}
        assert httpx.post(api, json=wish, headers={"Sec-Fetch-Site": "cross-site"}).status_code == 403
        assert httpx.post(re.sub(r"/[^/]+/api", "/guess/api", api), json=wish).status_code == 404
        assert [path.name for path in file.parent.iterdir()] == [file.name]


def test_a_run_colours_the_steps_as_their_results_come(browser, tmp_path):
    (tmp_path / "sessions").mkdir()
    (tmp_path / "sessions/status.abs.yaml").write_text(
        BRANCHES + "---\nsession: Other\nbehaviors: [{actor: user, action: says}]\n"
    )
    may_go_on = threading.Event()
    replies = (
        "Which order?",
        fakes.calls("get_order"),
        "It is on its way.",
        lambda _: may_go_on.wait(60) and fakes.calls("delete_account"),
        "Bye.",
    )
    with fakes.agent(*replies) as agent, designing(browser, tmp_path, "--agent", agent.url) as page:
        press(page, "Run")
        expect(page.locator("#canvas .badge")).to_have_text(["sent", "pass", "sent", "pass"])
        may_go_on.set()
        expect(page.locator("#run .badge")).to_have_text("fail")
        expect(page.locator("#canvas .item.fail")).to_contain_text("the assistant called delete_account")
        assert len(agent.requests) == len(replies)


def test_a_guard_is_built_from_what_the_traffic_has_and_backtested_at_each_edit(browser, tmp_path):
    records = [*shop_traffic(3, 8, 1), *turn(MARKUP, "cancel_order", words=MARKUP)]
    (tmp_path / "traces.pb").write_bytes(encode(records)[0][1])
    with designing(browser, tmp_path, "traces.pb") as page:
        create(page, "policy", "Shop")
        press(page, "A field must be")
        dialog = page.get_by_role("dialog")
        for name, value in (
            ("tool", "cancel_order"),
            ("argument", "order_id"),
            ("field", "status"),
            ("value", "pending"),
        ):
            expect(page.locator(f"#offered-{name} option[value={value}]")).to_be_attached()
            dialog.locator(f"[name={name}]").fill(value)
        expect(dialog.get_by_label("As CEL")).to_have_text('latest({"order_id": args.order_id}).status == "pending"')
        press(page, "Add the guard")
        expect(page.locator("#backtest td")).to_have_text(["12", "3", "1", "8"])
        page.get_by_text("Undecided conversations").click()
        page.locator("#backtest").get_by_role("button", name=MARKUP).click()
        expect(dialog.locator(".words").first).to_have_text(MARKUP)
        dialog.get_by_role("button", name="Guard this call").click()
        dialog.locator("[name=argument]").fill("order_id")
        press(page, "Add the guard")
        expect(page.locator("#changed")).to_contain_text("1 now fails")
        page.locator(".choose").first.click()
        page.locator("#sheet").get_by_label("0 that").fill("latest({'order_id': args.order_id}).status in")
        expect(page.locator("#sheet .problem")).to_be_visible()
        expect(page.locator("#backtest")).to_contain_text("Waiting until the mistakes are mended")
        page.locator("#sheet").get_by_label("0 that").fill("latest({'order_id': args.order_id}).status != 'lost'")
        expect(page.locator("#changed")).to_contain_text("3 no longer fail")

        press(page, "From traffic")
        expect(dialog.get_by_role("button", name="Add the guard").first).to_be_visible()
        dialog.get_by_role("button", name="Add the guard").first.click()
        expect(titles(page, "Guards")).to_have_count(3)
        press(page, "Save")
        press(page, "From traffic")
        dialog.get_by_role("button", name="bad0").click()
        press(page, "Make a session of it")
        dialog.get_by_label("Name").fill("Cancel")
        press(page, "Create")
        expect(titles(page).nth(1)).to_have_text("assistant calls get_order")
        assert page.locator("main img").count() == 0
    assert "1 policy, 0 errors" in invoke("validate", tmp_path / "sessions").output
