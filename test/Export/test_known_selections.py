"""Where and ListDiff of constants and shapes, which an export evaluates."""

import jax
import numpy as np
import pytest
import statelift
import tensorflow as tf
from harness import assert_same, normal
from tf_models import module_of, save, signature
from xla_bundle import Bundle

m = module_of(scale=np.float32(1.5))
BLOCKS = tf.TensorSpec([None, 3, 4])


@signature(BLOCKS)
def constant(x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        products = tf.reduce_prod(x * m.scale, [-1]) + tf.reduce_prod(x)
    values, positions = tf.raw_ops.ListDiff(x=[4, 2, 4, 7], y=[2, 9], out_idx=tf.int64)
    return {
        "gradient": tape.gradient(products, x),
        "columns": tf.boolean_mask(x, [True, False, True, True], axis=2),
        "none": tf.boolean_mask(x, [False] * 3, axis=1),
        "nonzero": tf.where([[0, np.nan], [-0.0, 2]]),
        "values": values,
        "positions": positions,
    }


@signature(BLOCKS)
def pairs(x):
    """The interactions of a recommender's features, each pair once."""
    products = tf.matmul(x, x, transpose_b=True)
    above = 1 - tf.linalg.band_part(tf.ones_like(products), -1, 0)
    return {"y": tf.reshape(tf.boolean_mask(products, above), [-1, 3])}


@signature(BLOCKS)
def of_data(x):
    return {"y": tf.where(x[0, 0] * m.scale > 0)}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return statelift.load(save(tmp_path_factory.mktemp("known"), m, constant, pairs, of_data))


def test_constant_selections_leave_the_batch_open(model, tmp_path):
    model.compile(tmp_path / "bundle", signatures="constant")
    for size in 2, 5:
        x = normal(size, 3, 4)
        assert_same(Bundle(tmp_path / "bundle").call("constant", {"x": x}), constant(x))


def test_a_mask_made_from_shapes_needs_those_sizes(model, tmp_path):
    x = normal(5, 3, 4)
    function = jax.jit(model.signatures["pairs"].to_jax())
    assert_same(function(dict(model.variables), x=x)[1], pairs(x))
    with pytest.raises(statelift.Error, match=r"Where.* needs x.shape\[0\] as a number"):
        model.compile(tmp_path / "bundle", signatures="pairs")


def test_a_mask_of_data_still_needs_the_host(model, tmp_path):
    with pytest.raises(statelift.Error, match=r"host ops:\s+Where"):
        model.compile(tmp_path / "bundle", signatures="of_data")
