"""A session and its behaviors."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, PrivateAttr, model_validator

from abs_otel.spec.file_model import Arguments, Example, FileModel, Name, Pattern, Value
from abs_otel.spec.policies import Policy
from abs_otel.spec.problems import Problem
from abs_otel.spec.rules import AnyRule, Rule, walk
from abs_otel.spec.run_settings import RunSettings
from abs_otel.spec.settings import MonitorSettings
from abs_otel.spec.yaml_reader import YamlMap

COMMUNICATION = frozenset(
    ("says", "asks", "responds", "informs", "greets", "clarifies", "confirms", "rejects", "suggests", "shows")
)
EXECUTION = frozenset(("calls", "submits", "retrieves", "stores", "updates"))
INTERACTION = frozenset(("selects", "uploads", "downloads", "approves"))
VERBS = COMMUNICATION | EXECUTION | INTERACTION | {"hands_off"}
ACTORS = ("user", "assistant", "tool", "system", "human", "external")
MATCH_KEYS = {"contains": "value", "regex": "pattern", "llm_judge": "criteria"}


class MatchesWhen(FileModel):
    """A test of a step's content that replaces the default match."""

    type: Literal["contains", "regex", "llm_judge"]
    value: Name | None = None
    pattern: Pattern | None = None
    criteria: Name | None = None

    @model_validator(mode="after")
    def _has_its_key(self) -> Self:
        key = MATCH_KEYS[self.type]
        if getattr(self, key) is None:
            raise ValueError(f"type `{self.type}` needs `{key}`")
        return self


class Behavior(FileModel):
    """One thing that someone says or does."""

    actor: Name = Field(examples=list(ACTORS))
    action: Name = Field(examples=sorted(VERBS))
    id: Name | None = Field(None, description="A name for `requires`, `expected` and references.")
    target: Name | None = Field(None, description="The tool, recipient or UI element.")
    content: Value = Field(None, description="What a user sends, what a tool returns, or an example of a reply.")
    capture: dict[str, Example] | None = Field(None, min_length=1, description="Variables for the later behaviors.")
    with_: Arguments | None = Field(None, alias="with", description="Arguments that must be there.")
    with_only: Arguments | None = Field(None, description="Arguments that must be there, with no others.")
    evaluations: tuple[AnyRule, ...] = Field((), description="Rules on this step.")
    optional: bool = Field(False, description="If this does not happen, it is skipped.")
    requires: Name | None = Field(None, description="Skip this unless the behavior with that id matched.")
    matches_when: MatchesWhen | None = None

    @classmethod
    def _is_text(cls, key: str, written: YamlMap) -> bool:
        return (key == "content" and written.get("actor") != "tool") or super()._is_text(key, written)

    @property
    def names(self) -> tuple[str, ...]:
        """As a selector's."""
        return (self.target,) if self.target else ()

    @property
    def is_call(self) -> bool:
        """A call or a hand-off by the assistant."""
        return self.actor == "assistant" and (self.action in EXECUTION or self.action == "hands_off")

    @property
    def is_message(self) -> bool:
        return self.action in COMMUNICATION and self.actor != "tool"

    @model_validator(mode="after")
    def _one_kind_of_arguments(self) -> Self:
        if self.with_ and self.with_only:
            raise ValueError("a behavior takes `with` or `with_only`, not both")
        return self


class Dataset(FileModel):
    """Rows to run the session with. A column is `{{<id>.<column>}}`."""

    id: Name
    path: Name = Field(description="A JSON, JSONL or CSV file, relative to the session file.")


class Session(FileModel):
    """One linear conversation, and the rules that hold for it."""

    name: Name = Field(alias="session", description="The session's name in reports and metrics.")
    description: str = ""
    abs_version: Literal["0.1", "0.2"] = "0.2"
    dataset: Dataset | None = None
    behaviors: tuple[Behavior, ...] = Field(min_length=1)
    evaluations: tuple[AnyRule, ...] = Field((), description="Rules on the whole conversation.")

    _rows: tuple[dict[str, Any], ...] = PrivateAttr(default=())
    _warnings: tuple[Problem, ...] = PrivateAttr(default=())
    _policy: Policy | None = PrivateAttr(default=None)
    _run_settings: RunSettings | None = PrivateAttr(default=None)

    @classmethod
    def for_policy(cls, policy: Policy) -> "Session":
        """A policy stands wherever a session does, as one with no behaviors."""
        session = cls.model_construct(name=policy.name, description=policy.description, behaviors=())
        session._policy, session._location = policy, policy.location
        return session

    @property
    def policy(self) -> Policy | None:
        return self._policy

    @property
    def run_settings(self) -> RunSettings | None:
        """A session that has them is a test, and never a guard."""
        return self._run_settings

    def as_test(self, settings: RunSettings) -> Self:
        session = self.model_copy()
        session._run_settings = settings
        return session

    @classmethod
    def _is_text(cls, key: str, written: YamlMap) -> bool:
        return key in ("session", "description", "abs_version")

    @property
    def path(self) -> Path:
        return self.location.path or Path()

    @property
    def rows(self) -> tuple[dict[str, Any], ...]:
        """The rows of the session's own dataset, by bare column name."""
        return self._rows

    @property
    def warnings(self) -> tuple[Problem, ...]:
        """What looks wrong in the session's file, though ABS allows it."""
        return self._warnings

    def __repr_args__(self) -> Iterator[tuple[str | None, Any]]:
        # The rows are part of what a session means, and a reload tells sessions apart by their repr.
        yield from super().__repr_args__()
        yield "rows", self._rows
        if self._policy:
            yield "policy", self._policy

    def loaded(self, rows: list[dict[str, Any]], warnings: list[Problem]) -> Self:
        session = self.model_copy()
        session._rows, session._warnings = tuple(rows), tuple(warnings)
        return session

    def bindings(self, row: dict[str, Any]) -> dict[str, Any]:
        """A row's values as variables, both as `column` and as `<dataset id>.column`."""
        prefixed = {f"{self.dataset.id}.{column}": value for column, value in row.items()} if self.dataset else {}
        return row | prefixed

    def rules(self) -> Iterator[Rule]:
        """Every rule at any level, those inside groups included."""
        on_steps = (rule for behavior in self.behaviors for rule in behavior.evaluations)
        return walk((*on_steps, *self.evaluations, *(self._policy.guards if self._policy else ())))


def with_policies(settings: MonitorSettings, sessions: Iterable[Session]) -> MonitorSettings:
    """The settings with each policy's `applies_to`, unless the config gives it another."""
    bound = {
        session.name: own.model_copy(update={"applies_to": session.policy.applies_to})
        for session in sessions
        if session.policy and (own := settings.of(session.name)).applies_to is None
    }
    return settings.model_copy(update={"sessions": settings.sessions | bound}) if bound else settings


def with_run_settings(settings: MonitorSettings, sessions: Iterable[Session]) -> MonitorSettings:
    """The settings with those that tests bring along. The config's own names and hand-offs come first."""
    for session in sessions:
        if own := session.run_settings:
            entry = settings.of(session.name)
            entry = entry.model_copy(
                update={"variables": own.variables | entry.variables, "guards": (*own.guards, *entry.guards)}
            )
            shared = {"targets": own.targets | settings.targets, "handoffs": own.handoffs | settings.handoffs}
            settings = settings.model_copy(update={**shared, "sessions": settings.sessions | {session.name: entry}})
    return settings
