"""Plays the user and the tools of one session."""

import time
from dataclasses import dataclass, field
from secrets import token_hex
from typing import Any

from msgspec.structs import replace

from abs_otel.conversation import handoff_target
from abs_otel.conversation.step_keys import StepKeys
from abs_otel.dialects.common import tool_payloads
from abs_otel.language import verbs
from abs_otel.model import Conversation, Step
from abs_otel.names import fold
from abs_otel.rules.scripted import Alignment, ScriptedSession
from abs_otel.runner.agent_traces import Traces
from abs_otel.runner.endpoint import Endpoint
from abs_otel.runner.messages import Call, History, Reply, Results, RunError, ToolResult, UserMessage
from abs_otel.runner.protocols.protocol_names import Protocol
from abs_otel.runner.run_log import Log
from abs_otel.runner.turns import Turn, merge
from abs_otel.spec import MonitorSettings
from abs_otel.spec.run_settings import RunSettings
from abs_otel.spec.sessions import EXECUTION
from abs_otel.spec.variables import as_text

DEFAULT_RESULT = {"status": "ok"}
_MOST_REQUESTS = 25  # in one turn
_MOST_ANSWERS = 2  # likewise


@dataclass(slots=True)
class Player:
    name: str
    script: ScriptedSession
    protocol: Protocol
    endpoint: Endpoint
    settings: MonitorSettings
    traces: Traces | None
    log: Log
    run_settings: RunSettings | None = None
    turns: list[Turn] = field(default_factory=list)
    played: dict[int, Step] = field(default_factory=dict)  # by behavior: the user's messages and the stubs
    call_ids: dict[int, str] = field(default_factory=dict)  # by the step's `id()`
    made_up: list[Step] = field(default_factory=list)  # the results of calls that had no stub
    shows_calls: bool = False  # some reply listed a call
    _history: History = field(default_factory=list)
    _observed: list[Conversation] = field(default_factory=list)
    _turns_observed: int = 0
    _keys: StepKeys = field(default_factory=StepKeys)
    _steps: dict[int, Step] = field(default_factory=dict)  # by the call's `id()`
    _replies: int = 0

    def play(self) -> None:
        """Play to the end, or raise `RunError` and keep what happened until then."""
        behaviors = self.script.behaviors
        users = [index for index, behavior in enumerate(behaviors) if behavior.actor == "user"]
        while users:
            batch = [users.pop(0)]
            # The answers to several optional questions go in one request.
            while (
                users and users[0] == batch[-1] + 1 and behaviors[users[0]].requires and behaviors[batch[-1]].requires
            ):
                batch.append(users.pop(0))
            if any(behaviors[index].requires for index in batch):
                self._observe()
            if due := self._due(batch):
                self._turn(due, users)
                self._log_progress()
        if not self.turns:
            raise RunError("The session has no user behavior to send, so the agent was not tested.")
        self._observe()
        if self.traces and not self._observed:
            raise RunError(
                "The agent's spans came, but none is of a model call, a tool or a hand-off. "
                "`abs-otel doctor` says what an agent's telemetry lacks."
            )

    def aligned(self) -> tuple[Conversation, Alignment]:
        conversation = merge(self.name, self.turns, self._observed)
        places = {id(step): index for index, step in enumerate(conversation.steps)}
        played = {behavior: places[id(step)] for behavior, step in self.played.items()}
        return conversation, self.script.align(conversation, played)

    def _log_progress(self) -> None:
        if self.log.level == "debug":
            steps = [n for n, step in enumerate(self.aligned()[1].steps, 1) if step is not None]
            sent = [n for n in steps if self.script.behaviors[n - 1].actor == "user"]
            self.log.event("debug", "turn.end", steps=steps, sent=sent)

    def _observe(self) -> None:
        if self.traces and len(self.turns) > self._turns_observed:
            self._observed, waited = self.traces.conversations(self.turns)
            self._turns_observed = len(self.turns)
            self.endpoint.deadline += waited  # the agent is not to blame for its exporter's delay

    def _due(self, indexes: list[int]) -> list[int]:
        """Those of the behaviors whose `requires` holds."""
        behaviors = self.script.behaviors
        if not any(behaviors[index].requires for index in indexes):
            return indexes
        _, alignment = self.aligned()
        met = {behavior.id for behavior, step in zip(behaviors, alignment.steps, strict=True) if step is not None}
        due = []
        for index in indexes:
            if behaviors[index].requires is None or behaviors[index].requires in met:
                due.append(index)
                met |= {behaviors[index].id} if behaviors[index].actor == "user" else set()
        return due

    def _turn(self, batch: list[int], later_users: list[int]) -> None:
        behaviors, own = self.script.behaviors, self.run_settings
        turn = self._begin_turn()
        for index in batch:
            behavior = behaviors[index]
            # `user selects` and the like may name only what was chosen.
            text = as_text(behavior.target or "" if behavior.content is None else behavior.content)
            self.played[index] = Step("user", behavior.action, behavior.target, text)
        end = next((index for index in later_users if not behaviors[index].requires), None)
        ahead = range(batch[-1] + 1, end or len(behaviors))
        self._exchange(turn, [self.played[index] for index in batch], ahead)
        number = sum(behavior.actor == "user" for behavior in behaviors[: ahead.start])
        # The turn goes on with the same stubs, and what follows the answer counts as part of it.
        for _ in range(_MOST_ANSWERS):
            last = self.turns[-1].replied[-1:]
            if not (own and own.answer and number not in own.answered_turns and last and last[0].action == "says"):
                break
            if not verbs.awaits_answer(last[0].content):
                break
            self._exchange(self._begin_turn(), [Step("user", "says", None, own.answer)], ahead)

    def _begin_turn(self) -> Turn:
        turn = Turn(token_hex(16), token_hex(8))
        if self.traces:
            self.traces.expect(self.name, turn)
            self.endpoint.headers["traceparent"] = f"00-{turn.trace_id}-{turn.parent_id}-01"
        self.turns.append(turn)
        return turn

    def _exchange(self, turn: Turn, messages: list[Step], ahead: range) -> None:
        for step in messages:
            step.trace_id, step.time = turn.trace_id, time.time_ns()
            turn.asked.append(step)
            self._history.append(UserMessage(step.content))
        for _ in range(_MOST_REQUESTS):
            self._record(reply := self._request(), turn)
            if not reply.is_open:
                return
            if reply.pending:
                self._history.append(Results([(call, self._answer(call, turn, ahead)) for call in reply.pending]))
        raise RunError(f"The agent was still calling tools after {_MOST_REQUESTS} requests in one turn.")

    def _request(self) -> Reply:
        self.log.event("debug", "agent.request", messages=len(self._history), turn=len(self.turns))
        try:
            reply = self.protocol(list(self._history), self.endpoint)
            for number, call in enumerate(reply.pending):
                call.id = call.id or f"call_{len(self._history)}_{number}"
            if not all(isinstance(part.name, str) and part.name for part in reply.parts if isinstance(part, Call)):
                raise RunError("The agent's reply has a tool call with no name.")
        except RunError:
            raise
        except Exception as error:  # a reply of another shape, or a fault in a user's own protocol
            raise RunError(f"The agent's reply could not be read; is --agent-format right? {error!r}") from None
        self._history.append(reply)
        self.log.event("debug", "agent.response", content=reply.text, tool_calls=[call.name for call in reply.pending])
        return reply

    def _record(self, reply: Reply, turn: Turn) -> None:
        turn.unread += reply.unread
        turn.mentions += reply.mentions
        self._replies += 1
        unanswered: set[int] = set()
        for part in reply.parts:
            if isinstance(part, Call):
                self._add_call(part, turn)
                unanswered.add(id(part))
            elif isinstance(part, ToolResult):
                self._add_result(part.call, part.value, turn, error=part.error)
                unanswered.discard(id(part.call))
                if not unanswered:  # what follows was written with the results in hand
                    self._replies += 1
            elif part and part.strip():
                self._add(Step("assistant", "says", content=part, reply=self._replies), turn)

    def _add_call(self, call: Call, turn: Turn) -> None:
        step = Step("assistant", "calls", call.name, arguments=self._parsed(call.arguments), reply=self._replies)
        step.key, step.status = self._keys.of_call(call.name, step.arguments), "ran" if call.ran else "requested"
        if (target := handoff_target(call.name, call.arguments, self.settings)) is not None:
            step = replace(step, action="hands_off", target=target or None, partial=not target, tool=call.name)
        self._steps[id(call)] = step
        self.shows_calls |= not call.inferred
        self._add(step, turn, call)

    def _add_result(self, call: Call, value: Any, turn: Turn, *, error: bool = False) -> None:
        step = self._steps[id(call)]
        step.status = "ran"
        if step.action == "calls":  # the result of a hand-off is no step
            self._add(Step("tool", "responds", call.name, self._parsed(value), error=error, call=step.key), turn, call)

    def _answer(self, call: Call, turn: Turn, ahead: range) -> Any:
        step, behaviors = self._steps[id(call)], self.script.behaviors
        if call.needs_approval:
            # An approved call really runs, so only one that the session names is approved.
            return bool(self._due([n for n in ahead if behaviors[n].target and self.script.fits(n, step)]))
        stub = self._stub(step, ahead) if step.action == "calls" else None
        content = None if stub is None else behaviors[stub].content
        result = DEFAULT_RESULT if content is None else content
        self._add_result(call, result, turn)
        if content is None and step.action == "calls":
            self.made_up.append(turn.replied[-1])
        if stub is not None:
            self.played[stub] = turn.replied[-1]
        return result

    def _stub(self, step: Step, ahead: range) -> int | None:
        """The turn's first unused tool behavior for this call, preferring one whose own call has these arguments."""
        behaviors = self.script.behaviors
        unanswered: list[int] = []
        fitting: list[int] = []
        named: list[int] = []
        for index in ahead:
            behavior = behaviors[index]
            if behavior.actor == "user" and self._due([index]):
                break
            if behavior.actor == "assistant" and behavior.action in EXECUTION:
                unanswered.append(index)
            elif (behavior.actor, behavior.action) == ("tool", "responds"):
                own = next((i for i in unanswered if _one_tool(behaviors[i].target, behavior.target)), None)
                unanswered = [i for i in unanswered if i != own]
                naming = index if behavior.target or own is None else own
                if index not in self.played and self.script.names(naming, step):
                    (fitting if own is not None and self.script.fits(own, step) else named).append(index)
        return next(iter(self._due(fitting + named)), None)

    def _parsed(self, payload: Any) -> Any:
        """As in spans, so a payload past the limit on nesting stays text."""
        return None if payload is None else tool_payloads.parse(as_text(payload), self.settings.limits.nesting)[0]

    def _add(self, step: Step, turn: Turn, call: Call | None = None) -> None:
        step.trace_id, step.time = turn.trace_id, time.time_ns()
        turn.replied.append(step)
        if call:
            self.call_ids[id(step)] = call.id


def _one_tool(first: str | None, second: str | None) -> bool:
    return not first or not second or fold(first) == fold(second)
