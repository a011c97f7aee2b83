"""Cases for each op that JAX may differentiate, with zeros and ties where the op has a corner.

A lambda's parameters name its INPUTS.
"""

import itertools

import edge_cases
import numpy as np
import op_cases
import tensorflow as tf
from harness import normal
from statelift._jax.derivatives import DERIVATIVES
from tensorflow.python.ops import list_ops

ops = tf.raw_ops
CORNERS = np.float32([-2.5, -1, 0, 0.25, 1, 2, 6, 7.5])
FIRST, SECOND = np.array(list(itertools.product(CORNERS, repeat=2))).T

INPUTS = op_cases.INPUTS | {
    "a": FIRST,
    "b": SECOND,
    "ties": np.round(normal(4, 6)),
    "tied_image": np.round(normal(2, 6, 8, 3)),
    "volume": np.round(normal(1, 4, 5, 3, 2)),
    "cube": normal(2, 2, 2, 2, 2),
    "squares": normal(2, 4, 4) + 3 * np.eye(4, dtype=np.float32),
    "with_nan": np.insert(normal(8191), 5000, np.nan),
    "channels": normal(4, 3),
    "low": np.float32([0, -1, -2.5, 0, 0.25, -6, -1, 0]),
    "high": np.float32([6, 1, 0, 0, 2, 7.5, 2, 7.5]),
}


def at_corners(case):
    return {1: lambda a: case.function(a), 2: lambda a, b: case.function(a, b)}[case.arity]


# These have no derivative in every input, or their edge cases give them integers or nothing else.
NOT_AT_CORNERS = {"Igamma", "Igammac", "LRN", "Cumsum", "Cumprod"}
ELEMENTWISE = {
    name: at_corners(case)
    for name, case in edge_cases.CASES.items()
    if name in DERIVATIVES.keys() - NOT_AT_CORNERS and "float32" in case.dtypes and case.arity < 3
}


def grid(a):
    return tf.reshape(a, [8, 8])


def batch_norm(op, image, channels, is_training):
    scale, offset, mean, variance = tf.unstack(channels)
    return op(
        x=image,
        scale=scale,
        offset=offset,
        mean=mean,
        variance=variance**2,
        exponential_avg_factor=0.5,
        is_training=is_training,
    )[:3]


def lists(x, y):
    items = list_ops.tensor_list_from_tensor(x, [6])
    items = list_ops.tensor_list_push_back(items, y[0])
    items = list_ops.tensor_list_scatter(y[1:], [1, 3, 1], input_handle=items)
    items, last = list_ops.tensor_list_pop_back(items, tf.float32)
    halves = list_ops.tensor_list_split(y, [2, 6], [2, 2])
    return (
        last,
        list_ops.tensor_list_get_item(
            list_ops.tensor_list_scatter(x, [2, 0, 2, 1], [6]), 2, x.dtype
        ),
        list_ops.tensor_list_stack(items, tf.float32),
        list_ops.tensor_list_concat(halves, tf.float32),
    )


@tf.function
def recur(x, square):
    return tf.scan(lambda h, row: tf.tanh(tf.linalg.matvec(square, h) + row), tf.transpose(x))


@tf.function
def halve_while_large(x):
    def is_large(x):
        return tf.reduce_max(x) > 0.3

    return tf.while_loop(is_large, lambda x: [tf.sqrt(abs(x)) / 4], [x], maximum_iterations=9)


@tf.function
def branch(x, ids):
    chosen = tf.cond(x[0, 0] > 9, lambda: tf.sqrt(x), lambda: x * x)
    return tf.switch_case(ids[0] - 3, [lambda: chosen, lambda: tf.nn.relu(chosen - 1)])


def pool(op, image, window, strides, padding, **settings):
    return op(input=image, ksize=window, strides=strides, padding=padding, **settings)


def spd(squares):
    return squares + tf.linalg.adjoint(squares) + 4 * tf.eye(4)


SORTED = [0, 0, 0, 2]
SPARSE = [[0, 1], [2, 0], [2, 3]]

CASES = {
    "corners": ELEMENTWISE
    | {
        "clip": lambda a, b: tf.clip_by_value(a, b, 2.0),
        "norm": lambda ties: tf.norm(ties[:, :1], axis=1),
        "stop": lambda a: a + tf.stop_gradient(a * a - a),
        "select": lambda a, b: (tf.where(a > 0, tf.sqrt(a), b), tf.compat.v1.where(a > 0, a, b)),
        "sum_of_several": lambda a, b: tf.add_n([a, b, a]) + tf.nn.l2_loss(a),
        "complex_abs": lambda a, b: tf.abs(tf.math.conj(tf.complex(a, b))),
        "angle": lambda a, b: tf.math.angle(tf.complex(a, b)),
        "igamma": lambda unit: tf.math.igamma(2.5, unit) + 2 * tf.math.igammac(0.5, unit),
        "betainc": lambda unit: tf.math.betainc(unit + 1, 2 - unit, unit),
        "one_hot": lambda x: x * tf.one_hot([1], 6, x[0, 0]),
    },
    "reductions": {
        "max": lambda ties: tf.reduce_max(ties, -1),
        "min": lambda tied_image: tf.reduce_min(tied_image, [0, 2], keepdims=True),
        "max_of_nan": lambda with_nan: tf.reduce_max(with_nan),
        "min_of_nan": lambda with_nan: tf.reduce_min(with_nan[4999:5001], keepdims=True),
        "product": lambda ties: tf.reduce_prod(ties[:, :3], 1),
        "cumsum": lambda x: tf.cumsum(x, exclusive=True),
        "cumprod": lambda ties: tf.math.cumprod(ties, 1, reverse=True),
        "top_k": lambda ties: tf.math.top_k(ties, 3).values,
        "softmax": lambda ties: tf.nn.softmax(ties) + tf.nn.log_softmax(ties),
        "labels": lambda x, unit: ops.SoftmaxCrossEntropyWithLogits(features=x, labels=unit),
        "sparse_labels": lambda x, ids: tf.nn.sparse_softmax_cross_entropy_with_logits(ids, x),
        "segment_max": lambda ties: tf.math.segment_max(ties, SORTED),
        "segment_min": lambda ties: tf.math.segment_min(ties, SORTED),
        "segment_sum": lambda x: tf.math.segment_sum(x, SORTED),
        "unsorted_max": lambda ties, ids: tf.math.unsorted_segment_max(ties, ids - 1, 4),
        "unsorted_min": lambda ties, ids: tf.math.unsorted_segment_min(ties, ids, 4),
        "sparse_sum": lambda x, ids: tf.sparse.segment_sum(x, ids, SORTED),
        "sparse_mean": lambda x, ids: tf.sparse.segment_mean(x, ids, SORTED),
        "sparse_sqrt_n": lambda x, ids: tf.sparse.segment_sqrt_n(x, ids, SORTED),
    },
    "layers": {
        "max_pool": lambda tied_image: tf.nn.max_pool2d(tied_image, 3, 2, "SAME"),
        "max_pool_padded": lambda tied_image: tf.nn.max_pool2d(
            tied_image, 2, 1, [[0, 0], [1, 0], [0, 1], [0, 0]]
        ),
        "max_pool_v2": lambda tied_image: pool(
            ops.MaxPoolV2, tied_image, [1, 2, 3, 1], [1, 2, 3, 1], "VALID"
        ),
        "max_pool_argmax": lambda tied_image: tf.nn.max_pool_with_argmax(tied_image, 2, 2, "SAME"),
        "max_pool_3d": lambda volume: tf.nn.max_pool3d(volume, 2, 2, "SAME"),
        "avg_pool_3d": lambda volume: tf.nn.avg_pool3d(volume, 2, 1, "SAME"),
        "conv_3d": lambda volume, cube: tf.nn.conv3d(volume, cube, [1, 2, 1, 1, 1], "SAME"),
        "conv_3d_transposed": lambda volume, cube: tf.nn.conv3d_transpose(
            volume, cube, volume.shape, 1, "SAME"
        ),
        "conv_transposed": lambda image, kernel: tf.nn.conv2d_transpose(
            image[..., :2], kernel, [2, 11, 16, 3], 2
        ),
        "patches": lambda image: tf.image.extract_patches(
            image, [1, 2, 3, 1], [1, 2, 2, 1], [1] * 4, "SAME"
        ),
        "bias": lambda image, channels: tf.nn.bias_add(image, channels[0]),
        "training_norm": lambda image, channels: batch_norm(
            ops.FusedBatchNormV3, image, channels, True
        ),
        "empty_norm": lambda image, channels: batch_norm(
            ops.FusedBatchNormV3, image[:0], channels, True
        )[0],
        "frozen_norm": lambda image, channels: batch_norm(
            ops.FusedBatchNorm, image, channels, False
        ),
        "half_norm": lambda image, channels: batch_norm(
            ops.FusedBatchNormV2, tf.cast(image, tf.float16), channels, False
        ),
        "bicubic": lambda image: ops.ResizeBicubic(images=image, size=[9, 5]),
        "antialiased": lambda image: tf.image.resize(image, [4, 5], antialias=True),
    },
    "quantization": {
        "args": lambda a: tf.quantization.fake_quant_with_min_max_args(a, 0, 6),
        "vars": lambda a, low, high: tf.quantization.fake_quant_with_min_max_vars(
            a, low[1], high[1], 4, narrow_range=True
        ),
        "per_channel": lambda a, low, high: ops.FakeQuantWithMinMaxVarsPerChannel(
            inputs=grid(a), min=low, max=high
        ),
        "v2": lambda a, low: ops.QuantizeAndDequantizeV2(input=a, input_min=low[1], input_max=1),
        "v3": lambda a: ops.QuantizeAndDequantizeV3(input=a, input_min=0, input_max=1, num_bits=4),
        "v4": lambda a, low, high: ops.QuantizeAndDequantizeV4(
            input=a, input_min=low[1], input_max=high[1], range_given=True
        ),
    },
    "matrices": {
        "cholesky": lambda squares: tf.linalg.cholesky(spd(squares) + 0.1 * squares),
        "inverse": lambda squares: tf.linalg.inv(squares, adjoint=True),
        "log_determinant": lambda squares: tf.linalg.slogdet(squares),
        "solve": lambda square, x: tf.linalg.solve(square, x, adjoint=True),
        "triangular": lambda squares, x: tf.linalg.triangular_solve(
            squares, x, lower=False, adjoint=True
        ),
        "batched": lambda squares: ops.BatchMatMul(x=squares, y=squares, adj_y=True),
        "batched_v3": lambda squares, x: ops.BatchMatMulV3(x=squares, y=x, Tout=tf.float32),
        "sparse": lambda x, y: tf.sparse.sparse_dense_matmul(
            tf.SparseTensor(SPARSE, x[0, :3], [3, 4]), y
        ),
        "fourier": lambda x, y: tf.signal.ifft(tf.signal.fft2d(tf.complex(x, y))),
        "real_fourier": lambda x, y: tf.signal.irfft2d(
            tf.signal.rfft2d(x) * tf.complex(y, x)[:, :4]
        ),
        "adjoint": lambda x, y: tf.linalg.adjoint(tf.complex(x, y)),
    },
    "moves": {
        "shapes": lambda x: tf.broadcast_to(tf.squeeze(tf.expand_dims(x, 0)), [2, 4, 6]),
        "stack": lambda x: tf.stack(tf.split(tf.slice(x, [1, 0], [2, 6]), 2)),
        "reverse": lambda x: tf.reverse(tf.pad(x, [[1, 0], [0, 2]]), [1]),
        "default": lambda x: tf.compat.v1.placeholder_with_default(x, x.shape),
        "pad_value": lambda x: tf.pad(x, [[1, 0], [0, 2]], constant_values=x[0, 0]),
        "diag_value": lambda x: tf.linalg.diag(x, padding_value=x[0, 0]),
        "tensor_diag": lambda square: tf.linalg.tensor_diag(tf.linalg.tensor_diag_part(square)),
        "batch_to_space": lambda image: tf.batch_to_space(image, [2, 1], [[0, 1], [1, 0]]),
        "overwritten": lambda x, y, ids: tf.tensor_scatter_nd_update(x, ids[:, None], y),
        "added": lambda x, y, ids: tf.tensor_scatter_nd_add(x, ids[:, None], y),
        "subtracted": lambda x, y, ids: tf.tensor_scatter_nd_sub(x, ids[:, None], y),
        "stitched": lambda x, y: tf.dynamic_stitch([[0, 1, 2, 3], [4, 1, 5, 5]], [x, y]),
        "to_dense": lambda x: tf.sparse.to_dense(
            tf.SparseTensor(SPARSE, x[0, :3], [3, 4]), x[1, 1]
        ),
        "slice_update": lambda x, y: ops.TensorStridedSliceUpdate(
            input=x, begin=[1], end=[4], strides=[2], value=y[:2]
        ),
        "lists": lists,
        "gather": lambda x, ids: ops.Gather(params=x, indices=ids),
        "old_diagonals": lambda x, y: ops.MatrixSetDiag(
            input=ops.MatrixDiag(diagonal=x[0]) + y[0],
            diagonal=ops.MatrixDiagPart(input=x[..., None] * y[0])[0],
        ),
    },
    "control_flow": {"scan": recur, "bounded_loop": halve_while_large, "branches": branch},
}
