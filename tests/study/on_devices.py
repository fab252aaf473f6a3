"""Run by `test_devices.py`, as `on_devices.py FOLDER DEVICES [PORT PROCESS]`."""

import json
import sys
import warnings
from pathlib import Path

import jax
import numpy as np

import jaxclf as jc


def results(folder, mesh):
    iris, splits = jc.datasets.iris(), jc.KFold(3, repeats=7)
    tuned = jc.Tuned(jc.LDA(), {"shrinkage": [0, 0.3, 0.9]}, 3)
    rates = {"learning_rate": [0.001, 0.003, 0.01]}
    kept = {"mesh": mesh, "checkpoint": folder / "study"}
    found = [
        jc.sweep(jc.Adaline(epochs=2), rates, iris, jc.KFold(7), mesh=mesh).errors,
        jc.cross_validate(tuned, iris, splits, **kept).errors,
        jc.cross_validate(tuned, iris, splits, **kept).errors,
        jc.bootstrap(jc.QDA(), iris, 13, mesh=mesh).e632_plus,
        jc.fit(jc.QDA(), iris, mesh=mesh).posterior(iris),
        jc.fit(jc.PCA(2), iris, mesh=mesh).state.components,
        jc.fit(jc.KMeans(4, restarts=2), iris, mesh=mesh).state.centers,
    ]
    return [np.ravel(each).tolist() for each in found]


if __name__ == "__main__":
    folder, devices, *cluster = sys.argv[1:]
    warnings.simplefilter("error", RuntimeWarning)
    jax.config.update("jax_num_cpu_devices", int(devices))
    if cluster:
        address = f"127.0.0.1:{cluster[0]}"
        jax.distributed.initialize(address, 2, int(cluster[1]), coordinator_bind_address=address)
    count = jax.device_count()
    mesh = jax.make_mesh((2, 2), ("a", "b")) if count == 4 else jax.make_mesh((count,), ("fits",))
    if count == 4:  # as users of other sharded code will have done
        jax.set_mesh(mesh)
    found = results(Path(folder), mesh if count > 1 else None)
    Path(folder, f"{jax.process_index()}.json").write_text(json.dumps(found))
