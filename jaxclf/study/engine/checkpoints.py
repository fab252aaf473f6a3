"""Finished fits kept in a file, so that a study that was stopped goes on where it was.

The file is an SQLite database, whose transactions make each write atomic.
"""

import functools
import json
import math
import os
import sqlite3
import time
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

VERSION = 1
_APPLICATION = int.from_bytes(b"jclf")
OWN_CODE = "code or constants in a model of your own"
_PATIENCE = 0.25  # seconds between writes

_SCHEMA = f"""
    PRAGMA page_size = 32768;
    BEGIN IMMEDIATE;
    PRAGMA application_id = {_APPLICATION};
    PRAGMA user_version = {VERSION};
    CREATE TABLE IF NOT EXISTS rounds (round INTEGER PRIMARY KEY, identity TEXT NOT NULL);
    CREATE TABLE IF NOT EXISTS chunks (round INTEGER, job INTEGER, arrays BLOB, checksum INTEGER);
    CREATE INDEX IF NOT EXISTS by_round ON chunks (round);
    COMMIT;
"""

Arrays = dict[str, np.ndarray]


def _packed(arrays: Arrays) -> bytes:
    """A line of JSON with each array's name, type and shape, and then their bytes."""
    header = json.dumps([(name, array.dtype.str, array.shape) for name, array in arrays.items()])
    return b"".join([header.encode(), b"\n", *(array.tobytes() for array in arrays.values())])


def _unpacked(blob: bytes) -> Arrays:
    arrays, start = {}, blob.index(b"\n") + 1
    for name, dtype, shape in json.loads(blob[:start]):
        arrays[name] = np.frombuffer(blob, dtype, math.prod(shape), start).reshape(shape)
        start += arrays[name].nbytes
    return arrays


class Round(NamedTuple):
    """One round of a study: a way to read its (job, arrays) so far, and a way to add to them."""

    kept: Callable[[], Iterator[tuple[int, Arrays]]]
    add: Callable[[int, Arrays], None]


class Checkpoint:
    """The file of one study. A study sends its fits in rounds, which are numbered as they come."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path, self.rounds = Path(path), 0

    @functools.cached_property
    def is_early(self) -> bool:
        """Whether it was begun by a release that took no note of users' code."""
        if not self.path.is_file():
            return False
        with (
            suppress(sqlite3.Error, ValueError, TypeError),
            closing(sqlite3.connect(self.path)) as file,
        ):
            return OWN_CODE not in json.loads(
                file.execute("SELECT identity FROM rounds").fetchone()[0]
            )
        return False

    def refusal(self, other: str) -> ValueError:
        """The error for a file that belongs to another study."""
        return ValueError(
            f"The checkpoint {self.path} was made with other {other}. It is left as it was. "
            "Give another path, or delete the file."
        )

    def _damage(self, cause: object) -> ValueError:
        return ValueError(
            f"The checkpoint {self.path} is damaged, or is no checkpoint ({cause}). It is left "
            "as it was. Give another path, or delete the file to start again."
        )

    @contextmanager
    def next_round(self, identity: Mapping[str, str]) -> Iterator[Round]:
        """Open the next round, whose named digests must be those in the file."""
        number, self.rounds = self.rounds, self.rounds + 1
        try:
            with closing(sqlite3.connect(self.path, isolation_level=None)) as file:
                self._admit(file, number, identity)
                with self._round(file, number) as opened:
                    yield opened
        except sqlite3.OperationalError as error:
            if error.sqlite_errorname == "SQLITE_ERROR":
                raise self._damage(error) from error
            raise OSError(
                f"The checkpoint {self.path} cannot be written: {error}. Check its folder and "
                "the free space, and run the study again; what was saved before still counts."
            ) from error
        except (sqlite3.DatabaseError, json.JSONDecodeError, UnicodeDecodeError) as error:
            raise self._damage(error) from error

    def _admit(self, file: sqlite3.Connection, number: int, identity: Mapping[str, str]) -> None:
        application, version, pages, page = (
            file.execute(f"PRAGMA {name}").fetchone()[0]
            for name in ("application_id", "user_version", "page_count", "page_size")
        )
        if not (size := self.path.stat().st_size):
            file.executescript(_SCHEMA)
        elif application != _APPLICATION or size < pages * page:
            raise self._damage("it is cut short, or of another kind")
        elif version > VERSION:
            raise ValueError(
                f"The checkpoint {self.path} has format {version}, and this jaxclf reads up to "
                f"{VERSION}. Upgrade jaxclf, or give another path."
            )
        found = file.execute("SELECT identity FROM rounds WHERE round = ?", [number]).fetchone()
        if found is None:
            file.execute("INSERT INTO rounds VALUES (?, ?)", [number, json.dumps(identity)])
        elif other := [
            name for name in identity if json.loads(found[0]).get(name, "") != identity[name]
        ]:
            raise self.refusal(other[0])

    @contextmanager
    def _round(self, file: sqlite3.Connection, number: int) -> Iterator[Round]:
        waiting: list[tuple[int, int, bytes, int]] = []
        written = -np.inf

        def checksum(job: int, blob: bytes) -> int:
            return zlib.crc32(blob, zlib.crc32(f"{number} {job}".encode()))

        def kept() -> Iterator[tuple[int, Arrays]]:
            query = "SELECT job, arrays, checksum FROM chunks WHERE round = ? ORDER BY rowid"
            for job, blob, expected in file.execute(query, [number]):
                if not isinstance(blob, bytes) or checksum(job, blob) != expected:
                    raise self._damage("a checksum is wrong")
                yield job, _unpacked(blob)

        def write() -> None:
            nonlocal written
            if waiting:
                with file:
                    file.execute("BEGIN IMMEDIATE")
                    file.executemany("INSERT INTO chunks VALUES (?, ?, ?, ?)", waiting)
            waiting.clear()
            written = time.monotonic()

        def add(job: int, arrays: Arrays) -> None:
            waiting.append((number, job, blob := _packed(arrays), checksum(job, blob)))
            if time.monotonic() - written > _PATIENCE:
                write()

        try:
            yield Round(kept, add)
        finally:
            write()
