"""Writing a file so that a crash leaves the old one or the new one, and nothing else."""

import errno
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """A new file, which takes the path's place only once it is whole and on the disk."""
    if os.path.exists(path) and not os.path.isfile(path):
        code = errno.EISDIR if os.path.isdir(path) else errno.EINVAL
        raise OSError(code, "It is a folder, a pipe or a device. Give a file name", os.fspath(path))
    target = Path(path).resolve()
    draft = target.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with _opened(draft) as file:
            if target.exists():
                os.chmod(draft if draft.exists() else file.fileno(), target.stat().st_mode & 0o7777)
            yield file
            file.flush()
            os.fsync(file.fileno())
            if not draft.exists():  # a descriptor makes it `linkat`, which follows the link
                os.link(f"/proc/self/fd/{file.fileno()}", draft, src_dir_fd=file.fileno())
        draft.replace(target)
        _sync(target.parent)
    except OSError as error:
        raise type(error)(error.errno, error.strerror or str(error), os.fspath(path)) from error
    finally:
        draft.unlink(missing_ok=True)


def _opened(draft: Path) -> IO[bytes]:
    """A file without a name, which a kill cannot leave behind, where the system has such files."""
    if os.path.isdir("/proc/self/fd"):
        with suppress(OSError, AttributeError):
            return open(os.open(draft.parent, os.O_TMPFILE | os.O_WRONLY, 0o666), "wb")
    return draft.open("xb")


def _sync(folder: Path) -> None:
    with suppress(OSError):  # Windows and some network drives cannot
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
