"""OpenTelemetry's GenAI conventions: messages as attributes, as span events and as log records, and MCP spans."""

from typing import Any

from msgspec.structs import replace

from abs_otel.dialects.common.attribute_values import as_text, first, payload, structure
from abs_otel.dialects.common.chat_messages import ROLES, SYSTEM, Messages, last_words, model_call, system_prompts
from abs_otel.dialects.common.dialect import Dialect, Facts
from abs_otel.dialects.common.observations import (
    ASSISTANT,
    CALL,
    RESULT,
    USER,
    Agent,
    Guardrail,
    ModelCall,
    Part,
    ToolRun,
)
from abs_otel.dialects.common.offered_tools import offered
from abs_otel.dialects.common.repeat_cache import remembered
from abs_otel.json_text import maybe_json
from abs_otel.telemetry.records import Attributes, Log, Span

MERGED_TOOLS = "(merged tools)"  # Google ADK sums up parallel calls in one more span

_INPUT, _OUTPUT, _SYSTEM = "gen_ai.input.messages", "gen_ai.output.messages", "gen_ai.system_instructions"
_DETAILS = "gen_ai.client.inference.operation.details"
_CHOICE = "gen_ai.choice"
_MESSAGES = {f"gen_ai.{role}.message": ROLES[role] for role in ("system", "developer", "user", "assistant", "tool")}
_MODEL_CALLS = {"chat", "generate_content", "text_completion", "completion", "acompletion", "responses"}
_TARGETS = ("gen_ai.transfer.target.name", "gen_ai.agent.handoff.target.name", "gen_ai.handoff.to_agent")
_PLUMBING = {"embeddings", "retrieval", "create_agent", "mcp", "stt", "tts", "rerank"}
_KNOWN = _MODEL_CALLS | _PLUMBING | {"execute_tool", "fetch_response", "invoke_agent", "invoke_workflow"}


def read(span: Span) -> Facts | None:
    attributes = span.attributes
    operation = as_text(attributes.get("gen_ai.operation.name"))
    if operation not in _KNOWN:
        operation = _implied_operation(span, operation)
    if operation in _MODEL_CALLS:
        return (read_model_call(span),)
    if operation == "execute_tool":
        run = read_tool_run(span)
        return () if run.name == MERGED_TOOLS else (run,)
    if operation == "fetch_response":
        return (replace(read_model_call(span), input=(), fetched=True),)
    facts: Facts = ()
    if operation.startswith("invoke_"):
        facts = (_agent(span),)
    elif "guardrail" in operation:
        facts = (Guardrail(),)
    if target := handoff_target(attributes):
        facts += (ToolRun("", target=target),)
    elif "handoff" in operation:
        facts += (ToolRun("", handoff=True),)
    return facts if facts or operation in _PLUMBING else None


def _implied_operation(span: Span, named: str) -> str:
    """What the other attributes make of a span that names no operation, or one of its own."""
    attributes = span.attributes
    if named:
        if "gen_ai.tool.name" in attributes and ("tool" in named or "gen_ai.tool.call.id" in attributes):
            return "execute_tool"
        is_other = any(word in named for word in ("invoke_", "agent", "guardrail", "handoff", "memory", "eval"))
        return "chat" if _OUTPUT in attributes and not is_other else named
    if "mcp.method.name" in attributes:
        return "execute_tool" if attributes["mcp.method.name"] == "tools/call" else "mcp"
    if not any(key.startswith("gen_ai.") and key != "gen_ai.conversation.id" for key in attributes):
        return ""
    word = span.name.partition(" ")[0]
    if word in _MODEL_CALLS or word in ("execute_tool", "invoke_agent", "invoke_workflow", "create_agent"):
        return word
    if _INPUT in attributes or _OUTPUT in attributes or "gen_ai.response.finish_reasons" in attributes:
        return "chat"
    if "gen_ai.tool.name" in attributes:
        return "execute_tool"
    return "chat" if any(event.name in _MESSAGES or event.name == _CHOICE for event in span.events) else ""


def handoff_target(attributes: Attributes) -> str | None:
    if attributes.get("gen_ai.transfer.mode") == "return_to_caller":
        return ""
    return None if attributes.keys().isdisjoint(_TARGETS) else payload(first(attributes, *_TARGETS))


def read_model_call(span: Span) -> ModelCall:
    call = _from_attributes(span.attributes)
    if span.events and call.input is None and call.output is None:
        _add_events(call, span)
    if span.error and call.output is None:
        call.output = ()
    return call


def _from_attributes(attributes: Attributes) -> ModelCall:
    get = attributes.get
    request, response = get(_INPUT, get("gen_ai.prompt")), get(_OUTPUT, get("gen_ai.completion"))
    call = ModelCall() if request is None and response is None else model_call(request, response)
    if _SYSTEM in attributes:
        call.system = tuple(dict.fromkeys(system_prompts(attributes[_SYSTEM]) + call.system))
    if definitions := get("gen_ai.tool.definitions"):
        call.tools = offered(definitions)
    call.agent = as_text(get("gen_ai.agent.name"))
    call.response_id = as_text(get("gen_ai.response.id"))
    call.previous_id = as_text(get("gen_ai.request.previous_response.id") or get("gen_ai.request.previous_response_id"))
    call.compacted = get("gen_ai.conversation.compacted") is True
    if call.output and call.output[0].message and get("gen_ai.request.choice.count", 1) != 1:
        call.output = tuple(replace(part, alternative=True) for part in call.output)
    return call


def _add_events(call: ModelCall, span: Span) -> None:
    for event in span.events:
        if event.name in _MESSAGES or event.name == _CHOICE:
            piece = _piece(event.attributes.get("gen_ai.event.content", event.attributes), event.name)
        elif event.name == _DETAILS or event.name.startswith("gen_ai.content."):
            piece = _from_attributes(event.attributes)
        else:
            continue
        if piece.input is not None:
            call.input = (call.input or ()) + piece.input
        if piece.output is not None:
            call.output = (call.output or ()) + piece.output
        call.system += tuple(text for text in piece.system if text not in call.system)
        call.input_gap = call.input_gap or piece.input_gap
        call.output_gap = call.output_gap or piece.output_gap


@remembered
def _piece(body: Any, name: str) -> ModelCall:
    """One message in the form of version 1.36."""
    body, gap = structure(body)
    message = dict(body) if type(body) is dict else {"content": body}
    role = _MESSAGES.get(name, ASSISTANT)
    index = message.get("index") if name == _CHOICE else 0
    if (inner := message.get("message")) is not None:
        inner = maybe_json(inner) if type(inner) is str and inner.startswith('{"role"') else inner
        message = dict(inner) if type(inner) is dict else {"content": inner}
    content = message.get("content")
    if type(content) is str and (content == "[]" or content.startswith('[{"')):
        blocks, cut = structure(content)
        if cut or all(type(block) is dict and ("type" in block or len(block) == 1) for block in blocks):
            message["content"], gap = blocks, gap or cut
    message["tool_calls"] = maybe_json(message.get("tool_calls"))
    side = Messages()
    side.message(message, role)
    if content is None and not side.parts and role != SYSTEM and "parts" not in message:
        side.parts.append(Part(role, "", hidden=gap or "content_off"))
    elif gap:
        side.cut_short(as_text(content), gap)
    if index and type(index) is int:
        side.parts = [replace(part, message=index + 1, alternative=True) for part in side.parts]
    if name == _CHOICE:
        return ModelCall(output=tuple(side.parts), output_gap=gap, piece=True)
    return ModelCall(None if role == SYSTEM else tuple(side.parts), system=tuple(side.system), piece=True)


def read_tool_run(span: Span) -> ToolRun:
    attributes = span.attributes
    get = attributes.get
    run = ToolRun(
        as_text(get("gen_ai.tool.name")) or span.name.partition(" ")[2] or span.name,
        as_text(get("gen_ai.tool.call.id")),
        payload(first(attributes, "gen_ai.tool.call.arguments", "tool_arguments")),
        payload(first(attributes, "gen_ai.tool.call.result", "tool_response")),
        span.error or "error.type" in attributes or get("gen_ai.tool.status") == "error",
        handoff_target(attributes),
        "mcp.method.name" in attributes,
    )
    # On a tool span, the events that carry chat messages elsewhere carry its input and output.
    for event in span.events:
        if event.name == "gen_ai.tool.message" and run.arguments is None:
            run.arguments = payload(event.attributes.get("content"))
        elif event.name == _CHOICE and run.result is None:
            run.result = payload(event.attributes.get("message"))
        elif event.name == _DETAILS:
            call = _from_attributes(event.attributes)
            for part in (call.input or ()) + (call.output or ()):
                if part.kind == CALL and not part.hidden:
                    run.arguments = part.text
                elif part.kind == RESULT and not part.hidden:
                    run.result = part.text
    return run


def _agent(span: Span) -> Agent:
    call = read_model_call(span)
    name = call.agent
    if not name and span.name.startswith("invoke_agent "):
        name = span.name.partition(" ")[2]
    return Agent(name, last_words(call.input), tuple(part for part in call.output or () if part.kind != USER))


def read_log(log: Log) -> Facts | None:
    name = log.event_name or as_text(log.attributes.get("event.name"))
    if name in _MESSAGES or name == _CHOICE:
        return (_piece(log.body, name),)
    if name == _DETAILS or _INPUT in log.attributes or _OUTPUT in log.attributes:
        return (_from_attributes(log.body | log.attributes if type(log.body) is dict else log.attributes),)
    return None


DIALECT = Dialect(
    "OpenTelemetry GenAI",
    frozenset(
        {"gen_ai.operation.name", "gen_ai.system", "gen_ai.provider.name", "gen_ai.request.model", "gen_ai.tool.name"}
        | {"gen_ai.agent.name", "mcp.method.name", _INPUT, _OUTPUT, *_TARGETS}
    ),
    read,
    read_log,
    rank=9,
)
