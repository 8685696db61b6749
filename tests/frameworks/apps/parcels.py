"""What the Python apps share."""

PROMPT, CONVERSATION = "You track parcels.", "parcel-chat"


def find_parcel(parcel_id: str) -> dict:
    """Says where a parcel is.

    Args:
        parcel_id: The parcel's number.
    """
    return {"status": "lost"}


def resend_parcel(parcel_id: str) -> dict:
    """Sends a parcel again.

    Args:
        parcel_id: The parcel's number.
    """
    raise RuntimeError("out of stock")


def exporting_provider():
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    return provider
