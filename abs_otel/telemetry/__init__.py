"""Bytes and stored files to span and log records."""

from abs_otel.telemetry.records import Attributes, Batch, Event, Log, Record, Span

__all__ = ["Attributes", "Batch", "Event", "Log", "Record", "Span"]
