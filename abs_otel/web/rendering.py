"""Templates to HTML. Whatever a template prints is escaped, and hidden characters in it are spelled out."""

import json
import re
from collections.abc import Collection
from datetime import UTC, datetime
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from abs_otel.engine.declaration import declared
from abs_otel.reports.transcript import cited
from abs_otel.web.evidence import gravest_first, withdrawn

# Controls, and the marks that would reorder a line or carry text that a model reads and a person does not.
_HIDDEN = re.compile(
    "[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\U000e0000-\U000e007f]"
)
_UNITS = ((86400, "d"), (3600, "h"), (60, "min"))
_ONE_LINE = 80


def render(template: str, **values: Any) -> str:
    return _templates.get_template(template).render(values)


def _visible(value: Any) -> Any:
    if isinstance(value, str) and not isinstance(value, Markup):
        return _HIDDEN.sub(lambda found: ascii(found[0])[1:-1], value)
    return value


def _payload(value: Any) -> str:
    if isinstance(value, str):
        return value
    line = json.dumps(value, ensure_ascii=False, default=str)
    return line if len(line) <= _ONE_LINE else json.dumps(value, ensure_ascii=False, default=str, indent=2)


def _split_at(text: str, marks: Collection[str]) -> list[str]:
    """Every second part is one of the marks."""
    return re.split(f"({'|'.join(map(re.escape, sorted(marks, key=len, reverse=True)))})", text) if marks else [text]


def _utc(seconds: float, pattern: str = "%Y-%m-%d %H:%M:%S UTC") -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime(pattern)


def _ago(seconds: float, now: float) -> str:
    age = now - seconds
    return next((f"{age // size:.0f} {unit} ago" for size, unit in _UNITS if age >= size), "just now")


def _clip(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


_templates = Environment(
    loader=PackageLoader("abs_otel.web"),
    autoescape=True,
    finalize=_visible,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.filters |= {"payload": _payload, "utc": _utc, "ago": _ago, "clip": _clip, "count": "{:,}".format}
_templates.filters |= {"verdicts": lambda episode: gravest_first(declared(episode)), "withdrawn": withdrawn}
_templates.filters["split_at"] = _split_at
_templates.filters["cited"] = lambda verdict: sorted(cited(verdict))
