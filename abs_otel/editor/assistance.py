"""Completion, help and definitions at a cursor."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from abs_otel.editor import yaml_nodes
from abs_otel.editor.cursor import MARK, Cursor
from abs_otel.editor.forms import Field, Form, Shape, forms_of, value_at
from abs_otel.editor.seen_in_traffic import Seen
from abs_otel.editor.yaml_nodes import Place
from abs_otel.policy.cel_library import HELP
from abs_otel.spec import Behavior
from abs_otel.spec.policies import EXPECTATIONS
from abs_otel.spec.variables import as_text

NAMES_UNDER = {
    "requires": "ids",
    "behavior": "ids",
    "variable": "variables",
    "include": "fragments",
    "target": "targets",
}
NAMES_UNDER |= dict.fromkeys(EXPECTATIONS, "guards")
"""For a key, which of a document's names its value is."""
USUAL_WORDS = {key: list(Behavior.model_fields[key].examples or ()) for key in ("actor", "action")}


class Completion(NamedTuple):
    text: str
    kind: str  # key, value, variable or function
    help: str = ""


def completions(cursor: Cursor, seen: Seen) -> Iterator[Completion]:
    names, document = cursor.draft.names(int(cursor.place[0])), _document(cursor)
    if cursor.placeholder is not None:
        yield from (Completion(name, "variable") for name in names["variables"])
    elif _is_cel(cursor):
        yield from _cel_completions(cursor, names["lets"], seen)
    elif not cursor.is_key:
        yield from _values(cursor, cursor.place, names, seen)
    elif form := _form(cursor, cursor.place[:-1]):
        written = value_at(document, cursor.place[1:-1]) or {}
        yield from (Completion(key, "key", field.help) for key, field in form.fields.items() if key not in written)
    elif cursor.place[-2] in ("with", "with_only"):
        yield from (Completion(name, "key") for name in _arguments(value_at(document, cursor.place[1:-2]), seen))
    elif cursor.place[1:-1] == ("monitor", "sessions"):
        yield from (Completion(session.name, "key") for session in cursor.draft.sessions)
    elif isinstance(cursor.place[-2], int):  # an item of a list, and so perhaps no key after all
        yield from _values(cursor, cursor.place[:-1], names, seen)


def help_at(cursor: Cursor) -> str:
    if _is_cel(cursor):
        return HELP.get(cursor.word, "")
    written = cursor.before + cursor.after
    forms = forms_of(cursor.draft.kind_of(_document(cursor)))
    if cursor.is_key:
        field = form.fields.get(written) if (form := _form(cursor, cursor.place[:-1])) else None
        return _help_of(field, forms.form_of(field.shape, None)) if field else ""
    return forms.by_name[forms.rules[written]].help if cursor.key == "type" and written in forms.rules else ""


def definition(cursor: Cursor) -> tuple[Path, int] | None:
    """The file, and the line from 0."""
    draft, written, number = cursor.draft, cursor.before + cursor.after, cursor.place[0]
    if cursor.is_key:
        named = (
            each for each in draft.sessions if each.name == written and cursor.place[1:-1] == ("monitor", "sessions")
        )
        return next(((each.path, each.location.line - 1) for each in named), None)
    kind = "variables" if cursor.placeholder else "lets" if _is_cel(cursor) else NAMES_UNDER.get(cursor.key)
    name = cursor.placeholder or (cursor.word if kind == "lets" else written)
    holder = {"variables": "capture", "lets": "let", "fragments": "fragments"}.get(kind or "")
    nodes = list(yaml_nodes.parse(draft.text).walk())
    for place, node in sorted(nodes, key=lambda each: each[0][:1] != (number,)):
        if place[:1] != (number,) and kind != "fragments":
            break
        if node.key and (
            place[-2:] == (holder, name) or (kind in ("ids", "guards") and (place[-1], node.text) == ("id", name))
        ):
            return draft.path, node.key.line
    dataset = value_at(_document(cursor), ("dataset", "path"))
    if dataset and (kind == "variables" or cursor.place[1:] == ("dataset", "path")):
        return draft.path.parent / (str(dataset) if kind else written), 0
    return None


def _document(cursor: Cursor) -> Any:
    return value_at(cursor.draft.documents, cursor.place[:1])


def _shape(cursor: Cursor, place: Place) -> Shape | None:
    return forms_of(cursor.draft.kind_of(document := _document(cursor))).at(place[1:], document)


def _form(cursor: Cursor, place: Place) -> Form | None:
    shape, document = _shape(cursor, place), _document(cursor)
    return forms_of(cursor.draft.kind_of(document)).form_of(shape, value_at(document, place[1:])) if shape else None


def _help_of(field: Field, inner: Form | None) -> str:
    choices = f" One of: {', '.join(map(as_text, field.shape.choices))}." * bool(field.shape.choices)
    return f"{field.help or (inner.help if inner else '')}{choices}".strip()


def _is_cel(cursor: Cursor) -> bool:
    return not cursor.is_key and (cursor.place[-1] in ("that", "where") or cursor.place[-2:-1] == ("let",))


def _values(cursor: Cursor, place: Place, names: dict[str, list[str]], seen: Seen) -> Iterator[Completion]:
    key, shape = replace(cursor, place=place).key, _shape(cursor, place)
    known: list[Any] = [*(seen.targets if key == "target" else ()), *names.get(NAMES_UNDER.get(key, ""), ())]
    known += (
        [True, False] if shape and shape.kind == "boolean" else (shape and shape.choices) or USUAL_WORDS.get(key, [])
    )
    forms = forms_of(cursor.draft.kind_of(_document(cursor)))
    for text in dict.fromkeys(map(as_text, known)):
        if MARK not in text:
            yield Completion(
                text, "value", forms.by_name[forms.rules[text]].help if key == "type" and text in forms.rules else ""
            )


def _arguments(step: Any, seen: Seen) -> list[str]:
    """Those of its tools, or of any if it names none that was seen."""
    target = step.get("target") if isinstance(step, dict) else None
    tools = [
        each
        for each in (target if isinstance(target, list) else [target])
        if isinstance(each, str) and each in seen.tools
    ]
    return list(dict.fromkeys(name for tool in tools or seen.tools for name in seen.tools[tool]))


def _cel_completions(cursor: Cursor, lets: list[str], seen: Seen) -> Iterator[Completion]:
    owner, dot, member = cursor.before.rpartition(".")
    if cursor.before.count("'") % 2:
        yield from (Completion(name, "value") for name in (*seen.tools, *seen.fields))
    elif dot and re.fullmatch(r"\w*", member):
        guard = value_at(_document(cursor), (*cursor.place[1:-1], "match"))
        members = (
            _arguments(guard, seen)
            if owner.endswith("args")
            else ["text", "calls"]
            if owner.endswith("reply")
            else seen.fields
        )
        yield from (Completion(name, "variable") for name in members)
    else:
        yield from (Completion(name, "variable") for name in lets)
        yield from (Completion(name, "function", text) for name, text in HELP.items())
