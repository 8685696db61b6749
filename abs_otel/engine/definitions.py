"""A session or a policy as plain data, so that its verdicts can be shown with it after it has been edited."""

import hashlib
from typing import Any

import msgspec
from msgspec import Struct

from abs_otel.model import Conversation
from abs_otel.rules import Guards
from abs_otel.rules.common.named_rules import named_rules
from abs_otel.spec import Behavior, MonitorSettings, Session
from abs_otel.spec.variables import substitute


class Definition(Struct):
    """It is stored as JSON."""

    name: str
    is_policy: bool
    behaviors: list[dict[str, Any]]
    rules: dict[str, Any]  # as written, by name
    sentences: dict[str, str]
    settings: dict[str, Any]  # all else that its verdicts rest on

    @classmethod
    def of(cls, session: Session, settings: MonitorSettings) -> "Definition":
        own, row = settings.of(session.name), session.bindings(session.rows[0]) if session.rows else {}
        behaviors = [_written(each, exclude={"evaluations"}) for each in session.behaviors]
        for behavior in (each for each in behaviors if "capture" in each):
            behavior["capture"] = substitute(behavior["capture"], row, partial=True)
        listed = named_rules(session, own)
        return cls(
            session.name,
            session.policy is not None,
            behaviors,
            {entry.name: entry.rule.written() for entry in listed},
            {entry.name: entry.sentence for entry in listed},
            _written(settings, include={"targets"})
            | _written(own, include={"variables"})
            | (_written(session.policy, include={"let", "tool_errors"}) if session.policy else {}),
        )

    def digest(self) -> str:
        """The same on every machine that has the same files."""
        return hashlib.sha256(msgspec.json.encode(self, enc_hook=str)).hexdigest()[:10]

    def aligned(self, conversation: Conversation) -> tuple[tuple[Behavior, ...], list[int | None]]:
        """The behaviors, and the step of each."""
        if not self.behaviors:
            return (), []
        session = Session.model_validate({"session": self.name, "behaviors": self.behaviors})
        settings = MonitorSettings.model_validate({"targets": self.settings.get("targets", {})})
        return session.behaviors, Guards([session], settings).align(conversation, self.name)


def _written(model: Any, **keys: set[str]) -> dict[str, Any]:
    return dict(model.model_dump(mode="json", by_alias=True, exclude_defaults=True, **keys))
