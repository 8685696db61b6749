"""Records to observations, through whichever dialects know them."""

import fnmatch
import hashlib
import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

import msgspec

from abs_otel.dialects.common import call_signs
from abs_otel.dialects.common.attribute_names import CONVERSATION_ID, OFFER, OTHER_ID, marks
from abs_otel.dialects.common.attribute_values import as_text
from abs_otel.dialects.common.dialect import Dialect, Facts, dialects
from abs_otel.dialects.common.observations import Flaw, Ignored, ModelCall, Observation, ToolRun
from abs_otel.dialects.common.release_keys import PROMPT_VERSION_KEYS, first_of
from abs_otel.spec.settings import MonitorSettings
from abs_otel.telemetry.records import TOKENS, Attributes, Log, Record, Span

_SESSION = "abs.session"
_CONVERSATION_KEYS = ("gen_ai.conversation.id", "session.id", "conversation.id", "conversation_id", "session_id")
# A threshold of zero, or a probability of 2 to the power of 0, keeps every trace.
_SAMPLED = re.compile(r"(?:^|,)\s*ot=(?:[^,]*;)?(?:th:0*[1-9a-f]|p:0*[1-9])")
# A masked or missing ID is the same for everybody, and would make one conversation of all users.
_PLACEHOLDER = re.compile(r"\[Scrubbed due to .*\]|[\[<_]+(?i:redacted)[\]>_]+|\*+|None|null|undefined|unknown")
_PLACEHOLDER_STARTS = "[<_*Nnu"
# Some frameworks give the last response's ID as the conversation's, so it changes with every model call.
_RESPONSE_ID = "resp_"
_ANY_ID = {CONVERSATION_ID, OTHER_ID}
_IGNORED: Facts = (Ignored(),)
_UNREADABLE: Facts = (Flaw("unreadable"),)
_encode = msgspec.msgpack.Encoder().encode


class _Plan(msgspec.Struct):
    """What to read from a record that has a given set of the keys that matter."""

    dialects: tuple[Dialect, ...]
    conversation_keys: tuple[str, ...]
    binding_keys: tuple[str, ...]
    prompt_keys: tuple[str, ...]
    session: bool
    identifiers: tuple[Callable[[Attributes, str], str], ...]


class _Telling:
    """The names of attributes and of spans that may say something of an agent."""

    def __init__(self, known: frozenset[str]) -> None:
        self._known = known

    def __contains__(self, name: Any) -> bool:
        return name in self._known or bool(marks(name) & ~OFFER)


_telling = lru_cache(maxsize=8)(_Telling)


class Observer:
    def __init__(self, settings: MonitorSettings) -> None:
        self.unreadable = 0
        self._dialects = dialects()
        self._log_readers = [(dialect.name, dialect.read_log) for dialect in self._dialects if dialect.read_log]
        known = (key for dialect in self._dialects for key in dialect.conversation_keys)
        self._conversation_keys = (*settings.conversation_keys, *_CONVERSATION_KEYS, *known)
        bindings = (session.applies_to for session in settings.sessions.values())
        self._binding_keys = {key for binding in bindings for key in getattr(binding, "attributes", None) or ()}
        own = (mark for dialect in self._dialects for mark in dialect.marks)
        self._prompt_keys = (*settings.prompt_version_keys, *PROMPT_VERSION_KEYS)
        self._keys = frozenset((_SESSION, *self._conversation_keys, *self._binding_keys, *self._prompt_keys, *own))
        # A span that has none of these and dropped nothing says nothing, so a decoder may skip its attributes.
        self.keys = _telling(self._keys)
        self._plan: Callable[[frozenset[str]], _Plan] = lru_cache(maxsize=1024)(self._make_plan)
        ignored = "|".join(map(fnmatch.translate, settings.ignore_spans))
        self._ignores = re.compile(ignored).match if ignored else None

    def observe(self, records: Iterable[Record]) -> list[Observation]:
        """One observation for each span, and for each log record that says something. Never raises for a record."""
        observations: list[Observation] = []
        resource: Attributes | None = None
        service = conversation = session = version = prompt = ""
        bound = None
        shared, plan_for, ignores = self._keys.intersection, self._plan, self._ignores
        for record in records:
            if record.resource is not resource:
                resource = record.resource
                service, conversation, session, bound = self._origin(resource)
                version, prompt = first_of(resource, ("service.version",)), first_of(resource, self._prompt_keys)
            attributes, trace_id, span_id = record.attributes, record.trace_id, record.span_id
            if isinstance(record, Log):
                time = record.time
                seen = Observation(trace_id, span_id, "", time, time, service, "", conversation, session, bound)
                if self._read_log(record, plan := plan_for(shared(attributes)), seen):
                    _note_release(seen, attributes, plan, version, prompt)
                    observations.append(seen)
                continue
            seen = Observation(
                trace_id, span_id, record.parent_id, record.start, record.end, service, "", conversation, session, bound
            )
            observations.append(seen)
            try:
                if TOKENS in attributes:
                    seen.tokens = as_text(attributes[TOKENS])
                facts = None
                if (keys := shared(attributes)) or record.dropped:
                    _label(seen, attributes, plan := plan_for(keys))
                    # The attribute that names the convention may be among those that were dropped.
                    for dialect in self._dialects if record.dropped else plan.dialects:
                        if (facts := dialect.read(record)) is not None:
                            if facts:
                                seen.convention = dialect.name
                                seen.facts, seen.signs = call_signs.beside(facts, record)
                                if record.dropped or record.trace_state:
                                    seen.facts += _flaws(record)
                            break
                    _note_release(seen, attributes, plan, version, prompt)
                if facts is None and (attributes or marks(record.name)):
                    seen.signs = call_signs.in_unclaimed(record)
                if record.events and facts != () and not (facts and type(facts[0]) is ToolRun):
                    seen.signs += call_signs.in_events(record)
                if attributes and not seen.conversation_id and not _ANY_ID.isdisjoint(map(marks, attributes)):
                    seen.unknown_id = True
            except Exception:  # whatever a sender wrote costs no more than its own record
                self.unreadable += 1
                seen.facts = _UNREADABLE
            if ignores and ignores(record.name):
                seen.facts, seen.signs, seen.release = _IGNORED, (), None
        return observations

    def as_unreadable(self, record: Record) -> Observation:
        """The stand-in for a record that must not be read, which leaves a gap in its conversation."""
        self.unreadable += 1
        if isinstance(record, Span):
            seen = Observation(record.trace_id, record.span_id, record.parent_id, record.start, record.end)
        else:
            seen = Observation(record.trace_id, record.span_id, "", record.time, record.time)
        for attributes in (record.resource, record.attributes):
            values = (attributes.get(key) for key in self._conversation_keys)
            seen.conversation_id = next((v for v in values if v and type(v) is str), seen.conversation_id)
        seen.facts = _UNREADABLE
        if isinstance(record, Log):
            _identify(seen)
        return seen

    def _make_plan(self, keys: frozenset[str]) -> _Plan:
        dialects = tuple(dialect for dialect in self._dialects if dialect.marks & keys)
        return _Plan(
            dialects,
            tuple(key for key in self._conversation_keys if key in keys),
            tuple(sorted(self._binding_keys & keys)),
            tuple(key for key in self._prompt_keys if key in keys),
            _SESSION in keys,
            tuple(dialect.identify for dialect in dialects if dialect.identify),
        )

    def _origin(self, resource: Attributes) -> tuple[str, str, str, dict[str, str] | None]:
        """What a resource says of all its records."""
        seen = Observation("", "", "", 0, 0)
        _label(seen, resource, self._plan(self._keys.intersection(resource)))
        return as_text(resource.get("service.name")), seen.conversation_id, seen.session, seen.attributes

    def _read_log(self, log: Log, plan: _Plan, seen: Observation) -> bool:
        try:
            _label(seen, log.attributes, plan)
            seen.tokens = as_text(log.attributes.get(TOKENS))
            for name, read in self._log_readers:
                if facts := read(log):
                    seen.convention = name
                    seen.facts, seen.signs = call_signs.beside(facts, log)
                    break
            else:
                seen.signs = call_signs.in_unclaimed(log)
        except Exception:
            self.unreadable += 1
            seen.facts = _UNREADABLE
        labels = log.trace_id and (plan.conversation_keys or plan.session or plan.binding_keys)
        if not (seen.facts or seen.signs or labels):
            return False
        _identify(seen)
        # Outside any span, one message of a call cannot be told from those of other calls.
        return bool(log.trace_id) or not (seen.facts and getattr(seen.facts[0], "piece", False))


def _note_release(seen: Observation, attributes: Attributes, plan: _Plan, version: str, prompt: str) -> None:
    """`version` and `prompt` are the resource's. A tool's span may be another service's, so it does not count."""
    kind = type(seen.facts[0]) if seen.facts else ToolRun
    if kind is ToolRun:
        version = prompt = ""
    model = first_of(attributes) if kind is ModelCall else ""
    if plan.prompt_keys:
        prompt = first_of(attributes, plan.prompt_keys)
    if version or model or prompt:
        seen.release = version, model, prompt


def _flaws(span: Span) -> Facts:
    dropped = (Flaw("dropped_attributes"),) if span.dropped else ()
    return (*dropped, Flaw("sampled")) if _SAMPLED.search(span.trace_state) else dropped


def _identify(log: Observation) -> None:
    """Log records have no ID, so what they say is their identity. One outside any span is a trace of its own."""
    log.log_id = hashlib.blake2b(_encode(log), digest_size=8).hexdigest()
    if not log.trace_id:
        log.trace_id, log.span_id = log.log_id * 2, log.log_id


def _label(seen: Observation, attributes: Attributes, plan: _Plan) -> None:
    for key in plan.conversation_keys:
        value = value if type(value := attributes[key]) is str else as_text(value)
        if key == "gen_ai.conversation.id" and value.startswith(_RESPONSE_ID):
            continue
        if value and not (value[0] in _PLACEHOLDER_STARTS and _PLACEHOLDER.fullmatch(value)):
            seen.conversation_id = value
            break
    for identify in plan.identifiers:
        found = identify(attributes, seen.conversation_id)
        seen.conversation_id = "" if _PLACEHOLDER.fullmatch(found) else found
    if plan.session:
        seen.session = as_text(attributes[_SESSION])
    if plan.binding_keys:
        seen.attributes = (seen.attributes or {}) | {key: as_text(attributes[key]) for key in plan.binding_keys}
