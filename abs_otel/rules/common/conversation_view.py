"""A conversation while one session judges it."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property

from msgspec.structs import replace

from abs_otel.language.certainty import Certainty
from abs_otel.model import Conversation, Gap, Step, StepKind, Wait
from abs_otel.rules.common.finding import WAITS, Finding, failed, undecided
from abs_otel.rules.common.judge_question import Ask
from abs_otel.rules.common.value_sources import Sources
from abs_otel.select import CompiledSelector
from abs_otel.select.step_content import clip, quoted
from abs_otel.select.step_list import EVERY_KIND, StepList, has_failed
from abs_otel.spec.variables import as_text

JUDGED_APART = ("earlier_turns", "other_turns")
"""The kinds of gap whose steps are judged as conversations of their own."""

_EARLIER = Gap("earlier_turns", "The conversation's earlier turns are only history.", EVERY_KIND)


class ConversationView(StepList):
    """Of observed traffic. `scripted.scripted_views` overrides what differs in a scripted run."""

    def __init__(self, conversation: Conversation, ask: Ask | None = None, sources: Sources | None = None) -> None:
        super().__init__(conversation)
        self.ask = ask
        self.gaps = [gap for gap in conversation.gaps if gap.missing and not gap.target]
        if conversation.context and not any(gap.kind == _EARLIER.kind for gap in self.gaps):
            self.gaps.append(_EARLIER)
        self.exempt: frozenset[int] = frozenset()  # steps from `start` on that belong to another topic
        self.focus: int | None = None  # the one call or result that a step rule is being checked on
        self.left = False  # the user turned to another topic after the last step
        self.alignment: list[int | None] | None = None  # for each behavior its step, once some rule has needed it
        self.sources = sources or Sources()
        self.turn_digests = self.sources.turn_digests
        self.values: dict[str, dict[str, int]] = {}  # see `ObservedValues`

    @cached_property
    def has_stated_steps(self) -> bool:
        return any(step.stated for step in self.steps)

    @cached_property
    def has_partial_steps(self) -> bool:
        return any(step.partial for step in self.steps)

    @cached_property
    def history(self) -> StepList:
        """The earlier turns, which can satisfy a rule but break none."""
        return StepList(replace(self.conversation, steps=self.conversation.context))

    def benefit_of_doubt(self, finding: Finding | None) -> Finding | None:
        """A milder finding, where real users or lossy telemetry may explain what looks like the agent's fault."""
        return finding

    def missing_input(self, code: str, reason: str, *evidence: int) -> Finding:
        """The finding of a rule that has no step, or no content, to read."""
        return undecided(code, reason, *evidence)

    def cannot_show(self, selector: CompiledSelector) -> bool:
        """Some steps are seen only if the app states them."""
        return selector.stated_only and not self.has_stated_steps

    def is_supplied(self, value: str, before: int) -> bool:
        """Whether the value stood in a system prompt, the history, or an earlier step that is not the agent's."""
        return self.sources.supply(value, self.conversation, self.steps, before)

    def call_failed(self, index: int) -> bool:
        return index in self.results and has_failed(self.steps[self.results[index]])

    def applies(self, index: int) -> bool:
        """Whether the step can break a rule of the session. Any step can satisfy one."""
        return index >= self.start and index not in self.exempt

    def suspects(self, selector: CompiledSelector) -> Iterator[tuple[int, Certainty]]:
        """The steps that may break a ban on this selector."""
        if self.gated is not None:
            fit = selector.fit(self, self.gated, wanted=False)
            return iter([(self.gated, fit)] if fit and self.applies(self.gated) else [])
        fits = selector.scan(self, self.start, wanted=False)
        return (found for found in fits if found[0] not in self.exempt) if self.exempt else fits

    def wait_for(self, offences: Iterable[int], *, on_arguments: bool) -> Wait:
        """What must come before one of these steps is an offence for good."""
        waits: set[Wait] = set()
        for index in offences:
            if self.steps[index].action not in ("calls", "hands_off"):
                waits.add("ancestors")  # a message may yet turn out to be a tool's inner work
            elif self.steps[index].may_be_choice:
                waits.add("close")  # the history that tells may be the next turn's
            else:
                waits.add("settle" if self.may_change(index, on_arguments=on_arguments) else "nothing")
        return min(waits, key=WAITS.index)

    def may_be_blocked(self, index: int) -> bool:
        """Whether a late record could show that a gate had denied this call, or the call of this result."""
        step = self.steps[index]
        if step.actor == "tool":
            return step.partial
        answer = self.results.get(index)
        return bool(step.status) and (answer is None or self.steps[answer].partial)

    def hiding(self, kinds: frozenset[StepKind], start: int = 0, end: int | None = None) -> Gap | None:
        """A gap that may hold such a step, somewhere from before step `start` to before step `end`."""
        for gap in self.gaps:
            if gap.missing & kinds and gap.end >= start and (end is None or gap.start <= end):
                return gap
        return None

    def gaps_for(self, selector: CompiledSelector) -> list[Gap]:
        """Those that may hold a step which it picks."""
        if not (self.gaps or self.conversation.gaps):
            return []
        return [gap for gap in self.gaps if gap.missing & selector.kinds] + [
            gap for gap in self.conversation.gaps if gap.target and selector.may_be_handoff_to(gap.target)
        ]

    def describe(self, index: int) -> str:
        """A step in words, with its span."""
        step = self.conversation.steps[index]
        if step.action == "hands_off":
            deed = f"handed off to {clip(step.target or 'someone')}"
        elif step.action == "calls":
            deed = f"called {clip(step.target or 'a tool')}"
            deed += f" with {clip(as_text(step.arguments))}" if step.arguments else ""
        elif step.actor == "tool":
            deed = f"{clip(step.target or '')} returned {shown(step)}".lstrip()
        elif step.action == "says":
            deed = f"said {shown(step)}"
        else:
            deed = f"{clip(step.action)} {clip(step.target) if step.target else shown(step)}"
        return f"the {clip(step.actor)} {deed} ({self.where(index)})"

    def where(self, index: int) -> str:
        span = self.steps[index].span_id
        return f"span {span}" if span else f"step {index + 1}"

    def last_step(self) -> tuple[int, ...]:
        """The evidence for a failure that rests on absence."""
        return (len(self.steps) - 1,) if self.steps else ()

    def failed_by_the_end(self, reason: str) -> Finding:
        ending = f"In the last step {self.describe(len(self.steps) - 1)}." if self.steps else "There are no steps."
        return failed(f"{reason} {ending}", *self.last_step())


Check = Callable[[ConversationView], Finding]


def shown(step: Step) -> str:
    if step.content is None:
        return "an error" if step.error else "something that was not recorded" if step.partial else "nothing"
    return quoted(step.content)
