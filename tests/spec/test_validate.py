import re
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from abs_otel.cli.main import main

DATA = Path(__file__).parents[1] / "data"
SESSION = """session: Track
behaviors:
  - {actor: user, action: says, content: "Where is {{thing}}?", capture: {orderId: A-1042}}
  - {actor: assistant, action: calls, target: track, with: {id: "{{orderId}}"}}
  - {actor: assistant, action: informs, evaluations: [{type: contains, id: wording, value: on its way}]}
evaluations:
  - {type: never, id: no refund, match: {action: calls, target: refund}}
"""


@pytest.fixture
def validate(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def validate(session, *arguments, config="monitor: {similarity: {model: wordllama}}", env=None):
        Path("s.abs.yaml").write_text(session)
        Path("abs.config.yaml").write_text(config)
        return CliRunner().invoke(main, ["validate", ".", *arguments], env=env, catch_exceptions=False)

    return validate


def test_sound_sessions_list_their_live_rules():
    arguments = ["--config-file", str(DATA / "abs.config.yaml"), "validate", str(DATA / "sessions"), "--strict"]
    result = CliRunner().invoke(main, arguments)
    assert result.exit_code == 0
    assert "  live        never hands_off Human Agent\n" in result.stdout
    assert result.stdout.endswith("3 sessions, 0 errors, 0 warnings\n")


def test_a_rule_that_is_not_live_says_why_until_it_is_opted_in(validate):
    assert re.search(r"not live +wording: \w+", validate(SESSION, "--var", "thing=x").stdout)
    opted = validate(SESSION, "--var", "thing=x", config="monitor: {sessions: {Track: {live: [wording]}}}")
    assert "  live        wording\n" in opted.stdout


def test_all_kinds_of_error_come_in_one_run(validate):
    broken = SESSION.replace("{{orderId}}", "{{orderID}}") + "  - {type: nevr}\nblocking: true\nsession: Again\n"
    result = validate(broken, config="monitor:\n  retension: {}\n  sessions: {Trak: {}}")
    assert result.exit_code == 2
    places = [re.match(r"(?:.*/)?([\w.]+:\d+): error", line)[1] for line in result.stderr.splitlines()]
    assert places == ["abs.config.yaml:2", "abs.config.yaml:3", *(f"s.abs.yaml:{line}" for line in (3, 4, 8, 9, 10))]
    assert "unknown variable `orderID`. Did you mean `orderId`?" in result.stderr
    assert result.stdout == "1 session, 7 errors, 0 warnings\n"


def test_each_source_of_variables_counts(validate):
    Path("s.csv").write_text("thing\nlamp\n")
    assert validate(SESSION).exit_code == 2
    for result in (
        validate(SESSION, "--var", "thing=lamp"),
        validate(SESSION, "--dataset", "s.csv"),
        validate(SESSION, "--dataset", "."),
        validate(SESSION, env={"ABS_VAR_thing": "lamp"}),
        validate(SESSION, config="defaults: {vars: {thing: lamp}}"),
        validate(SESSION, config="defaults: {dataset: s.csv}"),
        validate(SESSION.replace("{{thing", "{{cases.thing") + "dataset: {id: cases, path: s.csv}"),
    ):
        assert result.exit_code == 0, result.output


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ("  - {type: variable_consistency, variable: order_id}", "Did you mean `orderId`?"),
        ("  - {type: never, match: {actor: a}, when: '{{orderId}} == 1'}", "no captures"),
        ("  - {type: never, match: {target: '{{size}}'}}\ndataset: {id: d, path: d.jsonl}", "row 2 of the dataset"),
        ("  - {type: contains, value: '{{d.size}}'}\ndataset: {id: d, path: gone.jsonl}", "no dataset at"),
    ],
)
def test_variables_in_rules_are_checked(validate, more, words):
    Path("d.jsonl").write_text('{"size": 1}\n{"colour": 2}\n')
    (line,) = validate(SESSION + more, "--var", "thing=x").stderr.splitlines()
    assert words in line


def test_a_capture_is_not_visible_in_its_own_behavior(validate):
    assert "from the next behavior on" in validate(SESSION.replace("{{thing}}", "{{orderId}}")).stderr


def test_a_never_on_a_verb_that_text_cannot_show_warns_and_fails_only_when_strict(validate):
    session = SESSION + "  - {type: never, match: {actor: assistant, action: rejects}}"
    result = validate(session, "--var", "thing=x")
    assert re.fullmatch(r"s\.abs\.yaml:8: warning: .*rejects.*\n", result.stderr)
    assert (result.exit_code, validate(session, "--var", "thing=x", "--strict").exit_code) == (0, 2)


def test_sessions_too_alike_get_bindings_that_end_the_warning(validate):
    sessions = "---\n".join(
        f"session: Refund an order that arrived {word}\nbehaviors:\n"
        f"  - {{actor: user, action: says, content: My order arrived {word} and I want a refund for it.}}\n"
        for word in ("damaged", "broken")
    )
    result = validate(sessions)
    assert "too alike" in result.stderr
    config = result.stdout[result.stdout.index("# A start") :].rpartition("\n\n")[0]
    assert len(yaml.safe_load(config)["monitor"]["sessions"]) == 2
    assert validate(sessions, "--strict", config=config).exit_code == 0


def test_a_name_cannot_drive_the_terminal(validate):
    result = validate(SESSION.replace("Track", '"T\\e]0;x\\a"'), "--var", "thing=x")
    assert result.stdout.startswith("T ]0;x  (")
