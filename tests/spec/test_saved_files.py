"""Files as people save and type them."""

from pathlib import Path

import pytest

from abs_otel.spec import SpecError, load_config, load_sessions, parse_sessions, when
from abs_otel.spec.datasets import dataset_for, read_dataset
from abs_otel.spec.variables import same, substitute

DATA = Path(__file__).parents[1] / "data"
SAVED = {
    "bom": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n  \n"),
    "no last newline": str.rstrip,
}
ROWS = [{"name": "Zoë, Jr.", "id": 8291, "zip": "02134", "vip": True}, {"name": "Al", "id": 7, "zip": "", "vip": False}]
DATASETS = {
    "a.json": '[{"name": "Zoë, Jr.", "id": 8291, "zip": "02134", "vip": true},\n'
    '{"name": "Al", "id": 7, "zip": "", "vip": false}]\n',
    "a.jsonl": '{"name": "Zoë, Jr.", "id": 8291, "zip": "02134", "vip": true}\n'
    '{"name": "Al", "id": 7, "zip": "", "vip": false}\n',
    "list.jsonl": '[{"name": "Zoë, Jr.", "id": 8291, "zip": "02134", "vip": true},\n'
    '{"name": "Al", "id": 7, "zip": "", "vip": false}]\n',
    "a.csv": 'name,id,zip,vip\n"Zoë, Jr.",8291,02134,true\nAl,7,,false\n',
    "semicolons.CSV": "name;id;zip;vip;;\nZoë, Jr.;8291;02134;TRUE;;\n;;;;;\nAl;7;;FALSE;;\n",
    "spaced.csv": 'name , id , zip , vip\n"Zoë, Jr.", 8291 , 02134 , true\nAl , 7 , , false\n',
    "declared.csv": "sep=;\nname;id;zip;vip\nZoë, Jr.;8291;02134;TRUE\nAl;7;;FALSE\n",
    "a.tsv": "name\tid\tzip\tvip\nZoë, Jr.\t8291\t02134\ttrue\nAl\t7\t\tfalse\n",
}


def save(path, text):
    path.write_bytes(text.encode())
    return path


@pytest.mark.parametrize("form", SAVED)
def test_sessions_and_config_read_the_same(tmp_path, form):
    for load, clean in (load_sessions, DATA / "sessions/refund.abs.yaml"), (load_config, DATA / "abs.config.yaml"):
        assert load(save(tmp_path / "données.yml", SAVED[form](clean.read_text()))) == load(clean)


@pytest.mark.parametrize("form", SAVED)
@pytest.mark.parametrize("name", DATASETS)
def test_datasets_read_the_same(tmp_path, name, form):
    assert same(ROWS, read_dataset(save(tmp_path / name, SAVED[form](DATASETS[name]))))


@pytest.mark.parametrize(
    "typed", ["no", "Yes", "off", "true", "0123", "12:30", "2026-01-05", "47.50", "1e3", "1_000", "+4912", "0x1F", "é"]
)
def test_text_stays_as_it_was_typed(typed):
    text = f"""
session: {typed}
abs_version: 0.2
behaviors:
  - actor: user
    action: says
    content: {typed}
    matches_when: {{type: contains, value: {typed}}}
    evaluations: [{{type: contains, value: {typed}}}, {{type: regex, pattern: {typed.lstrip("+")}}}]
"""
    (session,) = parse_sessions(text, Path("s.yaml"))
    (behavior,) = session.behaviors
    assert {session.name, behavior.content, behavior.matches_when.value, behavior.evaluations[0].value} == {typed}
    assert (session.abs_version, behavior.evaluations[1].pattern) == ("0.2", typed.lstrip("+"))


def test_arguments_have_json_types_and_a_captured_number_may_be_an_id():
    text = """
session: S
behaviors:
  - {actor: user, action: says, capture: {orderId: 8291}}
  - {actor: assistant, action: calls, with: {n: 5, x: 47.50, ok: true, zip: 02134, on: no, day: 2026-01-05, 7: null}}
"""
    user, call = parse_sessions(text, Path("s.yaml"))[0].behaviors
    assert same(call.with_, {"n": 5, "x": 47.5, "ok": True, "zip": "02134", "on": "no", "day": "2026-01-05", "7": None})
    assert [same(user.capture["orderId"], seen) for seen in ("8291", 8291, "8292")] == [True, True, False]
    assert not same(call.with_["n"], "5")


@pytest.mark.parametrize("typed", ["47.5", "47.50", "47,5", "47,50"])
def test_an_amount_is_sent_as_typed_and_compared_as_a_number(tmp_path, typed):
    (row,) = read_dataset(save(tmp_path / "a.csv", f"total;big\n{typed};1,200\n"))
    assert substitute("€{{total}}", row) == f"€{typed}"
    assert [same(row["total"], seen) for seen in (47.5, 47, None)] == [True, False, False]
    assert when.evaluate("{{total}} == 47.5 and {{total}} < 100", row)
    with pytest.raises(when.WhenError, match="cannot order '1,200'"):
        when.evaluate("{{big}} > 100", row)


def test_a_cell_loses_nothing(tmp_path):
    path = save(tmp_path / "a.csv", 'a,b,c,d,e\n47.50,1.5,null,"two\r\nlines ""here""",12345678901234567890\n')
    expected = {"a": "47.50", "b": 1.5, "c": "null", "d": 'two\nlines "here"', "e": 12345678901234567890}
    assert same([expected], read_dataset(path))


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.csv", b"a,b\n1,2\nZo\xeb,3\n", r"a\.csv:3: error: this is not UTF-8"),
        ("a.csv", "a,b\n1,2\n".encode("utf-16"), "Save the file as UTF-8"),
        ("a.csv", b"a,b\nHi, there,2\n", r"a\.csv:2: .*quotes around text"),
        ("a.csv", b"Test cases,\na,b\n1,2\n", r"a\.csv:2: .*title"),
        ("a.csv", b"a,a\n1,2\n", "two columns are named `a`"),
        ("a.csv", b'a,b\n"open,2\n', "Check the quotes"),
        ("a.csv", b"a,b\n", "no rows"),
        ("a.jsonl", b'{"a": 1}\n\n{"a": }\n5\n', r"(?s)a\.jsonl:3: .*not valid JSON.*a\.jsonl:4: .*must be an object"),
        ("a.json", b'{"a": 1}\n{"a": 2}\n', r"named \.jsonl"),
        ("a.json", b"[" * 100_000, "nested too deeply"),
        ("a.json", b"[]", "no rows"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_dataset_names_the_cause(tmp_path, name, data, message):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(SpecError, match=message):
        read_dataset(tmp_path / name)


def test_a_folder_of_datasets_pairs_by_name(tmp_path):
    for number, name in enumerate(["refund.jsonl", "refund-hard.jsonl", "status.jsonl", "refund.abs.yaml"]):
        save(tmp_path / name, f'{{"n": {number}}}')
    assert dataset_for(Path("x/refund.abs.yaml"), tmp_path) == [{"n": 1}, {"n": 0}]
    assert dataset_for(Path("other.yml"), tmp_path) == []
    assert dataset_for(Path("other.yml"), tmp_path / "status.jsonl") == [{"n": 2}]
