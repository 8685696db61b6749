"""Signs of calls in a record, found without knowing its convention.

This only finds them. Whether the steps account for one is decided after assembly, in `conversation/sign_accounting.py`.
"""

import re
from functools import lru_cache
from itertools import compress
from operator import attrgetter, not_
from typing import Any

from msgspec.structs import replace

from abs_otel.dialects.common.attribute_names import (
    CALL_ID,
    CONTENT,
    FINISH,
    HANDOFF,
    KIND,
    OFFER,
    REPLY,
    TOOL_NAME,
    TOOL_SPAN,
    marks,
)
from abs_otel.dialects.common.attribute_values import as_text, is_name, structure
from abs_otel.dialects.common.chat_messages import read_side
from abs_otel.dialects.common.dialect import Facts
from abs_otel.dialects.common.nested_calls import LONGEST_NAME, Call, calls_inside, finished_by_calling, is_nested
from abs_otel.dialects.common.observations import CALL, UNREAD, USER, Agent, ModelCall, Part, Sign, ToolRun
from abs_otel.telemetry.records import Log, Record, Span

Signs = tuple[Sign, ...]
Values = dict[str, Any]

_TELLING = TOOL_NAME | CALL_ID | KIND | FINISH | HANDOFF | CONTENT
_TOOL_KIND = re.compile(
    r'"?(\w+[.:])?((execute|run|call).?)?(tool|function.?call|hand.?off)'
    r'(.?(call|use|invocation|execution|run|v\d+))?"?|tools/call',
    re.IGNORECASE,
)
_WRAPPER = re.compile(r"(\w+\.)?(execute.?|running |run_|call_)?tool(.?call|.?use|.?execution)?|tools/call", re.I)
_TOOL_EVENT = re.compile(r"(\w+\.)*(tool|function).?(call|use|start|run|exec|invo)\w*", re.IGNORECASE)
_NUMBERED = re.compile(r"\.\d+(\.|$)")
_KIND_OF = attrgetter("kind")
_MOST_KEYS = 12


def in_unclaimed(record: Record) -> Signs:
    """Of a record that no dialect read."""
    name, attributes = _name_of(record), record.attributes
    is_tool, is_event = bool(marks(name) & TOOL_SPAN), isinstance(record, Log) and name.startswith("gen_ai.")
    plain = not (is_tool or is_event)
    if plain and not _keys(record, _TELLING):
        return ()
    is_tool = is_tool or any(_says_tool(key, attributes[key]) for key in _keys(record, KIND | HANDOFF))
    if plain and not (is_tool or _keys(record, TOOL_NAME | CALL_ID | FINISH) or _has_structure(record)):
        return ()
    values = _values(record)
    source = _source(record, values)
    own = {key: value for key, value in values.items() if not _NUMBERED.search(key) and not marks(key) & REPLY}
    others = {key: value for key, value in values.items() if key not in own or is_nested(value)}
    signs = [Sign("history", source, *call) for call in _calls_in(others)]
    if said := _last_message(values):
        signs.append(Sign("messages", source, said[:LONGEST_NAME]))
    if (flat := _flat_calls(own)) or is_tool:
        return Sign("tool_span", source, *(flat or [("", "")])[0]), *(sign for sign in signs if sign.name or sign.id)
    return (*signs, Sign("reply", source)) if _finished_by_calling(record) else tuple(signs)


def in_events(span: Span) -> Signs:
    """Of the events of any span, read or not, that are about one call each."""
    signs = []
    for event in span.events:
        calls = _flat_calls({key: value for key, value in event.attributes.items() if not _NUMBERED.search(key)})
        if calls or _TOOL_EVENT.fullmatch(event.name[:LONGEST_NAME]):
            source = f"{_name_of(span)}: event {event.name[:LONGEST_NAME]}"
            signs += [Sign("reply", source, *call) for call in calls if any(call)] or [Sign("tool_span", source)]
    return tuple(signs)


def beside(facts: Facts, record: Record) -> tuple[Facts, Signs]:
    """What a dialect read, less what it could not make out, and the signs that it left."""
    fact = facts[0]
    signs: Signs = ()
    if type(fact) is ModelCall:
        fact, signs = _of_model_call(fact, record)
    elif type(fact) is ToolRun and isinstance(record, Span):
        fact = _named(fact, record)
    elif type(fact) is Agent and UNREAD in map(_KIND_OF, fact.output):
        output, signs = _split(fact.output, "reply", record)
        fact = replace(fact, output=output)
    return (facts if fact is facts[0] else (fact, *facts[1:])), signs


def _of_model_call(call: ModelCall, record: Record) -> tuple[ModelCall, Signs]:
    signs: Signs = ()
    if call.input and UNREAD in map(_KIND_OF, call.input):
        history, signs = _split(call.input, "history", record)
        call = replace(call, input=history or None)
    if call.piece and call.output is None:
        # One message of a history, which calls that were not read would leave empty.
        empty = call.input and call.input[0].hidden
        return call, signs + _signs("history", record, _values(record)) if empty else signs
    kinds = set(map(_KIND_OF, call.output or ()))
    if UNREAD in kinds:
        reply, more = _split(call.output or (), "reply", record)
        call, signs = replace(call, output=reply), signs + more
    if call.output and isinstance(record, Span) and record.error:
        call = replace(call, failed=True)
    if call.answers_by_tool:
        return call, signs
    if CALL not in kinds:
        found = _signs("reply", record, _values(record, REPLY))
        if found or _finished_by_calling(record):
            call, signs = replace(call, wants_tools=True), signs + tuple(sign for sign in found if sign.name)
    if not (call.output and (call.input or call.piece)):
        # What is missing may be there under another name.
        read = REPLY | FINISH | (CONTENT if call.input else 0)
        signs += _signs("history", record, {k: v for k, v in _values(record).items() if not marks(k) & read})
    return call, signs


def _named(run: ToolRun, span: Span) -> ToolRun:
    """A dialect that finds no name takes the span's, which may be only that of a wrapper, such as `ai.toolCall`."""
    if run.is_handoff:
        return run
    if (is_named := _is_tool_name(run.name)) and run.name != span.name:
        return run
    names = [as_text(span.attributes[key]) for key in _keys(span, TOOL_NAME)]
    if is_named and (run.name in names or not names):
        return run
    return replace(run, name=next(filter(_is_tool_name, names), ""))


@lru_cache(maxsize=1024)
def _is_tool_name(name: str) -> bool:
    return is_name(name) and not _WRAPPER.fullmatch(name)


def _split(parts: tuple[Part, ...], kind: str, record: Record) -> tuple[tuple[Part, ...], Signs]:
    """The parts that were read, and a sign for each of the others."""
    signs = (Sign(kind, f"{_name_of(record)}: {part.text}", "", part.id) for part in parts if part.kind == UNREAD)
    return tuple(part for part in parts if part.kind != UNREAD), tuple(dict.fromkeys(signs))


def _signs(kind: str, record: Record, values: Values) -> Signs:
    calls = _calls_in(values) if values else ()
    return tuple([Sign(kind, _source(record, values), *call) for call in calls]) if calls else ()


def _name_of(record: Record) -> str:
    return (record.name if isinstance(record, Span) else record.event_name)[:LONGEST_NAME]


def _source(record: Record, values: Values) -> str:
    keys = [key[:LONGEST_NAME] for key, value in values.items() if marks(key) or is_nested(value)]
    return f"{_name_of(record)}: {', '.join(keys[:_MOST_KEYS])}".removesuffix(": ")


def _keys(record: Record, wanted: int) -> tuple[str, ...]:
    return _marked(tuple(record.attributes), wanted)


@lru_cache(maxsize=2048)
def _marked(keys: tuple[str, ...], wanted: int) -> tuple[str, ...]:
    """Those with one of these marks or, for none, all but offers of tools. Records of one kind share their keys."""
    found = map((wanted or OFFER).__and__, map(marks, keys))
    return tuple(compress(keys, found if wanted else map(not_, found)))


def _values(record: Record, wanted: int = 0) -> Values:
    """Its attributes as in `_marked`, and its body or its events by their names."""
    attributes = record.attributes
    values = {key: attributes[key] for key in _keys(record, wanted)}
    if isinstance(record, Log):
        if record.body and (not wanted or marks(record.event_name) & wanted):
            values[record.event_name or "body"] = record.body
    else:
        for event in record.events:
            if event.name != "exception" and (not wanted or marks(event.name) & wanted):
                values.setdefault(f"event {event.name}", []).append(event.attributes)
    return values


def _has_structure(record: Record) -> bool:
    more = record.body if isinstance(record, Log) else record.events
    roles = any(key.endswith(".role") for key in _keys(record, CONTENT))
    return bool(more) or roles or any(map(is_nested, record.attributes.values()))


def _finished_by_calling(record: Record) -> bool:
    return any(map(finished_by_calling, map(record.attributes.__getitem__, _keys(record, FINISH))))


def _says_tool(key: str, value: Any) -> bool:
    if key.endswith("attributes") and type(inner := structure(value)[0]) is dict:
        value = inner.get("type")
    if type(value) is not str or not value or is_nested(value):
        return False
    return bool(marks(key) & HANDOFF or _TOOL_KIND.fullmatch(value))


def _calls_in(values: Values) -> list[Call]:
    """Each once. Those that show a name make the others needless: they are mostly the same calls again."""
    found = _flat_calls(values)
    for value in values.values():
        found += calls_inside(value)
    return found and list(dict.fromkeys([c for c in found if c[0]] or [c for c in found if c[1]] or found))


def _flat_calls(values: Values) -> list[Call]:
    if not (keys := _marked(tuple(values), TOOL_NAME | CALL_ID)):
        return []
    texts = [(key, value[:LONGEST_NAME]) for key in keys if (value := values[key]) and type(value) is str]
    names = [text for key, text in texts if marks(key) & TOOL_NAME and not is_nested(text)]
    for key in keys:
        if marks(key) == TOOL_NAME | REPLY and is_nested(values[key]):
            listed = structure(values[key])[0]
            names += [name[:LONGEST_NAME] for name in listed or () if type(name) is str]
    ids = [text for key, text in texts if marks(key) & CALL_ID]
    if len(names) == len(ids) == 1:
        return [(names[0], ids[0])]
    return [(name, "") for name in names] + [("", id) for id in ids] or [("", "")] * bool(texts)


def _last_message(values: Values) -> str:
    """The text of the last message that the record carries, or a stand-in if it has roles and no text."""
    said = ""
    for key, value in values.items():
        if key.endswith(".role") and _NUMBERED.search(key):
            said = as_text(values.get(key.removesuffix("role") + "content")).strip() or said or "?"
        elif is_nested(value) and '"role"' in as_text(value):
            texts = [part.text for part in read_side(value, USER)[0] or () if part.kind < CALL and part.text]
            said = texts[-1] if texts else said or "?"
    return said
