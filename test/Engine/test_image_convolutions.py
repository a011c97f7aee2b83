"""Winograd's method, depthwise convolutions, and the calls that join them."""

import numpy as np
import pytest
import tensorflow as tf
from harness import assert_same, normal
from kernel_table import KernelTable

nn = tf.nn


def conv(x, columns, size=3, stride=1, padding="SAME"):
    channels = x.shape[-1]
    weights = normal(size, size, channels, columns) / np.float32(size * channels**0.5)
    return nn.conv2d(x, weights, stride, padding) + normal(columns)


def depthwise(x, size=(3, 3), stride=1, padding="SAME"):
    weights = normal(*size, x.shape[-1], 1) / np.float32(np.prod(size) ** 0.5)
    y = nn.depthwise_conv2d(x, weights, [1, stride, stride, 1], padding)
    return y * normal(x.shape[-1]) + normal(x.shape[-1], seed=1)


def swish(x):
    return x * tf.sigmoid(x)


def block(x, wide, activation=nn.relu6, **options):
    y = activation(depthwise(activation(conv(x, wide, 1)), **options))
    return conv(y, x.shape[-1], 1)


def images(channels, *sizes):
    return [[(*size, channels)] for size in sizes]


MANY = [(2, 13, 18), (3, 9, 7), (2, 2, 2), (1, 1, 30), (1, 31, 1), (1, 40, 37), (4, 4, 5)]
LARGER = [(2, 13, 18), (3, 9, 7), (1, 40, 37), (2, 7, 7)]
UNEVEN = [[0, 0], [3, 0], [1, 4], [0, 0]]

WINOGRAD = {
    "resident": (lambda x: nn.relu(conv(x, 32)), *images(32, *MANY)),
    "ragged_channels": (lambda x: swish(conv(x, 21)), *images(19, *MANY)),
    "blocked": (lambda x: conv(x, 150), *images(77, *MANY)),
    "deep": (lambda x: conv(x, 16), *images(300, (1, 14, 14))),
    "valid": (lambda x: conv(x, 24, padding="VALID"), *images(16, *LARGER)),
    "explicit": (lambda x: conv(x, 24, padding=UNEVEN), *images(16, *MANY)),
    "padded": (lambda x: conv(tf.pad(x, UNEVEN), 16), *images(16, *LARGER)),
    "residual": (lambda x: nn.relu(x + conv(x, 80)), *images(80, *LARGER)),
    "concatenated": (
        lambda x, y: conv(tf.concat([x, y, x], -1), 40),
        [(1, 17, 19, 20), (1, 17, 19, 50)],
    ),
}
DEPTHWISE = {
    "plain": (depthwise, *images(37, *MANY)),
    "strided": (lambda x: swish(depthwise(x, (5, 5), 2)), *images(24, *MANY)),
    "seven": (lambda x: x + depthwise(x, (7, 7)), *images(48, *LARGER)),
    "seven_strided": (lambda x: depthwise(x, (2, 7), 2, "VALID"), *images(16, *LARGER)),
    "line": (lambda x: conv(depthwise(x, (1, 5)), 20, 1), *images(16, (2, 1, 1000))),
    "wide": (lambda x: conv(depthwise(x), 20, 1), *images(16, (1, 5, 950))),
    "block": (lambda x: x + block(x, 144), *images(24, *MANY)),
    "block_strided": (lambda x: block(x, 100, swish, stride=2), *images(17, *MANY)),
    "block_by_channels": (lambda x: block(x, 600, swish, size=(5, 5)), *images(40, (1, 7, 7))),
    "block_in_bands": (lambda x: block(x, 200, size=(5, 3)), *images(8, (1, 61, 70))),
    "block_uneven": (lambda x: block(x, 32, padding=UNEVEN), *images(16, *LARGER)),
    "stem": (
        lambda x: depthwise(tf.pad(swish(conv(x, 32, 3, 2)), UNEVEN), stride=2, padding="VALID"),
        *images(3, (1, 45, 50), (2, 30, 33)),
    ),
    "turned": (lambda x: block(tf.transpose(x, [2, 1, 0, 3]), 32), *images(16, (9, 11, 2))),
}
CASES = WINOGRAD | DEPTHWISE


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return KernelTable(tmp_path_factory.mktemp("convolutions"), CASES)


@pytest.mark.parametrize("name", CASES)
def test_values(table, name):
    table.check(name)


@pytest.mark.parametrize("name", CASES)
def test_one_call_does_it_all(table, name):
    calls = [kind for kind in table.kernels(name) if kind not in ("pad", "copy")]
    assert calls == ["convolve"]


def test_threads_change_no_bit(table):
    table.check_on_threads([1, 2, 5])


@pytest.mark.parametrize("variable", ["STATELIFT_NO_AVX512", "STATELIFT_BASELINE_CPU"])
def test_narrower_vectors(table, variable):
    table.check_with(variable)


@pytest.mark.parametrize("special", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("name", ["blocked", "valid", "plain"])
def test_a_value_that_is_not_finite_reaches_only_its_own_windows(table, name, special):
    x = table.calls[name][0]["x0"].copy()
    x[0, 5, 6, 3] = x[1, -1, -1, 0] = special
    expected = table.expected(name, {"x0": x})
    assert 0 < np.mean(~np.isfinite(expected["y"])) < 0.1
    assert_same(table.model.signatures[name](x0=x), expected)


@pytest.mark.parametrize("spike", [3e2, 1e4, 1e12, 1e30])
def test_a_large_input_leaves_no_error_outside_its_windows(table, spike):
    x = table.calls["blocked"][0]["x0"].copy()
    x[0, 4, 7, 3] = x[1, 12, 14, 70] = spike
    assert_same(table.model.signatures["blocked"](x0=x), table.expected("blocked", {"x0": x}))


def test_a_window_of_zeros_gives_exactly_the_bias(table):
    x = table.calls["blocked"][0]["x0"].copy()
    x[:, 6:] = 0
    y = table.model.signatures["blocked"](x0=x)["y"]
    np.testing.assert_array_equal(y[:, 7:], np.broadcast_to(normal(150), y[:, 7:].shape))


def test_sums_of_whole_numbers_are_exact(tmp_path):
    weights = np.sign(normal(3, 3, 32, 32))
    shape = (1, 18, 18, 32)
    table = KernelTable(tmp_path, {"signs": (lambda x: nn.conv2d(x, weights, 1, "SAME"), [shape])})
    x = np.sign(normal(*shape))
    exact = nn.conv2d(np.float64(x), np.float64(weights), 1, "SAME")
    np.testing.assert_array_equal(table.model.signatures["signs"](x0=x)["y"], exact)


def test_an_infinite_weight_reaches_only_its_own_channel(tmp_path):
    weights = normal(3, 3, 16, 16)
    weights[0, 1, 2, 3] = np.inf
    case = (lambda x: nn.conv2d(x, weights, 1, "VALID") / 12, [(1, 18, 18, 16)])
    KernelTable(tmp_path, {"infinite": case}).check("infinite")
