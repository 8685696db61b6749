"""What Google's CEL library does for us: it parses, checks types, and runs the functions of CEL and its extensions."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from functools import cache, lru_cache
from typing import Any, TypeAlias

from cel_expr_python import cel
from cel_expr_python.ext import ext_lists, ext_math, ext_strings
from google.protobuf.duration_pb2 import Duration
from google.protobuf.timestamp_pb2 import Timestamp

from abs_otel.policy.values import mistake

Type: TypeAlias = cel.Type
_OBJECT, _TEXTS = Type.Map(Type.STRING, Type.DYN), Type.List(Type.STRING)
NAMES = {
    "target": Type.STRING,
    "args": _OBJECT,
    "result": Type.DYN,
    "ok": Type.BOOL,
    "text": Type.STRING,
    "reply": _OBJECT,
    "now": Type.TIMESTAMP,
}
_CALLS, _LOOKUPS = Type.List(_OBJECT), [[_OBJECT], [Type.STRING, _OBJECT], [_TEXTS, _OBJECT]]
# For each, the type of its result and the parameters of its overloads.
FUNCTIONS: dict[str, tuple[Type, list[list[Type]]]] = {
    "calls": (_CALLS, [[], [Type.STRING], [_TEXTS]]),
    "latest": (Type.DYN, _LOOKUPS),
    "seen": (Type.BOOL, _LOOKUPS),
    "said": (_TEXTS, [[Type.STRING]]),
    "confirmed": (Type.BOOL, [[]]),
    "sum": (Type.DYN, [[Type.LIST]]),
    "date": (Type.TIMESTAMP, [[Type.STRING], [Type.TIMESTAMP]]),
}
HELP = {
    "target": "The step's tool. On a result, that of its call.",
    "args": "The step's arguments. On a result, those of its call.",
    "result": "On a result: its parsed value.",
    "ok": "On a result: whether the call succeeded.",
    "text": "On a message: its text.",
    "reply": "The model's reply that holds the step, with its `text` and `calls`.",
    "now": "The time of the step.",
    "calls": "`calls('tool')`: earlier calls, oldest first, each with `target`, `args`, `ok` and `result`.",
    "latest": "`latest({'field': value})`: the newest object with those fields in an earlier successful result.",
    "seen": "`seen({'field': value})`: whether an earlier successful result has an object with those fields.",
    "said": "`said('user')`: the texts so far of the user or the assistant.",
    "confirmed": "`confirmed()`: whether the user's last message is a plain yes to a proposal.",
    "sum": "`sum(list)`: its total.",
    "date": "`date('2024-05-15')`: a time, from ISO 8601 text.",
}
_MIXED = [[Type.INT, Type.DOUBLE], [Type.DOUBLE, Type.INT]]
_OPERATORS = {f"_{sign}_": (Type.DOUBLE, _MIXED) for sign in "+-*/"}
_OPERATORS |= {f"_{sign}_": (Type.BOOL, _MIXED) for sign in ("<", "<=", ">", ">=", "==", "!=")}
TYPES: dict[str, type] = {"bool": bool, "int": int, "double": float, "string": str, "bytes": bytes, "list": list}
TYPES |= {"map": dict, "null_type": type(None), "google.protobuf.Timestamp": datetime}
TYPES |= {"google.protobuf.Duration": timedelta}
_MOST_ARGUMENTS = 8


def _environment(variables: Mapping[str, Type], declared: Mapping[str, tuple[Type, list[list[Type]]]]) -> cel.Env:
    functions = [
        cel.FunctionDecl(name, [cel.Overload(f"abs{name}{n}", result, each) for n, each in enumerate(overloads)])
        for name, (result, overloads) in declared.items()
    ]
    extensions = [ext_strings.ExtStrings(), ext_lists.ExtLists(), ext_math.ExtMath()]
    return cel.NewEnv(variables=variables, extensions=[*extensions, cel.CelExtension("abs", functions)])


def check(text: str, lets: Mapping[str, Type]) -> tuple[bytes, Type]:
    """The serialized expression and its type. Raises RuntimeError, with each mistake's line and column."""
    expression = _environment(NAMES | dict(lets), FUNCTIONS | _OPERATORS).compile(text)
    return expression.serialize(), expression.return_type()


def type_of(value: Any) -> type:
    return next(kind for kind in (*TYPES.values(), object) if isinstance(value, kind))


def call(function: str, is_method: bool, args: Sequence[Any]) -> Any:
    data = {f"a{n}": _for_library(arg) for n, arg in enumerate(args)}
    try:
        value = _compiled_call(function, is_method, len(args)).eval(data=data)
        plain = value.plain_value()
    except (RuntimeError, OverflowError, ValueError) as error:
        raise mistake(f"`{function}` failed: {error}") from None
    if value.type() == Type.ERROR:
        raise mistake(f"`{function}` failed: {str(plain).partition(': ')[2]}")
    return plain


@cache
def _runner() -> cel.Env:
    return _environment({f"a{n}": Type.DYN for n in range(_MOST_ARGUMENTS)}, {})


@lru_cache(maxsize=512)
def _compiled_call(function: str, is_method: bool, count: int) -> cel.Expression:
    names = [f"a{n}" for n in range(count)]
    receiver = f"{names.pop(0)}." if is_method else ""
    return _runner().compile(f"{receiver}{function}({', '.join(names)})")


def _for_library(value: Any) -> Any:
    if isinstance(value, datetime):
        (stamp := Timestamp()).FromDatetime(value)
        return stamp
    if isinstance(value, timedelta):
        (duration := Duration()).FromTimedelta(value)
        return duration
    if isinstance(value, list):
        return [_for_library(item) for item in value]
    return {key: _for_library(item) for key, item in value.items()} if isinstance(value, dict) else value
