"""Overwrites the unused middle of the store's pages.

When SQLite moves a row to another page, a copy may stay there, which `secure_delete` misses and no statement can reach.
So this writes to the file, by its documented format. Nothing reads those bytes, so no reader or crash is the worse.
"""

import os
import sqlite3
import struct
from collections.abc import Iterator

_HEADER_SIZES = {2: 12, 5: 12, 10: 8, 13: 8}  # by the type of a B-tree's page
_HEADER = struct.Struct(">B2xHH")  # that type, the number of cells, and where they start
_ENTRY, _IN_A_TREE = 5, (1, 5)  # of the pointer map, which says what each page is
_LOCK_BYTE = 1 << 30


def is_mapped(db: sqlite3.Connection) -> bool:
    return bool(db.execute("PRAGMA auto_vacuum").fetchone()[0])


def clear(db: sqlite3.Connection, file: int, pages: range) -> None:
    """Only in a store that `is_mapped`, under its write lock, and with all of its log folded into the file."""
    size, count = db.execute("SELECT * FROM pragma_page_size, pragma_page_count").fetchone()
    for number in _tree_pages(file, size, range(max(pages.start, 3), min(pages.stop, count + 1))):
        page = os.pread(file, size, offset := (number - 1) * size)
        kind, cells, end = _HEADER.unpack_from(page)
        start = _HEADER_SIZES[kind] + 2 * cells
        if start < end and not page.startswith(zeros := bytes(end - start), start):
            os.pwrite(file, zeros, offset + start)
    os.fsync(file)


def _tree_pages(file: int, size: int, pages: range) -> Iterator[int]:
    stride, locked, loaded, entries = size // _ENTRY + 1, _LOCK_BYTE // size + 1, 0, b""
    for number in pages:
        own_map = number - (number - 2) % stride
        own_map += own_map == locked
        if number > own_map and number != locked:
            if own_map != loaded:
                loaded, entries = own_map, os.pread(file, size, (own_map - 1) * size)
            if entries[_ENTRY * (number - own_map - 1)] in _IN_A_TREE:
                yield number
