"""Personal data in records, replaced by keyed tokens."""

from abs_otel.telemetry.redaction.redactor import Redactor

__all__ = ["Redactor"]
