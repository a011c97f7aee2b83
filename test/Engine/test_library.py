"""Products and convolutions that are large enough to become library calls."""

import functools

import numpy as np
import pytest
import statelift
import tensorflow as tf
from harness import assert_same, normal
from tf_models import module_of, save, signature

nn = tf.nn


def with_gradients(function):
    def both(x, w):
        with tf.GradientTape() as tape:
            tape.watch([x, w])
            y = function(x, w)
        return y, tape.gradient(y, [x, w], tf.sin(3 * y))

    return both


def convolution(x, w, op=nn.conv2d, **options):
    return with_gradients(functools.partial(op, **options)), x, w


def depthwise(x, w, stride, padding, **options):
    strides = [1, stride, stride, 1]
    return convolution(x, w, nn.depthwise_conv2d, strides=strides, padding=padding, **options)


def einsum(equation, *shapes):
    return with_gradients(functools.partial(tf.einsum, equation)), *shapes


def by_groups(x, w):
    """TensorFlow's CPU kernels lack the gradients of a grouped convolution."""
    pairs = zip(tf.split(x, 3, -1), tf.split(w, 3, -1), strict=True)
    return tf.concat([nn.conv2d(*pair, 2, "SAME") for pair in pairs], -1)


def channels_first(x, w):
    return nn.conv2d(tf.transpose(x, [0, 2, 3, 1]), w, 1, "SAME")


def inverted_residual(x, expand, spatial, project, scale, shift):
    y = nn.relu6(nn.conv2d(x, expand, 1, "SAME") * scale * 30 + shift)
    y = nn.relu(nn.depthwise_conv2d(y, spatial, [1, 1, 1, 1], "SAME") - shift)
    return x + nn.conv2d(y, project, 1, "SAME")


def padded_upsampling(x, w, v, bias):
    y = nn.relu(nn.conv2d_transpose(x, w, [2, 17, 18, 12], 2) + bias)
    return nn.conv2d(tf.pad(y, [[1, 0], [0, 3], [2, 1], [0, 0]]), v, 2, "VALID")


def recurrence(h, w):
    def step(i, h):
        return i + 1, tf.tanh(tf.matmul(h, w, transpose_b=True) + h)

    return tf.while_loop(lambda i, _: i < 5, step, (0, h))[1]


ODD_PADDING = [[0, 0], [3, 0], [1, 4], [0, 0]]
BLOCK = [(2, 9, 11, 12), (1, 1, 12, 45), (3, 3, 45, 1), (1, 1, 45, 12), (45,), (45,)]

# Each case is a function, and the shapes of its arguments.
CASES = {
    "ragged": einsum("mk,kn->mn", (53, 37), (37, 91)),
    "few_rows": einsum("mk,nk->mn", (3, 130), (70, 130)),
    "many_blocks": einsum("km,kn->mn", (801, 110), (801, 1100)),
    "attention": einsum("bqhd,bkhd->bhqk", (2, 21, 3, 16), (2, 35, 3, 16)),
    "two_summed": einsum("bthd,dhe->bte", (2, 9, 3, 10), (10, 3, 33)),
    "split_columns": (
        lambda x, w, b: tf.einsum("te,ehd->thd", x, w) + b,
        (9, 24),
        (24, 3, 8),
        (8,),
    ),
    "row_bias": (lambda x, w, b: nn.relu(b - x @ w + b), (24, 20), (20, 24), (24, 1)),
    "dense": (lambda x, w, b: nn.relu(tf.tensordot(x, w, 1) + b), (3, 7, 40), (40, 19), (19,)),
    "reversed": (lambda x, w: tf.reverse(x, [0]) @ tf.reverse(w, [0, 1]), (30, 20), (20, 40)),
    "padded": (lambda x, w: tf.pad(x @ w, [[1, 2], [3, 0]]), (30, 20), (20, 40)),
    "recurrence": (recurrence, (8, 40), (40, 40)),
    "same": convolution((3, 13, 10, 7), (3, 3, 7, 21), strides=1, padding="SAME"),
    "deep": convolution((2, 6, 6, 70), (3, 3, 70, 50), strides=1, padding="SAME"),
    "strided": convolution((2, 16, 15, 5), (5, 4, 5, 18), strides=[2, 3], padding="SAME"),
    "uneven": convolution((2, 18, 17, 8), (3, 3, 8, 9), strides=2, padding="VALID"),
    "pointwise": convolution((2, 12, 12, 20), (1, 1, 20, 24), strides=2, padding="SAME"),
    "one_row": convolution((4, 1, 30, 6), (3, 3, 6, 10), strides=1, padding="SAME"),
    "one_channel": convolution((2, 20, 20, 1), (5, 5, 1, 1), strides=1, padding="SAME"),
    "explicit": convolution((2, 9, 12, 6), (2, 3, 6, 17), strides=2, padding=ODD_PADDING),
    "dilated": (lambda x, w: nn.conv2d(x, w, 1, "SAME", dilations=3), (2, 14, 15, 6), (3, 2, 6, 8)),
    "line": convolution((3, 50, 9), (5, 9, 20), nn.conv1d, stride=2, padding="SAME"),
    "volume": convolution(
        (2, 7, 6, 8, 4), (3, 2, 3, 4, 10), nn.conv3d, strides=[1, 2, 1, 2, 1], padding="SAME"
    ),
    "channels_first": convolution((2, 40, 9, 8), (3, 3, 40, 36), channels_first),
    "depthwise": depthwise((2, 11, 9, 37), (3, 3, 37, 1), 1, "SAME"),
    "depthwise_strided": depthwise((2, 14, 15, 24), (5, 3, 24, 1), 2, "SAME"),
    "depthwise_doubled": depthwise((2, 12, 12, 9), (3, 3, 9, 2), 1, "VALID"),
    "depthwise_fivefold": depthwise((3, 14, 12, 4), (3, 3, 4, 5), 1, "SAME"),
    "grouped": (
        lambda x, w: (nn.relu(nn.conv2d(x, w, 2, "SAME")), by_groups(x, w)),
        (2, 13, 12, 15),
        (3, 3, 5, 18),
    ),
    "inverted_residual": (inverted_residual, *BLOCK),
    "padded_upsampling": (padded_upsampling, (2, 9, 9, 10), (3, 3, 12, 10), (3, 3, 12, 7), (12,)),
}


def arguments_for(shapes, dtype=np.float32):
    """Scaled so that sums stay near one, where the tolerances are meant to apply."""
    return {
        f"a{i}": normal(*shape, seed=i, dtype=dtype) / dtype(np.prod(shape) ** 0.25)
        for i, shape in enumerate(shapes)
    }


def both_sides(folder, function, inputs):
    def reference(inputs):
        results = tf.nest.flatten(function(*(inputs[name] for name in sorted(inputs))))
        return {f"y{i}": result for i, result in enumerate(results)}

    specs = {name: tf.TensorSpec(a.shape, a.dtype, name) for name, a in inputs.items()}
    traced = tf.function(reference, input_signature=[specs], autograph=False)
    model = statelift.load(save(folder, tf.Module(), traced))
    expected = reference({name: tf.constant(a) for name, a in inputs.items()})
    return model.signatures["reference"](**inputs), expected


@pytest.mark.parametrize("case", CASES)
def test_float32(tmp_path, case):
    function, *shapes = CASES[case]
    assert_same(*both_sides(tmp_path, function, arguments_for(shapes)))


@pytest.mark.parametrize("case", ["ragged", "many_blocks", "strided", "inverted_residual"])
def test_float64(tmp_path, case):
    function, *shapes = CASES[case]
    assert_same(*both_sides(tmp_path, function, arguments_for(shapes, np.float64)))


@pytest.mark.parametrize("special", [np.nan, np.inf])
def test_activations_pass_nan_on(tmp_path, special):
    inputs = arguments_for(BLOCK)
    inputs["a0"][0, 0, 3, 5] = special
    inputs["a0"][0, 0, 3, 6] = -special
    actual, expected = both_sides(tmp_path, inverted_residual, inputs)
    assert 12 < np.isnan(expected["y0"]).sum() < 100
    assert_same(actual, expected)


@pytest.mark.parametrize("pool", [nn.max_pool2d, nn.avg_pool2d])
def test_gradients_of_pooling_by_tiles(tmp_path, pool):
    def gradients(x):
        with tf.GradientTape(persistent=True) as tape:
            tape.watch(x)
            windows = [(2, "SAME"), (2, "VALID"), ([3, 1], "VALID"), (4, "SAME"), (1, "SAME")]
            pooled = [pool(x, size, size, padding) for size, padding in windows]
        return [tape.gradient(y, x, tf.cos(y)) for y in pooled]

    # Rounding makes ties, which the first element of a window wins.
    assert_same(*both_sides(tmp_path, gradients, {"x": normal(2, 7, 10, 9).round()}))


def test_a_packed_weight_is_never_stale(tmp_path):
    m = module_of(w=normal(3, 3, 8, 20) / 8)
    fixed = normal(20, 30) / 4

    @signature(tf.TensorSpec([None, 9, 9, 8]))
    def infer(x):
        return {"y": nn.conv2d(x, m.w, 1, "SAME") @ fixed}

    @signature()
    def negate():
        return {"sum": tf.reduce_sum(m.w.assign(-m.w))}

    model = statelift.load(save(tmp_path, m, infer, negate))

    def check():
        for x in normal(1, 9, 9, 8), normal(2, 9, 9, 8):
            # A weight is packed for good on its second use.
            first, *later = (model.signatures["infer"](x=x) for _ in range(3))
            assert_same(first, infer(x))
            for result in later:
                np.testing.assert_array_equal(result["y"], first["y"])

    check()
    assert_same(model.signatures["negate"](), negate())
    check()
