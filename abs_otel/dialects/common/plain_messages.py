"""The usual form of messages in the GenAI conventions, which a typed decoder checks far quicker than Python can."""

from typing import Any

import msgspec


class _Strict(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    pass


class Text(_Strict, tag="text"):
    content: str


class Call(_Strict, tag="tool_call"):
    name: str
    arguments: str | dict[str, Any]
    id: str = ""


class Response(_Strict, tag="tool_call_response"):
    response: Any
    id: str = ""


class Message(_Strict):
    role: str
    parts: list[Text | Call | Response]
    finish_reason: str = ""


_decode = msgspec.json.Decoder(list[Message]).decode


def plain_messages(text: str) -> list[Message] | None:
    """None if the text has anything else in it."""
    try:
        return _decode(text)
    except ValueError:
        return None
