"""Durations, moments and counts as people write them."""

import re
from datetime import UTC, datetime

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_AMOUNT = re.compile(r"(\d+(?:\.\d+)?)\s*(ms|[smhdw])\s*")


def parse_duration(text: str) -> float:
    """Seconds, from `90`, `10s` or `1h30m`."""
    text = text.strip()
    if re.fullmatch(r"\d+(\.\d+)?", text):
        return float(text)
    if not text or _AMOUNT.sub("", text):
        raise ValueError(f"{text!r} is not a duration; write one such as 500ms, 10s, 5m, 2h or 7d")
    return sum(float(amount) * _SECONDS[unit] for amount, unit in _AMOUNT.findall(text))


def parse_moment(text: str, now: float) -> int:
    """Nanoseconds since the epoch, from an ISO 8601 time (UTC unless it says otherwise) or a duration before `now`."""
    try:
        if _AMOUNT.match(text):
            return int((now - parse_duration(text)) * 1e9)
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(f"{text!r} is not a time; write one such as 2026-12-01, 2026-12-01T09:30Z or 7d") from None
    return round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1e6) * 1000


def format_moment(nanoseconds: int) -> str:
    return datetime.fromtimestamp(nanoseconds / 1e9, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
