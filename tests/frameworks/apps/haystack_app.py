"""haystack-ai 3.4.1, opentelemetry-haystack 2.0.0, and the OpenTelemetry SDK with its HTTP exporter."""

import sys

from haystack import tracing
from haystack.components.agents import Agent
from haystack.components.generators.chat import OpenAIChatGenerator
from haystack.dataclasses import ChatMessage
from haystack.tools import tool
from haystack_integrations.tracing.opentelemetry import OpenTelemetryTracer
from parcels import CONVERSATION, PROMPT, exporting_provider, find_parcel, resend_parcel

tracer = exporting_provider().get_tracer("parcels")
tracing.enable_tracing(OpenTelemetryTracer(tracer))
tracing.tracer.is_content_tracing_enabled = True
agent = Agent(chat_generator=OpenAIChatGenerator(model="script"), tools=[tool(find_parcel), tool(resend_parcel)])
messages = [ChatMessage.from_system(PROMPT)]
for text in sys.argv[1:]:
    with tracer.start_as_current_span("turn", attributes={"session.id": CONVERSATION}):
        messages = agent.run(messages=[*messages, ChatMessage.from_user(text)])["messages"]
