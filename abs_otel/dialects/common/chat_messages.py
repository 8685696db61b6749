"""Chat messages to parts, in the forms of the GenAI conventions and of the model providers and frameworks.

Conventions embed one another's forms freely, so the form is told from each message and never from its sender.
"""

from typing import Any

from msgspec.structs import replace

from abs_otel.dialects.common import part_types
from abs_otel.dialects.common.attribute_values import BLOB_LENGTH, REDACTED, as_text, first, is_name, joined, structure
from abs_otel.dialects.common.framework_prompts import OPENINGS, own_words
from abs_otel.dialects.common.nested_calls import calls_inside
from abs_otel.dialects.common.observations import ASSISTANT, CALL, RESULT, UNREAD, USER, ModelCall, Part
from abs_otel.dialects.common.part_types import BUILT_IN, CALLS, FILES, TEXTS, UNSPOKEN, is_result
from abs_otel.dialects.common.plain_messages import Call, Message, Response, Text, plain_messages
from abs_otel.dialects.common.prefix_cache import PrefixCache
from abs_otel.dialects.common.repeat_cache import remembered
from abs_otel.dialects.common.text_messages import REPR_OPENING, role_lines, written_calls
from abs_otel.json_text import maybe_json

SYSTEM = -1
ROLES = {
    **dict.fromkeys(("system", "developer"), SYSTEM),
    **dict.fromkeys(("user", "human"), USER),
    **dict.fromkeys(("assistant", "ai", "model", "agent", "chatbot", "aimessagechunk"), ASSISTANT),
    **dict.fromkeys(("tool", "function"), RESULT),
}

_HISTORY_KEYS = ("messages", "contents", "input", "prompt")
_REPLY_KEYS = ("choices", "candidates", "generations")
_SYSTEM_KEYS = ("system", "instructions", "system_instruction", "systemInstruction")
_CALL_KEYS = ("tool_calls", "toolCalls", "function_call")
_MESSAGE_KEYS = {"role", "type", "id", "content", "parts", "text", "finish_reason", "refusal", *_CALL_KEYS}
_RESULT_KEYS = ("function_response", "functionResponse", "toolResult", "toolResponse")
_EXAMPLE_NAMES = ("example_user", "example_assistant")
_BLOCK_KEYS = {"text", *_RESULT_KEYS, *FILES}
_ID_KEYS = ("tool_call_id", "call_id", "tool_use_id", "toolCallId", "toolUseId", "approval_request_id", "ref", "id")
_SHORT_HISTORY = 100  # characters

Side = tuple[tuple[Part, ...], tuple[str, ...]]  # parts and system prompts
_histories: PrefixCache[Side] = PrefixCache()


def role_of(name: Any, default: int | None = None) -> int | None:
    if type(name) is not str:
        return default
    return ROLES[name] if name in ROLES else ROLES.get(name.rpartition(".")[2].lower(), default)


class Messages:
    """Collects one side of a model call."""

    __slots__ = ("parts", "system")

    def __init__(self) -> None:
        self.parts: list[Part] = []
        self.system: list[str] = []

    def text(self, role: int, text: str, call_id: str = "", name: str = "", error: bool = False) -> None:
        if len(text) >= BLOB_LENGTH:
            text = as_text(text)
        elif text in REDACTED:
            if role != SYSTEM:
                self.parts.append(Part(role, "", call_id, name, error, "redacted"))
            return
        if role == RESULT:
            self.parts.append(Part(RESULT, text, call_id, name, error))
        elif not (text := text.strip()):
            return
        elif role == SYSTEM:
            self.system.append(text)
        elif role == ASSISTANT and text.startswith(REPR_OPENING):
            self.message({"parts": written_calls(text)}, role)
        elif role == ASSISTANT or not text.startswith(OPENINGS):
            self.parts.append(Part(role, text))
        elif words := own_words(text):
            self.parts.append(Part(USER, words.strip()))

    def call(self, name: Any, call_id: Any, arguments: Any) -> None:
        if not (type(name) is type(call_id) is str and len(name + call_id) < BLOB_LENGTH):
            name, call_id = as_text(name), as_text(call_id)
        if not is_name(name):
            return self.unread("a call with no name", call_id)
        name = BUILT_IN.get(name, name)
        if (text := as_text(arguments)) in REDACTED:
            self.parts.append(Part(CALL, "", call_id, name, hidden="redacted"))
        else:
            self.parts.append(Part(CALL, text, call_id, name))
        return None

    def unread(self, what: str, call_id: Any = "") -> None:
        self.parts.append(Part(UNREAD, what[:80], as_text(call_id)))

    def number(self, starts: list[int], alternatives: bool = False) -> None:
        """Marks the messages of a reply, given where each one's parts start."""
        parts = self.parts
        if len(starts) > 1 and (alternatives or not any(part.kind in (RESULT, USER) for part in parts[starts[0] :])):
            for number, (start, end) in enumerate(zip(starts, [*starts[1:], len(parts)], strict=True), 1):
                parts[start:end] = [replace(p, message=number, alternative=alternatives) for p in parts[start:end]]

    def cut_short(self, source: str, gap: str) -> None:
        """Marks the last part, which the end of `source` may have cut."""
        if self.parts:
            last = self.parts.pop()
            # Half a name would be another tool's.
            if last.kind != UNREAD and not (last.name and source.endswith(last.name)):
                self.parts.append(replace(last, id="" if source.endswith(last.id) else last.id, hidden=gap))

    def add(self, value: Any, role: int) -> None:
        """Messages, a whole request or response, or bare text. `role` is for those that name none."""
        if type(value) is list:
            if role == ASSISTANT:  # a reply is new
                self._reply(value)
            else:
                for item in value:
                    known = _item(item, role)
                    self.parts += known.parts
                    self.system += known.system
        elif type(value) is str:
            self.text(role, value)
        elif type(value) is dict:
            if "role" in value:
                self.message(value, role)
            else:
                self._unwrap(value, role)

    def _reply(self, items: list[Any], alternatives: bool = False) -> None:
        if len(items) == 1:
            self.add(items[0], ASSISTANT)
        elif not alternatives and all(type(item) is dict and _is_part(as_text(item.get("type"))) for item in items):
            self.message({"parts": items}, ASSISTANT)
        else:
            starts = []
            for item in items:
                starts.append(len(self.parts))
                self.add(item, ASSISTANT)
            self.number(starts, alternatives)

    def _unwrap(self, value: dict[str, Any], role: int) -> None:
        kind = as_text(value.get("type"))
        inner = first(value, "kwargs", "data", "message")
        if _is_part(kind):
            self.message({"parts": [value]}, role)
        elif type(inner) is dict:
            if "lc" in value and type(path := value.get("id")) is list and path:
                kind = as_text(path[-1]).partition("Message")[0]
            named = role_of(kind, role)
            self.add(inner, role if named is None else named)
        elif type(choices := first(value, *_REPLY_KEYS)) is list:
            # LangChain has a list of choices for each prompt.
            self._reply(choices[0] if choices and type(choices[0]) is list else choices, alternatives=True)
        elif role == ASSISTANT and type(output := first(value, "output", "replies")) in (list, dict):
            self.add(output, role)
        elif role != ASSISTANT and (history := first(value, *_HISTORY_KEYS)) is not None:
            config = value["config"] if type(value.get("config")) is dict else value
            self.add(first(config, *_SYSTEM_KEYS), SYSTEM)
            self.add(history, role)
        elif type(content := value.get("content")) is dict and "parts" in content:
            self.add(content, role)
        elif kind and role_of(kind) is None and value.keys().isdisjoint(("content", "text", "parts")):
            self.unread(f"an item of type {kind}", value.get("call_id"))
        else:
            self.message(value, role)

    def message(self, message: dict[str, Any], default: int) -> None:
        role = role_of(message.get("role") or message.get("type"), default)
        if role is None or default == SYSTEM:
            role = default
        has_more = not _MESSAGE_KEYS.issuperset(message)
        if has_more and (message.get("example") is True or message.get("name") in _EXAMPLE_NAMES):
            return None
        content = message.get("parts")
        if content is None:
            content = first(message, "content", "text")
            if not content and message.get("refusal") is not None:
                content = message["refusal"]
            elif role == RESULT and type(content) is list and _is_data(content):
                content = as_text(content)
        if type(content) is dict and role != RESULT:
            if "parts" in content:
                return self.message(content, role)
            # With no type of a part, it is a structured message.
            content = [content] if _is_block(content) else as_text(content)
        elif type(content) is dict and _is_definition(content) and message.keys().isdisjoint(_ID_KEYS):
            return None  # Langfuse appends the offered tools to a history
        begin = len(self.parts)
        text, hidden = self._blocks(content, role) if type(content) is list else (as_text(content), False)
        after = len(self.parts)
        if role == RESULT:
            if after == begin:
                self._result(message, text or content or None if type(content) is list else content)
            return None
        if has_more and role == ASSISTANT:
            for ran in listed if type(listed := message.get("executed_tools")) is list else ():
                self._executed(ran)
            # In gpt-oss's Harmony format, a message to anyone but the user is a call.
            if (recipient := as_text(message.get("recipient"))) not in ("", "all", "user", "assistant"):
                return self.call(recipient.removeprefix("functions."), "", text)
        if text:
            self.text(role, text)
        elif hidden and role != SYSTEM:
            self.parts.append(Part(role, "", hidden="content_off"))
        if role == ASSISTANT:
            self._put_text_first(begin, after)
            if after == begin or not any(part.kind == CALL for part in self.parts[begin:]):
                self._listed_calls(message)
            if has_more:
                self._unknown_calls(message, {part.name for part in self.parts[begin:]})
        return None

    def after(self, known: Side = ((), ())) -> Side:
        """Its parts and system prompts, behind those of earlier messages."""
        return known[0] + tuple(self.parts), known[1] + tuple(self.system)

    def _put_text_first(self, begin: int, after: int) -> None:
        """Senders disagree on where the text goes, and a model says it before it calls."""
        if len(self.parts) > after > begin and all(part.kind == CALL for part in self.parts[begin:after]):
            self.parts.insert(begin, self.parts.pop())

    def add_plain(self, messages: list[Message]) -> bool:
        """As `message` on each. False, with its parts of no use, for one that is more than a text, calls or results."""
        for message in messages:
            if (role := ROLES.get(message.role)) is None or not message.parts:
                return False
            begin, text = len(self.parts), ""
            for part in message.parts:
                if type(part) is Text and role != RESULT and not text:
                    text = part.content
                elif type(part) is Call and role == ASSISTANT:
                    self.call(part.name, part.id, part.arguments)
                elif type(part) is not Response or role != RESULT:
                    return False
                elif type(part.response) is str and len(part.id) < BLOB_LENGTH:
                    self.text(RESULT, part.response, part.id)
                else:
                    self._result({"id": part.id}, part.response)
            if text:
                after = len(self.parts)
                self.text(role, text)
                if after > begin:
                    self._put_text_first(begin, after)
        return True

    def _executed(self, tool: Any) -> None:
        """One that Groq ran before its model answered."""
        if type(tool) is not dict:
            return self.unread("a call that is not an object")
        name = first(tool, "name", "type")
        self.call(name, "", tool.get("arguments"))
        return self._result({"name": name}, tool.get("output"))

    def _unknown_calls(self, message: dict[str, Any], known: set[str]) -> None:
        for key, value in message.items():
            for name, call_id in calls_inside({key: value}) if value and key not in _MESSAGE_KEYS else ():
                if name and name not in known:
                    self.unread(f"a message with {key}", call_id)

    def _listed_calls(self, message: dict[str, Any]) -> None:
        calls = first(message, *_CALL_KEYS)
        if not calls and type(more := message.get("additional_kwargs")) is dict:
            calls = first(more, *_CALL_KEYS)
        if calls := maybe_json(calls):
            for call in calls if type(calls) is list else [calls]:
                self._call(call)

    def _blocks(self, blocks: list[Any], role: int) -> tuple[str, bool]:
        """Adds the calls and results. Returns the text, and whether some text was left out."""
        texts: list[str] = []
        hidden = attached = False
        begin = len(self.parts)
        for block in blocks:
            if type(block) is not dict:
                texts.append(as_text(block))
                continue
            kind = block.get("type")
            if type(kind) is not str or not kind:
                kind = "text" if block.get("text") is not None else self._untyped(block, role)
            if kind in TEXTS:
                text = block.get("content")
                if text is None and (text := first(block, "text", "refusal")) is None:
                    hidden = True
                elif text and not block.get("thought"):
                    texts.append(text if type(text) is str else as_text(text))
            elif kind in CALLS:
                self._call(block)
            elif is_result(kind):
                self._result(block, first(block, "response", "result", "output", "content", "tools", kind))
            elif kind in FILES:
                attached = True
            elif kind and kind not in UNSPOKEN and role == ASSISTANT:
                self.unread(f"a part of type {kind}", first(block, *_ID_KEYS))
            if texts and role == ASSISTANT and len(self.parts) > begin and self.parts[-1].kind == RESULT:
                at = len(self.parts) - 1  # a whole run in one message: what was said so far came before these calls
                while at > begin and self.parts[at - 1].kind == CALL:
                    at -= 1
                self.parts.insert(at, Part(ASSISTANT, as_text(joined(texts)).strip()))
                texts = []
            if len(self.parts) > begin and self.parts[-1].kind == RESULT:
                begin = len(self.parts)
        if texts and REDACTED.issuperset(texts):
            return texts[0], False
        return joined(texts) or ("[attachment]" if attached and role == USER else ""), hidden

    def _untyped(self, block: dict[str, Any], role: int) -> str:
        """Gemini, Bedrock, Genkit and Haystack name a block by its only key."""
        if call := first(block, "function_call", "functionCall", "toolUse", "toolRequest", "tool_call"):
            self._call(call)
        elif type(result := first(block, *_RESULT_KEYS)) is dict:
            self._result(result, first(result, "response", "content", "output"))
        elif type(result := block.get("tool_call_result")) is dict and type(origin := result.get("origin")) is dict:
            source = {"id": origin.get("id"), "name": origin.get("tool_name"), "is_error": result.get("error")}
            self._result(source, result.get("result"))
        elif code := first(block, "executable_code", "executableCode"):
            self.call("code_execution", "", code)
        elif result := first(block, "code_execution_result", "codeExecutionResult"):
            self._result({"name": "code_execution"}, result)
        elif any(block.get(key) for key in FILES):
            return "file"
        elif role == ASSISTANT and (keys := [key for key, value in block.items() if value and key not in UNSPOKEN]):
            self.unread(f"a part with {', '.join(keys)}")
        return ""

    def _call(self, call: Any) -> None:
        if type(call) is not dict:
            return self.unread("a call that is not an object")
        kind, call_id = as_text(call.get("type")), first(call, *_ID_KEYS)
        inner = first(call, "function", "custom", "server_tool_call")
        inner = inner if type(inner) is dict else call
        name = first(inner, "name", "toolName", "tool_name") or call.get("name")
        if kind == "server_tool_call" or kind in BUILT_IN:
            self.call(name or inner.get("type"), call_id, part_types.built_in_arguments(inner))
        elif (arguments := first(inner, "arguments", "args", "input")) is None and name and _holds_more(inner):
            self.parts.append(Part(CALL, "", as_text(call_id), as_text(name), hidden="unread"))
        else:
            self.call(name, call_id, arguments)
        # The provider ran it, and one item is both the call and its result. The app's own tools have a `call_id`.
        if kind == "mcp_call" or (kind in BUILT_IN and "call_id" not in call):
            self._result({"id": call_id, "is_error": _has_failed(call)}, part_types.outcome(call))
        return None

    def _result(self, source: dict[str, Any], value: Any) -> None:
        kind, call_id = source.get("type"), as_text(first(source, *_ID_KEYS))
        name = as_text(first(source, "name", "toolName"))
        error = source.get("is_error") is True or source.get("status") == "error" or kind == "tool-error"
        if kind == "mcp_approval_response":
            if not source.get("approve"):
                self.parts.append(Part(RESULT, as_text(source.get("reason")), call_id, error=True, refused=True))
            return
        if kind == "server_tool_call_response" and type(value) is dict:
            error, own = _has_failed(value), {key: item for key, item in value.items() if key != "type"}
            value = own if (found := part_types.outcome(own)) is None else found
        if value is None:
            self.parts.append(Part(RESULT, "", call_id, name, error, "content_off"))
        elif type(value) is dict and value.get("type") == "execution-denied":
            self.parts.append(Part(RESULT, as_text(value.get("reason")), call_id, name, True, refused=True))
        elif type(value) is dict and value.keys() == {"type", "value"}:
            error = error or as_text(value["type"]).startswith("error")
            self.text(RESULT, as_text(value["value"]), call_id, name, error)
        else:
            self.text(RESULT, as_text(value), call_id, name, error)


def _is_part(kind: str) -> bool:
    return kind in CALLS or kind in TEXTS or kind in UNSPOKEN or is_result(kind)


def _is_block(content: Any) -> bool:
    if type(content) is not dict:
        return False
    kind = as_text(content.get("type"))
    return _is_part(kind) or kind in FILES or any(key in _BLOCK_KEYS or "call" in key.lower() for key in content)


def _is_data(items: list[Any]) -> bool:
    """Whether a tool gave this list. Its records may have a `text` too, but a block with no type has no other key."""
    return not any(_is_block(item) and ("type" in item or len(item) == 1) for item in items)


def _is_definition(content: dict[str, Any]) -> bool:
    inner = content["function"] if type(content.get("function")) is dict else content
    return "name" in inner and not inner.keys().isdisjoint(("parameters", "input_schema"))


def _holds_more(call: dict[str, Any]) -> bool:
    """Whether a call with no arguments that we know of has a field that may be them."""
    return any(value and (type(value) is dict or as_text(value).startswith("{")) for value in call.values())


def _has_failed(item: dict[str, Any]) -> bool:
    return bool(item.get("error") or item.get("is_error")) or item.get("status") == "failed"


@remembered
def _item(value: Any, role: int) -> Messages:
    side = Messages()
    side.add(value, role)
    return side


def read_side(value: Any, role: int) -> tuple[tuple[Part, ...] | None, tuple[str, ...], str]:
    """The parts, system prompts and kind of gap of an attribute that holds messages."""
    is_history = role == USER and type(value) is str and len(value) > _SHORT_HISTORY and value[0] + value[-1] == "[]"
    if is_history and (known := _histories.take(value)) and (whole := _extended(*known)):
        _histories.put(value, whole)
        return *whole, ""
    if role == ASSISTANT and type(value) is str and value.startswith('[{"') and '"parts"' in value:
        messages, side = plain_messages(value), Messages()
        if messages and len(messages) == 1 and side.add_plain(messages):
            return *side.after(), ""
    if is_history and (whole := _with_plain(((), ()), value)):
        _histories.put(value, whole)
        return *whole, ""
    parsed, gap = structure(value)
    if parsed is None or parsed == {}:
        return None, (), gap
    side = Messages()
    side.add(role_lines(parsed) if type(parsed) is str and role == USER else parsed, role)
    if gap:
        side.cut_short(value, gap)
    whole = side.after()
    if is_history and not gap:
        _histories.put(value, whole)
    return *whole, gap


def _with_plain(known: Side, rest: str) -> Side | None:
    messages, side = plain_messages(rest) if '"parts"' in rest else None, Messages()
    return side.after(known) if messages is not None and side.add_plain(messages) else None


def _extended(known: Side, rest: str) -> Side | None:
    if whole := _with_plain(known, rest):
        return whole
    items, gap = structure(rest)
    if gap:
        return None
    for item in items:
        (side := Messages()).add(item, USER)
        known = side.after(known)
    return known


@remembered
def system_prompts(value: Any) -> tuple[str, ...]:
    return read_side(value, SYSTEM)[1]


def model_call(request: Any, response: Any, failed: bool = False) -> ModelCall:
    """A call from its two attributes, either of which may be None."""
    history, system, input_gap = read_side(request, USER)
    output, _, output_gap = read_side(response, ASSISTANT)
    if failed and output is None:
        output = ()
    return ModelCall(history, output, system, input_gap=input_gap, output_gap=output_gap)


def text_parts(role: int, value: Any) -> tuple[Part, ...]:
    """Of one message that was recorded as bare text."""
    side = Messages()
    side.text(role, as_text(value))
    return tuple(side.parts)


def last_words(parts: tuple[Part, ...] | None) -> str:
    return parts[-1].text if parts and parts[-1].kind == USER and not parts[-1].hidden else ""
