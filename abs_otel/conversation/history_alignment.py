"""Finds the parts of a model call's history among the entries known so far."""

from bisect import bisect_left
from collections import defaultdict

from msgspec.structs import replace

from abs_otel.conversation.working_types import NEVER, Entry, Inference, copy
from abs_otel.dialects.common.observations import ASSISTANT, CALL, RESULT, USER, Part
from abs_otel.json_text import maybe_json

_Key = tuple[int, str, str]
_FOUND = -1  # keys a call by the ID or the name that its result would give


class History:
    """A cursor that only moves forwards, since equal text is no proof of a repeat but position is."""

    def __init__(self, entries: list[Entry]) -> None:
        self.entries = entries
        self.cursor = 0
        self.number = 1  # of this history; one that extends the last keeps its number
        self.first = -1  # the position of its first entry
        self.passed = -1  # of its last entry that is not the user's
        self.unanswered: list[Entry] = []
        self.changed_from = NEVER
        self._index: dict[_Key, tuple[int, ...]] = {}  # built only when a part is not at the cursor
        self._indexed = 0
        self._shared = 0  # entries that are also those of the history that this is a fork of
        self._marks: list[tuple[Entry, int, int]] = []  # theirs, as they were

    def fork(self, entries: list[Entry]) -> "History":
        fork = copy(self)
        fork.entries, fork.unanswered, fork._index = entries, self.unanswered.copy(), self._index.copy()
        fork.changed_from, fork._shared, fork._marks = NEVER, len(entries), []
        return fork

    def undo(self) -> None:
        while self._marks:
            entry, claimed, answered = self._marks.pop()
            entry.claimed, entry.answered = claimed, answered

    def change(self, entry: Entry) -> Entry:
        """To be called on an entry whose step will be another."""
        self.changed_from = min(self.changed_from, entry.position)
        return entry

    def restart(self, parts: tuple[Part, ...], trace_id: str, latest: Entry | None, more: bool) -> None:
        """Begins a history that does not extend the last. `more` says that a user's message follows `parts`."""
        self.number += 1
        self.cursor, self.first, self.passed, self.unanswered = 0, -1, -1, []
        if latest is None or not parts:
            return
        said = [part for part in parts if part.kind != RESULT]
        if (start := self._overlap(said) if said else len(self.entries)) is not None:
            self.cursor = start
            if parts[0].kind == RESULT:
                self._resume(next((at for at, part in enumerate(parts) if part.kind != RESULT), len(parts)))
        elif parts[0].kind == USER and not more and not any(part.kind == USER for part in said[1:]):
            # A turn without history is the latest with these words, and not the first.
            if latest.part.hidden and latest.seen.trace_id == trace_id:
                self.cursor = latest.position
            elif positions := self._positions((USER, parts[0].text, "")):
                self.cursor = positions[-1]

    def _resume(self, results: int) -> None:
        """A history that opens with results has left their calls just behind it, whatever later calls share IDs."""
        entries, start = self.entries, self.cursor
        while (
            start
            and entries[start - 1].part.kind == CALL
            and entries[start - 1].reply == entries[self.cursor - 1].reply
        ):
            start -= 1
        self.unanswered = entries[max(start, self.cursor - results) : self.cursor]

    def _overlap(self, said: list[Part]) -> int | None:
        """Where the history starts, if it is a window that runs to the last known entry."""
        entries, head = self.entries, said[0]
        for start in range(max(len(entries) - len(said), 0), len(entries)):
            pairs = enumerate(range(start, len(entries)))
            if _repeats(head, entries[start].part) and all(_repeats(said[at], entries[to].part) for at, to in pairs):
                return start
        return None

    def claim(self, entry: Entry) -> None:
        if (position := entry.position) < self._shared:
            self._marks.append((entry, entry.claimed, entry.answered))
        entry.claimed = self.number
        if self.first < 0:
            self.first = position
        if position >= self.cursor:
            self.cursor = position + 1
        kind = entry.part.kind
        if kind != USER:
            self.passed = self.cursor - 1
        if kind == CALL:
            self.unanswered.append(entry)
        elif kind == USER and self.unanswered:
            self.unanswered = []

    def find(self, part: Part, following: bool, trace_id: str) -> Entry | None:
        """The entry for a message or a call. `following` says that the part before it was found."""
        entries, cursor = self.entries, self.cursor
        here = entries[cursor] if cursor < len(entries) and entries[cursor].part.kind == part.kind else None
        if part.kind == CALL:
            return self._call(part, here)
        if here and here.part.text == part.text:
            return here
        if part.text:
            positions = self._positions((part.kind, part.text, ""))
            at = bisect_left(positions, cursor)
            if at < len(positions):
                return entries[positions[at]]
            if at and part.kind == ASSISTANT and cursor:  # the text of a reply whose calls came first
                behind = entries[positions[at - 1]]
                if behind.claimed != self.number and behind.reply == entries[cursor - 1].reply:
                    return behind
        if here is None:
            return None
        if part.kind == ASSISTANT:
            return here if following else None  # apps tidy a reply before they store it
        if here.part.hidden or part.hidden:
            return here if following or part.hidden or here.seen.trace_id == trace_id or self._opens(here) else None
        # Apps send the user's words with context, and store them without.
        return here if following and (part.text in here.part.text or here.part.text in part.text) else None

    def _opens(self, entry: Entry) -> bool:
        return entry.position == 0 and len(self.entries) > 1 and self.entries[1].part.kind != USER

    def _call(self, part: Part, here: Entry | None) -> Entry | None:
        if here and here.part.id == part.id and here.part.name == part.name:
            return here
        if part.id and (found := self._unclaimed((CALL, part.name, part.id))):
            return found
        # IDs are missing from some outputs and from some histories, and some frameworks rewrite them.
        fits = here and here.part.name == part.name
        if here and fits and _alike(part, here.part):
            return here
        alike = self._unclaimed((CALL, part.name, "") if part.id else (_FOUND, part.name, ""), part)
        # Its arguments were edited, unless a call before it was taken out of the reply.
        if here and fits and not (part.id and here.part.id) and not (alike and alike.reply == here.reply):
            return here
        return alike

    def _unclaimed(self, key: _Key, like: Part | None = None) -> Entry | None:
        """The next entry with this key, or else an earlier one that this history has not yet had."""
        positions = self._positions(key)
        at = bisect_left(positions, self.cursor)
        for position in (*positions[at : at + 8], *reversed(positions[max(at - 8, 0) : at])):
            entry = self.entries[position]
            if entry.claimed != self.number and (like is None or _alike(like, entry.part)):
                return entry
        return None

    def answer(self, part: Part, inference: Inference) -> bool:
        """Gives a result to its call, if there is one."""
        entry = self._asker(part)
        if entry is None:
            return False
        if entry.position < self._shared:
            self._marks.append((entry, entry.claimed, entry.answered))
        entry.answered = self.number
        if entry.part.kind == CALL and (entry.result is None or (entry.result.hidden and not part.hidden)):
            self.change(entry).result = part
            if entry.answer is None:
                entry.answer, entry.until = inference, min(entry.until, inference.start)
        return True

    def _asker(self, result: Part) -> Entry | None:
        waiting = self.unanswered
        for at in range(len(waiting) - 1, -1, -1):
            if answers(result, waiting[at].part):
                # Of a reply's calls that it fits equally, the first.
                reply, first = waiting[at].reply, at
                while at and waiting[at - 1].reply == reply:
                    at -= 1
                    first = at if answers(result, waiting[at].part) else first
                return waiting.pop(first)
        # Some histories leave the calls out.
        positions = self._positions((_FOUND, "", result.id) if result.id else (_FOUND, result.name, ""))
        at = bisect_left(positions, self.cursor)
        ahead = self.first >= 0 or not self.cursor  # a result that opens a window answers no call inside it
        for position in (*positions[at : at + ahead], *reversed(positions[max(at - 8, 0) : at])):
            if (entry := self.entries[position]).answered != self.number:
                self.claim(entry)
                self.unanswered = [other for other in self.unanswered if other is not entry]
                return entry
        for place, entry in enumerate(waiting):
            if result.name and entry.part.name == result.name:
                return waiting.pop(place)
        for entry in self.entries[self.cursor : self.cursor + 2] if ahead else ():
            if entry.part.kind == CALL and not (entry.part.id and result.id) and answers(result, entry.part):
                self.claim(entry)
                return self.unanswered.pop()
        return self.entries[positions[at - 1]] if at and result.id else None  # the same result once more

    def learn(self, entry: Entry, part: Part) -> None:
        """Takes from a history what the entry's own span did not show."""
        known = entry.part
        if known.hidden and not part.hidden:
            entry.part = part
        elif part.kind == CALL and ((part.id and not known.id) or (part.text and not known.text)):
            entry.part = replace(known, id=known.id or part.id, text=known.text or part.text)
        else:
            return
        if self.change(entry).position < self._indexed:
            for key in set(_keys(entry)):
                positions = self._index.get(key, ())
                at = bisect_left(positions, entry.position)
                if positions[at : at + 1] != (entry.position,):
                    self._index[key] = (*positions[:at], entry.position, *positions[at:])

    def remove_last(self) -> None:
        """Only for an entry that has no text, which is never indexed."""
        self.change(self.entries.pop())
        self._indexed = min(self._indexed, len(self.entries))
        self.cursor = min(self.cursor, len(self.entries))

    def earlier(self, part: Part) -> Entry | None:
        """A call that only a later history has shown so far."""
        positions = self._positions((CALL, part.name, part.id))
        entry = self.entries[positions[-1]] if positions else None
        if entry and not entry.requested and entry.claimed != self.number and _alike(part, entry.part):
            return entry
        return None

    def in_known_order(self, parts: tuple[Part, ...]) -> tuple[Part, ...]:
        """Sorts messages whose records all bear the same time. What is new goes last, the user's at the very end."""
        used: dict[_Key, int] = defaultdict(int)

        def rank(part: Part) -> tuple[int, int]:
            key = (_FOUND, "", part.id) if part.kind in (CALL, RESULT) else (part.kind, part.text, "")
            positions, count = self._positions(key), used[part.kind, key[1], key[2]]
            used[part.kind, key[1], key[2]] += 1
            if count < len(positions):
                return positions[count], part.kind
            return len(self.entries) + (part.kind == USER), part.kind

        return tuple(sorted(parts, key=rank))

    def _positions(self, key: _Key) -> tuple[int, ...]:
        index = self._index
        for entry in self.entries[self._indexed :]:
            for its in _keys(entry):
                index[its] = (*index.get(its, ()), entry.position)
        self._indexed = len(self.entries)
        return index.get(key, ())


def _keys(entry: Entry) -> list[_Key]:
    part = entry.part
    if part.kind in (USER, ASSISTANT):
        return [(part.kind, text, "") for text in (part.text, entry.words) if text]
    found = [(_FOUND, part.name, "")] + ([(_FOUND, "", part.id)] if part.id and part.name else [])
    if part.kind == RESULT:
        return [(_FOUND, "", part.id) if part.id else (_FOUND, part.name, "")]
    return [(CALL, part.name, part.id), *found]


def answers(result: Part, call: Part) -> bool:
    if result.id and call.id:
        return result.id == call.id
    return not result.name or result.name == call.name


def _repeats(part: Part, known: Part) -> bool:
    if part.kind != CALL:
        return part.kind == known.kind and part.text == known.text
    return part.name == known.name and answers(part, known) and _alike(part, known)


def _alike(one: Part, other: Part) -> bool:
    if one.text == other.text or one.hidden or other.hidden or not (one.text and other.text):
        return True
    return bool(maybe_json(one.text) == maybe_json(other.text))
