"""Ops that move elements: slices, layouts, gathers, scatters, segments and lists."""

from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.compiler.tf2xla.python import xla

from ops.family import Array, Family, flags, floats, gradient, integers, longs

layouts = Family("layouts", (32, 1000))
add = layouts.add
add("transpose", tf.transpose, lambda n: [floats(n, n)])
add("transpose_1024", tf.transpose, lambda n: [floats(n, n)], sizes=[1024])
add("transpose_uint8", tf.transpose, lambda n: [integers(255, n, n, dtype=np.uint8)])
add("reverse_axes", tf.transpose, lambda n: [floats(8, n // 4, 256)])
add("channels_first", tf.transpose, lambda n: [floats(n, n // 2, 3), (2, 0, 1)])
add("channels_last", tf.transpose, lambda n: [floats(3, n, n // 2), (1, 2, 0)])
add("tile", tf.tile, lambda n: [floats(n, 5), (2, n // 10)])
add("one_hot", tf.one_hot, lambda n: [integers(100, 10 * n), 100])
add("space_to_depth", tf.nn.space_to_depth, lambda n: [floats(1, n, n // 2, 3), 2])
add("depth_to_space", tf.nn.depth_to_space, lambda n: [floats(1, n // 4, n // 4, 12), 2])
add("space_to_batch", tf.space_to_batch, lambda n: [floats(1, n, 64, 16), (2, 2), [[2, 2]] * 2])
add("band_part", tf.linalg.band_part, lambda n: [floats(n, n), -1, 0])
add("diag", tf.linalg.diag, lambda n: [floats(n)])
add("set_diag", tf.linalg.set_diag, lambda n: [floats(n, n), floats(n)])
add("invert_permutation", tf.math.invert_permutation, lambda n: [np.random.permutation(100 * n)])

slices = Family("slices", (32, 1000))
add = slices.add
add("strided", lambda x: x[::2, 1::3], lambda n: [floats(n, 2 * n)])
add("xla_window", xla.dynamic_slice, lambda n: [floats(n, n), integers(n, 2), (n // 2, n // 2)])
add("xla_update", xla.dynamic_update_slice, lambda n: [floats(n, n), floats(2, n), integers(n, 2)])
add("strided_gradient", gradient(lambda x: x[::2, 1::3]), lambda n: [floats(n, n)])
add("concat", lambda *xs: tf.concat(xs, 1), lambda n: [floats(n, n // 4) for _ in range(4)])
add("stack_last", lambda *xs: tf.stack(xs, -1), lambda n: [floats(n, n // 4) for _ in range(3)])
add("unstack_last", lambda x: tf.unstack(x, 3, -1), lambda n: [floats(n, n // 4, 3)])
add("split", tf.split, lambda n: [floats(n, n), 4, 1])
add("pad", tf.pad, lambda n: [floats(n, n // 2, 3), [[2, 2], [2, 2], [0, 0]]])
add("mirror_pad", tf.pad, lambda n: [floats(n, n), [[3, 3], [3, 3]], "REFLECT"])
add("mirror_pad_gradient", gradient(tf.pad), lambda n: [floats(n, n), [[3, 3]] * 2, "REFLECT"])
add("reverse", tf.reverse, lambda n: [floats(n, n // 2, 3), [1]])
add("roll", tf.roll, lambda n: [floats(n, n), (3, 5), (0, 1)])
add("reverse_sequence", tf.reverse_sequence, lambda n: [floats(n, 50, 16), longs(50, n), 1, 0])


def scatter_add(table: tf.Variable, rows: tf.Tensor, updates: tf.Tensor) -> tf.Tensor:
    table.scatter_add(tf.IndexedSlices(updates, rows))
    return tf.gather(table, rows[0])


def stitch(order: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
    return tf.dynamic_stitch(tf.split(order, 2), tf.split(rows, 2))


gathers = Family("gathers", (100, 50_000))
add = gathers.add
add("elements", tf.gather, lambda n: [floats(n), integers(n, 10 * n)])
add("rows", tf.gather, lambda n: [floats(n, 32), integers(n, n)])
add("columns", lambda x, i: tf.gather(x, i, axis=1), lambda n: [floats(n, 32), integers(32, 16)])
add(
    "batched",
    lambda x, i: tf.gather(x, i, batch_dims=1),
    lambda n: [floats(n, 32), integers(32, n, 8)],
)
add("nd", tf.gather_nd, lambda n: [floats(300, 300), integers(300, 4 * n, 2)])
add("scatter_nd", tf.scatter_nd, lambda n: [integers(n, n, 1), floats(n, 16), (n, 16)])
add(
    "scatter_elements",
    tf.tensor_scatter_nd_max,
    lambda n: [floats(300, 300), integers(300, 4 * n, 2), floats(4 * n)],
)
add(
    "scatter_variable",
    scatter_add,
    lambda n: [tf.Variable(floats(n, 32)), integers(n, n), floats(n, 32)],
)
add("stitch", stitch, lambda n: [np.random.permutation(n).astype(np.int32), floats(n, 16)])


gathers.add(
    "inplace_add",
    lambda x, i, v: tf.raw_ops.InplaceAdd(x=x + 1, i=i, v=v),
    lambda n: [floats(n, 32), integers(n, n // 2), floats(n // 2, 32)],
)


def sorted_ids(n: int) -> Array:
    return np.sort(integers(n // 10, n))


def bags(n: int) -> list[Any]:
    return [floats(n // 2, 32), integers(n // 2, n), sorted_ids(n)]


def used_rows(rows: tf.Tensor, indices: tf.Tensor, ids: tf.Tensor) -> Any:
    return tf.raw_ops.SparseSegmentSumGradV2(
        grad=rows, indices=indices, segment_ids=ids, dense_output_dim0=tf.shape(rows)[0]
    )


segments = Family("segments", (200, 50_000))
add = segments.add
add("sum", tf.math.segment_sum, lambda n: [floats(n, 32), sorted_ids(n)])
add("mean", tf.math.segment_mean, lambda n: [floats(n, 32), sorted_ids(n)])
add("mean_of_elements", tf.math.segment_mean, lambda n: [floats(10 * n), sorted_ids(10 * n)])
add("max", tf.math.segment_max, lambda n: [floats(n, 32), sorted_ids(n)])
add("unsorted_sum", tf.math.unsorted_segment_sum, lambda n: [floats(n, 32), integers(99, n), 99])
add("unsorted_max", tf.math.unsorted_segment_max, lambda n: [floats(n, 32), integers(99, n), 99])
add("sparse_sum", tf.sparse.segment_sum, bags)
add("sparse_mean", tf.sparse.segment_mean, bags)
add("sparse_sqrt_n_gradient", gradient(tf.sparse.segment_sqrt_n), bags)
add("sparse_gradient", used_rows, bags)
add("bincount", tf.math.bincount, lambda n: [integers(1000, 10 * n)])
add("bincount_rows", lambda x: tf.math.bincount(x, axis=-1), lambda n: [integers(20, n, 10)])
add("sparse_bincount", lambda x: tf.sparse.bincount(x, axis=-1), lambda n: [longs(20, n // 5, 10)])


def grow(rows: tf.Tensor) -> tf.Tensor:
    """A list whose items differ in shape, which only the host can hold."""
    items = tf.TensorArray(tf.float32, 0, dynamic_size=True, infer_shape=False)
    _, items = tf.while_loop(
        lambda i, _: i < tf.shape(rows)[0],
        lambda i, items: (i + 1, items.write(i, rows[i][rows[i] > 0])),
        (0, items),
    )
    return items.concat()


def pick(rows: tf.Tensor, order: tf.Tensor) -> tf.Tensor:
    return tf.TensorArray(tf.float32, tf.shape(rows)[0]).unstack(rows).gather(order)


lists = Family("lists", (10, 500))
add = lists.add
add("map", lambda x: tf.map_fn(lambda row: row * 2, x), lambda n: [floats(n, 256)])
add("gather", pick, lambda n: [floats(n, 2048), integers(n, n)])
add("uneven_items", grow, lambda n: [floats(n, 64)])
add("add_n", lambda *xs: tf.add_n(xs), lambda n: [floats(n, 512) for _ in range(6)])

selections = Family("selections", (200, 200_000))
add = selections.add
add("where", tf.where, lambda n: [flags(5 * n)])
add("where_3d", tf.where, lambda n: [flags(n // 20, 10, 10)])
add("where_rare", tf.where, lambda n: [floats(n // 20, 100) > 2.5])
add("boolean_mask", tf.boolean_mask, lambda n: [floats(n, 4), flags(n)])
add("unique_few", tf.unique, lambda n: [integers(100, n)])
add("unique_half", tf.unique, lambda n: [integers(999, n, dtype=np.float16)])
add("unique_many", tf.unique, lambda n: [longs(1 << 40, n)])
add("unique_floats", tf.unique_with_counts, lambda n: [floats(n).round(3)])
add("unique_rows", lambda x: tf.raw_ops.UniqueV2(x=x, axis=[0]), lambda n: [integers(9, n // 4, 4)])
add("partition", tf.dynamic_partition, lambda n: [floats(n), integers(4, n), 4])
add("partition_rows", tf.dynamic_partition, lambda n: [floats(n // 4, 16), integers(4, n // 4), 4])
add("list_diff", lambda x, y: tf.raw_ops.ListDiff(x=x, y=y), lambda n: [longs(n, n), longs(n, n)])
