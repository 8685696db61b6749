"""A failed conversation as a session file, for `abs-otel run`.

The file has the user's real messages, the real tool results as stubs, and the rules that failed. It demands nothing
else, since a mended agent may take another path. Of the session's own behaviors it keeps those that the rules need.
What ABS has no place for is in its run settings, so that it needs no config.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from abs_otel.engine import Rulebook
from abs_otel.errors import InputError
from abs_otel.language import verbs
from abs_otel.language.spellings import equal
from abs_otel.model import Step
from abs_otel.reports.yaml_output import comment, to_yaml
from abs_otel.rules.common.named_rules import named_rules
from abs_otel.rules.common.references import behavior_named
from abs_otel.rules.common.session_variables import session_variables, templated
from abs_otel.select.step_content import text_of
from abs_otel.spec import Behavior, Rule, Session, parse_sessions, rules
from abs_otel.spec.run_settings import CARRIER
from abs_otel.spec.variables import PLACEHOLDER, as_text, placeholders, substitute
from abs_otel.web.evidence import Evidence, Line, side_by_side

Written = dict[str, Any]

# ABS has no escape for `{{name}}` in a user's text, so its first brace comes from a variable.
_BRACE = "opening_brace"
_STORES = {"action": "stores", "target": "variables", "optional": True}
_OTHER_SYMBOLS = str.maketrans("0123456789AEIOUaeiou", "7345698012EIOUAeioua")


def obstacle(view: Evidence, rulebook: Rulebook) -> str:
    """Why there can be no file, or nothing if there can."""
    said = [step for step in (*view.conversation.context, *view.conversation.steps) if step.actor == "user"]
    if not any(each.verdict == "fail" and each.session == view.session_name for each in view.verdicts):
        return "No rule of this session has failed."
    if view.session_name not in rulebook.sessions:
        return "The session is no longer loaded."
    if not said or any(step.partial for step in said):
        return "The user's messages were not recorded in full, so they cannot be sent again."
    return ""


def session_file(view: Evidence, rulebook: Rulebook) -> tuple[str, str]:
    """The file's name and text. Raises InputError."""
    if problem := obstacle(view, rulebook):
        raise InputError(problem)
    file = re.sub("[^A-Za-z0-9]+", "-", f"{view.session_name[:40]}-{view.episode.name[:60]}").strip("-").lower()
    file = f"regression-{file}.abs.yaml"
    text = _Test(view, rulebook.sessions[view.session_name], rulebook).text(file)
    parse_sessions(text, Path(file))
    return file, text


class _Test:
    def __init__(self, view: Evidence, session: Session, rulebook: Rulebook) -> None:
        self._view, self._session, self._rulebook = view, session, rulebook
        self._settings = settings = rulebook.settings.of(session.name)
        self._failures = [each for each in view.verdicts if (each.session, each.verdict) == (session.name, "fail")]
        names = {failure.rule for failure in self._failures}
        self._failed = [entry for entry in named_rules(session, settings) if entry.name in names]
        if not self._failed:
            raise InputError("The rules that failed are no longer in the session.")
        self._written = [entry for entry in self._failed if not entry.configured]
        self._rules = [rule for entry in self._failed for rule in entry.rule.walk()]
        self._variables = session_variables(session, settings)
        self._conversation = rulebook.with_named_values(view.conversation)
        self._values = self._given_values()

    def text(self, file: str) -> str:
        episode = self._view.episode
        written: Written = {
            "session": f"{self._session.name}, as in {episode.id[:80]} ({episode.first_trace[-12:]})",
            "description": "A regression test, made from a conversation that failed.",
            "abs_version": "0.2",
            "behaviors": self._behaviors(),
        }
        if evaluations := self._evaluations(None):
            written["evaluations"] = evaluations
        return "".join(map(comment, self._preface(file))) + to_yaml(written)

    def _preface(self, file: str) -> Iterator[str]:
        for failure in self._failures:
            yield f"Failed: {failure.rule}. {failure.reason}"
        yield ""
        yield f"    abs-otel run {file} --agent URL"
        yield ""
        yield "Add --traces or --monitor URL if the agent runs its own tools: only its spans show those calls."
        yield "If its replies hold every call that it makes, add --agent-returns-calls."
        yield "This file holds a user's words and tool results. Read it before you commit it."

    def _given_values(self) -> dict[str, Any]:
        """For each variable, the last value that was given before the first offence; else the session's example."""
        session, conversation = self._session, self._conversation
        known = session.bindings(session.rows[0]) if session.rows else {}
        for behavior in session.behaviors:
            known |= substitute(behavior.capture or {}, known, partial=True)
        offence = min((n for failure in self._failures for n in failure.evidence), default=len(conversation.steps))
        for name, variable in self._variables.items():
            given, made_up = list[str](), list[str]()
            for step in (*conversation.context, *conversation.steps[: offence + 1]):
                for value in variable.values(step):
                    # A result that echoes a value does not make it real.
                    is_known = any(equal(value, other) for other in (given if step.actor == "assistant" else made_up))
                    if step.actor == "assistant" and not is_known:
                        made_up.append(value)
                    elif step.actor == "user" or (step.actor != "assistant" and not is_known):
                        given.append(value)
            if given or (variable.from_agent and made_up):
                known[name] = given[-1] if given else made_up[0]
            elif any(equal(as_text(known.get(name, "")), value) for value in made_up):
                # A run takes its example for real, and the agent has made up that very one.
                known[name] = as_text(known[name]).translate(_OTHER_SYMBOLS)
        return {name: value for name, value in known.items() if not any(placeholders(value))}

    def _behaviors(self) -> list[Written]:
        conversation = self._conversation
        lines = [Line(None, step) for step in conversation.context]
        # What follows a change of topic was not held against this session.
        end = next(each.topic_changed_at for each in self._view.episode.matches if each.session == self._session.name)
        conversation = replace(conversation, steps=conversation.steps[:end])
        aligned = self._rulebook.guards.align(conversation, self._session.name)
        lines += side_by_side(conversation, self._session.behaviors, aligned)
        behaviors = [behavior for line in lines for behavior in self._played(line)]
        if all(each["actor"] == "user" or each.get("optional") for each in behaviors):
            # An agent that now only declines has then done what the test asks.
            behaviors += self._placed({"actor": "assistant", "action": "says"}, None)
        used = {*placeholders(behaviors), *(name for rule in self._rules for name in _variables(rule))}
        known = self._values | {_BRACE: "{"}
        captures: dict[str, Written] = {}
        for name in sorted(used & known.keys()):
            is_agents = name in self._variables and self._variables[name].from_agent
            captures.setdefault("assistant" if is_agents else "system", {})[name] = known[name]
        # A capture is visible only from the next behavior on.
        first = [{"actor": actor, **_STORES, "capture": capture} for actor, capture in captures.items()]
        settings = self._run_settings([line.step for line in lines if line.step], captures.get("system", {}))
        return [{**CARRIER, "optional": True, "content": settings}, *first, *behaviors]

    def _run_settings(self, steps: list[Step], captured: Written) -> Written:
        monitor, policy = self._rulebook.settings, self._session.policy
        users = [index for index, step in enumerate(steps) if step.actor == "user"]
        asked = {n: steps[index - 1] for n, index in enumerate(users) if n and steps[index - 1].actor == "assistant"}
        values = (
            f" {name.rpartition('.')[2]}: {as_text(value)}." for name, value in captured.items() if name != _BRACE
        )
        checked = [rule.variable for rule in self._rules if isinstance(rule, rules.VariableConsistency)]
        own = self._settings.model_dump(mode="json", exclude_defaults=True).get("variables", {})
        settings: Written = {
            "answer": "Yes, please go ahead." + "".join(values),
            "answered_turns": [n for n, step in asked.items() if verbs.awaits_answer(text_of(step))],
            **monitor.model_dump(mode="json", include={"targets", "handoffs"}),
            # As in the monitor. A run's default is `strict`.
            "variables": {name: {"mode": "supplied"} | own.get(name, {}) for name in checked},
        }
        guards = [{"id": entry.name, **entry.rule.written()} for entry in self._failed if entry.configured]
        guards = [
            {key: value for key, value in guard.items() if key not in ("enforce", "severity")} for guard in guards
        ]
        if policy:
            shared = policy.model_dump(mode="json", include={"let", "tool_errors"}, exclude_defaults=True)
            settings["policy"] = {"policy": f"{policy.name} (copy)", **shared, "guards": guards}
        else:
            settings["guards"] = guards
        return {key: value for key, value in settings.items() if value}

    def _played(self, line: Line) -> Iterator[Written]:
        step = line.step
        if step and step.actor == "user":
            own = self._own(line.behaviors[0]) if line.behaviors else {"actor": "user", "action": step.action}
            yield own | _recorded(step)
        elif step and step.actor == "tool" and not step.partial:
            own = self._own(line.behaviors[0]) if line.behaviors else {"actor": "tool", "action": "responds"}
            yield from self._placed(own | _recorded(step), next(iter(line.behaviors), None))
        else:
            for behavior in line.behaviors:
                # A result that the conversation did not get to is a stub for the mended agent.
                if behavior.actor == "tool" or (behavior.actor != "user" and self._is_needed(behavior)):
                    yield from self._placed(self._own(behavior), behavior)

    def _placed(self, written: Written, behavior: Behavior | None) -> Iterator[Written]:
        """Optional, unless it carries a rule. ABS forbids a `sequence` to demand an optional behavior."""
        order = (selector for rule in self._rules if isinstance(rule, rules.Sequence) for selector in rule.order)
        if "evaluations" in written:
            yield written
        elif not any(
            selector.describes(written["actor"], written["action"], written.get("target")) for selector in order
        ):
            yield written | {"optional": True}
        elif written["actor"] == "tool" or (behavior and (behavior.matches_when or self._is_named(behavior))):
            yield written

    def _own(self, behavior: Behavior) -> Written:
        written = behavior.model_dump(
            mode="json", by_alias=True, exclude_none=True, exclude={"capture", "evaluations", "optional", "requires"}
        )
        # An example of a captured value stands for the variable, whose value here is the conversation's.
        for key in ("content", "with", "with_only"):
            if key in written:
                written[key] = templated(written[key], self._variables)
        written = {key: value for key, value in written.items() if set(placeholders(value)) <= self._values.keys()}
        evaluations = self._evaluations(behavior)
        return written | ({"evaluations": evaluations} if evaluations else {})

    def _evaluations(self, carrier: Behavior | None) -> list[Written]:
        behaviors = self._session.behaviors
        return [
            {"id": entry.name, **entry.rule.written()}
            for entry in self._written
            if (None if entry.behavior is None else behaviors[entry.behavior]) is carrier
        ]

    def _is_named(self, behavior: Behavior) -> bool:
        return any(behavior_named(text, [behavior]) is not None for rule in self._rules for text in rule.references())

    def _is_needed(self, behavior: Behavior) -> bool:
        """It carries a rule, a rule names it, it defines a verb, or its arguments say where a variable is found."""
        written = self._own(behavior)
        arguments = set(placeholders([written.get("with"), written.get("with_only")]))
        return bool(
            "evaluations" in written
            or self._is_named(behavior)
            or behavior.matches_when
            or any(arguments.intersection(_variables(rule)) for rule in self._rules)
        )


def _variables(rule: Rule) -> list[str]:
    return [rule.variable] if isinstance(rule, rules.VariableConsistency) else rule.variables()


def _recorded(step: Step) -> Written:
    recorded = {"target": step.target, "content": _literal(step.content)}
    return {key: value for key, value in recorded.items() if value is not None}


def _literal(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _literal(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_literal, value))
    return (
        PLACEHOLDER.sub(lambda found: "{{" + _BRACE + "}}" + found[0][1:], value) if isinstance(value, str) else value
    )
