"""An episode's observations in memory, within the limit on its size."""

from collections.abc import Iterable
from itertools import islice
from typing import Any

from msgspec.structs import replace

from abs_otel.dialects.common.observations import (
    USER,
    Agent,
    Fact,
    Flaw,
    ModelCall,
    Observation,
    Part,
    Repeat,
    Stated,
    ToolRun,
)
from abs_otel.engine.histories import Histories
from abs_otel.engine.state import NEVER, Identity

_MISSING = "missing_records"
# Past the limit, longer texts are cut. A call's arguments mostly fit, so a ban on them still fires.
_SHORT = 1000
_NOTHING_REPEATS = Repeat()
# What Python takes for a record and its steps, and for a character once it is also parsed and searchable.
_RECORD_BYTES, _CHARACTER_BYTES = 1500, 4


class Observed(dict[Identity, Observation]):
    """Its methods return observations in the form in which they are stored, for `restore`."""

    def __init__(self) -> None:
        self.fresh: list[Observation] = []  # those that `progress` has not had
        self.progress: Any = None  # see `episode_review.py`
        self.as_stored: list[Observation] | None = None  # all that it has returned, if its archive keeps that
        self._histories = Histories()
        self.tools = self._histories.tools  # those that were called; None is a hand-off that a span shows
        self.has_stated_steps = False
        self.telling = 0  # how many have facts
        self._size = 0
        self._limit, self._was_cut = NEVER, False

    @property
    def size(self) -> int:
        """In characters. What histories repeat counts once."""
        return self._size + self._histories.size

    @property
    def memory(self) -> int:
        """An estimate in bytes, with all that is derived from it."""
        return len(self) * _RECORD_BYTES + self.size * _CHARACTER_BYTES + self._histories.references * 8

    def remember(self, observations: Iterable[Observation], limit: float = NEVER) -> list[Observation]:
        """Returns the new ones. Of two versions of a span the fuller stays, in any order."""
        self._limit, new = limit, []
        for seen in observations:
            identity = seen.trace_id, seen.span_id, seen.log_id
            if (old := self.get(identity)) is not None:
                if (seen.end, _count_facts(seen)) <= (old.end, _count_facts(old)):
                    continue
                self.progress = None
            kept, stored = self._pack(seen) if seen.facts else (seen, seen)
            self[identity] = kept
            self.telling += old is None and bool(seen.facts)
            new.append(stored)
            if self.progress:
                self.fresh.append(kept)
        return new

    def restore(self, stored: Iterable[Observation]) -> None:
        for seen in stored:
            facts = seen.facts
            repeat = facts[-1] if facts and type(facts[-1]) is Repeat else None
            seen.facts = facts[:-1] if repeat else facts
            if facts and type(facts[0]) is ModelCall:
                self._histories.unpack(facts[0], repeat or _NOTHING_REPEATS)
            elif facts:
                self._note(facts)
            identity = seen.trace_id, seen.span_id, seen.log_id
            if (old := self.get(identity)) is None or (seen.end, _count_facts(seen)) > (old.end, _count_facts(old)):
                self[identity] = seen
                self.telling += old is None and bool(facts)

    def first_words(self) -> list[str]:
        """The user's first few messages, by which sessions are chosen."""
        calls = (fact for seen in self.values() for fact in seen.facts if type(fact) is ModelCall)
        said = (part.text[:_SHORT] for call in islice(calls, 20) for part in call.input or () if part.kind == USER)
        return list(dict.fromkeys(said))[:3]

    def mark_missing(self) -> list[Observation]:
        """Gives it the gap of a source that lacks records which may be its own."""
        if any(log_id == _MISSING for _, _, log_id in self):
            return []
        if (like := next((each for each in self.values() if each.facts), None)) is None:
            return []
        # It takes a record's place and time, so that no step moves.
        gap = Observation(like.trace_id, "", "", like.start, like.start, log_id=_MISSING, facts=(Flaw(_MISSING),))
        return self.remember([gap])

    def _pack(self, seen: Observation) -> tuple[Observation, Observation]:
        fact, *others = seen.facts
        self._was_cut = False
        if type(fact) is ModelCall:
            if self.size > self._limit and not self._histories.has_setup(fact):
                fact = replace(fact, system=tuple(self._text(text) or text[:_SHORT] for text in fact.system))
            whole, new, repeat = self._histories.pack(fact, self._part)
            others += [Flaw("limit")] * self._was_cut
            return replace(seen, facts=(whole, *others)), replace(seen, facts=(new, *others, repeat))
        if (size := _size_of(fact)) > _SHORT and self.size + size > self._limit:
            seen = replace(seen, facts=(self._cut(fact), *others, *[Flaw("limit")] * self._was_cut))
        self._note(seen.facts)
        return seen, seen

    def _note(self, facts: tuple[Fact, ...]) -> None:
        """Those of a record that is no model call."""
        for fact in facts:
            self._size += _size_of(fact)
            if type(fact) is ToolRun:
                self.tools.add(None if fact.handoff or fact.target is not None else fact.name)
            elif type(fact) is Agent:
                self.tools.update(part.name for part in fact.output if part.name)
            elif type(fact) is Stated:
                self.has_stated_steps = True

    def _cut(self, fact: Fact) -> Fact:
        if type(fact) is ToolRun:
            return replace(fact, arguments=self._text(fact.arguments), result=self._text(fact.result))
        if type(fact) is Stated:
            return replace(fact, arguments=self._text(fact.arguments), content=self._text(fact.content))
        if type(fact) is Agent:
            return replace(fact, words=self._text(fact.words) or "", output=tuple(map(self._part, fact.output)))
        return fact

    def _part(self, part: Part) -> Part:
        if len(part.text) <= _SHORT or self._text(part.text):
            return part
        return replace(part, text=part.text[:_SHORT], hidden="limit")

    def _text(self, text: str | None) -> str | None:
        """None if it does not fit."""
        if text is None or len(text) <= _SHORT or self.size + len(text) <= self._limit:
            return text
        self._was_cut = True
        return None


def _count_facts(seen: Observation) -> int:
    return sum(type(fact) is not Flaw or fact.kind != "limit" for fact in seen.facts)


def _size_of(fact: Fact) -> int:
    if type(fact) is ToolRun:
        return len(fact.arguments or "") + len(fact.result or "")
    if type(fact) is Stated:
        return len(fact.arguments or "") + len(fact.content or "")
    return len(fact.words) + sum(len(part.text) for part in fact.output) if type(fact) is Agent else 0
