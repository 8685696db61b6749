"""Whether a call's arguments are those that a selector's `with` asks for."""

import math
import operator
from collections.abc import Mapping
from typing import Any

from abs_otel.conversation.model import Step
from abs_otel.names import fold
from abs_otel.spec.rules import is_bounds
from abs_otel.spec.variables import same

_BOUNDS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}


def arguments_fit(wanted: Mapping[str, Any], step: Step) -> bool | None:
    """None when it cannot be told: the arguments were hidden or unreadable, or a bounded one is no number."""
    if step.partial or not isinstance(step.arguments, dict | None):
        return None
    observed = {fold(str(key)): value for key, value in (step.arguments or {}).items()}
    fits = [fold(key) in observed and _fits(value, observed[fold(key)]) for key, value in wanted.items()]
    return False if False in fits else None if None in fits else True


def _fits(wanted: Any, observed: Any) -> bool | None:
    if not is_bounds(wanted):
        return same(wanted, observed)
    if observed is None:
        return False
    try:
        # Models often quote numbers, and a limit that "900" slips past is no limit.
        number = float(observed) if isinstance(observed, str) else observed
    except ValueError:
        return None
    if type(number) not in (int, float) or (isinstance(number, float) and math.isnan(number)):
        return None
    return all(_BOUNDS[bound](number, limit) for bound, limit in wanted.items())
