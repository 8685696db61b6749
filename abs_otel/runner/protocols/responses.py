"""The OpenAI Responses API."""

from collections.abc import Iterator
from typing import Any

from abs_otel.runner.endpoint import Endpoint
from abs_otel.runner.messages import CUT_STREAM, Call, History, Reply, RunError, UserMessage, as_text, as_value
from abs_otel.runner.protocols.openai import ANY_TOOL

_ENDINGS = ("response.completed", "response.incomplete", "response.failed")


def send(history: History, endpoint: Endpoint) -> Reply:
    body = {"input": list(_items(history)), "tools": [{"type": "function", **ANY_TOOL}], "stream": True}
    answer = endpoint.post(body | ({"model": endpoint.model} if endpoint.model else {}))
    response = _join(answer) if isinstance(answer, list) else answer
    if response.get("error") or response.get("status") in ("failed", "cancelled", "queued", "in_progress"):
        raise RunError(f"The agent did not finish: {endpoint.quote(response.get('error') or response['status'])}")
    if "output" not in response:
        raise RunError(f"The reply has no `output`; is --agent-format right? {endpoint.quote(response)}")
    return _read(response["output"])


def _items(history: History) -> Iterator[dict[str, Any]]:
    for entry in history:
        if isinstance(entry, UserMessage):
            yield {"role": "user", "content": entry.text}
        elif isinstance(entry, Reply):
            if entry.text:
                yield {"role": "assistant", "content": entry.text}
            for call in entry.pending:
                arguments = as_text(call.arguments)
                yield {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": arguments}
        else:
            for call, result in entry.answers:
                yield {"type": "function_call_output", "call_id": call.id, "output": as_text(result)}


def _read(output: list[dict[str, Any]]) -> Reply:
    reply = Reply([])
    for item in output:
        kind, call_id = item.get("type", "message"), item.get("call_id") or item.get("id") or ""
        arguments = as_value(item.get("arguments") or item.get("action") or {})
        if kind == "message":
            content = item.get("content") or ""
            if not isinstance(content, str):
                content = "".join(part.get("text") or part.get("refusal") or "" for part in content)
            reply.parts.append(content)
        elif kind == "function_call":
            reply.parts.append(Call(item["name"], arguments, call_id))
        elif kind == "function_call_output":
            for call in [call for call in reply.pending if call.id == call_id][:1]:
                call.ran, call.result = True, as_value(item.get("output"))
        elif kind.endswith("_call"):  # mcp_call, web_search_call and the other tools that the server runs
            name, result = item.get("name") or kind.removesuffix("_call"), item.get("error") or item.get("output")
            reply.parts.append(Call(name, arguments, call_id, True, as_value(result), bool(item.get("error"))))
    return reply


def _join(events: list[Any]) -> dict[str, Any]:
    items: list[dict[str, Any]] = []
    places: dict[Any, dict[str, Any]] = {}

    def item_of(event: dict[str, Any], kind: str, *, new: bool = False) -> dict[str, Any]:
        # Small servers name an item by its index, by its ID, or not at all.
        names = [event.get("output_index"), event.get("item_id"), event.get("item", {}).get("id")]
        keys = [(kind, name) for name in names if name is not None]
        item = next((places[key] for key in keys if key in places), None)
        if item is None and (kind == "message" or not keys) and not places.get(kind, {}).get("done"):
            item = places.get(kind)
        if item is None or new:
            items.append(item := {"type": kind})
        places.update(dict.fromkeys([kind, *keys], item))
        return item

    for event in events:
        match event.get("type"):
            case "response.output_item.added":
                item_of(event, event["item"]["type"], new=True).update(event["item"])
            case "response.output_item.done":
                filled = {key: value for key, value in event["item"].items() if value}
                item_of(event, filled["type"]).update(filled, done=True)
            case "response.output_text.delta" | "response.refusal.delta":
                item = item_of(event, "message")
                item["content"] = [*(item.get("content") or []), {"text": event["delta"]}]
            case "response.function_call_arguments.delta":
                item = item_of(event, "function_call")
                item["arguments"] = (item.get("arguments") or "") + event["delta"]
            case "response.function_call_arguments.done":
                item_of(event, "function_call")["arguments"] = event["arguments"]
            case ending if ending in _ENDINGS:
                response = event.get("response") or {}
                return {
                    **response,
                    "status": ending.removeprefix("response."),
                    "output": response.get("output") or items,
                }
    # Small servers send deltas alone. One that announces its start also announces its end.
    if not items or any(event.get("type") == "response.created" for event in events):
        raise RunError(CUT_STREAM)
    return {"output": items}
