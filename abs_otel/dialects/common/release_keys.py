"""Where a record says which version of the agent, its model and its prompt were at work."""

from abs_otel.dialects.common.attribute_values import as_text
from abs_otel.telemetry.records import Attributes

PROMPT_VERSION_KEYS = (
    "gen_ai.prompt.version",
    "llm.prompt_template.version",
    "langfuse.observation.prompt.version",
    "traceloop.prompt.version",
    "prompt.version",
    "prompt_version",
)
# The request's come first, since a call that fails has no response.
_MODEL_KEYS = (
    "gen_ai.request.model",
    "llm.model_name",
    "ai.model.id",
    "langfuse.observation.model.name",
    "gen_ai.response.model",
    "model",
)
_LONGEST = 60


def first_of(attributes: Attributes, keys: tuple[str, ...] = _MODEL_KEYS) -> str:
    for key in keys:
        if key in attributes:
            return as_text(attributes[key])[:_LONGEST]
    return ""
