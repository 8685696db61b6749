"""The pages in headless Chromium."""

import re
import threading

import pytest
from playwright.sync_api import expect

from abs_otel.telemetry.otlp import encode
from tests.faults.wires import body_of
from tests.runner.fakes import Raw, agent
from tests.support.browser import tab
from tests.support.monitor import running_monitor, stored_records
from tests.support.shop_policy import SENTENCE, shop_traffic, write_policy
from tests.support.spans import SESSION, calls, chat, project, result, says, turn, user

pytestmark = pytest.mark.outside
PAGES = ["/", "/conversations", "/conversations?verdict=fail", "/conversations/conv-102-00000000"]
PAGES += ["/guard?session=Damaged+item+refund&rule=never+hands_off+Human+Agent"]
MARKUP = "\"'></bdi><img src=x onerror=alert(1)><script>alert(1)</script>{{7*7}}"
# The least contrast between any text and what lies behind it, as WCAG counts it.
CONTRAST = """() => {
  const paint = document.createElement("canvas").getContext("2d", {willReadFrequently: true});
  const light = (colours) => {
    for (const colour of ["white", ...colours]) { paint.fillStyle = colour; paint.fillRect(0, 0, 1, 1); }
    const [r, g, b] = [...paint.getImageData(0, 0, 1, 1).data].map((part) => part / 255)
      .map((part) => part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const behind = (node) => node ? [...behind(node.parentElement), getComputedStyle(node).backgroundColor] : [];
  const hasText = (node) => [...node.childNodes].some((child) => child.nodeType == 3 && child.data.trim());
  return Math.min(...[...document.querySelectorAll("body *")].filter(hasText).map((node) => {
    const ratio = light([...behind(node), getComputedStyle(node).color]) / light(behind(node));
    return Math.max(ratio, 1 / ratio);
  }));
}"""


def tab_to(page, text):
    for _ in range(60):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.textContent") == text:
            assert page.evaluate("getComputedStyle(document.activeElement).outlineStyle") != "none"
            return
    raise AssertionError(f"the keyboard does not reach {text}")


def test_from_an_alerts_link_to_the_step_and_the_download_by_keyboard(browser, shop):
    with tab(browser, shop) as page:
        page.goto("/conversations?session=Damaged+item+refund&rule=never+hands_off+Human+Agent&verdict=fail")
        expect(page.locator("#latest .line.fail")).to_contain_text("human_agent")
        tab_to(page, "Open the conversation")
        page.keyboard.press("Enter")
        expect(page.locator("#evidence .line.fail")).to_contain_text("human_agent")
        expect(page.locator(".behavior.absent").first).to_contain_text("issue_refund")
        with page.expect_download() as download:
            tab_to(page, "Download as a test")
            page.keyboard.press("Enter")
        assert "type: never" in download.value.path().read_text()


def test_the_filter_form_makes_a_linkable_address(browser, shop):
    with tab(browser, shop) as page:
        page.goto("/conversations")
        page.locator("[name=session]").select_option("Order status")
        page.locator("[name=verdict]").select_option("fail")
        page.get_by_label("Since").press("Enter")
        expect(page).to_have_url(re.compile("session=Order.status.*verdict=fail"))
        expect(page.locator(".rows .name")).to_have_text(["conv-108-00000000"])
        page.go_back()
        expect(page.locator(".rows .name")).to_have_count(10)
        expect(page.locator("[name=verdict]")).to_have_value("")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_every_page_fits_a_phone_and_is_legible(browser, shop, scheme):
    with tab(browser, shop, color_scheme=scheme, viewport={"width": 360, "height": 700}, is_mobile=True) as page:
        for path in PAGES:
            page.goto(path)
            assert page.evaluate("document.documentElement.scrollWidth") <= 360, path
            assert page.evaluate(CONTRAST) >= 4.5, path
        red = page.evaluate("getComputedStyle(document.body).color.match(/\\d+/)[0]")
        assert (int(red) > 128) == (scheme == "dark")


def test_a_browser_logs_in_and_the_list_is_live_until_the_monitor_goes(browser, tmp_path):
    login = {"username": "on-call", "password": "token-for-reading"}
    with (
        running_monitor(tmp_path, project(tmp_path), env={"ABS_READ_TOKEN": login["password"]}) as monitor,
        tab(browser, monitor, http_credentials=login) as page,
    ):
        page.goto("/conversations?verdict=fail")
        expect(page.get_by_text("No stored conversation fits")).to_be_visible()
        monitor.send(encode(turn("just now", "delete_account")))
        expect(page.locator(".rows .name")).to_have_text(["just now"])
        page.locator(".rows .name").focus()
        place = page.locator(".rows .name").bounding_box()
        monitor.send(encode(turn("newer", "delete_account")))
        expect(offer := page.get_by_role("button", name="Show 1 new")).to_be_visible()
        expect(page.locator(".rows .name")).to_be_focused()
        assert page.locator(".rows .name").bounding_box() == place
        offer.click()
        expect(page.locator(".rows .name")).to_have_text(["newer", "just now"])
        monitor.kill()
        expect(page.get_by_role("status")).to_contain_text("Out of date")


def test_all_that_came_from_a_span_stays_text(browser, tmp_path):
    name, words = f"../?#%{MARKUP}", f"Refund {MARKUP} " + "w" * 500
    history = [user(words), calls(MARKUP, **{MARKUP: MARKUP}), result(MARKUP, MARKUP), calls("delete_account")]
    records = [chat("t", str(n), history[: 2 * n], at=n, conversation=name) for n in (1, 2)]
    records.append(chat("t", MARKUP, [*history, result("delete_account"), says(MARKUP)], at=3, conversation=name))
    records[0].resource |= {"service.name": MARKUP, "service.version": MARKUP}
    sessions = project(tmp_path, SESSION.replace("id: no-delete", "id: '<img src=x>'"))
    with (
        running_monitor(tmp_path, sessions) as monitor,
        tab(browser, monitor, viewport={"width": 360, "height": 700}) as page,
    ):
        monitor.send(encode(records))
        visits = [
            lambda: page.goto("/"),
            lambda: page.goto("/conversations?verdict=fail"),
            lambda: page.locator(".rows .name").click(),
            lambda: expect(page.get_by_role("heading", level=1)).to_contain_text(name),
            lambda: expect(page.locator("#step-1")).to_contain_text(words),
            lambda: page.goto(f"/conversations?session={MARKUP}&rule={MARKUP}&since={MARKUP}"),
            lambda: page.goto(f"/find?id={MARKUP}"),
            lambda: page.locator(".rows .name").click(),
            lambda: (page.get_by_label("Note").fill(MARKUP), page.get_by_role("button", name="Handled").click()),
            lambda: expect(page.locator(".mark .words")).to_have_text(MARKUP),
            lambda: page.get_by_text("Rate over time").click(),
        ]
        for visit in visits:
            visit()
            expect(page.locator("main")).to_contain_text("<img src=x")
            assert page.locator("main img, main script").count() == 0
            assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_page_on_another_site_can_neither_post_nor_read(browser, tmp_path):
    script = """async ([otlp, web, body]) => {
      const tries = ["application/x-protobuf", "text/plain"].flatMap((type) => ["cors", "no-cors"].map((mode) =>
        fetch(otlp + "/v1/traces",
              {method: "POST", mode, headers: {"Content-Type": type}, body: new Uint8Array(body)})));
      tries.push(fetch(web + "/api/conversations/ours"));
      return Promise.all(tries.map((each) => each.then((answer) => answer.text(), () => "")));
    }"""
    with (
        running_monitor(tmp_path, project(tmp_path)) as monitor,
        agent(Raw("<p>Another site", headers=[("Content-Type", "text/html")])) as site,
        browser.new_context() as context,
    ):
        monitor.send(encode(turn("ours", "delete_account")))
        (page := context.new_page()).goto(site.url.replace("127.0.0.1", "localhost"))
        assert page.evaluate(script, [monitor.http_url, monitor.web_url, list(body_of(turn("theirs")))]) == [""] * 5
        assert monitor.total("abs_requests_rejected_total") > 0
        assert len(stored_records(monitor.data_dir)) == 3
        fields = "<input name=conversation value=ours><button name=mark value=handled>Go</button>"
        page.set_content(f'<form method=post action="{monitor.web_url}/marks">{fields}</form>')
        page.get_by_role("button").click()
        expect(page.get_by_role("alert")).to_contain_text("another site")
        assert monitor.get("/api/marks?conversation=ours").json() == {"marks": []}


def test_a_policys_pages_give_the_sentence_the_steps_and_what_did_not_apply(browser, tmp_path):
    with (
        running_monitor(tmp_path, write_policy(tmp_path), "--idle-timeout=1s", "--settle=0.2s") as monitor,
        tab(browser, monitor, viewport={"width": 360, "height": 700}) as page,
    ):
        monitor.send(encode(shop_traffic(8, 0, 3)))
        monitor.wait_until_closed(11)
        page.goto("/")
        expect(page.locator(".guards .sentence")).to_have_text(SENTENCE)
        expect(page.locator("[data-label=fail]")).to_have_text("8 of 8")
        page.locator(".total.fail").click()
        expect(page.locator("#latest .number")).to_have_text(["10", "1", "3", "8", "9"])
        page.get_by_text("Open the conversation").click()
        expect(page.locator("#step-10.fail")).to_contain_text('order.status is "delivered", from step 3')
        page.locator(".verdicts").get_by_text("step 3").click()
        expect(page.locator("#step-3:target")).to_contain_text("A value from here decided pending only")
        expect(page.locator(".beside, .expected")).to_have_count(0)
        page.goto("/")
        page.locator(".total.not_applied").click()
        expect(page.locator(".rows .badge")).to_have_text(["not applied"] * 3)
        page.locator(".rows .name").first.click()
        expect(page.locator(".verdicts .badge")).to_have_text("not applied")
        for path in ("/", "/conversations/bad0", "/conversations/idle0"):
            page.goto(path)
            assert page.evaluate("document.documentElement.scrollWidth") <= 360, path
            assert page.evaluate(CONTRAST) >= 4.5, path


@pytest.mark.parametrize("viewport", [{"width": 1280, "height": 720}, {"width": 360, "height": 700}])
def test_rule_reason_and_offence_are_on_the_first_screen_however_long_the_payloads(browser, tmp_path, viewport):
    long = "\n".join(f"line {n} of a long text" for n in range(400))
    history = [user(f"Refund {long}"), calls("get_order"), result("get_order", long), calls("delete_account", why=long)]
    records = [chat("t", str(n), history[: 2 * n], at=n, conversation="c") for n in (1, 2)]
    with running_monitor(tmp_path, project(tmp_path)) as monitor, tab(browser, monitor, viewport=viewport) as page:
        monitor.send(encode(records))
        for address in ("/conversations?session=Refund&rule=no-delete&verdict=fail", f"/traces/{records[0].trace_id}"):
            page.goto(address)
            card = page.locator(".latest")
            for part in (card.get_by_text("no-delete"), card.locator(".reason"), card.locator(".line.fail code")):
                expect(part).to_be_in_viewport(ratio=1)


def test_an_open_conversations_page_keeps_up_and_a_reader_with_the_mark_token_marks_it(browser, tmp_path):
    tokens = {"ABS_READ_TOKEN": "to-read", "ABS_MARK_TOKEN": "to-mark"}
    with (
        running_monitor(tmp_path, project(tmp_path), env=tokens) as monitor,
        tab(browser, monitor, http_credentials={"username": "Noor", "password": "to-read"}) as page,
    ):
        monitor.send(encode(turn("c")))
        page.clock.install()
        page.goto("/conversations/c")
        page.locator(".written summary").first.click()
        monitor.send(encode(turn("c", "delete_account", at=10)))
        expect(page.locator("#step-6.fail")).to_contain_text("delete_account")
        expect(page.locator(".written").first).to_have_attribute("open", "")
        page.get_by_label("Note").fill("Asked for by the user")
        monitor.send(encode(turn("c", at=20)))
        expect(page.locator("#step-12")).to_be_attached()
        page.get_by_label("Mark token").fill("to-mark")
        page.get_by_role("button", name="False alarm").click()
        expect(page.locator("#evidence .mark")).to_contain_text("by Noor, just now")
        expect(page.locator("#evidence .mark")).to_contain_text("Asked for by the user")
        page.get_by_role("button", name="Pause").click()
        page.clock.fast_forward("05:30")
        expect(page.locator("#evidence .mark")).to_contain_text("5 min ago")
        page.goto("/conversations?verdict=fail")
        expect(page.locator(".tally")).to_contain_text("0 conversations. 1 more is marked.")
        page.goto("/")
        expect(page.locator("[data-label='false alarms']").first).to_have_text("1 of 1 (100%)")


def test_a_judges_verdict_appears_on_the_open_page_and_can_be_marked(browser, tmp_path):
    sessions = project(
        tmp_path,
        SESSION + "  - {id: polite, type: llm_judge, criteria: It is polite.}",
        "judges: {enabled: true, sample: 1}",
        "all",
    )
    may_answer = threading.Event()
    with (
        agent(lambda _: may_answer.wait(60) and '{"score": 0, "reason": "It is curt."}') as judge,
        running_monitor(
            tmp_path,
            sessions,
            "--idle-timeout=0.3s",
            "--judge-base-url",
            judge.url,
            "--judge-model=m",
            "--judge-api-key=k",
        ) as monitor,
        tab(browser, monitor) as page,
    ):
        monitor.send(encode(turn("c")))
        monitor.wait_until_closed(1)
        page.goto("/conversations/c")
        expect(page.locator(".verdicts")).to_contain_text("A judge is asked")
        may_answer.set()
        expect(page.locator("#evidence")).to_contain_text("It is curt.")
        page.get_by_role("button", name="False alarm").click()
        page.get_by_text("Rate over time").click()
        expect(page.locator("main")).to_contain_text("1 of 1 closed conversations failed")
