"""Kernels that work in blocks, or differently on ordered data, on inputs long enough to show it."""

import numpy as np
import pytest
import tensorflow as tf
from case_table import CaseTable

ops = tf.raw_ops
random = np.random.default_rng(0)


def integers(limit, *shape):
    return random.integers(limit, size=shape)


def words(limit, *shape):
    return np.char.mod("a word that is long: %d", integers(limit, *shape)).astype(object)


def with_nans(limit, *shape):
    return random.choice([np.nan, -0.0, *range(limit)], shape).astype(np.float32)


def entries(count, *, ordered):
    """The indices and values of a sparse tensor of shape (6, 7, 20)."""
    places = random.permutation(840)[:count]
    indices = np.unravel_index(np.sort(places) if ordered else places, (6, 7, 20))
    return np.stack(indices, 1), integers(9, count)


def sparse(indices, values):
    return tf.SparseTensor(indices, values, (6, 7, 20))


def sets(i, x, j, y):
    a, b = sparse(i, x), sparse(j, y)
    texts = [each.with_values(tf.strings.as_string(each.values)) for each in (a, b)]
    return tf.sets.union(a, b), tf.sets.difference(*texts), tf.sets.size(a)


def gradients(i, x, j, y):
    a, b = (sparse(indices, tf.cast(values, tf.float32)) for indices, values in [(i, x), (j, y)])
    total, part = tf.sparse.add(a, b, 6.0), tf.sparse.slice(a, (1, 0, 5), (4, 7, 9))
    return total, [tf.gradients(z.values, a.values, z.values + 1) for z in (total, part)]


def combined(boxes, scores):
    return tf.image.combined_non_max_suppression(boxes, scores, 30, 100, 0.4, 0.2)


PAIRS = [
    (*entries(first, ordered=True), *entries(second, ordered=True))
    for first, second in [(300, 400), (1, 9), (0, 5), (64, 0), (0, 0)]
]
# fmt: off
CASES = {
    "where": (
        lambda x: [tf.where(x > limit) for limit in (0, 50, 98)] + [tf.where(tf.cast(x, tf.int8))],
        *(integers(100, *shape) for shape in [(7, 1, 3, 50), (300, 2, 2, 1), (1, 2, 3, 64)]),
    ),
    "unique": (
        lambda x, y, z: [*map(tf.unique_with_counts, (x, tf.cast(x, tf.int32), x * 2**40, y, z))],
        (integers(90_000, 100_000), words(2000, 5000), with_nans(300, 5000)),
    ),
    "unique_halves": (
        lambda x: [tf.unique(tf.cast(tf.abs(x), dtype)).idx for dtype in (tf.half, tf.bfloat16)],
        with_nans(30, 600),
    ),
    "unique_columns": (lambda x: ops.UniqueV2(x=x, axis=[1]), integers(2, 3, 700, 2)),
    "list_diff": (
        lambda x, y: ops.ListDiff(x=x, y=y), (with_nans(900, 1000), with_nans(900, 700)),
    ),
    "sets": (sets, *PAIRS),
    "gradients": (gradients, *PAIRS),
    "reorder": (
        lambda i, x: tf.sparse.reorder(sparse(i, tf.strings.as_string(x))),
        *(entries(count, ordered=ordered) for count in (500, 2, 1, 0) for ordered in (True, False)),
    ),
    "combined": (
        combined,
        (random.random((2, 400, 1, 4), np.float32), random.random((2, 400, 9), np.float32)),
    ),
    "range": (
        tf.ragged.range,
        (integers(50, 300), integers(50, 300), random.choice([-7, -1, 1, 3], 300)),
        (np.int64([-(2**61), 5]), np.int64([2**61, -5]), np.int64([2**60, -(2**62)])),
    ),
}
# fmt: on


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return CaseTable(tmp_path_factory.mktemp("large_inputs"), CASES)


@pytest.mark.parametrize("name", CASES)
def test_kernel(table, name):
    table.check(name)
