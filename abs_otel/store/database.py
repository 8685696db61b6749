"""The SQLite file in a data dir: its format, and opening it."""

import fcntl
import logging
import os
import sqlite3
from contextlib import suppress
from pathlib import Path

from abs_otel.errors import InputError
from abs_otel.store import migrations

FORMAT = len(migrations.STEPS)
FILE = "store.sqlite"

log = logging.getLogger(__name__)


def is_data_dir(path: Path) -> bool:
    return os.path.isfile(path / FILE)


def open_for_writing(folder: Path, *, durable: bool = True, migrate: bool = True) -> sqlite3.Connection:
    """Creates the store or migrates it. The caller runs its own transactions."""
    try:
        # SQLite gives its other files the mode of this one.
        (folder / FILE).touch(mode=0o600)
        db = sqlite3.connect(folder / FILE, isolation_level=None, check_same_thread=False)
        if not (version := format_of(db, folder)):
            db.execute("PRAGMA page_size = 4096")
            db.execute("PRAGMA auto_vacuum = INCREMENTAL")
        db.execute(f"PRAGMA journal_mode = {'WAL' if durable else 'OFF'}")
        db.execute(f"PRAGMA synchronous = {'FULL' if durable else 'OFF'}")
        db.execute(f"PRAGMA secure_delete = {durable:d}")  # so that no free page keeps what `forget` is to erase
        db.execute("PRAGMA cache_size = -65536")
        db.execute(f"PRAGMA journal_size_limit = {8 << 20}")
        if version < FORMAT:
            if not migrate:
                raise InputError(f"an older monitor is running on {folder}; upgrade it or stop it first")
            if version:
                log.info("Migrating the store from format %d to %d", version, FORMAT)
            migrations.migrate(db)
    except (OSError, sqlite3.Error) as error:
        raise unusable(folder, error) from error
    return db


def open_for_reading(folder: Path) -> sqlite3.Connection:
    """Works while a monitor writes."""
    try:
        uri = f"{(folder / FILE).resolve().as_uri()}?mode=ro"
        db = sqlite3.connect(uri, uri=True, isolation_level=None, check_same_thread=False)
        if format_of(db, folder) == 0:
            raise InputError(f"{folder} holds no store yet; start `abs-otel monitor --data-dir {folder}` first")
    except (OSError, sqlite3.Error) as error:
        raise InputError(f"cannot read the store in {folder}: {error}; check the path and its permissions") from error
    return db


def claim(folder: Path) -> int:
    """Makes the data dir if need be, and returns the descriptor of a lock that keeps other monitors out of it."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # A folder that holds other things, such as the working directory, is not ours to close.
        entries = list(folder.iterdir())
        ours = [path for path in entries if path.name.startswith((FILE, "redaction.")) or path.name == "lock"]
        is_ours = all(path in ours or path.name == "lost+found" for path in entries)
        for path in [*ours, folder] if is_ours else ours:
            with suppress(FileNotFoundError):
                if (status := path.stat()).st_uid == os.geteuid() and status.st_mode & 0o077:
                    path.chmod(status.st_mode & 0o700)
        lock = os.open(folder / "lock", os.O_RDWR | os.O_CREAT, 0o600)
    except OSError as error:
        raise unusable(folder, error) from error
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(lock)
        raise InputError(f"another monitor is using {folder}; stop it, or choose another --data-dir") from None
    return lock


def is_claimed(folder: Path) -> bool:
    """Whether a monitor is running on this data dir."""
    try:
        with open(folder / "lock", "rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


def format_of(db: sqlite3.Connection, folder: Path) -> int:
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if version > FORMAT:
        raise InputError(
            f"the store in {folder} has format {version}, and this abs-otel reads formats up to {FORMAT}; "
            "upgrade abs-otel, or choose another --data-dir"
        )
    return version


def unusable(folder: Path, error: OSError | sqlite3.Error) -> InputError:
    cause = error.strerror if isinstance(error, OSError) else error
    fix = "choose a writable folder, on a disk with room, with --data-dir"
    if type(error) is sqlite3.DatabaseError:
        fix = f"{FILE} is damaged: restore it from a copy, or move it away to start afresh"
    return InputError(f"cannot use {folder} as the data dir: {cause}; {fix}")
