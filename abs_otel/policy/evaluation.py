"""One expression on one step.

The tree is walked here and not by the library, whose values cannot be partly unknown or say where they came from, and
whose budget counts loop turns alone. Functions on plain values are the library's.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any

from abs_otel.policy import cel_library, operators
from abs_otel.policy.step_history import StepHistory
from abs_otel.policy.syntax_tree import Node, written
from abs_otel.policy.values import (
    BUDGET,
    CHARACTERS_PER_ITEM,
    MayBeAbsent,
    OverBudget,
    TargetName,
    Undecided,
    kind_of,
    mistake,
    opened,
    rest_of,
    shown,
    whole,
)
from abs_otel.spec.user_patterns import encodable

_TEXT_TESTS: dict[str, Callable[[str, str], bool]] = {
    "contains": str.__contains__,
    "startsWith": str.startswith,
    "endsWith": str.endswith,
}
_GIVE_TEXT = ("constant", "string", "_+_")
_MAY_BE_REDACTED = re.compile(r"@|[0-9]{4}")
_KEEP_TOKENS = frozenset(("_==_", "_!=_", "@in", "lowerAscii", "upperAscii", "trim", "string"))


class Evaluation:
    def __init__(self, history: StepHistory) -> None:
        self.history = history
        self.items: dict[str, Any] = {}  # the variables of the loops that are under way
        self._lets: dict[Node, Any] = {}
        self._budget = BUDGET

    def value(self, node: Node) -> Any:
        """Raises `Undecided` or `OverBudget`."""
        return _BY_OP.get(node.op, Evaluation._call)(self, node)

    def truth(self, node: Node) -> bool:
        value = _BY_OP.get(node.op, Evaluation._call)(self, node)
        if type(value) is not bool:
            raise mistake(f"{written(node)} is {kind_of(value)}, and must be true or false")
        return value

    def spend(self, amount: int) -> None:
        self._budget -= amount
        if self._budget < 0:
            raise OverBudget

    def each(self, loop: Node, source: Any) -> Iterator[Any]:
        """The loop's items, each while it is the value of the loop's variable. The caller puts `items` back."""
        if not isinstance(source, list | dict):
            raise mistake(f"{written(loop.args[0])} is {kind_of(source)}, and `{loop.op}` needs a list")
        inner = dict(self.items)
        for item in source:
            self.spend(1)
            inner[loop.value], self.items = item, inner
            yield item

    def _constant(self, node: Node) -> Any:
        return node.value

    def _let(self, node: Node) -> Any:
        meaning = node.args[0]
        if meaning not in self._lets:
            try:
                self._lets[meaning] = self.value(meaning)
            except Undecided as error:
                self._lets[meaning] = error
        if type(value := self._lets[meaning]) is Undecided:
            raise value.with_traceback(None)
        return value

    def _name(self, node: Node) -> Any:
        if node.value in cel_library.NAMES:
            return shown(self.history.value_of(node.value))
        return cel_library.TYPES.get(node.value)  # as in `type(x) == string`

    def _field(self, node: Node) -> Any:
        return self._member(node, self.value(node.args[0]), node.value)

    def _index(self, node: Node) -> Any:
        owner, key = map(self.value, node.args)
        if not isinstance(owner, list):
            return self._member(node, owner, key)
        if type(key) not in (int, float) or key not in range(len(whole(owner))):
            raise mistake(f"{written(node.args[0])} has {len(owner)} items, and none at {key!r:.20}")
        return shown(owner[int(key)])

    def _member(self, node: Node, owner: Any, key: Any) -> Any:
        if not isinstance(owner, dict) or isinstance(key, list | dict):
            raise mistake(f"{written(node.args[0])} is {kind_of(owner)}, which has no `{key!s:.40}`")
        if key in owner:
            return shown(owner[key])
        if type(key) is int and str(key) in owner:  # the keys of JSON are text
            return shown(owner[str(key)])
        whole(owner)
        raise Undecided("no_field", f"{written(node.args[0])} has no `{key!s:.40}`")

    def _has(self, node: Node) -> bool:
        owner = self.value(node.args[0])
        if not isinstance(owner, dict):
            raise mistake(f"{written(node.args[0])} is {kind_of(owner)}, which has no fields")
        if isinstance(owner.get(node.value), MayBeAbsent):
            shown(owner[node.value])
        return node.value in owner or whole(owner) is None

    def _object(self, node: Node) -> dict[Any, Any]:
        values = list(map(self.value, node.args))
        if any(isinstance(key, list | dict) for key in values[::2]):
            raise mistake("the key of an object must be text or a number")
        return dict(zip(values[::2], values[1::2], strict=True))

    def _any_is(self, deciding: bool, tests: Iterator[Node], source: Any = None) -> bool:
        """One test that comes out so decides, whatever is unknown of the others."""
        unsure = None
        for test in tests:
            try:
                if self.truth(test) is deciding:
                    return deciding
            except Undecided as error:
                unsure = unsure or error
        if unsure:
            raise unsure
        whole(source)
        return not deciding

    def _quantifier(self, node: Node) -> bool:
        source, outer = self.value(node.args[0]), self.items
        try:
            return self._any_is(node.op == "exists", (node.args[1] for _ in self.each(node, source)), source)
        finally:
            self.items = outer

    def _loop(self, node: Node) -> Any:
        source, body, outer = self.value(node.args[0]), node.args[1], self.items
        try:
            if node.op in ("map", "sortBy"):
                found = [self.value(body) for _ in self.each(node, source)]
            else:
                found = [item for item in self.each(node, source) if self.truth(body)]
        finally:
            self.items = outer
        if node.op == "sortBy":
            try:
                found = [item for _, item in sorted(zip(found, source, strict=True), key=lambda pair: pair[0])]
            except TypeError:
                raise mistake("`sortBy` needs keys of one kind") from None
        kept = opened(found, rest_of(source))
        return len(whole(kept)) == 1 if node.op == "exists_one" else kept

    def _equal(self, node: Node) -> bool:
        one, other = self._operands(node)
        return operators.equal(one, other, self.spend) is (node.op == "_==_")

    def _operands(self, node: Node) -> list[Any]:
        values = list(map(self.value, node.args))
        if node.op not in ("_==_", "_!=_", "@in"):
            values = [str(value) if isinstance(value, TargetName) else value for value in values]
        if (tokens := self.history.tokens) and values and _misreads_token(node.op, values, tokens):
            raise Undecided("redacted", f"{written(node)} needs a value that monitor.redact replaces")
        return values

    def _arithmetic(self, node: Node) -> Any:
        one, other = self._operands(node)
        if node.op == "_+_" and type(one) is type(other) is str and any(arg.op in _GIVE_TEXT for arg in node.args):
            return operators.joined(one, other, self.spend)
        return operators.calculate(node.op, one, other, self.spend)

    def _in(self, node: Node) -> bool:
        wanted, container = self._operands(node)
        return operators.holds(container, wanted, self.spend)

    def _size(self, node: Node) -> int:
        value = self.value(node.args[0])
        if not isinstance(value, str | bytes | list | dict):
            raise mistake(f"{written(node.args[0])} is {kind_of(value)}, which has no size")
        return len(whole(value))

    def _extreme(self, node: Node) -> Any:
        values = self._operands(node)
        if len(values) == 1 and isinstance(values[0], list):
            values = self._plain(values[0])
        if not values or any(type(value) not in (int, float) for value in values):
            raise mistake("`math.least` and `math.greatest` need at least one number, and nothing else")
        return min(values) if node.op == "math.@min" else max(values)

    def _call(self, node: Node) -> Any:
        args = self._operands(node)
        if node.op in _TEXT_TESTS and type(args[0]) is type(args[1]) is str:
            self.spend(len(args[0]) // (16 * CHARACTERS_PER_ITEM))
            return _TEXT_TESTS[node.op](*args)
        args = self._plain(args)
        # What these make can be far larger than what they take, so it is paid for first.
        if node.op == "lists.range" and type(args[0]) is int:
            self.spend(max(args[0], 0))
        elif node.op == "replace" and type(args[0]) is type(args[1]) is type(args[2]) is str:
            self.spend(args[0].count(args[1]) * len(args[2]) // CHARACTERS_PER_ITEM)
        elif node.op == "join" and isinstance(args[0], list) and type(args[-1]) is str:
            self.spend(len(args[0]) * len(args[-1]) // CHARACTERS_PER_ITEM)
        return self._plain(cel_library.call(node.op, node.is_method, args))

    def _plain(self, value: Any) -> Any:
        """A copy with nothing unknown in it, paid for by its size."""
        self.spend(1 + (len(value) // CHARACTERS_PER_ITEM if type(value) is str else 0))
        if isinstance(value, list):
            return [self._plain(item) for item in whole(value)]
        if isinstance(value, dict):
            return {self._plain(key): self._plain(item) for key, item in whole(value).items()}
        return encodable(shown(str(value))) if isinstance(value, str) else shown(value)


def _misreads_token(op: str, values: list[Any], tokens: list[str]) -> bool:
    """Tokens compare whole as their values do, but a part of one is no part of its value."""
    subject, *others = values
    if op in _KEEP_TOKENS or type(subject) not in (str, int):
        return False
    if type(subject) is int:
        return str(subject) in tokens
    if not any(token in subject for token in tokens):
        return False
    parts = [other for other in others if type(other) is str and other not in tokens]
    if " " in subject and any(map(str.isalpha, subject)):  # a sentence, with a token somewhere in it
        return any(_MAY_BE_REDACTED.search(part) and part not in subject for part in parts)
    return bool(parts) or not all(type(other) is str for other in others)


_BY_OP: dict[str, Callable[[Evaluation, Node], Any]] = {
    "constant": Evaluation._constant,
    "name": Evaluation._name,
    "item": lambda run, node: shown(run.items[node.value]),
    "let": Evaluation._let,
    "field": Evaluation._field,
    "has": Evaluation._has,
    "_[_]": Evaluation._index,
    "[]": lambda run, node: list(map(run.value, node.args)),
    "{}": Evaluation._object,
    "!_": lambda run, node: not run.truth(node.args[0]),
    "-_": lambda run, node: operators.calculate("_-_", 0, run.value(node.args[0]), run.spend),
    "_&&_": lambda run, node: run._any_is(False, iter(node.args)),
    "_||_": lambda run, node: run._any_is(True, iter(node.args)),
    "_?_:_": lambda run, node: run.value(node.args[1 if run.truth(node.args[0]) else 2]),
    **dict.fromkeys(("all", "exists"), Evaluation._quantifier),
    **dict.fromkeys(("exists_one", "filter", "map", "sortBy"), Evaluation._loop),
    **dict.fromkeys(("_==_", "_!=_"), Evaluation._equal),
    **dict.fromkeys(operators.ORDERS, lambda run, node: operators.ordered(node.op, *run._operands(node))),
    **dict.fromkeys(operators.ARITHMETIC, Evaluation._arithmetic),
    **dict.fromkeys(("math.@min", "math.@max"), Evaluation._extreme),
    "@in": Evaluation._in,
    "size": Evaluation._size,
    "dyn": lambda run, node: run.value(node.args[0]),
    "type": lambda run, node: cel_library.type_of(run.value(node.args[0])),
    "sum": lambda run, node: operators.total(run.value(node.args[0]), run.spend),
    "date": lambda run, node: operators.date(run.value(node.args[0])),
    "calls": lambda run, node: run.history.calls(run.spend, *map(run.value, node.args)),
    "latest": lambda run, node: run.history.latest(run.spend, *map(run.value, node.args)),
    "seen": lambda run, node: run.history.seen(run.spend, *map(run.value, node.args)),
    "said": lambda run, node: run.history.said(run.spend, run.value(node.args[0])),
    "confirmed": lambda run, _: run.history.confirmed(),
}
