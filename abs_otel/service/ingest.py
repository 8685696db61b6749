"""An export request to records, whether it came by gRPC, HTTP or Kafka, and the reasons to refuse one."""

import gzip
import hashlib
import io
import zlib
from collections.abc import Container
from contextlib import suppress
from operator import is_
from typing import Literal

import zstandard
from google.protobuf.message import DecodeError
from msgspec import Struct
from msgspec.structs import replace

from abs_otel.engine.counters import RECEIVED, REJECTED, Counters
from abs_otel.errors import InputError
from abs_otel.spec.settings import LimitSettings, MonitorSettings
from abs_otel.telemetry import otlp
from abs_otel.telemetry.otlp.protobuf_schema import without_unread_fields
from abs_otel.telemetry.otlp.protobuf_values import AttributeCache
from abs_otel.telemetry.records import Batch, Record
from abs_otel.telemetry.redaction import Redactor
from abs_otel.telemetry.redaction.request_redactor import RequestRedactor

Reason = Literal["undecodable", "too_large", "overloaded", "store", "unauthorized"]
COMPRESSIONS = ("identity", "gzip", "x-gzip", "deflate", "zlib", "zstd")


class Refusal(Exception):
    """Senders retry `overloaded` and `store`. The other reasons are final."""

    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message)
        self.reason: Reason = reason


def too_large(limits: LimitSettings) -> Refusal:
    fix = "send smaller batches, or raise monitor.limits.request_size"
    return Refusal("too_large", f"the request is over {limits.request_size} bytes once decompressed; {fix}")


class Request(Struct):
    signal: otlp.Signal
    encoding: otlp.Encoding
    body: bytes
    compression: str = "identity"

    def open(
        self, limits: LimitSettings, wanted: Container[str] | None = None, cache: AttributeCache | None = None
    ) -> tuple[bytes, Batch]:
        """The uncompressed body and its records. Spans with none of the `wanted` keys may lack their attributes."""
        body = decompress(self.body, self.compression, limits)
        try:
            return body, otlp.decode(
                self.signal, body, self.encoding, nesting=limits.nesting, wanted=wanted, cache=cache
            )
        except InputError as error:
            raise Refusal("undecodable", str(error)) from None


def decompress(body: bytes, compression: str, limits: LimitSettings) -> bytes:
    """Raises Refusal."""
    try:
        body = _decompress(body, compression, limits.request_size + 1)
    except (OSError, EOFError, zlib.error, zstandard.ZstdError) as error:
        raise Refusal("undecodable", f"the body is not valid {compression} ({error}); check Content-Encoding") from None
    if len(body) > limits.request_size:
        raise too_large(limits)
    return body


def _decompress(body: bytes, compression: str, most: int) -> bytes:
    if compression == "identity" or not body:
        return body
    if compression == "zstd":
        return zstandard.ZstdDecompressor().stream_reader(body, read_across_frames=True).read(most)
    if compression.endswith("gzip"):
        return gzip.GzipFile(fileobj=io.BytesIO(body)).read(most)
    body = (stream := zlib.decompressobj()).decompress(body, most)
    if len(body) < most and not stream.eof:
        raise EOFError("it ends early")
    return body


class Receipt(Struct):
    rejected: int = 0
    problem: str = ""


class Ingest:
    """Used by one thread."""

    def __init__(self, settings: MonitorSettings, key: bytes) -> None:
        """`key` is empty if nothing is redacted."""
        self._limits, self.redacts, chosen = settings.limits, bool(key), settings.redact
        self._for_json = Redactor(chosen.presets, chosen.patterns, key)
        self._for_protobuf = RequestRedactor(chosen.presets, chosen.patterns, key, settings.limits.nesting)
        self.key_check = hashlib.sha256(b"abs-otel key check" + key).hexdigest()[:8]  # for workers to compare

    def decode(self, request: Request, wanted: Container[str] | None) -> Batch:
        """Its records, redacted. Raises Refusal."""
        _, batch, records = self._open(request, wanted)
        return replace(batch, records=records)

    def decode_for_store(self, request: Request, wanted: Container[str]) -> tuple[Request, Batch]:
        """As `decode`, with the request as it may be kept: uncompressed and redacted."""
        body, batch, records = self._open(request, wanted)
        request = Request(request.signal, request.encoding, body)
        if not (self.redacts and records):
            return request, batch
        is_clean = request.encoding == "protobuf" and not batch.rejected and all(map(is_, records, batch.records))
        redactor = self._for_protobuf
        if is_clean and not redactor.skipped_a_secret and not redactor.may_be_in(b"\0".join(batch.unread)):
            with suppress(DecodeError):
                if batch.has_unread_fields:
                    request.body = without_unread_fields(request.signal, body)
                return request, batch
        # The records are stored in place of the body, so they have to be whole.
        batch = self.decode(request, None) if batch.unread else replace(batch, records=records)
        return Request(request.signal, "protobuf", otlp.encode(batch.records)[0][1]), batch

    def _open(self, request: Request, wanted: Container[str] | None) -> tuple[bytes, Batch, list[Record]]:
        """With the batch's records as they are once redacted."""
        body, batch = request.open(self._limits, wanted, self._for_protobuf.cache if self.redacts else None)
        redactor = self._for_protobuf if request.encoding == "protobuf" else self._for_json
        return body, batch, redactor.redact(batch.records) if self.redacts else batch.records


def count_received(signal: otlp.Signal, batch: Batch, counters: Counters, time: float) -> None:
    counters.add((RECEIVED, signal), len(batch.records), time if batch.records else 0.0)
    counters.add((REJECTED, signal), batch.rejected)
