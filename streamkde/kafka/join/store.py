"""The saved entries of the join, in SQLite.

It is only a copy of the changelog, and notes how far it has read that. So it can be lost, or fall
behind, at no cost but time.
"""

import contextlib
import itertools
import os
import sqlite3
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec

from streamkde.kafka.join.entries import Row, Summary

CACHE_KIB = 32 << 10
SETUP = f"""
    PRAGMA locking_mode = EXCLUSIVE;
    PRAGMA journal_mode = WAL;
    PRAGMA journal_size_limit = {CACHE_KIB << 10};
    PRAGMA synchronous = NORMAL;
    PRAGMA secure_delete = OFF;
    PRAGMA cache_size = -{CACHE_KIB};
    BEGIN EXCLUSIVE;
    CREATE TABLE IF NOT EXISTS entries (number INTEGER PRIMARY KEY, id BLOB UNIQUE, entry BLOB);
    CREATE TABLE IF NOT EXISTS blocks (key BLOB PRIMARY KEY, until INTEGER);
    CREATE TABLE IF NOT EXISTS notes (name TEXT PRIMARY KEY, value);
    COMMIT;
"""
TABLES = ("entries", "blocks", "notes")


class Store:
    """A file in `folder`; or with None, a temporary one that even kill -9 does not leave behind."""

    def __init__(self, folder: Path | None, name: str) -> None:
        self._path: Path | None
        self._path, self._database = _open_free_file(folder, name) if folder else (None, _open(""))
        self._cursor = self._database.cursor()

    def close(self, discard: bool = False) -> None:
        self._database.close()
        if discard and self._path:
            self._path.unlink(missing_ok=True)

    def get(self, identity: bytes) -> bytes | None:
        found = self._cursor.execute("SELECT entry FROM entries WHERE id = ?", (identity,))
        return (found.fetchone() or (None,))[0]

    def rows_from(self, number: int, count: int) -> list[Row]:
        query = "SELECT * FROM entries WHERE number >= ? ORDER BY number LIMIT ?"
        return self._cursor.execute(query, (number, count)).fetchall()

    def summary(self) -> Summary:
        saved = self.note("summary")
        return msgspec.json.decode(saved, type=Summary) if saved else Summary()

    def note(self, name: str) -> Any:
        found = self._cursor.execute("SELECT value FROM notes WHERE name = ?", (name,))
        return (found.fetchone() or (None,))[0]

    def expired_blocks(self, first: int) -> list[bytes]:
        found = self._cursor.execute("SELECT key FROM blocks WHERE until <= ?", (first,))
        return [key for (key,) in found]

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        """All of the changes below need one."""
        with self._database:
            yield

    def add_block(self, key: bytes, until: int, rows: Iterable[Row]) -> None:
        """Add entries, all numbered below `until`. Each replaces any of its id."""
        self._cursor.executemany("REPLACE INTO entries VALUES (?, ?, ?)", rows)
        self._cursor.execute("REPLACE INTO blocks VALUES (?, ?)", (key, until))

    def remove_block(self, key: bytes) -> None:
        self._cursor.execute("DELETE FROM blocks WHERE key = ?", (key,))

    def set_summary(self, encoded: bytes) -> None:
        self.set_note("summary", encoded)
        self._cursor.execute("DELETE FROM entries WHERE number < ?", (self.summary().first,))

    def set_note(self, name: str, value: object) -> None:
        self._cursor.execute("REPLACE INTO notes VALUES (?, ?)", (name, value))

    def clear(self) -> None:
        for table in TABLES:
            self._cursor.execute(f"DELETE FROM {table}")


def is_damage(error: sqlite3.Error) -> bool:
    """Whether the file is at fault, and not the disk. Damage shows only once its page is read."""
    return getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB"))


def _open_free_file(folder: Path, name: str) -> tuple[Path, sqlite3.Connection]:
    """Replicas may share a folder. Each takes the first file that no other has locked."""
    folder.mkdir(parents=True, exist_ok=True)
    for path in (folder / f"{name}.{number}.sqlite" for number in itertools.count()):
        with contextlib.suppress(FileExistsError):
            os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))  # it will hold users' records
        try:
            return path, _open(path)
        except sqlite3.DatabaseError as error:
            if is_damage(error):
                path.unlink()
                return _open_free_file(folder, name)
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
    raise AssertionError("the count has no end")


def _open(path: Path | str) -> sqlite3.Connection:
    database = sqlite3.connect(path, timeout=0)
    try:
        database.executescript(SETUP)
    except sqlite3.Error:
        database.close()
        raise
    return database
