"""Convolutions, pooling, normalization and image ops. `n` is an image's height and width."""

from typing import Any

import numpy as np
import tensorflow as tf

from ops.family import Array, Family, floats, gradient, integers, uniform


def by_filter(convolve: Any) -> Any:
    return gradient(lambda filters, x, *others: convolve(x, filters, *others))


def planar(n: int) -> list[Any]:
    return [floats(2, n, n, 32), floats(3, 3, 32, 32), 1, "SAME"]


def depthwise(n: int) -> list[Any]:
    return [floats(2, n, n, 32), floats(3, 3, 32, 1), [1] * 4, "SAME"]


def spatial(n: int) -> list[Any]:
    return [floats(1, 8, n // 2, n // 2, 16), floats(3, 3, 3, 16, 16), [1] * 5, "SAME"]


def filter_first(arguments: Any) -> Any:
    return lambda n: [(values := arguments(n))[1], values[0], *values[2:]]


convolutions = Family("convolutions", (8, 64))
add = convolutions.add
add("1d", tf.nn.conv1d, lambda n: [floats(2, n * n, 16), floats(5, 16, 16), 1, "SAME"])
add("2d_input_gradient", gradient(tf.nn.conv2d), planar)
add("2d_filter_gradient", by_filter(tf.nn.conv2d), filter_first(planar))
add(
    "one_channel",
    tf.nn.conv2d,
    lambda n: [floats(1, 8 * n, 8 * n, 1), floats(5, 5, 1, 1), 1, "SAME"],
)
add("grouped", tf.nn.conv2d, lambda n: [floats(2, n, n, 32), floats(3, 3, 8, 32), 1, "SAME"])
add(
    "strided_input_gradient",
    gradient(tf.nn.conv2d),
    lambda n: [floats(2, 4 * n, 4 * n, 3), floats(8, 8, 3, 64), 8, "VALID"],
)
add(
    "float64",
    tf.nn.conv2d,
    lambda n: [
        floats(2, n, n, 16, dtype=np.float64),
        floats(3, 3, 16, 16, dtype=np.float64),
        1,
        "SAME",
    ],
)
add("dilated", tf.nn.conv2d, lambda n: [*planar(n), "NHWC", 2])
add(
    "transposed",
    tf.nn.conv2d_transpose,
    lambda n: [floats(2, n, n, 32), floats(4, 4, 16, 32), (2, 2 * n, 2 * n, 16), 2],
)
add("depthwise_input_gradient", gradient(tf.nn.depthwise_conv2d), depthwise)
add("depthwise_filter_gradient", by_filter(tf.nn.depthwise_conv2d), filter_first(depthwise))
add("3d", tf.nn.conv3d, spatial)
add("3d_input_gradient", gradient(tf.nn.conv3d), spatial)
add("3d_filter_gradient", by_filter(tf.nn.conv3d), filter_first(spatial))


def fused(op: Any, **options: Any) -> Any:
    options |= {"paddings": [[0, 0], [1, 1], [1, 1], [0, 0]], "mode": "REFLECT"}
    return lambda x, w: op(input=x, filter=w, strides=[1] * 4, padding="VALID", **options)


def one_image(n: int) -> list[Any]:
    """TensorFlow's fused kernels are wrong for any further image."""
    return [floats(1, n, n, 32), floats(3, 3, 32, 32)]


add("fused_pad", fused(tf.raw_ops.FusedPadConv2D), one_image)
add("fused_resize", fused(tf.raw_ops.FusedResizeAndPadConv2D, size=[40, 40]), one_image)


def batch_norm(x: tf.Tensor, scale: tf.Tensor) -> tf.Tensor:
    return tf.compat.v1.nn.fused_batch_norm(x, scale, scale)[0]


pooling = Family("pooling", (8, 96))
add = pooling.add
add("max", tf.nn.max_pool2d, lambda n: [floats(4, n, n, 32), 3, 2, "SAME"])
add("max_of_3_channels", tf.nn.max_pool2d, lambda n: [floats(32, n, n, 3), 2, 2, "VALID"])
add("max_gradient", gradient(tf.nn.max_pool2d), lambda n: [floats(4, n, n, 32), 3, 2, "SAME"])
add("max_with_argmax", tf.nn.max_pool_with_argmax, lambda n: [floats(4, n, n, 32), 2, 2, "SAME"])
add("average", tf.nn.avg_pool2d, lambda n: [floats(4, n, n, 32), 3, 1, "SAME"])
add("average_gradient", gradient(tf.nn.avg_pool2d), lambda n: [floats(4, n, n, 32), 3, 2, "SAME"])
add("max_3d_gradient", gradient(tf.nn.max_pool3d), lambda n: [floats(1, 8, n, n, 8), 2, 2, "SAME"])
add("average_3d", tf.nn.avg_pool3d, lambda n: [floats(1, 8, n, n, 8), 2, 2, "SAME"])
add(
    "patches",
    tf.image.extract_patches,
    lambda n: [floats(4, n, n, 3), [1, 3, 3, 1], [1] * 4, [1] * 4, "SAME"],
)
add("wide_max", tf.nn.max_pool2d, lambda n: [floats(1, n, n, 32), 13, 1, "SAME"])
add("wide_max_gradient", gradient(tf.nn.max_pool2d), lambda n: [floats(1, n, n, 32), 7, 1, "SAME"])
add(
    "global_average_gradient",
    gradient(tf.nn.avg_pool2d),
    lambda n: [floats(4, n, n, 32), n, n, "VALID"],
)
add(
    "global_max_gradient",
    gradient(tf.nn.max_pool2d),
    lambda n: [floats(4, n, n, 32), n, n, "VALID"],
)
add("lrn", tf.nn.lrn, lambda n: [floats(2, n, n, 32)])
add("lrn_gradient", gradient(tf.nn.lrn), lambda n: [floats(1, n, n, 32)])
add("batch_norm", batch_norm, lambda n: [floats(4, n, n, 32), floats(32)])


def resizing(method: str, scale: float, *, antialias: bool = False) -> Any:
    return lambda n: [uniform(1, n, n, 3), [int(n * scale)] * 2, method, False, antialias]


def boxes(*shape: int) -> Array:
    corners = uniform(*shape, 2, high=0.8)
    return np.concatenate([corners, corners + uniform(*shape, 2, low=0.05, high=0.2)], -1)


def crops(n: int) -> list[Any]:
    return [floats(2, 64, 64, 32), boxes(n // 4), integers(2, n // 4), (14, 14)]


images = Family("images", (32, 512))
add = images.add
add("bilinear_up", tf.image.resize, resizing("bilinear", 1.5))
add("bilinear_down", tf.image.resize, resizing("bilinear", 0.44))
add("bilinear_features", tf.image.resize, lambda n: [floats(1, n // 8, n // 8, 64), [n // 4] * 2])
add("bilinear_gradient", gradient(tf.image.resize), resizing("bilinear", 1.5))
add("nearest", tf.image.resize, resizing("nearest", 2))
add("nearest_gradient", gradient(tf.image.resize), resizing("nearest", 2))
add("bicubic", tf.image.resize, resizing("bicubic", 1.5))
add("bicubic_down", tf.image.resize, resizing("bicubic", 0.2))
add("bicubic_gradient", gradient(tf.image.resize), resizing("bicubic", 1.5))
add("area_thumbnail", tf.image.resize, resizing("area", 0.07))
add("area", tf.image.resize, resizing("area", 0.44))
add("lanczos", tf.image.resize, resizing("lanczos3", 0.44, antialias=True))
add("crop_and_resize", tf.image.crop_and_resize, crops)
# TensorFlow's threads race where boxes overlap, so its values differ from call to call.
add("crop_and_resize_gradient", gradient(tf.image.crop_and_resize), crops, tolerance=None)
add("rgb_to_hsv", tf.image.rgb_to_hsv, lambda n: [uniform(n, n, 3)])
add("hsv_to_rgb", tf.image.hsv_to_rgb, lambda n: [uniform(n, n, 3)])
add("adjust_hue", tf.image.adjust_hue, lambda n: [uniform(n, n, 3), 0.2])
add("adjust_saturation", tf.image.adjust_saturation, lambda n: [uniform(n, n, 3), 0.5])
add("adjust_contrast", tf.image.adjust_contrast, lambda n: [uniform(n, n, 3), 0.5])

suppression = Family("suppression", (100, 5000))
add = suppression.add
add("plain", tf.image.non_max_suppression, lambda n: [boxes(n), uniform(n), 200])
add(
    "soft",
    tf.image.non_max_suppression_with_scores,
    lambda n: [boxes(n), uniform(n), 100, 0.5, 0.1, 0.5],
)
add(
    "combined",
    tf.image.combined_non_max_suppression,
    lambda n: [boxes(2, n, 1), uniform(2, n, 20), 50, 100, 0.5, 0.05],
)
