"""Optimizer steps on an embedding, whose Unique an export pads. TensorFlow is the reference."""

import jax
import numpy as np
import pytest
import statelift
import tensorflow as tf
from harness import assert_same, normal
from iree_bundle import IreeBundle
from tf_models import module_of, save, signature
from xla_bundle import Bundle, CheckFailed

IDS = tf.TensorSpec([None], tf.int64)
BATCHES = [[3, 0, 3, 3, 8, 0], [5, 5], [4], [6, 2, 1, 0]]
OPTIMIZERS = {
    "adam": lambda: tf.compat.v1.train.AdamOptimizer(0.1),
    "ftrl": lambda: tf.compat.v1.train.FtrlOptimizer(0.1, l1_regularization_strength=0.01),
    "rmsprop": lambda: tf.compat.v1.train.RMSPropOptimizer(0.1, momentum=0.5),
}


def training(make_optimizer):
    m = module_of(table=normal(9, 4))
    m.optimizer = make_optimizer()

    @signature(IDS)
    def step(ids):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(tf.sin(tf.gather(m.table, ids)))
        m.optimizer.apply_gradients([(tape.gradient(loss, m.table), m.table)])
        return {"table": m.table + 0}

    return m, step


def lazy_steps():
    """Gathers and divides its rows, so the padding holds NaN, and steps only in a branch."""
    m = module_of(table=normal(9, 4), peaks=np.zeros((9, 4), np.float32))

    @signature(IDS)
    def step(ids):
        distinct, places = tf.unique(ids)
        ones = tf.ones([tf.size(ids), 4])
        sums = tf.math.unsorted_segment_sum(ones, places, tf.shape(distinct)[0])
        peaks = tf.maximum(tf.gather(m.peaks, distinct) / 2, sums)
        m.peaks.scatter_update(tf.IndexedSlices(peaks, distinct))
        change = tf.IndexedSlices(sums / peaks * [[1.0, 2, 3, 4]], distinct)
        tf.cond(ids[0] != 5, lambda: m.table.scatter_sub(change)[0], lambda: m.table[0])
        return {
            "table": m.table + tf.convert_to_tensor(tf.IndexedSlices(peaks, distinct, [9, 4])),
            "rows": tf.gather(peaks, places),
        }

    return m, step


def saved(folder, name):
    m, step = lazy_steps() if name == "lazy" else training(OPTIMIZERS[name])
    path = save(folder / "model", m, step)
    return statelift.load(path), step


@pytest.mark.parametrize(
    ("name", "runner"),
    [*((name, Bundle) for name in [*OPTIMIZERS, "lazy"]), ("lazy", IreeBundle)],
)
def test_a_bundle_takes_tensorflows_steps(tmp_path, name, runner):
    model, step = saved(tmp_path, name)
    model.compile(tmp_path / "bundle")
    bundle = runner(tmp_path / "bundle")
    for ids in map(np.int64, BATCHES):
        assert_same(bundle.call("step", {"ids": ids}), step(ids))


def test_a_jax_function_takes_them(tmp_path):
    model, step = saved(tmp_path, "adam")
    function = jax.jit(model.signatures["step"].to_jax())
    state = dict(model.variables)
    for ids in map(np.int64, BATCHES[:2]):
        state, outputs = function(state, ids=ids)
        assert_same(outputs, step(ids))


@pytest.mark.parametrize("bad", [-1, 9, np.iinfo(np.int64).min])
def test_a_bad_index_is_not_taken_for_padding(tmp_path, bad):
    model, _ = saved(tmp_path, "lazy")
    model.compile(tmp_path / "bundle")
    with pytest.raises(CheckFailed, match="is not in"):
        Bundle(tmp_path / "bundle").call("step", {"ids": np.int64([2, bad, 2])})


SEEN = {
    "values": lambda table, distinct, places: distinct,
    "order": lambda table, distinct, places: places,
    "length": lambda table, distinct, places: tf.shape(distinct)[0],
    "rows": lambda table, distinct, places: tf.gather(table, distinct),
    "sum": lambda table, distinct, places: tf.reduce_sum(tf.gather(table, distinct)),
    "columns": lambda table, distinct, places: tf.gather(
        tf.gather(table, distinct, axis=1), places
    ),
    "broadcast": lambda table, distinct, places: tf.gather(
        tf.gather(table[0], distinct) * table[:, :1], places
    ),
}


@pytest.mark.parametrize("name", SEEN)
def test_padding_that_would_be_seen_is_refused(tmp_path, name):
    m = module_of(table=normal(4, 4))

    @signature(tf.TensorSpec([4], tf.int32))
    def look(ids):
        return {"y": SEEN[name](m.table, *tf.unique(ids))}

    model = statelift.load(save(tmp_path / "model", m, look))
    with pytest.raises(statelift.Error, match="Unique"):
        model.compile(tmp_path / "bundle")
