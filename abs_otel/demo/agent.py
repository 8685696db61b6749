"""The demo's agent. Its model is a script, but its spans are real: the SDK's, in the GenAI conventions."""

import json
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.sampling import ALWAYS_ON
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from abs_otel.demo import PROJECT
from abs_otel.demo.scripted_model import TOOLS, Call, Fault, decide, run_tool
from abs_otel.gate.client import Gate

Message = dict[str, Any]

_SERVICE = "support-agent"


def text_message(role: str, text: str) -> Message:
    return {"role": role, "parts": [{"type": "text", "content": text}]}


class Agent:
    def __init__(self, endpoint: str | None, gated: bool = True, token: str | None = None) -> None:
        """`endpoint` is the base URL of an OTLP/HTTP receiver. Without one, the spans go nowhere."""
        self._provider = TracerProvider(
            ALWAYS_ON, Resource({"service.name": _SERVICE, "service.version": "1.0"}), shutdown_on_exit=False
        )
        self._tracer = self._provider.get_tracer("abs_otel.demo")
        config = PROJECT / "abs.config.yaml"
        self._gate = Gate(PROJECT, config=config, service=_SERVICE, tracer_provider=self._provider) if gated else None
        if endpoint:
            url = endpoint.rstrip("/").removesuffix("/v1/traces") + "/v1/traces"
            exporter = OTLPSpanExporter(url, headers={"authorization": f"Bearer {token}"} if token else None)
            self._provider.add_span_processor(BatchSpanProcessor(exporter, schedule_delay_millis=100))

    def close(self) -> None:
        self._provider.shutdown()

    def reply(self, history: list[Message], conversation: str, fault: Fault = "", parent: Context | None = None) -> str:
        """Answers the user's message at the end of `history`, and adds to it what the turn brought."""
        said = [message["parts"][0]["content"] for message in history if message["role"] == "user"]
        attributes = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "Support"}
        attributes |= {"gen_ai.conversation.id": conversation} if conversation else {}
        with self._tracer.start_as_current_span("invoke_agent Support", parent, attributes=attributes):
            called = denied = False
            while isinstance(decision := decide(said, called, denied, fault), Call):
                call_id = f"call_{uuid.uuid4().hex[:8]}"
                part = {"type": "tool_call", "id": call_id, "name": decision.name, "arguments": decision.arguments}
                self._chat(history, {"role": "assistant", "parts": [part]})
                if self._gate and not (answer := self._gate.check_call(history, call_id, decision.name)):
                    result, denied = answer.message, True
                else:
                    result, called = self._execute(decision, call_id), True
                part = {"type": "tool_call_response", "id": call_id, "response": result}
                history.append({"role": "tool", "parts": [part]})
            self._chat(history, text_message("assistant", decision))
        return decision

    def _chat(self, history: list[Message], output: Message) -> None:
        attributes = {
            "gen_ai.operation.name": "chat",
            "gen_ai.request.model": "script",
            "gen_ai.tool.definitions": json.dumps([{"type": "function", "name": name} for name in TOOLS]),
            "gen_ai.input.messages": json.dumps(history),
            "gen_ai.output.messages": json.dumps([output]),
        }
        with self._tracer.start_as_current_span("chat script", attributes=attributes):
            history.append(output)

    def _execute(self, call: Call, call_id: str) -> Any:
        attributes = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": call.name,
            "gen_ai.tool.call.id": call_id,
            "gen_ai.tool.call.arguments": json.dumps(call.arguments),
        }
        with self._tracer.start_as_current_span(f"execute_tool {call.name}", attributes=attributes) as span:
            span.set_attribute("gen_ai.tool.call.result", json.dumps(result := run_tool(call)))
        return result


@contextmanager
def serving(endpoint: str | None = None) -> Iterator[str]:
    """Serves the agent in OpenAI's chat format on a free local port, and yields its URL."""
    agent = Agent(endpoint, gated=False)  # its clients send back no calls, so a gate would lack the history

    class Chat(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            try:
                messages = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"]
                history = [text_message(each["role"], str(each["content"])) for each in messages]
            except (ValueError, KeyError, TypeError):
                self.send_error(400, "The demo agent speaks OpenAI's chat format")
                return
            parent = TraceContextTextMapPropagator().extract({k.lower(): v for k, v in self.headers.items()})
            # The chat format has no conversation ID, and runs with the same opening must not share one.
            text = agent.reply(history, "", parent=parent)
            body = json.dumps({"choices": [{"message": {"role": "assistant", "content": text}}]}).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: Any) -> None:
            """Requests are not worth a line each."""

    with ThreadingHTTPServer(("127.0.0.1", 0), Chat) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/chat"
        finally:
            server.shutdown()
            agent.close()
