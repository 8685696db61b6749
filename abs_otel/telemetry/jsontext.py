"""JSON as senders write it."""

import json
import re
from typing import Any

import orjson

# Escaped backslashes and whole pairs are matched too, so that only a half pair reaches the group.
_HALF_PAIR = re.compile(r"\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})", re.IGNORECASE)


def loads(data: bytes | str) -> Any:
    """Parse JSON, or raise ValueError. Text cut inside a character, and a bare NaN, do not cost the document."""
    try:
        return orjson.loads(data)
    except orjson.JSONDecodeError:
        text = data if isinstance(data, str) else data.decode("utf-8-sig", "replace")
    try:
        return json.loads(_HALF_PAIR.sub(lambda found: "\ufffd" if found[1] else found[0], text), strict=False)
    except RecursionError:
        raise ValueError("nested too deeply") from None
