"""Cases for each family of lib/Lowering/Rules. A lambda's parameters name its INPUTS."""

import numpy as np
import tensorflow as tf
from harness import normal
from tensorflow.compiler.tf2xla.python import xla

INPUTS = {
    "x": normal(4, 6),
    "y": normal(4, 6, seed=1),
    "unit": (np.arange(24, dtype=np.float32).reshape(4, 6) + 1) / 26,
    "odd": np.array([np.nan, np.inf, -np.inf, -0.0, 0.5, -2.5], np.float32),
    "ints": np.array([7, -7, 0, 12, -1, 5], np.int32),
    "ids": np.array([2, 0, 2, 3], np.int32),
    "square": normal(4, 4) + 3 * np.eye(4, dtype=np.float32),
    "image": normal(2, 6, 8, 3),
    "kernel": normal(3, 3, 3, 2),
    "seed": np.array([3, 41], np.int32),
}

ops = tf.raw_ops
FUSED = {"paddings": [[0, 0], [1, 2], [2, 0], [0, 0]], "strides": [1, 2, 1, 1]}


def gradient(function, x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        loss = tf.reduce_sum(tf.square(function(x)))
    return tf.convert_to_tensor(tape.gradient(loss, x))


def eight_bit_layer(image, kernel):
    x, w = (tf.quantization.quantize(y, -3.0, 4.0, tf.quint8, "MIN_FIRST") for y in (image, kernel))
    sums = tf.compat.v1.nn.quantized_conv2d(x[0], w[0], *x[1:], *w[1:], [1] * 4, "SAME")
    y = ops.QuantizeDownAndShrinkRange(
        input=sums[0], input_min=sums[1], input_max=sums[2], out_type=tf.quint8
    )
    return tf.quantization.dequantize(*y, "MIN_FIRST")


def gram(matrix):
    return tf.matmul(matrix, matrix, transpose_b=True)


def as_list(x):
    return tf.TensorArray(x.dtype, x.shape[0]).unstack(x)


BOXES = [[0.1, 0.23, 0.87, 0.71], [0.93, -0.3, 0.21, 1.17]]


def crop(image, boxes):
    return tf.image.crop_and_resize(image, boxes, [0, 0], [3, 4])


CASES = {
    "activations": {
        "relu6": lambda x: tf.nn.relu6(5 * x),
        "selu": lambda x: tf.nn.selu(x),
        "softplus_of_large": lambda x: tf.nn.softplus(100 * x),
        "log_softmax_of_large": lambda x: tf.nn.log_softmax(100 * x),
        "elu_gradient": lambda x: gradient(tf.nn.elu, x),
        "leaky_relu_gradient": lambda x: gradient(tf.nn.leaky_relu, x),
        "cross_entropy": lambda unit, x: tf.nn.softmax_cross_entropy_with_logits(unit, x),
    },
    "bands": {
        "band_part": lambda x: tf.linalg.band_part(x, 1, 2),
        "diagonals": lambda x: tf.linalg.diag_part(x, k=(-1, 2), padding_value=9),
        "diag": lambda x: tf.linalg.diag(x, k=1),
        "set_diag": lambda x, y: tf.linalg.set_diag(x, y[:, 0]),
    },
    "blocks": {
        "space_to_depth": lambda image: tf.nn.space_to_depth(image, 2),
        "depth_to_space": lambda image: tf.nn.depth_to_space(tf.tile(image, [1, 1, 1, 4]), 2),
        "space_to_batch": lambda image: tf.space_to_batch(image, [2, 3], [[0, 0], [1, 0]]),
    },
    "checks": {
        "check_numerics": lambda x: tf.debugging.check_numerics(x, "x"),
        "ensure_shape": lambda x: tf.ensure_shape(x, [None, 6]),
    },
    "convolutions": {
        # TensorFlow's kernel convolves the first image in place of each other one.
        "fused_pad": lambda image, kernel: ops.FusedPadConv2D(
            input=image[:1], filter=kernel, mode="REFLECT", padding="SAME", **FUSED
        ),
        "fused_resize": lambda image, kernel: [
            tf.cast(
                ops.FusedResizeAndPadConv2D(
                    input=tf.cast(image[:1], dtype),
                    size=[9, 5],
                    filter=tf.cast(kernel, dtype),
                    mode="SYMMETRIC",
                    padding="VALID",
                    resize_align_corners=aligns,
                    **FUSED,
                ),
                tf.float32,
            )
            for dtype, aligns in ((tf.float32, False), (tf.float64, True))
        ],
        "strided": lambda image, kernel: tf.nn.conv2d(image, kernel, 2, "SAME"),
        "dilated": lambda image, kernel: tf.nn.conv2d(image, kernel, 1, "VALID", dilations=2),
        "depthwise": lambda image, kernel: tf.nn.depthwise_conv2d(image, kernel, [1] * 4, "SAME"),
        "input_gradient": lambda image, kernel: gradient(
            lambda i: tf.nn.conv2d(i, kernel / 4, 2, "SAME"), image
        ),
        "filter_gradient": lambda image, kernel: gradient(
            lambda k: tf.nn.conv2d(image / 4, k, 2, "VALID"), kernel
        ),
    },
    "elementwise": {
        "floor_div": lambda ints: ints // -3,
        "floor_mod": lambda ints: ints % -3,
        "float_mod": lambda x, unit: x % unit,
        "maximum_of_nan": lambda odd: tf.maximum(odd, odd[::-1]),
        "round_half_to_even": lambda odd: tf.round(odd),
        "exp_of_odd": lambda odd: tf.exp(odd),
        "tanh_of_odd": lambda odd: tf.tanh(odd),
        "log_of_odd": lambda odd: tf.math.log(odd),
        "is_finite": lambda odd: tf.math.is_finite(odd),
        "divide_no_nan": lambda x, ints: tf.math.divide_no_nan(x, tf.cast(ints, tf.float32)),
        "pow": lambda unit, x: unit**x,
        "atan2": lambda x, y: tf.atan2(x, y),
        "equal_operator": lambda x: x == abs(x),
        "equal_operator_broadcasts": lambda ids, ints: ids[:, None] == ints,
        "not_equal_operator": lambda ints: ints != abs(ints),
        "equal_operator_on_unlike_shapes": lambda ids, ints: (ids == ints, ids != ints),
        "select_broadcasts": lambda x, y: tf.where(x[:, :1] > 0, x, y[0]),
        "shift": lambda ints: tf.bitwise.right_shift(ints, 1) ^ ints,
        "cast_truncates": lambda x: tf.cast(10 * x, tf.int8),
        "bitcast": lambda x: tf.bitcast(x, tf.uint8),
        "half": lambda x: tf.sigmoid(tf.cast(x, tf.float16)),
        "double": lambda x: tf.sin(tf.exp(tf.cast(x, tf.float64))),
        "complex": lambda x, y: tf.exp(tf.complex(x, y)) / tf.complex(y, x),
    },
    "fourier": {
        "fft": lambda x, y: tf.signal.fft(tf.complex(x, y)),
        "ifft2d": lambda x, y: tf.signal.ifft2d(tf.complex(x, y)),
        "padded_rfft": lambda x: tf.signal.rfft(x, [8]),
        "irfft": lambda x, y: tf.signal.irfft(tf.complex(x, y)),
    },
    "gather_scatter": {
        "columns": lambda x, ids: tf.gather(x, ids, axis=1),
        "batched": lambda x, ids: tf.gather(x, ids, batch_dims=1),
        "gather_nd": lambda x, ids: tf.gather_nd(x, tf.stack([ids, ids[::-1]], 1)),
        "repeated_indices_add": lambda x, ids: tf.scatter_nd(ids[:, None], x, [5, 6]),
        "scatter_max": lambda x, y, ids: tf.tensor_scatter_nd_max(x, ids[:, None], y),
    },
    "images": {
        "bilinear": lambda image: tf.image.resize(image, [9, 5]),
        "nearest": lambda image: tf.image.resize(image, [4, 11], "nearest"),
        "area": lambda image: tf.image.resize(image, [4, 3], "area"),
        "crop": lambda image: crop(image, BOXES),
        "crop_image_gradient": lambda image: gradient(lambda i: crop(i, BOXES), image),
        "crop_box_gradient": lambda image: gradient(lambda b: crop(image, b), tf.constant(BOXES)),
        "hsv": lambda image: tf.image.rgb_to_hsv(tf.sigmoid(image)),
        "contrast": lambda image: tf.image.adjust_contrast(image, 1.5),
    },
    "linear_algebra": {
        "least_squares": lambda square, x: [
            ops.MatrixSolveLs(matrix=square, rhs=x, l2_regularizer=0.0, fast=fast)
            for fast in (True, False)
        ],
        "root": lambda square: tf.linalg.sqrtm(square),
        "banded": lambda square, x: tf.linalg.banded_triangular_solve(square[:2], x, adjoint=True),
        "cholesky": lambda square: tf.linalg.cholesky(gram(square)),
        "inverse": lambda square: tf.linalg.inv(square),
        "determinant": lambda square: tf.linalg.det(square[::-1]),
        "solve": lambda square, x: tf.linalg.solve(square, x),
        "triangular_solve": lambda square, x: tf.linalg.triangular_solve(square, x),
        # Factors are unique only up to their signs.
        "qr": lambda x: tf.abs(tf.linalg.qr(x).r),
        "eigenvalues": lambda square: tf.linalg.eigvalsh(gram(square)),
        "singular_values": lambda x: tf.linalg.svd(x, compute_uv=False),
    },
    "lists": {
        "read": lambda x, ids: as_list(x).read(ids[0]),
        "write": lambda x, y, ids: as_list(x).write(ids[3], y[0]).stack(),
        "gather": lambda x, ids: as_list(x).gather(ids),
        "optional": lambda x: tf.experimental.Optional.from_value(x).get_value(),
    },
    "normalization": {
        "lrn": lambda image: tf.nn.local_response_normalization(image, 1),
        "batch_norm": lambda image, x: tf.compat.v1.nn.fused_batch_norm(image, x[0, :3], x[1, :3]),
    },
    "pooling": {
        "max": lambda image: tf.nn.max_pool2d(image, 3, 2, "SAME"),
        "max_of_infinities": lambda image: tf.nn.max_pool2d(image - np.inf, 2, 2, "SAME"),
        "average_skips_padding": lambda image: tf.nn.avg_pool2d(image, 3, 2, "SAME"),
        "argmax": lambda image: tf.nn.max_pool_with_argmax(image, 2, 2, "VALID"),
        "max_gradient": lambda image: gradient(lambda i: tf.nn.max_pool2d(i, 3, 2, "SAME"), image),
        "avg_gradient": lambda image: gradient(lambda i: tf.nn.avg_pool2d(i, 3, 2, "SAME"), image),
        "wide_max": lambda image: tf.nn.max_pool2d(image, (5, 4), 1, "SAME"),
        "wide_argmax": lambda image: tf.nn.max_pool_with_argmax(tf.round(image), 5, 1, "SAME"),
        "wide_avg_gradient": lambda image: gradient(
            lambda i: tf.nn.avg_pool2d(i, (4, 8), (1, 2), "SAME"), image
        ),
    },
    "products": {
        "transposed": lambda x, y: tf.matmul(x, y, transpose_a=True),
        "batch_broadcasts": lambda image, kernel: image @ kernel[0, 0],
        "integers": lambda ints: ints[:, None] @ ints[None],
        "einsum": lambda image, x: tf.einsum("bhwc,kh->ckb", image, x),
        "cross": lambda x, y: tf.linalg.cross(x[:, :3], y[:, :3]),
    },
    "quantization": {
        "fake_quant": lambda x: tf.quantization.fake_quant_with_min_max_args(x, -1.1, 1.3, 4),
        "round_trip": lambda x: tf.quantization.quantize_and_dequantize_v2(x, -1.0, 1.0),
        "eight_bits": eight_bit_layer,
    },
    "random": {
        "uniform": lambda seed: tf.random.stateless_uniform([3, 5], seed),
        "integers": lambda seed: tf.random.stateless_uniform([9], seed, -5, 90, tf.int32),
        "binomial": lambda seed: tf.random.stateless_binomial([6, 2], seed, [5.0, 60.0], 0.7),
        "normal": lambda seed: tf.random.stateless_normal([7], seed),
    },
    "reductions": {
        "mean": lambda image: tf.reduce_mean(image, [0, -2], keepdims=True),
        "integer_mean": lambda ints: tf.reduce_mean(ints),
        "product": lambda x: tf.reduce_prod(x, 0),
        "max_of_nothing": lambda x: tf.reduce_max(x[:, :0], 1),
        "any": lambda x: tf.reduce_any(x > 1, 1),
        "argmax_takes_the_first": lambda ids: tf.argmax(ids[:3]),
        "cumsum": lambda x: tf.cumsum(x, 1, exclusive=True, reverse=True),
        "logsumexp": lambda x: tf.math.cumulative_logsumexp(x),
    },
    "segments": {
        "sum_drops_negative_ids": lambda x, ids: tf.math.unsorted_segment_sum(x, ids - 1, 4),
        "max_of_empty_segment": lambda x, ids: tf.math.unsorted_segment_max(x, ids, 4),
        "sorted_mean": lambda x: tf.math.segment_mean(x, [0, 0, 2, 2]),
        "bincount": lambda ids: ops.Bincount(arr=ids, size=5, weights=tf.zeros([0])),
    },
    "shapes": {
        "computed_reshape": lambda image: tf.reshape(image, [tf.shape(image)[1], -1]),
        "transpose": lambda image: tf.transpose(image, [2, 0, 3, 1]),
        "tile": lambda x: tf.tile(x, [2, 3]),
        "fill": lambda x: tf.fill([2, 3], x[1, 1]),
        "one_hot_out_of_range": lambda ints: tf.one_hot(ints, 8, axis=0),
    },
    "slices": {
        "parallel_stack": lambda x, y: tf.function(tf.parallel_stack)([x, y]),
        "strided": lambda image: image[1, ::-2, None, ..., 1:],
        "at_a_computed_index": lambda x, ids: x[ids[0]],
        "xla_window": lambda x, ids: xla.dynamic_slice(x, [ids[0] - 9, ids[1] + 1], [2, 3]),
        "xla_update": lambda x, ids: xla.dynamic_update_slice(x, -x[:2, :3], [ids[0], -ids[1]]),
        "strided_gradient": lambda x: gradient(lambda v: v[::2, 4:0:-3], x),
        "split": lambda x: tf.split(x, [1, -1, 2], 1),
        "concat": lambda x, square: tf.concat([x, x[:, :0], square], 1),
        "pad": lambda x: tf.pad(x, [[1, 0], [2, 3]], constant_values=7),
        "reflect": lambda x: tf.pad(x, [[1, 2], [3, 0]], "REFLECT"),
        "roll": lambda x, ints: tf.roll(x, ints[1], 1),
        "reverse_sequence": lambda x, ids: tf.reverse_sequence(x, ids, 1, 0),
    },
    "sorting": {
        "top_k": lambda x: tf.math.top_k(x, 3),
        "top_k_is_stable": lambda ids: tf.math.top_k(ids, 4),
        "searchsorted": lambda unit, x: tf.searchsorted(unit, x, "right"),
        "bucketize": lambda x: ops.Bucketize(input=x, boundaries=[-1.0, 0.0, 0.5]),
    },
    "special": {
        "erf": lambda x: tf.math.erf(x),
        "erfinv": lambda unit: tf.math.erfinv(unit),
        "asinh": lambda x: tf.asinh(x),
        "acos": lambda unit: tf.acos(unit),
        "lgamma": lambda x: tf.math.lgamma(3 * x),
        "digamma": lambda unit: tf.math.digamma(9 * unit),
        "igamma_slope": lambda unit, x: tf.raw_ops.IgammaGradA(a=5 * unit, x=tf.abs(x)),
        "sample_slope": lambda unit, x: tf.raw_ops.RandomGammaGrad(alpha=5 * unit, sample=x * x),
        "igamma": lambda unit, x: tf.math.igamma(5 * unit, tf.abs(x)),
        "bessel": lambda x: tf.math.bessel_i0e(5 * x),
    },
}
