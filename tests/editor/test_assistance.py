"""`|` is the cursor."""

import pytest

from abs_otel.editor import assistance
from abs_otel.editor.cursor import cursor_at
from abs_otel.editor.draft import Draft
from abs_otel.editor.seen_in_traffic import Seen
from abs_otel.policy.cel_library import FUNCTIONS, HELP, NAMES

SEEN = Seen({"get_order": ["order_id"], "refund": ["amount"]}, ["Human"], {"status": []})
SESSION = """\
session: S
fragments:
  greeting:
    - { actor: user, action: says }
behaviors:
  - id: opening
    actor: user
    action: says
    capture: { order: "4417" }
"""
POLICY = "policy: P\nlet:\n  limit: '5'\nguards:\n  - id: g\n    type: require\n    match: { target: refund }\n"
FILES = {"session": ("a.abs.yaml", SESSION), "policy": ("a.policy.yaml", POLICY), "config": ("abs.config.yaml", "")}


def cursor(tmp_path, kind, typed):
    (tmp_path / "a.abs.yaml").write_text(SESSION)
    name, text = FILES[kind]
    return cursor_at(Draft(tmp_path / name, text + typed.replace("|", ""), None), len(text) + typed.index("|"))


@pytest.mark.parametrize(
    ("kind", "typed", "offered", "not_offered"),
    [
        ("session", "    |\n", "optional", "actor"),
        ("session", "    opt|\nevaluations: []\n", "optional", "type"),
        ("session", "eval|", "evaluations", "behaviors"),
        ("session", "  - |", "include", "session"),
        ("session", "  - include: |", "greeting", "opening"),
        ("session", "  - actor: assistant\n    action: |\n", "hands_off", "user"),
        ("session", "  - { actor: assistant, action: calls, target: ge| }", "get_order", "order"),
        ("session", "  - { actor: assistant, action: calls, ta|", "target", "actor"),
        ("session", "  - { target: refund, with: { | } }", "amount", "order_id"),
        ("session", '    content: "Is it {{|', "order", "opening"),
        ("session", "    requires: |\nbroken: [", "opening", "order"),
        ("session", "evaluations:\n  - type: |", "never", "require"),
        ("session", "evaluations:\n  - type: within\n    |", "max_steps", "order"),
        ("session", "evaluations:\n  - type: variable_consistency\n    variable: |", "order", "greeting"),
        ("session", "evaluations:\n  - { type: sequence, order: [{ action: | }] }", "calls", "never"),
        ("policy", "    that: args.|", "amount", "order_id"),
        ("policy", "    that: args.amount <= |", "limit", "amount"),
        ("policy", "    that: \"latest('|", "get_order", "limit"),
        ("policy", "    that: order.st|", "status", "latest"),
        ("policy", "    severity: |", "warn", "never"),
        ("policy", "  - type: |", "require", "g"),
        ("policy", "tests:\n  - fails:\n      - |", "g", "limit"),
        ("config", "|", "monitor", "session"),
        ("config", "monitor:\n  sessions:\n    |", "S", "applies_to"),
        ("config", "monitor:\n  sessions:\n    S:\n      applies_to:\n        |", "user_says", "S"),
        ("config", "monitor:\n  redact:\n    presets: [card, |]", "email", "patterns"),
    ],
)
def test_completion(tmp_path, kind, typed, offered, not_offered):
    texts = [each.text for each in assistance.completions(cursor(tmp_path, kind, typed), SEEN)]
    assert (offered in texts, not_offered in texts) == (True, False), texts


@pytest.mark.parametrize(
    ("kind", "typed", "words"),
    [
        ("session", "    opt|ional: true", "it is skipped"),
        ("session", "evaluations:\n  - type: ne|ver", "No step matches"),
        ("policy", "    that: con|firmed()", "plain yes"),
        ("config", "monitor:\n  limits:\n    st|eps: 5", "Steps in one conversation"),
    ],
)
def test_help(tmp_path, kind, typed, words):
    assert words in assistance.help_at(cursor(tmp_path, kind, typed))
    assert HELP.keys() == NAMES.keys() | FUNCTIONS.keys()


@pytest.mark.parametrize(
    ("kind", "typed", "expected"),
    [
        ("session", "  - include: gre|eting", ("a.abs.yaml", 2)),
        ("session", "    requires: open|ing", ("a.abs.yaml", 5)),
        ("session", '  - content: "Is it {{or|der}}?"', ("a.abs.yaml", 8)),
        ("session", '  - content: "{{na|me}}"\ndataset: { id: rows, path: rows.csv }', ("rows.csv", 0)),
        ("session", "    requires: noth|ing", None),
        ("policy", "    that: args.amount <= li|mit", ("a.policy.yaml", 2)),
        ("config", "monitor:\n  sessions:\n    |S: {}", ("a.abs.yaml", 0)),
    ],
)
def test_definition(tmp_path, kind, typed, expected):
    found = assistance.definition(cursor(tmp_path, kind, typed))
    assert (found and (found[0].name, found[1])) == expected


def test_a_config_is_checked_against_the_sessions_beneath_it(tmp_path):
    (tmp_path / "a.abs.yaml").write_text(SESSION.replace("session: S", "session: Refund"))
    draft = Draft(tmp_path / "abs.config.yaml", "monitor:\n  sessions:\n    Refunds: { applies_to: all }\n", None)
    assert [(draft.line_of(each), "Did you mean `Refund`?" in each.message) for each in draft.problems] == [(3, True)]
