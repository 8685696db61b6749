"""A conversation's calls, results and gaps, indexed once for all the steps that a policy's guards are checked on."""

import pickle
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from hashlib import sha256
from operator import attrgetter
from typing import Any, NamedTuple

from msgspec.structs import replace

from abs_otel.json_text import value_at
from abs_otel.language.certainty import MAYBE, Certainty
from abs_otel.language.confirmation import is_bare_yes
from abs_otel.model import Gap, Step, StepKind
from abs_otel.policy.values import Hidden, TargetName, opened
from abs_otel.select import CompiledSelector, Targets
from abs_otel.select.step_content import text_of
from abs_otel.select.step_list import EVERY_KIND, StepList, has_failed
from abs_otel.spec import Selector, user_patterns
from abs_otel.spec.variables import as_text

Tools = tuple[str, ...]
"""Names and globs. With none, every tool is meant."""

_ERROR_KEY = re.compile(r"(?i)(is_?)?error.*|message|msg|code|status(_?code)?|details?|reason|success|ok|type|hint")
_JSON_OPENING = re.compile(r'(\[\s*)?\{\s*"')


class Reading(NamedTuple):
    """What a policy and the config say about how to read any conversation."""

    targets: Targets
    tool_errors: str | None = None


class ConversationHistory:
    """Its indexes count the earlier turns that are history only, so the conversation's first step is at `start`."""

    def __init__(
        self, among: StepList, gaps: list[Gap], reading: Reading, known: Callable[[bytes], dict[Any, Any]]
    ) -> None:
        """`known` gives what has been worked out for the turn that has this digest."""
        conversation, self._turn_digests = among.conversation, among.turn_digests
        self.is_observed = lossy = among.gated is None  # a gate is sent the chat itself, and no telemetry
        self.tokens = conversation.tokens
        self.start = start = len(conversation.context)
        if start:
            earlier = [replace(step, reply=-step.reply) for step in conversation.context]
            among = StepList(replace(conversation, steps=earlier + conversation.steps))
            gaps = [replace(g, start=g.start + start, end=g.end + start) for g in gaps if g.kind != "earlier_turns"]
        self.steps, self.results, self.reading = among.conversation.steps, among.results, reading
        self._among, self._gaps = among, [*gaps, *(_unproven_turns(among.steps) if lossy else ())]
        self._calls_to: dict[Tools, list[tuple[int, Certainty]]] = {}
        self._objects: dict[int, dict[str, list[dict[str, Any]]]] = {}
        self.lookups: dict[tuple[int, str], tuple[int, Any] | None] = {}  # guards at one step mostly make the same
        self._known, self._at_the_gate = known, dict[Any, Any]()
        self._answered: dict[int, dict[str, Any]] = {}

    @cached_property
    def calls_of_results(self) -> dict[int, int]:
        return {result: call for call, result in self.results.items()}

    @cached_property
    def replies(self) -> dict[int, list[int]]:
        replies = defaultdict(list)
        for index, step in enumerate(self.steps):
            replies[step.reply].append(index)
        return replies

    @cached_property
    def digests(self) -> list[bytes]:
        """For each step, a digest of all that an expression can see from there: everything up to its turn's end."""
        among, steps, digests = self._among, self.steps, list[bytes]()
        so_far = sha256(pickle.dumps((self.start, sorted(among.namespaces), among.conversation.offered_tools)))
        ends = [at for at, step in enumerate(steps) if at and step.actor == "user"] + [len(steps)]
        waiting = sorted(self._gaps, key=attrgetter("start"), reverse=True)
        for end in ends:
            while waiting and waiting[-1].start <= end:
                so_far.update(repr(waiting.pop()).encode())
            if (turn := (len(digests), end)) not in self._turn_digests:
                self._turn_digests[turn] = sha256(pickle.dumps(steps[turn[0] : end])).digest()
            so_far.update(self._turn_digests[turn])
            digests += [so_far.digest()[:16]] * (end - len(digests))
        return digests

    def known_at(self, index: int) -> dict[Any, Any]:
        """What has been worked out for a step's turn, also at earlier reviews."""
        return self._known(self.digests[index]) if self.is_observed else self._at_the_gate

    def hidden(self, kinds: set[StepKind], after: int, before: int) -> Hidden | None:
        """The gap that may hold such a step between two others."""
        for gap in self._gaps:
            if gap.start <= before and gap.end > after and not kinds.isdisjoint(gap.missing):
                return Hidden(gap.detail[0].lower() + gap.detail[1:].removesuffix("."))
        return None

    def where(self, index: int) -> str:
        if not self.is_observed:
            return "an earlier step"
        return f"step {index - self.start + 1}" if index >= self.start else "an earlier turn"

    def calls_to(self, tools: Tools) -> list[tuple[int, Certainty]]:
        if tools not in self._calls_to:
            selector, among = _selector(self.reading.targets, tools), self._among
            self._calls_to[tools] = [
                # A dispatcher's arguments and result are an envelope around the tool's.
                (index, max(MAYBE, selector.direct_fit(among, index, self.steps[index], wanted=False)))
                for index, _ in selector.scan(among, wanted=False)
            ]
        return self._calls_to[tools]

    def target(self, index: int) -> TargetName | Hidden:
        step = self.steps[index]
        if not step.target:
            return self._not_recorded("the name", index)
        name, fit = TargetName(step.target), self.reading.targets.fit
        name.fit = lambda written: fit(written, step.target, step.action != "hands_off", self._among.namespaces)
        return name

    def arguments(self, index: int) -> Any:
        step = self.steps[index]
        if step.partial:
            return self._not_recorded("the arguments", index)
        if not isinstance(step.arguments, dict | None):
            return Hidden(f"the arguments of {self.where(index)} are not a JSON object", "expression_error")
        rest = self._not_recorded("the arguments", index) if step.some_arguments else None
        return opened(step.arguments or {}, rest)

    def content(self, index: int) -> Any:
        return self._not_recorded("the content", index) if self.steps[index].partial else self.steps[index].content

    def is_ok(self, index: int) -> bool | Hidden:
        """Of a result."""
        known: dict[int, bool | Hidden] = self.known_at(index)
        if index not in known:
            known[index] = self._is_ok(index)
        return known[index]

    def _is_ok(self, index: int) -> bool | Hidden:
        step, pattern = self.steps[index], self.reading.tool_errors
        if step.error or (user_patterns.search(pattern, as_text(step.content)) if pattern else _is_only_an_error(step)):
            return False
        return self._not_recorded("the content", index) if step.partial else True

    def unanswered(self, index: int) -> dict[str, Any]:
        """A call as `calls()` gives it, before its result."""
        return CallRecord(index, target=self.target(index), args=self.arguments(index), ok=False)

    def answered(self, index: int) -> dict[str, Any]:
        if index not in self._answered:
            self._answered[index] = record = self.unanswered(index)
            record.update(ok=self.is_ok(self.results[index]), result=self.content(self.results[index]))
        return self._answered[index]

    def objects_with(self, index: int, key: str) -> list[dict[str, Any]]:
        """Those at any depth of a result that have the key, outermost first."""
        if index not in self._objects:
            by_key = self._objects[index] = {}
            for found in containers_in(self.steps[index].content):
                for name in found if type(found) is dict else ():
                    by_key.setdefault(name, []).append(found)
        return self._objects[index].get(key, [])

    def _not_recorded(self, what: str, index: int) -> Hidden:
        return Hidden(f"{what} of {self.where(index)} did not show in full")


class CallRecord(dict[str, Any]):
    def __init__(self, index: int, **fields: Any) -> None:
        super().__init__(fields)
        self.index = index


def _is_only_an_error(result: Step) -> bool:
    """A record with an `error` among its fields, or a count of errors, is an answer like any other."""
    if isinstance(result.content, dict):
        return has_failed(result) and all(_ERROR_KEY.fullmatch(key) for key in result.content)
    return has_failed(result) and not result.content[5:6].isalpha()


def _object_in(text: str) -> Any:
    """Tools wrap JSON in words, in a Markdown fence, or in a string of other JSON."""
    with suppress(ValueError, RecursionError):
        if opening := _JSON_OPENING.search(text):
            return value_at(text, opening.start())[0]
    return None


def containers_in(value: Any) -> Iterator[Any]:
    """The objects and lists at any depth, outermost first."""
    level = [value]
    for found in level:
        if isinstance(found, dict | list):
            yield found
            level += found.values() if isinstance(found, dict) else found
        elif type(found) is str and "{" in found:
            level.append(_object_in(found))


def _unproven_turns(steps: list[Step]) -> Iterator[Gap]:
    """Where a lost turn would leave no trace of itself, or seems to have been. It may hold what a guard looks for."""
    for index, step in enumerate(steps):
        if step.actor == "user" and step.partial and step.content is None:
            yield Gap("content_off", "With content off, a lost turn would not show.", EVERY_KIND, index, index)
    if steps and steps[0].actor == "user" and is_bare_yes(text_of(steps[0])):
        yield Gap("unseen_turn", "The conversation opens with an answer, so its start is missing.", EVERY_KIND)


def is_call(step: Step) -> bool:
    return step.action == "calls"


@lru_cache(maxsize=1024)
def _selector(targets: Targets, tools: Tools) -> CompiledSelector:
    return CompiledSelector(Selector(action="calls", target=tools or None), targets)
