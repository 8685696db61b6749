"""The tools, arguments and fields that real conversations have, to choose from."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from msgspec import Struct

from abs_otel.language.json_content import leaves
from abs_otel.model import Conversation

_MOST_NAMES, _MOST_VALUES, _LONGEST_VALUE = 300, 12, 40


class Seen(Struct):
    """The commonest come first."""

    tools: dict[str, list[str]] = {}  # with their arguments
    agents: list[str] = []  # that were handed off to
    fields: dict[str, list[str]] = {}  # of results, with their values where those are few

    @property
    def targets(self) -> list[str]:
        return [*self.tools, *self.agents]


def seen_in(conversations: Iterable[Conversation]) -> Seen:
    tools, agents = Counter[str](), Counter[str]()
    arguments: defaultdict[str, Counter[str]] = defaultdict(Counter)
    fields: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for step in (step for conversation in conversations for step in conversation.steps):
        if step.target and step.action == "hands_off":
            agents[step.target] += 1
        elif step.target and step.action == "calls":
            tools[step.target] += 1
            arguments[step.target].update(list(step.arguments) if isinstance(step.arguments, dict) else ())
        elif step.actor == "tool":
            for key, value in leaves(step.content):
                fields[key][str(value)[:_LONGEST_VALUE]] += 1
    named = sorted(filter(None, fields), key=lambda key: -fields[key].total())[:_MOST_NAMES]
    return Seen(
        {tool: _commonest(arguments[tool]) for tool in _commonest(tools)},
        _commonest(agents),
        {key: _commonest(fields[key]) if len(fields[key]) <= _MOST_VALUES else [] for key in named},
    )


def _commonest(counts: Counter[str]) -> list[str]:
    return [name for name, _ in counts.most_common(_MOST_NAMES)]
