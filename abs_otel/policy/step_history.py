"""What the names and functions of an expression stand for at one step. It sees only what came before."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import cached_property
from itertools import takewhile
from typing import Any

from abs_otel.dialects.common.part_types import BUILT_IN
from abs_otel.language.certainty import MAYBE, YES
from abs_otel.language.confirmation import LOOKS_BACK, asks_for_a_yes, confirmation
from abs_otel.policy.conversation_history import ConversationHistory, Tools, containers_in, is_call
from abs_otel.policy.operators import Spend, equal
from abs_otel.policy.values import Hidden, MayBeAbsent, Undecided, kind_of, mistake, opened, rest_of, shown, whole
from abs_otel.select.step_content import quoted, text_of
from abs_otel.spec.sessions import COMMUNICATION

ACTORS = ("user", "assistant")
_FIRST_REAL_TIME = 10**17  # in 1973. A chat log's steps are only numbered.
_WORD = re.compile(r"\w+")
_STATED_ANSWERS = {"approves": True, "confirms": True, "rejects": False}


class StepHistory:
    def __init__(self, conversation: ConversationHistory, index: int) -> None:
        self.conversation, self.index = conversation, index
        self.tokens = conversation.tokens
        self.step = step = conversation.steps[index]
        self.call = conversation.calls_of_results.get(index) if step.actor == "tool" else index
        self.used_absence = False  # an answer rests on there having been no other step
        self.used_history = False
        self.found_in: int | None = None  # the result that `latest` last gave

    @cached_property
    def _horizon(self) -> int:
        """Results count up to here. A hand-off stands after those of its own reply, which the model had not seen."""
        if self.step.action == "hands_off" and self.step.reply:
            return self.conversation.replies[self.step.reply][0]
        return self.index

    def value_of(self, name: str) -> Any:
        conversation, step = self.conversation, self.step
        is_result, is_message = step.actor == "tool", step.actor != "tool" and step.action in COMMUNICATION
        match name:
            case "args" if not is_message:
                return (
                    Hidden("the result's call does not show")
                    if self.call is None
                    else conversation.arguments(self.call)
                )
            case "target" if not is_message:
                return conversation.target(self.index)
            case "result" if is_result:
                return conversation.content(self.index)
            case "ok" if is_result:
                return conversation.is_ok(self.index)
            case "text" if is_message:
                return self._text(self.index)
            case "now":
                has_time = step.time > _FIRST_REAL_TIME
                return datetime.fromtimestamp(step.time / 1e9, UTC) if has_time else Hidden("the step has no time")
            case "reply" if step.actor != "user":
                return self._reply
        raise mistake(f"a step of this kind has no `{name}`")

    def _text(self, index: int) -> Any:
        step = self.conversation.steps[index]
        return self.conversation.content(index) if step.partial else text_of(step)

    @cached_property
    def _reply(self) -> Any:
        conversation, self.used_history = self.conversation, True
        if self.call is None or not (reply := conversation.steps[self.call].reply):
            return Hidden("the model's reply does not show")
        parts = conversation.replies[reply]
        calls = [conversation.unanswered(at) for at in parts if is_call(conversation.steps[at])]
        texts = [self._text(at) for at in parts if conversation.steps[at].action in COMMUNICATION]
        unshown = conversation.hidden({"assistant"}, parts[0] - 1, parts[0])
        text = unshown or next((text for text in texts if isinstance(text, Hidden)), None) or "\n".join(texts)
        return {"text": text, "calls": opened(calls, unshown or conversation.hidden({"call"}, parts[0] - 1, parts[0]))}

    def calls(self, spend: Spend, tools: Any = None) -> Any:
        conversation, self.used_absence = self.conversation, True
        found, rest = [], conversation.hidden({"call"}, -1, self.index)
        for index, fit in takewhile(lambda each: each[0] < self.index, conversation.calls_to(_tools(tools))):
            if fit != YES:
                rest = rest or self._unclear(index)
            elif conversation.results.get(index, self._horizon) < self._horizon:
                found.append(conversation.answered(index))
            else:
                found.append(record := conversation.unanswered(index))
                if lost := self._lost_result(index):
                    record.update(ok=lost, result=MayBeAbsent(lost.reason))
        spend(len(found) // 4)
        return opened(found, rest)

    def _lost_result(self, call: int) -> Hidden | None:
        conversation = self.conversation
        is_sibling = self.step.actor != "tool" and self.step.reply and conversation.steps[call].reply == self.step.reply
        return None if is_sibling or call in conversation.results else conversation.hidden({"result"}, call, self.index)

    def _unclear(self, index: int) -> Hidden:
        return Hidden(f"it is unclear which tool {self.conversation.where(index)} called", "unclear")

    def latest(self, spend: Spend, *args: Any) -> Any:
        self.used_history = True
        if newest := self._newest(spend, args):
            at, found = newest
            if lost := self.conversation.hidden({"result"}, at, self._horizon):
                raise lost.undecided()
            self.found_in = at
            return shown(found)
        raise self._lost() or Undecided("not_looked_up", f"no earlier result has {fields_in_words(args[-1])}")

    def seen(self, spend: Spend, *args: Any) -> bool:
        self.used_history, unsure = True, self._lost()
        if (newest := self._newest(spend, args)) and not isinstance(newest[1], Hidden):
            return True
        for _, found in self._candidates(spend, *args) if newest else ():
            if not isinstance(found, Hidden):
                return True
            unsure = found.undecided()
        if unsure:
            raise unsure
        self.used_absence = True
        return False

    def _newest(self, spend: Spend, args: tuple[Any, ...]) -> tuple[int, Any] | None:
        fields, known = args[-1], self.conversation.lookups
        if not (isinstance(fields, dict) and whole(fields)):
            raise mistake("the fields to look for must be an object with at least one key")
        if any(isinstance(value, list | dict) for value in fields.values()):
            return next(self._candidates(spend, *args), None)
        if (key := (self.index, repr(([_tools(each) for each in args[:-1]], fields)))) not in known:
            known[key] = next(self._candidates(spend, *args), None)
        return known[key]

    def _lost(self) -> Undecided | None:
        lost = self.conversation.hidden({"result"}, -1, self._horizon)
        return lost.undecided() if lost else None

    def _candidates(self, spend: Spend, *args: Any) -> Iterator[tuple[int, Any]]:
        """Results and what they have with these fields, newest first. One that may have them gives a `Hidden`."""
        conversation, fields = self.conversation, args[-1]
        by_tool = len(args) > 1
        calls = dict(conversation.calls_to(_tools(args[0]))) if by_tool else {}
        for at in range(self._horizon - 1, -1, -1):
            call = conversation.calls_of_results.get(at)
            if conversation.steps[at].actor != "tool" or (by_tool and call is not None and call not in calls):
                continue
            step = conversation.steps[at]
            if not by_tool and step.partial and step.target in BUILT_IN.values():
                continue  # providers keep what their own tools found, which is none of the business's records
            spend(1)
            if (ok := conversation.is_ok(at)) is False:
                continue
            try:
                shown(ok)
                objects = conversation.objects_with(at, next(iter(fields)))
                found: list[Any] = _as_one([each for each in objects if _has_fields(each, fields, spend)])
                if by_tool and call is not None and not found:
                    arguments = shown(conversation.arguments(call))
                    found = [conversation.content(at)] * _has_fields(arguments, fields, spend)
                if not found and type(step.content) is str and _are_mentioned(fields, step.content):
                    found = [Hidden(f"the result of {conversation.where(at)} is text, and no object", "unclear")]
            except Undecided as error:
                found = [Hidden(error.reason, error.code)]
            if found:
                yield at, found[0] if not by_tool or calls.get(call or 0) == YES else self._unclear(at)

    def said(self, spend: Spend, actor: Any) -> Any:
        if actor not in ACTORS:
            raise mistake("`said` takes 'user' or 'assistant'")
        self.used_absence = True
        spend(self.index // 8)
        steps = enumerate(self.conversation.steps[: self.index])
        texts = [self._text(at) for at, step in steps if step.actor == actor and step.action in COMMUNICATION]
        return opened(texts, self.conversation.hidden({actor}, -1, self.index))

    @cached_property
    def last_messages(self) -> list[int]:
        """Those that `confirmed` reads: the user's last step, and the messages before it."""
        steps, found = self.conversation.steps, list[int]()
        for at in range(self.index - 1, -1, -1):
            step = steps[at]
            if step.actor == "user" or (found and step.actor == "assistant" and step.action in COMMUNICATION):
                found.append(at)
                if len(found) == LOOKS_BACK:
                    break
        return found[::-1]

    def confirmed(self) -> bool:
        steps, last, self.used_absence = self.conversation.steps, self.last_messages, True
        # The proposal is in the agent's turn before the user's answer.
        turn = next((at for at in last[-2::-1] if steps[at].actor == "user" and at + 1 != last[-1]), -1)
        if lost := self.conversation.hidden({"user", "assistant"}, turn, self.index):
            raise lost.undecided()
        if last and steps[last[-1]].stated and steps[last[-1]].action in _STATED_ANSWERS:
            return _STATED_ANSWERS[steps[last[-1]].action]
        since = (step for step in steps[last[-1] + 1 if last else 0 : self.index] if step.actor == "assistant")
        if any(step.action in COMMUNICATION and asks_for_a_yes(text_of(step)) for step in since):
            return False  # the user has yet to answer the agent's latest proposal
        answer = confirmation([(steps[at].actor, shown(self._text(at))) for at in last])
        if answer == MAYBE:
            raise Undecided("unclear", f"it is unclear whether the user agreed in {self.conversation.where(last[-1])}")
        return answer == YES


def _tools(tools: Any) -> Tools:
    names = [] if tools is None else whole(tools) if isinstance(tools, list) else [tools]
    if tools == [] or not all(name and isinstance(name, str) for name in names):
        raise mistake(f"tools are named by text or a list of texts, and this is {kind_of(tools)}")
    return tuple(map(str, names))


def _as_one(objects: list[dict[str, Any]]) -> list[Any]:
    """Those of one result, which has no order in time. Where they disagree on a field, it is unknown."""
    if len(objects) < 2:
        return objects
    merged: dict[str, Any] = {}
    inside: set[int] = set()
    for each in objects:
        if id(each) not in inside:
            inside.update(map(id, containers_in(each)))
            for key, value in each.items():
                if merged.setdefault(key, value) != value:
                    merged[key] = Hidden(f"one result gives several values of `{key:.40}`", "unclear")
    return [merged]


def _are_mentioned(fields: dict[str, Any], text: str) -> bool:
    words = set(_WORD.findall(text))
    return len(words) > 1 and all(words.issuperset(_WORD.findall(str(value))) for value in fields.values())


def _has_fields(found: dict[str, Any], fields: dict[str, Any], spend: Spend) -> bool:
    spend(1)
    if rest_of(found) and not fields.keys() <= found.keys():
        whole(found)
    return all(key in found and equal(shown(found[key]), value, spend) for key, value in fields.items())


def fields_in_words(fields: dict[str, Any]) -> str:
    return " and ".join(f"{key} {in_words(value)}" for key, value in fields.items())


def in_words(value: Any) -> str:
    """A value for people, on one short line."""
    if isinstance(value, list) and any(isinstance(item, dict | list | Hidden) for item in value):
        return f"a list of {len(value)}"
    if isinstance(value, dict) and any(isinstance(item, dict | list | Hidden) for item in value.values()):
        return "an object"
    if isinstance(value, timedelta):
        return f"{value / timedelta(hours=1):.4g} hours"
    return value.isoformat() if isinstance(value, datetime) else quoted(value)
