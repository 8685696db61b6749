"""On observed traffic, a captured example stands for the value that the conversation has."""

from collections.abc import Iterator, Mapping
from itertools import islice, product
from typing import Any

from abs_otel.rules.findings import Finding, undecided
from abs_otel.rules.trace import Trace
from abs_otel.rules.values import Variable, bare, is_supplied

_RECENT = 16
_COMBINATIONS = 64


def templated(value: Any, variables: Mapping[str, Variable]) -> Any:
    """The value with each whole captured example turned back into its placeholder."""
    if isinstance(value, dict):
        return {key: templated(item, variables) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [templated(item, variables) for item in value]
    if isinstance(value, str | int | float) and not isinstance(value, bool):
        for variable in variables.values():
            if bare(value) in variable.examples:
                return "{{" + variable.name + "}}"
    return value


class Observed:
    """The values that some variables have had, up to and with step `last`."""

    def __init__(self, variables: list[Variable], trace: Trace, last: int) -> None:
        self._trace = trace
        self._values = {variable: _values(variable, trace, last) for variable in variables}

    def lacking(self) -> Finding | None:
        for variable, values in self._values.items():
            if not values:
                return undecided("no_value", f"The conversation shows no value of {variable.name} to check against.")
        return None

    def hidden(self) -> Finding | None:
        trace = self._trace
        if self._values and (trace.gaps or any(step.partial for step in trace.steps)):
            names = " and ".join(variable.name for variable in self._values)
            return undecided("gap", f"The conversation was not recorded in full, so {names} may have other values.")
        return None

    def bindings(self, index: int) -> Iterator[dict[str, str]]:
        """What to try on a step: the values that it names itself, then the latest."""
        step = self._trace.steps[index]
        choices = []
        for variable, values in self._values.items():
            own = [value for value in variable.values(step) if value in values]
            choices.append(list(dict.fromkeys([*own, *islice(reversed(values), _RECENT)])))
        for chosen in islice(product(*choices), _COMBINATIONS):
            yield {variable.name: value for variable, value in zip(self._values, chosen, strict=True)}


def _values(variable: Variable, trace: Trace, last: int) -> dict[str, None]:
    values = dict.fromkeys(value for step in trace.conversation.context for value in variable.values(step))
    for index, step in enumerate(trace.steps[: last + 1]):
        for value in variable.values(step):
            # A result may only echo what the agent made up, so a value that the agent used first does not count.
            if step.actor != "assistant" or is_supplied(value, trace, index) or (variable.from_agent and not values):
                values[value] = None
    return values
