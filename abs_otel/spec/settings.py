"""The `monitor:` section of `abs.config.yaml`: what ABS has no place for."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ByteSize,
    Discriminator,
    Field,
    PositiveInt,
    Tag,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
    WithJsonSchema,
    field_validator,
    model_validator,
)

from abs_otel.spec.file_model import FileContext, FileModel, Name, Pattern, Share
from abs_otel.spec.rules import AnyRule, Enforce, Selector, Severity
from abs_otel.spec.yaml_reader import YamlMap
from abs_otel.units import parse_duration

MIB = 1 << 20


def _seconds(value: Any) -> Any:
    return parse_duration(value) if isinstance(value, str) else value


def _bytes(value: Any) -> int:
    try:
        return int(TypeAdapter(ByteSize).validate_python(value))
    except ValidationError:
        raise ValueError(f"{value!r} is not a size; write one such as 500MB, 64MiB or 5GB") from None


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float) else value


def _each_true(value: Any) -> Any:
    if isinstance(value, bool) or value == "strict":
        return {"all": value}
    names = _listed(value)
    return {str(name): True for name in names} if isinstance(names, list) else value


def _or_nothing(value: Any) -> Any:
    return {} if value is None else value


def _handoff_target(value: Any) -> Any:
    if value is False or str(value).lower() in ("no", "off"):
        return False
    if not (value and isinstance(value, str)):
        raise ValueError("give the target that the tool hands off to, or false to keep it a call")
    return value


def _attribute_values(value: Any) -> Any:
    if not isinstance(value, YamlMap):
        return value
    if nested := [key for key, item in value.items() if not isinstance(item, str | int | float)]:
        raise ValueError(f"`{nested[0]}` must be one text, number or boolean")
    # `1.10` is a version, and not the number 1.1.
    return value | {key: text for key, text in value.typed.items() if text.lower() != str(value[key]).lower()}


def _beside_config(path: Path, info: ValidationInfo) -> Path:
    return (info.context.folder if isinstance(info.context, FileContext) else Path()) / os.path.expanduser(path)


def _web_address(url: str) -> str:
    if not url.startswith(("http://", "https://")):
        raise ValueError("the address must start with http:// or https://")
    return url


_EnforceInput = dict[str, Enforce] | list[str] | str | bool
_AMOUNT = WithJsonSchema({"type": ["string", "number"]})
Duration = Annotated[float, Field(gt=0), BeforeValidator(_seconds), _AMOUNT]
Size = Annotated[int, Field(gt=0), BeforeValidator(_bytes), _AMOUNT]
Names = Annotated[tuple[Name, ...], BeforeValidator(_listed, json_schema_input_type=list[str] | str)]
Attributes = Annotated[dict[str, str | bool | int | float], BeforeValidator(_attribute_values)]
Handoffs = dict[str, Annotated[Literal[False] | Name, BeforeValidator(_handoff_target)]]
File = Annotated[Path, AfterValidator(_beside_config)]
Address = Annotated[str, AfterValidator(_web_address)]


class AppliesTo(FileModel):
    """The conversations that a session is for. Every key that is given must hold."""

    service: Name | None = Field(None, description="The `service.name` of a span's resource.")
    agent: Name | None = Field(None, description="The name of an agent that took part.")
    attributes: Attributes = Field({}, description="Values of span or resource attributes.")
    user_says: Pattern | None = Field(None, description="A pattern. The session applies from a message that has it.")
    step: Selector | None = Field(None, description="A step that the conversation has.")

    @model_validator(mode="after")
    def _not_empty(self) -> Self:
        if not any(value for _, value in self):
            raise ValueError("give `service`, `agent`, `attributes`, `user_says` or `step`, or write `all`")
        return self


# Told which side of a union is meant, pydantic reports that side's errors alone.
Binding = Annotated[
    Annotated[Literal["all"], Tag("(word)")] | Annotated[AppliesTo, Tag("(keys)")],
    Discriminator(lambda value: "(word)" if isinstance(value, str) else "(keys)"),
]
OptIn = Annotated[
    Annotated[Literal["all"], Tag("(word)")] | Annotated[Names, Tag("(names)")],
    Discriminator(lambda value: "(word)" if value == "all" else "(names)"),
]


class VariableSettings(FileModel):
    """How `variable_consistency` finds and compares a variable's values."""

    pattern: Pattern | None = Field(None, description="What a value looks like. Default: the example's shape.")
    keys: Names = Field((), description="The argument and result keys that hold it.")
    mode: Literal["supplied", "strict"] | None = None


class SessionSettings(FileModel):
    """How one session is used on live traffic."""

    applies_to: Binding | None = None
    variables: dict[str, VariableSettings] = Field({})
    guards: tuple[AnyRule, ...] = Field((), description="More rules, which may use `require`, `precedes` and `with`.")
    live: OptIn = Field((), description="Names or types of rules that run live only if asked to.")
    severity: dict[str, Severity] = Field({}, description="For the name or the type of a rule, whether it pages.")
    enforce: Annotated[dict[str, Enforce], BeforeValidator(_each_true, json_schema_input_type=_EnforceInput)] = Field(
        {}, description="Names or types of rules that a gate enforces, or `all`. Or for each: true, false or strict."
    )


class SimilaritySettings(FileModel):
    """How sessions with no `applies_to` are chosen."""

    model: Literal["auto", "wordllama", "minilm", "off"] = "auto"
    model_dir: File | None = Field(None, description="A folder that holds the MiniLM model.")
    threshold: Share | None = Field(None, description="The least similarity that matches. Default: the model's own.")
    margin: Share | None = Field(None, description="The least lead over the next session. Default: the model's own.")


class RedactSettings(FileModel):
    """Values to replace before anything is judged or stored."""

    presets: Annotated[tuple[Literal["email", "card", "phone", "credential"], ...], BeforeValidator(_listed)] = Field(
        ("card", "credential"), description="A list replaces the default, so name these two in it to keep them."
    )
    patterns: Annotated[tuple[Pattern, ...], BeforeValidator(_listed)] = ()
    key_file: File | None = Field(None, description="The secret that the replacements are derived from.")


class RetentionSettings(FileModel):
    """How much the store keeps."""

    age: Duration = 7 * 86400.0
    size: Size | None = None

    @field_validator("age", mode="before")
    @classmethod
    def _has_a_unit(cls, age: Any, info: ValidationInfo) -> Any:
        # Read as seconds, an age meant in days would erase the store.
        if isinstance(info.context, FileContext) and isinstance(age, int | float):
            raise ValueError(f"give a unit, such as {age}d for days or {age}s for seconds")
        return age


class LimitSettings(FileModel):
    """Bounds on what senders can make the monitor hold."""

    request_size: Size = Field(64 * MIB, description="One request, after decompression.")
    nesting: PositiveInt = Field(64, description="Levels in one value.")
    steps: PositiveInt = Field(10_000, description="Steps in one conversation.")
    conversation_size: Size = Field(32 * MIB, description="The text of one conversation, repeats apart.")
    open_conversations: PositiveInt = Field(1_000_000, description="Conversations open at once.")
    backlog: Size = Field(256 * MIB, description="Accepted bytes that wait to be judged.")
    backlog_wait: Duration = Field(5.0, description="New requests are refused while one has waited this long.")
    read_timeout: Duration = Field(30.0, description="The time to send a request's head, and again for its body.")
    idle_connection: Duration = Field(120.0, description="How long a connection stays open between requests.")
    connections: PositiveInt = Field(1000, description="Connections at once, on each port.")


class ResultSettings(FileModel):
    """Where verdicts go besides Prometheus."""

    otlp_endpoint: Address | None = None
    otlp_headers: dict[str, str] = Field({}, repr=False)
    log_failures: bool = False


class JudgesSettings(FileModel):
    """Judged rules on live traffic. They send conversations to a model, so they are off unless enabled."""

    enabled: bool = False
    sample: Share = Field(0.1, description="The share of conversations that are judged.")
    per_minute: PositiveInt = 30


class MonitorSettings(FileModel):
    """Settings of the monitor and of replay."""

    conversation_keys: Names = Field((), description="More attributes that hold a conversation's ID.")
    prompt_version_keys: Names = Field((), description="More attributes that hold the version of a prompt.")
    metric_labels: dict[Literal["service.version", "model", "prompt.version"], Annotated[int, Field(ge=1, le=100)]] = (
        Field({}, description="What to split verdicts by in the metrics, each with the most values that it may have.")
    )
    ignore_spans: Names = Field((), description="Globs on the names of spans to leave out.")
    handoffs: Handoffs = Field(
        {}, description="For a tool, the target that it hands off to, or false to keep it a call."
    )
    targets: dict[str, Names] = Field({}, description="For a target in a session, the observed names or globs.")
    ignore_examples: Names = Field((), description="Requests that match no session.")
    similarity: SimilaritySettings = Field(default_factory=SimilaritySettings)
    trace_url: Address | None = Field(None, description="A link to a trace, with {trace_id} in it.")
    sessions: dict[str, Annotated[SessionSettings, BeforeValidator(_or_nothing)]] = Field({})
    redact: RedactSettings = Field(default_factory=RedactSettings)
    retention: RetentionSettings = Field(default_factory=RetentionSettings)
    limits: LimitSettings = Field(default_factory=LimitSettings)
    results: ResultSettings = Field(default_factory=ResultSettings)
    judges: JudgesSettings = Field(default_factory=JudgesSettings)

    @field_validator("trace_url")
    @classmethod
    def _has_trace_id(cls, url: str | None) -> str | None:
        if url is not None and "{trace_id}" not in url:
            raise ValueError("the address needs {trace_id} where the trace's ID goes")
        return url

    def of(self, session_name: str) -> SessionSettings:
        """A session's settings, or the defaults if it has none."""
        return self.sessions.get(session_name) or SessionSettings()
