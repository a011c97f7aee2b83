"""Trains with the batch sharded over four CPU devices, for test_jax.py.

mesh_worker.py MODEL FOLDER [ADDRESS RANK]: alone, or as one of two processes with two devices each.
It reads FOLDER/batches.npz, and writes the state and the compiled text for each type of axis.
"""

import sys
import warnings
from pathlib import Path

import jax
import numpy as np
import pytest
import statelift
from jax.sharding import AxisType, NamedSharding, PartitionSpec


def train(model, batches, mesh):
    def place(arrays, *axes):
        sharding = NamedSharding(mesh, PartitionSpec(*axes))
        return jax.make_array_from_process_local_data(sharding, arrays)

    pure = model.signatures["train"].to_jax()
    step = jax.jit(pure, donate_argnums=0)
    state = place(dict(model.variables))
    mine = {
        name: np.split(values, jax.process_count(), axis=1)[jax.process_index()]
        for name, values in batches.items()
    }
    first = place({name: values[0] for name, values in mine.items()}, "batch")
    text = step.lower(state, **first).compile().as_text()
    old, (state, outputs) = state, step(state, **first)
    assert old["w"].is_deleted()
    assert not outputs["errors"].is_fully_replicated

    rest = place({name: values[1:] for name, values in mine.items()}, None, "batch")
    scan = jax.jit(lambda s, all_: jax.lax.scan(lambda s, batch: pure(s, **batch), s, all_))
    state, outputs = scan(state, rest)
    # With x64 off, this one is checked for overflow.
    state, _ = jax.jit(model.signatures["multiply"].to_jax())(state, by=5)

    # A failure on all devices ends the program ahead of its collectives, and it can run again.
    @jax.jit
    def multiply_and_train(state, by, batch):
        return pure(model.signatures["multiply"].to_jax()(state, by=by)[0], **batch)

    jax.block_until_ready(multiply_and_train(state, 1, first))
    with pytest.raises((ValueError, jax.errors.JaxRuntimeError), match="'product' does not fit"):
        jax.block_until_ready(multiply_and_train(state, 2**30, first))
    jax.block_until_ready(multiply_and_train(state, 1, first))
    return {key: np.asarray(v) for key, v in (state | {"loss": outputs["loss"]}).items()}, text


def differentiate(model, batch, mesh):
    """The gradient of a shared weight is summed over the devices, however the batch is split."""
    pure, state = model.signatures["train"].to_jax(checks="return"), dict(model.variables)

    def errors(w, batch):
        return pure(state | {"w": w}, **batch)[1]["errors"]

    def by_rows(w, batch):
        return jax.vmap(errors, (None, 0))(w, {name: x[:, None] for name, x in batch.items()})

    def gradient(function, batch):
        return jax.jit(jax.grad(lambda *given: function(*given).sum()))(state["w"], batch)

    whole, split = PartitionSpec(), PartitionSpec("batch")
    by_shards = jax.shard_map(errors, mesh=mesh, in_specs=(whole, split), out_specs=split)
    expected = gradient(errors, batch)
    with jax.set_mesh(mesh):
        for function in errors, by_rows, by_shards:
            actual = gradient(function, jax.device_put(batch, split))
            np.testing.assert_allclose(actual, expected, 1e-4, 1e-5)


def main(path, folder, address=None, rank="0"):
    jax.config.update("jax_num_cpu_devices", 2 if address else 4)
    if address:
        jax.config.update("jax_cpu_collectives_implementation", "gloo")
        jax.distributed.initialize(
            address,
            2,
            int(rank),
            cluster_detection_method="deactivate",
            coordinator_bind_address=address,
        )
    warnings.simplefilter("error")
    model, batches = statelift.load(path), dict(np.load(Path(folder, "batches.npz")))
    for name, types in [("default", None), ("auto", (AxisType.Auto,))]:
        mesh = jax.make_mesh((4,), ("batch",), types)
        state, text = train(model, batches, mesh)
        if not address:
            differentiate(model, {name: values[0] for name, values in batches.items()}, mesh)
        np.savez(Path(folder, f"{name}{rank}.npz"), **state)
        Path(folder, f"{name}{rank}.txt").write_text(text)


if __name__ == "__main__":
    main(*sys.argv[1:])
