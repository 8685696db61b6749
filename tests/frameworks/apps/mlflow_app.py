"""mlflow-tracing 3.18.2, openai 3.76.1, and OpenTelemetry's HTTP exporter."""

import json
import os
import sys

import mlflow
import openai
from parcels import CONVERSATION, PROMPT, find_parcel, resend_parcel

os.environ["OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"] = os.environ.pop("OTEL_EXPORTER_OTLP_ENDPOINT") + "/v1/traces"
os.environ["OTEL_EXPORTER_OTLP_PROTOCOL"] = "http/protobuf"
mlflow.set_tracking_uri(os.environ["OPENAI_BASE_URL"])  # any will do; the default needs all of MLflow
mlflow.openai.autolog()
tools = {tool.__name__: mlflow.trace(tool, span_type="TOOL") for tool in (find_parcel, resend_parcel)}
offered = [{"type": "function", "function": {"name": name}} for name in tools]
client, messages = openai.OpenAI(), [{"role": "system", "content": PROMPT}]


@mlflow.trace(span_type="AGENT")
def turn(text):
    mlflow.get_current_active_span().set_attribute("session.id", CONVERSATION)  # trace metadata is not exported
    messages.append({"role": "user", "content": text})
    while True:
        reply = client.chat.completions.create(model="script", messages=messages, tools=offered).choices[0].message
        messages.append(reply.model_dump(exclude_none=True))
        if not reply.tool_calls:
            return reply.content
        for call in reply.tool_calls:
            try:
                result = json.dumps(tools[call.function.name](**json.loads(call.function.arguments)))
            except RuntimeError as error:
                result = f"Error: {error}"
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})


for text in sys.argv[1:]:
    turn(text)
