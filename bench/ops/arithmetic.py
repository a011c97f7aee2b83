"""Elementwise ops, reductions, products, quantization and optimizers."""

from typing import Any

import numpy as np
import tensorflow as tf

from ops.family import Array, Family, flags, floats, gradient, integers, longs, uniform

BFLOAT16 = tf.bfloat16.as_numpy_dtype


def pair(*shape: int, dtype: Any = np.float32) -> list[Array]:
    return [floats(*shape, dtype=dtype), floats(*shape, dtype=dtype)]


def divisible(n: int, dtype: Any) -> list[Array]:
    return [integers(1 << 30, n, dtype=dtype), integers(1000, n, dtype=dtype) + 1]


elementwise = Family("elementwise", (1000, 1_000_000))
add = elementwise.add
add("add", tf.add, pair)
add("add_rows_of_3", tf.add, lambda n: [floats(n // 3, 3), floats(3)])
add("add_column_to_3", tf.add, lambda n: [floats(n // 3, 3), floats(n // 3, 1)])
add("multiply_half", tf.multiply, lambda n: pair(n, dtype=np.float16))
add("multiply_bfloat16", tf.multiply, lambda n: pair(n, dtype=BFLOAT16), tolerance=1e-2)
add("multiply_complex", tf.multiply, lambda n: pair(n, dtype=np.complex64))
add("divide_complex", tf.divide, lambda n: pair(n, dtype=np.complex64))
add("abs_complex", tf.abs, lambda n: [floats(n, dtype=np.complex64)])
add("floordiv_int32", tf.math.floordiv, lambda n: divisible(n, np.int32))
add("floormod_int64", tf.math.floormod, lambda n: divisible(n, np.int64))
add("floormod", tf.math.floormod, lambda n: [floats(n), uniform(n, low=0.1)])
add("round", tf.round, lambda n: [floats(n) * 10])
add("select", tf.where, lambda n: [flags(n), *pair(n)])
add("less", tf.less, pair)
add("logical_and", tf.logical_and, lambda n: [flags(n), flags(n)])
add("add_uint8", tf.add, lambda n: [integers(99, n, dtype=np.uint8)] * 2)
add("population_count", lambda x: tf.raw_ops.PopulationCount(x=x), lambda n: [longs(1 << 60, n)])
add("cast_to_int32", tf.cast, lambda n: [floats(n) * 100, tf.int32])
add("cast_to_uint8", tf.cast, lambda n: [uniform(n, high=255), tf.uint8])
add("cast_to_bfloat16", tf.cast, lambda n: [floats(n), tf.bfloat16])
add("cast_from_int64", tf.cast, lambda n: [longs(1 << 40, n), tf.float32])
add("check_numerics", tf.debugging.check_numerics, lambda n: [floats(n), "x"])

reductions = Family("reductions", (1000, 1_000_000))
add = reductions.add
add("sum", tf.reduce_sum, lambda n: [uniform(n)])
add("sum_rows_of_3", tf.reduce_sum, lambda n: [floats(n // 3, 3), 1])
add("sum_3_columns", tf.reduce_sum, lambda n: [uniform(n // 3, 3), 0])
add("sum_middle", tf.reduce_sum, lambda n: [floats(10, n // 200, 20), 1])
add("mean_columns", tf.reduce_mean, lambda n: [floats(n // 500, 500), 0])
add("max", tf.reduce_max, lambda n: [floats(n)])
add("max_rows", tf.reduce_max, lambda n: [floats(n // 20, 20), 1])
add("sum_int64", tf.reduce_sum, lambda n: [longs(1000, n)])
add("any", tf.reduce_any, lambda n: [uniform(n // 100, 100) < 0.01, 1])
add("argmax", tf.argmax, lambda n: [floats(n)])
add("argmax_rows", tf.argmax, lambda n: [floats(n // 10, 10), 1])
add("argmin_columns", tf.argmin, lambda n: [floats(n // 100, 100), 0])
add("softmax", tf.nn.softmax, lambda n: [floats(n // 10, 10)])
add(
    "cross_entropy",
    tf.nn.sparse_softmax_cross_entropy_with_logits,
    lambda n: [integers(100, n // 100), floats(n // 100, 100)],
)

products = Family("products", (16, 256))
add = products.add
add("float64", tf.matmul, lambda n: pair(n, n, dtype=np.float64))
add("half", tf.matmul, lambda n: pair(n, n, dtype=np.float16), tolerance=1e-2)
add("bfloat16", tf.matmul, lambda n: pair(n, n, dtype=BFLOAT16), tolerance=5e-2)
add("complex64", tf.matmul, lambda n: pair(n, n, dtype=np.complex64))
add("complex128", tf.matmul, lambda n: pair(n, n, dtype=np.complex128))
add("int32", tf.matmul, lambda n: [integers(99, n, n), integers(99, n, n)])
add("int64", tf.matmul, lambda n: [longs(99, n, n), longs(99, n, n)])
add("batch_of_3x3", tf.matmul, lambda n: pair(80 * n, 3, 3))
add("batch_of_16x16", tf.matmul, lambda n: pair(4 * n, 16, 16))
add("matrix_vector", tf.linalg.matvec, lambda n: [floats(4 * n, 4 * n), floats(4 * n)])
add("einsum", tf.einsum, lambda n: ["aibj,bjc->cia", floats(8, n, 16, 8), floats(16, 8, n)])
add("cross", tf.linalg.cross, lambda n: pair(n * n, 3))

quantization = Family("quantization", (1000, 1_000_000))
add = quantization.add
add("fake", tf.quantization.fake_quant_with_min_max_args, lambda n: [floats(n)], tolerance=2e-2)
add(
    "fake_per_channel_gradient",
    gradient(tf.quantization.fake_quant_with_min_max_vars_per_channel),
    lambda n: [floats(n // 40, 40), -1 - uniform(40), 1 + uniform(40)],
    tolerance=2e-2,
)
add(
    "dequantize",
    tf.quantization.quantize_and_dequantize_v2,
    lambda n: [floats(n), 0.0, 0.0],
    tolerance=2e-2,
)


def adam(gradients: tf.Tensor, *slots: tf.Variable) -> tf.Tensor:
    var, m, v = (slot.handle for slot in slots)
    rates = {"beta1_power": 0.9, "beta2_power": 0.99, "lr": 0.01, "beta1": 0.9, "beta2": 0.99}
    tf.raw_ops.ResourceApplyAdam(var=var, m=m, v=v, epsilon=1e-7, grad=gradients, **rates)
    return slots[0][0]


def sparse_adagrad(rows: tf.Tensor, gradients: tf.Tensor, *slots: tf.Variable) -> tf.Tensor:
    var, accum = (slot.handle for slot in slots)
    tf.raw_ops.ResourceSparseApplyAdagrad(
        var=var, accum=accum, lr=0.1, grad=gradients, indices=rows
    )
    return tf.gather(slots[0], rows[0])


def variables(count: int, *shape: int) -> list[tf.Variable]:
    return [tf.Variable(uniform(*shape, low=0.1)) for _ in range(count)]


optimizers = Family("optimizers", (100, 20_000))
add = optimizers.add
add("adam", adam, lambda n: [floats(n, 32), *variables(3, n, 32)])
add(
    "sparse_adagrad",
    sparse_adagrad,
    lambda n: [np.random.permutation(2 * n)[:n], floats(n, 32), *variables(2, 2 * n, 32)],
)
