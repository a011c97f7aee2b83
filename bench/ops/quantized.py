"""Conversions of quantized tensors, and the ops that compute on them."""

from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from ops.family import Array, Family, Function, floats, integers

raw = tf.raw_ops


def levels(*shape: int) -> Array:
    return integers(256, *shape, dtype=np.uint8)


def image(n: int) -> list[Any]:
    return [levels(1, n, n, 32)]


def sums(n: int) -> list[Any]:
    return [integers(100_000, n, n, 32) - 40_000]


quantized = Family("quantized", (8, 128))


def add(name: str, function: Function, arguments: Any, **options: Any) -> None:
    """`function` gets its integer inputs quantized, and only its first result is kept."""

    def run(*inputs: tf.Tensor) -> tf.Tensor:
        dtypes = {tf.uint8: tf.quint8, tf.int32: tf.qint32}
        y = tf.nest.flatten(
            function(*(tf.bitcast(x, dtypes.get(x.dtype, x.dtype)) for x in inputs))
        )[0]
        return tf.bitcast(y, {value: key for key, value in dtypes.items()}.get(y.dtype, y.dtype))

    quantized.add(name, run, arguments, **options)


def on_one(op: Function, keys: str, high: float = 2.0, **attributes: Any) -> Function:
    """`keys` names the op's tensor and the two ends of its range."""
    return lambda x: op(**dict(zip(keys.split(), (x, -high / 2, high), strict=True)), **attributes)


def on_two(op: Function, first: str, second: str, **attributes: Any) -> Function:
    ends = {f"min_{first}": -1.0, f"max_{first}": 2.0, f"min_{second}": -0.5, f"max_{second}": 0.7}
    return lambda a, b: op(**{first: a, second: b}, **ends, **attributes)


for mode in ("MIN_COMBINED", "MIN_FIRST", "SCALED"):
    keys = "input min_range max_range"
    quantize = on_one(raw.QuantizeV2, keys, T=tf.quint8, mode=mode)
    add(f"quantize_{mode}", quantize, lambda n: [floats(n, n, 32)])
    add(f"dequantize_{mode}", on_one(raw.Dequantize, keys, mode=mode), image)
keys = "input input_min input_max"
add("shrink", on_one(raw.QuantizeDownAndShrinkRange, keys, 1e4, out_type=tf.quint8), sums)
add("used_range", on_one(raw.RequantizationRange, keys, 1e4), sums)

convolve = on_two(raw.QuantizedConv2D, "input", "filter", strides=[1] * 4, padding="SAME")
add("convolve", convolve, lambda n: [*image(n), levels(3, 3, 32, 64)], sizes=(8, 56))
multiply = on_two(raw.QuantizedMatMul, "a", "b")
add("matmul", multiply, lambda n: [levels(n, 512), levels(512, 512)], sizes=(1, 256))
for op in (raw.QuantizedAdd, raw.QuantizedMul):
    add(op.__name__, on_two(op, "x", "y"), lambda n: image(n) + image(n))
bias = on_two(raw.QuantizedBiasAdd, "input", "bias", out_type=tf.qint32)
add("bias", bias, lambda n: [*image(n), levels(32)])
add("relu6", on_one(raw.QuantizedRelu6, "features min_features max_features"), image)
window: dict[str, Any] = {"ksize": [1, 3, 3, 1], "strides": [1, 2, 2, 1], "padding": "SAME"}
keys = "input min_input max_input"
add("max_pool", on_one(raw.QuantizedMaxPool, keys, **window), image)
# oneDNN rounds an average, which TensorFlow's own kernel truncates.
add("average_pool", on_one(raw.QuantizedAvgPool, keys, **window), image, tolerance=None)
add("resize", on_one(raw.QuantizedResizeBilinear, "images min max", size=[90, 90]), image)
# A sum's last bits can move a level.
add("instance_norm", on_one(raw.QuantizedInstanceNorm, "x x_min x_max"), image, tolerance=None)
concat = partial(raw.QuantizedConcat, concat_dim=3, input_mins=[-1.0, 0.0], input_maxes=[2.0, 3.0])
add("concat", lambda *values: concat(values=values), lambda n: image(n) + image(n))


def batch_norm(x: tf.Tensor, vector: tf.Tensor) -> Any:
    inputs = {"t": x} | dict.fromkeys(("m", "v", "beta", "gamma"), vector)
    ends = {f"{key}_{end}": at for key in inputs for end, at in (("min", 0.0), ("max", 2.0))}
    return raw.QuantizedBatchNormWithGlobalNormalization(
        **inputs, **ends, out_type=tf.qint32, variance_epsilon=0.01, scale_after_normalization=True
    )


add("batch_norm", batch_norm, lambda n: [*image(n), levels(32)])


def through_stored_weights(x: tf.Tensor) -> tf.Tensor:
    stored = tf.bitcast(levels(1024, 1024), tf.quint8)
    return x @ tf.quantization.dequantize(stored, -0.7, 1.1, "MIN_FIRST")


quantized.add("stored_weights", through_stored_weights, lambda n: [floats(n, 1024)], sizes=(1, 64))
