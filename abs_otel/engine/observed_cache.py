"""The open episodes that stay in memory, so that a new turn need not load and assemble those before it."""

from collections import OrderedDict
from collections.abc import Collection

from abs_otel.engine.observed import Observed
from abs_otel.engine.state import Episode

CACHE_SIZE = 256 << 20


class ObservedCache:
    def __init__(self, size: int = CACHE_SIZE) -> None:
        self.size, self._used = size, 0
        self._entries: OrderedDict[int, Observed] = OrderedDict()
        self._memory: dict[int, int] = {}

    def get(self, key: int) -> Observed | None:
        if (observed := self._entries.get(key)) is not None:
            self._entries.move_to_end(key)
        return observed

    def put(self, key: int, observed: Observed) -> Observed:
        self._entries[key] = observed
        return observed

    def drop(self, key: int) -> None:
        self._entries.pop(key, None)
        self._used -= self._memory.pop(key, 0)

    def clear(self) -> None:
        self._entries.clear()
        self._memory.clear()
        self._used = 0

    def trim(self, saved: Collection[Episode]) -> None:
        """Only once episodes are saved: until then the engine holds on to what it was given."""
        for episode in saved:
            if episode.closed or (episode.has_transcript and episode.judged_with):
                self.drop(episode.key)
            elif (observed := self._entries.get(episode.key)) is not None:
                self._used += (memory := observed.memory) - self._memory.get(episode.key, 0)
                self._memory[episode.key] = memory
        while self._used > self.size and len(self._entries) > 1:
            self.drop(next(iter(self._entries)))
