"""The pages over plain HTTP."""

import html
import re

import pytest

from abs_otel.model import Step
from abs_otel.reports.transcript import step_line
from abs_otel.telemetry.otlp import encode
from abs_otel.units import format_moment
from abs_otel.web.rendering import _templates
from tests.support.monitor import running_monitor, wait_for
from tests.support.spans import SESSION, START, chat, project, replay_json, says, turn, user

REFUND = "Damaged item refund"


def listed_in(text):
    return re.findall(r'class="name"[^>]*><bdi>(?:conv-)?(\w+)', text)


def listed(page):
    return listed_in(page.text)


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({}, range(101, 111)),
        ({"verdict": "fail"}, [102, 103, 104, 105, 108]),
        ({"verdict": "fail", "session": REFUND, "rule": "never hands_off Human Agent"}, [102]),
        ({"verdict": "inconclusive"}, [102]),
        ({"verdict": "pass", "rule": "sequence asks > get_order > informs"}, [107]),
        ({"verdict": "unmatched"}, [110]),
        ({"verdict": "pending"}, []),
        ({"session": "Order status"}, [107, 108]),
        ({"session": "' OR 1=1 --"}, []),
        ({"session": "Order status", "since": "1h"}, [107, 108]),
        ({"until": "2020-01-01"}, []),
        ({"state": "open"}, []),
    ],
)
def test_the_address_holds_the_filters(shop, filters, expected):
    page = shop.get("/conversations", params=filters).raise_for_status()
    assert sorted(map(int, listed(page))) == list(expected)


@pytest.mark.parametrize(
    "query", ["verdict=failed", "since=yesterday-ish", "since=1h&until=2h", "before=x", "q=%23", "mark=done"]
)
def test_a_bad_filter_is_explained_and_not_shown_as_an_empty_list(shop, query):
    page = shop.get(f"/conversations?{query}")
    assert (page.status_code, "These filters cannot be used" in page.text) == (400, True)


def test_an_exemplars_trace_leads_to_the_step(shop):
    conversation = shop.conversation("conv-102-00000000")
    trace_id = conversation["steps"][7]["trace_id"]
    page = shop.get(f"/traces/{trace_id}", follow_redirects=True)
    assert re.search(r'id="evidence".*?class="number">(\d+)', page.text, re.DOTALL)[1] == "8"
    assert f'href="https://traces.example/trace/{trace_id}"' in page.text
    assert "Why it matched" in page.text
    assert shop.get(f"/traces/{conversation['steps'][0]['trace_id']}").headers["Location"].endswith("#step-1")
    assert "None has all of" in shop.get("/find", params={"id": "unheard of"}, follow_redirects=True).text


def test_pages_of_a_list_hold_each_conversation_once_while_they_change_and_lead_back(tmp_path):
    def onward(page, way):
        found = re.search(rf'rel="{way}" href="\./([^"]*)"', page.text)
        return found and monitor.get("/" + html.unescape(found[1]))

    with running_monitor(tmp_path, project(tmp_path)) as monitor:
        monitor.send(encode([record for number in range(120) for record in turn(f"c{number}", "delete_account")]))
        for at, query in enumerate(("", "verdict=fail", "verdict=pending", "session=Refund", "q=refund+4417"), 1):
            pages = [monitor.get(f"/conversations?{query}")]
            monitor.send(encode([each for n in range(0, 120, 7) for each in turn(f"c{n}", "delete_account", at=at)]))
            while page := onward(pages[-1], "next"):
                pages.append(page)
            assert sorted(name for page in pages for name in listed(page)) == sorted(f"c{n}" for n in range(120))
            assert "120 conversations</strong>, of which these are 101 to 120" in pages[2].text
            assert [listed(onward(page, "prev")) for page in pages[1:]] == [listed(page) for page in pages[:2]]


def test_the_monitor_and_replay_name_episodes_alike_when_the_later_one_comes_first(tmp_path):
    sessions = project(tmp_path, more_config="results: {log_failures: true}")
    with running_monitor(tmp_path, sessions) as monitor:
        for records in (turn("a", "delete_account", at=7200), turn("a~2"), turn("a", at=60), turn("a")):
            monitor.send(encode(records))
        replayed = replay_json(sessions, monitor.data_dir, "--config-file", tmp_path / "abs.config.yaml")
        first, other, later = replayed
        assert (first["id"], other["id"], later["id"]) == ("a", "a~2", later["address"])
        for each in replayed:
            assert monitor.conversation(each["id"]) == monitor.conversation(each["address"]) == each
        links = re.findall(r'class="name" href="[^"]*conversations/([^"#]+)', monitor.get("/conversations").text)
        assert sorted(monitor.conversation(link)["id"] for link in links) == sorted(each["id"] for each in replayed)
        assert "delete_account" in monitor.get(f"/conversations/{later['address']}").text
        assert f'"conversation":"a","address":"{later["address"]}"' in monitor.log
        chosen = replay_json(sessions, monitor.data_dir, "--conversation", later["address"])
        assert [each["id"] for each in chosen] == [later["id"]]


def test_a_refused_call_is_shown_as_such():
    step = Step("assistant", "calls", "refund", status="refused")
    shown = _templates.get_template("parts.html").module.step({"step": step, "verdicts": []}, None)
    assert "refused, so it did not run" in shown
    assert step_line(step) == "assistant calls refund (refused)"


def test_gaps_and_guards_that_may_check_nothing_are_marked(tmp_path):
    with running_monitor(tmp_path, project(tmp_path)) as monitor:
        hidden = chat("c@0", "third", [user(""), says("")], "root", 3)
        hidden.attributes = {"gen_ai.operation.name": "chat"}
        monitor.send(encode([*turn("c"), hidden]))
        assert "No span has shown or offered delete_account" in monitor.get("/").text
        assert "Steps may be missing" in monitor.get("/conversations/c").text
        monitor.send(encode(turn("d", "delete_account")))
        assert "No span has shown" not in monitor.get("/").text


def test_a_row_never_looks_better_than_its_conversation(shop):
    page = shop.get("/conversations", params={"verdict": "pass"}).text
    badges = dict(
        zip(listed_in(page), re.findall(r'class="standing"[^>]*><span class="badge (\w+)', page), strict=True)
    )
    assert {name for name, badge in badges.items() if badge == "fail"} == {"102", "103", "104", "105", "108"} & {
        *badges
    }
    assert {"fail", "pass"} == set(badges.values())


def test_each_count_on_the_overview_leads_to_a_list_of_that_length(shop):
    links = re.findall(r'href="\./(conversations\?[^"]*counted=(\d+))"', shop.get("/").text)
    assert len(links) > 10
    for address, count in links:
        page = shop.get("/" + html.unescape(address))
        assert (len(listed(page)), "The count that led here" in page.text) == (int(count), False), address
    assert "since expired, been forgotten" in shop.get("/conversations?verdict=fail&counted=9").text


def test_a_time_finds_the_conversations_that_were_under_way(tmp_path):
    with running_monitor(tmp_path, project(tmp_path)) as monitor:
        monitor.send(encode([*turn("long", "delete_account"), *turn("long", at=1800), *turn("later", at=900)]))
        minute = {"since": format_moment((START - 30) * 10**9), "until": format_moment((START + 30) * 10**9)}
        day = minute["since"][:10]
        for filters, expected in (
            (minute, ["long"]),
            (minute | {"verdict": "fail"}, ["long"]),
            ({"since": day, "until": day}, ["later", "long"]),
            ({"since": "15min", "until": "now", "verdict": "fail"}, ["long"]),
            ({"until": format_moment((START - 30) * 10**9)}, []),
        ):
            assert sorted(listed(monitor.get("/conversations", params=filters).raise_for_status())) == expected


def test_a_reused_id_leads_to_its_newest_episode_and_that_to_the_others(tmp_path):
    with running_monitor(tmp_path, project(tmp_path)) as monitor:
        monitor.send(encode([*turn("u8", "delete_account"), *turn("u8", "get_policy", at=7200)]))
        for address in ("/find?id=u8", "/conversations/u8"):
            page = monitor.get(address, follow_redirects=True).text
            assert ("get_policy" in page, "Episode 2 of 2 of this ID, the newest" in page) == (True, True)
        (other,) = re.findall(r'href="\.\./([^"]+)">[^<]*\(failed\)', page)
        assert "Episode 1 of 2" in monitor.get(f"/{other}").text


def test_an_older_conversation_is_shown_with_the_rules_that_judged_it(tmp_path):
    sessions = project(tmp_path)
    with running_monitor(tmp_path, sessions, "--idle-timeout=0.3s", "--settle=0.1s") as monitor:
        monitor.send(encode(turn("old", "delete_account")))
        monitor.wait_until_closed(1)
        assert "changed since" not in monitor.get("/conversations/old").text
        monitor.stop()
        sessions.write_text(SESSION.replace("get_order", "find_parcel").replace("delete_account", "close_account"))
        monitor.start()
        page = monitor.get("/conversations/old").text
        assert ("has changed since" in page, "target: delete_account" in page) == (True, True)
        assert re.findall("find_parcel|close_account", page) == []
        assert re.search(r'class="behavior absent".*?get_order', page, re.DOTALL)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("👨\u200d👩\u200d👧 می\u200cخواهم\u200f", None),
        ("🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f", None),
        ("\u202bהזמנה \u202c \u2066#4417\u2069", None),
        ("pay \u202eexe.fdp", "pay \\u202eexe.fdp"),
        ("a\u2067 b \u2069c", "a\\u2067 b \\u2069c"),
        ("שלום \u2067 not closed", "שלום \\u2067 not closed"),
        ("🏴\U000e0068\U000e0069\U000e007f", "🏴\\U000e0068\\U000e0069\\U000e007f"),
    ],
)
def test_only_harmful_controls_are_spelt_out(text, shown):
    assert _templates.from_string("{{ text }}").render(text=text) == (shown or text)


def test_the_demo_asks_for_the_tokens_that_are_set(tmp_path):
    tokens = {"ABS_READ_TOKEN": "to-read", "ABS_SEND_TOKEN": "to-send"}
    with running_monitor(tmp_path, None, command="demo", env=tokens) as demo:
        assert demo.get("/").status_code == 401
        wait_for(lambda: listed(demo.get("/conversations", auth=("me", "to-read"))))
