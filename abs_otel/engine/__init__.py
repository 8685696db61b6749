"""Records and the time go in, verdict changes come out. Monitor, replay, runner and worker all share this."""

from abs_otel.engine.live import Engine
from abs_otel.engine.memory import MemoryArchive
from abs_otel.engine.referee import Change, News
from abs_otel.engine.rulebook import Judgement, Rulebook
from abs_otel.engine.state import Timing
from abs_otel.engine.stored import assemble_all

__all__ = ["Change", "Engine", "Judgement", "MemoryArchive", "News", "Rulebook", "Timing", "assemble_all"]
