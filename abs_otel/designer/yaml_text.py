"""Values as the YAML that a person would write."""

import json
from typing import Any

import yaml

from abs_otel.spec.yaml_reader import scalar


def inline(value: Any, *, in_flow: bool = False, style: str = "") -> str:
    """On one line. `style` is the quotation mark to keep, if it can be."""
    if isinstance(value, dict):
        pairs = (
            f"{inline(k, in_flow=True, style=style)}: {inline(v, in_flow=True, style=style)}" for k, v in value.items()
        )
        return f"{{ {', '.join(pairs)} }}" if value else "{}"
    if isinstance(value, list):
        return f"[{', '.join(inline(each, in_flow=True, style=style) for each in value)}]"
    if not isinstance(value, str):
        return json.dumps(value)
    if style == "'" and value.isprintable():
        return "'" + value.replace("'", "''") + "'"
    if style != '"' and _reads_bare(value, in_flow):
        return value
    return "".join(each if each.isprintable() else _escaped(each) for each in json.dumps(value, ensure_ascii=False))


def entry(key: str, value: Any) -> list[str]:
    """The lines of a map's entry. A map of a few plain values takes one."""
    if _is_short(value):
        return [f"{inline(key)}: {inline(value)}"]
    inner = (
        (entry(*pair) for pair in value.items())
        if isinstance(value, dict)
        else (item(each, key == "order") for each in value)
    )
    return [f"{inline(key)}:", *(f"  {line}" for lines in inner for line in lines)]


def item(value: Any, is_flow: bool) -> list[str]:
    if is_flow or not (value and isinstance(value, dict)):
        return [f"- {inline(value)}"]
    first, *rest = document(value)
    return [f"- {first}", *(f"  {line}" for line in rest)]


def document(value: dict[str, Any]) -> list[str]:
    return [line for pair in value.items() for line in entry(*pair)]


def _is_short(value: Any) -> bool:
    if not (value and isinstance(value, dict | list)):
        return True
    parts = value.values() if isinstance(value, dict) else value
    return not any(isinstance(each, dict | list) for each in parts) and len(inline(value)) <= 80


def _escaped(character: str) -> str:
    return f"\\u{ord(character):04x}" if ord(character) < 0x10000 else f"\\U{ord(character):08x}"


def _reads_bare(text: str, in_flow: bool) -> bool:
    """To us, and to readers of YAML 1.1, for which `no` is false."""
    try:
        read = yaml.safe_load(f"[{text}]" if in_flow else f"- {text}")
    except (yaml.YAMLError, ValueError, RecursionError):
        return False
    return bool(text.isprintable() and read == [text] and scalar(text) == text)
