"""Sessions and guards to start from: a real conversation, or what `learn` proposes."""

from typing import Any

from abs_otel.designer import yaml_text
from abs_otel.designer.backtest import Traffic
from abs_otel.language import verbs
from abs_otel.learn.draft_sessions import draft_sessions
from abs_otel.learn.observed_calls import sample_of
from abs_otel.learn.proposals import propose
from abs_otel.learn.tool_roles import roles_of
from abs_otel.model import Conversation, Step
from abs_otel.select.step_content import text_of
from abs_otel.spec.variables import map_leaves


def session_from(conversation: Conversation, name: str) -> str:
    behaviors = [_behavior(step) for step in conversation.steps]
    # ABS has no escape for what looks like a variable.
    behaviors = map_leaves(lambda leaf: leaf.replace("{{", "{ {") if isinstance(leaf, str) else leaf, behaviors)
    lines = yaml_text.document({"session": name, "behaviors": behaviors})
    return "\n".join(["# From a real conversation. Take out personal data before you commit it.", *lines, ""])


def proposals_for(traffic: Traffic) -> dict[str, list[dict[str, Any]]]:
    sample = sample_of(traffic.conversations)
    roles = roles_of(sample.calls)
    learned = draft_sessions(lambda: iter(traffic.conversations), roles)
    guards = propose(sample, roles, traffic.conversations, traffic.settings)
    return {
        "sessions": [
            {"name": each.name, "count": each.flow.count(), "text": each.text(learned.conversations)}
            for each in learned.drafts
        ],
        "guards": [
            {"guard": each.guard(), "held": each.verdicts["pass"], "failed": each.verdicts["fail"]} for each in guards
        ],
    }


def _behavior(step: Step) -> dict[str, Any]:
    action = step.action
    if (step.actor, action) == ("assistant", "says"):
        action = "asks" if verbs.awaits_answer(text_of(step)) else "informs"
    arguments = step.arguments if isinstance(step.arguments, dict) and step.action == "calls" else None
    written = {
        "actor": step.actor,
        "action": action,
        "target": step.target,
        "with": arguments or None,
        "content": step.content,
    }
    return {key: value for key, value in written.items() if value is not None}
