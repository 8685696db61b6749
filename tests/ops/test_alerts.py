"""Every alert under `promtool test rules`. A case changes a healthy deployment and lists all that fires, by minute."""

import subprocess
from pathlib import Path

import pytest
import yaml

from dashboards.source.__main__ import files
from dashboards.source.alerts import ALERTS
from dashboards.source.site import Site
from tests.support.programs import need

RULES = Path(__file__).parents[2] / "dashboards/prometheus/rules.yaml"
GUARD = 'session="Refund", rule="guard"'


def series(name, labels="", on="a"):
    return f'{name}{{job="abs", instance="{on}", {labels}}}'


def failure(matched_by="binding", kind="never", on="a", guard=GUARD):
    return series("abs_last_failure_timestamp_seconds", f'{guard}, type="{kind}", matched_by="{matched_by}"', on)


def verdicts(verdict, matched_by="binding", kind="sequence", on="a", name="abs_verdicts_applied_total"):
    return series(name, f'{GUARD}, type="{kind}", verdict="{verdict}", matched_by="{matched_by}"', on)


def info(severity, message="", on="a", guard=GUARD):
    return series("abs_rule_info", f'{guard}, severity="{severity}"' + f', message="{message}"' * bool(message), on)


def spans(on="a"):
    return series("abs_records_received_total", 'signal="traces"', on)


def closed(matched, on="a"):
    return series("abs_conversations_closed_total", f'matched="{matched}"', on)


def seen(on="a"):
    return series("abs_rule_target_seen", GUARD, on)


def rejected(reason):
    return series("abs_requests_rejected_total", f'reason="{reason}"')


def healthy(on):
    flat = {
        "up": 1,
        "abs_build_info": 1,
        "abs_sessions_loaded": 3,
        "abs_reload_success": 1,
        "abs_backlog_seconds": 0,
        "abs_records_rejected_total": 7,
        "abs_records_unreadable_total": 7,
        "abs_records_set_aside_total": 7,
        "abs_traces_unread_total": 7,
    }
    growing = dict.fromkeys([spans(on), closed("true", on)], "0+10x500")
    growing[series("abs_conversation_gaps_total", 'kind="unread"', on=on)] = "3x500"
    return {series(name, on=on): f"{value}x500" for name, value in flat.items()} | growing | {seen(on): "1x500"}


def gone(on, up):
    """An instance that stops answering at minute 10."""
    ended = {series(name, on=on): "1x9 stale" for name in ("abs_build_info", "abs_sessions_loaded")}
    return ended | {series("up", on=on): up}


NEVER, SIMILAR = "AbsNeverViolated", "AbsNeverViolatedBySimilarity"
BROKEN, RATE = "AbsGuardViolated", "AbsFailureRateHigh"
PAGES, WARNS = {info("page"): "1x500"}, {info("warn"): "1x500"}
REQUIRE_FAILS = {failure(kind="require"): "0x29 1790x99"}

# One sample a minute: `0x9` is ten zeros, `_x5` five missed scrapes, `0+2x9` a counter. Time starts at 0.
CASES = {
    "healthy": ({failure(): "0x500"}, {30: None, 480: None}),
    "first violation": ({failure(): "0x29 1790x99"}, {29: None, 30: NEVER, 44: NEVER, 46: None, 120: None}),
    "second violation": ({failure(): "0x29 1790x29 3590x60"}, {50: None, 60: NEVER, 76: None}),
    "violation by attribute": ({failure("attribute"): "0x29 1790x99"}, {30: NEVER}),
    "violation before the first scrape": ({failure(): "_x30 1790x99"}, {30: NEVER, 46: None}),
    "violation just before a restart": ({failure(): "0x29 stale _x2 1790x99"}, {32: None, 33: NEVER, 50: None}),
    "violation just before a long outage": (
        {failure(): "0x29 stale _x59 1790x99"},
        {89: None, 90: NEVER, 104: NEVER, 106: None},
    ),
    "restart after a violation": ({failure(): "0x29 1790x29 stale _x59 1790x99"}, {60: None, 120: None, 130: None}),
    "restart after an outage longer than the lookback": (
        {failure(): "0x29 1790x9 stale _x399 1790x60", failure(on="b"): "0x500"},
        {440: None, 450: None},
    ),
    "old violation, new Prometheus": ({failure(): "_x90 1790x99"}, {90: None, 106: None}),
    "violation on a worker that then dies": (
        {failure(): "0x500", failure(on="b"): "0x29 1790 stale"},
        {30: NEVER, 44: NEVER, 46: None},
    ),
    "two workers, one alert": ({failure(): "0x29 1790x99", failure(on="b"): "0x29 1780x99"}, {30: NEVER}),
    "rebalance after a violation": (
        {failure(): "0x29 1790x29 stale", failure(on="b"): "0x500", failure(on="c"): "_x61 0x99"},
        {62: None, 80: None},
    ),
    "violation by similarity": ({failure("similarity"): "0x29 1790x99"}, {29: None, 30: SIMILAR, 46: None}),
    "a ban as it is by default": (PAGES | {failure(): "0x29 1790x99"}, {29: None, 30: NEVER, 44: NEVER, 46: None}),
    "a ban that only warns": (WARNS | {failure(): "0x29 1790x99", failure("similarity"): "0x29 1790x99"}, {30: None}),
    "a ban that only warns, and an outage": (WARNS | {failure(): "0x29 stale _x59 1790x99"}, {90: None}),
    "one failure of a guard that warns": (WARNS | REQUIRE_FAILS, {30: None}),
    "one failure of a guard that pages": (PAGES | REQUIRE_FAILS, {29: None, 30: BROKEN, 44: BROKEN, 46: None}),
    "a guard that pages, in a guessed session": (
        PAGES | {failure("similarity", "sequence"): "0x29 1790x99"},
        {30: "AbsGuardViolatedBySimilarity"},
    ),
    "a guard that pages, in a scripted run": (PAGES | {failure("run", "require"): "0x29 1790x99"}, {30: None}),
    "a guard that pages, before a long outage": (
        {info("page"): "1x29 stale _x59 1x99", failure(kind="require"): "0x29 stale _x59 1790x99"},
        {89: None, 90: BROKEN, 104: BROKEN, 106: None},
    ),
    "a guard is removed just after it fails": (
        {info("page", "Old."): "1x30 stale", failure(kind="require"): "0x29 1790 stale"},
        {30: BROKEN, 44: BROKEN, 46: None},
    ),
    "a guard is set to warn just after it fails": (
        {info("page"): "1x30 stale", info("warn"): "_x31 1x99", failure(kind="require"): "0x29 1790x29 3590x30"},
        {30: BROKEN, 32: BROKEN, 44: BROKEN, 46: None, 60: None},
    ),
    "a ban is set to warn just after it fails": (
        {info("page"): "1x30 stale", info("warn"): "_x31 1x99", failure(): "0x29 1790x29 3590x30"},
        {30: NEVER, 32: NEVER, 44: NEVER, 46: None, 60: None},
    ),
    "a guard is set to page long after it failed": (
        {info("warn"): "1x59 stale", info("page"): "_x60 1x99"} | REQUIRE_FAILS,
        {30: None, 61: None},
    ),
    "workers disagree during a rollout": (
        {info("warn", "Old."): "1x99", info("page", "New.", "b"): "1x99"} | REQUIRE_FAILS,
        {30: BROKEN, 44: BROKEN},
    ),
    "a guard that fails whenever it applies": (
        WARNS
        | {verdicts("fail"): "0+0.3x99", verdicts("pass"): "0x99"}
        | {verdicts("pass", name="abs_verdicts_total"): "0+7x99"},
        {60: RATE},
    ),
    "a guard that pages has no rate alert": (PAGES | {verdicts("fail"): "0+1x99"}, {60: None}),
    "a new sentence does not restart the wait for a rate alert": (
        {info("warn", "Old."): "1x14 stale", info("warn", "New."): "_x15 1x99", verdicts("fail"): "0+1x99"},
        {15: None, 21: RATE},
    ),
    "scripted runs": (
        WARNS
        | {
            failure("run"): "0x29 1790x99",
            verdicts("fail", "run"): "0+9x99",
            verdicts("inconclusive", "run"): "0+99x99",
            verdicts("pass"): "0+1x99",
        },
        {30: None, 90: None},
    ),
    "failure rate": (
        WARNS | {verdicts("fail"): "0+1x59 59x99", verdicts("pass"): "0+4x199"},
        {15: None, 30: "AbsFailureRateHigh", 100: None},
    ),
    "failures on one worker, passes on another": (
        WARNS | {verdicts("fail"): "0+1x99", verdicts("pass", on="b"): "0+20x99"},
        {60: None},
    ),
    "few failures on each of two workers": (
        WARNS | {verdicts("fail"): "0+0.1x99", verdicts("fail", on="b"): "0+0.1x99"},
        {60: "AbsFailureRateHigh"},
    ),
    "too few failures to tell": (WARNS | {verdicts("fail"): "0x9 2x99", verdicts("pass"): "0x99"}, {30: None}),
    "new traffic, whose passes count ten minutes after its failures": (
        WARNS | {verdicts("fail"): "0+5x99", verdicts("pass"): "0x9 0+200x89"},
        dict.fromkeys(range(5, 40, 3)),
    ),
    "counters restored after a restart": (
        WARNS | {verdicts("fail"): "900x19 stale _x3 900x60", verdicts("pass"): "0+1x19 stale _x3 20+1x60"},
        {45: None},
    ),
    "inconclusive share": (
        {verdicts("inconclusive"): "0+3x99", verdicts("pass"): "0+2x99"},
        {15: None, 40: "AbsInconclusiveShareHigh"},
    ),
    "inconclusive on one worker only": (
        {verdicts("inconclusive"): "0+3x99", verdicts("pass", on="b"): "0+4x99"},
        {60: None},
    ),
    "too few inconclusive to tell": ({verdicts("inconclusive"): "0+0.2x99"}, {90: None}),
    "unmatched share": ({closed("false"): "0+25x99"}, {10: None, 30: "AbsUnmatchedShareHigh"}),
    "unmatched on one worker only": ({closed("false"): "0+15x99"}, {60: None}),
    "too few unmatched to tell": (
        {closed("false"): "0+0.2x99", closed("true"): "0x99", closed("true", "b"): "0x99"},
        {90: None},
    ),
    "target never seen": (
        {seen(): "0x99", seen("b"): "0x79 1x19"},
        {59: None, 65: "AbsGuardTargetNeverSeen", 80: None},
    ),
    "target seen by one worker": ({seen(): "0x99"}, {90: None}),
    "target seen before the workers were replaced": ({seen(): "1x9 0x99", seen("b"): "0x109"}, {100: None}),
    "no spans, so no target seen": (
        {spans(): "0x99", spans("b"): "0x99", seen(): "0x99", seen("b"): "0x99"},
        {10: None, 90: "AbsNoSpans"},
    ),
    "spans stop": (
        {spans(): "0+1x9 9x39 10+1x9", spans("b"): "0x99"},
        {35: None, 41: "AbsNoSpans", 51: None},
    ),
    "one idle worker": ({spans("b"): "0x99"}, {60: None}),
    "request rejected": ({rejected("too_large"): "0x9 1x99"}, {9: None, 10: "AbsRequestsRejected", 26: None}),
    "a moment's overload": ({rejected("overloaded"): "0x9 50x99"}, {10: None, 14: None, 21: None}),
    "lasting overload": ({rejected("overloaded"): "0+5x99"}, {9: None, 12: "AbsRequestsDeferred"}),
    "failing store": ({rejected("store"): "0+5x99"}, {12: "AbsRequestsDeferred"}),
    **{
        f"records {how}": (
            {series(f"abs_records_{how}_total"): "0x9 1x99"},
            {9: None, 10: "AbsRecordsUnread", 26: None},
        )
        for how in ("rejected", "unreadable", "set_aside")
    },
    "a trace with no step": (
        {series("abs_traces_unread_total"): "0x9 1x99"},
        {9: None, 10: "AbsAgentTelemetryUnread", 71: None},
    ),
    "an unread call": (
        {series("abs_conversation_gaps_total", 'kind="unread"'): "0x9 1x99"},
        {9: None, 10: "AbsAgentTelemetryUnread"},
    ),
    "a shared ID": (
        {series("abs_conversations_sharing_id_total"): "0x9 1x99"},
        {9: None, 10: "AbsConversationIdShared", 71: None},
    ),
    "a store that fills up": (
        {series("abs_store_size_bytes"): "0+1x99", series("abs_store_limit_bytes"): "100x99"},
        {80: None, 81: "AbsStoreNearlyFull"},
    ),
    "records deleted by Kafka": (
        {series("abs_kafka_last_loss_timestamp_seconds"): "_x70 4200x99"},
        {70: "AbsKafkaRecordsLost", 131: None},
    ),
    "backlog": ({series("abs_backlog_seconds"): "0x9 90x19 0x9"}, {19: None, 20: "AbsBacklog", 30: None}),
    "Kafka lag": (
        {series("abs_kafka_lag_records", on=on): "0x9 60000x19" for on in "ab"},
        {19: None, 20: "AbsBacklog"},
    ),
    "failed reload": ({series("abs_reload_success"): "1x9 0x9 1x9"}, {14: None, 15: "AbsReloadFailed", 20: None}),
    "all down": (gone("a", "1x9 0x99") | gone("b", "1x9 0x99"), {14: None, 15: "AbsMonitorDown"}),
    "all out of service discovery": (gone("a", "1x9 stale") | gone("b", "1x9 stale"), {15: "AbsMonitorDown"}),
    "only the web view is up": (
        gone("a", "1x9 0x99") | gone("b", "1x9 0x99") | {series("abs_build_info", on="web"): "1x99"},
        {15: "AbsMonitorDown"},
    ),
    "one down": (gone("b", "1x9 0x99"), {14: None, 15: "AbsInstanceDown"}),
    "scaled down": (gone("b", "1x9 stale"), {30: None}),
    "another program is down": ({'up{job="node", instance="a"}': "0x99"}, {30: None}),
}


def promtool(tmp_path, changes, checks, rules=RULES):
    inputs = [{"series": key, "values": values} for key, values in (healthy("a") | healthy("b") | changes).items()]
    suite = {"rule_files": [str(rules)], "tests": [{"interval": "1m", "input_series": inputs, **checks}]}
    (tmp_path / "suite.yaml").write_text(yaml.safe_dump(suite))
    result = subprocess.run(
        [need("promtool"), "test", "rules", tmp_path / "suite.yaml"], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr


def firing(expected):
    return {
        "promql_expr_test": [
            {
                "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
                "eval_time": f"{minute}m",
                "exp_samples": [{"labels": f'{{alertname="{name}"}}', "value": 1}] if name else [],
            }
            for minute, name in expected.items()
        ]
    }


@pytest.mark.outside
@pytest.mark.parametrize("case", CASES)
def test_what_fires(tmp_path, case):
    changes, expected = CASES[case]
    promtool(tmp_path, changes, firing(expected))


def test_every_alert_fires_in_some_case():
    assert {name for _, expected in CASES.values() for name in expected.values()} - {None} == {a.name for a in ALERTS}


@pytest.mark.outside
@pytest.mark.parametrize(
    ("name", "matched_by", "severity"), [(NEVER, "binding", "critical"), (SIMILAR, "similarity", "warning")]
)
def test_names_stay_text_in_the_summary_and_the_link(tmp_path, name, matched_by, severity):
    session, rule = "Q&A #1 {{ 7 }} é", "never calls a+b/<c>?"
    annotations = {
        "summary": f"The agent broke a never rule. {session}: {rule}",
        "description": next(alert.description for alert in ALERTS if alert.name == name),
        "conversations_url": "http://localhost:9464/conversations"
        "?session=Q%26A+%231+%7B%7B+7+%7D%7D+%C3%A9&rule=never+calls+a%2Bb%2F%3Cc%3E%3F&verdict=fail",
        "runbook_url": f"docs/alerts.md#{name.lower()}",
    }
    alert = {"exp_labels": {"severity": severity, "session": session, "rule": rule}, "exp_annotations": annotations}
    promtool(
        tmp_path,
        {failure(matched_by, guard=f'session="{session}", rule="{rule}"'): "0x29 1790"},
        {"alert_rule_test": [{"eval_time": "30m", "alertname": name, "exp_alerts": [alert]}]},
    )


@pytest.mark.outside
def test_the_summary_has_the_present_sentence_and_the_labels_do_not(tmp_path):
    def check(minute, sentence):
        annotations = next(each for each in ALERTS if each.name == BROKEN).annotations(Site()) | {
            "summary": f"The agent broke a guard. Refund: guard{sentence}",
            "conversations_url": "http://localhost:9464/conversations?session=Refund&rule=guard&verdict=fail",
        }
        labels = {"severity": "critical", "session": "Refund", "rule": "guard"}
        alert = {"exp_labels": labels, "exp_annotations": annotations}
        return {"eval_time": f"{minute}m", "alertname": BROKEN, "exp_alerts": [alert]}

    reworded = {info("page", "Ask {{ 7 }}."): "1x32 stale", info("page", "Ask <first>."): "_x33 1x3 stale"}
    checks = [check(30, ". Ask {{ 7 }}."), check(33, ". Ask <first>."), check(40, "")]
    promtool(tmp_path, reworded | REQUIRE_FAILS, {"alert_rule_test": checks})


@pytest.mark.outside
def test_a_selector_keeps_deployments_apart(tmp_path):
    (tmp_path / "rules.yaml").write_text(files(Site(selector='instance=~"a|c"'))["prometheus/rules.yaml"])
    changes = {failure(on="b"): "0x9 590x99", spans(): "0+1x9 9x99"} | gone("b", "1x9 0x99")
    promtool(tmp_path, changes, firing({10: None, 20: None, 45: "AbsNoSpans"}), tmp_path / "rules.yaml")
