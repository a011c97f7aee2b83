"""Attention, in the layouts and with the masks that libraries write, runs as one kernel."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from harness import assert_same
from kernel_table import KernelTable


def attention(before=lambda s, q, k: s / 4, after=lambda p, q, k: p):
    def function(q, k, v):
        scores = before(tf.matmul(q, k, transpose_b=True), q, k)
        return after(tf.nn.softmax(scores), q, k) @ v

    return function


def is_causal(q, k):
    return tf.range(tf.shape(q)[-2])[:, None] >= tf.range(tf.shape(k)[-2])


def is_present(k):
    return k[:, :1, None, :, 0] > -0.5


def is_answered(q):
    return q[..., :1] > -0.5


def merged_heads(q, k, v):
    """Heads are a part of the batch, but for the mask, as in BART."""
    batch, queries, keys = tf.shape(q)[0], tf.shape(q)[2], tf.shape(k)[2]
    penalty = -1e9 * (1 - tf.cast(is_present(k), tf.float32))
    q, k, v = (tf.reshape(x, [batch * 3, -1, x.shape[-1]]) for x in (q, k, v))
    scores = tf.reshape(tf.matmul(q, k, transpose_b=True), [batch, 3, queries, keys]) + penalty
    return tf.nn.softmax(tf.reshape(scores, [batch * 3, queries, keys])) @ v


def keys_first(q, k, v):
    weights = tf.nn.softmax(tf.einsum("bhkd,bhqd->bhqk", k, q) * 0.3)
    return tf.einsum("bhkw,bhqk->bhwq", v, weights)


def shared_keys(q, k, v):
    weights = tf.nn.softmax(tf.einsum("bhqd,bkd->bhqk", q, k[:, 0]))
    return tf.einsum("bhqk,bkw->bqhw", weights, v[:, 0])


def keras_form(q, k, v):
    q, k, v = (tf.transpose(x, [0, 2, 1, 3]) for x in (q, k, v))
    mask = is_causal(q[:, :, 0], k[:, :, 0])[None, None]
    weights = keras.layers.Softmax().call(tf.einsum("aecd,abcd->acbe", k, q), mask)
    return tf.einsum("acbe,aecd->abcd", weights, v)


def calls(*sizes):
    return [[(b, 3, q, 20), (b, 3, k, 20), (b, 3, k, 13)] for b, q, k in sizes]


FIXED = calls((2, 70, 200))
OPEN = calls((2, 21, 35), (3, 130, 97), (2, 2, 2), (1, 17, 300), (2, 1, 9), (2, 9, 1))
FUNCTIONS = {
    "plain": attention(),
    "sharp": attention(lambda s, q, k: s * 9),
    "causal": attention(lambda s, q, k: tf.where(is_causal(q, k), s, -np.inf)),
    "padded": attention(lambda s, q, k: tf.where(~is_present(k), -1e9, s / 4)),
    "biased": attention(lambda s, q, k: s * 0.2 - q[..., :1] * k[:, :, None, :, 1]),
    "gated": attention(after=lambda p, q, k: p * k[:, :, None, :, 2]),
    "unanswered": attention(
        lambda s, q, k: tf.where(is_answered(q), s, -np.inf),
        lambda p, q, k: tf.where(is_answered(q), p, 0.0),
    ),
    "all_masked": attention(lambda s, q, k: tf.where(is_answered(q), s, -np.inf)),
    "late_keys": attention(lambda s, q, k: tf.where(tf.range(tf.shape(k)[2]) < 150, -np.inf, s)),
    "merged_heads": merged_heads,
    "keys_first": keys_first,
    "shared_keys": shared_keys,
    "keras": keras_form,
}
CASES = {
    f"{name}_{kind}": (function, *shapes)
    for name, function in FUNCTIONS.items()
    for kind, shapes in {"fixed": FIXED, "open": OPEN}.items()
}


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return KernelTable(tmp_path_factory.mktemp("attention"), CASES)


@pytest.mark.parametrize("name", CASES)
def test_values(table, name):
    table.check(name)


@pytest.mark.parametrize("name", CASES)
def test_it_is_one_kernel(table, name):
    assert "attend" in table.kernels(name)


def test_threads_change_no_bit(table):
    table.check_on_threads([1, 3])


@pytest.mark.parametrize("variable", ["STATELIFT_NO_AVX512", "STATELIFT_BASELINE_CPU"])
def test_narrower_vectors(table, variable):
    table.check_with(variable)


@pytest.mark.parametrize("special", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("operand", ["x0", "x1", "x2"])
def test_a_value_that_is_not_finite_reaches_what_it_does_in_tensorflow(table, operand, special):
    inputs = {key: x.copy() for key, x in table.calls["plain_fixed"][0].items()}
    inputs[operand][1, 2, 60, 5] = special
    expected = table.expected("plain_fixed", inputs)
    assert 0 < np.mean(~np.isfinite(expected["y"])) < 0.2
    assert_same(table.model.signatures["plain_fixed"](**inputs), expected)


def test_weights_that_are_needed_elsewhere_are_computed(tmp_path):
    def function(q, k, v):
        weights = tf.nn.softmax(tf.matmul(q, k, transpose_b=True))
        return weights @ v + weights[..., :13]

    KernelTable(tmp_path, {"both": (function, *FIXED)}).check("both")
