"""How the names of tools, agents and arguments compare."""

from functools import lru_cache

_SEPARATORS = str.maketrans("", "", " _-")


@lru_cache(maxsize=4096)
def fold(name: str) -> str:
    """The name without case, spaces, `_` or `-`, so that `refunds_agent` is `Refunds Agent`."""
    return name.translate(_SEPARATORS).casefold()
