"""Findings on guards that cannot fire: they name what the traffic never shows, or are never decided."""

import glob
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from typing import Literal

from abs_otel.doctor.findings import Finding, shortened
from abs_otel.doctor.require_checks import RequireGuard, check_requires, is_among, require_guards
from abs_otel.doctor.similar_names import NEAR, nearest
from abs_otel.doctor.traffic_counts import NOT_APPLIED, TrafficCounts
from abs_otel.engine import Rulebook
from abs_otel.names import fold
from abs_otel.reports.yaml_output import config_lines
from abs_otel.rules import Guard
from abs_otel.spec import Behavior, Selector
from abs_otel.spec.argument_paths import ANY, first_part
from abs_otel.spec.sessions import EXECUTION
from abs_otel.units import counted

_Kind = Literal["call", "handoff", "any"]

_WAYS_TO_DECIDE = {
    "gap": "Close the gap that the reason names: see the findings on content, IDs and limits.",
    "not_looked_up": "`latest` found nothing. Check its tools and keys, and that both sides have one type: 7 is not "
    "'7'. If the agent never looks it up, that is the fault to catch: require `seen(...)`.",
    "no_field": "Write the field as the tool has it. If it may be absent, test it with `has(...)` first.",
    "expression_error": "The values are not of the kind that the expression takes. Convert them with int(), double(), "
    "string() or date(), or leave such steps out with `where`.",
    "over_budget": "Make the expression smaller: name the tools in `calls` and `latest`, and avoid loops inside loops.",
    "redacted": "A redacted value can only be compared whole. Do that, or take its pattern out of monitor.redact.",
}
_UNCLEAR_REQUIRE = (
    "If the reason is a user's answer, have the agent ask for a plain yes, or state the step with abs.actor: user and "
    "abs.action: confirms. If it is a tool's name, write that name in full or give it under monitor.targets."
)


def check_guards(traffic: TrafficCounts, rulebook: Rulebook) -> Iterator[Finding]:
    requires = {name: require_guards(name, rulebook) for name in rulebook.sessions}
    needed: defaultdict[tuple[str, _Kind], list[str]] = defaultdict(list)
    for name in rulebook.sessions:
        for guard in rulebook.guards.of(name):
            for target in guard.targets:
                needed[target, _kind(target, rulebook, name)].append(f"{name}: {guard.name}")
        for require in requires[name]:
            for tool in require.reads.tools:
                needed[tool, "call"].append(f"{name}: {require.name}")
    mentioned = {target for name in rulebook.sessions for each in _mentions(rulebook, name) for target in each.names}
    mentioned.update(target for target, _ in needed)
    unseen: set[str] = set()
    for (target, kind), guards in needed.items():
        if not any(rulebook.guards.fits(target, seen) for seen in _could_be(traffic, kind)):
            finding = _unseen_target(target, kind, mentioned - {target}, traffic, rulebook)
            finding.examples = shortened([*dict.fromkeys(guards)])
            unseen.add(target)
            yield finding
    for name in rulebook.sessions:
        yield from _unseen_arguments(name, traffic, rulebook)
        yield from check_requires(name, requires[name], traffic, rulebook)
        yield from _never_applied(name, requires[name], unseen, traffic, rulebook)
        yield from _undecided(name, traffic, rulebook)


def _mentions(rulebook: Rulebook, name: str) -> list[Selector | Behavior]:
    session = rulebook.sessions[name]
    rules = [*session.rules(), *(rule for guard in rulebook.settings.of(name).guards for rule in guard.walk())]
    return [*(selector for rule in rules for selector in rule.selectors()), *session.behaviors]


def _kind(target: str, rulebook: Rulebook, name: str) -> _Kind:
    actions = {each.action for each in _mentions(rulebook, name) if target in each.names and each.actor != "tool"}
    if actions == {"hands_off"}:
        return "handoff"
    return "call" if actions and actions <= EXECUTION else "any"


def _could_be(traffic: TrafficCounts, kind: _Kind) -> list[str]:
    """A name that was only offered may be either kind. One that was used is the kind that it was used as."""
    used = {fold(name) for name in (*traffic.calls, *traffic.handoffs, *(tool for tool, _ in traffic.handoff_tools))}
    names = [*traffic.other_targets, *(name for name in traffic.offered if fold(name) not in used)]
    return names + [*traffic.calls] * (kind != "handoff") + [*traffic.handoffs] * (kind != "call")


def _unseen_target(target: str, kind: _Kind, others: set[str], traffic: TrafficCounts, rulebook: Rulebook) -> Finding:
    what = {"call": "call of", "handoff": "hand-off to", "any": "step with the target"}[kind]
    message = f"No span shows or offers a {what} {target}, so these guards cannot fire or cannot pass on it."
    observed = [*_could_be(traffic, kind), *traffic.calls]
    if kind == "call":
        observed += [tool for tool, _ in traffic.handoff_arguments]
        observed += [tool for tool, _ in traffic.handoff_tools if fold(tool) == fold(target)]
    ranked = nearest(target, observed)
    if ranked:
        message += f" The nearest names are {', '.join(name for name, _ in ranked)}."
    # A name that some session already uses is another thing, however alike: get_order is not cancel_order.
    for name, score in ranked:
        if score >= NEAR and not any(rulebook.guards.fits(other, name) for other in others):
            config = config_lines(_mapping(target, kind, name, traffic, rulebook))
            return Finding("target_unseen", "problem", message, f"If {target} is {name}, say so:", config)
    fix = "If the agent has not used it yet, nothing is wrong. If it goes by another name, put that name here:"
    config = config_lines(_alias(target, "observed_name", rulebook))
    return Finding("target_unseen", "warning", message, fix, config)


def _mapping(target: str, kind: _Kind, name: str, traffic: TrafficCounts, rulebook: Rulebook) -> dict[str, object]:
    """An alias renames a step. Only `handoffs` makes a call a hand-off, or a hand-off a call."""
    if kind == "handoff" and name in traffic.calls:
        return {"handoffs": {name: target}}
    if kind == "handoff" and name not in traffic.handoffs:
        return {"handoffs": {name: target}} | _alias(target, name, rulebook)
    if any(tool == name for tool, _ in traffic.handoff_tools):
        return {"handoffs": {name: False}} | ({} if fold(name) == fold(target) else _alias(target, name, rulebook))
    return _alias(target, name, rulebook)


def _alias(target: str, name: str, rulebook: Rulebook) -> dict[str, object]:
    targets = rulebook.settings.targets
    key = next((key for key in targets if fold(key) == fold(target)), target)
    return {"targets": {key: [*targets.get(key, ()), glob.escape(name)]}}


def _unseen_arguments(name: str, traffic: TrafficCounts, rulebook: Rulebook) -> Iterator[Finding]:
    for selector in _mentions(rulebook, name):
        if not (isinstance(selector, Selector) and selector.with_ and selector.target):
            continue
        is_meant = partial(is_among, rulebook, selector.names)
        keys = [key for tool, key in traffic.arguments if is_meant(tool)]
        for path in selector.with_ if keys else ():
            if unseen := _unseen_part(path, keys, partial(traffic.payloads.lacking, parts=["args"], is_meant=is_meant)):
                part, had = unseen
                yield Finding(
                    "argument_unseen",
                    "problem",
                    f"A guard of {name} tests the argument {path}, which no call of {' or '.join(selector.names)} has. "
                    f"The nearest are {', '.join(each for each, _ in nearest(part, had))}.",
                    f"At {selector.location}, write the real name in place of {part}.",
                )


def _unseen_part(
    path: str, keys: list[str], lacking: Callable[[str], set[str] | None]
) -> tuple[str, Collection[str]] | None:
    """The first key on a path such as `items[0].price` that no call has, and those that could stand there."""
    had: Collection[str] | None = keys
    while path:
        part, rest = first_part(path)
        is_key = part != ANY and not part.lstrip("-").isdecimal()
        if had and is_key and not {fold(part), fold(path)} & set(map(fold, had)):
            return part, had
        path, had = rest, lacking(first_part(rest)[0])
    return None


def _never_applied(
    name: str, requires: list[RequireGuard], unseen: set[str], traffic: TrafficCounts, rulebook: Rulebook
) -> Iterator[Finding]:
    conditions = {each.name: f", where {each.rule.where}" for each in requires if each.rule.where}
    idle = [
        guard.name + conditions.get(guard.name, "")
        for guard in rulebook.guards.of(name)
        if set(traffic.outcomes.get((name, guard.name), ())) == {NOT_APPLIED}
        and not (guard.targets and unseen.issuperset(guard.targets))  # that has a finding of its own
    ]
    if idle:
        conversations = counted(traffic.matches[name].total(), "conversation")
        message = f"{counted(len(idle), 'guard')} of {name} had no step to check in {conversations}."
        fix = "If this traffic has no such step, nothing is wrong. If it has, mend the guard's `match` or `where`."
        yield Finding("never_applied", "note", message, fix, examples=shortened(idle))


def _undecided(name: str, traffic: TrafficCounts, rulebook: Rulebook) -> Iterator[Finding]:
    guards = rulebook.guards.of(name)
    if not guards:
        yield _no_live_rule(name, rulebook.guards.dormant(name))
    for guard in guards:
        outcomes = Counter(traffic.outcomes.get((name, guard.name)))
        where = " that it applied to" * bool(outcomes.pop(NOT_APPLIED, 0))
        if outcomes and not outcomes.keys() & {"pass", "fail", "pending"}:
            code = outcomes.most_common(1)[0][0]
            conversations = counted(outcomes.total(), "conversation")
            message = f"{name}: {guard.name} was inconclusive in all of its {conversations}{where}."
            fix, config = _way_to_decide(code, name, guard, traffic, rulebook)
            reasons = [
                f"{n} × {each}: {traffic.reasons[(name, guard.name), each]}" for each, n in outcomes.most_common()
            ]
            yield Finding("never_decided", "warning", message, fix, config, reasons)


def _no_live_rule(name: str, dormant: Iterable[tuple[str, str]]) -> Finding:
    message = f"{name} has no rule that runs live."
    fix = "Add a `never`, `sequence` or `variable_consistency` rule under its `evaluations`."
    if not (reasons := shortened([f"{rule}: {why}" for rule, why in dormant])):
        return Finding("no_live_rule", "warning", message, fix)
    config = config_lines({"sessions": {name: {"live": "all"}}})
    return Finding("no_live_rule", "warning", message, f"{fix} Or opt in those that can run:", config, reasons)


def _way_to_decide(code: str, name: str, guard: Guard, traffic: TrafficCounts, rulebook: Rulebook) -> tuple[str, str]:
    if code == "no_value" and guard.variable:
        known = rulebook.settings.of(name).variables.get(guard.variable)
        keys = [key for key, _ in nearest(guard.variable, (key for _, key in traffic.arguments))][:1] or ["its_key"]
        variables = {guard.variable: {"keys": [*(known.keys if known else ()), *keys]}}
        fix = "Name the argument that holds the value, or give its `pattern` in the same place:"
        return fix, config_lines({"sessions": {name: {"variables": variables}}})
    if code in ("ambiguous", "topic_changed"):
        return f"Narrow monitor.sessions.{name}.applies_to and those of its rivals, so that a message fits one.", ""
    if code == "unclear" and guard.type == "require":
        return _UNCLEAR_REQUIRE, ""
    return _WAYS_TO_DECIDE.get(code, "If the rule is on a verb such as `asks`, give its behavior a `matches_when`."), ""
