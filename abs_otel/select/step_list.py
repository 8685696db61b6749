"""The steps that a selector chooses among, with what else bears on the choice."""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property, lru_cache
from typing import Any

from msgspec.structs import replace

from abs_otel.language.certainty import MAYBE
from abs_otel.model import Conversation, Step, StepKind
from abs_otel.names import fold, name_parts
from abs_otel.select.decorated_names import possible_names
from abs_otel.select.dispatched_calls import Reading, dispatched_calls, dispatches

EVERY_KIND: frozenset[StepKind] = frozenset(("user", "assistant", "call", "result"))
Names = tuple[str | None, str]  # a step's `target` and `tool`


class StepList:
    verbs_from_behaviors = False  # true where a step's verb is as a session writes it, and not as a span stated it

    def __init__(self, conversation: Conversation) -> None:
        self.conversation = conversation
        # A blocked call did not happen, so no selector picks it, and it neither uses nor supplies a value.
        self.steps = [_emptied(step) if step.status == "blocked" else step for step in conversation.steps]
        self.gated: int | None = None  # the one call that a gate is deciding on
        self.labels: dict[int, set[str]] = {}  # the verbs of the behaviors that each step is known to be
        self.histories: dict[object, Any] = {}  # see `policy.PolicyScope`
        self.turn_digests: dict[tuple[int, int], bytes] = {}  # by the turn's first step and its end
        self.start = 0  # a session applies from this step on
        self._by_target: dict[int, tuple[frozenset[Names], dict[Names, list[int]]]] = {}

    def skip_readings(self) -> None:
        """For a caller that knows every name to be `is_plain`, which spares a pass over the steps."""
        self.readings, self.namespaces = {}, frozenset()

    def may_change(self, index: int, *, on_arguments: bool) -> bool:
        """Whether a later record about a call could take away what a selector saw in it."""
        step = self.steps[index]
        if step.may_be_choice:
            return True
        if step.status != "requested" and not step.awaits_tool_span:
            return False
        # A reviewer may edit the arguments, and frameworks ignore all but one of a reply's hand-offs.
        return on_arguments or (step.action == "hands_off" and self._handoffs_by_reply[step.reply] > 1)

    def by_target(self, start: int) -> tuple[frozenset[Names], dict[Names, list[int]]]:
        """The steps from `start` on that may be calls or hand-offs, by their names, and the set of those."""
        if start not in self._by_target:
            found: dict[Names, list[int]] = {}
            for index, step in enumerate(self.steps[start:], start):
                if step.stated or step.action not in ("says", "responds"):
                    found.setdefault((step.target, step.tool), []).append(index)
            self._by_target[start] = frozenset(found), found
        return self._by_target[start]

    @cached_property
    def results(self) -> dict[int, int]:
        """For each call that was answered, its result. Steps with no keys pair up in order."""
        waiting: dict[str | None, list[int]] = {}
        results = {}
        for index, step in enumerate(self.steps):
            if step.action == "calls":
                waiting.setdefault(step.target, []).append(index)
            elif step.actor == "tool" and (calls := waiting.get(step.target)):
                own = next((at for at, call in enumerate(calls) if self.steps[call].key in (step.call, "")), 0)
                results[calls.pop(own)] = index
            elif step.actor == "user" and not step.key:
                waiting.clear()  # an earlier turn's call that got no result must not take a later one's
        return results

    @cached_property
    def readings(self) -> dict[int, list[list[Reading]]]:
        """For the steps that may be another tool's than they say: each call that they hold, in all of its readings."""
        found: dict[int, list[list[Reading]]] = {}
        asked: dict[tuple[str | None, str], list[Reading]] = {}
        names = {step.target for step in self.steps}
        names.update([step.tool for step in self.steps if step.tool], self.conversation.offered_tools)
        doubtful = _doubtful(frozenset(names))
        for index, step in enumerate(self.steps) if doubtful else ():
            if step.target not in doubtful and step.tool not in doubtful:
                continue
            if step.action == "calls":
                inner = asked[step.target, step.key] = dispatched_calls(step)
            elif step.actor == "tool":
                inner = [(replace(step, target=c.target), sure) for c, sure in asked.get((step.target, step.call), ())]
            else:
                continue
            calls = [[(each, sure), *(self._undecorated(each) if sure > MAYBE else ())] for each, sure in inner]
            if own := self._undecorated(step):
                calls.append(own)
            if calls:
                found[index] = calls
        return found

    def _undecorated(self, step: Step) -> list[Reading]:
        names = possible_names(step.target or "", self.namespaces)
        # Two names that a model was offered side by side are two tools.
        if names and step.target in (offered := self.conversation.offered_tools):
            names = tuple(name for name in names if fold(name) not in map(fold, offered))
        return [(replace(step, target=name, tool=""), MAYBE) for name in names]

    @cached_property
    def _handoffs_by_reply(self) -> Counter[int]:
        return Counter(step.reply for step in self.steps if step.action == "hands_off" and step.reply)

    @cached_property
    def namespaces(self) -> frozenset[str]:
        """Those that the names of the conversation's tools show for certain, folded."""
        shown = {step.target if step.action == "calls" else step.tool for step in self.steps}
        return _namespaces(frozenset(shown.union(self.conversation.offered_tools)))


def _emptied(step: Step) -> Step:
    return replace(step, content=None, arguments=None, partial=False)


def has_failed(step: Step) -> bool:
    """Many tools report an error in their result, and leave the span's status alone."""
    if step.actor != "tool":
        return False
    content = step.content
    if isinstance(content, dict):
        return step.error or bool(content.get("error"))
    return step.error or (isinstance(content, str) and content[:5].lower() == "error")


@lru_cache(maxsize=4096)
def is_plain(name: str | None) -> bool:
    """Whether it has no namespace and no second reading, as long as no other name has."""
    return not (has_namespaces((name,)) or _doubtful(frozenset([name])))


def has_namespaces(names: Iterable[str | None]) -> bool:
    return bool(_namespaces(frozenset(names)))


# Conversations have the same few tools, and most tools' names can be read in only one way.
@lru_cache(maxsize=1024)
def _namespaces(tools: frozenset[str | None]) -> frozenset[str]:
    return frozenset(fold(part) for tool in tools if tool for part in name_parts(tool)[:-1])


@lru_cache(maxsize=1024)
def _doubtful(names: frozenset[str | None]) -> frozenset[str]:
    namespaces = _namespaces(names)
    return frozenset(name for name in names if name and (dispatches(name) or possible_names(name, namespaces)))
