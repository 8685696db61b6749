"""Observations to the steps of a conversation, and to the gaps between them."""

from abs_otel.conversation.assembly import assemble
from abs_otel.conversation.handoffs import handoff_target
from abs_otel.conversation.model import Conversation, Gap, Step

__all__ = ["Conversation", "Gap", "Step", "assemble", "handoff_target"]
