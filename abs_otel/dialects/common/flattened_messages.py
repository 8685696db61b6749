"""Messages that are spread over numbered attributes, one for each field."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import accumulate, chain, groupby
from typing import Any

from abs_otel.dialects.common.attribute_values import BLOB_LENGTH, REDACTED, as_text, joined
from abs_otel.dialects.common.chat_messages import ROLES, SYSTEM, Messages, Side, role_of
from abs_otel.dialects.common.framework_prompts import OPENINGS
from abs_otel.dialects.common.observations import ASSISTANT, RESULT, USER, ModelCall, Part
from abs_otel.dialects.common.offered_tools import offered
from abs_otel.dialects.common.part_types import CALLS, is_result
from abs_otel.dialects.common.text_messages import REPR_OPENING
from abs_otel.json_text import maybe_json
from abs_otel.telemetry.records import Attributes, Span

_CACHED_KEYS = 200
_SHORT_HISTORY, _MOST_ADDED = 8, 8  # messages
_KEPT, _ENTRY = 8 << 20, 1000  # characters
_REASONING = ("reasoning", "thinking")
_TEXT = frozenset({str})
_BLOCKS = '[{"'
_UNUSUAL = (_BLOCKS, REPR_OPENING, *OPENINGS, *REDACTED)


@dataclass(slots=True)
class _Slot:
    """The keys that hold one message."""

    keys: tuple[str, ...]
    role: str = ""
    content: str = ""
    result_id: str = ""
    name: str = ""
    texts: dict[int, str] = field(default_factory=dict)
    types: dict[int, str] = field(default_factory=dict)
    files: dict[int, str] = field(default_factory=dict)
    results: dict[int, str] = field(default_factory=dict)
    calls: dict[int, dict[str, str]] = field(default_factory=dict)
    call_keys: Sequence[tuple[str, str, str]] = ()  # of each call's name, ID and arguments, in order
    plain: bool = True  # its content is under one key


@dataclass(slots=True)
class _Layout:
    inputs: list[_Slot]
    outputs: list[_Slot]
    tools: tuple[str, ...]
    history: tuple[str, ...]  # the keys of `inputs`, in their order...
    ends: list[int]  # ...and where each one's end


_Group = tuple[bool, int] | None  # whether a key's message is in the output, and its number
_TOOLS = False, -1


class Flattened:
    """Reads one naming scheme.

    `message` matches a key's start, with the groups `output` and `index`. `fields` maps the rest of the key, with N for
    a number, to a field of `_Slot` or to `call.id`, `call.name` or `call.arguments`. `tool` matches an offered tool.
    """

    def __init__(self, message: str, fields: dict[str, str], tool: str) -> None:
        self._message = re.compile(message)
        self._fields = fields
        self._tool = re.compile(tool)
        self._groups = lru_cache(maxsize=32768)(self._group_of)
        # Conversations differ in their words far more than in their keys.
        self._slot: Callable[[tuple[str, ...]], _Slot] = lru_cache(maxsize=8192)(self._make_slot)
        self._layout: Callable[[tuple[str, ...]], _Layout] = lru_cache(maxsize=2048)(self._lay_out)
        self._histories: dict[object, Side] = {}
        self._size = 0

    def read(self, span: Span) -> ModelCall:
        attributes = span.attributes
        keys = tuple(attributes)
        layout = self._layout(keys) if len(keys) <= _CACHED_KEYS else self._lay_out(keys)
        inputs, outputs, tools, call = layout.inputs, layout.outputs, layout.tools, ModelCall()
        if len(inputs) > _SHORT_HISTORY:
            call.input, call.system = self._history(layout, attributes)
        elif inputs:
            call.input, call.system = _fill(inputs, attributes, None).after()
        if outputs:
            call.output = tuple(_fill(outputs, attributes, ASSISTANT).parts)
        elif span.error:
            call.output = ()
        if tools:
            call.tools = _offered(tuple(map(attributes.__getitem__, tools)))
        if span.dropped:
            call.output_gap = "dropped_attributes"
            # Some SDKs drop the oldest attributes and some the newest. Only a lost head shows that the end is whole.
            if not inputs or ".0." in inputs[0].role:
                call.input_gap = "dropped_attributes"
        return call

    def _history(self, layout: _Layout, attributes: Attributes) -> Side:
        """Reads only the messages that follow an earlier history. Threads may share it, as in `PrefixCache`."""
        keys, ends = layout.history, layout.ends
        values = tuple(map(attributes.__getitem__, keys))
        known: Side = (), ()
        is_text, start = _TEXT.issuperset(map(type, values)), 0
        for count in range(len(ends) - 2, max(_SHORT_HISTORY, len(ends) - _MOST_ADDED), -1) if is_text else ():
            if found := self._histories.pop((keys[: (end := ends[count - 1])], values[:end]), None):
                known, start = found, count
                break
        whole = _fill(layout.inputs[start:], attributes, None).after(known)
        if is_text:
            self._size += sum(map(len, values[ends[start - 1] if start else 0 :])) + _ENTRY
            if self._size > _KEPT:
                self._histories, self._size = {}, 0
            self._histories[keys, values] = whole
        return whole

    def _group_of(self, key: str) -> _Group:
        if self._tool.fullmatch(key):
            return _TOOLS
        found = self._message.match(key)
        return (bool(found["output"]), int(found["index"][:9])) if found and self._field(key)[0] else None

    def _field(self, key: str) -> tuple[str, int]:
        words = self._message.sub("", key, 1).split(".")
        name = self._fields.get(".".join("N" if word.isdecimal() else word for word in words), "")
        return name, next((int(word[:9]) for word in words if word.isdecimal()), 0)

    def _lay_out(self, keys: tuple[str, ...]) -> _Layout:
        groups: dict[_Group, tuple[str, ...]] = {}
        for group, own in groupby(keys, self._groups):
            groups[group] = (*groups.get(group, ()), *own)
        tools = groups.pop(_TOOLS, ())
        sides: tuple[list[_Slot], list[_Slot]] = [], []
        for group in sorted(filter(None, groups)):
            sides[group[0]].append(self._slot(groups[group]))
        held = [slot.keys for slot in sides[0]]
        return _Layout(*sides, tools, tuple(chain.from_iterable(held)), list(accumulate(map(len, held))))

    def _make_slot(self, keys: tuple[str, ...]) -> _Slot:
        slot = _Slot(keys)
        for key in keys:
            name, number = self._field(key)
            if name in ("role", "content", "result_id", "name"):
                setattr(slot, name, key)
            elif name.startswith("call."):
                slot.calls.setdefault(number, {})[name[5:]] = key
            else:
                slot.plain = False
                getattr(slot, name)[number] = key
        slot.texts, slot.results = dict(sorted(slot.texts.items())), dict(sorted(slot.results.items()))
        calls = (call.get for _, call in sorted(slot.calls.items()))
        slot.call_keys = [(get("name", ""), get("id", ""), get("arguments", "")) for get in calls]
        return slot


def _offered(definitions: tuple[Any, ...]) -> tuple[str, ...]:
    return (_all_offered if _TEXT.issuperset(map(type, definitions)) else _all_offered.__wrapped__)(definitions)


@lru_cache(maxsize=64)
def _all_offered(definitions: tuple[Any, ...]) -> tuple[str, ...]:
    return tuple(name for each in definitions for name in offered(each))


def _fill(slots: list[_Slot], attributes: Attributes, default: int | None) -> Messages:
    side = Messages()
    get, parts = attributes.get, side.parts
    starts = []
    for slot in slots:
        starts.append(len(parts))
        name, text = get(slot.role), get(slot.content, "")
        role = ROLES.get(name) if type(name) is str else None
        if role is None and (role := role_of(name, RESULT if slot.result_id else default)) is None:
            continue  # half a message
        if slot.call_keys and not slot.plain and any(is_result(as_text(get(key))) for key in slot.types.values()):
            _add_provider_run(side, slot, attributes)
            continue
        # Most of a history is short, ordinary text, and most of a span's cost is its history.
        if not (slot.plain and type(text) is str and len(text) < BLOB_LENGTH):
            _add_content(side, slot, role, attributes)
        elif role == RESULT:
            side.text(RESULT, text, as_text(get(slot.result_id)), as_text(attributes[slot.name]) if slot.name else "")
        elif slot.result_id or (text := text.strip()).startswith(_UNUSUAL):
            _add_content(side, slot, role, attributes)
        elif text:
            if role == SYSTEM:
                side.system.append(text)
            else:
                parts.append(Part(role, text))
        for name_key, id_key, arguments_key in slot.call_keys:
            side.call(get(name_key), get(id_key, ""), get(arguments_key, ""))
    if default == ASSISTANT:
        side.number(starts)
    return side


def _add_content(side: Messages, slot: _Slot, role: int, attributes: Attributes) -> None:
    get = attributes.get
    text = get(slot.content, "")
    if type(text) is not str:
        text = as_text(text)
    if not text and slot.texts:
        said = [key for at, key in slot.texts.items() if get(slot.types.get(at, "")) not in _REASONING]
        text = joined([as_text(attributes[key]) for key in said])
    if slot.results:
        for key in slot.results.values():
            side.add(maybe_json(attributes[key]), RESULT)
    elif role == RESULT or (slot.result_id and role == USER):
        side.text(RESULT, text, as_text(get(slot.result_id)), as_text(get(slot.name)))
    elif text.startswith(_BLOCKS) and type(blocks := maybe_json(text)) is list and _are_blocks(blocks):
        side.message({"parts": blocks}, role)
    elif text:
        side.text(role, text)
    elif slot.files and role == USER:
        side.text(USER, "[attachment]")


def _add_provider_run(side: Messages, slot: _Slot, attributes: Attributes) -> None:
    """A message with calls that the provider ran. Each result is written as the text of its block."""
    get = attributes.get
    calls = [{"type": "tool_use", "name": get(n), "id": get(i), "input": get(a)} for n, i, a in slot.call_keys]
    blocks: list[Any] = []
    for at, key in sorted(slot.types.items()):
        kind, text = as_text(attributes[key]), get(slot.texts.get(at, ""))
        if kind in CALLS and calls:
            blocks.append(calls.pop(0))
        else:
            blocks.append(maybe_json(text) if is_result(kind) else {"type": kind, "text": text})
    side.message({"parts": blocks + calls}, ASSISTANT)


def _are_blocks(items: list[object]) -> bool:
    kinds = ("text", "image", "image_url", "input_text", "output_text", "tool_use", "tool_result", "thinking")
    return all(type(item) is dict and (item.get("type") in kinds or item.keys() == {"text"}) for item in items)
