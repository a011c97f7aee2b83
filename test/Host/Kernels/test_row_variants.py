"""tf.map_fn over the rows of ragged and sparse tensors, and the variant ops behind it."""

import numpy as np
import pytest
import tensorflow as tf
from case_table import CaseTable, Refused

ops = tf.raw_ops
rows = tf.RaggedTensor.from_row_splits
X = np.float32([2, -1, 3, 0, 5])
PAIRS = np.arange(10, dtype=np.float32).reshape(5, 2)
SPLITS, OUTER, NONE = np.int64([0, 2, 2, 5]), np.int64([0, 0, 2, 3]), np.int64([0])
RAGGED = [(X, SPLITS), (X[:0], NONE), (X[:0], np.int64([0, 0]))]
SPARSE = np.int64([[0, 1], [2, 0], [2, 3]]), X[:3], np.int64([3, 4])
SERIALIZED = tf.io.serialize_many_sparse(tf.SparseTensor(*SPARSE)).numpy()


def encode(values, *splits, batched=True):
    return ops.RaggedTensorToVariant(
        rt_nested_splits=splits, rt_dense_values=values, batched_input=batched
    )


def decode(variants, inner, outer, dtype=tf.float32):
    return ops.RaggedTensorFromVariant(
        encoded_ragged=variants, input_ragged_rank=inner, output_ragged_rank=outer, Tvalues=dtype
    )


def gradient(function):
    def differentiate(x, *splits):
        y = function(tf.RaggedTensor.from_nested_row_splits(x, splits))
        return tf.gradients(y.flat_values if isinstance(y, tf.RaggedTensor) else y, x)

    return differentiate


def spec(*shape, dtype=tf.float32, rank=0):
    return {"fn_output_signature": tf.RaggedTensorSpec(shape, dtype, rank)}


def squares(r):
    return tf.map_fn(lambda row: row * row, r)


CASES = {
    "rows": (lambda x, s: tf.map_fn(tf.cumsum, rows(x, s)), *RAGGED),
    "narrow_splits": (lambda x, s: squares(rows(x, s)), (PAIRS, SPLITS.astype(np.int32))),
    "to_dense": (lambda x, s: tf.map_fn(tf.reduce_sum, rows(x, s), tf.float32), *RAGGED),
    "from_dense": (lambda n: tf.map_fn(tf.range, n, **spec(None, dtype=tf.int32)), [3, 0, 1]),
    "nested": (lambda x, s, o: squares(rows(rows(x, s), o)), (X, SPLITS, OUTER)),
    "map_in_map": (lambda x, s, o: tf.map_fn(squares, rows(rows(x, s), o)), (X, SPLITS, OUTER)),
    "strings": (
        lambda w, s: tf.map_fn(
            tf.strings.bytes_split, rows(w, s), **spec(None, None, dtype=tf.string, rank=1)
        ),
        (["ab", "", "c", "def", "g"], SPLITS),
    ),
    "vectorized": (
        lambda x, s: tf.vectorized_map(tf.reduce_sum, rows(x, s)),
        (X[:4], np.int64([0, 2, 4])),
        Refused("cannot have both", (X, SPLITS)),
    ),
    "gradient": (gradient(squares), (X, SPLITS), (PAIRS, SPLITS)),
    "nested_gradient": (gradient(squares), (X, OUTER, SPLITS)),
    "gradient_of_sums": (gradient(lambda r: tf.map_fn(tf.reduce_prod, r, tf.float32)), (X, SPLITS)),
    "whole": (lambda x, s: decode(encode(x, s, batched=False), 1, 1), (X, SPLITS)),
    "dense_rows": (lambda x: (decode(encode(x), 0, 1), decode(encode(x), -1, 0)), PAIRS),
    "matrix_of_variants": (
        lambda x, s, picks: decode(tf.gather(encode(x, s), picks), -1, 2),
        (X, SPLITS, [[2, 0], [1, 2]]),
        (X, SPLITS, np.zeros([2, 0], np.int32)),
        Refused("index 3 is not in", (X, SPLITS, [[3]])),
        Refused("row splits end at 5", (np.tile(X, 2), SPLITS, [[0]])),
    ),
    "wrong_rank": (lambda x, s: decode(encode(x, s), 1, 2), Refused("ragged rank 0", (X, SPLITS))),
    "wrong_dtype": (
        lambda x, s: decode(encode(x, s), 0, 1, tf.int32),
        Refused("finds float32", (X, SPLITS)),
    ),
    "uneven": (
        lambda n: tf.map_fn(tf.eye, n, **spec(None, None)),
        [2, 2],
        Refused("cannot be stacked", [2, 1]),
    ),
    "sparse_rows": (
        lambda *s: tf.map_fn(lambda row: row * 2.0, tf.SparseTensor(*s)),
        SPARSE,
        Refused("out of order", (SPARSE[0][::-1], *SPARSE[1:])),
        Refused("outside the shape", (*SPARSE[:2], np.int64([3, 2]))),
    ),
    "sparse_strings": (lambda *s: tf.io.serialize_sparse(tf.SparseTensor(*s)), SPARSE),
    "rows_as_strings": (lambda *s: tf.io.serialize_many_sparse(tf.SparseTensor(*s)), SPARSE),
    "from_strings": (
        lambda rows: tf.io.deserialize_many_sparse(rows, tf.float32),
        SERIALIZED,
        SERIALIZED[::-2],
        Refused("is float32, but must be int64", SERIALIZED[:, [1, 0, 2]]),
        Refused("holds no sparse tensor", SERIALIZED[:, :2]),
    ),
    "sparse_results": (
        lambda n: tf.map_fn(
            lambda k: tf.sparse.from_dense(tf.range(k)),
            n,
            fn_output_signature=tf.SparseTensorSpec([None], tf.int32),
        ),
        [3, 1, 4],
    ),
}


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return CaseTable(tmp_path_factory.mktemp("variants"), CASES)


@pytest.mark.parametrize("name", CASES)
def test_as_in_tensorflow(table, name):
    table.check(name)
