import re

import pytest

from abs_otel.telemetry.otlp import encode
from tests.faults.bench import on_disk
from tests.support.monitor import running_monitor, wait_for
from tests.support.spans import SESSION, calls, chat, invoke, project, span, turn, user

READER, MARKER = ({"Authorization": f"Bearer {token}"} for token in ("to-read", "to-mark"))


def mark(monitor, conversation, kind, headers=None, **more):
    wish = {"conversation": conversation, "mark": kind, **more}
    return monitor.client.post(f"{monitor.web_url}/api/marks", json=wish, headers=headers)


def waiting(monitor, **filters):
    found = monitor.get("/api/conversations", params={"verdict": "fail", "rule": "no-delete", **filters}).json()
    return sorted(each["id"] for each in found["conversations"])


def test_marks_outlast_restarts_and_judging_again_but_cover_no_further_offence(tmp_path):
    with running_monitor(tmp_path, project(tmp_path)) as monitor:
        monitor.send(encode([record for name in "abc" for record in turn(name, "delete_account")] + turn("fine")))
        assert mark(monitor, "a", "handled", note="Rang Ms Quill").json()["marks"][0]["rule"] == "no-delete"
        mark(monitor, "b", "false_alarm").raise_for_status()
        refused = [mark(monitor, *wish).status_code for wish in (("fine", "handled"), ("x", "handled"), ("c", "ok"))]
        assert refused == [409, 404, 400]
        monitor.kill()
        monitor.start()
        monitor.send(encode(turn("a", at=-20) + turn("a", at=20)))
        assert (waiting(monitor), waiting(monitor, mark="false_alarm")) == (["c"], ["b"])
        monitor.send(encode(turn("b", "delete_account", order="1", at=20)))
        wait_for(lambda: waiting(monitor) == ["b", "c"])
        assert monitor.get("/api/marks?conversation=b").json()["marks"][0]["current"] is False
        assert mark(monitor, "b", None).json() == {"marks": []}
        assert b"Quill" in on_disk(monitor.data_dir)
        assert invoke("forget", "a", "--data-dir", monitor.data_dir).exit_code == 0
        assert b"Quill" not in on_disk(monitor.data_dir)


def test_a_mark_follows_a_trace_to_the_conversation_whose_id_comes_late(tmp_path):
    with running_monitor(tmp_path, project(tmp_path), "--settle=0.05s") as monitor:
        monitor.send(encode([first := chat("t", "1", [user("Refund"), calls("delete_account")], "root", 1)]))
        wait_for(lambda: mark(monitor, first.trace_id, "handled", rule="no-delete").is_success)
        monitor.send(encode([span("t", "root", conversation="named")]))
        wait_for(lambda: waiting(monitor, mark="handled") == ["named"])


@pytest.mark.parametrize(
    ("tokens", "flags", "allowed"),
    [
        ({"ABS_READ_TOKEN": "to-read", "ABS_MARK_TOKEN": "to-mark"}, [], [401, 403, 200]),
        ({"ABS_READ_TOKEN": "to-read"}, [], [401, 403, 401]),
        ({}, ["--allow-open-access"], [403, 403, 403]),
    ],
)
def test_marking_needs_a_right_beyond_reading(tmp_path, tokens, flags, allowed):
    with running_monitor(tmp_path, project(tmp_path), *flags, env=tokens) as monitor:
        monitor.send(encode(turn("a", "delete_account")))
        assert [mark(monitor, "a", "handled", each).status_code for each in (None, READER, MARKER)] == allowed
        assert mark(monitor, "a", "handled", MARKER | {"Origin": "https://elsewhere.example"}).status_code in (401, 403)
        key = re.search(r'name="key" value="([^"]+)"', monitor.get("/conversations/a", headers=READER).text)
        assert bool(key) == (200 in allowed)
        for form, site, status in (
            ({"key": key and key[1], "token": "to-mark"}, {}, 303 if key else 403),
            ({"key": key and key[1], "token": "to-read"}, {}, 403),
            ({"key": "guessed", "token": "to-mark"}, {}, 403),
            ({"key": key and key[1], "token": "to-mark"}, {"Sec-Fetch-Site": "same-site"}, 403),
        ):
            data = {"conversation": "a", "mark": "handled", "note": "Kept for me", **form}
            answer = monitor.client.post(f"{monitor.web_url}/marks", data=data, headers=READER | site)
            assert (answer.status_code, "Kept for me" in answer.text) == (status, status == 403)


def test_replay_says_which_marked_verdicts_an_edit_would_change(tmp_path):
    guard = "[{type: never, match: {action: calls, target: %s}}]"
    sessions = project(tmp_path, guards=guard % "'get_*'")
    with running_monitor(tmp_path, sessions) as monitor:
        monitor.send(encode(turn("wrongly", "get_order") + turn("rightly", "get_secret") + turn("c", "delete_account")))
        for name, kind in (("wrongly", "false_alarm"), ("rightly", "handled"), ("c", "handled")):
            mark(monitor, name, kind, note=f"of {name}").raise_for_status()
    replay = ("replay", sessions, monitor.data_dir, "--config-file", tmp_path / "abs.config.yaml")
    assert "Of 1 false alarm, 0 would no longer fail." in invoke(*replay).output
    project(tmp_path, SESSION.replace("delete_account", "close_account"), guards=guard % "get_secret")
    output = invoke(*replay).output
    assert re.findall(r"(\w+)~\w+  Refund: (.+?)  fail -> (.+?)  \(of", output) == [
        ("wrongly", "never calls get_*", "no verdict"),
        ("c", "no-delete", "pass"),
    ]
    assert "Of 2 handled failures, 1 would no longer fail:" in output
