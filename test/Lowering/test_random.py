"""Random ops that keep their own place in their stream."""

import numpy as np
import pytest
import statelift
import tensorflow as tf
from harness import assert_same, command
from tf_models import save, signature
from xla_bundle import Bundle


def bounded(shape, means):
    return tf.raw_ops.ParameterizedTruncatedNormal(
        shape=shape, means=means, stdevs=1.5, minvals=-1.0, maxvals=2.5, seed=3
    )


DRAWS = {
    "uniform": lambda: tf.random.uniform([7], seed=3),
    "integers": lambda: tf.random.uniform([5], 2, 90, tf.int64, seed=3),
    "normal": lambda: tf.random.normal([3, 3], seed=3),
    "truncated": lambda: tf.random.truncated_normal([9], seed=3),
    "categorical": lambda: tf.random.categorical([[0.0, 1.0, 0.5]] * 2, 6, seed=3),
    "shuffle": lambda: tf.random.shuffle(tf.range(11), seed=3),
    "stateless_shuffle": lambda: tf.random.experimental.stateless_shuffle(
        tf.random.uniform([11, 2], seed=3), [4, 5]
    ),
    "gamma": lambda: tf.random.gamma([5], [0.4, 1.0, 6.0], seed=3),
    "poisson": lambda: tf.random.poisson([5], [[2.5], [40.0]], seed=3),
    "bounded": lambda: bounded([11, 13], 0.0),
    "bounded_rows": lambda: bounded([3, 5], [0.0, 1.0, -4.0]),
    "in_a_loop": lambda: tf.map_fn(
        lambda x: x + tf.random.uniform([], seed=3), tf.ones(4), None, 1
    ),
}


def save_draw(folder, draw):
    @signature()
    def sample():
        return {"y": draw()}

    return save(folder, tf.Module(), sample), sample


@pytest.mark.parametrize("name", DRAWS)
def test_a_seeded_op_follows_tensorflow_from_call_to_call(tmp_path, name):
    path, sample = save_draw(tmp_path / "model", DRAWS[name])
    command("compile", path, "-o", tmp_path / "bundle")
    model, bundle = statelift.load(path), Bundle(tmp_path / "bundle")
    for _ in range(3):
        expected = sample()
        assert_same(model.signatures["sample"](), expected)
        assert_same(bundle.call("sample", {}), expected)
    assert [key.split("/")[0] for key in model.variables] == ["_rng"]


def test_an_unseeded_op_differs_between_calls_and_loads(tmp_path):
    path, _ = save_draw(tmp_path, lambda: tf.random.uniform([8]))
    first, second = (statelift.load(path).signatures["sample"] for _ in range(2))
    draws = [call()["y"] for call in (first, first, second)]
    assert len(np.unique(draws, axis=0)) == 3
