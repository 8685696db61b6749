"""The secret behind `monitor.redact`. It outlives restarts, so that a value keeps its token."""

import os
import secrets
from pathlib import Path

from abs_otel.errors import InputError
from abs_otel.spec.settings import RedactSettings
from abs_otel.telemetry.redaction import Redactor

KEY_FILE = "redaction.key"


def redactor_for(settings: RedactSettings, folder: Path) -> Redactor | None:
    key = redaction_key(settings, folder)
    return Redactor(settings.presets, settings.patterns, key) if key else None


def stored_key(settings: RedactSettings, folder: Path) -> bytes:
    """That of a monitor's data dir, or empty if it has none."""
    return _read(folder / KEY_FILE) if not settings.key_file and os.path.isfile(folder / KEY_FILE) else b""


def redaction_key(settings: RedactSettings, folder: Path | None, shared: bytes = b"") -> bytes:
    """Empty if nothing is redacted. Without `key_file`, the key is made on first use and kept in `folder`.

    Workers have no folder, but something that they share. It is less secret, so it will not do for guessable values.
    """
    if not (settings.presets or settings.patterns):
        return b""
    if (path := settings.key_file or (folder and folder / KEY_FILE)) is not None:
        return _read(path, create=not settings.key_file)
    if not shared or settings.patterns or not set(settings.presets) <= set(RedactSettings().presets):
        raise InputError(
            "monitor.redact needs key_file here: give every worker the same secret, so that a value gets one token"
        )
    return shared


def _read(path: Path, *, create: bool = False) -> bytes:
    try:
        if create and not path.exists():
            draft = path.with_suffix(".new")
            draft.touch(mode=0o600)
            with draft.open("w") as file:
                print(secrets.token_hex(32), file=file, flush=True)
                os.fsync(file.fileno())  # tokens that outlive their key would differ from all later ones
            draft.rename(path)
        key = path.read_bytes().strip()
    except OSError as error:
        raise InputError(
            f"cannot use the redaction key {path}: {error.strerror}; see monitor.redact.key_file"
        ) from None
    if not key:
        raise InputError(f"the redaction key {path} is empty; put a long random secret in it")
    return key
