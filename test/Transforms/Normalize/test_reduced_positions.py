"""A tf.where in a loop whose rows are only reduced, as T5 has to find the end of its cache."""

import numpy as np
import pytest
import statelift
import tensorflow as tf
from harness import assert_same, command, normal
from tf_models import save, signature


@pytest.mark.parametrize("shape", [(7,), (3, 4, 2)])
def test_the_loop_is_compiled_and_agrees(tmp_path, shape):
    @signature(tf.TensorSpec([None, *shape[1:]]))
    def run(x):
        found = tf.TensorArray(tf.int64, 4)
        for trip in tf.range(4):
            # The last trip finds nothing.
            positions = tf.where(x > tf.cast(trip * trip, tf.float32) - 1)
            ends = [tf.reduce_max(positions), tf.reduce_sum(tf.where(tf.nn.relu(x)))]
            found = found.write(trip, tf.concat([ends, tf.reduce_min(positions, 0)], 0))
        return {"found": found.stack()}

    compiled = statelift.load(save(tmp_path, tf.Module(), run)).signatures["run"]
    assert "host" not in command("inspect", tmp_path).stdout
    for rows in (shape[0], 9, 1, 0):
        x = normal(rows, *shape[1:])
        assert_same(compiled(x=x), run(x))


def test_a_reduction_of_each_row_stays_on_the_host(tmp_path):
    @signature(tf.TensorSpec([3, 2]))
    def run(x):
        total = np.int64(0)
        for trip in tf.range(-1.0, 1.0):
            total += tf.reduce_sum(tf.reduce_max(tf.where(x > trip), 1))
        return {"total": total}

    compiled = statelift.load(save(tmp_path, tf.Module(), run)).signatures["run"]
    assert "host Where" in command("inspect", tmp_path).stdout
    assert_same(compiled(x=normal(3, 2)), run(normal(3, 2)))
