"""What the other topics of a conversation do to the verdicts of a session that the user's words chose."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec import structs

from abs_otel.language.certainty import YES
from abs_otel.model import Conversation, Match
from abs_otel.rules.common.conversation_view import Check, ConversationView
from abs_otel.rules.common.finding import WAITS, Finding, undecided
from abs_otel.select import CompiledSelector


class SessionSummary(NamedTuple):
    """What one session has to know of another."""

    meanings: frozenset[str]  # of its guards
    calls: Sequence[CompiledSelector]  # the calls and hand-offs that it asks of the agent


class TopicScope:
    """One session in one conversation. Steps before the words that chose it may satisfy a rule, but break none."""

    def __init__(self, match: Match, view: ConversationView, summaries: Mapping[str, SessionSummary]) -> None:
        self._match, self._view, self._summaries = match, view, summaries
        if match.opening and any(step.actor == "user" for step in view.steps[: max(match.opening, 0)]):
            view.start = match.opening

    def judge(self, check: Check, meaning: str, judged: bool) -> Finding:
        """A `judged` rule is checked only once, since each question costs money."""
        match = self._match
        rival = next((name for name in match.rivals if meaning not in self._summaries[name].meanings), None)
        if rival and match.alone_from is None:
            return _ambiguous(rival)
        found = check(self._view)
        if found.outcome == "fail" and (match.others or match.topic_changed_at is not None or rival):
            return self._own_failure(None if judged else check, found, meaning, rival)
        if found.outcome == "pass" and self._view.start and not judged:
            return self._doubt_of_pass(check, found) or found
        return found

    def _own_failure(self, check: Check | None, found: Finding, meaning: str, rival: str | None) -> Finding:
        """A failure stands if it does without the steps that belong to another topic."""
        match, view = self._match, self._view
        end = len(view.steps) if match.topic_changed_at is None else match.topic_changed_at
        exempt: dict[int, Finding] = {}  # each step of another topic, with the finding if it was the offence
        if rival:
            exempt |= dict.fromkeys(range(match.alone_from or 0), _ambiguous(rival))
        for start, stop in (*match.pauses, (end, len(view.steps))):
            exempt |= dict.fromkeys(range(start, stop), self._changed(start, found)) if start < stop else {}
        other_work = {index: name for index, name in self._other_work(meaning) if index not in exempt}
        for index, name in other_work.items():
            reason = f'The user also asked for "{name}", which calls for this: {view.describe(index)}. {found.reason}'
            exempt[index] = undecided("ambiguous", reason, index)
        if not exempt:
            return found
        if check is None:
            own = None if exempt.keys() & found.evidence else found
        else:
            gaps = [gap for gap in view.conversation.gaps if gap.start <= end]
            narrowed = ConversationView(structs.replace(view.conversation, steps=view.steps[:end], gaps=gaps))
            narrowed.start, narrowed.exempt, narrowed.left = (view.start, frozenset(exempt), end < len(view.steps))
            narrowed.gated = view.gated
            own = None if (view.gated or 0) >= end else check(narrowed)
        if own is None or own.outcome != "fail":
            return next((exempt[index] for index in found.evidence if index in exempt), exempt[max(exempt)])
        # What is missing may be missing because the agent went on with the other request.
        if own.wait == "close" and other_work and min(other_work) <= max(own.evidence, default=end):
            return exempt[min(other_work)]
        return structs.replace(own, wait=max(own.wait, found.wait, key=WAITS.index))

    def _changed(self, index: int, found: Finding) -> Finding:
        return undecided(
            "topic_changed", f"The user changed the topic ({self._view.where(index)}). {found.reason}", index
        )

    def _other_work(self, meaning: str) -> Iterator[tuple[int, str]]:
        """The calls that only another session asks for, and that it still lacked when this one became the topic."""
        match, conversation = self._match, self._view.conversation
        history = conversation.context
        whole = ConversationView(
            Conversation("", history + conversation.steps, offered_tools=conversation.offered_tools)
        )
        shift = len(history)
        own = self._summaries[match.session].calls
        for name in dict(match.others):
            if meaning in self._summaries[name].meanings:
                continue
            requests = [shift + index if index >= 0 else 0 for other, index in match.others if other == name]
            for selector in self._summaries[name].calls:
                done = -1
                for index, fit in selector.scan(whole, requests[0], wanted=True):
                    asked = max(at for at in requests if at <= index)
                    if index - shift < self._view.start or any(a <= index - shift < b for a, b in match.pauses):
                        done = index if fit == YES and not whole.call_failed(index) else done
                    elif done < asked and not any(each.fit(whole, index, wanted=True) for each in own):
                        yield index - shift, name

    def _doubt_of_pass(self, check: Check, found: Finding) -> Finding | None:
        view, start = self._view, self._view.start
        unseen = view.hiding(frozenset(("user",)), 0, start)
        if unseen or any(step.partial and step.actor == "user" for step in view.steps[:start]):
            from_the_first = check(ConversationView(view.conversation))
            if from_the_first.outcome != "pass":
                reason = f"The user may have asked for this earlier, unrecorded. {from_the_first.reason}"
                return undecided("gap", reason, *from_the_first.evidence)
        if found.evidence and max(found.evidence) < start and any(at < start for _, at in self._match.others):
            later = check(
                ConversationView(structs.replace(view.conversation, steps=view.steps[start:], gaps=[], context=[]))
            )
            if later.outcome != "pass":
                reason = f"It held only under an earlier topic, before the user asked for this ({view.where(start)})."
                return undecided("topic_changed", reason, *found.evidence)
        return None


def _ambiguous(rival: str) -> Finding:
    return undecided("ambiguous", f'The user\'s words also fit "{rival}", which does not have this rule.')
