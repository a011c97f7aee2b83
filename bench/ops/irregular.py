"""Sparse tensors, ragged tensors and sets. `n` is about the number of their values."""

from typing import Any

import numpy as np
import tensorflow as tf

from ops.family import Array, Family, Function, floats, gradient, integers, longs

COLUMNS = 100


def positions(n: int) -> Array:
    """Ordered indices of a tenth of a matrix."""
    places = np.sort(np.random.permutation(10 * n)[:n])
    return np.stack(np.divmod(places, COLUMNS), 1)


def matrix(n: int) -> list[Any]:
    return [positions(n), floats(n), (10 * n // COLUMNS, COLUMNS)]


def id_matrix(n: int) -> list[Any]:
    return [positions(n), longs(1000, n), (10 * n // COLUMNS, COLUMNS)]


def on_sparse(function: Function) -> Function:
    return lambda *x: function(tf.SparseTensor(*x[:3]), *x[3:])


def on_two_sparse(function: Function) -> Function:
    return lambda *x: function(tf.SparseTensor(*x[:3]), tf.SparseTensor(*x[3:]))


def embed(ids: tf.SparseTensor, table: tf.Tensor) -> tf.Tensor:
    return tf.nn.embedding_lookup_sparse(table, ids, None, "mean")


def embed_safely(ids: tf.SparseTensor, table: tf.Tensor) -> tf.Tensor:
    return tf.nn.safe_embedding_lookup_sparse(
        table, ids, ids.with_values(tf.cast(ids.values + 1, tf.float32))
    )


def sliced_values(values: tf.Tensor, indices: tf.Tensor) -> tf.Tensor:
    shape = (1 << 20, COLUMNS)
    return tf.sparse.slice(tf.SparseTensor(indices, values, shape), (0, 50), shape).values


def added_values(values: tf.Tensor, indices: tf.Tensor, *other: Any) -> tf.Tensor:
    second = tf.SparseTensor(*other)
    return tf.sparse.add(tf.SparseTensor(indices, values, second.dense_shape), second).values


sparse = Family("sparse", (200, 50_000))
add = sparse.add
add("to_dense", on_sparse(tf.sparse.to_dense), matrix)
add("from_dense", tf.sparse.from_dense, lambda n: [np.maximum(floats(n // 10, COLUMNS) - 1.3, 0)])
add("softmax", on_sparse(tf.sparse.softmax), matrix)
add("reduce_sum", on_sparse(tf.sparse.reduce_sum), lambda n: [*matrix(n), 1])
add("reduce_sum_sparse", on_sparse(tf.sparse.reduce_sum), lambda n: [*matrix(n), 1, None, True])
add("reduce_max", on_sparse(tf.sparse.reduce_max), lambda n: [*matrix(n), 0, None, True])
add("transpose", on_sparse(tf.sparse.transpose), matrix)
add("reorder_ordered", on_sparse(tf.sparse.reorder), matrix)
add("slice_gradient", gradient(sliced_values), lambda n: [floats(n), positions(n)])
add("reshape", on_sparse(tf.sparse.reshape), lambda n: [*matrix(n), (-1, 20)])
add("slice", on_sparse(tf.sparse.slice), lambda n: [*matrix(n), (2, 10), (n, 50)])
add("split", on_sparse(lambda x: tf.sparse.split(sp_input=x, num_split=4, axis=1)), matrix)
add("fill_empty_rows", on_sparse(tf.sparse.fill_empty_rows), lambda n: [*matrix(n), 0.0])
add("multiply", on_sparse(lambda x, y: x * y), lambda n: [*matrix(n), floats(COLUMNS)])
add("matmul", on_sparse(tf.sparse.sparse_dense_matmul), lambda n: [*matrix(n), floats(COLUMNS, 32)])
add("embedding", on_sparse(embed), lambda n: [*id_matrix(n), floats(1000, 32)])
add("safe_embedding", on_sparse(embed_safely), lambda n: [*id_matrix(n), floats(1000, 32)])
add("add_dense", on_sparse(tf.sparse.add), lambda n: [*matrix(n), floats(n // 10, COLUMNS)])
add("add_gradient", gradient(added_values), lambda n: [floats(n), positions(n), *matrix(n)])
add("add", on_two_sparse(tf.sparse.add), lambda n: matrix(n) + matrix(n))
add("maximum", on_two_sparse(tf.sparse.maximum), lambda n: matrix(n) + matrix(n))
add(
    "concat",
    on_two_sparse(lambda *x: tf.sparse.concat(1, list(x))),
    lambda n: matrix(n) + matrix(n),
)
add(
    "cross",
    lambda *x: tf.sparse.cross(list(x)),
    lambda n: [longs(99, n // 10, 3), longs(99, n // 10, 3)],
)
add("cross_hashed", on_sparse(lambda x: tf.sparse.cross_hashed([x, x], 999)), id_matrix)

sets = Family("sets", (200, 50_000))
add = sets.add
add(
    "intersection", tf.sets.intersection, lambda n: [longs(40, n // 20, 20), longs(40, n // 20, 20)]
)
add("union", on_two_sparse(tf.sets.union), lambda n: id_matrix(n) + id_matrix(n))
add("size", on_sparse(tf.sets.size), id_matrix)


def splits(n: int) -> Array:
    return np.concatenate([[0], np.sort(longs(n, n // 10)), [n]])


def on_ragged(function: Function) -> Function:
    return lambda *x: function(tf.RaggedTensor.from_row_splits(*x[:2], validate=False), *x[2:])


ragged = Family("ragged", (200, 100_000))
add = ragged.add
add("to_dense", on_ragged(tf.RaggedTensor.to_tensor), lambda n: [floats(n), splits(n)])
add(
    "rows_to_dense",
    on_ragged(tf.RaggedTensor.to_tensor),
    lambda n: [floats(n // 10, 16), splits(n // 10)],
)
add("from_dense", tf.RaggedTensor.from_tensor, lambda n: [floats(n // 10, 20), longs(20, n // 10)])
add("to_sparse", on_ragged(tf.RaggedTensor.to_sparse), lambda n: [floats(n), splits(n)])
add("row_ids", on_ragged(tf.RaggedTensor.value_rowids), lambda n: [floats(n), splits(n)])
add("gather", on_ragged(tf.gather), lambda n: [floats(n), splits(n), integers(n // 10, n // 10)])
add(
    "bincount",
    on_ragged(lambda x: tf.math.bincount(x, axis=-1)),
    lambda n: [integers(20, n), splits(n)],
)
add(
    "map_rows",
    on_ragged(lambda x: tf.map_fn(tf.square, x)),
    lambda n: [floats(n), splits(n)],
    sizes=(200, 20_000),
)
add(
    "map_rows_gradient",
    gradient(on_ragged(lambda x: tf.map_fn(tf.square, x).values)),
    lambda n: [floats(n), splits(n)],
    sizes=(200, 20_000),
)
add(
    "map_sparse_rows",
    on_ragged(lambda x: tf.map_fn(tf.square, x.to_sparse())),
    lambda n: [floats(n), splits(n)],
    sizes=(200, 20_000),
)
add("range", tf.ragged.range, lambda n: [integers(20, n // 10)])
add("reduce_sum", on_ragged(tf.reduce_sum), lambda n: [floats(n), splits(n), 1])
add("concat", on_ragged(lambda x: tf.concat([x, x], 1)), lambda n: [floats(n), splits(n)])
add(
    "cross_hashed",
    on_ragged(lambda x: tf.ragged.cross_hashed([x, x], 999)),
    lambda n: [longs(99, n // 10), splits(n // 10)],
)
