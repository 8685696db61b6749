"""OpenAI chat completions, and ABS's own `{"message": ...}` envelope."""

from collections.abc import Iterator
from typing import Any

from abs_otel.runner.endpoint import Endpoint
from abs_otel.runner.messages import CUT_STREAM, Call, History, Reply, RunError, UserMessage, as_text, as_value

# ABS runners offer one stand-in tool, and agents written for them return calls only when they see one.
ANY_TOOL = {
    "name": "any",
    "description": "Any of the agent's tools.",
    "parameters": {"type": "object", "properties": {}},
}


def send(history: History, endpoint: Endpoint) -> Reply:
    body = {
        "messages": list(_messages(history)),
        "tools": [{"type": "function", "function": ANY_TOOL}],
        "tool_choice": "auto",
    }
    answer = endpoint.post(body | ({"model": endpoint.model} if endpoint.model else {}))
    if isinstance(answer, list):
        message = _join(answer)
    elif "choices" in answer or "message" in answer:
        message = answer["choices"][0]["message"] if "choices" in answer else answer["message"]
    else:
        raise RunError(f"The reply has no `choices` or `message`; is --agent-format right? {endpoint.quote(answer)}")
    return _read({"content": message} if isinstance(message, str) else message)


def _messages(history: History) -> Iterator[dict[str, Any]]:
    for entry in history:
        if isinstance(entry, UserMessage):
            yield {"role": "user", "content": entry.text}
        elif not isinstance(entry, Reply):
            for call, result in entry.answers:
                yield {"role": "tool", "tool_call_id": call.id, "name": call.name, "content": as_text(result)}
        elif entry.pending:
            calls = [
                {
                    "id": call.id,
                    "type": "function",
                    "function": {"name": call.name, "arguments": as_text(call.arguments)},
                }
                for call in entry.pending
            ]
            yield {"role": "assistant", "content": entry.text or None, "tool_calls": calls}
        else:
            yield {"role": "assistant", "content": entry.text}


def _read(message: dict[str, Any]) -> Reply:
    content = message.get("content") or message.get("refusal") or ""
    if isinstance(content, list) and all(isinstance(part, dict) and "type" in part for part in content):
        content = "".join(part.get("text") or part.get("refusal") or "" for part in content)
    parts: list[str | Call] = [as_text(content)]
    older = [{"function": message["function_call"]}] if message.get("function_call") else []
    for call in message.get("tool_calls") or older:
        function = call["function"]
        parts.append(Call(function["name"], as_value(function.get("arguments") or {}), call.get("id") or ""))
    return Reply(parts)


def _join(chunks: list[Any]) -> dict[str, Any]:
    text, finished = "", False
    calls: list[dict[str, Any]] = []
    open_calls: dict[Any, dict[str, Any]] = {}
    for chunk in chunks:
        choice = (chunk.get("choices") or [{}])[0]
        finished |= bool(chunk.get("done") or choice.get("finish_reason"))
        delta = choice.get("delta") or {}
        text += delta.get("content") or delta.get("refusal") or ""
        older = [{"function": delta["function_call"]}] if delta.get("function_call") else []
        for piece in delta.get("tool_calls") or older:
            call = open_calls.get(piece.get("index"))
            # Some servers give every call the same index, or none.
            if call is None or (piece.get("id") or call["id"]) != call["id"]:
                call = open_calls[piece.get("index")] = {"id": piece.get("id"), "function": {"arguments": ""}}
                calls.append(call)
            function = piece.get("function") or {}
            call["function"]["arguments"] += as_text(function.get("arguments") or "")
            if function.get("name"):
                call["function"]["name"] = function["name"]
    if not finished:
        raise RunError(CUT_STREAM)
    return {"content": text, "tool_calls": calls}
