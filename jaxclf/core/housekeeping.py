"""Keeping a long-running process within the memory maps that Linux allows it.

Each compiled program holds hundreds, and XLA crashes when none are left.
"""

import gc
from pathlib import Path

import jax

_MAPS, _LIMIT = Path("/proc/self/maps"), Path("/proc/sys/vm/max_map_count")
_BETWEEN_LOOKS = 40  # traces
_traces = 0


def note_trace() -> None:
    """Count a trace, after which a program may be compiled."""
    global _traces
    _traces += 1


def make_room() -> None:
    """Drop JAX's compiled programs if most of the maps are taken."""
    global _traces
    if _traces < _BETWEEN_LOOKS or not _LIMIT.exists():
        return
    _traces = 0
    if _MAPS.read_bytes().count(b"\n") > 0.7 * int(_LIMIT.read_text()):
        jax.clear_caches()
        gc.collect()
