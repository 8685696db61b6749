"""A hint only spares work: what is replaced is the same without any."""

import json
from random import Random
from urllib.parse import quote

import pytest

from abs_otel.telemetry.redaction.hints import Hints
from abs_otel.telemetry.redaction.presets import CARD_HINT
from abs_otel.telemetry.redaction.texts import TextRedactor

NUMBERS = ["4111111111111111", "378282246310005", "4222222222222", "4155550134", "02079460018", "00442079460018"]
GAPS = ["", "", "", " ", "-", ".", ". ", " / ", "\n", "\u00a0", "\u2013", ") "]
BEFORE = ["", " ", "a", "visa", "card: ", "1.", "x.", "\n", "_", "(", "+", "+1 ", "\u00e9", "@", "\x01", " .", "pay-"]
BEFORE += ["tel ", "\ntel:", "call me ", "text\u00a0us on ", "Phone=", "hotel ", "me "]
AFTER = ["", " ", "a", "exp", "cvv", "-", ".5", "\n", "-x12", "F"]
LABELS = ["", "", "to", "card", "user.phone", "Tel", "please call"]
WRITINGS = [str, json.dumps, lambda text: json.dumps(json.dumps([text])), ascii, lambda text: quote(text, safe="/:=()")]


def grouped(number, chance):
    gap, size = chance.choice(GAPS), chance.choice([1, 2, 3, 3, 4, 4, 6, 7])
    groups = (number[at : at + size] for at in range(0, len(number), size))
    if len(number) == 10 and chance.random() < 0.5:
        groups = number[:3], number[3:6], number[6:]
    return "".join((chance.choice(GAPS) if chance.random() < 0.2 else gap) * (n > 0) + g for n, g in enumerate(groups))


@pytest.mark.parametrize("preset", ["card", "phone"])
def test_no_number_is_missed_for_want_of_a_hint(preset, monkeypatch):
    chance, quick, thorough = Random(1), *(TextRedactor([preset], [], b"key") for _ in range(2))
    monkeypatch.setattr(thorough, "_kinds", lambda *_: thorough._presets)
    found = 0
    for _ in range(8000):
        text = chance.choice(BEFORE) + grouped(chance.choice(NUMBERS), chance) + chance.choice(AFTER)
        item = label, text = chance.choice(LABELS), chance.choice(WRITINGS)(text)
        redacted = thorough.redact(text, label)
        assert quick.redact(text, label) == redacted, item
        if redacted[1]:
            found += 1
            assert quick.suspects([item, (label, [{label: text}])]) == [item, (label, [{label: text}])]
    assert found > 500


@pytest.mark.parametrize("text", ["3.759999999999991", "0.20000000000005", "call_5449884881264", "21254468-8108-47c1"])
def test_decimals_and_ids_are_not_worth_a_closer_look(text):
    assert Hints([CARD_HINT]).suspects([("result", text)]) == []


def test_a_number_is_found_at_every_place_of_a_request_that_is_otherwise_known():
    hints = Hints([CARD_HINT])
    known = json.dumps([{"role": "user", "content": f"{n} {'word 4111 1111 ' * 9}and"} for n in range(40)])
    for at in (at for at in range(len(known)) if known.startswith(" word", at) or known.startswith("4111", at)):
        assert hints.suspects([("input", known)]) == []
        # Half of the number may be in the part that is known.
        item = "input", f"{known[:at]} 1111 1111 {known[at:]}"
        assert hints.suspects([item]) == [item] * bool(hints.in_text(item[1]))
        item = "input", f"{known[:at]} 4111111111111111 {known[at:]}"
        assert hints.suspects([item]) == [item]
