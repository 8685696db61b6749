"""Durations, moments and counts as people write them."""

import re
from datetime import UTC, datetime

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_UNIT = r"ms|s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?|w(?:eeks?)?"
_AMOUNT = re.compile(rf"(\d+(?:\.\d+)?)\s*({_UNIT})\s*")
_DATE = re.compile(r"\d{4}-?\d\d-?\d\d")


def parse_duration(text: str) -> float:
    """Seconds, from `90`, `10s` or `1h30m`."""
    text = text.strip()
    if re.fullmatch(r"\d+(\.\d+)?", text):
        return float(text)
    if not text or _AMOUNT.sub("", text):
        raise ValueError(f"{text!r} is not a duration; write one such as 500ms, 10s, 5m, 2h or 7d")
    return sum(float(amount) * _SECONDS.get(unit, _SECONDS[unit[0]]) for amount, unit in _AMOUNT.findall(text))


def parse_moment(text: str, now: float, *, is_end: bool = False) -> int:
    """Nanoseconds since the epoch, from `now`, an ISO 8601 time (UTC unless it says otherwise) or a duration ago.

    As the end of a range, a date takes in its whole day.
    """
    try:
        if text.lower() == "now" or _AMOUNT.match(text):
            return int((now - (0 if text.lower() == "now" else parse_duration(text.removesuffix(" ago")))) * 1e9)
        moment = datetime.fromisoformat(text.removesuffix(" UTC"))
    except ValueError:
        raise ValueError(f"{text!r} is not a time; write one such as 2026-12-01, 2026-12-01T09:30Z or 7d") from None
    rest_of_day = 86400 * 10**9 - 1 if is_end and _DATE.fullmatch(text) else 0
    return round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1e6) * 1000 + rest_of_day


def format_moment(nanoseconds: int) -> str:
    return datetime.fromtimestamp(nanoseconds / 1e9, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
