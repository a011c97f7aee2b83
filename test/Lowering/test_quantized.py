"""Quantized tensors and their ops, whose levels must equal TensorFlow's."""

import numpy as np
import pytest
import statelift
import tensorflow as tf
from case_table import CaseTable, Refused
from harness import normal
from tf_models import module_of, save, signature

ops = tf.raw_ops
random = np.random.default_rng(0)
STORAGE = {
    tf.quint8: tf.uint8,
    tf.qint8: tf.int8,
    tf.quint16: tf.uint16,
    tf.qint16: tf.int16,
    tf.qint32: tf.int32,
}
QUANTIZED = {plain: quantized for quantized, plain in STORAGE.items()}
RANGES = [(-1.3, 2.7), (0.2, 6.1), (-0.77, 0.31)]
PAIRS = [(*RANGES[0], *RANGES[2]), (*RANGES[2], -3.3, 1.7), (-1.1, 1.1, -1.1, 1.1)]
CASES = {}


def levels(*shape, dtype=np.uint8):
    return random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def case(name, op, keys, *calls, **attributes):
    """The calls give the op's inputs that `keys` names. Integer arrays are quantized."""

    def function(*inputs):
        tensors = [tf.bitcast(x, QUANTIZED[x.dtype]) if x.dtype.is_integer else x for x in inputs]
        results = tf.nest.flatten(op(**dict(zip(keys.split(), tensors, strict=True)), **attributes))
        return [tf.bitcast(y, STORAGE.get(y.dtype, y.dtype)) for y in results]

    CASES[name] = (function, *calls)


def in_each_range(x, ranges=RANGES):
    return [(x, *ends) for ends in ranges]


IMAGE, SUMS = levels(2, 7, 9, 3), random.integers(-90000, 120000, 500, np.int32)
FLOATS = np.append(2 * normal(300), np.arange(-4, 4, 0.5, np.float32))
BY_AXIS = (np.float32([-1, 0.5, -3]), np.float32([3, 0.5, 1]))
ONE = "input min_range max_range"
for mode in ("MIN_COMBINED", "MIN_FIRST", "SCALED"):
    for dtype in (tf.quint8, tf.qint8, tf.quint16, tf.qint16):
        calls = in_each_range(FLOATS, [*RANGES, (0.0, 0.0), (-128.0, 127.0)])
        case(f"quantize_{mode}_{dtype.name}", ops.QuantizeV2, ONE, *calls, T=dtype, mode=mode)
    for plain in QUANTIZED:
        calls = in_each_range(levels(99, dtype=plain.as_numpy_dtype), [*RANGES, (2.0, 2.0)])
        case(f"dequantize_{mode}_{plain.name}", ops.Dequantize, ONE, *calls, mode=mode)
for mode in ("MIN_COMBINED", "SCALED"):
    options = {"mode": mode, "axis": 1, "narrow_range": True}
    call = (normal(2, 3, 4), *BY_AXIS)
    case(f"quantize_axis_{mode}", ops.QuantizeV2, ONE, call, T=tf.qint8, **options)
    call = (levels(2, 3, 4, dtype=np.int8), *BY_AXIS)
    case(f"dequantize_axis_{mode}", ops.Dequantize, ONE, call, **options)
case("quantize_widest", ops.QuantizeV2, ONE, *in_each_range(FLOATS), T=tf.qint32, mode="MIN_FIRST")
case(
    "quantize_to_even",
    ops.QuantizeV2,
    ONE,
    (FLOATS, -128.0, 127.0),
    Refused("min_range 2.* is above", (FLOATS, 2.0, 1.0)),
    T=tf.qint8,
    mode="SCALED",
    round_mode="HALF_TO_EVEN",
)
case("to_bfloat16", ops.Dequantize, ONE, (levels(50), -1.0, 2.0), dtype=tf.bfloat16)

WIDE, SHRUNK = "input input_min input_max", in_each_range(SUMS, [(-8e4, 8e4), (-900.0, 2e3)])
case("used_range", ops.RequantizationRange, WIDE, *SHRUNK)
case("shrink", ops.QuantizeDownAndShrinkRange, WIDE, *SHRUNK, out_type=tf.quint8)
case(
    "requantize",
    ops.Requantize,
    f"{WIDE} requested_output_min requested_output_max",
    (SUMS, -8e4, 8e4, -2.0, 3.0),
    (SUMS, -8e4, 8e4, 0.0, 0.0),
    Refused("must start at zero", (SUMS, -8e4, 8e4, 1.0, 3.0)),
    out_type=tf.quint8,
)

for padding in ("SAME", "VALID"):
    window = {"strides": [1, 2, 2, 1], "padding": padding}
    keys = "input filter min_input max_input min_filter max_filter"
    calls = [(IMAGE, levels(3, 2, 3, 5), *ends) for ends in [*PAIRS, (*RANGES[1], *RANGES[0])]]
    case(f"convolve_{padding}", ops.QuantizedConv2D, keys, *calls, **window)
    for op in (ops.QuantizedMaxPool, ops.QuantizedAvgPool):
        for x in (IMAGE, IMAGE.view(np.int8)):
            name, keys = f"{op.__name__}_{padding}_{x.dtype}", "input min_input max_input"
            case(name, op, keys, (x, -1.0, 2.0), ksize=[1, 3, 3, 1], **window)
case(
    "multiply_matrices",
    ops.QuantizedMatMul,
    "a b min_a max_a min_b max_b",
    *((levels(5, 700), levels(9, 700), *ends) for ends in PAIRS),
    Refused("is empty", (levels(2, 3), levels(2, 3), 1.0, 1.0, 0.0, 1.0)),
    transpose_b=True,
)
for op in (ops.QuantizedAdd, ops.QuantizedMul):
    shapes = [((4, 9), (4, 9)), ((4, 9), (1, 9)), ((4, 9), (1, 1)), ((1, 1), (4, 9))]
    calls = [(levels(*a), levels(*b), *ends) for a, b in shapes for ends in PAIRS]
    case(op.__name__, op, "x y min_x max_x min_y max_y", *calls)
for x in (IMAGE, IMAGE.view(np.int8)):
    calls = [(x, levels(3, dtype=x.dtype), *ends) for ends in [*PAIRS, (*RANGES[2], -0.11, 0.57)]]
    keys = "input bias min_input max_input min_bias max_bias"
    case(f"bias_{x.dtype}", ops.QuantizedBiasAdd, keys, *calls, out_type=tf.qint32)
for x in (IMAGE, levels(2, 3, 4, 3, dtype=np.int32)):
    dtype = QUANTIZED[tf.as_dtype(x.dtype)]
    for op in (ops.QuantizedRelu, ops.QuantizedRelu6):
        calls = in_each_range(x, [*RANGES, (-3.0, 9.0)])
        keys = "features min_features max_features"
        case(f"{op.__name__}_{x.dtype}", op, keys, *calls, out_type=dtype)
    case(
        f"concat_{x.dtype}",
        lambda a, b, w, x, y, z: ops.QuantizedConcat(
            concat_dim=1, values=[a, b], input_mins=[w, y], input_maxes=[x, z]
        ),
        "a b w x y z",
        *((x // 2, x[::-1] // 2, *ends) for ends in PAIRS),
    )
case("reshape", ops.QuantizedReshape, "tensor input_min input_max", (IMAGE, -1.0, 2.0), shape=[-1])
for flag in ("", "align_corners", "half_pixel_centers"):
    options = {"size": [12, 5]} | ({flag: True} if flag else {})
    call = (IMAGE, -1.0, 2.0)
    case(f"resize_{flag}", ops.QuantizedResizeBilinear, "images min max", call, **options)
GIVEN = {"output_range_given": True, "given_y_min": -1.0, "given_y_max": 1.5}
for name, options in {"found": {}, "given": GIVEN}.items():
    calls = in_each_range(IMAGE)
    case(f"instance_norm_{name}", ops.QuantizedInstanceNorm, "x x_min x_max", *calls, **options)
for is_scaled in (True, False):
    vectors = [part for low in (-1.0, 0.0, -2.0, 0.0) for part in (levels(3), low, 2.0)]
    case(
        f"batch_norm_{is_scaled}",
        ops.QuantizedBatchNormWithGlobalNormalization,
        " ".join(f"{x} {x}_min {x}_max" for x in ("t", "m", "v", "beta", "gamma")),
        (IMAGE, -1.3, 2.7, *vectors),
        out_type=tf.qint32,
        variance_epsilon=1e-3,
        scale_after_normalization=is_scaled,
    )


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    return CaseTable(tmp_path_factory.mktemp("quantized"), CASES)


@pytest.mark.parametrize("name", CASES)
def test_matches_tensorflow(cases, name):
    if name != "instance_norm_found":
        cases.check(name)
        return
    # Its range is a result of sums, whose last bits differ.
    for x, low, high in CASES[name][1:]:
        inputs = {"x0": x, "x1": np.array(low, np.float32), "x2": np.array(high, np.float32)}
        cases.compare(name, inputs, exactly=False)


def test_quantized_inputs_outputs_and_variables_are_plain_integers(tmp_path):
    stored = levels(3)
    module = module_of(w=tf.bitcast(stored, tf.quint8))

    @signature(tf.TensorSpec([3], tf.quint8, "x"))
    def swap(x):
        old = module.w.read_value()
        module.w.assign(x)
        return {"old": old}

    model = statelift.load(save(tmp_path / "model", module, swap))
    np.testing.assert_array_equal(model.signatures["swap"](x=[1, 2, 3])["old"], stored, strict=True)
    model.save(tmp_path / "saved")
    saved = tf.saved_model.load(str(tmp_path / "saved")).w
    assert (saved.dtype, saved.numpy().tolist()) == (tf.quint8, [1, 2, 3])
