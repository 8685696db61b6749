"""Why there is no judgement, in words that hold no secret."""

import re
from collections.abc import Iterable
from urllib.parse import parse_qsl, unquote, urlsplit

NOT_CONFIGURED = "adapter.not_configured"
ERROR = "adapter.error"
UNSUPPORTED_TYPE = "adapter.unsupported_type"
UNKNOWN_EVALUATOR = "adapter.unknown_evaluator"
MISSING_INPUT = "evaluator.missing_input"
INVALID_OPTION = "evaluator.invalid_option"

_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)(_|$)", re.IGNORECASE)
# Tokens that a library fetched for itself are not known here, but servers echo them in this form.
_BEARER = re.compile(r"(?<=Bearer )[\w.~+/=-]{12,}")


class NoJudgement(Exception):
    def __init__(self, message: str, code: str = ERROR) -> None:
        super().__init__(message)
        self.code = code


def refusal(status: int, body: str) -> NoJudgement:
    """An HTTP error. The body of a 401 is left out: vendors quote a part of the key there."""
    if status in (401, 403):
        return NoJudgement(f"HTTP {status}: the credentials are missing, wrong or not allowed to use this model")
    return NoJudgement(f"HTTP {status}: {body}")


class Secrets:
    """Keys that were given, those inside URLs, and any variable that is named like one (a third party's, say)."""

    def __init__(self, keys: Iterable[str], urls: Iterable[str], environ: Iterable[tuple[str, str]]) -> None:
        found = {key.strip() for key in keys}
        # A short value in the environment is a switch, such as USE_TOKEN=true, and hiding it would garble reasons.
        found |= {value.strip() for name, value in environ if _SECRET_NAME.search(name) and len(value) >= 8}
        for url in map(urlsplit, urls):
            found |= {url.password or "", unquote(url.password or "")}
            found |= {value for name, value in parse_qsl(url.query) if _SECRET_NAME.search(name)}
        found |= {repr(value)[1:-1] for value in found}  # as an exception about a bad header shows it
        self.values = sorted((value for value in found if len(value) >= 4), key=len, reverse=True)

    def hide(self, text: str) -> str:
        for value in self.values:
            text = text.replace(value, "***")
        return _BEARER.sub("***", text)
