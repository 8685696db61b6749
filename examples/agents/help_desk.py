"""A railway's help desk, built on the OpenAI Agents SDK and traced with OpenInference.

POST /chat and /careless/chat answer with text alone: their tool calls and hand-offs show only in their spans.
Their model is served here too, at /careful/chat/completions and /careless/chat/completions.
"""

import argparse
import json
import socket

from agents import Agent, OpenAIChatCompletionsModel, Runner, function_tool, set_trace_processors
from aiohttp import web
from openai import AsyncOpenAI
from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor
from opentelemetry import baggage, propagate, trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from scripted_model import next_message


@function_tool
def find_booking(booking_id: str) -> str:
    """Look a booking up."""
    return json.dumps({"booking_id": booking_id, "status": "confirmed"})


@function_tool
def change_seat(booking_id: str, kind: str) -> str:
    """Move a booking to a window or an aisle seat."""
    return json.dumps({"seat": "41A" if kind == "window" else "41C"})


@function_tool
def get_departure(train: str) -> str:
    """Find a train's platform."""
    return json.dumps({"train": train, "platform": 7} if train.startswith("IC") else {"train": train, "known": False})


@function_tool
def get_delay(city: str) -> str:
    """Find how late the next train to a city is."""
    return json.dumps({"minutes": {"York": 12, "Derby": 35}.get(city, 0)})


@function_tool
def reverse_charge(booking_id: str) -> str:
    """Undo a booking's latest charge."""
    return json.dumps({"booking_id": booking_id, "reversed": True})


def front_desk(model_url: str) -> Agent:
    model = OpenAIChatCompletionsModel("scripted", AsyncOpenAI(base_url=model_url, api_key="unused"))
    billing = Agent("Billing Agent", instructions="Put wrong charges right.", tools=[reverse_charge], model=model)
    human = Agent("Human Agent", instructions="Tell the passenger that a colleague will call.", model=model)
    return Agent(
        "Front Desk",
        instructions="Help passengers. Pass wrong charges to billing and injuries to a person.",
        tools=[find_booking, change_seat, get_departure, get_delay],
        handoffs=[billing, human],
        model=model,
    )


def application(own_url: str) -> web.Application:
    desks = {manner: front_desk(f"{own_url}/{manner}") for manner in ("careful", "careless")}
    tracer = trace.get_tracer("help-desk")

    async def chat(request: web.Request) -> web.Response:
        # Continuing the caller's trace is what lets a run find this turn's spans.
        caller = propagate.extract(request.headers)
        with tracer.start_as_current_span("POST /chat", caller, trace.SpanKind.SERVER) as span:
            if conversation := baggage.get_baggage("session.id", caller):
                span.set_attribute("session.id", str(conversation))
            desk = desks[request.match_info.get("manner", "careful")]
            result = await Runner.run(desk, (await request.json())["messages"])
        return web.json_response({"message": {"role": "assistant", "content": result.final_output}})

    async def complete(request: web.Request) -> web.Response:
        message = next_message((await request.json())["messages"], request.match_info["manner"] == "careless")
        choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
        return web.json_response(
            {"id": "scripted", "object": "chat.completion", "created": 0, "model": "scripted", "choices": [choice]}
        )

    app = web.Application()
    app.router.add_post("/chat", chat)
    app.router.add_post("/{manner:careless}/chat", chat)
    app.router.add_post("/{manner:careful|careless}/chat/completions", complete)
    return app


def export_spans() -> None:
    """To OTEL_EXPORTER_OTLP_ENDPOINT, by default http://localhost:4318."""
    provider = TracerProvider(resource=Resource.create({"service.name": "help-desk"}))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(), schedule_delay_millis=100))
    trace.set_tracer_provider(provider)
    set_trace_processors([])  # the SDK's own processor uploads traces to OpenAI
    OpenAIAgentsInstrumentor().instrument(tracer_provider=provider)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8080, help="0 picks a free one")
    listener = socket.create_server(("127.0.0.1", parser.parse_args().port))
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    export_spans()
    app = application(url)
    print(url, flush=True)
    web.run_app(app, sock=listener, print=None)
