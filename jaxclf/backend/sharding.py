"""Work spread over a mesh of devices, on one host or several."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

AXIS = "devices"
EACH, ALL = PartitionSpec(AXIS), PartitionSpec()


def in_a_row(mesh: Any) -> Mesh:
    """A mesh's devices along one axis, whatever its own axes and their types."""
    if not isinstance(mesh, Mesh):
        raise TypeError(f"Expected a mesh, as from jax.make_mesh((4,), ('fits',)), not {mesh!r}.")
    return Mesh(mesh.devices.ravel(), (AXIS,))


def placed(tree: Any, mesh: Mesh, spec: PartitionSpec) -> Any:
    """Arrays that every host holds, divided among the devices (`EACH`) or copied to `ALL`."""

    def place(leaf: Any) -> jax.Array:
        array = np.asarray(leaf)
        return jax.make_array_from_callback(
            array.shape, NamedSharding(mesh, spec), array.__getitem__
        )

    return jax.tree.map(place, tree)


def gathered(tree: Any) -> Any:
    """The whole arrays, on every host."""
    if all(leaf.is_fully_addressable for leaf in jax.tree.leaves(tree)):
        return jax.device_get(tree)
    from jax.experimental.multihost_utils import process_allgather

    return process_allgather(jax.block_until_ready(tree), tiled=True)


def of_all_hosts(value: np.ndarray, mesh: Mesh | None) -> np.ndarray:
    """[hosts, ...] each host's value."""
    if mesh is None or not mesh.is_multi_process:
        return value[None]
    from jax.experimental.multihost_utils import process_allgather

    return process_allgather(value)


def side_by_side(function: Callable[[Any, Any], Any], mesh: Mesh) -> Any:
    """`function(common, own)` on each device, where `own` and the result have a row for each."""

    def local(common: Any, own: Any) -> Any:
        result = function(common, jax.tree.map(lambda leaf: leaf[0], own))
        return jax.tree.map(lambda leaf: leaf[None], result)

    spread = jax.shard_map(local, mesh=mesh, in_specs=(ALL, EACH), out_specs=EACH, check_vma=False)
    return jax.jit(spread, in_shardings=(NamedSharding(mesh, ALL), NamedSharding(mesh, EACH)))


def added_up(function: Callable[[Any, Any, Any], Any], mesh: Mesh, common: Any, rows: Any) -> Any:
    """The sum over the devices of `function(common, their rows, their number)`."""

    def local(common: Any, rows: Any) -> Any:
        return jax.lax.psum(function(common, rows, jax.lax.axis_index(AXIS)), AXIS)

    spread = jax.shard_map(local, mesh=mesh, in_specs=(ALL, EACH), out_specs=ALL, check_vma=False)
    return spread(common, rows)
