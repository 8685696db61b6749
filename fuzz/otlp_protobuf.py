"""Fuzzes OTLP protobuf: only InputError may escape, and a request reads as the official classes' JSON of it does.

python fuzz/otlp_protobuf.py CORPUS_DIR -max_total_time=60
"""

import json
import random
import sys

import atheris
from google.protobuf.json_format import MessageToJson
from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from otlp_json import REQUEST

with atheris.instrument_imports(include=["abs_otel"]):
    from abs_otel.errors import InputError
    from abs_otel.telemetry import otlp

OFFICIAL = {"traces": ExportTraceServiceRequest, "logs": ExportLogsServiceRequest}
WANTED = frozenset({"0", "k"})
RECORDS = [each for signal in OFFICIAL for each in otlp.decode(signal, json.dumps(REQUEST).encode(), "json").records]
for each in RECORDS:
    each.dropped = 0  # a span that dropped something is always read in full
SEEDS = [body for count in (1, 2) for _, body in otlp.encode(RECORDS * count)]


def mutate(data, size, seed):
    chance = random.Random(seed)
    return chance.choice(SEEDS)[:size] if len(data) < 20 or chance.random() < 0.05 else atheris.Mutate(data, size)


def check_against_official_classes(signal, data):
    try:
        request = OFFICIAL[signal].FromString(data)
    except DecodeError:
        return
    request.DiscardUnknownFields()
    # Written anew, since no encoder gives one attribute two keys, and the sieve reads only the first.
    batch = otlp.decode(signal, body := request.SerializeToString())
    for whole, sifted in zip(batch.records, otlp.decode(signal, body, wanted=WANTED).records, strict=True):
        assert sifted == whole or WANTED.isdisjoint(whole.attributes)
    # JSON takes IDs of other lengths too.
    if not batch.rejected:
        printed = otlp.decode(signal, MessageToJson(request).encode(), "json")
        assert list(map(contents, batch.records)) == list(map(contents, printed.records))


def contents(record):
    events = [event for event in getattr(record, "events", ()) if event.name]  # JSON drops an empty one
    return record.attributes, record.resource, events, getattr(record, "body", None)


def decode(data):
    for signal in OFFICIAL:
        try:
            batch = otlp.decode(signal, data)
        except InputError:
            continue
        assert otlp.decode(signal, data) == batch
        assert len(otlp.decode(signal, data, wanted=WANTED).records) == len(batch.records)
        check_against_official_classes(signal, data)


if __name__ == "__main__":
    atheris.Setup(sys.argv, decode, custom_mutator=mutate)
    atheris.Fuzz()
