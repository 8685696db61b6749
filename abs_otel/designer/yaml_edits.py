"""Changes of a file's values, made in its text so that all else stays as it was typed."""

import json
from pathlib import Path
from typing import Any, Literal

import yaml
from msgspec import Struct

from abs_otel.designer import yaml_text
from abs_otel.editor import yaml_nodes
from abs_otel.editor.forms import value_at
from abs_otel.editor.yaml_nodes import Node, Place
from abs_otel.errors import InputError
from abs_otel.spec import Problem
from abs_otel.spec.loading import yaml_limits
from abs_otel.spec.problems import is_sound
from abs_otel.spec.yaml_reader import parse_documents


class Edit(Struct):
    """`set` makes the maps on its way. `move` is to the index in `value`, and `rename` to that key."""

    do: Literal["set", "insert", "remove", "move", "rename"]
    place: list[str | int]
    value: Any = None


def edited(text: str, edit: Edit, *, is_json: bool = False) -> str:
    """The lines end in LF. Raises InputError."""
    try:
        before = _values(text)
        wanted = _changed(before, tuple(edit.place), edit)
        new = _Text(text, '"' * is_json).edited(edit, before, wanted)
        if _values(new) == wanted:
            return new
    except (yaml.YAMLError, LookupError, TypeError, ValueError, AttributeError, AssertionError):
        pass
    # An anchor or an alias is in the way, or the file has a mistake.
    raise InputError("This cannot be changed here without changing something else. Make the change in the YAML.")


def _values(text: str) -> Any:
    problems: list[Problem] = []
    documents = parse_documents(text, Path(), problems, yaml_limits())
    if not is_sound(problems):
        raise ValueError(problems)
    return json.loads(json.dumps(documents))


def _changed(value: Any, place: Place, edit: Edit) -> Any:
    part = place[0]
    new: Any = ([] if isinstance(part, int) else {}) if value is None else value.copy()
    if place[1:]:
        new[part] = _changed(value_at(new, (part,)), place[1:], edit)
    elif edit.do == "rename":
        if edit.value in new and edit.value != part:
            raise InputError(f"There is a {edit.value!r} here already.")
        return {edit.value if key == part else key: each for key, each in new.items()}
    elif edit.do == "set":
        new[part] = edit.value
    elif edit.do == "remove":
        del new[part]
    else:
        new.insert(*((edit.value, new.pop(part)) if edit.do == "move" else (part, edit.value)))
    return new


class _Text:
    def __init__(self, text: str, style: str) -> None:
        self._text, self._style, self._root = text, style, yaml_nodes.parse(text)

    def edited(self, edit: Edit, before: Any, wanted: Any) -> str:
        place = tuple(edit.place)
        parent, node = self._root.at(place[:-1]), self._root.at(place)
        if parent and parent.children and edit.do == "insert":
            return self._insert(parent, int(place[-1]), edit.value)
        if edit.do in ("set", "insert"):
            return self._set(place, before, wanted)
        assert parent and node
        if edit.do == "rename":
            assert node.key
            return self._put(node.key.start, node.key.end, self._inline(edit.value, parent, node.key))
        if edit.do == "move":
            return self._move(parent, int(place[-1]), edit.value)
        return self._remove(parent, node) if len(parent.children) > 1 else self._set(place[:-1], None, wanted)

    def _set(self, place: Place, before: Any, wanted: Any) -> str:
        """Writes what `wanted` has there, or at the nearest place above that the text has room for."""
        while (parent := self._root.at(place[:-1])) is None or not (
            place[-1] in parent.children or (parent.kind == "map" and parent.children)
        ):
            place = place[:-1]
        value, node = value_at(wanted, place), parent.children.get(place[-1])
        if node is None:
            last = [*parent.children.values()][-1]
            if parent.is_flow:
                pair = f"{self._inline(place[-1], parent)}: {self._inline(value, parent)}"
                return self._put(last.end, last.end, f",{self._space_before(last)}{pair}")
            return self._add_lines(self._line_end(last.end), yaml_text.entry(str(place[-1]), value), last)
        if (old := value_at(before, place)) == value and type(old) is type(value):
            return self._text
        if (
            node.key
            and not parent.is_flow
            and not (node.kind == "scalar" and node.end > node.start and not isinstance(value, dict | list))
        ):
            lines = yaml_text.entry(node.key.text, value)
            return self._put(node.opening, node.end, ("\n" + self._indent(node)).join(lines))
        if node.style in ("|", ">") and isinstance(value, str) and (block := self._block(node, value)):
            return self._put(node.start, node.end, block)
        return self._put(node.start, node.end, self._inline(value, parent, node))

    def _block(self, node: Node, value: str) -> str:
        """As a literal block with the node's indentation, if it can be one."""
        lines = value.removesuffix("\n").split("\n")
        if not (
            lines[0].strip() and lines[0] == lines[0].lstrip() and lines[-1].strip() and "".join(lines).isprintable()
        ):
            return ""
        first = next(filter(str.strip, self._text[node.start : node.end].split("\n")[1:]), self._indent(node) + "  .")
        indent = first[: len(first) - len(first.lstrip())]
        return "\n".join(["|" if value.endswith("\n") else "|-", *(line and indent + line for line in lines)]).rstrip()

    def _insert(self, parent: Node, index: int, value: Any) -> str:
        items = list(parent.children.values())
        near = items[min(index, len(items) - 1)]
        if parent.is_flow:
            text, comma = self._inline(value, parent), f",{self._space_before(near)}"
            at, text = (near.start, text + comma) if index < len(items) else (near.end, comma + text)
            return self._put(at, at, text)
        at = self._with_comments(near)[0] if index < len(items) else self._line_end(near.end)
        return self._add_lines(at, yaml_text.item(value, near.is_flow), near)

    def _remove(self, parent: Node, node: Node) -> str:
        siblings, start = list(parent.children.values()), self._line_start(node.opening)
        at = next(n for n, each in enumerate(siblings) if each is node)
        if not parent.is_flow and not self._text[start : node.opening].strip():
            return self._put(start, self._line_end(node.end), "")
        if siblings[at + 1 :]:
            between = self._text[self._line_end(node.end) : siblings[at + 1].opening] if not parent.is_flow else ""
            return self._put(node.opening, siblings[at + 1].opening, between.lstrip() if "#" in between else "")
        return self._put(siblings[at - 1].end, node.end, "")

    def _move(self, parent: Node, old: int, new: int) -> str:
        """The items change places, each with the comments just above it. What lies between them stays."""
        spans = [
            (each.start, each.end) if parent.is_flow else self._with_comments(each) for each in parent.children.values()
        ]
        spans = [(start, end - self._text[start:end].endswith("\n")) for start, end in spans]
        texts, text = [self._text[start:end] for start, end in spans], self._text
        texts.insert(new, texts.pop(old))
        for (start, end), own in reversed(list(zip(spans, texts, strict=True))):
            text = text[:start] + own + text[end:]
        return text

    def _with_comments(self, item: Node) -> tuple[int, int]:
        start, comment = self._line_start(item.opening), f"{self._indent(item)}#"
        while start and self._text.startswith(comment, above := self._line_start(start - 1)):
            start = above
        return start, self._line_end(item.end)

    def _add_lines(self, at: int, lines: list[str], sibling: Node) -> str:
        text = "".join(f"{self._indent(sibling)}{line}\n" for line in lines)
        return self._put(at, at, text if self._text[:at].endswith("\n") else "\n" + text.removesuffix("\n"))

    def _inline(self, value: Any, parent: Node, old: Node | None = None) -> str:
        return yaml_text.inline(value, in_flow=parent.is_flow, style=self._style or (old.style if old else ""))

    def _space_before(self, node: Node) -> str:
        """What goes between two entries of a flow collection."""
        is_on_own_line = not self._text[self._line_start(node.opening) : node.opening].strip()
        return "\n" + self._indent(node) if is_on_own_line else " "

    def _indent(self, node: Node) -> str:
        return " " * (node.opening - self._line_start(node.opening))

    def _line_start(self, at: int) -> int:
        return self._text.rfind("\n", 0, at) + 1

    def _line_end(self, at: int) -> int:
        return self._text.find("\n", at) + 1 or len(self._text)

    def _put(self, start: int, end: int, text: str) -> str:
        return self._text[:start] + text + self._text[end:]
