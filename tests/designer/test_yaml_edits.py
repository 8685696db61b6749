from difflib import unified_diff
from pathlib import Path
from random import Random

import pytest
import yaml

from abs_otel.designer.project_files import ChangedOnDiskError, ProjectFiles
from abs_otel.designer.yaml_edits import Edit, edited
from abs_otel.editor import yaml_nodes
from abs_otel.editor.draft import Draft
from abs_otel.errors import InputError

ROOT = Path(__file__).parents[2]
FOLDERS = ("examples", "abs_otel/demo", "tests/data/sessions")
EXAMPLES = sorted(p for folder in FOLDERS for p in (ROOT / folder).rglob("*.yaml") if "kubernetes" not in p.parts)
TEXTS = [
    "Yes",
    "no",
    "#4417",
    "a: b",
    "{{order}}",
    "1.10",
    "12",
    " x",
    'it\'s "so"',
    "two\nlines",
    "é\u202e😀",
    "",
    "[a]",
    "a, b",
]
FILE = """\
# Ours
session: 'Refund'   # keep
x-owner: team
behaviors:
  # The opening
  - actor: user
    action: says
    content: |
      Hello
      there

  - { actor: assistant, action: asks }  # flow
evaluations:
- type: never
  match: {action: calls, target: "delete"}
"""


def changes(before, after):
    lines = unified_diff(before.splitlines(), after.splitlines(), n=0, lineterm="")
    return [line for line in lines if not line.startswith(("@@", "---", "+++"))]


@pytest.mark.parametrize(
    ("do", "place", "value", "expected"),
    [
        ("set", ["session"], "It's new", ["-session: 'Refund'   # keep", "+session: 'It''s new'   # keep"]),
        ("set", ["behaviors", 0, "content"], "Hello\nyou\n", ["-      there", "+      you"]),
        ("set", ["behaviors", 0, "capture", "order"], "4417", ['+    capture: { order: "4417" }']),
        (
            "set",
            ["behaviors", 1, "id"],
            "no",
            [
                "-  - { actor: assistant, action: asks }  # flow",
                '+  - { actor: assistant, action: asks, id: "no" }  # flow',
            ],
        ),
        (
            "set",
            ["evaluations", 0, "match", "target"],
            "x",
            ['-  match: {action: calls, target: "delete"}', '+  match: {action: calls, target: "x"}'],
        ),
        ("insert", ["evaluations", 1], {"type": "expected"}, ["+- type: expected"]),
        ("insert", ["behaviors", 2], {"actor": "user"}, ["+  - { actor: user }"]),
        ("insert", ["behaviors", 0, "evaluations", 0], {"type": "f1"}, ["+    evaluations:", "+      - type: f1"]),
        ("remove", ["behaviors", 0, "actor"], None, ["-  - actor: user", "-    action: says", "+  - action: says"]),
        ("remove", ["behaviors", 1], None, ["-  - { actor: assistant, action: asks }  # flow"]),
        (
            "remove",
            ["evaluations", 0],
            None,
            ["-evaluations:", "-- type: never", '-  match: {action: calls, target: "delete"}', "+evaluations: []"],
        ),
        ("rename", ["x-owner"], "x-team", ["-x-owner: team", "+x-team: team"]),
    ],
)
def test_an_edit_changes_only_its_lines(do, place, value, expected):
    assert changes(FILE, edited(FILE, Edit(do, [0, *place], value))) == expected


def test_a_step_moves_with_its_comments():
    moved = edited(FILE, Edit("move", [0, "behaviors", 0], 1))
    assert "behaviors:\n  - { actor: assistant, action: asks }  # flow\n\n  # The opening\n  - actor: user\n" in moved
    assert edited(moved, Edit("move", [0, "behaviors", 1], 0)) == FILE


def test_json_stays_json():
    text = edited(
        '{\n  "session": "S",\n  "behaviors": []\n}\n',
        Edit("insert", [0, "behaviors", 0], {"actor": "user"}),
        is_json=True,
    )
    assert text == '{\n  "session": "S",\n  "behaviors": [{ "actor": "user" }]\n}\n'


def test_an_edit_changes_nothing_else_through_an_alias():
    text = "a: &shared {x: Why?}\nb: *shared\n"
    assert edited(text, Edit("set", [0, "b", "x"], 2)) == "a: &shared {x: Why?}\nb: { x: 2 }\n"
    with pytest.raises(InputError, match="in the YAML"):
        edited(text, Edit("set", [0, "a", "x"], 2))


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: str(path.relative_to(ROOT)))
def test_random_edits_of_each_example_are_made_and_touch_no_other_line(path):
    text, chance = path.read_text(encoding="utf-8"), Random(path.name)
    nodes = [(place, node) for place, node in yaml_nodes.parse(text).walk() if len(place) > 1]
    for place, node in chance.sample(nodes, min(8, len(nodes))):
        value = chance.choice([*TEXTS, 7, True, {"a": {"b": [1]}}])
        lines = text.split("\n")
        above, below = lines[: text.count("\n", 0, node.opening)], lines[text.count("\n", 0, node.end) + 1 :]
        new = edited(text, Edit("set", list(place), value))
        assert (new.split("\n")[: len(above)], new.split("\n")[-len(below) :]) == (above, below), place
        found = list(yaml.safe_load_all(new))
        for part in place:
            found = found[part]
        assert found == value
        assert len(edited(text, Edit("remove", list(place)))) < len(text)
        if isinstance(place[-1], int):
            assert sorted(edited(text, Edit("move", list(place), 0))) == sorted(text)
            assert edited(edited(text, Edit("insert", list(place), {"a": value})), Edit("remove", list(place))) == text


@pytest.mark.parametrize("ending", ["\n", "\r\n", "mixed"])
@pytest.mark.parametrize("mark", [b"", b"\xef\xbb\xbf"])
def test_saving_changes_no_other_byte(tmp_path, ending, mark):
    files, path = ProjectFiles(tmp_path), tmp_path / "a.abs.yaml"
    for text in [FILE.rstrip(), *(each.read_text(encoding="utf-8") for each in EXAMPLES)]:
        path.write_bytes(
            data := mark + (text.replace("\n", "\r\n", 3) if ending == "mixed" else text.replace("\n", ending)).encode()
        )
        files.write(path.name, *files.read(path.name))
        assert path.read_bytes() == data
        text, version = files.read(path.name)
        files.write(path.name, text.replace("e", "E", 1), version)
        assert path.read_bytes() == data.replace(b"e", b"E", 1)


def test_nothing_is_written_outside_the_folder_or_over_a_change(tmp_path):
    (folder := tmp_path / "sessions").mkdir()
    (outside := tmp_path / "outside.abs.yaml").write_text("theirs")
    (folder / "link.abs.yaml").symlink_to(outside)
    files = ProjectFiles(folder)
    for name in ("../outside.abs.yaml", str(outside), "link.abs.yaml", ".github/workflows/a.yaml", "conftest.py"):
        with pytest.raises(InputError):
            files.write(name, "ours", "")
    version = files.write("a.abs.yaml", "first", "")
    (folder / "a.abs.yaml").write_text("theirs")
    for stale in (version, ""):
        with pytest.raises(ChangedOnDiskError):
            files.write("a.abs.yaml", "ours", stale)
    assert (outside.read_text(), files.read("a.abs.yaml")[0], files.names()) == ("theirs", "theirs", ["a.abs.yaml"])


def test_a_draft_is_read_under_the_limits_that_the_environment_sets(monkeypatch):
    text = f"session: A\nx-deep: {'[' * 70}{']' * 70}\n"
    monkeypatch.setenv("ABS_YAML_NESTING", "100")
    assert Draft(Path("a.abs.yaml"), text, None).documents[0]["session"] == "A"
    assert edited(text, Edit("set", [0, "session"], "B")) == text.replace("A", "B")
