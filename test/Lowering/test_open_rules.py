"""Rules on inputs whose sizes are open: their values at many sizes, and that they pin none."""

import pytest
import statelift
import tensorflow as tf
from harness import assert_same, normal
from tf_models import save, signature

FILTER, DEPTHWISE, WIDE = normal(3, 3, 3, 2), normal(3, 2, 3, 2), normal(5, 4, 3, 2)
SEED = [1, 2]


def with_gradients(function, *inputs):
    inputs = [tf.convert_to_tensor(each) for each in inputs]
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        y = function(*inputs)
        loss = tf.sin(y)
    return [y, *map(tf.convert_to_tensor, tape.gradient(loss, inputs))]


def shapes(x):
    batch, length, _ = tf.unstack(tf.shape(x))
    flat = tf.reshape(x, [-1, 3])
    return [
        tf.size(x),
        tf.reshape(flat, [batch, length * 3]),
        tf.fill([length, batch + 1], 2.0),
        tf.range(length),
        tf.range(2 * length + 1, 0, -2),
        tf.range(tf.cast(length, tf.float32)),
        tf.one_hot(tf.range(batch), length),
        tf.squeeze(x[:, None], 1),
        tf.ensure_shape(x, [None, None, 3]),
        x / tf.cast(length, tf.float32),
        with_gradients(lambda x: tf.tile(x, [2, batch, 1]), x),
        with_gradients(lambda x: tf.concat([x, 2 * x], 1), x),
        with_gradients(lambda x, bias: tf.broadcast_to(bias, tf.shape(x)) * x + bias, x, [1.0]),
    ]


def reductions(x):
    batch, length, _ = tf.unstack(tf.shape(x))
    ids = tf.range(batch) % 2
    return [
        with_gradients(lambda x: tf.reduce_sum(x, 1), x),
        with_gradients(lambda x: tf.reduce_mean(x, -1), x),
        with_gradients(lambda x: tf.matmul(x, x, transpose_b=True), x),
        with_gradients(lambda x: tf.einsum("bti,btj->bij", x, x), x),
        with_gradients(tf.nn.softmax, x),
        tf.cumsum(x, 1, exclusive=True),
        tf.cumsum(tf.cast(x > 0, tf.int32), 1, reverse=True),
        tf.math.cumulative_logsumexp(x, 1),
        tf.math.unsorted_segment_sum(x, ids, batch + 1),
        tf.gather(x, ids * (batch - 1)),
        tf.scatter_nd(ids[:, None], x, [batch + 1, length, 3]),
        tf.math.top_k(x, 2).indices,
        tf.linalg.band_part(tf.matmul(x, x, transpose_b=True), -1, 0),
        tf.linalg.diag(tf.reduce_sum(x, -1)),
        tf.searchsorted(tf.range(length) * 2, tf.range(batch + 9)),
        tf.signal.rfft(x, [4]),
        tf.linalg.inv(tf.matmul(x, x, transpose_a=True) + tf.eye(3)),
        tf.random.stateless_uniform(tf.shape(x), SEED),
        tf.random.stateless_normal(tf.shape(x), SEED),
        tf.random.stateless_truncated_normal(tf.shape(x), SEED),
        tf.random.stateless_gamma(tf.shape(x), SEED, tf.abs(x) + 0.5),
        tf.raw_ops.InplaceAdd(x=x + 1, i=ids, v=x),
        tf.raw_ops.NthElement(input=tf.transpose(x, [0, 2, 1]), n=length // 2),
    ]


def windows(x):
    def convolution(weights, stride):
        return with_gradients(lambda x, w: tf.nn.conv2d(x, w, stride, "SAME"), x, weights)

    def pools(*arguments):
        return [
            with_gradients(lambda x, pool=pool: pool(x, *arguments), x)
            for pool in (tf.nn.max_pool2d, tf.nn.avg_pool2d)
        ]

    def batch_norm(x):
        return tf.compat.v1.nn.fused_batch_norm(x, tf.ones(3), tf.zeros(3))[0]

    padded = tf.pad(x, [[0, 0], [1, 1], [1, 1], [0, 0]])
    return [
        [convolution(FILTER, 1), convolution(FILTER, 2), convolution(WIDE, 3)],
        with_gradients(lambda x, w: tf.nn.conv2d(x, w, 2, "VALID"), padded, FILTER),
        with_gradients(
            lambda x, w: tf.nn.depthwise_conv2d(x, w, [1, 2, 2, 1], "SAME"), x, DEPTHWISE
        ),
        [pools(2, 2, "SAME"), pools(3, 2, "SAME"), pools(3, 3, "SAME")],
        with_gradients(lambda x: tf.nn.max_pool2d(x, 2, 2, "VALID"), padded),
        with_gradients(batch_norm, padded),
        tf.image.extract_patches(x, [1, 3, 2, 1], [1, 2, 2, 1], [1, 1, 1, 1], "SAME"),
        tf.nn.depth_to_space(tf.tile(x, [1, 1, 1, 4]), 2),
    ]


def resizes(x):
    size = tf.shape(x)[1:3]
    return [
        [
            with_gradients(lambda x, to=to, method=method: tf.image.resize(x, to, method), x)
            for to in ([6, 5], 2 * size)
            for method in ("bilinear", "nearest", "bicubic")
        ],
        tf.image.resize(x, [3, 4], "area"),
        tf.image.resize(x, [3, 4], antialias=True),
        tf.image.resize(x, size + 1, "lanczos3"),
        tf.compat.v1.image.resize_nearest_neighbor(x, size + 2, align_corners=True),
        tf.image.crop_and_resize(x, [[0.1, 0.2, 0.9, 0.7]], [0], [2, 3]),
    ]


def warps(x):
    turn = [[0.9, -0.4, 2.3, 0.45, 0.8, -1.1, 0.01, 0]]
    return [
        with_gradients(
            lambda x, weights: tf.nn.dilation2d(
                x, weights, [1, 2, 1, 1], "SAME", "NHWC", [1, 1, 2, 1]
            ),
            x,
            normal(3, 2, 3),
        ),
        [
            tf.raw_ops.ImageProjectiveTransformV3(
                images=x,
                transforms=transforms,
                output_shape=tf.shape(x)[1:3],
                fill_value=1,
                interpolation="BILINEAR",
                fill_mode=fill,
            )
            for fill, transforms in (
                ("WRAP", turn),
                ("REFLECT", tf.tile(turn, [tf.shape(x)[0], 1])),
            )
        ],
    ]


def sounds(x):
    power = tf.raw_ops.AudioSpectrogram(input=x, window_size=30, stride=8, magnitude_squared=True)
    return [power, tf.raw_ops.Mfcc(spectrogram=power, sample_rate=8000)]


# Each family has sizes that share their code, and then small ones that may not.
SEQUENCES = [(4, 6), (3, 7), (5, 4), (8, 17), (2, 2)]
IMAGES = [(2, 7, 8), (3, 8, 9), (4, 6, 5), (2, 13, 4), (3, 4, 4)]
FAMILIES = {
    shapes: (SEQUENCES, [(1, 1), (2, 0)]),
    reductions: (SEQUENCES, [(1, 1), (0, 2)]),
    windows: (IMAGES, [(1, 1, 3)]),
    resizes: ([*IMAGES, (2, 2, 2)], [(1, 1, 1)]),
    warps: (IMAGES, [(1, 1, 1)]),
    sounds: ([(100,), (77,), (64,), (301,)], [(30,), (29,)]),
}


@pytest.mark.parametrize("family", FAMILIES)
def test_one_compile_serves_all_sizes(family, tmp_path, monkeypatch, capfd):
    usual, small = FAMILIES[family]

    @signature(tf.TensorSpec([*(None for _ in usual[0]), 3]))
    def run(x):
        return {f"y{index}": y for index, y in enumerate(tf.nest.flatten(family(x)))}

    monkeypatch.setenv("STATELIFT_LOG_COMPILES", "1")
    compiled = statelift.load(save(tmp_path, tf.Module(), run)).signatures["run"]

    def log_of_calls(sizes):
        for size in sizes:
            x = normal(*size, 3)
            assert_same(compiled(x=x), run(x))
        return capfd.readouterr().err

    assert "for many shapes" in log_of_calls(usual[:2])
    assert "statelift: compiled" not in log_of_calls(usual[2:])
    log_of_calls(small)
