"""Open sizes beside extreme numbers, and far above those that the engine tunes for."""

import sys

import numpy as np
import pytest
import statelift
import tensorflow as tf
from harness import assert_same, normal, resident_bytes
from tf_models import ROW, module_of, save, signature

m = module_of(w=normal(2, 512))


@signature(ROW)
def backwards(x):
    begin, strides = tf.constant([0, -1], tf.int64), tf.constant([1, -1], tf.int64)
    end = tf.stack([tf.size(x, tf.int64), -sys.maxsize])
    return {"end": end, "y": tf.strided_slice(tf.stack([x, x]), begin, end, strides)}


@signature(tf.TensorSpec([6, 4]), tf.TensorSpec([2], tf.int64))
def padded(x, numbers):
    return {"y": tf.pad(x, tf.stack([numbers % 7, numbers % 5]))}


@signature(tf.TensorSpec([None, 2]))
def last_state(x):
    def step(state, row):
        return tf.maximum(state / 2, row[None] @ m.w)

    return {"y": tf.foldl(step, x, tf.zeros([1, 512]))}


@signature(ROW)
def pairs(x):
    table = x[:, None] * x[None]
    return {"rows": tf.reduce_min(table, 1), "columns": tf.reduce_max(table, 0)}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save(tmp_path_factory.mktemp("extremes"), m, backwards, padded, last_state, pairs)


def test_a_number_near_the_least_int64_is_not_taken_for_a_size(folder):
    call = statelift.load(folder).signatures["backwards"]
    for size in 4, 5, 6:
        x = normal(size)
        assert_same(call(x=x), backwards(x))


def test_a_small_size_may_have_a_formula_whose_terms_overflow(folder):
    call, x = statelift.load(folder).signatures["padded"], normal(6, 4)
    for numbers in (2, 12), (4, 6), (2, 2**31 - 1), (2**31 - 1, 2**31 - 2), (3, 8):
        inputs = {"x": x, "numbers": np.int64(numbers)}
        assert_same(call(**inputs), padded(**inputs))


@pytest.mark.parametrize(("function", "shape"), [(last_state, (50_000, 2)), (pairs, (5000,))])
def test_a_long_input_takes_no_memory_for_a_table(folder, function, shape):
    model = statelift.load(folder)
    call, x = model.signatures[function.__name__], normal(*shape)
    for size in 5, 6:
        assert_same(call(x=x[:size]), function(x[:size]))
    before = resident_bytes()
    result = call(x=x)
    # The table would take 100 MB.
    assert resident_bytes() - before < 50e6
    assert_same(result, function(x))
