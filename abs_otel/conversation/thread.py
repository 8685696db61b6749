"""Lays model calls end to end: what each one's history adds to the known entries, and then its reply."""

from abs_otel.conversation.gap_placement import CALLS, EVERYTHING, NOTHING, REPLIES, TEXTS, USERS
from abs_otel.conversation.handoffs import Handoffs
from abs_otel.conversation.history_alignment import History, answers
from abs_otel.conversation.shared_ids import Openings
from abs_otel.conversation.working_types import Entry, Inference, TimedGap, copy
from abs_otel.dialects.common.observations import ASSISTANT, CALL, RESULT, USER, Part

_QUOTED_LENGTH = 12  # shorter messages recur by chance


class Thread:
    """The conversation itself, or the inner work of one tool (its `owner`)."""

    def __init__(self, handoffs: Handoffs, owner: int = 0) -> None:
        self.entries: list[Entry] = []
        self.gaps: list[TimedGap] = []
        self.earlier_turns = 0  # entries that the first history shows before its own turn
        self.prompts: list[str] = []  # "user" messages that a framework wrote
        self.unlinked: list[Inference] = []  # first calls of traces whose history does not reach back to the last
        self.elsewhere: frozenset[tuple[str, str]] = frozenset()  # names and IDs of other threads' calls
        self.retold: frozenset[str] = frozenset()  # the names that were looked for there
        self.openings = Openings()
        self.reply = 0  # the number of the latest
        self._handoffs = handoffs
        self._owner = owner
        self._history = History(self.entries)
        self._input: tuple[Part, ...] = ()  # the last history
        self._previous: Inference | None = None
        self._traces: set[str] = set()
        self._user: Entry | None = None  # the latest
        self._asked: Inference | None = None  # the call that showed it
        self._handed_off = False  # since then
        self._unseen: list[TimedGap] = []  # replies that a later history may yet show

    def fork(self) -> "Thread":
        """One that goes on from here. This one is as it was once that has called `undo`, but see `changed_from`."""
        fork = copy(self)
        fork.entries, fork.gaps, fork.prompts = self.entries.copy(), self.gaps.copy(), self.prompts.copy()
        fork.unlinked, fork._traces, fork._unseen = self.unlinked.copy(), self._traces.copy(), self._unseen.copy()
        fork._history = self._history.fork(fork.entries)
        return fork

    def undo(self) -> None:
        self._history.undo()

    @property
    def changed_from(self) -> int:
        """The position of the first entry that has changed since the fork. That cannot be undone."""
        return self._history.changed_from

    def add(self, inference: Inference) -> None:
        call, trace_id = inference.call, inference.seen.trace_id
        opens = trace_id not in self._traces
        user, known = self._user, len(self.entries)
        if call.input:
            self._align(call.input, inference)
        if opens:
            self._traces.add(trace_id)
            self.openings = self.openings.after(inference, self._previous)
            if not (call.input and 0 <= self._history.first < known and self._history.passed >= 0):
                self.unlinked.append(inference)
        if call.input is None or call.input_gap:
            self._unseen_input(inference, opens and self._user is user, known)
        if call.output is None or call.output_gap:
            kind = call.output_gap or call.input_gap or "content_off"
            self._unseen.append(TimedGap(kind, REPLIES, inference.start, inference.end, len(self.entries), inference))
        if call.output:
            self._add_reply(call.output, inference)
        else:
            self.reply += 1
        self._previous = inference

    def finish(self) -> list[TimedGap]:
        return self.gaps + self._unseen

    def _unseen_input(self, inference: Inference, new_turn: bool, known: int) -> None:
        call, entries = inference.call, self.entries
        kind = call.input_gap or "content_off"
        if call.input_gap:
            # A cut history that was already telling of unknown replies had more to tell.
            lost = any(entry.part.kind != USER for entry in entries[known:])
            self.gaps.append(TimedGap(kind, EVERYTHING if lost else NOTHING, inference.start, inference.start))
        # Some frameworks begin a new trace for the agent that takes over.
        if new_turn and not (entries and entries[-1].target is not None):
            words = inference.place.words
            self._append(Part(USER, words) if words else Part(USER, "", hidden=kind), inference)

    def _align(self, parts: tuple[Part, ...], inference: Inference) -> None:
        history, trace_id = self._history, inference.seen.trace_id
        if inference.call.piece:
            parts = history.in_known_order(parts)
        final = parts[-1] if parts[-1].kind == USER and not inference.call.input_gap else None
        stop = len(parts) - (final is not None)
        begin = len(self._input)
        if not (0 < begin <= stop and parts[:begin] == self._input):
            begin = 0
            history.restart(parts[:stop], trace_id, self._user, final is not None)
        self._input = parts
        tail: list[Part] = []
        for part in parts[begin:stop]:
            if part.kind == RESULT:
                unknown = tail and any(call.kind == CALL and answers(part, call) for call in tail[-64:])
                if unknown or not history.answer(part, inference):
                    tail.append(part)
                    continue
            elif entry := history.find(part, history.first >= 0 and not tail, trace_id):
                if entry.part.hidden and not entry.part.text and entry is self.entries[-1] and entry.part.kind == USER:
                    tail.append(part)  # a bare stand-in, which may be any of the turns that follow
                    continue
                history.claim(entry)
                if entry.part is not part and (entry.part.hidden or part.kind == CALL):
                    history.learn(entry, part)
                    if entry.target == "" and (target := self._handoffs.target(part.name, entry.part.text)) != "":
                        history.change(entry).target = target
            else:
                tail.append(part)
                continue
            if tail:
                self._pass_over(tail, inference)
                tail = []
        if tail or final:
            self._extend(tail, final, inference)
        unseen = self._unseen
        while unseen and not inference.call.input_gap and history.first < unseen[-1].position <= history.passed:
            unseen.pop()

    def _pass_over(self, parts: list[Part], inference: Inference) -> None:
        """Unknown parts before a known one are summaries, examples or notes, and have no place among the steps."""
        self.prompts += [part.text for part in parts if part.kind != CALL and part.text]
        if any(part.kind == CALL and not self._is_elsewhere(part) for part in parts):
            self.gaps.append(TimedGap("unplaced_call", CALLS, 0, inference.start))

    def _is_elsewhere(self, call: Part) -> bool:
        if call.name not in self.retold:
            self.retold |= {call.name}
        return bool(self._owner) or (call.name, call.id) in self.elsewhere or (call.name, "") in self.elsewhere

    def _extend(self, tail: list[Part], final: Part | None, inference: Inference) -> None:
        history, entries = self._history, self.entries
        if self._user and self._user.part.hidden:
            self._drop_stand_ins([*tail, final] if final else tail, inference)
        fresh = not entries
        if tail and not fresh and history.first < 0:
            tail = self._unanchored(tail, final, inference)
        away: list[Part] = []
        # These are the calls of the last reply, however the history lays them out.
        last = self._previous
        one_reply = last and last.call.text_only and all(part.kind >= CALL for part in tail)
        for at, part in enumerate(tail):
            if part.kind == USER:
                if self._is_made(part, inference, at > 0 and tail[at - 1].kind == RESULT):
                    self.prompts.append(part.text)
                    continue
            elif part.kind == CALL:
                if self._is_elsewhere(part):
                    away.append(part)
                    continue
            elif part.kind == RESULT and (
                any(answers(part, call) for call in away[-16:]) or history.answer(part, inference) or self._owner
            ):
                continue
            if not (one_reply and part.kind == CALL) and (
                not at or part.kind != CALL or tail[at - 1].kind not in (ASSISTANT, CALL)
            ):
                self.reply += 1
            history.claim(self._append(part, inference))
        if final:
            if self._user and self._is_resent(final, self._user, inference):
                history.claim(self._user)
                history.learn(self._user, final)
            elif self._is_made(final, inference, len(self._input) > 1 and self._input[-2].kind == RESULT):
                self.prompts.append(final.text)
            else:
                history.claim(self._append(final, inference))
        if fresh and self._user:
            turn = self._user.position
            while turn and entries[turn - 1].part.kind == USER:
                turn -= 1
            self.earlier_turns = turn if turn and any(entry.part.kind == USER for entry in entries[:turn]) else 0

    def _drop_stand_ins(self, parts: list[Part], inference: Inference) -> None:
        """Lets the user's messages in a history replace those that stood in for turns without content."""
        history, entries = self._history, self.entries
        count = sum(part.kind == USER for part in parts)
        linked = count > 1 or history.first >= 0
        while count and len(entries) > history.cursor:
            last = entries[-1]
            if last.part.kind != USER or last.part.text or last.claimed:
                break
            if not (linked or last.seen.trace_id == inference.seen.trace_id):
                break
            history.remove_last()
            count -= 1
            self._user = next((entry for entry in reversed(entries) if entry.part.kind == USER), None)

    def _unanchored(self, tail: list[Part], final: Part | None, inference: Inference) -> list[Part]:
        """The steps in a history that shares nothing with the known ones."""
        users = [at for at, part in enumerate(tail) if part.kind == USER]
        if inference.call.compacted:
            begin = len(tail) if final or not users else users[-1]
        else:
            # A summary stands before the first message of the user's that has a reply.
            replied = (at for at in users if at + 1 < len(tail) and tail[at + 1].kind != USER)
            begin = min(next(replied, len(tail)), next((at for at, p in enumerate(tail) if p.kind >= CALL), len(tail)))
        if begin:
            self.prompts += [part.text for part in tail[:begin] if part.text]
            self.gaps.append(
                TimedGap("shortened_history", USERS if users else NOTHING, inference.opened, inference.start)
            )
        return tail[begin:]

    def _is_resent(self, part: Part, user: Entry, inference: Inference) -> bool:
        """Whether a history's last message is the latest known one: a retry, or another agent's view of it."""
        history, last = self._history, self.entries[-1]
        same_trace = user.seen.trace_id == inference.seen.trace_id
        if part.text != user.part.text and part.text != user.words:
            if user.part.hidden and not user.claimed:
                return same_trace
            own = user.words or user.part.text
            return same_trace and len(own) >= _QUOTED_LENGTH and history.cursor <= user.position and own in part.text
        if history.passed > user.position or (user.claimed == history.number):
            return False
        if last is user:
            return same_trace or not part.hidden
        if history.passed >= 0:  # a window of history may look the same as the last
            before = self._input[-2]
            return same_trace or not (before.kind == last.part.kind == ASSISTANT and before.text == last.part.text)
        if last.target is not None:
            return True
        if not same_trace:
            return False
        previous, asked = self._previous, self._asked
        if asked and asked.place.turn is not None and asked.place.turn is inference.place.turn:
            return True
        finished = last.part.kind == ASSISTANT and not self._handed_off
        return not (finished and previous and previous.call.system == inference.call.system)

    def _is_made(self, part: Part, inference: Inference, after_result: bool) -> bool:
        """Whether a new "user" message in the middle of a turn is the framework's."""
        user, asked = self._user, self._asked
        if user is None or asked is None or asked is inference or user.seen.trace_id != inference.seen.trace_id:
            return False
        place = inference.place
        if place.turn is not None and asked.place.turn is place.turn and place.words == (user.words or user.part.text):
            return True
        last = self.entries[-1]
        if last.part.kind == ASSISTANT:  # another agent's reply, passed on
            return last.requested and len(last.part.text) >= _QUOTED_LENGTH and part.text == last.part.text
        return last.requested and last.target is not None and not after_result

    def _append(self, part: Part, inference: Inference) -> Entry:
        """An entry that an input shows."""
        entries = self.entries
        order = max(inference.opened, entries[-1].order) if entries else inference.opened
        if self._previous and part.kind == USER and self._previous.seen.trace_id == inference.seen.trace_id:
            order = max(order, inference.start)
        entry = Entry(part, inference.seen, inference.place.top, order, self.reply, len(entries), self._owner)
        entries.append(entry)
        if part.kind == USER:
            words = inference.place.words
            if words and words != part.text and words in part.text and part is self._input[-1]:
                entry.words = words
                self.prompts.append(part.text)
            self._user, self._asked, self._handed_off = entry, inference, False
        elif part.kind != ASSISTANT:
            entry.until = inference.start
            self._describe(entry)
        return entry

    def _describe(self, entry: Entry) -> None:
        part = entry.part
        if part.name:
            entry.target = self._handoffs.target(part.name, part.text if part.kind == CALL else None)
            self._handed_off = self._handed_off or entry.target is not None

    def _awaiting(self, call: Part, before: int) -> Entry | None:
        """The request for approval, where this is the provider's run of that call."""
        for entry in self.entries[max(before - 8, 0) : before]:
            if call.id and entry.result is None and (entry.part.id, entry.part.text) == (call.id, call.text):
                return entry
        return None

    def _add_reply(self, output: tuple[Part, ...], inference: Inference) -> None:
        entries, seen, top = self.entries, inference.seen, inference.place.top
        self.reply += 1
        begin = len(entries)
        order = max(inference.end, entries[-1].order) if entries else inference.end
        call, broken = inference.call, self.unlinked[-1:] if len(self.unlinked) > 1 else []
        linked = bool(call.input) and not call.input_gap and all(each.seen.trace_id != seen.trace_id for each in broken)
        approved, ran = None, len(output) > 1 and any(part.kind == RESULT for part in output)
        for part in output:
            if part.kind == RESULT:  # a tool that the provider ran, or an agent's whole run
                askers = (e for e in entries[begin:] if e.part.kind == CALL and e.result is None)
                if asker := next((entry for entry in askers if answers(part, entry.part)), None):
                    asker.result, asker.answer = part, inference
                elif approved:
                    self._history.change(approved)
                    approved.result, approved.answer, approved = part, inference, None
                elif not self._history.answer(part, inference):  # a paused turn has the call in the reply before
                    self.gaps.append(TimedGap("orphan_result", CALLS, inference.start, inference.end))
                self.reply += 1
                continue
            if part.kind == USER:
                continue
            if part.kind == CALL and ran and (approved := self._awaiting(part, begin)):
                continue
            if inference.whole_run and part.kind == ASSISTANT:
                self.reply += 1
            if part.kind == CALL and self._history.number > 2 and part.id and (shown := self._history.earlier(part)):
                self._history.change(shown).requested = True
                continue
            entry = Entry(part, seen, top, order, self.reply, len(entries), self._owner, True, inference.start)
            entry.after_history = linked
            entries.append(entry)
            if part.kind == CALL:
                self._describe(entry)
                blind = self._user is not None and self._user.part.hidden == "content_off"
                if blind and entry.position == begin and not inference.call.output_gap:
                    self.gaps.append(TimedGap("content_off", TEXTS, inference.start, inference.start))
