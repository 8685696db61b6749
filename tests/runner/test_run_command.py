"""Flags, variables, config, datasets and logs."""

import json
import threading
from pathlib import Path

import pytest
import yaml

from tests.runner.fakes import agent, assistant, calls, cli, contains, dead_url, rule, run, tool, user, write


def said(done):
    return [request.body["messages"][-1]["content"] for request in done.requests]


def rows(path, *items):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text("\n".join(map(json.dumps, items)))
    return path


def configure(**sections):
    Path("abs.config.yaml").write_text(yaml.safe_dump(sections))


def test_variables_come_from_capture_row_flag_environment_and_config_in_that_order():
    configure(defaults={"vars": dict.fromkeys("abcde", "config")})
    session = write(user("{{a}}", capture={"a": "capture"}), user("{{a}} {{b}} {{c}} {{d}} {{e}}"))
    flags = ["--dataset", rows("d.jsonl", dict.fromkeys("ab", "row")), *(f"--var={name}=flag" for name in "abc")]
    done = run(session, "Ok", flags=flags, env={f"ABS_VAR_{name}": "env" for name in "abcd"})
    assert said(done) == ["row", "capture row flag env config"]


@pytest.mark.parametrize(
    ("session", "cause"),
    [
        ({"behaviors": [user("{{order}}")]}, "(row 2): "),
        ({"behaviors": [user()], "evaluations": [rule("never", "calls", when="{{vip}} == true")]}, "vip"),
        ({"behaviors": [user()], "evaluations": [rule("never", "calls", when="1 ==")]}, "`when`"),
    ],
)
def test_an_unbound_variable_or_a_broken_when_stops_the_run_before_any_request(session, cause):
    done = run(write(**session), "Ok", flags=["--dataset", rows("d.jsonl", {"order": 1}, {"other": 2})])
    assert (done.code, done.requests) == (2, [])
    assert cause in done.log


def test_a_row_keeps_its_types_and_reaches_chain_rules_and_when():
    rules = [rule("eventually", "calls", "{{tool}}"), rule("never", "calls", when="{{n}} > 5")]
    session = write(user(), assistant("calls", with_={"n": "{{n}}"}), evaluations=rules)
    done = run(session, calls("count", n=5), "Done.", flags=["--dataset", rows("d.jsonl", {"n": 5, "tool": "count"})])
    assert (done.code, done.chain) == (0, ["pass", "pass"])


@pytest.mark.parametrize(
    ("name", "text"),
    [("d.json", '[{"q": 1}, {"q": "é"}]'), ("d.jsonl", '{"q": 1}\n\n{"q": "é"}'), ("d.csv", "\ufeffq\r\n1\r\né\r\n")],
)
def test_the_dataset_flag_overrides_the_path_and_binds_both_spellings(name, text):
    Path(name).write_text(text, encoding="utf-8")
    session = write(user("{{q}}/{{cases.q}}"), dataset={"id": "cases", "path": "absent.jsonl"})
    done = run(session, "Ok", flags=["--dataset", name])
    assert said(done) == ["1/1", "é/é"]
    assert [result["row_vars"] for result in done.report["results"]] == [{"q": 1}, {"q": "é"}]


def test_numbers_in_a_csv_reach_the_agent_and_the_report_as_typed():
    Path("d.csv").write_text("order,total,code\n8291,47.50,007\n")
    session = write(user("{{order}} {{total}} {{code}}"), tool("pay", {"total": "{{total}}"}))
    done = run(session, calls("pay"), "Ok", flags=["--dataset", "d.csv", "--log-file", "log"])
    assert (said(done)[0], done.result["row_vars"]["order"], done.code) == ("8291 47.50 007", 8291, 0)


def test_the_bundled_agent_is_started_for_the_url_demo():
    flags = ["--agent", "demo", "--traces", "--grpc", "127.0.0.1:0", "--http", "127.0.0.1:0", "--settle", "0.2"]
    assert cli("run", write(user("Where is my order #8291?"), assistant("calls"), assistant()), *flags).exit_code == 0


def test_each_document_has_its_own_dataset_and_the_config_serves_those_with_none():
    configure(defaults={"dataset": rows("default.jsonl", {"q": "default"})})
    documents = [
        {
            "session": name,
            "behaviors": [user("{{q}}")],
            "dataset": {"id": "d", "path": rows(f"{name}.jsonl", {"q": name})},
        }
        for name in "ab"
    ]
    Path("s.yaml").write_text(yaml.safe_dump_all([*documents, {"session": "c", "behaviors": [user("{{q}}")]}]))
    assert said(run("s.yaml", "Ok")) == ["a", "b", "default"]


def test_folders_pair_sessions_with_datasets_by_name():
    for name in "abc":
        write(user("{{q}}"), path=f"sessions/{name}.abs.yaml", session=name)
    for name in ("a", "a-more", "b"):
        rows(f"data/{name}.jsonl", {"q": name})
    done = run("sessions", "Ok", flags=["--dataset", "data", "--var", "q=none"])
    assert sorted(said(done)) == ["a", "a-more", "b", "none"]


@pytest.mark.parametrize(
    ("condition", "kept"), [("at:9:30", [1]), ("cases.n:2", [1]), ("vip:true", [0]), ("n:3", None), ("n", None)]
)
def test_filter(condition, kept):
    path = rows("d.jsonl", {"n": 1, "at": "9", "vip": True}, {"n": 2, "at": "9:30"})
    done = run(write(user(), assistant(), dataset={"id": "cases", "path": path}), "Ok", flags=["--filter", condition])
    assert (done.report and [result["row_index"] for result in done.report["results"]]) == kept
    assert done.code == (0 if kept else 2)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--filter", "tier:gold"], "keeps no rows"),
        (["--filter", "teir:free"], "Did you mean `tier`?"),
        (["--dataset", "empty.jsonl"], "has no rows"),
        (["--dataset", "other"], "x*.jsonl"),
    ],
)
def test_rows_that_were_asked_for_are_not_replaced_by_others(flags, cause):
    dataset = {"id": "d", "path": "../" + rows("d.jsonl", {"tier": "free"})}
    write(user(), assistant(), path="sessions/a.abs.yaml", session="With rows", dataset=dataset)
    write(user(), assistant(), path="sessions/b.abs.yaml", session="Without")
    rows("empty.jsonl")
    rows("other/c.jsonl", {"tier": "gold"})
    done = run("sessions", "Ok", flags=flags)
    assert (done.code, done.requests) == (2, [])
    assert cause in done.log


def test_a_file_with_no_session_is_an_error():
    Path("s.yaml").write_text("# nothing yet\n")
    assert run("s.yaml", "Ok").code == 2


def test_parallel_rows_overlap_and_are_reported_in_order():
    together = threading.Barrier(4, timeout=20)

    def echo(request):
        together.wait()
        return request.body["messages"][0]["content"]

    session = write(user("row {{n}}."), assistant("informs", contains("row {{n}}.")))
    done = run(session, echo, flags=["--parallel", 4, "--dataset", rows("d.jsonl", *({"n": n} for n in range(8)))])
    assert [(result["row_index"], result["passed"]) for result in done.report["results"]] == [
        (n, True) for n in range(8)
    ]


def test_repeat_gives_a_pass_rate_for_each_rule():
    session = write(user(), assistant("informs", contains("shipped"), contains("it")))
    done = run(session, "It shipped.", "It is lost.", "It shipped.", flags=["--repeat", 4])
    assert [(rate["passed"], rate["runs"], rate["rate"]) for rate in done.report["pass_rates"]] == [
        (3, 4, 0.75),
        (4, 4, 1),
    ]
    assert done.code == 1


def test_a_flag_beats_a_variable_which_beats_the_config_and_an_empty_variable_is_unset():
    with agent("Ok") as served:
        configure(agent={"url": served.url, "model": "config"})
        for flags, model in ((["--agent-model", "flag"], "env"), ([], "env"), ([], "")):
            cli("run", write(user()), *flags, env={"ABS_AGENT_MODEL": model, "ABS_AGENT_URL": ""})
    assert [request.body["model"] for request in served.requests] == ["flag", "env", "config"]


SETTINGS = [
    ("agent_format", "ABS_AGENT_FORMAT", "agent.format", "claude"),
    ("agent", "ABS_AGENT_URL", "agent.url", "http://localhost/x"),
    ("agent_auth", "ABS_AGENT_AUTH", "agent.auth", "bearer"),
    ("agent_token", "ABS_AGENT_TOKEN", "agent.token", "t"),
    ("agent_model", "ABS_AGENT_MODEL", "agent.model", "m"),
    ("agent_max_tokens", "ABS_AGENT_MAX_TOKENS", "agent.max_tokens", 9),
    ("agent_returns_calls", "ABS_AGENT_RETURNS_CALLS", "agent.returns_calls", True),
    ("agent_forward_auth", "ABS_AGENT_FORWARD_AUTH", "agent.forward_auth", True),
    ("agent_authorization", "ABS_AGENT_AUTHORIZATION", "agent.authorization", "a"),
    ("agent_refresh_url", "ABS_AGENT_REFRESH_URL", "agent.refresh_url", "u"),
    ("agent_refresh_token", "ABS_AGENT_REFRESH_TOKEN", "agent.refresh_token", "r"),
    ("agent_client_id", "ABS_AGENT_CLIENT_ID", "agent.client_id", "c"),
    ("filter", "ABS_FILTER", "defaults.filter", "a:b"),
    ("format", "ABS_FORMAT", "run.format", "junit"),
    ("ci", "ABS_CI", "run.ci", True),
    ("timeout", "ABS_TIMEOUT", "defaults.timeout", 7.0),
    ("output", "ABS_OUTPUT", "defaults.output", "o"),
    ("parallel", "ABS_PARALLEL", "defaults.parallel", 3),
    ("log_format", "ABS_LOG_FORMAT", "logging.format", "jsonl"),
    ("log_level", "ABS_LOG_LEVEL", "logging.level", "warn"),
    ("log_file", "ABS_LOG_FILE", "logging.file", "l"),
    ("no_log_content", "ABS_NO_LOG_CONTENT", "logging.no_content", True),
]


@pytest.mark.parametrize(("name", "variable", "key", "value"), SETTINGS)
def test_each_setting_has_a_variable_and_a_config_key(monkeypatch, name, variable, key, value):
    from abs_otel.cli.run_command import command, configured

    def setting():
        configured(context := command.make_context("run", ["."]))
        return str(context.params[name])

    assert setting() != str(value)
    with monkeypatch.context() as patched:
        patched.setenv(variable, str(value))
        assert setting() == str(value)
    section, _, field = key.partition(".")
    configure(**{section: {field: value}})
    assert setting() == str(value)


def test_the_config_may_be_named_before_the_command_and_its_unknown_keys_warn():
    with agent("Ok") as served:
        Path("other.yaml").write_text(yaml.safe_dump({"agent": {"url": served.url, "colour": "red"}}))
        done = cli("--config-file", "other.yaml", "run", write(user(), assistant()))
    assert (done.exit_code, "colour" in done.stderr) == (0, True)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--agent", ""], "ABS_AGENT_URL"),
        (["--agent", "localhost:8080"], "http://"),
        (["--agent", "http://[::1"], "http://"),
        (["--traces", "--monitor", "http://localhost"], "not both"),
        (["--pushgateway", "gateway"], "--pushgateway"),
        (["--adapter", "llm_judge=nobody"], "nobody"),
        (["--dataset", "absent.jsonl"], "absent.jsonl"),
        (["--var", "x"], "NAME=VALUE"),
        (["--output", "s.abs.yaml/r.json"], "Cannot write"),
    ],
)
def test_bad_usage_exits_2_with_its_cause(flags, cause):
    done = run(write(user()), "Ok", flags=flags)
    assert (done.code, done.requests) == (2, [])
    assert cause in done.log


def logged(*flags):
    session = write(user("{{q}}"), assistant("calls", optional=True), assistant("informs", contains("private")))
    flags = ["--dataset", rows("d.jsonl", {"q": "private"}), "--output", "r.json", "--log-level", "debug", *flags]
    with agent("That is private.") as served:
        return cli("run", session, "--agent", served.url, *flags).stderr


def test_events():
    events = [json.loads(line) for line in logged("--log-format", "jsonl").splitlines()]
    assert [event["event"] for event in events] == [
        *("run.start", "session.start", "agent.request", "agent.response", "turn.end"),
        *("behavior.match", "behavior.skipped", "behavior.match", "evaluation.result"),
        *("session.end", "run.end", "report.written"),
    ]
    assert all(event.keys() >= {"v", "ts", "level", "run_id", "abslang", "agent", "agent_format"} for event in events)
    assert (events[1]["session"], events[1]["row"], events[1]["row_vars"]) == ("S", 0, {"q": "private"})


def test_no_log_content_drops_reasons_replies_and_rows():
    assert "private" in logged()
    assert "private" not in logged("--no-log-content", "--log-file", "log") + Path("log").read_text()
    assert json.loads(Path("log").read_text().splitlines()[0])["event"] == "run.start"


def test_the_error_level_shows_only_errors():
    with dead_url() as url:
        log = cli("run", write(user()), "--agent", url, "--log-level", "error", "--log-format", "jsonl").stderr
    assert json.loads(log)["event"] == "agent.error"


def test_progress_counts_the_rows():
    assert "[2/2] pass  S (repeat 2)" in run(write(user(), assistant()), "Ok", flags=["--repeat", 2]).log
