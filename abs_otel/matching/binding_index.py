"""Sessions that the config binds with `applies_to`, indexed so that a conversation meets only those it may fit."""

from collections.abc import Mapping
from functools import lru_cache

import re2
from msgspec.structs import replace

from abs_otel.errors import InputError
from abs_otel.language.certainty import YES
from abs_otel.model import Conversation, Step
from abs_otel.names import fold
from abs_otel.re2_patterns import search_set
from abs_otel.select import CompiledSelector, StepList, Targets
from abs_otel.spec.settings import AppliesTo
from abs_otel.spec.variables import as_text

_PATTERN_MEMORY = 64 << 20
_LONG_MESSAGE = 2000

_Fact = tuple[str, ...]
"""One thing that a binding asks of a conversation, such as `("service", "shop")`."""
Facts = set[_Fact]


class BindingIndex:
    """Every key but `user_says` is a fact. A session holds when the conversation has all of its facts."""

    def __init__(self, bound: Mapping[str, AppliesTo], targets: Targets) -> None:
        self._needs = {name: _needs(name, binding) for name, binding in bound.items()}
        self._selectors = {name: CompiledSelector(each.step, targets) for name, each in bound.items() if each.step}
        self._selectors_for = lru_cache(maxsize=4096)(self._possible_selectors)
        self._has_facts = any(self._needs.values())
        self.why = {name: _why(binding) for name, binding in bound.items()}

        patterns = {name: binding.user_says for name, binding in bound.items() if binding.user_says}
        self.worded = list(patterns)
        self._patterns = _compile(patterns) if patterns else None
        self._remembered = lru_cache(maxsize=16384)(self._search)  # each turn matches the earlier messages again
        self._by_fact: dict[_Fact, list[str]] = {}
        for name, needs in self._needs.items():
            if name not in patterns:
                self._by_fact.setdefault(needs[0], []).append(name)

    def facts(self, conversation: Conversation) -> tuple[Facts, dict[str, int]]:
        """With them, for each session whose `step` rests on a call that may yet change, that call."""
        if not self._has_facts:
            return set(), {}
        facts: Facts = {("service", fold(service)) for service in conversation.services}
        facts.update(("agent", fold(agent)) for agent in conversation.agents)
        for key, values in conversation.attributes.items():
            facts.update(("attribute", key, value) for value in values)
        among, earlier = StepList(conversation), len(conversation.context)
        if earlier and self._selectors:
            among = StepList(replace(conversation, steps=conversation.context + conversation.steps))
        requested: dict[str, int] = {}
        for index, step in enumerate(among.steps) if self._selectors else ():
            for name in self._selectors_for(step.actor, step.action, step.target):
                # Only what the step certainly is: a binding that guessed would put guards on the wrong conversations.
                selector = self._selectors[name]
                if selector.fit(among, index, wanted=False) != YES:
                    continue
                if index < earlier or not among.may_change(index, on_arguments=bool(selector.arguments)):
                    requested.pop(name, None)
                elif ("step", name) not in facts:
                    requested[name] = index - earlier
                facts.add(("step", name))
        return facts, requested

    def by_facts(self, facts: Facts) -> list[str]:
        """The sessions that hold and have no `user_says`."""
        return [name for fact in facts for name in self._by_fact.get(fact, ()) if facts.issuperset(self._needs[name])]

    def by_words(self, text: str, facts: Facts) -> list[str]:
        """The sessions whose `user_says` is found in the text, and whose other keys hold."""
        names = self._remembered(text) if len(text) <= _LONG_MESSAGE else self._search(text)
        return [name for name in names if facts.issuperset(self._needs[name])] if self._has_facts else names

    def _search(self, text: str) -> list[str]:
        found = text and self._patterns and self._patterns.Match(text.encode(errors="replace"))
        return [self.worded[index] for index in sorted(found)] if found else []

    def _possible_selectors(self, actor: str, action: str, target: str | None) -> list[str]:
        """Those that may pick such a step, whatever it holds."""
        outline = StepList(Conversation("", [Step(actor, action, target, partial=True)]))
        return [name for name, selector in self._selectors.items() if selector.fit(outline, 0, wanted=False)]


def _needs(name: str, binding: AppliesTo) -> list[_Fact]:
    """The rarest kind of fact comes first, because the index uses that one."""
    needs: list[_Fact] = [("step", name)] if binding.step else []
    needs += [("agent", fold(binding.agent))] if binding.agent else []
    needs += [("attribute", key, as_text(value)) for key, value in binding.attributes.items()]
    return needs + ([("service", fold(binding.service))] if binding.service else [])


def _why(binding: AppliesTo) -> str:
    keys = [f"the service is {binding.service}"] if binding.service else []
    keys += [f"{binding.agent} took part"] if binding.agent else []
    keys += [f"{key} is {as_text(value)}" for key, value in binding.attributes.items()]
    keys += [f"the user's words match {binding.user_says}"] if binding.user_says else []
    if step := binding.step:
        keys.append(" ".join(filter(None, ("it has the step", step.actor, step.action, " or ".join(step.names)))))
    return f"Its applies_to holds: {', and '.join(keys)}."


def _compile(patterns: Mapping[str, str]) -> re2.Set:
    try:
        return search_set(patterns.values(), _PATTERN_MEMORY)
    except re2.error as error:
        raise InputError(f"The `user_says` patterns cannot be compiled together ({error}). Simplify them.") from None
