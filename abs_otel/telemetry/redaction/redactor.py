"""Walks records to replace what the presets and patterns find, and lists each record's tokens in it."""

from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from abs_otel.telemetry.records import TOKENS, Attributes, Event, Log, Record, Span
from abs_otel.telemetry.redaction.texts import TextRedactor

_KEPT = 4 << 20  # characters
_ENTRY = 200


class Redactor:
    def __init__(self, presets: Iterable[str], patterns: Iterable[str], key: bytes) -> None:
        self._texts = TextRedactor(presets, patterns, key)
        self.may_be_in = self._texts.may_be_in
        self._clean: set[tuple[str, Any]] = set()  # keys with values, in which there is nothing to replace
        self._size = 0

    def text(self, text: str, label: str = "") -> str:
        """One string, redacted. `label` is the key that it stands under."""
        return self._texts.redact(text, label)[0]

    def redact(self, records: Iterable[Record]) -> list[Record]:
        """A record with nothing to replace is returned itself. A token is replaced too if it is redacted again."""
        if self._size > _KEPT:
            self._clean, self._size = set(), 0
        redacted: list[Record] = []
        source: Attributes | None = None
        resource: Attributes = {}
        for record in records:
            if record.resource is not source:
                source, resource = record.resource, self._own_attributes(record.resource, [])
            if resource is source and self._is_clean(record):
                redacted.append(record)
                continue
            made: list[str] = []
            changes = self._span(record, made) if isinstance(record, Span) else self._log(record, made)
            attributes = self._own_attributes(record.attributes, made)
            if made:
                attributes = attributes | {TOKENS: "\n".join(sorted(set(made)))}
            is_new = made or resource is not source
            redacted.append(replace(record, attributes=attributes, resource=resource, **changes) if is_new else record)
        return redacted

    def _span(self, span: Span, made: list[str]) -> dict[str, Any]:
        changes: dict[str, Any] = {"name": self._text(span.name, "", made)}
        if span.trace_state:
            changes["trace_state"] = self._text(span.trace_state, "", made)
        if span.events:
            changes["events"] = tuple(
                Event(self._text(each.name, "", made), each.time, self._own_attributes(each.attributes, made))
                for each in span.events
            )
        return changes

    def _log(self, log: Log, made: list[str]) -> dict[str, Any]:
        return {"event_name": self._text(log.event_name, "", made), "body": self._body(log.body, made)}

    def _is_clean(self, record: Record) -> bool:
        """Whether that is known without a walk."""
        return False

    def _own_attributes(self, attributes: Attributes, made: list[str]) -> Attributes:
        """Those of a record, a resource or an event."""
        return self._attributes(attributes, made)

    def _body(self, body: Any, made: list[str]) -> Any:
        return self._value(body, "", made)

    def _attributes(self, attributes: Attributes, made: list[str]) -> Attributes:
        """The same object, if nothing in it changes."""
        try:
            unknown = set(attributes.items()).difference(self._clean)
        except TypeError:  # a list or a map
            suspects = self._texts.suspects(attributes.items())
        else:
            if not unknown:
                return attributes
            unknown.difference_update(suspects := self._texts.suspects(list(unknown)))
            self._clean |= unknown
            self._size += sum([len(value) for _, value in unknown if type(value) is str]) + _ENTRY * len(unknown)
        changed = {}
        for key, value in suspects:
            before = len(made)
            item = self._text(key, "", made), self._value(value, key, made)
            if len(made) > before:
                changed[key] = item
        return dict(changed.get(item[0], item) for item in attributes.items()) if changed else attributes

    def _value(self, value: Any, label: str, made: list[str]) -> Any:
        match value:
            case str():
                return self._text(value, label, made)
            case dict():
                return self._attributes(value, made)
            case list():
                return [self._value(item, label, made) for item in value]
            case bool() | None:
                return value
            case int():
                return int(self._text(str(value), label, made))
            case float():
                mantissa, mark, exponent = repr(value).removesuffix(".0").partition("e")
                return float(self._text(mantissa, label, made) + mark + exponent)
            case _:
                text = self._text(value.decode("utf-8", "surrogateescape"), label, made)
                return text.encode("utf-8", "surrogateescape")

    def _text(self, text: str, label: str, made: list[str]) -> str:
        if (label, text) in self._clean:
            return text
        redacted, tokens = self._texts.redact(text, label)
        made += tokens
        # A key counts as clean only with its value.
        if not tokens and (not label or ("", label) in self._clean):
            self._clean.add((label, text))
            self._size += len(text) + _ENTRY
        return redacted
