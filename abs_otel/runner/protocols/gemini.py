"""Gemini's generateContent and streamGenerateContent."""

from collections.abc import Iterator
from typing import Any

from abs_otel.runner.endpoint import Endpoint
from abs_otel.runner.messages import CUT_STREAM, Call, History, Reply, RunError, UserMessage


def send(history: History, endpoint: Endpoint) -> Reply:
    body = {"contents": list(_contents(history)), "generationConfig": {"maxOutputTokens": 1024}}
    answer = endpoint.post(
        body | ({"model": f"models/{endpoint.model.removeprefix('models/')}"} if endpoint.model else {}),
        params={"key": endpoint.auth.key} if endpoint.auth.key else None,
    )
    chunks = answer if isinstance(answer, list) else [answer]
    candidates = [chunk["candidates"][0] for chunk in chunks if chunk.get("candidates")]
    if not candidates:
        raise RunError(f"The reply has no `candidates`; is --agent-format right? {endpoint.quote(answer)}")
    if isinstance(answer, list) and not any(candidate.get("finishReason") for candidate in candidates):
        raise RunError(CUT_STREAM)
    return _read([part for candidate in candidates for part in (candidate.get("content") or {}).get("parts") or []])


def _contents(history: History) -> Iterator[dict[str, Any]]:
    given_ids = set()
    for entry in history:
        if isinstance(entry, UserMessage):
            yield {"role": "user", "parts": [{"text": entry.text}]}
        elif not isinstance(entry, Reply):
            results = [
                {"name": call.name, "response": result if isinstance(result, dict) else {"output": result}}
                | ({"id": call.id} if call.id in given_ids else {})
                for call, result in entry.answers
            ]
            yield {"role": "user", "parts": [{"functionResponse": result} for result in results]}
        elif entry.pending:
            given_ids = {part["functionCall"].get("id") for part in entry.native if part.get("functionCall")}
            yield {"role": "model", "parts": entry.native}
        elif entry.text:
            yield {"role": "model", "parts": [{"text": entry.text}]}


def _read(native: list[dict[str, Any]]) -> Reply:
    reply = Reply([], native)
    for part in native:
        if function := part.get("functionCall"):
            reply.parts.append(Call(function["name"], function.get("args") or {}, function.get("id") or ""))
        elif result := part.get("functionResponse"):
            for call in [call for call in reply.pending if call.name == result["name"]][:1]:
                call.ran, call.result = True, result.get("response")
        elif part.get("text") and not part.get("thought"):
            if reply.parts and isinstance(reply.parts[-1], str):
                reply.parts[-1] += part["text"]
            else:
                reply.parts.append(part["text"])
    return reply
