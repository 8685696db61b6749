"""Result events outlast a crash and an endpoint that is away."""

from abs_otel.server.otlp_receiver import listen
from abs_otel.telemetry.otlp import encode
from tests.support.monitor import running_monitor, wait_for
from tests.support.programs import free_port
from tests.support.spans import invoke, project, turn


def test_events_that_wait_at_a_crash_are_sent_after_it_and_then_no_more(tmp_path):
    endpoint, events = f"127.0.0.1:{free_port()}", []
    sessions = project(tmp_path, more_config=f"results: {{otlp_endpoint: 'http://{endpoint}'}}")
    with running_monitor(tmp_path, sessions) as monitor:
        monitor.send(encode(turn("kept", "delete_account") + turn("erased", "delete_account")))
        monitor.kill()
        assert invoke("forget", "erased", "--data-dir", monitor.data_dir).exit_code == 0
        with listen(lambda batch: events.extend(batch.records), grpc="127.0.0.1:0", http=endpoint):
            monitor.start()
            wait_for(lambda: events)
            assert monitor.stop() == 0
            monitor.start()
            monitor.send(encode(turn("later", "delete_account")))
            wait_for(lambda: len(events) > 1)
    assert [each.attributes["abs.result.conversation"] for each in events] == ["kept", "later"]
