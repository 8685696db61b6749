"""Whether a call's arguments are those that a selector's `with` asks for."""

import operator
from collections.abc import Mapping
from typing import Any

from abs_otel.conversation.model import Step
from abs_otel.names import fold
from abs_otel.spec.rules import is_bounds
from abs_otel.spec.variables import same

_BOUNDS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}


def arguments_fit(wanted: Mapping[str, Any], step: Step) -> bool | None:
    """None where the arguments were not recorded, or cannot be compared."""
    if not isinstance(step.arguments, dict):
        return None
    given = {fold(key): value for key, value in step.arguments.items()}
    fits = [_fits(value, given[fold(key)]) if fold(key) in given else False for key, value in wanted.items()]
    if all(fits):
        return True
    return False if False in fits and not step.partial else None


def _fits(wanted: Any, observed: Any) -> bool | None:
    if not is_bounds(wanted):
        return same(wanted, observed)
    if type(observed) not in (int, float):
        return None
    return all(_BOUNDS[bound](observed, limit) for bound, limit in wanted.items())
