"""The numeric ops refuse what TensorFlow's kernels refuse."""

import numpy as np
import pytest
import statelift
import tensorflow as tf
from harness import assert_same
from raw_calls import ANONYMOUS, Call, CallModel

f32, i32 = np.float32, np.int32


def ones(*shape):
    return np.ones(shape, f32)


def slot(arguments):
    """One more variable, which starts as the first does."""
    handle = tf.raw_ops.VarHandleOp(dtype=tf.float32, shape=None, shared_name=ANONYMOUS)
    with tf.control_dependencies(
        [tf.raw_ops.AssignVariableOp(resource=handle, value=arguments["var"])]
    ):
        return tf.identity(handle)


VALID = []
REFUSED = []


def add(op, arguments, *mistakes):
    """A valid call, and pairs of changes to it and words from the error that they must raise."""
    VALID.append(Call(op, arguments))
    for changes, message in mistakes:
        REFUSED.append(pytest.param(VALID[-1].but(**changes), message, id=f"{op}-{len(REFUSED)}"))


SHAPE, RANK = "must have shape", "must have rank"
ROW, MATRIX, IMAGES, EYE = ones(3), ones(2, 3), ones(1, 2, 2, 3), np.eye(2, dtype=f32)

for op in ("Sum", "Mean", "Prod", "Max", "Min", "EuclideanNorm"):
    add(op, {"input": MATRIX, "axis": i32([1, 0])}, ({"axis": i32([1, -1])}, "axis 1 twice"))
add("ArgMax", {"input": MATRIX, "dimension": i32(0)}, ({"dimension": i32([0])}, RANK))
add("Cumsum", {"x": ROW, "axis": i32(0)}, ({"axis": i32([0])}, RANK))

add("SqrtGrad", {"y": ROW, "dy": ones(1, 3)}, ({"dy": ones(1)}, "does not fit"))
for op in ("ReluGrad", "Relu6Grad", "LeakyReluGrad", "SoftplusGrad", "SoftsignGrad"):
    add(op, {"gradients": ROW, "features": ROW}, ({"features": ones(1)}, SHAPE))
add("BiasAddV1", {"value": MATRIX, "bias": ROW}, ({"value": ROW}, "two dimensions"))
add(
    "SoftmaxCrossEntropyWithLogits",
    {"features": MATRIX, "labels": ROW},
    ({"features": ROW}, "not a matrix"),
)
add(
    "SparseSoftmaxCrossEntropyWithLogits",
    {"features": MATRIX, "labels": i32([0, 2])},
    ({"features": ones(0, 0), "labels": i32([])}, "one class"),
)
add(
    "ClipByValue",
    {"t": ROW, "clip_value_min": f32(2), "clip_value_max": ROW},
    ({"clip_value_min": ones(1)}, SHAPE),
)
add("ApproximateEqual", {"x": ROW, "y": ROW}, ({"y": ones(1)}, SHAPE))
add(
    "Select",
    {"condition": np.array([True, False]), "x": MATRIX, "y": -MATRIX},
    ({"condition": np.array([True])}, "differ"),
)
add("Betainc", {"a": ROW, "b": f32(1), "x": ROW / 2}, ({"b": ones(1)}, "one shape"))

add("HSVToRGB", {"images": MATRIX}, ({"images": ones(2, 4)}, "three channels"))
add(
    "AdjustHue",
    {"images": IMAGES, "delta": f32(0.1)},
    ({"images": MATRIX}, RANK),
    ({"delta": ones(1)}, RANK),
)

add(
    "TopKV2",
    {"input": ROW, "k": i32(3)},
    ({"k": i32(4)}, "its k is 4"),
    ({"k": i32(-1)}, "its k is -1"),
    ({"input": ones(40_000), "index_type": tf.int16}, "too many for indices"),
)
add(
    "InTopKV2",
    {"predictions": MATRIX, "targets": i32([1, 2]), "k": i32(1)},
    ({"targets": i32([1])}, SHAPE),
)
add(
    "LowerBound",
    {"sorted_inputs": MATRIX, "values": MATRIX},
    ({"values": ones(1, 3)}, "as many rows"),
)
add(
    "Bucketize",
    {"input": ROW, "boundaries": [0.0, 2.0]},
    ({"boundaries": [2.0, 0.0]}, "not in order"),
)

add(
    "RFFT",
    {"input": ones(9), "fft_length": i32([8])},
    ({"input": ROW}, "pad the input"),
    ({"fft_length": i32(8)}, SHAPE),
)
add(
    "IRFFT",
    {"input": np.ones(5, np.complex64), "fft_length": i32([8])},
    ({"fft_length": i32([10])}, "pad the input"),
)

add("LRN", {"input": IMAGES}, ({"input": MATRIX}, RANK), ({"depth_radius": -1}, "negative"))
add(
    "LRNGrad",
    dict.fromkeys(["input_grads", "input_image", "output_image"], IMAGES),
    ({"input_grads": ones(1, 1, 1, 3)}, SHAPE),
)
add(
    "FusedBatchNorm",
    {"x": IMAGES, **dict.fromkeys(["scale", "offset", "mean", "variance"], ROW)},
    ({"x": ones(1, 2, 3)}, RANK),
    ({"scale": ones(1)}, SHAPE),
    ({"mean": ones(1), "is_training": False}, SHAPE),
)

add("FakeQuantWithMinMaxArgs", {"inputs": ROW}, ({"min": 1.0, "max": 1.0}, "less than its max"))
add("FakeQuantWithMinMaxVars", {"inputs": ROW, "min": f32(0), "max": f32(2)}, ({"max": ROW}, SHAPE))
add(
    "FakeQuantWithMinMaxVarsPerChannelGradient",
    {"gradients": MATRIX, "inputs": MATRIX, "min": -ROW, "max": ROW / 2},
    ({"min": -ones(1)}, SHAPE),
    ({"gradients": ROW}, SHAPE),
)
add(
    "QuantizeAndDequantizeV3",
    {"input": ROW, "input_min": f32(-1), "input_max": f32(2), "num_bits": i32(8)},
    ({"input_min": f32(3)}, "input_min 3 is above"),
    ({"num_bits": i32(62)}, "from 1 to 61"),
    ({"input_min": -ones(1), "input_max": ones(1), "axis": 0}, "do not fit its axis"),
)

add("SelfAdjointEigV2", {"input": EYE * f32([1, 2])}, ({"input": EYE * np.nan}, "holds NaN"))
add(
    "MatrixInverse",
    {"input": EYE},
    ({"input": EYE * np.nan}, "not invertible"),
    ({"input": EYE * f32(1e-40)}, "not invertible"),
)
add(
    "MatrixSolve",
    {"matrix": EYE, "rhs": MATRIX},
    ({"rhs": ones(3, 2)}, "do not fit"),
    ({"rhs": ones(4, 2, 3)}, "do not fit"),
)
add(
    "TridiagonalSolve",
    {"diagonals": f32([[1, 0], [3, 3], [0, 1]]), "rhs": MATRIX},
    ({"diagonals": ones(4, 2)}, SHAPE),
    ({"perturb_singular": True, "partial_pivoting": False}, "needs partial_pivoting"),
)

add(
    "ResourceApplyGradientDescent",
    {"var": ROW, "alpha": f32(2), "delta": ROW},
    ({"alpha": ROW}, SHAPE),
    ({"delta": ones(1)}, SHAPE),
)
RATES = {"lr": f32(1), "l1": f32(0), "l2": f32(0)}
add(
    "ResourceApplyProximalAdagrad",
    {"var": ROW, "accum": slot, "grad": ROW, **RATES},
    ({"lr": f32(0)}, "lr is 0"),
    ({"l2": f32(-1)}, "l2 is -1"),
)
add(
    "ResourceSparseApplyFtrlV2",
    {"var": MATRIX, "accum": slot, "linear": slot, "grad": ones(1, 3), "indices": i32([1]), **RATES}
    | {"l2_shrinkage": f32(0), "lr_power": f32(-0.5)},
    ({"grad": ones(1, 1)}, SHAPE),
    ({"lr": f32(0)}, "lr is 0"),
    ({"l1": f32(-1)}, "l1 is -1"),
    ({"l2_shrinkage": f32(-1)}, "l2_shrinkage is -1"),
    ({"lr_power": f32(0.5)}, "lr_power is 0.5"),
)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    calls = VALID + [each.values[0] for each in REFUSED]
    return CallModel(tmp_path_factory.mktemp("numeric_checks"), calls)


@pytest.mark.parametrize("call", VALID, ids=lambda call: call.op)
def test_valid(model, call):
    assert_same(model.run(call), call.on_tensorflow())


@pytest.mark.parametrize(("call", "message"), REFUSED)
def test_refused(model, call, message):
    with pytest.raises(tf.errors.OpError):
        call.on_tensorflow()
    with pytest.raises(statelift.Error, match=message):
        model.run(call)
