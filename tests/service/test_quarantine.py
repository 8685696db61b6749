"""No known record crashes the engine, so these tests plant a bug at each stage."""

import pytest

from abs_otel.conversation import assembly
from abs_otel.engine import counters
from abs_otel.service.ingest import Refusal
from abs_otel.store import packing
from abs_otel.telemetry import otlp
from tests.faults.bench import bench, replayed
from tests.support.monitor import stored_records
from tests.support.spans import calls, chat, hex_id, outcomes, turn, user

PASSES = {"no-delete": "pass", "looks-up": "pass", "same-order": "pass"}
STAGES = {"assembling": (assembly, "ObservationIndex"), "storing": (packing, "pack_transcript")}


def plant(monkeypatch, module, name):
    def buggy(*arguments, sound=getattr(module, name), **options):  # noqa: B008
        if "POISON" in repr(arguments[1] if name == "decode" else arguments[0]):
            raise ZeroDivisionError
        return sound(*arguments, **options)

    monkeypatch.setattr(module, name, buggy)


def poison(trace, conversation=None):
    messages = [user("Refund POISON"), calls("delete_account")]
    return chat(trace, "poison", messages, at=30, conversation=conversation)


@pytest.mark.parametrize("stage", [STAGES["assembling"], (packing, "pack_observations")], ids=list(STAGES))
def test_a_record_is_set_aside_and_counted_once_also_after_a_restart(tmp_path, monkeypatch, stage):
    plant(monkeypatch, *stage)
    with bench(tmp_path) as monitor:
        monitor.send([*turn("victim"), poison("t", "victim"), *turn("beside")])
        assert monitor.count(counters.SET_ASIDE) == 1
    with bench(tmp_path) as monitor:
        monitor.send([*turn("victim", at=60), *turn("after")])
        monitor.skip()
        assert monitor.outcomes("victim")["no-delete"] == "inconclusive"
        assert monitor.outcomes("beside") == monitor.outcomes("after") == PASSES
        assert (monitor.count(counters.SET_ASIDE), monitor.count(counters.OPEN)) == (1, 0)
        assert len(stored_records(monitor.data_dir)) == 13
    # The record is kept, so a version without the bug can judge it.
    monkeypatch.undo()
    assert outcomes(replayed(tmp_path)["victim"])["no-delete"] == "fail"


@pytest.mark.parametrize("stage", STAGES)
def test_a_record_that_crashes_only_when_its_trace_falls_due_holds_nothing_up(tmp_path, monkeypatch, stage):
    plant(monkeypatch, *STAGES[stage])
    with bench(tmp_path) as monitor:
        monitor.send([*turn(None, trace="no ID"), poison("no ID"), *turn(None, trace="sound"), *turn("beside")])
        assert monitor.count(counters.SET_ASIDE) == 0
    with bench(tmp_path) as monitor:
        monitor.skip()
        monitor.skip()
        assert monitor.count(counters.SET_ASIDE) > 0
        assert monitor.outcomes("beside") == monitor.outcomes(hex_id("sound", 32)) == PASSES
        assert monitor.verdicts()["no-delete", "pass"] == 2
        assert (monitor.count(counters.OPEN), monitor.thread.trouble) == (0, "")


@pytest.mark.parametrize("stage", STAGES)
def test_a_stored_record_that_a_new_version_crashes_on_holds_nothing_up(tmp_path, monkeypatch, stage):
    with bench(tmp_path) as monitor:
        monitor.send([*turn("victim", words="Refund POISON order #4417"), *turn("beside")])
    plant(monkeypatch, *STAGES[stage])
    with bench(tmp_path, "ignore_spans: [a change of settings, so all is judged again]") as monitor:
        monitor.skip()
        assert monitor.count(counters.SET_ASIDE) == 2
        assert monitor.verdicts() == {(rule, "pass"): 1 for rule in PASSES}
        assert (monitor.count(counters.OPEN), monitor.thread.trouble) == (0, "")


def test_a_request_that_crashes_the_decoder_is_refused_for_good(tmp_path, monkeypatch):
    plant(monkeypatch, otlp, "decode")
    with bench(tmp_path) as monitor:
        with pytest.raises(Refusal, match="ZeroDivisionError") as refused:
            monitor.send([poison("t", "c")])
        assert (refused.value.reason, monitor.thread.trouble) == ("undecodable", "")
        monitor.send(turn("after"))
        assert len(stored_records(monitor.data_dir)) == 3
