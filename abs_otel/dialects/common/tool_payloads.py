"""A tool's arguments and result as values, without the wrappers that frameworks put around them."""

import ast
import math
import re
from typing import Any

import orjson
from pydantic_core import from_json

from abs_otel.dialects.common.attribute_values import REDACTED, as_text
from abs_otel.json_text import json_object, loads

_ZEROS = bytes.maketrans(b"123456789{", b"000000000[")
_LONG_NUMBER = b"0" * 19
_SCALAR = re.compile(r"-?(?:0|[1-9]\d{0,17})(?:\.\d{0,8}[1-9]|\.0)?|true|false|null|True|False|None")
_LITERAL_LENGTH = 200_000  # Python's parser takes about a hundred times the text in memory
_OBJECT = re.compile(r"<[\w.]+ object at 0x[0-9a-f]+>")


def parse(text: str, nesting: int) -> tuple[Any, str]:
    """JSON or a Python literal as its value and other text as it is, with the kind of gap if it is not all there."""
    opening = text[:1]
    if opening not in ("{", "[", '"'):
        if text in REDACTED:
            return None, "redacted"
        if opening.isspace() and text.lstrip()[:1] in ("{", "["):
            return parse(text.lstrip(), nesting)
        # Only a scalar that prints as it was written: 007 and 1.10 may be codes.
        return (loads(text.lower().replace("none", "null")) if _SCALAR.fullmatch(text) else text), ""
    outline = text.encode(errors="replace").translate(_ZEROS)
    has_long_number = _LONG_NUMBER in outline
    try:
        value = _literal(text) if has_long_number else _quickly(text)
    except (RecursionError, MemoryError):
        return text, "limit"
    except (ValueError, SyntaxError, TypeError):
        return text, "cut" if _is_cut(text) else ""
    if len(text) > 2 * nesting and outline.count(b"[") > nesting and _deeper(value, nesting):
        return text, "limit"
    if type(value) is str and value[:1] in ("{", "["):
        return parse(value, nesting)
    return (_storable(value) if has_long_number else value), ""


def _quickly(text: str) -> Any:
    """orjson would round a long number."""
    try:
        return orjson.loads(text)
    except ValueError:
        return _literal(text)


def _literal(text: str) -> Any:
    if not text.startswith(("{'", "['", "[{'")):
        try:
            return loads(text)
        except ValueError:
            if text[0] == '"':
                raise
    elif '"' not in text and "\\" not in text:
        try:
            return loads(text.replace("'", '"'))  # most are JSON but for their quotes, and that is far quicker
        except ValueError:
            pass
    if len(text) > _LITERAL_LENGTH:
        raise ValueError("too long for a literal")
    return _storable(ast.literal_eval(text))


def _storable(value: Any) -> Any:
    """The value with only what any JSON or MessagePack writer can hold."""
    if isinstance(value, str):
        return value.encode(errors="replace").decode()
    if isinstance(value, dict):
        return {_storable(str(key)): _storable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_storable(item) for item in value]
    if isinstance(value, set):
        return [_storable(item) for item in sorted(value, key=repr)]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or (isinstance(value, int) and -(2**63) <= value < 2**63):
        return value
    return str(value)


def _is_cut(text: str) -> bool:
    if not text.startswith(('{"', '[{"', '["', "{'", "[{'", "['", "{\n", "[\n")):
        return False
    if text.rstrip()[-1] not in "]}":
        return True
    try:
        from_json(text, allow_partial=True)
    except ValueError:
        return False
    return True


def _deeper(value: Any, nesting: int) -> bool:
    level = [value]
    for _ in range(nesting):
        children = (item.values() if type(item) is dict else item for item in level)
        level = [child for items in children for child in items if type(child) in (dict, list)]
    return bool(level)


def run_arguments(text: str, nesting: int) -> tuple[Any, str]:
    """The arguments that a tool span records, which are often those of the function that wraps the tool."""
    value, gap = parse(text, nesting)
    if type(value) is dict:
        if "input_str" in value and "kwargs" in value:
            value = value.get("inputs") or parse(as_text(value["input_str"]), nesting)[0]
        elif type(value.get("kwargs")) is dict and value.keys() <= {"args", "kwargs", "sanitize_inputs_outputs"}:
            positional = value.get("args")
            named = {key: item for key, item in value["kwargs"].items() if not _OBJECT.fullmatch(str(item))}
            if type(positional) is list and len(positional) == 1 and not named:
                value = positional[0]
            else:
                value = {"args": positional, **named} if positional else named
    return (value if type(value) is dict or value is None else as_text(value)), gap


def result(text: str, nesting: int) -> tuple[Any, bool, str]:
    """A result's value, whether its wrapper calls it a failure, and the kind of gap."""
    value, gap = parse(text, nesting)
    failed = False
    while (found := _unwrapped(value)) is not None:
        failed = failed or found[1]
        value, gap = parse(found[0], nesting) if type(found[0]) is str else (found[0], gap)
    return value, failed, gap


def _unwrapped(value: Any) -> tuple[Any, bool] | None:
    if type(value) is list:
        if not value or not all(map(_is_block, value)):
            return None
        if len(value) == 1 and "json" in value[0]:
            return value[0]["json"], False
        return "\n".join(as_text(block.get("text", block.get("content", "[attachment]"))) for block in value), False
    if type(value) is not dict:
        return None
    if "content" in value:
        if "tool_call_id" in value:  # a LangChain tool message
            return value["content"], value.get("status") == "error"
        blocks = value["content"]
        if type(blocks) is list and blocks and all(map(_is_block, blocks)) and value.keys() <= _MCP_RESULT:
            return blocks, value.get("isError") is True or value.get("is_error") is True
    elif value.get("type") == "function_result" and "result" in value:  # Microsoft Agent Framework
        return value["result"], bool(value.get("exception"))
    elif "raw_output" in value and "tool_name" in value:  # LlamaIndex
        return value["raw_output"], value.get("is_error") is True
    elif "response" in value and value.keys() == {"id", "name", "response"}:  # Google ADK
        return value["response"], False
    elif "output" in value or "data" in value or "lc" in value:  # LangChain's wrappers of that message
        inner = value.get("output", value.get("data", value.get("kwargs")))
        if type(inner) is dict and ("tool_call_id" in inner or "lc" in inner):
            return inner, False
        if value.keys() == {"output", "kwargs"}:
            return inner, False
    elif value.get("type") == "text" and _is_block(value):
        return [value], False
    return None


_MCP_RESULT = {"content", "isError", "is_error", "structuredContent", "structured_content", "meta", "_meta"}
_MCP_RESULT |= {"resultType", "result_type"}
_BLOCK = {"type", "text", "content", "annotations", "meta", "_meta", "data", "mimeType", "source", "id", "citations"}


def _is_block(item: Any) -> bool:
    if type(item) is not dict:
        return False
    if item.keys() in ({"text"}, {"json"}):
        return True
    return item.get("type") in ("text", "input_text", "image", "audio") and len(item) > 1 and item.keys() <= _BLOCK


def sole_sentence(arguments: Any) -> str:
    """The one sentence among the arguments of a decorated function, which is what its user said."""
    value = json_object(arguments)
    if type(value.get("args")) is not list or type(value.get("kwargs")) is not dict:
        return ""
    texts = [item for item in (*value["args"], *value["kwargs"].values()) if type(item) is str and " " in item]
    return as_text(texts[0]).strip() if len(texts) == 1 and len(value["args"]) + len(value["kwargs"]) == 1 else ""
