"""What looks like a call inside an attribute's value, in whatever form the sender wrote it."""

import re
from typing import Any

from abs_otel.dialects.common.attribute_names import FINISH, OFFER, marks
from abs_otel.dialects.common.attribute_values import as_text, first, structure
from abs_otel.re2_patterns import search_set

Call = tuple[str, str]
"""A tool's name and the call's ID, either of which may not show."""

LONGEST_NAME = 80

_TOOL_FINISH = re.compile(r"(tool|function).?(call|use)", re.IGNORECASE)
_CALL_WORD = re.compile(
    r"(tool|function).?(call|use|request|invocation)s?(_?v\d+)?$|_(call|use)$|InvocationInput$", re.I
)
_NAME_KEY = re.compile(r"(tool|function)?_?name(_?v\d+)?", re.IGNORECASE)
_ARGUMENTS_KEY = re.compile(r"(tool_?)?(arguments|args)(_?v\d+)?", re.IGNORECASE)
_DEEPEST = 24

# Most values have none of this, and are not parsed a second time. A set is the quickest way to ask RE2 yes or no.
_CALL_TEXT = search_set(
    [
        r"""(?i)["'_](arguments|args)(_v\d+)?\\*["']\s*:|_(call|use)\w{0,3}\\*["']\s*[,}]"""
        r"|(finish|stop).{0,24}(tool|function)|InvocationInput"
        r"""|(tool|function)[_-]?(call|use|request|invocation)\w*\\*["']\s*:\s*(\[\s*)?[{"'\\]"""
    ]
)


def is_nested(value: Any) -> bool:
    return value[:16].lstrip()[:1] in ("[", "{") if type(value) is str else type(value) in (dict, list)


def finished_by_calling(reason: Any) -> bool:
    return _TOOL_FINISH.search(str(reason)) is not None


def calls_inside(value: Any) -> list[Call]:
    if not (is_nested(value) and _CALL_TEXT.Match(str(value).encode(errors="replace"))):
        return []
    parsed = structure(value)[0]
    return [("", "")] if parsed is None else _calls(parsed, 0)


def _calls(value: Any, depth: int, is_call: bool = False) -> list[Call]:
    """`is_call` says that the key above names the value as one."""
    if type(value) is str and value[:1] in ("[", "{"):
        value = structure(value)[0]
    if depth > _DEEPEST or not value or type(value) not in (dict, list):
        return []
    if type(value) is list:
        return [call for item in value for call in _calls(item, depth + 1, is_call)]
    is_call = is_call or bool(_CALL_WORD.search(as_text(value.get("type"))[:LONGEST_NAME]))
    call_id = as_text(first(value, "call_id", "tool_call_id", "toolCallId", "id"))[:LONGEST_NAME] if is_call else ""
    name = next((item for key, item in value.items() if type(item) is str and _NAME_KEY.fullmatch(key)), "")
    if name and (is_call or any(map(_ARGUMENTS_KEY.fullmatch, value))):
        return [(name[:LONGEST_NAME], call_id)]
    found = []
    for key, item in value.items():
        if marks(key) & FINISH and finished_by_calling(item):
            found.append(("", ""))
        elif item and is_nested(item) and not marks(key) & OFFER:
            found += _calls(item, depth + 1, bool(_CALL_WORD.search(key[:LONGEST_NAME])))
    return found or [("", call_id)] * is_call
