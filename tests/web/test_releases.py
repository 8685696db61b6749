"""Failure rates by release: the same in the pages, in replay and in the metrics."""

import html
import json
import re

import pytest

from abs_otel.engine import Updates
from abs_otel.engine.scripted_runs import announcement
from abs_otel.engine.state import Episode, ProvisionalVerdict
from abs_otel.model import Verdict
from abs_otel.reports.rates import Rate
from abs_otel.service.release_counts import ReleaseCounts
from abs_otel.telemetry.otlp import encode
from tests.support.monitor import running_monitor, wait_for
from tests.support.spans import invoke, project, turn


def released(name, version, tool="get_order", at=0):
    records = turn(name, tool, at=at)
    for record in records:
        record.resource["service.version"] = version
        record.attributes |= {"gen_ai.request.model": "small"} if record.parent_id else {"app.prompt": f"p{version}"}
    return records


def split(page, name):
    section = re.search(rf'id="by-{name}".*?</section>', page, re.DOTALL)[0]
    rows = re.findall(r'<bdi>(.*?)</bdi>.*?data-label="failed">(.*?)</td>', section, re.DOTALL)
    return {value: re.sub("<.*?>", "", counts) for value, counts in rows}


def test_pages_replay_and_metrics_agree(tmp_path):
    sessions = project(tmp_path, more_config="prompt_version_keys: app.prompt\nmetric_labels: {service.version: 2}")
    with running_monitor(tmp_path, sessions, "--idle-timeout=0.5s", "--settle=0.1s") as monitor:
        monitor.send(encode([each for n in range(8) for each in released(f"old{n}", "1")]))
        monitor.send(encode(released("new", "2", at=3600) + released("bad", "2", "delete_account", at=3600)))
        monitor.wait_until_closed(10)
        guard = "/guard?session=Refund&rule=no-delete"
        page = monitor.get(guard).text
        assert list(split(page, "service_version").items()) == [("2", "1 of 2"), ("1", "0 of 8")]
        assert (split(page, "model"), split(page, "prompt_version")["p2"]) == ({"small": "1 of 10"}, "1 of 2")
        assert re.findall(r"<title>\w+ [\d :]+: (\d+ of \d+)", page) == ["0 of 8", "1 of 2"]
        link = re.search(r'href="\./(conversations\?[^"]*service_version=2[^"]*)"', page)[1]
        assert "<strong>1 conversation</strong>" in monitor.get("/" + html.unescape(link)).text
        counted = {
            (each.labels["service_version"], each.labels["verdict"]): each.value
            for each in monitor.samples("abs_release_verdicts_total")
            if each.labels["rule"] == "no-delete"
        }
        assert counted == {("1", "pass"): 8, ("1", "fail"): 0, ("2", "pass"): 1, ("2", "fail"): 1}
        # It goes on under the next release, and is counted once.
        monitor.send(encode(released("old0", "2", "delete_account", at=60)))
        expected = {"2": "1 of 2", "1": "0 of 7", "1 + 2": "1 of 1"}
        wait_for(lambda: split(monitor.get(guard).text, "service_version") == expected)
        assert monitor.total("abs_release_verdicts_total", service_version="(other)", rule="no-delete") == 1
        scripted = released("scripted", "2", "delete_account", at=3600)
        monitor.send(encode([*scripted, announcement("Refund", scripted[0].trace_id, "1" * 16, scripted[0].start)]))
    replay = ("replay", sessions, monitor.data_dir, "--config-file", tmp_path / "abs.config.yaml")
    rules = json.loads(invoke(*replay, "--split=service.version", "--format=json").stdout)["summary"]["rules"]
    (own,) = (rule["split"] for rule in rules if rule["rule"] == "no-delete")
    assert {s["values"]["service.version"]: f"{s['failed']} of {s['failed'] + s['passed']}" for s in own} == expected
    assert re.search(
        r"no-delete +small +2026-09-21T15 +1 of 2 +50% +9.5% to 90.5%",
        invoke(*replay, "--split=model", "--split=hour").output,
    )


@pytest.mark.parametrize(
    ("rate", "likely"), [((1, 2), "9.5% to 90.5%"), ((500, 1000), "46.9% to 53.1%"), ((0, 8), "0% to 32.4%")]
)
def test_few_conversations_do_not_look_like_many(rate, likely):
    assert Rate(*rate).likely == likely


def test_labels_stay_within_their_bound_and_a_new_release_takes_the_place_of_one_that_is_gone():
    def close(*models):
        verdicts = [ProvisionalVerdict(Verdict("S", "binding", "r", "never", "pass", ""), 0, "", "")]
        counts.hear(
            Updates(closed=[Episode(1, "c", 1, 0, 0, provisional=verdicts, release=("", m, "")) for m in models])
        )
        return {
            each.labels["model"]: each.value for family in counts.collect() for each in family.samples if each.value
        }

    clock = [0]
    counts = ReleaseCounts(lambda: {"model": 2}, lambda: clock[0])
    assert close("a", "b", *map(str, range(100))) == {"a": 1, "b": 1, "(other)": 100}
    clock[0] = 4000
    assert close("b", "c") == {"b": 2, "c": 1, "(other)": 100}
