"""The numbers that stand for rules in the store's tables."""

import hashlib
from functools import lru_cache

import orjson

from abs_otel.engine.counters import BLOCKED

ANY_GUARD = ("", "*")  # under which every episode with a blocked call is listed


def outcome_key(session: str, rule: str, outcome: str) -> int:
    """A guard that has blocked a call has a verdict too, so that needs a row of its own."""
    return rule_key(session, f"{rule}\0{BLOCKED}" if outcome == BLOCKED else rule)


@lru_cache(maxsize=4096)
def rule_key(session: str, rule: str) -> int:
    return int.from_bytes(hashlib.blake2b(orjson.dumps([session, rule]), digest_size=6).digest())
