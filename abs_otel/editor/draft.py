"""A file as it stands in an editor, with all that `validate` would say of it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from abs_otel.doctor import validation
from abs_otel.spec import Config, Problem, Session
from abs_otel.spec.config_checks import config_problems
from abs_otel.spec.loading import CONFIG_NAMES, collect_config, collect_sessions, collect_text, duplicates, yaml_limits
from abs_otel.spec.policy_parser import is_policy
from abs_otel.spec.problems import in_order, is_sound
from abs_otel.spec.session_checks import check_settings
from abs_otel.spec.yaml_reader import parse_documents


@dataclass
class Draft:
    path: Path
    text: str
    config_file: Path | None  # None if there is none

    @property
    def is_config(self) -> bool:
        return self.path.name.lower() in CONFIG_NAMES or self.path == self.config_file

    @cached_property
    def documents(self) -> list[Any]:
        """As far as they can be read."""
        return parse_documents(self.text, self.path, [], yaml_limits())

    def kind_of(self, document: Any) -> str:
        is_named_so = not isinstance(document, dict) and ".policy." in self.path.name.lower()
        return (
            "config"
            if self.is_config
            else "policy"
            if is_named_so or is_policy(document, self.path.name)
            else "session"
        )

    @property
    def sessions(self) -> list[Session]:
        """Those in it, or for a config those beneath it."""
        return self._loaded[0]

    @property
    def config(self) -> Config:
        return self._loaded[1]

    @cached_property
    def problems(self) -> list[Problem]:
        sessions, config, problems = self._loaded
        if self.is_config:
            # The sessions' own mistakes are shown in their files.
            sound, problems = is_sound(problems), [p for p in problems if p.location.path == self.path]
            problems += config_problems(config, sessions) if sound else ()
            found = validation.check(sessions, config, []) if sound else None
            return in_order(
                [*problems, *(p for p in (found.problems if found else ()) if p.location.path == self.path)]
            )
        misfits = (each for session in sessions for each in check_settings(config.monitor.of(session.name), session))
        return in_order(validation.check(sessions, config, [*problems, *duplicates(sessions), *misfits]).problems)

    @property
    def is_sound(self) -> bool:
        return is_sound(self.problems)

    def line_of(self, problem: Problem) -> int:
        """From 1, or 0 for one that lies in another file."""
        return problem.location.line if problem.location.path == self.path else 0

    def words_for(self, problem: Problem) -> str:
        return problem.message if problem.location.path == self.path else f"{problem.location}: {problem.message}"

    def names(self, number: int) -> dict[str, list[str]]:
        """What a document defines: `ids` of behaviors, `variables`, `fragments`, `lets`, `guards` and `targets`."""
        document = self.documents[number] if number < len(self.documents) else {}
        maps = list(_maps(document))
        found = {
            "ids": [each["id"] for each in maps if "id" in each and "actor" in each],
            "variables": [name for each in maps for name in _keys(each.get("capture"))],
            "fragments": [
                name
                for each in self.documents[: number + 1]
                if isinstance(each, dict)
                for name in _keys(each.get("fragments"))
            ],
            "lets": [name for each in maps for name in _keys(each.get("let"))],
            "guards": [each["id"] for each in maps if "id" in each and "type" in each],
            "targets": [each["target"] for each in maps if isinstance(each.get("target"), str)],
        }
        for session in self.sessions if maps else ():
            if session.rows and session.name == maps[0].get("session"):
                found["variables"] += session.bindings(session.rows[0])
        return {kind: list(dict.fromkeys(map(str, names))) for kind, names in found.items()}

    @cached_property
    def _loaded(self) -> tuple[list[Session], Config, list[Problem]]:
        problems: list[Problem] = []
        if self.is_config:
            return (
                collect_sessions(self.path.parent, problems),
                collect_config(self.path, problems, self.text),
                problems,
            )
        config = collect_config(self.config_file, problems) if self.config_file else Config()
        return (
            collect_text(self.text, self.path, problems),
            config,
            [p for p in problems if p.location.path != self.config_file or not p.warning],
        )


def _keys(value: Any) -> list[str]:
    return list(value) if isinstance(value, dict) else []


def _maps(value: Any) -> Iterator[dict[str, Any]]:
    """Those of the file's own structure, and not of the data in it."""
    if isinstance(value, dict):
        yield value
        value = [item for key, item in value.items() if key not in ("content", "with", "with_only", "schema")]
    for item in value if isinstance(value, list) else ():
        yield from _maps(item)
