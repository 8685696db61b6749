import json
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from abs_otel.engine import assemble_all
from abs_otel.errors import InputError
from abs_otel.spec.settings import MonitorSettings
from abs_otel.telemetry import Event, Log, Span, otlp
from abs_otel.telemetry.redaction import Redactor
from tests.support.spans import records_of

KEY = b"k" * 32
PRESETS = Redactor(["email", "card", "phone"], [], KEY)
redact = PRESETS.text
EMAIL, CARD, PHONE = "ann.lee@example.com", "4111 1111 1111 1111", "+1 415 555 0134"


def shape(text):
    return re.sub(r"\d", "0", re.sub(r"[^\W\d_]", "a", text))


def digits(text):
    return re.sub(r"\D", "", text)


@pytest.mark.parametrize(
    "value",
    [
        *(EMAIL, "o'neil+shop@mail.example.co.uk", "josé.núñez@correo.example.es", "4417@example.org"),
        *(CARD, "5555-5555-5555-4444", "4242424242424242", "3782 822463 10005", "378282246310005", "30569309025904"),
        *("2223003122003222", "6011 1111 1111 1117", "4111.1111.1111.1111"),
        *(PHONE, "+14155550134", "(415) 555-0134", "415-555-0134", "415.555.0134", "1-800-555-0199", "(415)555-0134"),
        *("+44 20 7946 0018", "+44 (0)20 7946 0018", "020 7946 0018", "07700 900123", "06 39 98 12 34"),
        *("+33 6 39 98 12 34", "+4915123456789", "+91 98765 43210", "(02) 5550 1234", "+55 11 91234-5678"),
    ],
)
@pytest.mark.parametrize(
    "frame", ["{}", "Use {}, please.", "It is {}.", "[{}]", "a\n{}\nb", "请用{}谢谢", "use—{}—then", "{{'to': '{}'}}"]
)
def test_a_value_gets_one_token_of_its_shape_wherever_it_stands(value, frame):
    token = redact(value)
    assert token != value
    assert shape(token) == shape(value)
    assert redact(frame.format(value)) == frame.format(token)


@pytest.mark.parametrize(
    "text",
    [
        *("order 4417", "#W2378156", "112-1234567-1234567", "R-5512", "ORD-415-555-0134", "order 415-555-0134"),
        *("4155550134", "order_id: 4242424242424242", "4006381333932", "978-0-306-40615-7", "1Z999AA10123456784"),
        *("2026-12-25", "01-02-2026 10:30", "01.02.2026 10 30", "2026-12-25T18:52:53.123456+05:30", "20261225185253"),
        *("1766688773", "1766688773004", "1766688773123457", "1766688773123456789", "+1234567.89", "+2345678.90"),
        *("41111111-1111-1111-8111-111111111111", "00000000-4111-1111-1111-111111111111", "call_4111111111111111"),
        *("4111111111111111aaaaaaaaaaaaaaaa", "0.4111111111111111", "41.11111111111111", "4111 1111 1111 1112"),
        *("192.168.100.200", "203.0.113.1344", "left-pad@1.3.0", "@ann", "phone case, order 5512345", "1e+23456789"),
        '{"span_id": "4242424242424242", "call_id": "415-555-0134", "phone_ordered": 20261225}',
    ],
)
def test_presets_leave_other_numbers_alone(text):
    assert redact(text) == text


@pytest.mark.parametrize(
    ("frame", "value"),
    [
        *[(frame, "4111111111111111") for frame in ("Visa-{}", "visa{}", "my-card: MC-{}", "{}exp12/27", "{}-cvv")],
        *[("{}", card) for card in ("4111/1111/1111/1111", "4111 / 1111 / 1111 / 1111", "3782/822463/10005")],
        *[(frame, "4155550134") for frame in ("Phone - {}", "Phone-{}", "Tel. — {}", "phone #{}", "tel {}x22")],
        *[(frame, "415-555-0134") for frame in ("{}x22", "{} x22", "{}ext.7", "{}-x22")],
        *[("{}", phone) for phone in ("0044 20 7946 0018", "00442079460018", "001 415 555 0134", "00 44 20 7946 0018")],
    ],
)
def test_a_number_is_found_whatever_touches_it(frame, value):
    for wrap in (str, lambda text: json.dumps([{"role": "user", "content": text}] * 20)):
        redacted = redact(wrap(frame.format(value)))
        assert shape(redacted) == shape(wrap(frame.format(value)))
        assert digits(value)[-7:] not in digits(redacted)


DEFAULTS = Redactor(MonitorSettings().redact.presets, [], KEY).text
SECRET = "Zq7" * 12


@pytest.mark.parametrize(
    "frame",
    [
        *("sk-{}", "sk-ant-api03-{}", "sk_live_{}", "ghp_{}", "xoxb-12-{}", "eyJ{0}.{0}.{0}", "use Bearer {}, please"),
        *("postgres://app:{}@db/shop", "-----BEGIN RSA PRIVATE KEY-----\nMII{}\n-----END RSA PRIVATE KEY-----"),
        *("My password is {}.", "PASSWORD={}", "?api_key={}&page=2", "**Password:** {}", "{{'clientSecret': '{}'}}"),
        *('{{"new_password": "{}"}}', '{{"headers": {{"Authorization": "Token {}"}}}}', '{{"token": "{}"}}'),
    ],
)
def test_credentials_are_replaced_by_default(frame):
    text = frame.format(SECRET)
    for wrapped in (text, json.dumps([{"role": "user", "content": text}] * 20)):
        assert (SECRET in DEFAULTS(wrapped), shape(DEFAULTS(wrapped))) == (False, shape(wrapped))


@pytest.mark.parametrize(
    "text",
    [
        *("Your password is incorrect.", "Reset your password: click here", "sk-learn-is-a-library-of-many-models"),
        *('{"max_tokens": 4096, "token": "USDC", "authorization": "approved"}', '{"password": "[REDACTED]"}'),
        *('{"password": {"type": "string"}, "required": ["password", "name"]}', "api_key=${API_KEY}", EMAIL, PHONE),
    ],
)
def test_the_defaults_leave_words_about_credentials_alone(text):
    assert DEFAULTS(text) == text


def test_a_trace_state_is_redacted():
    (span,) = PRESETS.redact([Span("a" * 32, "b" * 16, "", "x", 1, 2, {}, {}, trace_state=f"ot=th:8,app={EMAIL}")])
    assert span.trace_state == f"ot=th:8,app={redact(EMAIL)}"


def test_spacing_and_case_do_not_change_the_token():
    assert redact("Ann.Lee@EXAMPLE.com") == redact(EMAIL)
    spaced = [
        CARD,
        "4111111111111111",
        "4111-1111-1111-1111",
        "4111\u00a01111\u00a01111\u00a01111",
        "41111111 11111111",
    ]
    assert {digits(redact(card)) for card in spaced} == {digits(redact(CARD))}
    for forms in (
        [PHONE, "(415) 555\u20110134", "+14155550134", "my phone number is 4155550134", '{"phoneNumber": 4155550134}'],
        ["+44 20 7946 0018", "020 7946 0018", "tel: 02079460018"],
    ):
        assert len({digits(redact(form))[-9:] for form in forms}) == 1


def test_other_values_and_other_keys_give_other_tokens():
    assert len({redact(f"user{n}@example.com") for n in range(500)}) == 500
    assert Redactor(["email"], [], b"another").text(EMAIL) != redact(EMAIL)
    assert Redactor(["email"], [], KEY).text(CARD) == CARD


def test_numbers_beside_a_value_are_not_taken_into_it():
    assert redact(f"{CARD} 12/27 {CARD} {CARD}") == f"{redact(CARD)} 12/27 {redact(CARD)} {redact(CARD)}"
    assert redact(f"4417 {CARD}") == f"4417 {redact(CARD)}"
    assert redact(f"{PHONE} 24 hours") == f"{redact(PHONE)} 24 hours"
    assert redact("+44 20 7946 0018 2 times") == redact("+44 20 7946 0018") + " 2 times"


def test_a_token_does_not_read_as_masked():
    letters = set("".join(redact(f"xxxx.redacted{n}@example.com") for n in range(200)))
    assert not letters & set("aeioux*")


@pytest.mark.parametrize("depth", [1, 2, 3])
@pytest.mark.parametrize("value", [EMAIL, "josé@example.es", CARD, PHONE, "4111\u00a01111\u00a01111\u00a01111"])
def test_escapes_in_nested_json(value, depth):
    def nested(text):
        for _ in range(depth):
            text = json.dumps({"content": text})
        return text

    frame = 'Hi 😀\n{}\t"C:\\" \ud83d'
    assert redact(nested(frame.format(value))) == nested(frame.format(redact(value)))
    cut = nested(frame.format(value))[:-3]
    assert redact(cut) == nested(frame.format(redact(value)))[:-3]


def test_escapes_within_a_value():
    assert json.loads(redact(r'["\u0061nn.lee\u0040example.com"]')) == [redact(EMAIL)]
    assert redact("/users?to=ann.lee%40example.com") == "/users?to=" + redact(EMAIL).replace("@", "%40")
    assert redact(repr({"to": f"x\n{EMAIL}"})) == repr({"to": f"x\n{redact(EMAIL)}"})


def test_every_part_of_a_record_is_redacted_and_the_original_is_kept():
    def records(email, card):
        inner = {
            "n": card,
            "f": float(card),
            "l": [email, None, True],
            email: email.encode() + b"\xff",
            "j": f"[{card}]",
        }
        event = Event(email, 1, {"to": email})
        return [
            Span("a" * 32, "4" + "1" * 15, "", f"GET /{email}", 1, 2, {"k": inner}, {"owner": email}, "", (event,)),
            Log("a" * 32, "b" * 16, email, 1, {"content": email}, {"to": email}, {"owner": email}),
        ]

    original = records(EMAIL, int(digits(CARD)))
    redacted = PRESETS.redact(original)
    tokens = [set(record.attributes.pop("abs.redacted").split("\n")) for record in redacted]
    assert tokens == [{redact(EMAIL), digits(redact(CARD))}, {redact(EMAIL)}]
    assert redacted == records(redact(EMAIL), int(digits(redact(CARD))))
    assert original == records(EMAIL, int(digits(CARD)))
    assert [
        record for signal, body in otlp.encode(redacted) for record in otlp.decode(signal, body).records
    ] == redacted


def test_an_attribute_key_can_name_a_phone_number():
    (log,) = PRESETS.redact([Log("", "", "", 1, None, {"user.phone": 4155550134, "order": 4155550134}, {})])
    token = digits(redact("415-555-0134"))
    assert log.attributes == {"user.phone": int(token), "order": 4155550134, "abs.redacted": token}


def test_own_patterns_keep_case_and_can_keep_a_prefix():
    own = Redactor([], [r"(?i)\b[a-z]{2}\d{6}\b", r"R-(?P<value>\d+)"], KEY).text
    assert re.fullmatch(r"é [A-Z]{2}\d{6}", own("é AB123456"))
    assert own("ab123456") == own("AB123456").lower() != "ab123456"
    assert re.fullmatch(r"R-\d{6}", own("R-551299"))
    assert own("R-551299") != "R-551299"


def test_bad_settings_are_named():
    with pytest.raises(InputError, match=r"patterns: '\(\?=a\)' is not an RE2 pattern"):
        Redactor([], ["(?=a)"], KEY)
    with pytest.raises(InputError, match="'iban' is not one of email, card, phone"):
        Redactor(["iban"], [], KEY)


@pytest.mark.parametrize("name", ["openai-agents.openinference", "openai.otel-events", "google-adk.native"])
def test_a_redacted_recording_has_the_same_steps_and_gaps(name):
    def story(records):
        conversations = assemble_all(records, MonitorSettings())
        return [(c.id, c.gaps, [(s.actor, s.action, s.target) for s in c.steps]) for c in conversations]

    path = Path(__file__).parents[1] / "data/recordings" / name / "otlp.jsonl.gz"
    records = records_of(path)
    redacted = Redactor(["email", "card", "phone"], [r"\b4417\b"], KEY).redact(records)
    assert re.search(r"\b4417\b", repr(records))
    assert not re.search(r"\b4417\b", repr(redacted))
    assert story(redacted) == story(records)


def outline(value):
    if isinstance(value, list):
        return [outline(item) for item in value]
    return value if value is None or isinstance(value, bool) else type(value)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
        st.lists,
        max_leaves=8,
    ),
    st.sampled_from([".+", r"\w\w", r"\d", r"[1-9]\.?\d", "^.", "x*"]),
    st.booleans(),
)
def test_no_pattern_can_break_json(value, pattern, escaped):
    redacted = Redactor([], [pattern], KEY).text(json.dumps([value], ensure_ascii=escaped))
    assert outline(json.loads(redacted)) == outline([value])
