"""XLA's operations, as ops of their own and in an XlaCallModule. TensorFlow runs both on XLA."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import tensorflow as tf
from jax import lax
from jax.experimental import jax2tf
from tensorflow.compiler.tf2xla.python import xla
from tensorflow.compiler.xla import xla_data_pb2 as data

from ops.family import Arguments, Array, Family, Function, floats, integers

operations = Family("xla", (32, 1000))
modules = Family("jax", (32, 1000))


def add(name: str, function: Function, arguments: Arguments) -> None:
    operations.add(name, tf.function(function, jit_compile=True, autograph=False), arguments)


def add_module(name: str, function: Function, arguments: Arguments) -> None:
    """A module is exported for fixed shapes, even if the signature leaves them open."""

    def call(shapes: list[tuple[int, ...]], *inputs: tf.Tensor) -> Any:
        converted = jax2tf.convert(function, with_gradient=False)
        return converted(*map(tf.ensure_shape, inputs, shapes))

    def with_shapes(n: int) -> list[Any]:
        inputs = arguments(n)
        return [[x.shape for x in inputs], *inputs]

    modules.add(name, call, with_shapes)


def on_scalars(function: Function) -> Any:
    return tf.function(function).get_concrete_function(tf.TensorSpec([]), tf.TensorSpec([]))


def image(n: int) -> Array:
    return floats(1, n // 4, 64, 16)


def max_pool_gradient(x: tf.Tensor) -> tf.Tensor:
    steps = [1, 2, 2, 1]
    functions = on_scalars(tf.greater_equal), on_scalars(tf.add)
    return xla.select_and_scatter(x, steps, steps, [[0, 0]] * 4, x[:, ::2, ::2], 0.0, *functions)


def attention(x: jax.Array) -> jax.Array:
    return jax.nn.dot_product_attention(x, x, x, is_causal=True)


def recurrence(xs: jax.Array, w: jax.Array) -> jax.Array:
    return lax.scan(lambda h, x: (jnp.tanh(h @ w + x), None), xs[0], xs)[0]


def convolution(x: jax.Array, w: jax.Array) -> jax.Array:
    layout = "NHWC", "HWIO", "NHWC"
    return jax.nn.relu(lax.conv_general_dilated(x, w, (1, 1), "SAME", dimension_numbers=layout))


DOT = data.DotDimensionNumbers(lhs_contracting_dimensions=[1], rhs_contracting_dimensions=[1])
CONV = data.ConvolutionDimensionNumbers(
    input_feature_dimension=3,
    input_spatial_dimensions=[1, 2],
    kernel_input_feature_dimension=2,
    kernel_output_feature_dimension=3,
    kernel_spatial_dimensions=[0, 1],
    output_feature_dimension=3,
    output_spatial_dimensions=[1, 2],
)
TAKE = data.GatherDimensionNumbers(offset_dims=[1, 2], start_index_map=[0], index_vector_dim=1)
PUT = data.ScatterDimensionNumbers(
    update_window_dims=[1],
    inserted_window_dims=[0],
    scatter_dims_to_operand_dims=[0],
    index_vector_dim=1,
)

add("dot", lambda x: xla.dot_general(x, x, DOT, use_v2=True), lambda n: [floats(n, 256)])
add(
    "conv",
    lambda x, w: xla.conv(x, w, [1, 1], [[1, 1]] * 2, [1, 1], [1, 1], CONV, use_v2=True),
    lambda n: [image(n), floats(3, 3, 16, 32)],
)
add("pad", lambda x: xla.pad(x, 0.0, [1, 2], [2, -1], [1, 0]), lambda n: [floats(n, n)])
add(
    "gather",
    lambda x, i: xla.gather(x, i, TAKE, [4, 64]),
    lambda n: [floats(n, 64), integers(n, n)],
)
add(
    "scatter",
    lambda x, i: xla.scatter(x, i, x, on_scalars(tf.add), PUT),
    lambda n: [floats(n, 256), integers(n, n)],
)
add("reduce", lambda x: xla.reduce(x, 0.0, [1], on_scalars(tf.add)), lambda n: [floats(n, n)])
add(
    "reduce_window",
    lambda x: xla.reduce_window(x, -np.inf, on_scalars(tf.maximum), [1, 3, 3, 1], [1, 2, 2, 1]),
    lambda n: [image(n)],
)
add("select_and_scatter", max_pool_gradient, lambda n: [image(n)])
add("sort", xla.sort, lambda n: [floats(32, n)])
add(
    "variadic_sort",
    lambda x: xla.variadic_sort([x], 0, on_scalars(tf.less), True),
    lambda n: [floats(n, 32)],
)
add("reduce_precision", lambda x: xla.reduce_precision(x, 5, 10), lambda n: [floats(n, n)])
add(
    "random_bits",
    lambda state: xla.rng_bit_generator(1, state, [512, 512], tf.uint32),
    lambda n: [integers(n, 3, dtype=np.uint64)],
)

add_module("attention", attention, lambda n: [floats(1, n // 2, 4, 32)])
add_module("convolution", convolution, lambda n: [image(n), floats(3, 3, 16, 32)])
add_module("recurrence", recurrence, lambda n: [floats(n, 4, 64), floats(64, 64) / 16])
add_module("normalize", lambda x: jax.nn.gelu(jax.nn.standardize(x)), lambda n: [floats(n, n)])
add_module("argmax", lambda x: jnp.argmax(x, 1), lambda n: [floats(n, n)])
add_module("cumsum", lambda x: jnp.cumsum(x, 1), lambda n: [floats(n, n)])
add_module("cummax", lambda x: lax.cummax(x, 1), lambda n: [floats(n, n)])
add_module("top_k", lambda x: lax.top_k(x, 5), lambda n: [floats(8, 30 * n)])
add_module("columns", lambda x, i: x.at[:, i].add(x), lambda n: [floats(256, n), integers(n, n)])
add_module(
    "noise", lambda x: x + jax.random.normal(jax.random.key(0), x.shape), lambda n: [floats(n, n)]
)
