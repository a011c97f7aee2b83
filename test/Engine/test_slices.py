"""Ops that compute only the part of their result that is read."""

import itertools

import numpy as np
import pytest
import tensorflow as tf
from harness import normal
from kernel_table import KernelTable


def weight(*shape):
    return tf.constant(normal(*shape, seed=sum(shape)) / 4)


def flattened_dense(x):
    return tf.tensordot(x, weight(24, 24), 1) + weight(24)


def normalized(x):
    mean, variance = tf.nn.moments(x, [-1], keepdims=True)
    return (x - mean) * tf.math.rsqrt(variance + 1e-3)


def encoder_layer(x):
    def heads(y):
        return tf.transpose(tf.reshape(y, [tf.shape(x)[0], -1, 3, 8]), [0, 2, 1, 3])

    q, k, v = heads(flattened_dense(x)), heads(x @ weight(24, 24)), heads(tf.tanh(x))
    attended = tf.nn.softmax(tf.matmul(q, k, transpose_b=True) / 4) @ v
    x = normalized(x + tf.reshape(tf.transpose(attended, [0, 2, 1, 3]), tf.shape(x)))
    return normalized(x + tf.nn.gelu(flattened_dense(x)))


def joined(x):
    y = tf.concat([tf.exp(x), x[:, :, 1::2] * x[:, :1, :12], tf.ones_like(x)], -1)
    return tf.where(y > 0.5, y, tf.reduce_max(x, [0, 2])[:, None])


LAYERS = {"encoder": encoder_layer, "joined": joined}
TOKENS = {
    "first": np.s_[:, 0],
    "last": np.s_[:, -1:],
    "strided": np.s_[:, 1::3],
    "one_sequence": np.s_[1],
    "features": np.s_[..., 3:9],
    "everywhere": np.s_[:1, 2:5, ::5],
}
SEQUENCES = {"fixed": [[(2, 40, 24)]], "open": [[(3, 17, 24)], [(2, 40, 24)], [(2, 1, 24)]]}
CASES = {
    f"{layer}_{part}_{kind}": (lambda x, f=LAYERS[layer], s=TOKENS[part]: f(x)[s], *SEQUENCES[kind])
    for layer, part, kind in itertools.product(LAYERS, TOKENS, SEQUENCES)
}


def convolved(x, taps, stride, padding, dilation=1):
    y = tf.nn.conv2d(x, weight(taps, taps, 16, 16), stride, padding, dilations=dilation)
    return tf.nn.relu(y + weight(16))


WINDOWS = {
    "same": (3, 1, "SAME"),
    "valid": (3, 1, "VALID"),
    "strided": (4, 2, "SAME"),
    "dilated": (3, 1, "SAME", 2),
    "pointwise": (1, 2, "VALID"),
    "wide_padding": (1, 1, [[0, 0], [3, 3], [3, 3], [0, 0]]),
}
PIXELS = {
    "even": np.s_[:, ::2, ::2],
    "odd": np.s_[:, 1::2, 2::3],
    "corner": np.s_[:, :2, -1:],
    "middle": np.s_[1:, 3:5, 2:],
}
CASES |= {
    f"{window}_{part}": (
        lambda x, w=WINDOWS[window], s=PIXELS[part]: convolved(convolved(x, 3, 1, "SAME"), *w)[s],
        [(2, 13, 16, 16)],
    )
    for window, part in itertools.product(WINDOWS, PIXELS)
}


def residual_stage(x):
    x = tf.nn.relu(x + convolved(convolved(x, 3, 1, "SAME"), 1, 1, "VALID"))
    return convolved(x, 1, 2, "VALID") - convolved(x, 1, 2, "SAME") ** 2


CASES["stage"] = (residual_stage, [(1, 15, 16, 16)])
CASES["stage_of_one_row"] = (residual_stage, [(1, 2, 16, 16)])
CASES["stage_open"] = (residual_stage, [(1, 15, 16, 16)], [(1, 8, 16, 16)], [(1, 2, 16, 16)])


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return KernelTable(tmp_path_factory.mktemp("slices"), CASES)


@pytest.mark.parametrize("name", CASES)
def test_values(table, name):
    table.check(name)


@pytest.mark.parametrize("kind", SEQUENCES)
def test_one_token_needs_no_attention_between_the_others(table, kind):
    assert "attend" in table.kernels(f"encoder_features_{kind}")
    assert "attend" not in table.kernels(f"encoder_last_{kind}")
