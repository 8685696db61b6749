"""The fields of OTLP that we read, as protobuf classes of our own.

They read the same bytes as the official classes, but leave text, attributes and events unparsed. So invalid UTF-8
or runaway nesting in one span cannot fail its request, and an attribute that repeats is parsed only once.
"""

import re
from collections.abc import Container
from typing import Any

from google.protobuf.message import DecodeError

from abs_otel.protobuf_classes import parsers

# Traces and logs have the same envelope.
_MESSAGES = {
    "Resource": "1 attributes *bytes",
    "Scope": "1 name bytes, 2 version bytes",
    "Status": "3 code int32",
    "Event": "1 time fixed64, 2 name bytes, 3 attributes *bytes, 4 dropped uint32",
    "Span": "1 trace_id bytes, 2 span_id bytes, 3 trace_state bytes, 4 parent_id bytes, 5 name bytes, 7 start fixed64,"
    "8 end fixed64, 9 attributes *bytes, 10 dropped uint32, 11 events *bytes, 12 dropped_events uint32,"
    "15 status bytes",
    "Log": "1 time fixed64, 5 body bytes, 6 attributes *bytes, 7 dropped uint32, 9 trace_id bytes, 10 span_id bytes,"
    "11 observed fixed64, 12 event_name bytes",
}
for _kind in ("Span", "Log"):
    _MESSAGES[f"{_kind}Scope"] = f"1 scope Scope, 2 records *{_kind}"
    _MESSAGES[f"{_kind}Group"] = f"1 resource Resource, 2 scopes *{_kind}Scope, 1000 old_scopes *{_kind}Scope"
    _MESSAGES[f"{_kind}Request"] = f"1 groups *{_kind}Group"

# The parser gives up 100 messages deep, which is 33 nested maps. So a value this deep stays bytes, for a new parse.
_DEPTH = 30
for _level in range(_DEPTH):
    _inner = f"Value{_level + 1}" if _level + 1 < _DEPTH else "bytes"
    _MESSAGES[f"Value{_level}"] = (
        f"1 text bytes, 2 flag bool, 3 integer int64, 4 real double, 5 list List{_level}, 6 map Map{_level},"
        "7 blob bytes"
    )
    _MESSAGES[f"List{_level}"] = f"1 values *{_inner}"
    _MESSAGES[f"Map{_level}"] = f"1 pairs *Pair{_level}"
    _MESSAGES[f"Pair{_level}"] = f"1 key bytes, 2 value {_inner}"
# An attribute's list is a history more often than not, whose messages repeat too.
_MESSAGES["Attribute"] = "1 key bytes, 2 value ValueOfAttribute"
_MESSAGES["ValueOfAttribute"] = _MESSAGES["Value0"].replace("List0", "Items")
_MESSAGES["Items"] = "1 values *bytes"

_parser = parsers(_MESSAGES, one_of=[name for name in _MESSAGES if name.startswith("Value")])
parse_traces = _parser("SpanRequest")
parse_logs = _parser("LogRequest")
# A request with no text that we do not read, and so cannot redact: no status message, and no link's attributes.
_KEPT = _MESSAGES | {
    "Span": _MESSAGES["Span"].replace("status bytes", "status Status")
    + ", 6 kind int32, 13 links *Link, 16 flags fixed32",
    "Link": "1 trace_id bytes, 2 span_id bytes",
}
# SDKs send these in every request, which would then have to be written anew.
_USUAL_SCHEMA = re.compile(rb"https://opentelemetry\.io/schemas/[0-9.]{1,10}")
_KEPT |= {name: f"{_KEPT[name]}, 3 schema_url bytes" for name in ("SpanScope", "SpanGroup", "LogScope", "LogGroup")}
_parse_kept = parsers(_KEPT, one_of=())


def without_unread_fields(signal: str, body: bytes) -> bytes:
    request = _parse_kept("SpanRequest" if signal == "traces" else "LogRequest")(body)
    request.DiscardUnknownFields()
    for group in request.groups:
        for each in (group, *group.scopes, *group.old_scopes):
            if each.schema_url and not _USUAL_SCHEMA.fullmatch(each.schema_url):
                each.ClearField("schema_url")
    return bytes(request.SerializeToString())


def has_unread_fields(signal: str, request: Any) -> bool:
    rest = request.SerializeToString()
    try:
        return len(without_unread_fields(signal, rest)) < len(rest)
    except DecodeError:
        return True


def without_traces(signal: str, body: bytes, trace_ids: Container[str]) -> bytes:
    """Empty if no record is left."""
    request = (parse_traces if signal == "traces" else parse_logs)(body)
    for group in request.groups:
        for scoped in (*group.scopes, *group.old_scopes):
            for at in range(len(scoped.records) - 1, -1, -1):
                if scoped.records[at].trace_id.hex() in trace_ids:
                    del scoped.records[at]
    left = [group for group in request.groups if any(each.records for each in (*group.scopes, *group.old_scopes))]
    return bytes(type(request)(groups=left).SerializeToString())


parse_attribute = _parser("Attribute")
parse_value = _parser("Value0")
parse_event = _parser("Event")
parse_status = _parser("Status")
