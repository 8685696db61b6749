"""What the frameworks' adapters share: the whole of a chat that a framework trims, and the chat to ask a gate about.

Messages come in any form that a gate reads, and leave as plain JSON in the GenAI conventions' form.
"""

import threading
from collections import Counter, OrderedDict
from collections.abc import Sequence
from itertools import groupby, takewhile
from typing import Any

from pydantic_core import to_jsonable_python

from abs_otel.conversation.call_status import denial_in
from abs_otel.dialects.common.attribute_values import as_text
from abs_otel.dialects.common.chat_messages import read_side
from abs_otel.dialects.common.observations import ASSISTANT, CALL, RESULT, UNREAD, USER, Part
from abs_otel.errors import DeniedRepeatedly
from abs_otel.json_text import maybe_json

Messages = list[dict[str, Any]]
_Key = tuple[int, str]

_ROLES = {USER: "user", RESULT: "tool"}
_MOST_DENIALS = 5
_MOST_CHATS = 2_000


def whole(kept: Sequence[object], shown: Sequence[object]) -> Messages:
    """`kept`, then what is new in the history that the framework has now. What happened stays, even after a rewind."""
    (old, old_system), (view, system) = _read(kept), _read(shown)
    old_keys, view_keys = list(map(_key, old)), list(map(_key, view))
    known = _known(old_keys, view_keys)
    # A view that holds all that is kept may go further back, too.
    start = max(known - len(old), 0)
    earlier = view[:start] if view_keys[start:known] == old_keys else []
    return _write(_joined([*earlier, *old], view[known:]) if old else view, system or old_system)


def extended(kept: Sequence[object], new: Sequence[object]) -> Messages:
    (old, system), (parts, _) = _read(kept), _read(new)
    return _write(_joined(old, parts), system)


def ending_with(chat: Sequence[object], call_id: str, name: str, arguments: object) -> Messages:
    """The chat up to the reply that asks for this call, which has the name and the arguments that it would run with."""
    parts, system = _read(chat)
    call = Part(CALL, as_text(to_jsonable_python(arguments, fallback=str)), call_id, name)
    last = max((n for n, part in enumerate(parts) if (part.kind, part.id) == (CALL, call_id)), default=None)
    if last is None:  # code made the call, not a model
        return _write([*parts, call], system)
    siblings = takewhile(_is_reply, parts[last + 1 :])
    if any((part.kind, part.id) == (CALL, call_id) for part in takewhile(_is_reply, reversed(parts[:last]))):
        # Nothing tells which of them this is, so a denial of one holds for all.
        listed = [(part.name, maybe_json(part.text)) for part in takewhile(_is_reply, parts[last::-1])]
        is_listed = (name, maybe_json(call.text)) in listed
        return _write([*parts[: last + 1], *siblings, *[call] * (not is_listed)], system)
    return _write([*parts[:last], call, *siblings], system)


def check_repeats(chat: Sequence[object]) -> None:
    """For just before a model call, when every call has its result and the chat can be taken up again."""
    calls: dict[str, tuple[str, str]] = {}
    denied: Counter[tuple[str, str]] = Counter()
    for part in _read(chat)[0]:
        if part.kind == USER:
            denied.clear()
        elif part.kind == CALL:
            calls[part.id] = part.name, part.text
        elif part.kind == RESULT and part.id in calls and denial_in(part.text):
            denied[calls[part.id]] += 1
    for (name, _), count in denied.most_common(1):
        if count >= _MOST_DENIALS:
            raise DeniedRepeatedly(f"The model has asked for the same denied call to {name} {count} times.")


class KeptChats:
    """By conversation ID, for a framework with no state of its own to keep them in. The least recently used go."""

    def __init__(self) -> None:
        self._chats: OrderedDict[str, Messages] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, conversation_id: str | None) -> Messages:
        return self._chats.get(conversation_id or "", [])

    def put(self, conversation_id: str | None, chat: Messages) -> None:
        if conversation_id:
            with self._lock:
                self._chats[conversation_id] = chat
                self._chats.move_to_end(conversation_id)
                if len(self._chats) > _MOST_CHATS:
                    self._chats.popitem(last=False)


def _joined(old: list[Part], new: list[Part]) -> list[Part]:
    """Without the new results that no call waits for. A reply's results may come again in another order."""
    parts: list[Part] = []
    waiting: Counter[str] = Counter()
    for number, part in enumerate([*old, *new]):
        if number < len(old) or part.kind != RESULT or waiting[part.id]:
            parts.append(part)
        waiting[part.id] = max(0, waiting[part.id] + (part.kind == CALL) - (part.kind == RESULT))
    return parts


def _known(kept: list[_Key], shown: list[_Key]) -> int:
    """How much of the view is not new. A summary at its start counts as known."""
    ends = [number + 1 for number, key in enumerate(shown) if [key] == kept[-1:]]
    if ends:
        return max(ends, key=lambda end: _common(kept[::-1], shown[:end][::-1]))
    # All was trimmed, the provider keeps the history, or the user went back to an earlier message.
    return min(_common(kept, shown), max(len(shown) - 1, 0))


def _common(first: Sequence[object], second: Sequence[object]) -> int:
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(first, second, strict=False)))


def _key(part: Part) -> _Key:
    """Frameworks shorten old results and arguments, so those go by their IDs."""
    return part.kind, part.id or part.text


def _is_reply(part: Part) -> bool:
    return part.kind not in _ROLES


def _read(messages: Sequence[object]) -> tuple[list[Part], list[str]]:
    plain = to_jsonable_python(messages, exclude_none=True, bytes_mode="base64", fallback=str)
    parts, system, _ = read_side(plain, USER)
    return list(parts or ()), list(system)


def _write(parts: list[Part], system: list[str]) -> Messages:
    messages: Messages = [{"role": "system", "content": text} for text in dict.fromkeys(system)]
    for is_reply, group in groupby(parts, _is_reply):
        if is_reply:
            messages.append({"role": "assistant", "parts": list(map(_block, group))})
        else:
            messages += ({"role": _ROLES[part.kind], "parts": [_block(part)]} for part in group)
    return messages


def _block(part: Part) -> dict[str, Any]:
    text = None if part.hidden else part.text
    if part.kind in (USER, ASSISTANT):
        return {"type": "text", "content": text}
    if part.kind == RESULT:
        return {"type": "tool_call_response", "id": part.id, "response": text, "is_error": part.error}
    if part.kind == UNREAD or part.hidden:
        return {"type": "unknown", "id": part.id}
    return {"type": "tool_call", "id": part.id, "name": part.name, "arguments": text}
