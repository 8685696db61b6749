"""The JSON Schemas of session, policy and config files, made from their models."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from abs_otel.spec import Behavior, Config, Session
from abs_otel.spec.file_model import FileModel, Name
from abs_otel.spec.policies import Policy
from abs_otel.spec.rules import GUARD_KEYS, RULE_TYPES

DIALECT = GenerateJsonSchema.schema_dialect
Version = Literal["0.1", "0.2", 0.1, 0.2]  # type: ignore[valid-type]


class Include(FileModel):
    """Stands for the behaviors of a fragment."""

    include: Name


Entries = Annotated[list[Behavior | Include], Field(min_length=1)]


class SessionDocument(Session):
    """One linear conversation, and the rules that hold for it."""

    abs_version: Version = "0.2"
    behaviors: Entries  # type: ignore[assignment]
    fragments: dict[str, Entries] = Field({}, description="Named lists of behaviors to include.")


class FragmentsDocument(FileModel):
    """Fragments for the later documents of the file."""

    abs_version: Version = "0.2"
    fragments: dict[str, Entries]


class _ForEditors(GenerateJsonSchema):
    def str_schema(self, schema: core_schema.StringSchema) -> JsonSchemaValue:
        # The loader reads an unquoted 8291 or true as text wherever text is meant.
        return super().str_schema(schema) | {"type": ["string", "number", "boolean"]}

    def tagged_union_schema(self, schema: core_schema.TaggedUnionSchema) -> JsonSchemaValue:
        return {"anyOf": super().tagged_union_schema(schema)["oneOf"]}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def _schema(model: Any, title: str) -> dict[str, Any]:
    schema = TypeAdapter(model).json_schema(schema_generator=_ForEditors)
    return {"$schema": DIALECT, **schema, "title": title}


def _without(value: Any, unwanted: dict[str, str]) -> Any:
    if isinstance(value, dict):
        return {key: _without(item, unwanted) for key, item in value.items()}
    return [_without(item, unwanted) for item in value if item != unwanted] if isinstance(value, list) else value


def session_schema() -> dict[str, Any]:
    schema = _schema(SessionDocument | FragmentsDocument, "ABS session")
    for key in ("actor", "action"):
        schema["$defs"]["Selector"]["properties"][key]["examples"] = Behavior.model_fields[key].examples
    # These are for guards in a policy or the config: session files stay plain ABS.
    definitions = schema["$defs"]
    del definitions["Selector"]["properties"]["with"]
    definitions["Selector"]["properties"]["target"] = definitions["Behavior"]["properties"]["target"]
    for model in set(RULE_TYPES.values()):
        for key in GUARD_KEYS:
            del definitions[model.__name__]["properties"][key]
    for name in ("Precedes", "Require"):
        del schema["$defs"][name]
        schema = _without(schema, {"$ref": f"#/$defs/{name}"})
    return schema


SCHEMAS: dict[str, Callable[[], dict[str, Any]]] = {
    "session": session_schema,
    "policy": lambda: _schema(Policy, "abs-otel policy"),
    "config": lambda: _schema(Config, "abs.config.yaml"),
}
