"""Random dialogues with few distinct words, told in every style of history, call ID and tool span."""

import itertools
import random
from collections import Counter

import pytest

from tests.conversation.spans import assembled, assistant, call, chat, line, result, span, system, tool, user

WORDS = ["Yes", "Next", "Try that again please"]
ANSWERS = ["Done.", "Anything else?", "Here is the next page."]
TOOLS = ["search", "fetch"]
HISTORIES = ["whole", "turn", "window", "new"]


def dialogue(chance, history, ids, tool_spans, content=True):
    """The records and the true steps, each a line with its arguments or result."""
    records, truth, messages, clock, serial = [], [], [], 0, itertools.count()
    prompt, sent = "You are the first agent.", 0  # with the history "new", the provider keeps what it was sent
    for turn in range(1, chance.randint(2, 7)):
        root = span("turn", clock, clock + 90, trace=turn)
        records.append(root)
        begin = len(messages)
        messages.append(user(said := chance.choice(WORDS)))
        truth.append((f"user: {said}", None))
        for rounds_left in reversed(range(chance.randint(1, 3))):
            clock += 2
            first = {"whole": 0, "turn": begin, "window": min(begin, max(len(messages) - 5, 0)), "new": sent}[history]
            shown = [system(prompt), *messages[first:]]
            text = [chance.choice(ANSWERS)] if not rounds_left or chance.random() < 0.3 else []
            names = [chance.choice(TOOLS) for _ in range(chance.randint(1, 2))] if rounds_left else []
            if names and chance.random() < 0.2:
                names, prompt = ["transfer_to_desk"], f"You are agent {clock}."
            calls = [
                call(name, {"unique": f"c{next(serial)}", "restart": f"call_{at}", "name": name, "none": None}[ids])
                | {"arguments": {"page": chance.randint(1, 2)} if name in TOOLS else {}}
                for at, name in enumerate(names)
            ]
            messages.append(assistant(*text, *calls))
            sent = len(messages)
            records.append(chat(clock, *((shown, messages[-1]) if content else ()), tools=TOOLS, parent=root))
            truth += [(f"assistant: {said}", None) for said in text]
            truth += [(f"calls {each['name']}", each["arguments"]) for each in calls if each["name"] in TOOLS]
            for at, each in enumerate(calls):
                name, output = each["name"], {"rows": next(serial)}
                messages.append(result(each["id"], output, **({} if each["id"] else {"name": name})))
                truth.append((f"{name} responds", output) if name in TOOLS else ("hands_off desk", None))
                if tool_spans:
                    id = each["id"] if tool_spans == "with IDs" else None
                    payloads = (each["arguments"], output) if content else ()
                    records.append(tool(clock + 0.6 + at / 10, name, id, *payloads, parent=root))
        clock = turn * 100
    return records, truth


def told(conversation):
    return [(line(step), step.content if step.actor == "tool" else step.arguments) for step in conversation.steps]


def actions(steps):
    return [text for text, _ in steps if text.startswith(("calls", "hands_off"))]


STYLES = list(itertools.product(HISTORIES, ["unique", "restart", "name", "none"], [None, "with IDs", "bare"]))


@pytest.mark.parametrize(("history", "ids", "tool_spans"), STYLES)
def test_steps_are_exact(history, ids, tool_spans):
    for seed in range(25):
        records, truth = dialogue(random.Random(seed), history, ids, tool_spans)
        conversation = assembled(*records)
        assert told(conversation) == truth, seed
        assert not conversation.gaps, seed


@pytest.mark.parametrize(("history", "ids", "tool_spans"), STYLES)
def test_no_part_doubles_a_call(history, ids, tool_spans):
    for seed in range(25):
        chance = random.Random(seed)
        records, truth = dialogue(chance, history, ids, tool_spans)
        for share in (0.4, 0.8):
            part = assembled(*(record for record in records if chance.random() < share))
            assert Counter(actions(told(part))) <= Counter(actions(truth)), seed


@pytest.mark.parametrize("ids", ["unique", "restart", "name", "none"])
def test_without_content_the_calls_are_exact(ids):
    for seed in range(25):
        records, truth = dialogue(random.Random(seed), "whole", ids, "with IDs", content=False)
        assert actions(told(assembled(*records))) == actions(truth), seed
