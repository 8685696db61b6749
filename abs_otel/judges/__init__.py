"""Models and services that score judged rules."""

from abs_otel.judges.judges import Judges
from abs_otel.judges.options import JudgeOptions

__all__ = ["JudgeOptions", "Judges"]
