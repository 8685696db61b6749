"""Whether one conversation ID stands for several users: the histories under it do not continue each other."""

import re

from msgspec import Struct
from msgspec.structs import replace

from abs_otel.conversation.working_types import Inference
from abs_otel.dialects.common.observations import USER

_CONSTANT = re.compile(
    r"(?:default|test|main|global|shared|anonymous|guest)(?:[ _.-]?(?:session|conversation|thread|chat|user|id))*"
    r"|session|conversation|thread|chat|0+",
    re.IGNORECASE,
)
_MOST_OVERLAPS = 2  # a user may write again before the answer has come


class Openings(Struct, frozen=True, gc=False):
    """What the first model calls of a conversation's traces have shown."""

    first: Inference | None = None
    carries_on: bool = False  # one was given earlier turns, so this app repeats its history
    restarts: int = 0  # times that the first agent was given no earlier turn, and other words
    overlaps: int = 0  # those of them that began while another turn was under way

    def after(self, opening: Inference, previous: Inference | None) -> "Openings":
        call, parts = opening.call, opening.call.input
        if not parts or parts[-1].kind != USER or parts[-1].hidden or call.previous_id or call.input_gap:
            return self
        asked = next(at for at, part in enumerate(parts) if part.kind == USER)
        is_fresh = all(part.kind == USER for part in parts[asked : asked + 8])
        if self.first is None:
            return Openings(opening, not is_fresh)
        if not is_fresh:
            return self if self.carries_on else replace(self, carries_on=True)
        first = self.first.call
        is_same_agent = (call.agent, call.tools) == (first.agent, first.tools) and (
            call.tools or call.system == first.system
        )
        # A window on a longer history starts within a turn, and not with the app's greeting.
        is_window = parts[:asked] != (first.input or ())[:asked]
        if call.compacted or is_window or not is_same_agent or parts == first.input:
            return self
        overlaps = previous is not None and opening.opened < previous.end
        return replace(self, restarts=self.restarts + 1, overlaps=self.overlaps + overlaps)

    def are_shared(self, id: str) -> bool:
        return bool(self.restarts and (self.carries_on or self.overlaps > _MOST_OVERLAPS or _CONSTANT.fullmatch(id)))
