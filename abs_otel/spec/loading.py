"""Files to sessions and config."""

from pathlib import Path

from pydantic import ValidationError

from abs_otel.errors import InputError
from abs_otel.spec.config import Config
from abs_otel.spec.datasets import read_dataset
from abs_otel.spec.documents import parse_documents, read_text
from abs_otel.spec.problems import Problem, raise_errors
from abs_otel.spec.sessions import Session


def parse_sessions(text: str, path: Path) -> list[Session]:
    problems: list[Problem] = []
    documents = parse_documents(text, path, problems)
    raise_errors(problems)
    try:
        sessions = [Session.model_validate(document) for document in documents]
    except ValidationError as error:
        raise InputError(f"{path}: {error}") from None
    return [s.with_rows(read_dataset(path.parent / s.dataset.path)) if s.dataset else s for s in sessions]


def load_sessions(path: Path) -> list[Session]:
    files = sorted(p for p in path.rglob("*.y*ml") if p.name != "abs.config.yaml") if path.is_dir() else [path]
    return [session for file in files for session in parse_sessions(read_text(file), file)]


def load_config(path: Path | None) -> Config:
    places = (folder / "abs.config.yaml" for folder in (Path.cwd(), *Path.cwd().parents))
    path = path or next((place for place in places if place.is_file()), None)
    if path is None:
        return Config()
    problems: list[Problem] = []
    documents = parse_documents(read_text(path), path, problems)
    raise_errors(problems)
    try:
        return Config.model_validate(documents[0] if documents else {}, context={"folder": path.parent})
    except ValidationError as error:
        raise InputError(f"{path}: {error}") from None
