"""Values as compressed bytes."""

import threading
from collections.abc import Iterable

import msgspec
import zstandard

from abs_otel.dialects.common.observations import Observation
from abs_otel.engine.state import Episode, Trace
from abs_otel.model import Conversation
from abs_otel.telemetry.records import Record

NO_TRACE = "0" * 32  # stands for the log records that belong to none

encode = msgspec.msgpack.Encoder().encode
decode_trace = msgspec.msgpack.Decoder(Trace).decode
decode_episode = msgspec.msgpack.Decoder(Episode).decode
decode_observations = msgspec.msgpack.Decoder(list[Observation]).decode
decode_transcript = msgspec.json.Decoder(Conversation).decode


class _Codecs(threading.local):
    def __init__(self) -> None:
        # Negative levels build no Huffman tables, which take most of the time on a few kilobytes.
        self.compressor = zstandard.ZstdCompressor(level=-1)
        self.decompressor = zstandard.ZstdDecompressor()


_codecs = _Codecs()


def compress(data: bytes) -> bytes:
    return _codecs.compressor.compress(data)


def decompress(data: bytes) -> bytes:
    return _codecs.decompressor.decompress(data)


def pack_trace_ids(records: Iterable[Record]) -> bytes:
    return bytes.fromhex("".join({record.trace_id or NO_TRACE for record in records}))


def unpack_trace_ids(data: bytes) -> list[str]:
    return data.hex(" ", 16).split()


def pack_transcript(conversation: Conversation) -> bytes:
    # JSON, since payloads may hold integers that MessagePack cannot.
    return compress(msgspec.json.encode(conversation))


def unpack_transcript(data: bytes) -> Conversation:
    return decode_transcript(decompress(data))
