"""Any amount of OTLP traffic with known verdicts, made from the recordings."""

import base64
import gzip
import json
import random
import re
from collections import Counter
from functools import cache
from pathlib import Path

from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

DATA = Path(__file__).parent.parent / "data"
SESSIONS, CONFIG = DATA / "sessions", DATA / "abs.config.yaml"
RECORDINGS = sorted(folder.name for folder in (DATA / "recordings").iterdir())

_NESTING = (("resourceSpans", "scopeSpans", "spans"), ("resourceLogs", "scopeLogs", "logRecords"))
_ID_MARK, _TEXT_MARK, _NUMBER_MARK = b"\xf1\xe2\xd3\xc4", "~~COPY~~", "^~^"
NUMBERS = re.compile(r"(?<![\w.:])(4417|4471|5120|7730|7703|9036|9063|7742|1184|1148)\b(?!-)")


def recording_file(name):
    return DATA / "recordings" / name / "otlp.jsonl.gz"


def json_requests(name):
    return [json.loads(line) for line in gzip.decompress(recording_file(name).read_bytes()).splitlines()]


def protobuf_requests(name):
    return [to_protobuf(request) for request in json_requests(name)]


def scrambled(requests, seed=1):
    """One record a request, a third of them twice, in a fixed random order."""
    singles = [
        {resources: [{**resource, scopes: [{**scope, records: [record]}]}]}
        for request in requests
        for resources, scopes, records in _NESTING
        for resource in request.get(resources, [])
        for scope in resource.get(scopes, [])
        for record in scope.get(records, [])
    ]
    chance = random.Random(seed)
    singles += chance.sample(singles, len(singles) // 3)
    chance.shuffle(singles)
    return singles


def to_protobuf(request, mark=b""):
    """One OTLP/JSON request as (signal, protobuf bytes), through the official classes."""

    def with_raw_ids(node):
        if isinstance(node, list):
            return [with_raw_ids(item) for item in node]
        if not isinstance(node, dict):
            return node
        return {
            key: base64.b64encode(mark + bytes.fromhex(value)[len(mark) :]).decode()
            if key in ("traceId", "spanId", "parentSpanId") and value
            else with_raw_ids(value)
            for key, value in node.items()
        }

    is_logs = "resourceLogs" in request
    message = ExportLogsServiceRequest() if is_logs else ExportTraceServiceRequest()
    body = ParseDict(with_raw_ids(request), message, ignore_unknown_fields=True).SerializeToString()
    return "logs" if is_logs else "traces", body


@cache
def _templates(name, whole):
    text = gzip.decompress(recording_file(name).read_bytes()).decode()
    text = re.sub(r"conv-\d{3}\b", rf"\g<0>-{_TEXT_MARK}", text)
    text = re.sub(r"\b(call|toolu)_[0-9a-f]{8}", rf"\1_{_TEXT_MARK}", text)
    text = NUMBERS.sub(lambda found: _NUMBER_MARK + found[1][3], text)
    requests = [to_protobuf(json.loads(line), _ID_MARK) for line in text.split("\n")[:-1]]
    if not whole:
        return requests
    # Concatenated messages merge.
    merged = ((signal, b"".join(body for kind, body in requests if kind == signal)) for signal in ("traces", "logs"))
    return [(signal, body) for signal, body in merged if body]


def copies(name, count, start=0, whole=True):
    """Copies of a recording's ten conversations, each with its own IDs: copy n of conv-101 is conv-101-0000000n.

    A copy is one request for each signal or, unless `whole`, the requests as they were recorded.
    """
    for n in range(start, start + count):
        for signal, template in _templates(name, whole):
            body = template.replace(_ID_MARK, (n + 1).to_bytes(4, "big")).replace(_TEXT_MARK.encode(), b"%08d" % n)
            yield signal, body.replace(_NUMBER_MARK.encode(), b"%d" % (300 + n % 700))


def count_verdicts(conversations):
    """Replay's JSON as the counters that a monitor should show."""
    return Counter((v["session"], v["rule"], v["verdict"]) for each in conversations for v in each["verdicts"])
