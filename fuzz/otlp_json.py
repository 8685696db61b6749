"""Fuzzes OTLP/JSON: only InputError may escape, and what is accepted must survive protobuf unchanged.

python fuzz/otlp_json.py CORPUS_DIR -max_total_time=60
"""

import json
import random
import sys

import atheris

with atheris.instrument_imports(include=["abs_otel"]):
    from abs_otel.errors import InputError
    from abs_otel.telemetry import otlp

VALUES = [{"stringValue": "é"}, {"intValue": "1"}, {"doubleValue": 0.5}, {"boolValue": True}, {"bytesValue": "AA=="}]
VALUES += [{"arrayValue": {"values": VALUES[:2]}}, {"kvlistValue": {"values": [{"key": "k", "value": VALUES[0]}]}}]
PAIRS = [{"key": str(number), "value": value} for number, value in enumerate(VALUES)]
COMMON = {"traceId": "ab" * 16, "spanId": "q6urq6urq6s=", "attributes": PAIRS, "droppedAttributesCount": 1}
SPAN = COMMON | {"name": "n", "parentSpanId": "1", "startTimeUnixNano": "1", "status": {"code": 2}, "traceState": "a=b"}
SPAN["events"] = [{"name": "e", "timeUnixNano": 1, "attributes": PAIRS[:1], "droppedAttributesCount": 1}]
LOG = COMMON | {"eventName": "e", "timeUnixNano": "1", "body": VALUES[-1]}
REQUEST = {
    "resourceSpans": [
        {"resource": {"attributes": PAIRS[:1]}, "scopeSpans": [{"scope": {"name": "s"}, "spans": [SPAN]}]}
    ],
    "resourceLogs": [{"scopeLogs": [{"logRecords": [LOG]}]}],
}
ODD = [
    None,
    True,
    0,
    -1,
    2**32,
    2**63,
    10**400,
    1e308,
    float("nan"),
    "",
    "\ud83d",
    "1e999",
    "é",
    [],
    [[]],
    [1],
    {},
    {"a": 1},
]


def swap_one_value(document, chance):
    """Byte mutations seldom keep JSON valid, so this puts a value of another type somewhere in it."""
    places, nodes = [], [document]
    for node in nodes:
        if isinstance(node, dict | list):
            keys = list(node) if isinstance(node, dict) else range(len(node))
            places += [(node, key) for key in keys]
            nodes += [node[key] for key in keys]
    if places:
        node, key = chance.choice(places)
        node[key] = json.loads(json.dumps(chance.choice(chance.choice([ODD, nodes]))))
    return json.dumps(document, indent=chance.choice([None, 1])).encode()


def mutator(seeds):
    def mutate(data, size, seed):
        chance = random.Random(seed)
        if len(data) < 20 or chance.random() < 0.05:
            return chance.choice(seeds)[:size]
        try:
            if chance.random() < 0.6:
                return swap_one_value(json.loads(data), chance)[:size]
        except (ValueError, RecursionError):
            pass
        return atheris.Mutate(data, size)

    return mutate


def check_round_trip(records):
    for signal, body in otlp.encode(records):
        again = otlp.decode(signal, body)
        assert again.records == [record for record in records if hasattr(record, "body") == (signal == "logs")]


def decode(data):
    for signal in ("traces", "logs"):
        try:
            batch = otlp.decode(signal, data, "json")
        except InputError:
            return
        check_round_trip(batch.records)


if __name__ == "__main__":
    atheris.Setup(sys.argv, decode, custom_mutator=mutator([json.dumps(REQUEST).encode()]))
    atheris.Fuzz()
