"""Chat messages to parts, in the forms of the GenAI conventions and of the model providers and frameworks.

Conventions embed one another's forms freely, so the form is told from each message and never from its sender.
"""

from typing import Any

from msgspec.structs import replace

from abs_otel.dialects.framing import OPENINGS, own_words
from abs_otel.dialects.observations import ASSISTANT, CALL, RESULT, USER, ModelCall, Part
from abs_otel.dialects.repeats import remembered
from abs_otel.dialects.values import BLOB_LENGTH, REDACTED, as_text, structure

SYSTEM = -1
ROLES = {
    **dict.fromkeys(("system", "developer"), SYSTEM),
    **dict.fromkeys(("user", "human"), USER),
    **dict.fromkeys(("assistant", "ai", "model", "agent", "chatbot", "aimessagechunk"), ASSISTANT),
    **dict.fromkeys(("tool", "function"), RESULT),
}

_TEXTS = {"text", "input_text", "output_text", "refusal"}
_CALLS = {"tool_call", "tool-call", "tool_use", "function_call", "function", "custom_tool_call"}
_CALLS |= {"server_tool_call", "server_tool_use", "mcp_tool_use"}
_RESULTS = {"tool_call_response", "tool-result", "tool_result", "function_call_output", "function_result"}
_RESULTS |= {"custom_tool_call_output", "server_tool_call_response", "mcp_tool_result", "tool-error"}
_FILES = {"blob", "file", "uri", "image", "image_url", "input_image", "input_file", "input_audio", "audio", "binary"}
_FILES |= {"document", "inline_data", "inlineData", "file_data", "fileData", "image-url", "video"}
_HISTORY_KEYS = ("messages", "contents", "input", "prompt")
_REPLY_KEYS = ("choices", "candidates", "generations")
_SYSTEM_KEYS = ("system", "instructions", "system_instruction", "systemInstruction")


def role_of(name: Any, default: int | None = None) -> int | None:
    if type(name) is not str:
        return default
    return ROLES[name] if name in ROLES else ROLES.get(name.rpartition(".")[2].lower(), default)


def first(source: dict[str, Any], *keys: str) -> Any:
    for key in keys:
        if (value := source.get(key)) is not None:
            return value
    return None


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
        elif role == ASSISTANT or not text.startswith(OPENINGS):
            self.parts.append(Part(role, text))
        elif words := own_words(text):
            self.parts.append(Part(USER, words.strip()))

    def call(self, name: Any, call_id: Any, arguments: Any) -> None:
        if not name:
            return
        if not (type(name) is type(call_id) is str and len(name + call_id) < BLOB_LENGTH):
            name, call_id = as_text(name), as_text(call_id)
        if name in REDACTED:
            return
        if (text := as_text(arguments)) in REDACTED:
            self.parts.append(Part(CALL, "", call_id, name, hidden="redacted"))
        else:
            self.parts.append(Part(CALL, text, call_id, name))

    def cut_short(self, source: str, gap: str) -> None:
        """Marks the last part, which the end of `source` may have cut."""
        if self.parts:
            last = self.parts.pop()
            if not (last.name and source.endswith(last.name)):  # half a name would be another tool's
                self.parts.append(replace(last, id="" if source.endswith(last.id) else last.id, hidden=gap))

    def add(self, value: Any, role: int) -> None:
        """Messages, a whole request or response, or bare text. `role` is for those that name none."""
        if type(value) is list:
            for item in value:
                if role == ASSISTANT:  # a reply is new
                    self.add(item, role)
                else:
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

    def _unwrap(self, value: dict[str, Any], role: int) -> None:
        kind = as_text(value.get("type"))
        inner = first(value, "kwargs", "data", "message")
        if kind in _CALLS or kind in _RESULTS or kind in _TEXTS:
            self.message({"parts": [value]}, role)
        elif kind == "reasoning":
            return
        elif type(inner) is dict:
            if "lc" in value and type(path := value.get("id")) is list and path:
                kind = as_text(path[-1]).partition("Message")[0]
            named = role_of(kind, role)
            self.add(inner, role if named is None else named)
        elif type(choices := first(value, *_REPLY_KEYS)) is list:
            # Further choices are alternatives that the user never saw.
            self.add(choices[:1], ASSISTANT)
        elif role == ASSISTANT and type(output := first(value, "output", "replies")) in (list, dict):
            self.add(output, role)
        elif role != ASSISTANT and (history := first(value, *_HISTORY_KEYS)) is not None:
            config = value["config"] if type(value.get("config")) is dict else value
            self.add(first(config, *_SYSTEM_KEYS), SYSTEM)
            self.add(history, role)
        elif type(content := value.get("content")) is dict and "parts" in content:
            self.add(content, role)
        else:
            self.message(value, role)

    def message(self, message: dict[str, Any], default: int) -> None:
        role = role_of(message.get("role") or message.get("type"), default)
        if role is None or default == SYSTEM:
            role = default
        content = message.get("parts")
        if content is None:
            content = first(message, "content", "text", "refusal")
        if type(content) is dict and role != RESULT:
            if "parts" in content:
                return self.message(content, role)
            content = [content]
        begin = len(self.parts)
        text, hidden = self._blocks(content, role) if type(content) is list else (as_text(content), False)
        after = len(self.parts)
        if role == RESULT:
            if after == begin:
                self._result(message, text or content or None if type(content) is list else content)
            return None
        if text:
            self.text(role, text)
        elif hidden and role != SYSTEM:
            self.parts.append(Part(role, "", hidden="content_off"))
        if role == ASSISTANT:
            # Senders disagree on where the text goes, and a model says it before it calls.
            if len(self.parts) > after > begin and all(part.kind == CALL for part in self.parts[begin:after]):
                self.parts.insert(begin, self.parts.pop())
            if after == begin and (calls := first(message, "tool_calls", "toolCalls", "function_call")):
                for call in calls if type(calls) is list else [calls]:
                    self._call(call)
        return None

    def _blocks(self, blocks: list[Any], role: int) -> tuple[str, bool]:
        """Adds the calls and results. Returns the text, and whether some text was left out."""
        texts: list[str] = []
        hidden = attached = False
        for block in blocks:
            if type(block) is not dict:
                texts.append(as_text(block))
                continue
            kind = block.get("type")
            if type(kind) is not str:
                kind = "text" if block.get("text") is not None else self._untyped(block)
            if kind in _TEXTS:
                text = block.get("content")
                if text is None and (text := first(block, "text", "refusal")) is None:
                    hidden = True
                elif text and not block.get("thought"):
                    texts.append(text if type(text) is str else as_text(text))
            elif kind in _CALLS:
                self._call(block)
            elif kind in _RESULTS:
                if texts and role == ASSISTANT:  # a whole run in one message
                    at = len(self.parts)
                    while at and self.parts[at - 1].kind == CALL:
                        at -= 1
                    self.parts.insert(at, Part(ASSISTANT, as_text("\n".join(texts)).strip()))
                    texts = []
                self._result(block, first(block, "response", "result", "output", "content", kind))
            elif kind in _FILES:
                attached = True
        if texts and REDACTED.issuperset(texts):
            return texts[0], False
        return "\n".join(texts) or ("[attachment]" if attached and role == USER else ""), hidden

    def _untyped(self, block: dict[str, Any]) -> str:
        """Gemini, Bedrock and Haystack name a block by its only key."""
        if call := first(block, "function_call", "functionCall", "toolUse", "tool_call"):
            self._call(call)
        elif type(result := first(block, "function_response", "functionResponse", "toolResult")) is dict:
            self._result(result, first(result, "response", "content"))
        elif type(result := block.get("tool_call_result")) is dict and type(origin := result.get("origin")) is dict:
            source = {"id": origin.get("id"), "name": origin.get("tool_name"), "is_error": result.get("error")}
            self._result(source, result.get("result"))
        elif any(block.get(key) for key in _FILES):
            return "file"
        return ""

    def _call(self, call: Any) -> None:
        if type(call) is dict:
            inner = call["function"] if type(call.get("function")) is dict else call
            self.call(
                first(inner, "name", "toolName", "tool_name"),
                first(call, "call_id", "id", "toolCallId", "toolUseId"),
                first(inner, "arguments", "args", "input", "server_tool_call"),
            )

    def _result(self, source: dict[str, Any], value: Any) -> None:
        call_id = as_text(first(source, "tool_call_id", "call_id", "tool_use_id", "toolCallId", "toolUseId", "id"))
        name = as_text(first(source, "name", "toolName"))
        error = source.get("is_error") is True or source.get("status") == "error" or source.get("type") == "tool-error"
        if value is None:
            self.parts.append(Part(RESULT, "", call_id, name, error, "content_off"))
            return
        if type(value) is dict and value.keys() == {"type", "value"}:
            error, value = error or as_text(value["type"]).startswith("error"), value["value"]
        self.text(RESULT, as_text(value), call_id, name, error)


@remembered
def _item(value: Any, role: int) -> Messages:
    side = Messages()
    side.add(value, role)
    return side


def read_side(value: Any, role: int) -> tuple[tuple[Part, ...] | None, list[str], str]:
    """The parts, system prompts and kind of gap of an attribute that holds messages."""
    parsed, gap = structure(value)
    if parsed is None or parsed == {}:
        return None, [], gap
    side = Messages()
    side.add(parsed, role)
    if gap:
        side.cut_short(value, gap)
    return tuple(side.parts), side.system, gap


def model_call(request: Any, response: Any, failed: bool = False) -> ModelCall:
    """A call from its two attributes, either of which may be None."""
    history, system, input_gap = read_side(request, USER)
    output, _, output_gap = read_side(response, ASSISTANT)
    if failed and output is None:
        output = ()
    return ModelCall(history, output, tuple(system), input_gap=input_gap, output_gap=output_gap)


def last_words(parts: tuple[Part, ...] | None) -> str:
    return parts[-1].text if parts and parts[-1].kind == USER and not parts[-1].hidden else ""
