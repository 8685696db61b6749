"""What may stand where in a file, by its JSON Schema. The designer's forms and completion both come from here."""

from functools import cache
from typing import Any, Literal

from msgspec import Struct

from abs_otel.editor.file_schemas import SCHEMAS
from abs_otel.editor.yaml_nodes import Place

Kind = Literal["text", "names", "number", "boolean", "choice", "value", "object", "rule", "list", "map"]


class Shape(Struct, omit_defaults=True):
    kind: Kind
    forms: list[str] = []  # of an object, the first; of a rule, one for each type
    item: "Shape | None" = None  # of a list or a map
    choices: list[Any] = []  # all that a choice may be; for other kinds, the usual values


class Field(Struct):
    shape: Shape
    help: str
    is_required: bool


class Form(Struct):
    help: str
    fields: dict[str, Field]


class Forms(Struct):
    """The whole document's has the name ''."""

    by_name: dict[str, Form]
    rules: dict[str, str]  # each type's form

    def form_of(self, shape: Shape, value: Any) -> Form | None:
        """For a rule of no known type, that has only `type`."""
        written = value if isinstance(value, dict) else {}
        if shape.kind == "rule":
            any_type = Form("", {"type": Field(Shape("choice", choices=list(self.rules)), "What it checks.", True)})
            own = self.by_name.get(self.rules.get(str(written.get("type")), "?"), any_type)
            return Form(own.help, own.fields | any_type.fields)
        forms = [self.by_name[name] for name in shape.forms]
        return Form(forms[0].help, {k: v for form in forms for k, v in form.fields.items()}) if forms else None

    def at(self, place: Place, document: Any) -> Shape | None:
        """What stands there. `place` does not have the document's number."""
        shape = Shape("object", [""])
        for part in place:
            if shape.item:
                shape = shape.item
            elif (form := self.form_of(shape, document)) and (found := form.fields.get(str(part))):
                shape = found.shape
            elif shape.kind not in ("names", "value"):
                return None
            document = value_at(document, (part,))
        return shape


def value_at(value: Any, place: Place) -> Any:
    for part in place:
        value = (value if isinstance(value, dict) else dict(enumerate(value)) if isinstance(value, list) else {}).get(
            part
        )
    return value


@cache
def forms_of(kind: str) -> Forms:
    """`kind` is session, policy or config."""
    schema = SCHEMAS[kind]()
    definitions = schema["$defs"] | {"": schema["$defs"].get("SessionDocument", schema)}
    types = {name: _choices(each.get("properties", {}).get("type", {})) for name, each in definitions.items()}
    rule_forms = {name for name, each in definitions.items() if "blocking" in each.get("properties", ())}

    def shape(schema: dict[str, Any]) -> Shape:
        options = [
            each for each in schema.get("anyOf") or schema.get("oneOf") or [schema] if each.get("type") != "null"
        ]
        options = [inner for each in options for inner in each.get("anyOf", [each])]
        choices = [choice for each in options for choice in _choices(each)]
        if refs := [each["$ref"].rpartition("/")[2] for each in options if "$ref" in each]:
            return Shape("rule" if rule_forms.issuperset(refs) else "object", refs, choices=choices)
        first, kinds = options[0], {str(each.get("type")) for each in options}
        if len(options) > 1 and "array" in kinds and "object" not in kinds:
            return Shape("names", choices=choices)
        if choices:
            return Shape("choice", choices=[each for each in choices if not isinstance(each, float)])
        if first.get("type") == "array":
            item = shape(first.get("items", {}))
            return Shape("names", choices=item.choices) if item.kind in ("text", "choice") else Shape("list", item=item)
        if first.get("type") == "object":
            inner = first.get("additionalProperties")
            return Shape("map", item=shape(inner) if isinstance(inner, dict) else Shape("value"))
        simple: dict[str, Kind] = {"boolean": "boolean", "integer": "number", "number": "number", "None": "value"}
        return Shape(simple.get(str(first.get("type")), "text"), choices=schema.get("examples", []))

    def form(schema: dict[str, Any]) -> Form:
        fields = {
            key: Field(shape(each), each.get("description", ""), key in schema.get("required", ()))
            for key, each in schema.get("properties", {}).items()
        }
        return Form(schema.get("description", ""), fields)

    rules = {each: name for name in definitions if name in rule_forms for each in types[name]}
    return Forms({name: form(each) for name, each in definitions.items()}, rules)


def _choices(schema: dict[str, Any]) -> list[Any]:
    return [schema["const"]] if "const" in schema else list(schema.get("enum", ()))
