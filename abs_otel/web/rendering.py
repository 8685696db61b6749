"""Templates to HTML. Whatever a template prints is escaped, and hidden characters in it are spelled out."""

import json
import re
import unicodedata
from collections.abc import Callable, Collection
from datetime import UTC, datetime
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from abs_otel.reports.rates import percent
from abs_otel.reports.transcript import cited
from abs_otel.reports.yaml_output import to_yaml
from abs_otel.store.listing import MOST_COUNTED
from abs_otel.web.evidence import withdrawn

# Controls, and the marks that would reorder a line or carry text that a model reads and a person does not.
_HIDDEN = re.compile(
    "(?P<flag>\U0001f3f4\U000e0067\U000e0062(?:\U000e0065\U000e006e\U000e0067|\U000e0073\U000e0063\U000e0074"
    "|\U000e0077\U000e006c\U000e0073)\U000e007f)"  # England's, Scotland's and Wales's are spelt in tags
    "|[\u202a\u202b](?P<embedded>[^\n\u202a-\u202e\u2066-\u2069]*)\u202c"
    "|[\u2066-\u2068](?P<isolated>[^\n\u202a-\u202e\u2066-\u2069]*)\u2069"
    "|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\U000e0000-\U000e007f]"
)
_UNITS = ((86400, "d"), (3600, "h"), (60, "min"))
_ONE_LINE = 80


def render(template: str, **values: Any) -> str:
    return _templates.get_template(template).render(values)


def renderer(package: str) -> Callable[..., str]:
    """As `render`, for another package's templates, which may use the parts of ours."""
    templates = _templates.overlay(loader=ChoiceLoader([PackageLoader(package), PackageLoader("abs_otel.web")]))
    return lambda template, **values: templates.get_template(template).render(values)


def _visible(value: Any) -> Any:
    if isinstance(value, str) and not isinstance(value, Markup) and _HIDDEN.search(value):
        is_right_to_left = any(unicodedata.bidirectional(each) in ("R", "AL") for each in set(value) if each.isalpha())
        return _HIDDEN.sub(lambda found: _shown(found, is_right_to_left), value)
    return value


def _shown(found: re.Match[str], is_right_to_left: bool) -> str:
    """Right-to-left text needs its embeddings and isolates. One that is closed cannot reach beyond its own words."""
    text = found[0]
    if found["flag"]:
        return text
    if len(text) == 1:
        return ascii(text)[1:-1]
    start, end = (each if is_right_to_left else ascii(each)[1:-1] for each in (text[0], text[-1]))
    return f"{start}{_visible(text[1:-1])}{end}"


def _total(count: int) -> str:
    return f"{count:,}" if count <= MOST_COUNTED else f"Over {MOST_COUNTED:,}"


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
_templates.filters |= {"withdrawn": withdrawn, "percent": percent, "total": _total, "yaml": to_yaml}
_templates.filters["for_form"] = escape  # it has to come back as it is, and is not shown
_templates.filters["split_at"] = _split_at
_templates.filters["cited"] = lambda verdict: sorted(cited(verdict))
