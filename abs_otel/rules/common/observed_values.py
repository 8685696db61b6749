"""On observed traffic, a captured example stands for the value that the conversation has."""

from collections.abc import Callable, Iterator
from itertools import islice, product
from typing import TypeVar

from abs_otel.rules.common.conversation_view import Check, ConversationView
from abs_otel.rules.common.finding import Finding, undecided
from abs_otel.rules.common.references import MissingStepError
from abs_otel.rules.common.session_variables import Variable
from abs_otel.rules.common.session_view import RuleContext, SessionView
from abs_otel.spec import Rule

R = TypeVar("R", bound=Rule)

_RECENT = 16
_COMBINATIONS = 64


class ObservedValues:
    """The values that some variables have had, up to and with step `last`."""

    def __init__(self, variables: list[Variable], view: ConversationView, last: int) -> None:
        self._view = view
        self._values = {
            variable: dict.fromkeys(value for value, since in _values(variable, view).items() if since <= last)
            for variable in variables
        }

    def unknown(self) -> Finding | None:
        """Why the values cannot be relied on."""
        if self._values and (self._view.gaps or self._view.has_partial_steps):
            names = " and ".join(variable.name for variable in self._values)
            return undecided("gap", f"The conversation was not recorded in full, so {names} may have other values.")
        for variable, values in self._values.items():
            if not values:
                return undecided("no_value", f"The conversation shows no value of {variable.name} to check against.")
        return None

    def latest(self) -> dict[str, str]:
        return {variable.name: next(reversed(values)) for variable, values in self._values.items() if values}

    def bindings(self, index: int) -> Iterator[dict[str, str]]:
        """What to try on a step: the values that it names itself, then the latest."""
        step = self._view.steps[index]
        choices = []
        for variable, values in self._values.items():
            own = [value for value in variable.values(step) if value in values]
            choices.append(list(dict.fromkeys([*own, *islice(reversed(values), _RECENT)])))
        for chosen in islice(product(*choices), _COMBINATIONS):
            yield {variable.name: value for variable, value in zip(self._values, chosen, strict=True)}


def _values(variable: Variable, view: ConversationView) -> dict[str, int]:
    """Each with the step that first gave it, or -1 for the context."""
    if variable.name in view.values:
        return view.values[variable.name]
    values = {value: -1 for step in view.conversation.context for value in variable.values(step)}
    view.values[variable.name] = values
    made_up = set()  # a result that echoes one of these does not make it real
    for index, step in enumerate(view.steps):
        for value in variable.values(step):
            if value in values or value in made_up:
                continue
            if step.actor != "assistant" or view.is_supplied(value, index) or (variable.from_agent and not values):
                values[value] = index
            else:
                made_up.add(value)
    return values


def with_observed_values(
    check: Callable[[R, SessionView, int | None, ConversationView], Finding], rule: R, context: RuleContext
) -> Check:
    """Checks the rule with the latest value of each variable that it uses. The check may resolve references."""
    session, n = context.session, context.behavior
    variables = session.variables_in(rule.written() | {"when": None, "dataset": None})

    def with_latest(view: ConversationView) -> Finding:
        observed = ObservedValues(variables, view, len(view.steps) - 1)
        if unknown := observed.unknown():
            return unknown
        values = observed.latest()
        # A value goes into a judge's instructions, where a user's sentence must not.
        if unfit := [name for name, value in values.items() if len(value) > 64 or len(value.split()) > 4]:
            return undecided("no_value", f"The value of {unfit[0]} is too long to stand in a rule.")
        try:
            return check(rule.bound(values, partial=True) if values else rule, session, n, view)
        except MissingStepError as missing:
            return missing.finding

    return with_latest
