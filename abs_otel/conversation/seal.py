"""Whether later traces can be assembled after earlier ones, and give what all of them together would.

Each condition stands for one way in which a stage of assembly looks from one turn to another.
"""

from msgspec import Struct

from abs_otel.conversation import clock_skew
from abs_otel.conversation.assembly import Assembly
from abs_otel.conversation.call_pairing import CHOICES, is_denial
from abs_otel.conversation.working_types import Entry, Inference
from abs_otel.dialects.common.observations import USER


class _Pairing(Struct, gc=False):
    """A run is *loose* unless it went, by its ID, to a call of its name that was waiting for it."""

    ids: set[str] = set()
    loose_ids: set[str] = set()  # of such runs, and of calls that still wait
    loose_services: set[str] = set()
    has_waiting: bool = False

    @classmethod
    def of(cls, turn: Assembly) -> "_Pairing":
        found, bound = cls(), set()
        for call in turn.calls:
            found.ids.add(call.part.id)
            if call.run is None and call.until > turn.own.last:
                found.has_waiting = True
                found.loose_ids.add(call.part.id)
            elif _is_bound(call):
                bound.add(id(call.run))
        for run in turn.runs:
            if id(run) not in bound:
                found.ids.add(run.tool.id)
                found.loose_ids.add(run.tool.id)
                found.loose_services.add(run.seen.service)
        found.ids.discard("")
        return found


def _is_bound(call: Entry) -> bool:
    if not (call.run and call.since and call.part.id):
        return False
    tool = call.run.tool
    return (tool.id, tool.name) == (call.part.id, call.part.name) and call.since <= call.run.seen.start <= call.until


class Seal(Struct, gc=False):
    """What the turns up to the end of an assembly ask of the next."""

    turn: Assembly
    pairing: _Pairing
    opening: Inference | None  # of the last trace that has one

    @classmethod
    def first(cls, turn: Assembly) -> "Seal":
        return cls(turn, _Pairing.of(turn), next(reversed(clock_skew.openings(turn.own.inferences)), None))

    @property
    def holds(self) -> bool:
        """Whether any turn can follow."""
        turn = self.turn
        return bool(turn.thread.entries) and not (turn.is_open_ended or _looks_afar(turn))

    def next(self, turn: Assembly) -> "Seal | None":
        """None if the turn, assembled after this one, is not as it would be among all."""
        before, own, thread = self.turn, turn.own, turn.thread
        if own.first <= before.index.last or _looks_afar(turn):
            return None
        if thread.changed_from < (known := len(before.thread.entries)):
            return None
        replied = next((entry.reply for entry in thread.entries[known:] if entry.part.kind != USER), None)
        if replied == before.thread.reply or any(name in before.thread.retold for name, _ in turn.inner_calls):
            return None
        openings = clock_skew.openings(own.inferences)
        if openings and self.opening and clock_skew.may_continue(self.opening, openings[0]):
            return None
        old, new = self.pairing, _Pairing.of(turn)
        if turn.index.runs and not _pair_apart(old, new, turn):
            return None
        new.ids |= old.ids
        new.loose_ids |= old.loose_ids
        new.loose_services |= old.loose_services
        new.has_waiting |= old.has_waiting
        return Seal(turn, new, openings[-1] if openings else self.opening)


def _looks_afar(turn: Assembly) -> bool:
    """Whether it has something that depends on turns at any distance."""
    return turn.own.looks_afar or any(entry.run and is_denial(entry.run) for entry in turn.unrequested)


def _pair_apart(old: _Pairing, new: _Pairing, turn: Assembly) -> bool:
    """Whether no run of one side could go to a call of the other."""
    inferences = turn.own.inferences
    if turn.runs and not (inferences and inferences[0].start <= turn.runs[0].seen.start):
        return False
    if not (old.loose_ids.isdisjoint(new.ids) and new.loose_ids.isdisjoint(old.ids)):
        return False
    if new.loose_services and (old.has_waiting or len(turn.calls) > CHOICES):
        return False
    return not old.loose_services or all(
        call.since and not call.seen.log_id and {call.seen.service} == old.loose_services for call in turn.calls
    )
