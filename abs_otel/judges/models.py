"""One chat completion through litellm, which is imported on first use with its calls home switched off."""

import logging
import os
import threading
import time
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import httpx

from abs_otel.judges.failure import NOT_CONFIGURED, NoJudgement, refusal

NEEDS_EXTRA = 'models need the `judge` extra: run pip install ".[judge]" in a clone of abs-otel'

_QUIET = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_MODE": "PRODUCTION", "LITELLM_OFFLINE_MODE": "true"}
_BUSY = (429, 503, 529)
_WAITS = (1.0, 4.0)
_importing = threading.Lock()


@dataclass(frozen=True)
class Model:
    name: str  # with litellm's prefix for the provider
    arguments: Mapping[str, Any] = field(repr=False)  # where it is, and the credentials
    client: httpx.Client | None = None  # in place of litellm's own


@dataclass(frozen=True)
class Reply:
    text: str
    cut: bool  # it ran into the token limit


@cache
def _litellm() -> Any:
    os.environ.update(_QUIET)
    try:
        import litellm
    except ImportError as error:
        raise NoJudgement(NEEDS_EXTRA, NOT_CONFIGURED) from error
    litellm.suppress_debug_info = True  # it would print to stdout, into the report
    litellm.disable_hf_tokenizer_download = True
    # Its log lines hold prompts and headers, and every failure is reported by the caller anyway.
    logging.getLogger("LiteLLM").disabled = True
    warnings.filterwarnings("ignore", ".*`ReadOnly` qualifier")  # pydantic, about litellm's own types
    return litellm


def complete(model: Model, messages: Sequence[Mapping[str, str]], timeout: float, **parameters: Any) -> Reply:
    """Ask once, and twice more if the server says that it is busy. Raises NoJudgement."""
    with _importing:
        litellm = _litellm()
    if model.client:
        from litellm.llms.custom_httpx.http_handler import HTTPHandler

        parameters["client"] = HTTPHandler(client=model.client)
    waits = list(_WAITS)
    while True:
        try:
            response = litellm.completion(
                model=model.name,
                messages=[dict(message) for message in messages],
                timeout=timeout,
                max_retries=0,
                drop_params=True,  # reasoning models refuse a temperature
                **model.arguments,
                **parameters,
            )
        except litellm.Timeout as error:
            raise NoJudgement(f"no answer within {timeout:g} s") from error
        except Exception as error:
            status = getattr(error, "status_code", 0)
            if status in _BUSY and waits:
                time.sleep(waits.pop(0))
                continue
            message = str(error).partition("\nTraceback")[0]
            # litellm says 500 for whatever went wrong without a status, such as a refused connection.
            raise (refusal(status, message) if status not in (0, 500) else NoJudgement(message)) from error
        choice = response.choices[0]
        return Reply(choice.message.content or "", choice.finish_reason == "length")
