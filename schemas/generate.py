"""Writes the JSON Schemas in this folder from the models: `python schemas/generate.py`."""

import json
from pathlib import Path

from abs_otel.editor.file_schemas import DIALECT, SCHEMAS
from abs_otel.reports.json_output import replay_schema


def files() -> dict[str, str]:
    schemas = {name: make() for name, make in SCHEMAS.items()} | {"replay": {"$schema": DIALECT, **replay_schema()}}
    return {f"{name}.schema.json": json.dumps(schema, indent=2) + "\n" for name, schema in schemas.items()}


if __name__ == "__main__":
    for name, text in files().items():
        (Path(__file__).parent / name).write_text(text, encoding="utf-8")
