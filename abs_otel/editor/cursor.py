"""What the cursor is on, in a file that is half written."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import yaml

from abs_otel.editor import yaml_nodes
from abs_otel.editor.draft import Draft
from abs_otel.editor.yaml_nodes import Node, Place

MARK = "zzcursorzz"
_STARTING_KEY = re.compile(r"\s*(?:- +)*[\w.-]*")
_CLOSERS = ("", '"', "'", "}", '"}', "'}", "]", "}]", "}}", '"}}', "]}")


@dataclass
class Cursor:
    draft: Draft  # which parses, at the price of a mark at the cursor
    place: Place  # of the value, or of the key's value
    is_key: bool
    before: str  # the key's or the value's text on each side of it
    after: str

    @property
    def key(self) -> str:
        """The one that the value stands under, through any lists."""
        return next((part for part in reversed(self.place) if isinstance(part, str)), "")

    @property
    def word(self) -> str:
        return "".join((re.findall(r"\w*$", self.before)[0], re.findall(r"\w*", self.after)[0]))

    @property
    def placeholder(self) -> str | None:
        """The name within `{{ }}`, if it is there."""
        opened = re.search(r"\{\{\s*([\w.-]*)$", self.before)
        return opened[1] + re.findall(r"[\w.-]*", self.after)[0] if opened else None


def cursor_at(draft: Draft, offset: int) -> Cursor | None:
    for text in _attempts(draft.text[:offset], draft.text[offset:]):
        try:
            root = yaml_nodes.parse(text)
        except (yaml.YAMLError, RecursionError):
            continue
        for place, node in root.walk():
            for is_key, own in ((True, node.key), (False, node)):
                if isinstance(own, Node) and MARK in own.text:
                    before, _, after = own.text.partition(MARK)
                    return Cursor(replace(draft, text=text), place, is_key, before, after)
        return None
    return None


def _attempts(before: str, after: str) -> Iterator[str]:
    """With the rest of the file, and then without, since it may have other mistakes."""
    rest_of_line, newline, rest = after.partition("\n")
    if _STARTING_KEY.fullmatch(before.rpartition("\n")[2]) and not rest_of_line.strip():
        rest_of_line = ": "
    for ending in (newline + rest, ""):
        yield from (f"{before}{MARK}{rest_of_line}{closer}{ending}" for closer in _CLOSERS)
