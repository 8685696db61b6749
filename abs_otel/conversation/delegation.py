"""Agents that a tool runs, where the instrumentation records them beside that tool and not beneath it."""

from collections import defaultdict

from msgspec.structs import replace

from abs_otel.dialects.observations import Agent, ModelCall, Observation, ToolRun

_MOST_SIBLINGS = 1000  # keeps the work bounded


def adopted(spans: dict[str, Observation], agents: list[Observation]) -> list[Observation]:
    """Those of one trace's `agents` that ran wholly within a sibling tool, with that tool as their parent.

    Only where the delegating agent goes on afterwards. If it does not, the other's reply is what the user gets.
    """
    families: dict[str, list[Observation]] = defaultdict(list)
    for agent in agents:
        if (parent := spans.get(agent.parent_id)) and parent.facts and type(parent.facts[0]) is Agent:
            families[agent.parent_id].append(agent)
    if not families:
        return []
    tools: dict[str, list[Observation]] = defaultdict(list)
    last_call: dict[str, int] = defaultdict(int)
    for span in spans.values():
        if span.facts and span.parent_id in families:
            if type(span.facts[0]) is ToolRun:
                tools[span.parent_id].append(span)
            elif type(span.facts[0]) is ModelCall:
                last_call[span.parent_id] = max(last_call[span.parent_id], span.start)
    moved = []
    for parent_id, siblings in tools.items():
        if len(siblings) <= _MOST_SIBLINGS:
            for agent in families[parent_id]:
                around = [t for t in siblings if t.start <= agent.start < agent.end <= t.end <= last_call[parent_id]]
                if around:
                    moved.append(replace(agent, parent_id=max(around, key=lambda t: (t.start, t.span_id)).span_id))
    return moved
