"""Senders that can misbehave in ways that no library does, and a way to cap a monitor's memory."""

import re
import resource
import socket
import sys
import zlib
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import grpc
import pytest
from google.rpc.error_details_pb2 import RetryInfo
from google.rpc.status_pb2 import Status

from abs_otel.telemetry.otlp import encode
from tests.support.monitor import GRPC_METHODS

MIB = 1 << 20
TRANSPORTS = ("http", "grpc")
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit and /proc")
_DATA, _HEADERS, _SETTINGS, _PING, _WINDOW_UPDATE = 0, 1, 4, 6, 8


def body_of(records):
    return encode(records)[0][1]


class Answer(NamedTuple):
    status: str  # ok, retry, too_large, or the transport's own word
    message: str = ""
    delay: float = 0


def export(monitor, transport, body, signal="traces"):
    """One try, answered in the same terms over either transport."""
    if transport == "http":
        if (answer := monitor.post(signal, body)).is_success:
            return Answer("ok")
        status = {503: "retry", 413: "too_large"}.get(answer.status_code, str(answer.status_code))
        return Answer(status, Status.FromString(answer.content).message, int(answer.headers.get("Retry-After", 0)))
    try:
        with grpc.insecure_channel(monitor.grpc, [("grpc.use_local_subchannel_pool", 1)]) as channel:
            channel.unary_unary(GRPC_METHODS[signal])(body, timeout=120)
    except grpc.RpcError as error:
        status = {"UNAVAILABLE": "retry", "RESOURCE_EXHAUSTED": "too_large"}.get(error.code().name, error.code().name)
        retry = RetryInfo.FromString(dict(error.trailing_metadata()).get("google.rpc.retryinfo-bin", b""))
        return Answer(status, error.details(), retry.retry_delay.seconds)
    return Answer("ok")


def connect(address):
    host, port = address.split(":")
    peer = socket.create_connection((host, int(port)), timeout=30)
    peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # what a test has sent must have arrived
    return peer


def http_head(length):
    head = "POST /v1/traces HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/x-protobuf\r\n"
    return f"{head}Content-Length: {length}\r\n\r\n".encode()


def read_to_end(peer):
    """What comes before the monitor hangs up. Raises TimeoutError if it does not."""
    data = b""
    with suppress(ConnectionError):
        while chunk := peer.recv(65536):
            data += chunk
    return data


@cache
def gzip_bomb(mebibytes):
    """One gzip member of zeros. Flushed blocks are all alike, so only the checksum has to see every byte."""
    packer, zeros, checksum = zlib.compressobj(9, wbits=31), bytes(MIB), 0
    first, block = (packer.compress(zeros) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    for _ in range(mebibytes):
        checksum = zlib.crc32(zeros, checksum)
    ending = checksum.to_bytes(4, "little") + (mebibytes * MIB % 2**32).to_bytes(4, "little")
    return first + block * (mebibytes - 1) + packer.flush()[:-8] + ending


class RawGrpc:
    """Just enough HTTP/2 to send a message as it is, or only a part of it."""

    def __init__(self, address):
        self.peer, self._stream = connect(address), -1
        self._reader = self.peer.makefile("rb")
        self.peer.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
        self._send(_SETTINGS, 0, 0, b"")
        while self._receive()[0] != _WINDOW_UPDATE:  # the server opens a window of a megabyte
            pass

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._reader.close()
        self.peer.close()

    def start(self, message, encoding="identity", missing=0):
        self._stream += 2
        fields = {":method": "POST", ":scheme": "http", ":path": GRPC_METHODS["traces"], ":authority": "localhost"}
        fields |= {"content-type": "application/grpc", "te": "trailers", "grpc-encoding": encoding}
        block = b"".join(b"\0%c%b%c%b" % (len(k), k.encode(), len(v), v.encode()) for k, v in fields.items())
        self._send(_HEADERS, 4, self._stream, block)
        data = bytes([encoding != "identity"]) + (len(message) + missing).to_bytes(4) + message
        for start in range(0, len(data), 16384):
            self._send(_DATA, start + 16384 >= len(data) and not missing, self._stream, data[start : start + 16384])

    def finish(self, rest):
        self._send(_DATA, 1, self._stream, rest)

    def status(self):
        """The code of the first call to end. It is written out in full only once on a connection."""
        while True:
            kind, flags, payload = self._receive()
            if kind == _HEADERS and flags & 1:
                return int(re.search(rb"grpc-status[\x01\x02](\d+)", payload)[1])

    def _send(self, kind, flags, stream, payload):
        self.peer.sendall(len(payload).to_bytes(3) + bytes([kind, flags]) + stream.to_bytes(4) + payload)

    def _receive(self):
        head = self._reader.read(9)
        assert head, "the monitor hung up"
        kind, flags, payload = head[3], head[4], self._reader.read(int.from_bytes(head[:3]))
        if kind in (_SETTINGS, _PING) and not flags:
            self._send(kind, 1, 0, payload if kind == _PING else b"")
        return kind, flags, payload


def memory(pid, field):
    return int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024


@contextmanager
def limited(monitor, kind, most):
    """A resource limit on a running monitor, lifted at the end."""
    before = resource.prlimit(monitor.process.pid, kind)
    resource.prlimit(monitor.process.pid, kind, (most, before[1]))
    yield
    resource.prlimit(monitor.process.pid, kind, before)


@contextmanager
def memory_cap(monitor, room):
    """The monitor cannot get more than `room` beyond what it has, and has to live through that."""
    with limited(monitor, resource.RLIMIT_DATA, memory(monitor.process.pid, "VmData") + room):
        yield
        assert monitor.get("/healthz").is_success
    assert "MemoryError" not in monitor.log
