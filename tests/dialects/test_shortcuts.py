"""The quick ways to read messages give what the general way does."""

import json
from random import Random

import pytest

from abs_otel.dialects import openinference
from abs_otel.dialects.common import chat_messages, flattened_messages
from abs_otel.dialects.common.observations import ASSISTANT, USER
from tests.support.spans import span

TEXTS = ["Hello", " Hello ", "", "<redacted>", "{}", "a" * 1200, "Current Task: x\n\nBegin!", "word " * 300]
VALUES = [*TEXTS, None, 7, {"a": 1}, {}, [1], {"type": "error-text", "value": "no"}, {"type": "execution-denied"}]


def part(chance, kind):
    pick, more = chance.choice, chance.choice([{}, {"id": "c1"}, {"id": "c1"}, {"id": None}, {"name": "x"}])
    if kind == "text":
        return {"type": kind, "content": pick(TEXTS)}
    if kind == "tool_call":
        return {"type": kind, "name": pick(["get", "get", "", "{", "shell_call"]), "arguments": pick(VALUES), **more}
    return {"type": kind, "response": pick(VALUES), **more}


def message(chance):
    role = chance.choice(["user", "assistant", "assistant", "tool", "system", "Human"])
    usual = {"assistant": ["text", "tool_call"], "tool": ["tool_call_response"]}.get(role, ["text"])
    kinds = usual if chance.random() < 0.9 else ["text", "tool_call", "tool_call_response"]
    return {
        "role": role,
        "parts": [part(chance, chance.choice(kinds)) for _ in range(chance.choice([0, 1, 1, 1, 2, 3]))],
    }


@pytest.mark.parametrize("role", [USER, ASSISTANT])
def test_plain_messages(role, monkeypatch):
    chance, taken = Random(role), []
    texts = [json.dumps([message(chance) for _ in range(chance.randint(1, 2))]) for _ in range(3000)]
    add_plain = chat_messages.Messages.add_plain
    monkeypatch.setattr(
        chat_messages.Messages, "add_plain", lambda *given: taken.append(add_plain(*given)) or taken[-1]
    )
    quick = [chat_messages.read_side(text, role) for text in texts]
    assert sum(taken) > 400
    # With a space in front, none is taken for plain or found in the cache.
    assert quick == [chat_messages.read_side(f" {text}", role) for text in texts]


def test_flattened_histories(monkeypatch):
    chance, spans = Random(1), []
    for _ in range(40):
        history = []
        while len(history) < 30:
            for _ in range(chance.randint(1, 4)):
                call = {"tool_calls.0.tool_call.function.name": "get", "tool_calls.0.tool_call.id": "c"}
                more = chance.choice([{}, {}, call, {"tool_call_id": "c"}])
                content = chance.choice(TEXTS if chance.random() < 0.99 else [1, True, ["a"]])
                history.append(
                    {"role": chance.choice(["user", "assistant", "tool", "system"]), "content": content, **more}
                )
            if chance.random() < 0.2:
                chance.choice(history)["content"] = "edited"
            fields = {
                f"llm.input_messages.{n}.message.{k}": v for n, each in enumerate(history) for k, v in each.items()
            }
            spans.append(span("t", "s", **fields))
    quick = list(map(openinference.read, spans))
    monkeypatch.setattr(flattened_messages, "_SHORT_HISTORY", 100)
    assert quick == list(map(openinference.read, spans))
