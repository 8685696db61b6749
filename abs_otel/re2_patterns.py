"""RE2's options and sets. It would print its errors, which callers report themselves."""

from collections.abc import Iterable

import re2


def quiet_options() -> re2.Options:
    options = re2.Options()
    options.log_errors = False
    return options


def search_set(patterns: Iterable[str], memory: int | None = None) -> re2.Set:
    """Its `Match` gives the numbers of all that are found in a text, in one pass, or None."""
    options = quiet_options()
    if memory is not None:
        options.max_mem = memory
    compiled = re2.Set.SearchSet(options)
    for pattern in patterns:
        compiled.Add(pattern)
    compiled.Compile()
    return compiled
