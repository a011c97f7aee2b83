"""Structural ops against TensorFlow at edge values and sizes, and on calls that it refuses."""

import re
import zlib

import numpy as np
import pytest
import statelift
import tensorflow as tf
from harness import assert_same, normal
from raw_calls import CallModel
from structural_cases import EXAMPLES
from structural_variations import ACCEPTED, REFUSED
from tf_models import signature

FLOAT_EDGES = [np.nan, np.inf, -np.inf, 0.0, -0.0]
INTEGER_EDGES = np.array([-(2**31), -(2**31) + 1, -1, 0, 1, 2**31 - 1], np.int32)
# Where TensorFlow's kernels differ among themselves in what a NaN or an infinity reaches, as
# docs/limits.md lists, these inputs stay finite.
FINITE = {
    "Conv(2D|3D)BackpropInput.*": "filter",
    "Conv3DBackpropFilterV2": "input out_backprop",
    "IRFFT.*": "input",
    "MaxPool3D.*": "input orig_input",
    "ScaleAndTranslateGrad": "grads",
    "SparseReduceMax.*": "input_values",
    "NonMaxSuppressionWithOverlaps": "overlaps",
    "NthElement": "input",
    "BandedTriangularSolve": "matrix",
    # TensorFlow crashes on these.
    "CropAndResizeGrad.*": "boxes",
}
# TensorFlow leaves all but this many of their results as the memory was.
NUM_RESULTS = {"Svd": 1, "SelfAdjointEigV2": 1}
NUM_RESULTS |= {f"FusedBatchNorm{version}": 3 for version in ("", "V2", "V3")}
# The order of these ops' sums decides whether an infinity turns into NaN.
CANCELS = re.compile(r"[IR]?FFT|LRNGrad|AudioSpectrogram")
TAKES_INTEGERS = re.compile(
    r"Gather|TensorScatter|ScatterNd|(Unsorted)?Segment(Sum|Prod|Max|Min)|Diag|MatMul"
    r"|Matrix(Diag|SetDiag|BandPart)"
    r"|Einsum|Cross|MaxPool(V2)?$|Extract|Sparse(ToDense|Reduce|Sparse|TensorDenseAdd)|Unique"
)


def is_inexact(x):
    return isinstance(x, np.ndarray | np.generic) and x.dtype.kind in "fc"


def with_floats(call, change, kept=()):
    def changed(x):
        return change(x) if is_inexact(x) else x

    arguments = {key: value for key, value in call.arguments.items() if key not in kept}
    return call.but(**tf.nest.map_structure(changed, arguments))


def with_leading_size(call, size):
    """Cuts the first axis of the first array, and of each other that has that length."""
    length = next((len(x) for x in tf.nest.flatten([*call.arguments.values()]) if np.ndim(x)), None)

    def cut(x):
        return x[:size] if isinstance(x, np.ndarray) and x.shape[:1] == (length,) else x

    return call.but(**tf.nest.map_structure(cut, call.arguments))


def sweep(name):
    call = EXAMPLES[name]
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    finite = " ".join(keys for op, keys in FINITE.items() if re.fullmatch(op, call.op)).split()

    def sprinkled(x):
        is_edge = rng.random(x.shape) < (0.1 if x.size > 20 else 0.3)
        return np.where(is_edge, rng.choice(FLOAT_EDGES, x.shape), x).astype(x.dtype)

    yield call
    yield with_floats(call, np.round)
    # One input at a time, since a NaN in one would hide what the others do.
    for key in sorted(set(call.arguments) - set(finite)):
        others = set(call.arguments) - {key}
        if any(is_inexact(x) for x in tf.nest.flatten(call.arguments[key])):
            yield from (with_floats(call, sprinkled, others) for _ in range(3))
    if TAKES_INTEGERS.match(call.op):
        yield with_floats(call, lambda x: np.array(rng.choice(INTEGER_EDGES, x.shape)))
    yield with_leading_size(call, 1)
    # With no rows, the first leaves its result as the memory was, and the second takes a shape
    # that does not fit its equation. UnravelIndex refuses only in TensorFlow.
    needs_rows = call.op in ("DepthwiseConv2dNativeBackpropFilter", "UnravelIndex")
    if not needs_rows and name != "Einsum_diagonal":
        yield with_leading_size(call, 0)


def assert_agrees(model, call, expected):
    actual = model.run(call)
    for key, wanted in list(expected.items())[: NUM_RESULTS.get(call.op)]:
        if wanted.dtype == object:
            np.testing.assert_array_equal(np.asarray(actual[key], object), wanted, strict=True)
        elif call.op == "Cholesky":
            # Where it fails, TensorFlow leaves the upper triangle as the memory was.
            assert_same({key: actual[key]}, {key: np.tril(wanted)})
        elif CANCELS.match(call.op):
            assert_same(*({key: np.where(np.isinf(y), np.nan, y)} for y in (actual[key], wanted)))
        else:
            assert_same({key: actual[key]}, {key: wanted})


@pytest.mark.parametrize("name", EXAMPLES)
def test_edges_match_tensorflow(tmp_path, name):
    calls = list(sweep(name))
    model = CallModel(tmp_path, calls)
    for call in calls:
        try:
            expected = call.on_tensorflow()
        except tf.errors.InvalidArgumentError:
            assert call is not EXAMPLES[name]
            with pytest.raises(statelift.Error):
                model.run(call)
        else:
            assert_agrees(model, call, expected)


def identify(row):
    return "-".join([row[0], *row[1]])


@pytest.mark.parametrize(("name", "changes"), ACCEPTED, ids=map(identify, ACCEPTED))
def test_odd_call_is_accepted(tmp_path, name, changes):
    call = EXAMPLES[name].but(**changes)
    assert_agrees(CallModel(tmp_path, [call]), call, call.on_tensorflow())


@pytest.mark.parametrize(("name", "changes", "message"), REFUSED, ids=map(identify, REFUSED))
def test_bad_call_is_refused_by_both(tmp_path, name, changes, message):
    call = EXAMPLES[name].but(**changes)
    with pytest.raises(tf.errors.OpError):
        call.on_tensorflow()
    with pytest.raises(statelift.Error, match=f"{call.op}.*{message}"):
        CallModel(tmp_path, [call]).run(call)


@pytest.mark.parametrize(
    ("name", "images"),
    [
        ("Conv2DBackpropFilter_same", ["input", "out_backprop"]),
        ("MaxPoolGrad_overlapping", ["orig_input", "orig_output", "grad"]),
    ],
)
def test_gradient_is_checked_with_the_channels_first(tmp_path, name, images):
    """TensorFlow has no such kernel for the CPU, so its answer is that for the channels last."""
    last = EXAMPLES[name]
    if "orig_output" in images:
        last = last.but(orig_output=last.arguments["grad"])
    moved = {key: np.moveaxis(last.arguments[key], -1, 1) for key in images}
    for key in {"ksize", "strides"} & set(last.arguments):
        moved[key] = [1, 1, *last.arguments[key][1:3]]
    first = last.but(data_format="NCHW", **moved)
    model = CallModel(tmp_path, [first])
    expected = last.on_tensorflow()["y0"]
    assert_agrees(
        model, first, {"y0": np.moveaxis(expected, -1, 1) if "grad" in images else expected}
    )
    with pytest.raises(statelift.Error, match="its gradient has shape"):
        model.run(first.but(**{images[-1]: last.arguments[images[-1]]}))


def test_missing_pixels_with_constant_sizes_on_the_engine_and_xla(compare):
    def gradient(pool, x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = pool(x)
        return tape.gradient(y, x)

    @signature(tf.TensorSpec([2, 12, 10, 3]), tf.TensorSpec([1, 4, 5, 6, 2]))
    def edges(x, ties):
        y = {"same": tf.image.resize(x, [12, 10]), "row": tf.image.resize(x[:, :1], [3, 4], "area")}
        for method in ("bilinear", "bicubic", "area", "lanczos3", "gaussian", "mitchellcubic"):
            y[method] = tf.image.resize(x, [5, 17], method)
            y[f"smooth_{method}"] = tf.image.resize(x, [6, 3], method, antialias=True)
        for size in (2, 3):
            y[f"pool{size}"] = tf.nn.max_pool2d(x, size, 2, "SAME")
            y[f"back{size}"] = gradient(lambda x, n=size: tf.nn.max_pool2d(x, n, 2, "SAME"), x)
            y[f"ties{size}"] = gradient(lambda x, n=size: tf.nn.max_pool3d(x, n, 2, "SAME"), ties)
        y["largest"] = tf.tensor_scatter_nd_max(x[0], [[1], [4], [1]], x[1, :3])
        return y

    x = normal(2, 12, 10, 3)
    x[0, 4, 4], x[0, 9, 1, 0], x[1, 1, 7], x[1, 11, 9, 2] = np.nan, np.inf, np.nan, -np.inf
    compare(tf.Module(), edges).check("edges", x=x, ties=np.round(normal(1, 4, 5, 6, 2)))


def test_sound_and_warps_on_the_engine_and_xla(compare):
    @signature(tf.TensorSpec([1600, 1]), tf.TensorSpec([], tf.int32), tf.TensorSpec([2, 9, 8, 3]))
    def media(tone, rate, x):
        power = tf.raw_ops.AudioSpectrogram(
            input=tone, window_size=400, stride=160, magnitude_squared=True
        )
        y = {"cepstra": tf.raw_ops.Mfcc(spectrogram=power, sample_rate=rate)}
        with tf.GradientTape() as tape:
            tape.watch(x)
            y["eroded"] = tf.nn.erosion2d(x, x[0, :3, :2], [1] * 4, "SAME", "NHWC", [1] * 4)
        y["slope"] = tape.gradient(y["eroded"], x)
        for fill in ("REFLECT", "WRAP"):
            y[fill] = tf.raw_ops.ImageProjectiveTransformV2(
                images=tf.cast(abs(x) * 50, tf.uint8),
                transforms=x[:, 0, :, 0],
                output_shape=[11, 12],
                interpolation="BILINEAR",
                fill_mode=fill,
            )
        return y

    # Beside a pure tone, most frequencies are too quiet for a transform in float32.
    tone = np.sin(np.arange(1600) / 3)[:, None]
    compare(tf.Module(), media).check("media", tone=tone, rate=16000, x=normal(2, 9, 8, 3))
