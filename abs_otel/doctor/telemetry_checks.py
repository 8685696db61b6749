"""Findings on the traffic itself: what its spans leave out, and tools that may have been misread."""

from collections.abc import Iterator

from abs_otel.doctor.findings import Finding
from abs_otel.doctor.traffic_counts import TrafficCounts
from abs_otel.model import Conversation
from abs_otel.names import fold
from abs_otel.reports import setup_warnings
from abs_otel.reports.yaml_output import config_lines
from abs_otel.spec import MonitorSettings
from abs_otel.units import counted

_UNREAD_FIX = (
    "Use an instrumentation that docs/frameworks.md lists, or state the steps with abs.actor and abs.action. "
    "If these spans are not an agent's, name them in monitor.ignore_spans."
)
_GAPS = {
    "shared_id": (
        "have an ID that several users seem to share, as their histories do not continue each other",
        "Have the app send an ID of its own for each conversation, and a new one when a user starts afresh.",
    ),
    "limit": (
        "passed a limit on steps, size or nesting",
        "If each is really one user's, raise monitor.limits.steps, conversation_size or nesting.",
    ),
    "dropped_attributes": (
        "lost attributes to the SDK's limit",
        "In the agent, set OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT=10000.",
    ),
    "cut": (
        "had content cut short",
        "In the agent, unset OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT and OTEL_SPAN_ATTRIBUTE_VALUE_LENGTH_LIMIT.",
    ),
    "missing_records": (
        "may lack records that their source did not give",
        "See the warnings of `abs-otel replay` on the same source, which name the limit or the loss.",
    ),
    "unseen_handoff": (
        "had a turn by an agent to whom no hand-off shows",
        "If a tool makes that hand-off, name it in monitor.handoffs. If the app's code does, state the step.",
    ),
    "sampled": (
        "came from sampled traces",
        "In the agent, set OTEL_TRACES_SAMPLER=always_on, and sample after abs-otel.",
    ),
}


def no_conversations(records: int) -> Finding:
    return Finding(
        "no_conversations",
        "problem",
        f"No conversation was found among {counted(records, 'record')}, so nothing can be checked.",
        "Check --since, --until and monitor.ignore_spans, and that the agent's model calls are instrumented. "
        f"Model calls without content have no steps. {setup_warnings.turn_content_on([])}",
    )


def stepless_traces(count: int, example: Conversation) -> Finding:
    message = f"{counted(count, 'trace')} looked like an agent's and gave no step, so no rule ran. In {example.id}:"
    return Finding("unread_traces", "problem", message, _UNREAD_FIX, examples=example.unread)


def check_telemetry(traffic: TrafficCounts, settings: MonitorSettings, id_keys: list[str]) -> Iterator[Finding]:
    total = counted(traffic.conversations, "conversation")
    if hidden := traffic.conversations - traffic.with_content:
        message = f"No message content in {hidden:,} of {total}. {setup_warnings.NO_CONTENT}"
        yield Finding("no_content", "warning", message, setup_warnings.turn_content_on(traffic.hidden_in))
    if nameless := traffic.conversations - traffic.identified:
        yield _no_id(f"No ID in {nameless:,} of {total}. {setup_warnings.NO_ID}", settings, id_keys)
    for kind, (what, fix) in _GAPS.items():
        if count := traffic.gaps[kind]:
            message = f"{count:,} of {total} {what}. Rules that need what is missing are inconclusive."
            yield Finding(kind, "warning", message, fix)
    if traffic.unread_example:
        message = (
            f"{traffic.gaps['unread']:,} of {total} have signs of a call or a message that could not be read, "
            f"so their bans are inconclusive. In {traffic.unread_example.id}:"
        )
        yield Finding("unread", "problem", message, _UNREAD_FIX, examples=traffic.unread_example.unread)
    yield from _doubtful_handoffs(traffic, settings)


def _no_id(message: str, settings: MonitorSettings, id_keys: list[str]) -> Finding:
    if not id_keys:
        return Finding("no_id", "warning", message, setup_warnings.SET_AN_ID)
    others = f" (or {', '.join(id_keys[1:4])})" if id_keys[1:] else ""
    config = config_lines({"conversation_keys": [*settings.conversation_keys, id_keys[0]]})
    return Finding(
        "no_id", "warning", message, f"The attribute {id_keys[0]}{others} looks like the ID. Name it:", config
    )


def _doubtful_handoffs(traffic: TrafficCounts, settings: MonitorSettings) -> Iterator[Finding]:
    answered = set(map(fold, settings.handoffs))
    for tool, target in traffic.handoff_tools:
        keys = [key for name, key in traffic.handoff_arguments if name == tool]
        if keys and fold(tool) not in answered:
            yield Finding(
                "doubtful_handoff",
                "warning",
                f"Is {tool} a hand-off? It is read as one, to {target}, but it takes {', '.join(keys[:5])}. "
                "Rules on calls do not see a hand-off.",
                f"If it is an ordinary tool, keep it a call. If it is a hand-off, write {target} in place of false:",
                config_lines({"handoffs": {tool: False}}),
            )
