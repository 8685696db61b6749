"""A conversation assembled as its records come, at a cost that follows what is new.

All but the last turn is *sealed*. A record of the last turn has that turn assembled again, and a new trace seals it.
Anything that would change a sealed step has all assembled again.
"""

from abs_otel.conversation.assembly import Assembly
from abs_otel.conversation.seal import Seal
from abs_otel.dialects.common.observations import Observation
from abs_otel.spec.settings import MonitorSettings


class IncrementalAssembly:
    def __init__(self, observations: list[Observation], settings: MonitorSettings, history_is_steps: bool) -> None:
        self._settings, self._history_is_steps = settings, history_is_steps
        self._sealed: Seal | None = None
        self._last: Seal | None = None  # made when it is needed
        self.assembly = Assembly(observations, settings, history_is_steps)
        self.kept = 0  # the steps that the last change left as they were
        self.work = len(observations)  # the records that it read

    def add(self, observations: list[Observation]) -> bool:
        """False if all has to be assembled again, after which this object is of no use."""
        self.kept, self.work = len(self.assembly.steps), 0
        own_traces, traces = self.assembly.own.traces, self.assembly.index.traces
        own = [each for each in observations if each.trace_id in own_traces]
        later = [each for each in observations if each.trace_id not in traces]
        if len(own) + len(later) < len(observations) or (own and not self._redo_last(own)):
            return False
        return not later or self._go_on(later)

    def _go_on(self, observations: list[Observation]) -> bool:
        if (last := self._last or Seal.first(self.assembly)).holds:
            turn = self._assemble(observations, last)
            if seal := last.next(turn):
                self._sealed, self._last, self.assembly = last, seal, turn
                return True
            if self._sealed and turn.thread.changed_from < len(self._sealed.turn.thread.entries):
                return False
            turn.thread.undo()
        return self._redo_last(observations)

    def _redo_last(self, more: list[Observation]) -> bool:
        if (sealed := self._sealed) is None:
            return False
        self.assembly.thread.undo()
        self.assembly = self._assemble([*self.assembly.observations, *more], sealed)
        self._last, self.kept = sealed.next(self.assembly), len(sealed.turn.steps)
        return self._last is not None

    def _assemble(self, observations: list[Observation], after: Seal) -> Assembly:
        self.work += len(observations)
        return Assembly(observations, self._settings, self._history_is_steps, after.turn)
