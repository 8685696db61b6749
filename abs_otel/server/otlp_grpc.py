"""OTLP over gRPC."""

import asyncio
from functools import partial
from typing import Any

import grpc

from abs_otel.server import answers
from abs_otel.server.access import SEND_TOKEN_NEEDED, Access, holds
from abs_otel.server.requests import Intake, Receipt, Refusal, Request, too_large
from abs_otel.telemetry.otlp import Signal

_SERVICES: dict[str, Signal | None] = {
    "trace.v1.TraceService": "traces",
    "logs.v1.LogsService": "logs",
    "metrics.v1.MetricsService": None,
}


def grpc_server(intake: Intake, access: Access) -> grpc.aio.Server:
    async def export(signal: Signal | None, _: Any, context: grpc.aio.ServicerContext[bytes, bytes]) -> bytes:
        try:
            if not holds(str(dict(context.invocation_metadata() or ()).get("authorization", "")), access.send_token):
                raise Refusal("unauthorized", SEND_TOKEN_NEEDED)
            return answers.success(signal or "metrics", await _take(intake, signal, context)).SerializeToString()
        except Refusal as refusal:
            intake.refuse(refusal)
            trailers = [("grpc-status-details-bin", answers.status(refusal).SerializeToString())]
            if answers.is_retried(refusal):
                # Python's exporter looks for the delay here, and not in the details.
                trailers.append(("google.rpc.retryinfo-bin", answers.RETRY_INFO.SerializeToString()))
            await context.abort(answers.CODES[refusal.reason][1], str(refusal), tuple(trailers))

    # Declared as a stream, which is the same on the wire, so that a call can be refused before its body is read.
    handlers = [
        grpc.method_handlers_generic_handler(
            f"opentelemetry.proto.collector.{service}",
            {"Export": grpc.stream_unary_rpc_method_handler(partial(export, signal))},
        )
        for service, signal in _SERVICES.items()
    ]
    limits = intake.limits
    options = {
        "grpc.max_receive_message_length": min(limits.request_size, 2**31 - 1),
        "grpc.so_reuseport": 0,
        "grpc.max_concurrent_streams": 32,
        "grpc.max_allowed_incoming_connections": limits.connections,
        "grpc.max_connection_idle_ms": int(limits.idle_connection * 1000),
        "grpc.server_handshake_timeout_ms": int(limits.read_timeout * 1000),
    }
    return grpc.aio.server(handlers=handlers, options=list(options.items()))


async def _take(intake: Intake, signal: Signal | None, context: grpc.aio.ServicerContext[bytes, bytes]) -> Receipt:
    intake.check_room()
    try:
        body = await asyncio.wait_for(context.read(), intake.limits.read_timeout)
    except TimeoutError:
        raise Refusal("overloaded", "the body took too long to arrive (monitor.limits.read_timeout)") from None
    if not isinstance(body, bytes):
        # gRPC has already answered for us, and does not say why. It is nearly always the size.
        raise too_large(intake.limits)
    intake.backlog += len(body)
    try:
        intake.check_room(len(body))
        return await intake.accept(Request(signal, "protobuf", body)) if signal else Receipt()
    finally:
        intake.backlog -= len(body)
