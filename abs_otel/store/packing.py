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
_SMALL, _HUGE = 16 << 10, 8 << 20

encode = msgspec.msgpack.Encoder().encode
_encode_json = msgspec.json.Encoder().encode
decode_trace = msgspec.msgpack.Decoder(Trace).decode
decode_episode = msgspec.msgpack.Decoder(Episode).decode
decode_observations = msgspec.msgpack.Decoder(list[Observation]).decode
_decode_chunks = msgspec.msgpack.Decoder(list[bytes]).decode
decode_transcript = msgspec.json.Decoder(Conversation).decode


class _Codecs(threading.local):
    def __init__(self) -> None:
        # Negative levels build no Huffman tables, which take most of the time on a few kilobytes.
        self.quick = zstandard.ZstdCompressor(level=-1)
        # Level 3, but with tables that stay in the processor's cache, which makes it a third quicker.
        small_tables = zstandard.ZstdCompressionParameters.from_level(3, hash_log=14, chain_log=13)
        self.thorough = zstandard.ZstdCompressor(compression_params=small_tables)
        self.decompressor = zstandard.ZstdDecompressor()


_codecs = _Codecs()


def compress(data: bytes) -> bytes:
    return (_codecs.thorough if _SMALL < len(data) < _HUGE else _codecs.quick).compress(data)


def pack_observations(observations: list[Observation]) -> bytes:
    """Lightly, as they are packed anew when their episode closes."""
    return _codecs.quick.compress(encode(observations))


def decompress(data: bytes) -> bytes:
    return _codecs.decompressor.decompress(data)


def pack_trace_ids(records: Iterable[Record]) -> bytes:
    return bytes.fromhex("".join(sorted({record.trace_id or NO_TRACE for record in records})))


def unpack_trace_ids(data: bytes) -> list[str]:
    return data.hex(" ", 16).split()


def pack_transcript(conversation: Conversation, chunks: list[bytes]) -> bytes:
    """With its encoded observations on a second line, since the two have the same texts and compress to one."""
    # JSON, since payloads may hold integers that MessagePack cannot.
    return compress(b"\n".join((_encode_json(conversation), encode(chunks))))


def unpack_transcript(data: bytes) -> Conversation:
    return decode_transcript(decompress(data).partition(b"\n")[0])


def chunks_in_transcript(data: bytes) -> list[bytes]:
    return _decode_chunks(rest) if (rest := decompress(data).partition(b"\n")[2]) else []
