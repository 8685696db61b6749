"""Observations to the steps of a conversation, and to the gaps between them."""

from abs_otel.conversation.assembly import assemble
from abs_otel.conversation.handoffs import handoff_target
from abs_otel.conversation.incremental import IncrementalAssembly

__all__ = ["IncrementalAssembly", "assemble", "handoff_target"]
