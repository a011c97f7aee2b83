"""Weights of 8 and 16 bits, products with one row, and precision="bfloat16"."""

import pathlib
import subprocess

import numpy as np
import pytest
import statelift
import tensorflow as tf
from harness import assert_identical, assert_same, normal
from tf_models import module_of, save, signature

nn = tf.nn
needs_bfloat16 = pytest.mark.skipif(
    "avx512_bf16" not in pathlib.Path("/proc/cpuinfo").read_text(),
    reason="the processor does not multiply bfloat16s",
)


def wide(x, dtype=tf.float32):
    return tf.cast(x, dtype)


def decode(x, w):
    def step(i, h):
        return i + 1, tf.tanh(tf.matmul(h, w, transpose_b=True))

    return tf.while_loop(lambda i, _: i < 3, step, (0, x))[1]


def einsum(equation):
    return lambda x, w: tf.einsum(equation, x, w)


# Each has a function, the shape of its input, and those of its weight and its scales.
USES = {
    "row": (tf.matmul, (1, 401), (401, 150), (150,)),
    "rows": (lambda x, w: nn.relu(x @ w + 0.5), (7, 61), (61, 150), (150,)),
    "many_rows": (tf.matmul, (131, 61), (61, 70), (70,)),
    "per_tensor": (tf.matmul, (5, 61), (61, 70), ()),
    "per_term": (tf.matmul, (5, 70), (70, 70), (70, 1)),
    "per_term_row": (tf.matmul, (1, 200), (200, 200), (200, 1)),
    "transposed": (lambda x, w: tf.matmul(x, w, transpose_b=True), (5, 70), (70, 70), (70, 1)),
    "reversed": (lambda x, w: x @ tf.reverse(w, [1]), (5, 70), (70, 70), (70,)),
    "layer": (lambda x, w: x @ w[1], (5, 40), (3, 40, 50), (50,)),
    "some_terms": (lambda x, w: x @ w[9::2], (5, 36), (81, 50), (50,)),
    "some_columns": (lambda x, w: x @ w[:, 50:100], (5, 40), (40, 150), (150,)),
    "first_columns": (lambda x, w: x @ w[:, :50], (5, 40), (40, 100), (100,)),
    "on_the_left": (lambda x, w: w @ x, (2, 201, 3), (2, 170, 201), (170, 1)),
    "matvec": (lambda x, w: tf.linalg.matvec(w, x), (201,), (170, 201), (170, 1)),
    "heads": (einsum("te,ehd->thd"), (9, 24), (24, 6, 10), (6, 1)),
    "heads_apart": (einsum("te,hed->thd"), (9, 24), (6, 24, 10), (10,)),
    "heads_summed": (einsum("thd,hde->te"), (9, 3, 10), (3, 10, 50), (50,)),
    "experts": (tf.matmul, (3, 5, 40), (3, 40, 40), (3, 1, 40)),
    "in_a_loop": (decode, (1, 730), (730, 730), (730, 1)),
    "convolution": (lambda x, w: nn.conv2d(x, w, 2, "SAME"), (2, 9, 8, 17), (3, 3, 17, 40), (40,)),
    "grouped": (lambda x, w: nn.conv2d(x, w, 1, "SAME"), (1, 6, 6, 24), (3, 3, 8, 30), (30,)),
    "upsampling": (
        lambda x, w: nn.conv2d_transpose(x, w, [1, 10, 10, 20], 2),
        (1, 5, 5, 20),
        (3, 3, 20, 20),
        (20, 1),
    ),
    "depthwise": (
        lambda x, w: nn.depthwise_conv2d(x, w, [1, 1, 1, 1], "SAME"),
        (1, 6, 6, 130),
        (3, 3, 130, 1),
        (130, 1),
    ),
}

# Each makes a weight from the variables of `stored`.
FORMATS = {
    "float32": lambda m: m.w,
    "float16": lambda m: wide(m.half),
    "bfloat16": lambda m: wide(m.brain),
    "scaled": lambda m: m.scale * wide(m.signed),
    "divided": lambda m: wide(m.signed) / (4 / m.scale) * 4,
    "zero_point": lambda m: (wide(m.unsigned) - wide(m.zero)) * m.scale,
    "whole_zero_point": lambda m: wide(wide(m.unsigned, tf.int32) - m.zero) * m.scale,
    "offset": lambda m: wide(m.unsigned) * m.scale - 128 * m.scale,
}


def stored(shape, scales):
    w = normal(*shape) / np.float32(np.prod(shape) ** 0.25)
    random = np.random.default_rng(0)
    return module_of(
        w=w,
        half=wide(w, tf.float16),
        brain=wide(w, tf.bfloat16),
        signed=random.integers(-128, 128, shape, np.int8),
        unsigned=random.integers(0, 256, shape, np.uint8),
        zero=random.integers(120, 136, scales, np.int32),
        scale=np.float32(random.uniform(0.5, 1.5, scales) * w.std() / 64),
    )


def load(folder, module, function, shape, **options):
    @signature(tf.TensorSpec(shape))
    def infer(x):
        return function(x)

    return statelift.load(save(folder, module, infer), **options), infer


def steady(model, x):
    """A weight is packed for good on its second use, which must change nothing."""
    first, *later = (model.signatures["infer"](x=x) for _ in range(3))
    for result in later:
        assert_identical(result, first)
    return first


@pytest.mark.parametrize("use", USES)
def test_each_format(tmp_path, use):
    function, shape, *weight = USES[use]
    m = stored(*weight)

    def each(x):
        return {name: function(x, make(m)) for name, make in FORMATS.items()}

    model, infer = load(tmp_path, m, each, shape)
    x = normal(*shape, seed=1)
    assert_same(steady(model, x), infer(x))


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
@pytest.mark.parametrize("terms", [300, 2051])
def test_products_of_integers_are_exact(tmp_path, dtype, terms):
    random, ends = np.random.default_rng(0), np.iinfo(dtype)
    w = random.integers(ends.min, ends.max + 1, (terms, 130), dtype)
    # The first sum is odd, and too large for a float32 if it is long.
    w[:, 0], w[0, 0] = ends.max, 2
    m = module_of(w=w)

    @signature(tf.TensorSpec([None, terms], dtype))
    def infer(x):
        return {"y": tf.matmul(x, m.w, output_type=tf.int32)}

    model = statelift.load(save(tmp_path, m, infer))
    for rows in 1, 9:
        x = random.integers(ends.min, ends.max + 1, (rows, terms), dtype)
        x[0], x[0, 1] = ends.max, 2
        assert_same(steady(model, x), {"y": x.astype(np.int32) @ w.astype(np.int32)})


def test_nan_and_infinity_reach_the_same_outputs(tmp_path):
    m = stored((300, 140), (140,))
    m.scale[:3].assign([np.inf, np.nan, 0])
    m.half[5, :2].assign([np.inf, np.nan])
    m.signed[7, :9].assign(tf.zeros(9, tf.int8))
    names = ["float16", "scaled", "zero_point"]
    model, infer = load(tmp_path, m, lambda x: {n: x @ FORMATS[n](m) for n in names}, (None, 300))
    for rows in 1, 4, 120:
        x = normal(rows, 300)
        x[0, 7] = np.inf
        expected = infer(x)
        assert 9 <= np.isnan(expected["scaled"][0]).sum() < 20
        assert_same(steady(model, x), expected)


def test_new_weights_and_scales_are_seen(tmp_path):
    m = stored((300, 140), (140,))
    model, infer = load(tmp_path, m, lambda x: {"y": x @ FORMATS["scaled"](m)}, (1, 300))
    x = normal(1, 300)
    for key in "signed", "scale":
        steady(model, x)
        model.variables[key] = getattr(m, key).assign(getattr(m, key)[::-1]).numpy()
        assert_same(steady(model, x), infer(x))


@pytest.mark.parametrize(("dtype", "tolerance"), [(tf.float16, 4e-3), (tf.bfloat16, 3e-2)])
@pytest.mark.parametrize("use", ["row", "many_rows", "convolution"])
def test_models_that_compute_in_halves(tmp_path, use, dtype, tolerance):
    function, shape, *weight = USES[use]
    m = stored(*weight)
    weights = {
        "mixed": lambda: wide(m.w, dtype),
        "quantized": lambda: wide(m.signed, dtype) * wide(m.scale, dtype),
    }

    def each(x):
        return {name: wide(function(wide(x, dtype), w())) for name, w in weights.items()}

    def exact(x, w):
        return function(wide(wide(x, dtype)), wide(w))

    model, _ = load(tmp_path, m, each, shape)
    x = normal(*shape, seed=1)
    for name, y in steady(model, x).items():
        np.testing.assert_allclose(y, exact(x, weights[name]()), tolerance, tolerance)


def test_a_float32_product_keeps_the_rounding_of_its_weight(tmp_path):
    m = stored((300, 140), (140,))

    def rounded(x):
        return {"y": wide(wide(x, tf.bfloat16)) @ wide(wide(FORMATS["scaled"](m), tf.bfloat16))}

    model, infer = load(tmp_path, m, rounded, (5, 300))
    assert_same(steady(model, normal(5, 300)), infer(normal(5, 300)))


@needs_bfloat16
@pytest.mark.parametrize("use", ["row", "rows", "transposed", "in_a_loop", "convolution"])
def test_precision_rounds_both_factors(tmp_path, use):
    function, shape, *weight = USES[use]
    m = stored(*weight)
    model, infer = load(tmp_path, m, lambda x: {"y": function(x, m.w)}, shape, precision="bfloat16")
    x = normal(*shape, seed=1)
    actual = steady(model, x)
    assert 1e-4 < np.abs(actual["y"] - infer(x)["y"]).max() < 0.1
    if use != "in_a_loop":
        assert_same(actual, {"y": function(wide(wide(x, tf.bfloat16)), wide(m.brain))})


@needs_bfloat16
def test_precision_needs_the_instructions(tmp_path, monkeypatch):
    m = stored((61, 70), ())
    folder = tmp_path / "model"
    _, infer = load(folder, m, lambda x: {"y": x @ m.w}, (5, 61))
    x = normal(5, 61)
    np.savez(tmp_path / "in.npz", x=x)

    def error(*flags):
        files = ["--inputs", tmp_path / "in.npz", "--outputs", tmp_path / "out.npz"]
        subprocess.run(["statelift", "run", folder, *files, *flags], check=True)
        return np.abs(np.load(tmp_path / "out.npz")["y"] - infer(x)["y"]).max()

    assert error() < 1e-5 < error("--precision", "bfloat16")
    monkeypatch.setenv("STATELIFT_NO_AVX512", "1")
    assert error("--precision", "bfloat16") < 1e-5
