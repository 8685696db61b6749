"""A monitor that cannot make progress says so, and says why."""

from abs_otel.engine import counters, driver
from abs_otel.server import engine_thread
from tests.faults.bench import bench
from tests.support.monitor import wait_for
from tests.support.spans import turn


def test_a_conversation_that_does_not_fit_in_memory_holds_up_no_other(tmp_path, monkeypatch, caplog):
    def review(episodes, rulebook, sound=driver.review):
        if any(episode.id == "huge" for episode, _ in episodes):
            raise MemoryError
        return sound(episodes, rulebook)

    with bench(tmp_path) as monitor:
        monitor.send(turn("huge") + turn("small"))
        with monkeypatch.context() as patch:
            patch.setattr(driver, "review", review)
            patch.setattr(engine_thread, "STARVED_SECONDS", 0)
            assert monitor.thread.sickness() == ""
            monitor.skip()
            assert set(monitor.outcomes("small").values()) == {"pass"}
            assert "out of memory" in wait_for(monitor.thread.sickness)
        assert "Conversation 'huge' does not fit in memory" in caplog.text
        assert "disk" not in caplog.text
        monitor.skip()
        assert (set(monitor.outcomes("huge").values()), monitor.count(counters.SET_ASIDE)) == ({"pass"}, 0)


def test_an_engine_that_is_stuck_is_not_healthy(tmp_path, monkeypatch):
    with bench(tmp_path) as monitor:
        with monkeypatch.context() as patch, monitor.paused():
            patch.setattr(engine_thread, "STUCK_SECONDS", 0.3)
            assert "one piece of work" in wait_for(monitor.thread.sickness)
        assert monitor.thread.sickness() == ""
