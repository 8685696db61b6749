"""Fuzzes the `when` parser: `python fuzz/when.py -max_total_time=60`. Only `InputError` may come out of it."""

import contextlib
import sys

import atheris

from abs_otel.errors import InputError

with atheris.instrument_imports(include=["abs_otel.spec.when"]):
    from abs_otel.spec import when

BINDINGS = {"n": 5, "x": 1.5, "s": "5", "b": False, "none": None, "list": [1, "a"], "map": {"a": 1}}
# Patterns hide their alternatives from coverage, so half of the inputs are made of whole tokens.
TOKENS = [
    *("{{" + name + "}}" for name in BINDINGS),
    *("(", ")", "!", "not", "and", "&&", "OR", "||", "==", "===", "!=", "<", "<=", ">", ">="),
    *("true", "FALSE", "0", "-1.5", "007", "9" * 400, "'a'", '"{{s}}"', "'\\''", '"', "{{unknown}}"),
]


def decide(data: bytes) -> None:
    provider = atheris.FuzzedDataProvider(data)
    if provider.ConsumeBool():
        text = " ".join(TOKENS[byte % len(TOKENS)] for byte in provider.ConsumeBytes(len(data)))
    else:
        text = provider.ConsumeUnicode(len(data))
    with contextlib.suppress(InputError):
        assert when.evaluate(text, BINDINGS) != when.evaluate(f"not ({text})", BINDINGS)


if __name__ == "__main__":
    atheris.Setup(sys.argv, decide)
    atheris.Fuzz()
