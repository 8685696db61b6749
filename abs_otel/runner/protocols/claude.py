"""Anthropic's Messages API."""

from collections.abc import Iterator
from typing import Any

from abs_otel.runner.endpoint import Endpoint
from abs_otel.runner.messages import CUT_STREAM, Call, History, Reply, RunError, UserMessage, as_text, as_value

_DEFAULT_MODEL = "claude-sonnet-4-20250514"
_DELTA_FIELDS = ("text", "partial_json", "thinking", "signature")


def send(history: History, endpoint: Endpoint) -> Reply:
    body = {"model": endpoint.model or _DEFAULT_MODEL, "max_tokens": 1024, "messages": list(_messages(history))}
    key = {"x-api-key": endpoint.auth.key} if endpoint.auth.key else {}
    answer = endpoint.post(body, headers={"anthropic-version": "2023-06-01", **key})
    if isinstance(answer, list):
        return _read(_join(answer))
    if "content" not in answer:
        raise RunError(f"The reply has no `content`; is --agent-format right? {endpoint.quote(answer)}")
    content = answer["content"]
    return _read([{"type": "text", "text": content}] if isinstance(content, str) else content)


def _messages(history: History) -> Iterator[dict[str, Any]]:
    for entry in history:
        if isinstance(entry, UserMessage):
            yield {"role": "user", "content": entry.text}
        elif not isinstance(entry, Reply):
            results = [
                {"type": "tool_result", "tool_use_id": call.id, "content": as_text(result)}
                for call, result in entry.answers
            ]
            yield {"role": "user", "content": results}
        elif entry.pending or entry.text:  # the API refuses an empty message
            yield {"role": "assistant", "content": entry.native if entry.pending else entry.text}


def _read(blocks: list[dict[str, Any]]) -> Reply:
    parts: list[str | Call] = []
    calls: dict[str, Call] = {}
    for block in blocks:
        kind = block.get("type", "text")
        if kind == "text" and parts and isinstance(parts[-1], str):
            parts[-1] += block["text"]  # citations cut one message into several blocks
        elif kind == "text":
            parts.append(block["text"])
        elif kind.endswith("tool_use"):
            call = Call(block["name"], block.get("input") or {}, block.get("id") or "", ran=kind != "tool_use")
            calls[call.id] = call
            parts.append(call)
        elif kind.endswith("tool_result") and (ran := calls.get(block["tool_use_id"])):
            content = block.get("content")
            if isinstance(content, list) and all(part.get("type") == "text" for part in content):
                content = "".join(part["text"] for part in content)
            ran.ran, ran.result, ran.error = True, as_value(content), bool(block.get("is_error"))
    return Reply(parts, blocks)


def _join(events: list[Any]) -> list[dict[str, Any]]:
    if not any(event.get("type") == "message_stop" for event in events):
        raise RunError(CUT_STREAM)
    blocks: dict[int, dict[str, Any]] = {}
    for event in events:
        if event.get("type") == "content_block_start":
            blocks[event["index"]] = event["content_block"]
        elif event.get("type") == "content_block_delta":
            block = blocks.setdefault(event.get("index", 0), {"type": "text"})
            for name in event["delta"].keys() & _DELTA_FIELDS:
                block[name] = block.get(name, "") + event["delta"][name]
    for block in blocks.values():
        if arguments := block.pop("partial_json", ""):
            block["input"] = as_value(arguments)
    return list(blocks.values())
