"""The keys that name a conversation's steps, whose positions shift as late records come in.

A key is made of what every record of a step shows. For a call that is its tool and the values of its arguments: its ID
is missing from many tool spans, and its span changes with whichever record came first. Steps that are alike in all
that are numbered, so a late one adds a key and takes none away.
"""

from typing import Any
from zlib import crc32

from abs_otel.names import fold


class StepKeys:
    def __init__(self, earlier: "StepKeys | None" = None) -> None:
        self._counts: dict[str, int] = earlier._counts.copy() if earlier else {}

    def of_message(self, actor: str, text: str | None) -> str:
        return self._numbered(actor, text or "")

    def of_call(self, target: str | None, arguments: Any) -> str:
        values = sorted(map(str, arguments.values())) if type(arguments) is dict else [arguments or ""]
        return self._numbered("call", fold((target or "").rpartition("-")[2]) + "\0".join(values))

    def _numbered(self, kind: str, text: str) -> str:
        key = f"{kind}-{crc32(text.encode(errors='replace')):08x}"
        count = self._counts[key] = self._counts.get(key, 0) + 1
        return key if count == 1 else f"{key}-{count}"
