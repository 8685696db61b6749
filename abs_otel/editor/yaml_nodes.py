"""YAML text as a tree that knows where each part stands."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

import yaml

from abs_otel.spec.yaml_reader import PARSER

_BREAK = re.compile("\r\n|[\n\r\x85\u2028\u2029]")
Place = tuple[str | int, ...]
"""The way to a value: the number of its document, then keys and indexes."""


@dataclass
class Node:
    kind: Literal["scalar", "map", "list", "alias"]
    start: int  # offsets in the text, without the comments and blank lines that follow
    end: int
    line: int  # from 0
    text: str = ""  # of a scalar
    style: str = ""  # a scalar's quotation mark or block indicator
    is_flow: bool = False
    key: "Node | None" = None  # under which it stands in a map
    dash: int | None = None  # before it in a block list
    children: "dict[str | int, Node]" = field(default_factory=dict)

    @property
    def opening(self) -> int:
        """Where its entry starts."""
        return self.key.start if self.key else self.start if self.dash is None else self.dash

    def at(self, place: Place) -> "Node | None":
        child = self.children.get(place[0]) if place else self
        return child.at(place[1:]) if child and place else child

    def walk(self, place: Place = ()) -> "Iterator[tuple[Place, Node]]":
        yield place, self
        for name, child in self.children.items():
            yield from child.walk((*place, name))


def parse(text: str) -> Node:
    """A list of the documents that are not empty. Raises `yaml.YAMLError`."""
    line_starts = [0, *(found.end() for found in _BREAK.finditer(text)), len(text)]

    def offset(mark: Any) -> int:
        """Not its `index`, which some versions of libyaml count in bytes."""
        return int(min(line_starts[mark.line] + mark.column, len(text)))

    dashes = [offset(each.start_mark) for each in yaml.scan(text, PARSER) if isinstance(each, yaml.BlockEntryToken)]
    events: Iterator[Any] = yaml.parse(text, PARSER)

    def read(event: Any) -> Node:
        node = Node("alias", offset(event.start_mark), offset(event.end_mark), event.start_mark.line)
        if isinstance(event, yaml.ScalarEvent):
            node.kind, node.text, node.style = "scalar", event.value, event.style or ""
            node.end = node.start + len(text[node.start : node.end].rstrip())
        elif isinstance(event, yaml.CollectionStartEvent):
            node.kind = "map" if isinstance(event, yaml.MappingStartEvent) else "list"
            node.is_flow = bool(event.flow_style)
            while not isinstance(first := next(events), yaml.CollectionEndEvent):
                child = read(first)
                if node.kind == "map":
                    key, child = child, read(next(events))
                    child.key, node.children[key.text] = key, child
                else:
                    child.dash = None if node.is_flow else dashes[bisect_left(dashes, child.start) - 1]
                    node.children[len(node.children)] = child
                node.end = child.end
            node.end = offset(first.end_mark) if node.is_flow else node.end
        return node

    documents = (read(event) for event in events if isinstance(event, yaml.NodeEvent))
    written = (each for each in documents if each.kind != "scalar" or each.text not in ("", "~", "null"))
    return Node("list", 0, len(text), 0, children=dict(enumerate(written)))
