"""Whether a call's arguments are those that a `with` asks for."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

from abs_otel.language.certainty import MAYBE, NO, YES, Certainty
from abs_otel.language.json_content import decoded
from abs_otel.language.spellings import bare, equal
from abs_otel.model import Step
from abs_otel.names import fold
from abs_otel.select.step_content import reads_into_token, without_tokens
from abs_otel.spec import user_patterns
from abs_otel.spec.argument_operators import BOUNDS, is_condition
from abs_otel.spec.argument_paths import ANY, first_part
from abs_otel.spec.variables import as_text, same

_SIGNS = {"gt": ">", "gte": ">=", "lt": "<", "lte": "<=", "eq": "=", "ne": "!=", "regex": "~"}
# With a leading zero or an exponent it is a code: `007`, `12e4`.
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,99})(?:\.[0-9]{1,99})?")
_POSITION = re.compile("-?[0-9]{1,9}")
_ABSENT: Any = object()


class AnySpelling(str):
    """An identifier that the conversation gave, which fits with or without its `#`, prefix or quotes."""


@dataclass(frozen=True, slots=True)
class Arguments:
    wanted: Mapping[str, Any]
    exact: bool = False  # as ABS compares a call that it expects: `5` is not "5", and a nested object is whole
    only: bool = False  # no other argument is allowed
    tokens: tuple[str, ...] = ()  # of the step that is being compared

    def fit(self, step: Step) -> Certainty:
        if not self.wanted:
            return YES
        if step.partial or not isinstance(step.arguments, dict | None):
            return MAYBE
        if step.tokens != self.tokens:
            return replace(self, tokens=step.tokens).fit(step)
        given, wanted = step.arguments or {}, self.wanted
        if step.some_arguments:
            wanted = {key: item for key, item in wanted.items() if self._values_at(given, key)}
        fit = self._object_fit(wanted, given, whole=self.only, data=False)
        return fit if len(wanted) == len(self.wanted) else min(fit, MAYBE)

    def fault(self, step: Step) -> str | None:
        """Why the step's arguments do not fit for certain."""
        if self.fit(step) == YES:
            return None
        if step.partial or not isinstance(step.arguments, dict | None):
            return "its arguments could not be read"
        given = step.arguments or {}
        for key, wanted in self.wanted.items():
            if all(value is _ABSENT for value in self._values_at(given, key)):
                return f"it has no `{key}`"
            if self._key_fit(key, wanted, given, data=False) != YES:
                quote = '"' * isinstance(wanted, str)
                return f"`{key}` should be {quote}{as_text(wanted)}{quote}"
        return f"`{min(_others(self.wanted, given))}` is not allowed"

    def _object_fit(self, wanted: Mapping[str, Any], given: Mapping[str, Any], *, whole: bool, data: bool) -> Certainty:
        fit = NO if whole and _others(wanted, given) else YES
        for key, item in wanted.items():
            fit = fit and min(fit, self._key_fit(key, item, given, data=data))
        return fit

    def _key_fit(self, key: str, wanted: Any, given: Mapping[str, Any], *, data: bool) -> Certainty:
        """A path through a list fits if one item does."""
        if values := self._values_at(given, key):
            return max(MAYBE if value is _ABSENT else self._fit(wanted, value, data=data) for value in values)
        # The arguments may stand in an envelope that we do not know, such as {input: {...}}.
        enveloped = not (self.exact or data) and any(self._values_at(inner, key) for inner in _objects_in(given))
        return MAYBE if enveloped else NO

    def _values_at(self, given: Mapping[str, Any], key: str) -> list[Any]:
        """With `_ABSENT` for a single value where the path goes on: it may be another form of the object."""
        found = []
        pending: list[tuple[Any, str]] = [(given, key)]
        while pending:
            value, path = pending.pop()
            value = value if self.exact else decoded(value)
            part, rest = first_part(path)
            if isinstance(value, dict) and (whole := _field(value, path)) is not _ABSENT:
                found.append(whole)
            elif isinstance(value, list) and not (part == ANY or _POSITION.fullmatch(part)):
                pending += [(item, path) for item in value]
            elif isinstance(value, dict | list) and rest:
                pending += [(item, rest) for item in _items(value, part)]
            elif isinstance(value, dict | list):
                found += _items(value, part)
            elif value is not None and not self.exact:
                found.append(_ABSENT)
        return found

    def _fit(self, wanted: Any, given: Any, *, data: bool) -> Certainty:
        """With `data`, `wanted` is an operator's operand: it holds no operators, and its objects are whole."""
        # A call that ABS expects may itself take a filter such as {gte: 5}.
        if not data and is_condition(wanted) and not (self.exact and same(wanted, given)):
            return min(self._operator_fit(name, operand, given) for name, operand in wanted.items())
        if isinstance(wanted, dict | list) and not self.exact:
            given = decoded(given)
        if isinstance(wanted, dict) and isinstance(given, dict):
            return self._object_fit(wanted, given, whole=data or self.exact, data=data)
        if isinstance(wanted, list) and isinstance(given, list):
            pairs = zip(wanted, given, strict=False)
            return (
                min((self._fit(*pair, data=data) for pair in pairs), default=YES) if len(wanted) == len(given) else NO
            )
        if isinstance(wanted, AnySpelling):
            return YES if equal(bare(wanted), bare(given)) else NO
        if self.exact or given is None:
            return YES if same(wanted, given) else NO
        if isinstance(given, list):
            return _possibly(self._fit(wanted, item, data=data) for item in given)
        if isinstance(wanted, list):
            return _possibly(self._fit(item, given, data=data) for item in wanted)
        # The object may be an operator that we do not have, or the value another form of the object.
        return MAYBE if isinstance(wanted, dict) else _scalar_fit(wanted, given)

    def _operator_fit(self, name: str, operand: Any, given: Any) -> Certainty:
        if name in ("eq", "in"):
            return max(self._fit(item, given, data=True) for item in (operand if name == "in" else [operand]))
        if given is None:
            return NO  # models write null for an argument that they leave out
        if name in ("ne", "not_in"):
            return YES - self._operator_fit("eq" if name == "ne" else "in", operand, given)
        if isinstance(given, dict):
            return MAYBE
        if isinstance(given, list):
            return _possibly(self._operator_fit(name, operand, item) for item in given)
        if name == "regex" and self.tokens and reads_into_token(operand, text := as_text(given), self.tokens):
            return YES if user_patterns.search(operand, without_tokens(text, self.tokens)) else MAYBE
        if name == "regex":
            return YES if user_patterns.search(operand, as_text(given)) else NO
        return MAYBE if as_text(given) in self.tokens else _bound_fit(name, operand, given)


def _field(given: Mapping[str, Any], key: str) -> Any:
    """Keys compare as names do, so `orderId` is `order_id`."""
    if key in given:
        return given[key]
    name = fold(key)
    return next((value for other, value in given.items() if fold(str(other)) == name), _ABSENT)


def _items(value: dict[str, Any] | list[Any], part: str) -> list[Any]:
    if isinstance(value, list):
        return value if part == ANY else value[int(part) : int(part) + 1 or None]
    return list(value.values()) if part == ANY else [] if (item := _field(value, part)) is _ABSENT else [item]


def _objects_in(given: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    pending = list(given.values())
    while pending:
        value = decoded(pending.pop())
        if isinstance(value, dict):
            yield value
        pending += value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()


def _others(wanted: Mapping[str, Any], given: Mapping[str, Any]) -> list[str]:
    names = {fold(name) for key in wanted for name in (key, first_part(key)[0])}
    return [str(key) for key in given if fold(str(key)) not in names]


def _possibly(fits: Iterable[Certainty]) -> Certainty:
    """One side is a list and the other is not. Whether one item is enough, the rule does not say."""
    return MAYBE if any(fits) else NO


def _scalar_fit(wanted: Any, given: Any) -> Certainty:
    """Models quote numbers and booleans at will, and a ban that "4417" slips past is no ban."""
    if same(wanted, given):
        return YES
    if isinstance(wanted, bool) or isinstance(given, bool):
        return YES if as_text(wanted).strip().lower() == as_text(given).strip().lower() else NO
    number = number_in(wanted)
    if number is None or number != number_in(given):
        return NO
    # As text on both sides, "1.10" and "1.1" may be one amount or two versions.
    return MAYBE if isinstance(wanted, str) and isinstance(given, str) and number != int(number) else YES


def number_in(value: Any) -> Decimal | None:
    if isinstance(value, str):
        return Decimal(text) if _NUMBER.fullmatch(text := value.strip()) else None
    return Decimal(str(value)) if isinstance(value, int | float) else None


def _bound_fit(name: str, limit: float, given: Any) -> Certainty:
    try:
        number = float(given) if isinstance(given, str) else given
    except ValueError:
        return MAYBE
    if isinstance(number, bool) or (isinstance(number, float) and math.isnan(number)):
        return MAYBE
    return YES if BOUNDS[name](number, limit) else NO


def in_words(wanted: Mapping[str, Any]) -> str:
    parts: list[str] = []
    for key, value in sorted(wanted.items()):
        for name, operand in sorted(value.items()) if is_condition(value) else [("eq", value)]:
            parts.append(f"{key}{_SIGNS.get(name) or f' {name} '}{as_text(operand)}")
    return ", ".join(parts)
