"""A file's text to sessions. Each behavior and rule is built apart, so that one mistake hides no other."""

from pathlib import Path
from typing import Any

from abs_otel.spec.fragments import Entries, Include, expand
from abs_otel.spec.policy_parser import is_policy, read_policy
from abs_otel.spec.problems import FileLocation, Problem, SpecError, is_sound, nearest
from abs_otel.spec.rules import AnyRule, walk
from abs_otel.spec.run_settings import RunSettings, is_carrier
from abs_otel.spec.session_checks import check_guard, check_session
from abs_otel.spec.sessions import Behavior, Session
from abs_otel.spec.validation_errors import adapter_for, build
from abs_otel.spec.yaml_reader import YamlLimits, YamlList, YamlMap, parse_documents

# Stands in for what could not be read. The file has an error by then, so no caller ever runs it.
UNREAD = "?"


def read_sessions(text: str, path: Path, problems: list[Problem], limits: YamlLimits) -> list[Session]:
    """The sessions as far as they can be read: they are sound only if no error is added to `problems`."""
    before = len(problems)
    sessions: list[Session] = []
    kind, parts = ("policy", "guards") if ".policy." in path.name.lower() else ("session", "behaviors")
    shared: dict[str, Entries] = {}
    earlier: dict[str, Entries] = {}
    for document in parse_documents(text, path, problems, limits):
        if is_policy(document, path.name):
            sessions += filter(None, [read_policy(document, problems)])
            continue
        if not isinstance(document, YamlMap):
            if len(problems) > before and not problems[-1].warning and not isinstance(document, YamlList):
                continue  # the start of what a syntax error cut short
            items = document.locations if isinstance(document, YamlList) else {}
            message = f"a {kind} is a map that starts with `{kind}: <name>` and `{parts}:`."
            problems.append(Problem(items.get(0, FileLocation(path)), message))
            continue
        own = _fragments(document, problems)
        if "fragments" in document and document.keys() <= {"fragments", "abs_version"}:
            shared |= own
        elif session := _session(document, earlier | shared | own, problems):
            sessions.append(session)
        earlier |= own
    if not sessions and is_sound(problems[before:]):
        problems.append(Problem(FileLocation(path), f"there is no {kind} here. One starts with `{kind}: <name>`."))
    return sessions


def _session(document: YamlMap, fragments: dict[str, Entries], problems: list[Problem]) -> Session | None:
    # Later checks go on with a misspelt key's value; `build` reports the key.
    listed = "behaviors" if "behaviors" in document else nearest("behaviors", document) or "behaviors"
    entries = _entries(document, listed, problems)
    before = len(problems)
    try:
        behaviors = expand(entries, fragments, problems)
    except SpecError as error:
        problems.extend(error.problems)
        behaviors = []
    whole = bool(behaviors) and len(problems) == before
    parts: dict[str, Any] = {
        "behaviors": behaviors or [Behavior(actor=UNREAD, action=UNREAD)],
        "evaluations": _rules(document, problems),
    }
    head = document.changed(**parts)
    head.pop("fragments", None)
    session = build(adapter_for(Session), head, document.location, problems)
    if not whole:
        return None  # Ids and captures may be in the part that is missing.
    problems.extend(check_session(session or Session.model_construct(name=UNREAD, **parts)))
    if session and (carrier := next(filter(is_carrier, document[listed]), None)):
        own = build(adapter_for(RunSettings), carrier.get("content") or {}, carrier.location, problems)
        problems.extend(problem for guard in walk(own.guards if own else ()) for problem in check_guard(guard, session))
        return session.as_test(own) if own else None
    return session


def _fragments(document: YamlMap, problems: list[Problem]) -> dict[str, Entries]:
    written = document.get("fragments")
    if isinstance(written, YamlMap):
        return {name: _entries(written, name, problems) for name in written}
    if written is not None:
        problems.append(Problem(document.locations["fragments"], "`fragments` must be a map of names to behaviors."))
    return {}


def _entries(owner: YamlMap, key: str, problems: list[Problem]) -> Entries:
    items = owner.get(key)
    if not (items and isinstance(items, YamlList)):
        message = f"`{key}` must be a list of at least one behavior, each starting with `- actor:`."
        problems.append(Problem(owner.location.of(key), message))
        return []
    return [_entry(item, items.locations[index], problems) for index, item in enumerate(items) if not is_carrier(item)]


def _entry(item: Any, location: FileLocation, problems: list[Problem]) -> Behavior | Include:
    if not isinstance(item, YamlMap):
        problems.append(Problem(location, "a behavior is a map with `actor` and `action`."))
        return Behavior(actor=UNREAD, action=UNREAD)
    if "type" in item and "actor" not in item:
        problems.append(Problem(location, "this is a rule, among the behaviors. Indent it under `evaluations:`."))
        return Behavior(actor=UNREAD, action=UNREAD)
    if "include" in item:
        for key in item.keys() - {"include"}:
            problems.append(Problem(item.locations[key], f"an `include` takes no other key. Remove `{key}`."))
        return Include(item.typed.get("include", str(item["include"])), location)
    rules = _rules(item, problems)
    written = item.changed(evaluations=rules) if "evaluations" in item else item
    behavior: Behavior | None = build(adapter_for(Behavior), written, location, problems)
    if behavior:
        return behavior
    # What others refer to is kept, or each of them would be reported too.
    capture = item.get("capture") if isinstance(item.get("capture"), dict) else None
    name = str(item["id"]) if "id" in item else None
    return Behavior.model_construct(actor=UNREAD, action=UNREAD, id=name, capture=capture, evaluations=rules)


def _rules(owner: YamlMap, problems: list[Problem]) -> tuple[AnyRule, ...]:
    items = owner.get("evaluations")
    if items is None:
        return ()
    if not isinstance(items, YamlList):
        message = "`evaluations` must be a list of rules, each starting with `- type:`."
        problems.append(Problem(owner.locations["evaluations"], message))
        return ()
    rules = (build(adapter_for(AnyRule), item, items.locations[index], problems) for index, item in enumerate(items))
    return tuple(rule for rule in rules if rule is not None)
