"""Compiled programs kept between runs, in the user's own cache folder."""

import os
import warnings

MOST_BYTES = 512 << 20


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
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_compilation_cache_max_size", MOST_BYTES)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
