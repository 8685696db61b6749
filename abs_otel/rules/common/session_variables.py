"""A session's variables, and the values that a conversation gives them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from abs_otel.language import value_finder
from abs_otel.language.json_content import leaves, structured
from abs_otel.language.spellings import bare
from abs_otel.model import Step
from abs_otel.names import bare_name, fold
from abs_otel.rules.common.conversation_view import ConversationView
from abs_otel.rules.common.value_sources import searchable, stands_in
from abs_otel.spec import Behavior, Session
from abs_otel.spec.rules import VariableConsistency, walk
from abs_otel.spec.settings import SessionSettings, VariableSettings
from abs_otel.spec.variables import PLACEHOLDER, Bindings, map_leaves, placeholders, substitute

_EXAMPLE_ROWS = 50
_GENERIC_KEYS = value_finder.GENERIC | {"q", "query", "input", "name"}


class Variable:
    def __init__(self, name: str, session: Session, settings: SessionSettings, bindings: Bindings | None) -> None:
        own = settings.variables.get(name) or VariableSettings()
        captures = [behavior for behavior in session.behaviors if name in (behavior.capture or {})]
        written = [(behavior.capture or {})[name] for behavior in captures] or ["{{" + name + "}}"]
        rows = [bindings] if bindings is not None else [session.bindings(row) for row in session.rows[:_EXAMPLE_ROWS]]
        filled = [substitute(value, row, partial=True) for value in written for row in rows or [{}]]
        others = [other for behavior in session.behaviors for other in behavior.capture or {} if other != name]

        self.name = name
        self.mode = own.mode
        self.from_agent = bool(captures) and captures[0].actor == "assistant"
        self.examples = list(dict.fromkeys(bare(value) for value in filled if not any(placeholders(value))))
        self.known: list[str] = []  # values that are real, whether or not the conversation shows their source
        self.is_quantity = not own.pattern and any(value_finder.is_quantity(name, e) for e in self.examples or [""])
        self.finder = value_finder.ValueFinder(name, () if self.is_quantity else self.examples, own.pattern, others)
        self._keys = {form for key in (name.rpartition(".")[2], *own.keys) for form in (fold(key), fold(key) + "s")}
        self._tool_keys: set[tuple[str, str]] = set()
        self._learn_keys(session, [*written, "{{" + name + "}}"])

    def _learn_keys(self, session: Session, spellings: list[Any]) -> None:
        bound = {bare(value) for value in spellings}
        for behavior in session.behaviors:
            for key, value in leaves([behavior.with_, behavior.with_only, behavior.content]):
                if not key or bare(value) not in bound:
                    continue
                if behavior.target and set(value_finder.variable_words(key)) <= _GENERIC_KEYS:
                    # Another tool's `id` is another thing's.
                    self._tool_keys.add((fold(bare_name(behavior.target)), fold(key)))
                else:
                    self._keys |= {fold(key), fold(key) + "s"}

    def values(self, step: Step) -> list[str]:
        """Those under one of its keys, and those of its shape in any text."""
        data = step.content if step.arguments is None else step.arguments
        if isinstance(data, str):
            text, data = data, structured(data)
            if data is None:
                return list(self.finder.find(text))
        found: list[str] = []
        for key, value in leaves(data):
            name = fold(key)
            keyed = name in self._keys or (
                self._tool_keys and (fold(bare_name(step.target or "")), name) in self._tool_keys
            )
            # A reply in JSON may hold a question or a note under the key.
            if keyed and (step.action != "says" or self.finder.fits(bare(value))):
                if value := bare(value):
                    found.append(value)
            elif isinstance(value, str):
                found += self.finder.find(value)
        return found

    def uses(self, view: ConversationView) -> Iterator[tuple[int, str]]:
        """The values in the assistant's steps from `view.start` on, each with its step."""
        steps, known = view.steps, view.sources.uses.setdefault(self, [])
        known += [None] * (len(steps) - len(known))
        for index in range(view.start, len(steps)):
            if (values := known[index]) is None:
                step = steps[index]
                values = known[index] = self.values(step) if step.actor == "assistant" and not step.partial else []
            for value in values:
                yield index, value

    def given_by_user(self, view: ConversationView, before: int) -> bool:
        """Whether the user named a value before that step, or said what the agent went on to use as one."""
        said = [step for step in (*view.conversation.context, *view.steps[:before]) if step.actor == "user"]
        if any(self.values(step) for step in said):
            return True
        text = "\n".join(searchable(step.content) for step in said)
        used = {value for step in view.steps if step.actor == "assistant" for value in self.values(step)}
        return any(stands_in(value, text) for value in used)


def session_variables(
    session: Session, settings: SessionSettings, bindings: Bindings | None = None
) -> dict[str, Variable]:
    """Those that the session captures, and those that a rule checks."""
    names = [name for behavior in session.behaviors for name in behavior.capture or {}]
    rules = (*session.rules(), *walk(settings.guards))
    names += [rule.variable for rule in rules if isinstance(rule, VariableConsistency)]
    return {name: Variable(name, session, settings, bindings) for name in dict.fromkeys(names)}


Answers = Sequence[Sequence[Variable]]
"""For each question that the session has the assistant ask, the variables that the user's answer captures."""


def answers_to_questions(behaviors: Sequence[Behavior], variables: Mapping[str, Variable]) -> Answers:
    answers = []
    for n, question in enumerate(behaviors):
        if question.actor == "assistant" and question.action in ("asks", "clarifies"):
            # The answer is the user's behavior that requires the question, or else the next one.
            users = [behavior for behavior in behaviors[n + 1 :] if behavior.actor == "user"]
            users = [behavior for behavior in users if question.id and behavior.requires == question.id] or users
            if users and users[0].capture:
                answers.append([variables[name] for name in users[0].capture])
    return answers


def templated(value: Any, variables: Mapping[str, Variable]) -> Any:
    """The value with each whole captured example turned back into its placeholder."""

    def restore(leaf: Any) -> Any:
        if isinstance(leaf, str | int | float) and not isinstance(leaf, bool):
            for variable in variables.values():
                if bare(leaf) in variable.examples:
                    return "{{" + variable.name + "}}"
        return leaf

    return map_leaves(restore, value)


def is_whole_placeholder(value: Any) -> bool:
    return isinstance(value, str) and PLACEHOLDER.fullmatch(value.removeprefix("#")) is not None
