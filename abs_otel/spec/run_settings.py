"""What a test brings along, so that its file needs no other. It is the content of a behavior that ABS runners skip."""

from typing import Any

from pydantic import Field, PositiveInt

from abs_otel.spec.file_model import FileModel, Name
from abs_otel.spec.policies import Policy
from abs_otel.spec.rules import AnyRule
from abs_otel.spec.settings import Handoffs, Names, VariableSettings

CARRIER = {"actor": "system", "action": "configures", "target": "abs-otel"}


class RunSettings(FileModel):
    answer: Name | None = Field(None, description="What the user says to a question that the script lacks.")
    answered_turns: tuple[PositiveInt, ...] = Field((), description="Turns whose question the next message answers.")
    targets: dict[str, Names] = Field({})
    handoffs: Handoffs = Field({})
    variables: dict[str, VariableSettings] = Field({})
    guards: tuple[AnyRule, ...] = ()
    policy: Policy | None = None


def is_carrier(written: Any) -> bool:
    return isinstance(written, dict) and all(written.get(key) == value for key, value in CARRIER.items())
