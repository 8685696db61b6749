"""What every format shares: IDs, times, and setting one bad record aside."""

import binascii
import re
from collections.abc import Callable, Iterable
from typing import Any

from abs_otel.telemetry.records import Batch, Record

NESTING = 64
LATEST = 2**63 - 1  # the last time that fits the store's integers
_HEX = re.compile(r"(?:0x)?([0-9a-fA-F]+)")


class Unusable(ValueError):
    """Why one record is rejected. The text goes back to the sender, so it quotes none of the record."""


def collect(batch: Batch, nodes: Iterable[Any], read: Callable[[Any], Record | None]) -> None:
    """Add the record of each node to the batch, and count the nodes that have none."""
    for node in nodes:
        try:
            if (record := read(node)) is not None:
                batch.records.append(record)
        except Unusable as error:
            reject(batch, str(error))
        except (AttributeError, LookupError, TypeError, ValueError, RecursionError):
            # Catching is far cheaper than checking the type of every field first.
            reject(batch, "a record has a missing field or one of the wrong type")


def reject(batch: Batch, reason: str) -> None:
    batch.rejected += 1
    batch.problem = batch.problem or reason


def identifier(text: Any, size: int) -> str:
    """An ID of `size` bytes, from hex or base64. Empty if it is absent, all zeros or malformed."""
    if not text or not isinstance(text, str):
        return ""
    if (found := _HEX.fullmatch(text)) and len(found[1]) <= 2 * size:
        digits = found[1].lower().zfill(2 * size)  # Jaeger and Tempo leave off leading zeros
    else:
        try:
            digits = binascii.a2b_base64(text.replace("-", "+").replace("_", "/") + "==").hex()
        except ValueError:
            return ""
    return digits if len(digits) == 2 * size and digits.strip("0") else ""


NO_ID = "a span has no valid trace ID or span ID"


def required_id(text: Any, size: int) -> str:
    if found := identifier(text, size):
        return found
    raise Unusable(NO_ID)


def moment(value: Any, scale: int = 1) -> int:
    """Nanoseconds from a number or its text, held between 0 and LATEST."""
    try:
        try:
            number = int(value) * scale
        except ValueError:
            number = int(float(value)) * scale
    except (ValueError, TypeError, OverflowError):
        return 0
    return number if 0 <= number <= LATEST else 0 if number < 0 else LATEST
