"""The guards that most policies need, from the answers to a short form."""

from typing import Any, Literal

from msgspec import Struct

from abs_otel.errors import InputError
from abs_otel.learn.cel_text import fields, literal, member
from abs_otel.spec.variables import as_text
from abs_otel.spec.yaml_reader import scalar

Kind = Literal["look_up_first", "field_must_be", "limit", "at_most", "ask_first", "never"]

FORMS: dict[Kind, tuple[str, dict[str, str]]] = {
    "look_up_first": ("Look up first", {"tool": "Before it calls", "argument": "an earlier result must have its"}),
    "field_must_be": (
        "A field must be",
        {
            "tool": "When it calls",
            "argument": "the record with its",
            "field": "must have the field",
            "value": "at (commas for several)",
        },
    ),
    "limit": (
        "A limit on an amount",
        {"tool": "When it calls", "argument": "its argument", "value": "must be at most"},
    ),
    "at_most": ("A limit on calls", {"tool": "It may call", "value": "at most this many times"}),
    "ask_first": ("Ask first", {"tool": "The user must say yes before it calls"}),
    "never": ("Never call", {"tool": "It must never call"}),
}
"""Each one's title, and the labels of the answers that it needs."""


class Answers(Struct):
    kind: Kind
    tool: str = ""
    argument: str = ""
    field: str = ""
    value: str = ""


def guard_for(answers: Answers) -> dict[str, Any]:
    """Raises InputError."""
    tool, argument, field, value = (
        each.strip() for each in (answers.tool, answers.argument, answers.field, answers.value)
    )
    if empty := [label for name, label in FORMS[answers.kind][1].items() if not getattr(answers, name).strip()]:
        raise InputError(f"Fill in “{empty[0]}”.")
    given, number = member("args", argument), scalar(value)
    if answers.kind in ("limit", "at_most") and type(number) not in (
        (int, float) if answers.kind == "limit" else (int,)
    ):
        raise InputError(f"“{value}” is not a number. Write one such as 3{' or 49.90' * (answers.kind == 'limit')}.")

    def guard(id: str, message: str, type: str = "require", **more: Any) -> dict[str, Any]:
        return {"id": id, "type": type, "match": {"action": "calls", "target": tool}, **more, "message": message}

    match answers.kind:
        case "look_up_first":
            return guard(
                f"look up before {tool}",
                f"Look the {argument} up before {tool}.",
                that=f"seen({fields(argument, given)})",
            )
        case "field_must_be":
            wanted = [each.strip() for each in value.split(",") if each.strip()]
            listed = [
                as_text(read) if isinstance(read := scalar(each), int | float) else literal(each) for each in wanted
            ]
            test = f"== {listed[0]}" if len(listed) == 1 else f"in [{', '.join(listed)}]"
            that = f"{member(f'latest({fields(argument, given)})', field)} {test}"
            return guard(f"{field} for {tool}", f"{tool} needs the {field} to be {' or '.join(wanted)}.", that=that)
        case "limit":
            return guard(
                f"{argument} limit for {tool}",
                f"The {argument} of {tool} may be at most {value}.",
                that=f"{given} <= {number}",
            )
        case "at_most":
            return guard(f"limit on {tool}", f"The limit on calls of {tool} is {value}.", "count", max=number)
        case "ask_first":
            return guard(f"ask before {tool}", f"Get the user's yes before {tool}.", that="confirmed()")
    return guard(f"never {tool}", f"Never call {tool}.", "never")
