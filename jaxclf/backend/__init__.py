"""All that depends on the device or on JAX's version: compiling, precision, threads and tiles."""

from .compiling import Style, compiled, optimized, program_for
from .control import any_lane, barrier, eigenvectors, either, lane_by_lane, only_if, with_batching
from .device import by_device, has_float64, on_cpu, workers
from .fusing import fused_scan
from .precision import (
    as_dtype,
    cast,
    cast_floats,
    data_precision,
    derived,
    holds_float64,
    is_float,
    working_dtype,
)
from .switch import replaceable
from .threads import in_threads, over_blocks
from .tiles import Tile, map_rows, map_tiles, over_tiles, row_wise
from .transfer import LINE, aligned, aligned_copy, on_device, padded
