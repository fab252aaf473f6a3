"""Compiled programs kept between runs, in the user's own cache folder."""

import os
import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

MOST_BYTES = 512 << 20
_UNREADABLE = re.compile("Error reading persistent compilation cache entry for '(.+?)'")


def keep_compiled_programs() -> None:
    """Turn JAX's persistent cache on, unless the user has set up one."""
    import jax
    import platformdirs

    if jax.config.jax_compilation_cache_dir:  # type: ignore[attr-defined]
        return
    folder = platformdirs.user_cache_path("jaxclf")
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        status = folder.stat()
    except OSError:
        return
    # Whoever can write there can run code as this user.
    if hasattr(os, "getuid") and (status.st_uid != os.getuid() or status.st_mode & 0o022):
        warnings.warn(f"Others can write to {folder}, so it is not used as a cache.", stacklevel=1)
        return
    # JAX notes an entry's time once it is whole, and adds no more while one has none.
    _drop(folder, lambda key: not (folder / f"{key}-atime").exists())
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_compilation_cache_max_size", MOST_BYTES)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


def mended(warning: str) -> bool:
    """If JAX warns of an entry that it cannot read, drop it, so that it is made anew."""
    if not (found := _UNREADABLE.match(warning)):
        return False
    import jax
    import platformdirs

    folder = platformdirs.user_cache_path("jaxclf")
    own = jax.config.jax_compilation_cache_dir == str(folder)  # type: ignore[attr-defined]
    return own and _drop(folder, lambda key: found[1] in (key, key.rpartition("-")[0]))


def _drop(folder: Path, broken: Callable[[str], bool]) -> bool:
    """Delete entries under JAX's own lock, and say whether that could be done."""
    import filelock

    with suppress(OSError), filelock.FileLock(folder / ".lockfile", timeout=10):
        keys = [path.name.removesuffix("-cache") for path in folder.glob("*-cache")]
        for key in filter(broken, keys):
            for ending in "cache", "atime":
                (folder / f"{key}-{ending}").unlink(missing_ok=True)
        return True
    return False
