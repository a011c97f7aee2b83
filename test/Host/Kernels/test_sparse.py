"""Sparse and ragged ops against TensorFlow, whether they have a rule or a host kernel."""

import numpy as np
import pytest
import tensorflow as tf
from case_table import ExampleTable
from harness import normal

ops = tf.raw_ops
Sparse = tf.SparseTensor

EXAMPLES = {
    # A sparse matrix, in which rows 1 and 4 are empty.
    "at": np.array([[0, 1], [0, 3], [2, 0], [2, 1], [2, 3], [3, 2]]),
    "shape": np.array([5, 4]),
    "x": np.array([-1.5, -2, 3, 0.25, -4, 6], np.float32),
    "ids": np.array([3, 0, 3, 6, 3, 1]),
    "words": np.array([b"a", b"", b"bc", b"a", b"def", b"g"], object),
    # The same rows, as those of a ragged tensor.
    "splits": np.array([0, 2, 2, 5, 6, 6]),
    "dense": normal(5, 4),
    "table": normal(7, 3),
    "sizes": np.array([2, -1, 2]),
    "picks": np.array([[2, 1], [0, 2]]),
    "step": np.array(2),
}
EMPTY = {"at": np.zeros((0, 2)), "x": (), "ids": (), "words": (), "splits": [0] * 6}


def ragged(values, splits):
    return tf.RaggedTensor.from_row_splits(values, splits, validate=False)


def nested(values, splits):
    return ragged(ragged(values, splits), tf.constant([0, 3, 3, 5], tf.int64))


def mirrored(at, values, shape):
    """A matrix that shares some entries with the example's."""
    return Sparse((shape - 1 - [1, 0] - at)[::-1], values, shape)


def with_gradients(function, *inputs):
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        result = function(*inputs)
        values = tf.nest.flatten(result, expand_composites=True)
        loss = sum(tf.reduce_sum(tf.sin(v)) for v in values if v.dtype.is_floating)
    return result, [tf.convert_to_tensor(g) for g in tape.gradient(loss, inputs)]


def cross_hashed(at, features, shape, dense, strong):
    count = len(features)
    return ops.SparseCrossHashed(
        indices=[at] * count,
        values=features,
        shapes=[shape] * count,
        dense_inputs=dense,
        num_buckets=1000,
        strong_hash=strong,
        salt=[137, -5],
    )


def columns(dense):
    return tf.cast(dense[:, :2] * 3, tf.int64)


SET_OPS = [tf.sets.union, tf.sets.intersection, tf.sets.difference]

CASES = {
    "fill_empty_rows": lambda at, words, shape: ops.SparseFillEmptyRows(
        indices=at[::-1], values=words, dense_shape=shape, default_value="none"
    ),
    "fill_empty_rows_gradient": lambda at, x, shape: with_gradients(
        lambda x, fill: tf.sparse.fill_empty_rows(Sparse(at, x, shape), fill), x, tf.constant(2.0)
    ),
    "reshape": lambda at, shape, sizes: ops.SparseReshape(
        input_indices=at, input_shape=shape, new_shape=sizes
    ),
    "transpose": lambda at, x, shape: tf.sparse.transpose(Sparse(at, x, shape)),
    "concat": lambda at, x, shape: tf.sparse.concat(
        -1, [Sparse(at, x, shape), mirrored(at, x, shape)]
    ),
    "moving_strings": lambda at, words, shape, splits: (
        tf.sparse.transpose(Sparse(at, words, shape)),
        tf.sparse.concat(0, [Sparse(at, words, shape)] * 2),
        ragged(words, splits).to_sparse(),
    ),
    "slice": lambda at, x, shape: with_gradients(
        lambda x: tf.sparse.slice(Sparse(at, x, shape), [1, 1], [9, 2]), x
    ),
    "split": lambda at, words, shape: tf.sparse.split(Sparse(at, words, shape), 3, -1),
    "add": lambda at, x, shape: with_gradients(
        lambda a, b: tf.sparse.add(Sparse(at, a, shape), mirrored(at, b, shape), 3.0), x, -x
    ),
    "extremes": lambda at, x, shape: [
        op(Sparse(at, x, shape), mirrored(at, x, shape))
        for op in (tf.sparse.maximum, tf.sparse.minimum)
    ],
    "matmul": lambda at, x, shape, dense: tf.sparse.sparse_dense_matmul(
        Sparse(at, x, shape), dense, adjoint_b=True
    ),
    "matmul_adjoint": lambda at, x, shape, dense: tf.sparse.sparse_dense_matmul(
        Sparse(at, tf.complex(x, 1.0), shape), tf.complex(dense, 2.0), adjoint_a=True
    ),
    "add_dense": lambda at, x, shape, dense: tf.sparse.add(Sparse(at, x, shape), dense),
    "with_dense": lambda at, x, shape, dense: (
        Sparse(at, x, shape) * dense[0],
        Sparse(at, x, shape) / dense[:, :1],
        ops.SparseDenseCwiseAdd(sp_indices=at, sp_values=x, sp_shape=shape, dense=dense),
    ),
    "reduce": lambda at, x, shape: [
        op(Sparse(at, x, shape), axis, keepdims=keep, output_is_sparse=sparse)
        for op, axis, keep, sparse in [
            (tf.sparse.reduce_sum, 0, True, False),
            (tf.sparse.reduce_sum, None, False, False),
            (tf.sparse.reduce_max, -1, False, False),
            (tf.sparse.reduce_sum, 0, False, True),
            (tf.sparse.reduce_max, 1, True, True),
        ]
    ],
    "softmax": lambda at, x, shape: tf.sparse.softmax(Sparse(at, 30 * x, shape)),
    "embedding": lambda table, at, ids, shape: with_gradients(
        lambda table: tf.nn.safe_embedding_lookup_sparse(table, Sparse(at, ids - 1, shape)), table
    ),
    "weighted_embedding": lambda table, at, ids, x, shape: tf.nn.safe_embedding_lookup_sparse(
        table, Sparse(at, ids, shape), Sparse(at, x, shape), "sqrtn", default_id=2
    ),
    "sparse_gradient": lambda table, at, ids: ops.SparseSegmentMeanGradV2(
        grad=table, indices=ids, segment_ids=at[:, 0], dense_output_dim0=7
    ),
    "counts": lambda at, ids, x, shape, splits: (
        tf.sparse.bincount(ids, minlength=9),
        tf.sparse.bincount(tf.stack([ids, ids // 2]), axis=-1, binary_output=True),
        tf.sparse.bincount(Sparse(at, ids, shape), axis=-1, maxlength=4),
        ops.RaggedCountSparseOutput(splits=splits, values=ids, weights=x, binary_output=False),
    ),
    "cross": lambda at, ids, words, shape, dense: (
        tf.sparse.cross([Sparse(at, words, shape), columns(dense), Sparse(at, ids, shape)]),
        tf.sparse.cross_hashed([Sparse(at, words, shape), Sparse(at, -ids, shape)]),
        tf.sparse.cross_hashed([columns(dense), Sparse(at, ids, shape)], 100, hash_key=5),
    ),
    "cross_salted": lambda at, ids, words, shape, dense: (
        cross_hashed(at, [words, ids - 2], shape, [columns(dense)], strong=False),
        cross_hashed(at, [words, ids - 2], shape, [], strong=True),
    ),
    "sets": lambda at, ids, words, shape, dense: (
        [op(columns(dense), Sparse(at, ids, shape)) for op in SET_OPS],
        tf.sets.difference(Sparse(at, words, shape), mirrored(at, words, shape), aminusb=False),
        tf.sets.union(columns(dense), -columns(dense)),
        tf.sets.size(Sparse(at, ids, shape)),
    ),
    "ragged_to_tensor": lambda words, splits: (
        ragged(words, splits).to_tensor("pad"),
        ragged(words, splits).to_tensor(shape=[7, 2]),
        nested(words, splits).to_tensor(shape=[2, None, 4]),
    ),
    "ragged_items_to_tensor": lambda x, splits: ragged(tf.stack([x, -x], 1), splits).to_tensor(
        [7.0, 8.0]
    ),
    "row_ids_to_tensor": lambda at, x: tf.RaggedTensor.from_value_rowids(
        x, at[:, 0], 5, validate=False
    ).to_tensor(-1.0),
    "ragged_to_sparse": lambda x, splits: nested(tf.stack([x, -x], 1), splits).to_sparse(),
    "ragged_gather": lambda words, splits, picks: (
        tf.gather(ragged(words, splits), picks),
        tf.gather(nested(words, splits), picks[0]),
    ),
    "ragged_range": lambda ids, x, step: (
        tf.ragged.range(ids, 5, step),
        tf.ragged.range(x, -1.0, -0.3, row_splits_dtype=tf.int32),
    ),
    "ragged_cross": lambda at, ids, words, shape, splits, dense: [
        op([ragged(words, splits), columns(dense), Sparse(at, ids, shape), ragged(ids, splits)])
        for op in (tf.ragged.cross, tf.ragged.cross_hashed)
    ],
    "ragged_fill_empty_rows": lambda at, x: ops.RaggedFillEmptyRows(
        value_rowids=at[:, 0], values=x, nrows=5, default_value=9.0
    ),
    "ragged_arithmetic": lambda x, splits, dense: tf.reduce_sum(
        ragged(x, splits) * dense[:, :1], 1
    ),
}


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    return ExampleTable(tmp_path_factory.mktemp("sparse"), CASES, EXAMPLES)


@pytest.mark.parametrize("changes", [{}, EMPTY], ids=["full", "empty"])
@pytest.mark.parametrize("name", CASES)
def test_matches_tensorflow(cases, name, changes):
    cases.check(name, changes)


def with_last(index):
    return {"at": [*EXAMPLES["at"][:-1], index]}


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("fill_empty_rows", with_last([5, 0]), r"row 5 is not in \[0, 5\)"),
        ("fill_empty_rows", {"shape": [5]}, "do not make a sparse tensor"),
        ("fill_empty_rows", {"shape": [2**62, 4]}, "beyond the limit"),
        ("fill_empty_rows", {"shape": [-1, 4]}, "negative size"),
        ("reshape", {"sizes": [3, -1]}, "20 elements cannot take a shape of 18"),
        ("reshape", {"sizes": [-1, -1]}, "cannot be inferred"),
        ("reshape", {"shape": [2**40, 2**40]}, "beyond the range"),
        ("split", with_last([3, 4]), "outside the shape"),
        ("matmul", with_last([3, 4]), r"4 is not in \[0, 4\)"),
        ("matmul", {"shape": [5, 6]}, "inner sizes 6 and 4 differ"),
        ("add_dense", with_last([-1, 0]), "-1 is not in"),
        ("with_dense", {"shape": [5, 6]}, "does not broadcast"),
        ("reduce", with_last([3, 9]), "9 is not in"),
        ("softmax", {"x": [1.0]}, "do not make a sparse tensor"),
        ("sparse_gradient", {"ids": [0, 1, 2, 3, 4, 7]}, r"7 is not in \[0, 7\)"),
        ("cross", with_last([0, 0]), "tf.sparse.reorder"),
        ("cross", {"shape": [6, 4]}, "rows, and another has"),
        ("sets", with_last([5, 0]), "outside the shape"),
        ("ragged_to_tensor", {"splits": [0, 2, 1, 5, 6, 6]}, "row splits"),
        ("ragged_to_tensor", {"splits": [0, 2, 2, 5, 6, 7]}, "row splits"),
        ("ragged_to_sparse", {"splits": [0, 2, 1, 5, 6, 6]}, "row splits"),
        ("row_ids_to_tensor", with_last([5, 0]), "row 5 is not in"),
        ("ragged_gather", {"picks": [[0, 5]]}, "index 5 is not in"),
        ("ragged_range", {"step": 0}, "step of 0"),
        ("ragged_range", {"ids": [-(2**63)]}, "beyond the limit"),
    ],
)
def test_bad_input_is_refused(cases, name, changes, message):
    cases.check_refused(name, changes, message)
