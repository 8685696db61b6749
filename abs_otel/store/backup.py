"""A consistent copy of a store, also while its monitor runs."""

import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from abs_otel.errors import InputError
from abs_otel.service.redaction_key import KEY_FILE
from abs_otel.store import database, facts


def back_up(source: Path, destination: Path) -> int:
    """Returns the copy's size. It has the name of a store only once it is whole."""
    draft = destination / f"{database.FILE}.partial"
    if database.is_data_dir(destination):
        raise InputError(f"{destination} holds a store already; choose a new folder")
    try:
        destination.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft.unlink(missing_ok=True)
        draft.touch(mode=0o600)
        with closing(database.open_for_reading(source)) as db, closing(sqlite3.connect(draft)) as copy:
            # In one step, and so from one snapshot. A copy in several starts again whenever the monitor writes.
            db.backup(copy)
            with copy:
                facts.put(copy, facts.BACKUP, 1)
            copy.execute("PRAGMA journal_mode = DELETE")  # so that it can be read where nothing can be written
        if (source / KEY_FILE).exists():
            shutil.copy(source / KEY_FILE, destination / KEY_FILE)
            _sync(destination / KEY_FILE)
        size = draft.rename(destination / database.FILE).stat().st_size
        _sync(destination)
    except (OSError, sqlite3.Error) as error:
        if os.path.isfile(draft):
            draft.unlink()
        cause = error.strerror if isinstance(error, OSError) else error
        raise InputError(f"cannot copy the store to {destination}: {cause}") from error
    return size


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
