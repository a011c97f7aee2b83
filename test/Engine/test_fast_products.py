"""Products with large weights, which some processors run by the fast inner product.

That method adds a row's elements to the weights, so it would lose a small element beside a large
one, and spread a NaN. Whichever way a product runs, its error must stay that of a plain sum.
"""

import numpy as np
import pytest
import statelift
import tensorflow as tf
from harness import normal
from kernel_table import KernelTable

ROWS, DEPTH, COLUMNS = 29, 500, 300


def with_weight(function, *shape):
    weight = tf.constant(normal(*shape, seed=7) / np.sqrt(np.prod(shape[:-1]), dtype=np.float32))
    return lambda x: function(x, weight)


def rows_of(depth, *counts):
    return [[(count, depth)] for count in counts]


CASES = {
    "whole_panels": (with_weight(tf.matmul, 384, 256), *rows_of(384, 16)),
    "ragged_ends": (with_weight(tf.matmul, 131, 301), *rows_of(131, 13)),
    "many_blocks": (with_weight(tf.matmul, 1001, 270), *rows_of(1001, 150)),
    "open_rows": (with_weight(tf.matmul, 200, 320), *rows_of(200, 40, 3, 12, 11, 133)),
    "activated": (with_weight(lambda x, w: tf.nn.gelu(x @ w + 1), 400, 290), *rows_of(400, 21)),
    "residual": (with_weight(lambda x, w: tf.nn.relu(x @ w + x), 260, 260), *rows_of(260, 30)),
    "strided_window": (
        with_weight(lambda x, w: tf.nn.conv2d(x, w, 2, "SAME"), 3, 3, 40, 256),
        [(1, 9, 9, 40)],
    ),
}


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return KernelTable(tmp_path_factory.mktemp("products"), CASES)


@pytest.mark.parametrize("name", CASES)
def test_values(table, name):
    table.check(name)


def test_threads_change_no_bit(table):
    table.check_on_threads([1, 3])


@pytest.fixture(scope="module")
def multiply(tmp_path_factory):
    """Returns a function that multiplies by a variable, before and after that has been packed."""
    module = tf.Module()
    module.w = tf.Variable(np.zeros((DEPTH, COLUMNS), np.float32))
    function = tf.function(lambda x: {"y": x @ module.w}, autograph=False)
    folder = tmp_path_factory.mktemp("variable")
    tf.saved_model.save(
        module, str(folder), function.get_concrete_function(tf.TensorSpec((ROWS, DEPTH)))
    )
    model = statelift.load(folder)

    def run(x, w):
        model.variables["w"] = w
        first, *later = (model.signatures["serving_default"](x=x)["y"] for _ in range(3))
        for result in later:
            np.testing.assert_array_equal(result, first)
        return first

    return run


def pattern(seed, share, *shape):
    return np.random.default_rng(seed).random(shape) < share


def spread(seed, *shape):
    return 10 ** np.random.default_rng(seed).uniform(-6, 6, shape)


ODD_TERMS = np.arange(DEPTH) % 2
OPERANDS = {
    "plain": lambda x, w: (x, w),
    "positive": lambda x, w: (abs(x), abs(w)),
    "tiny_rows_and_vast_weights": lambda x, w: (x * 1e-25, w * 1e25),
    "vast_rows": lambda x, w: (x * 1e30, w),
    "uneven_rows": lambda x, w: (x * spread(1, ROWS, 1), w),
    "uneven_columns": lambda x, w: (x, w * spread(2, COLUMNS)),
    "uneven_terms": lambda x, w: (x * spread(3, DEPTH), w / spread(3, DEPTH, 1)),
    "large_elements_meet_small_weights": lambda x, w: (
        x * 1e4**ODD_TERMS,
        w / 1e4 ** ODD_TERMS[:, None],
    ),
    "a_spike_meets_zeros": lambda x, w: (
        x + 1e7 * (np.arange(DEPTH) == 9),
        w * (np.arange(DEPTH) != 9)[:, None],
    ),
    "sparse_rows": lambda x, w: (x * pattern(4, 0.02, ROWS, DEPTH), w),
    "rows_of_zeros": lambda x, w: (x * pattern(5, 0.5, ROWS, 1), w),
    "columns_of_zeros": lambda x, w: (x, w * pattern(6, 0.9, COLUMNS)),
    "masked_weights": lambda x, w: (x * (np.arange(DEPTH) > 150), np.triu(w)),
}


@pytest.mark.parametrize("name", OPERANDS)
def test_the_error_is_small_beside_the_products_that_are_summed(multiply, name):
    operands = OPERANDS[name](normal(ROWS, DEPTH, seed=1), normal(DEPTH, COLUMNS, seed=2))
    x, w = (operand.astype(np.float32) for operand in operands)
    exact = x.astype(np.float64) @ w
    assert np.all(abs(multiply(x, w) - exact) <= 2e-6 * (abs(x).astype(np.float64) @ abs(w)))


def test_whole_numbers_are_multiplied_exactly(multiply):
    x, w = np.rint(normal(ROWS, DEPTH, seed=1) * 90), np.rint(normal(DEPTH, COLUMNS, seed=2) * 90)
    np.testing.assert_array_equal(multiply(x, w), x.astype(np.float64) @ w)


@pytest.mark.parametrize("special", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("operand", [0, 1])
def test_a_value_that_is_not_finite_reaches_only_its_row_or_column(multiply, operand, special):
    operands = normal(ROWS, DEPTH, seed=1), normal(DEPTH, COLUMNS, seed=2)
    operands[operand][20, 100] = special
    expected = tf.matmul(*operands).numpy()
    assert np.sum(~np.isfinite(expected)) == (COLUMNS, ROWS)[operand]
    np.testing.assert_allclose(multiply(*operands), expected, atol=1e-3)
