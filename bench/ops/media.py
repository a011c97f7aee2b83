"""Image and sound files, and the ops after them. `n` is an image's side, or counts samples."""

import struct
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from ops.family import Array, Family, floats, gradient, integers, uniform


def photo(n: int) -> Array:
    """Smooth shapes with some noise, which compress about as a photograph does."""
    smooth = tf.image.resize(uniform(8, 8, 3, high=240), [n, n]).numpy()
    return np.asarray(smooth + uniform(n, n, 3, high=15), np.uint8)


def string(value: Any) -> Array:
    return np.array(value if isinstance(value, bytes) else value.numpy(), object)


def jpeg(n: int, **options: Any) -> list[Any]:
    return [string(tf.io.encode_jpeg(photo(n), **options))]


def bmp(n: int) -> list[Any]:
    header = struct.pack("<2s8xIIiiHH24x", b"BM", 54, 40, n, n, 1, 24)
    return [string(header + photo(n).tobytes())]


def gif(n: int) -> list[Any]:
    """The dictionary is reset before it outgrows codes of one byte."""
    header = struct.pack("<6sHHBxx384xc4xHHxB", b"GIF89a", n, n, 0xF6, b",", n, n, 7)
    blocks = [b"\x41\x80" + run.tobytes() for run in integers(128, n * n // 64, 64, dtype=np.uint8)]
    return [string(header + b"".join(blocks) + b"\x01\x81\x00;")]


files = Family("image_files", (32, 512))
add = files.add
add("decode_jpeg", tf.io.decode_jpeg, jpeg)
add("decode_progressive", tf.io.decode_jpeg, partial(jpeg, progressive=True))
add("decode_and_crop", tf.io.decode_and_crop_jpeg, lambda n: [*jpeg(n), [n // 3] * 4])
add("decode_to_floats", partial(tf.io.decode_image, dtype=tf.float32), jpeg)
add("jpeg_shape", tf.io.extract_jpeg_shape, jpeg)
add("decode_png", tf.io.decode_png, lambda n: [string(tf.io.encode_png(photo(n)))])
add("decode_bmp", tf.io.decode_bmp, bmp)
add("decode_gif", tf.io.decode_gif, gif)
add("encode_jpeg", tf.io.encode_jpeg, lambda n: [photo(n)])
add("jpeg_quality", tf.image.adjust_jpeg_quality, lambda n: [photo(n), 70])
add("encode_png", tf.io.encode_png, lambda n: [photo(n)])
add("serialize_tensor", tf.io.serialize_tensor, lambda n: [floats(n, n)])
add(
    "parse_tensor",
    tf.io.parse_tensor,
    lambda n: [string(tf.io.serialize_tensor(floats(n, n))), tf.float32],
)


def warp(images: tf.Tensor, interpolation: str, fill_mode: str) -> tf.Tensor:
    return tf.raw_ops.ImageProjectiveTransformV3(
        images=images,
        transforms=[[0.9, -0.4, 20, 0.4, 0.9, -10, 0, 0]],
        output_shape=tf.shape(images)[1:3],
        fill_value=0,
        interpolation=interpolation,
        fill_mode=fill_mode,
    )


def dilate(x: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    return tf.nn.dilation2d(x, weights, [1] * 4, "SAME", "NHWC", [1] * 4)


geometry = Family("geometry", (32, 256))
add = geometry.add
add("warp_bilinear", warp, lambda n: [floats(2, n, n, 3), "BILINEAR", "REFLECT"])
add("warp_nearest", warp, lambda n: [floats(2, n, n, 1), "NEAREST", "CONSTANT"])
add("dilation", dilate, lambda n: [floats(2, n, n, 8), floats(3, 3, 8)])
add("dilation_of_mask", dilate, lambda n: [floats(1, n, n, 1), floats(7, 7, 1)])
add("dilation_gradient", gradient(dilate), lambda n: [floats(2, n, n, 3), floats(3, 3, 3)])
add(
    "dilation_filter_gradient",
    gradient(lambda weights, x: dilate(x, weights)),
    lambda n: [floats(3, 3, 3), floats(2, n, n, 3)],
)

sound = Family("sound", (1600, 160_000))
add = sound.add
add("decode_wav", tf.audio.decode_wav, lambda n: [string(tf.audio.encode_wav(uniform(n, 2), 8000))])
add("encode_wav", tf.audio.encode_wav, lambda n: [uniform(n, 2), 8000])
add(
    "spectrogram",
    lambda x: tf.raw_ops.AudioSpectrogram(input=x, window_size=480, stride=160),
    lambda n: [floats(n, 1)],
)
add(
    "mfcc",
    lambda x, rate: tf.raw_ops.Mfcc(spectrogram=x, sample_rate=rate),
    lambda n: [uniform(1, n // 160, 257), np.array(16000, np.int32)],
)
