"""The files beneath SESSIONS, which are all that the designer reads for the browser or writes."""

import codecs
import hashlib
import os
import re
import shutil
from collections import Counter
from difflib import SequenceMatcher
from pathlib import Path
from tempfile import NamedTemporaryFile

from abs_otel.errors import InputError
from abs_otel.reports.output_file import writing
from abs_otel.spec.datasets import SUFFIXES as DATASET_SUFFIXES
from abs_otel.spec.loading import CONFIG_NAMES, holds_sessions, session_files
from abs_otel.spec.yaml_reader import read_text

_LINE = re.compile(r"([^\r\n]*)(\r\n|\r|\n|$)")


class ChangedOnDiskError(InputError):
    pass


class ProjectFiles:
    def __init__(self, sessions: Path) -> None:
        """`sessions` is a folder, which need not exist yet, or one file."""
        self.sessions = sessions.resolve()
        self.is_one_file = self.sessions.is_file()
        self.folder = self.sessions.parent if self.is_one_file else self.sessions

    def names(self) -> list[str]:
        if self.is_one_file or not self.folder.is_dir():
            return [self.sessions.name] * self.is_one_file
        specs = [path for path in session_files(self.folder) if self.is_spec(path)]
        others = [*(self.folder / name for name in CONFIG_NAMES), *sorted(self.folder.glob("*.csv"))]
        paths = (path for path in (*specs, *filter(Path.is_file, others)) if path.resolve().is_relative_to(self.folder))
        return [path.relative_to(self.folder).as_posix() for path in paths]

    def is_spec(self, path: Path) -> bool:
        try:
            return holds_sessions(path, read_text(path))
        except InputError:
            return holds_sessions(path, "")

    def path(self, name: str) -> Path:
        """Raises InputError."""
        path = Path(os.path.realpath(self.folder / name.replace("\0", "")))
        is_within = path == self.sessions if self.is_one_file else path.is_relative_to(self.folder)
        if not is_within or any(part.startswith(".") for part in path.relative_to(self.folder).parts):
            raise InputError(f"{name} is not beneath {self.sessions}, so the designer leaves it alone.")
        if path.suffix.lower() not in (".yaml", ".yml", *DATASET_SUFFIXES):
            raise InputError(f"{name} is no session, policy or dataset.")
        return path

    def version(self, name: str) -> str:
        """Empty if there is no such file."""
        path = self.path(name)
        return hashlib.sha256(path.read_bytes()).hexdigest() if os.path.isfile(path) else ""

    def read(self, name: str) -> tuple[str, str]:
        """The text, with LF at the end of each line, and its version."""
        version = self.version(name)
        return read_text(self.path(name)) if version else "", version

    def write(self, name: str, text: str, version: str) -> str:
        """Only over that version. Returns the new one."""
        with writing(path := self.path(name)):
            if self.version(name) != version:
                raise ChangedOnDiskError(f"{name} has changed on disk since it was opened.")
            if not version:
                with path.open("xb") as file:
                    file.write(text.encode())
            elif (data := _as_saved(text, old := path.read_bytes())) != old:
                # A monitor may be watching the folder, and must not load half a file.
                with NamedTemporaryFile(dir=path.parent, prefix=".", delete=False) as draft:
                    draft.write(data)
                shutil.copymode(path, draft.name)
                os.replace(draft.name, path)
        return self.version(name)


def _as_saved(text: str, old: bytes) -> bytes:
    """A browser knows only LF. Each line keeps the ending that it had, and the file its byte order mark."""
    before, after = (_LINE.findall(each) for each in (old.decode("utf-8-sig", "replace"), text))
    usual = next((ending for ending, _ in Counter(ending for _, ending in before).most_common() if ending), "\n")
    endings = [usual] * len(after)
    old_lines, new_lines = ([line for line, _ in each] for each in (before, after))
    for _, was, was_end, now, now_end in SequenceMatcher(None, old_lines, new_lines, autojunk=False).get_opcodes():
        for (_, ending), at in zip(before[was:was_end], range(now, now_end), strict=False):
            endings[at] = ending or usual
    saved = "".join(line + (own if ending else "") for (line, ending), own in zip(after, endings, strict=True))
    return codecs.BOM_UTF8 * old.startswith(codecs.BOM_UTF8) + saved.encode()
