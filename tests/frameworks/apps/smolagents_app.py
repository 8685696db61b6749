"""smolagents 1.26.0, openinference-instrumentation-smolagents 0.1.43, openai, and the OpenTelemetry SDK."""

import sys

from openinference.instrumentation import using_session
from openinference.instrumentation.smolagents import SmolagentsInstrumentor
from parcels import CONVERSATION, exporting_provider, find_parcel, resend_parcel
from smolagents import OpenAIModel, ToolCallingAgent, tool

SmolagentsInstrumentor().instrument(tracer_provider=exporting_provider())
agent = ToolCallingAgent([tool(find_parcel), tool(resend_parcel)], OpenAIModel("script"), verbosity_level=-1)
with using_session(CONVERSATION):
    for text in sys.argv[1:]:
        agent.run(text, reset=False)
