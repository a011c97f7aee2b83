"""The numeric ops, with the dtypes that TensorFlow has kernels for.

Each `where` leaves out operands at which TensorFlow's answer is an accident, and says why.
"""

import functools
import inspect

import numpy as np
import tensorflow as tf
from edge_values import COMPLEX, FLOATS, INTEGERS, LANES, SIGNED, Case
from raw_calls import ANONYMOUS

ops = tf.raw_ops
SINGLE = ("float32",)
WIDE = ("float32", "float64")
INEXACT = FLOATS + COMPLEX
REAL = FLOATS + INTEGERS

CASES = {}


def add_function(name, function, dtypes, **settings):
    CASES[name] = Case(function, len(inspect.signature(function).parameters), dtypes, **settings)


def inputs_of(op):
    return [p.name for p in inspect.signature(op).parameters.values() if p.default is p.empty]


def call_in_order(op, inputs, *operands):
    return op(**dict(zip(inputs, operands, strict=True)))


def add(names, dtypes, **settings):
    """Adds cases for raw ops, which get edge values for each input."""
    for name in names.split():
        op = getattr(ops, name)
        inputs = inputs_of(op)
        function = functools.partial(call_in_order, op, inputs)
        CASES[name] = Case(function, len(inputs), dtypes, **settings)


def add_rows(name, function, dtypes, length=3, **settings):
    """Adds a case for a function of a matrix whose rows are edge values."""
    CASES[name] = Case(lambda *row: function(tf.stack(row, 1)), length, dtypes, **settings)


def divides(x, y):
    """TensorFlow raises for an integer zero, and traps on the least integer over -1."""
    return x.dtype.kind not in "iu" or (y != 0) & (y.astype(np.int64) != -1)


def numbers(*operands):
    """Leaves out NaN, whose place in a sorted order is undefined."""
    return ~np.isnan(operands).any(0)


def within(least, most, *others):
    """Keeps zeros, and magnitudes at which TensorFlow's formula stays within the dtype's range."""

    def holds(*operands):
        parts = np.array([np.real(operands), np.imag(operands)])
        is_inside = (least <= abs(parts)) & (abs(parts) <= most)
        return (is_inside | np.isin(parts, [0, *others])).all((0, 1))

    return holds


def if_complex(holds):
    return lambda *operands: operands[0].dtype.kind != "c" or holds(*operands)


MODERATE = within(1e-4, 1e4)
SMALL = within(1e-4, 10)


def normal(*operands):
    """Leaves out denormals, which the C library treats neither as their value nor as 0."""
    parts = np.abs([np.real(operands), np.imag(operands)])
    return ~((parts > 0) & (parts < 1e-37)).any((0, 1))


def off_the_cut(holds):
    """Also leaves out what is a denormal away from the negative axis, for the same reason."""

    def is_beside(z):
        return (z.real < 0) & (z.imag != 0) & (abs(z.imag) < np.finfo(float).tiny)

    return lambda *operands: holds(*operands) & ~is_beside(operands[-1])


add("Exp Reciprocal Inv Sigmoid Sin Cos Tan Sinh Cosh Tanh Asin Acos Asinh Acosh", INEXACT)
add("Atan Atanh", INEXACT, where=if_complex(normal))
add("Log Log1p Sqrt Rsqrt", INEXACT, where=if_complex(within(1e-30, 1e30, np.inf)))
add("Expm1", INEXACT, where=if_complex(within(0, 700, np.inf)))
add("Neg Sign Square", INEXACT + SIGNED)
add("Abs", FLOATS + SIGNED)
add("Floor Ceil Round IsFinite IsInf IsNan", FLOATS)
add("Rint Ndtri", WIDE)
# TensorFlow's Erf is NaN for a float64 whose square overflows.
add("Erf", ("float16", *WIDE), where=lambda x: ~(abs(x) > 1e150))
add("Erfc Digamma BesselI0 BesselI0e", ("float16", *WIDE))
add("Lgamma", ("float16", *WIDE), floor=1e-5, where=normal)
add("BesselI1 BesselI1e", ("float16", *WIDE), signed_zeros=False)
# TensorFlow's Erfinv computes 1 + x, which rounds.
add("Erfinv", WIDE, floor=1e-3, where=lambda x: ~(abs(abs(x) - 1) < 1e-6) | (abs(x) == 1))
add("Relu Relu6", REAL)
# TensorFlow subtracts 1 from an exponential, which loses precision near 0.
add("Elu Selu", FLOATS, floor=1e-3)
add("LeakyRelu Softplus Softsign", FLOATS)
add("Invert PopulationCount", INTEGERS)
add("Conj", COMPLEX)
add_function("Parts", lambda z: tf.complex(tf.math.imag(z), tf.math.real(z)), COMPLEX)
add("ZerosLike OnesLike", SINGLE)
add_function("Bitcast", lambda x: tf.bitcast(x, tf.uint8), REAL, where=numbers)
add_function("ComplexAbs", lambda z: tf.abs(z), COMPLEX)
add_function("Angle", lambda z: tf.math.angle(z), COMPLEX, where=normal)

add("Add", INEXACT + SIGNED)
add("AddV2 Sub Mul Equal NotEqual", REAL + COMPLEX)
add("Maximum Minimum Less LessEqual Greater GreaterEqual", REAL)
add("Div", REAL + COMPLEX, where=divides)
add("RealDiv", INEXACT)
add("ApproximateEqual", WIDE)
add("FloorDiv FloorMod TruncateDiv", REAL, where=divides)
add("Mod TruncateMod", (*WIDE, "int32", "int64"), where=divides)
add("Pow", FLOATS)
add_function("IntegerPow", lambda x, y: x**y, SIGNED, where=lambda x, y: y >= 0)
# A large exponent turns the last place of a logarithm into any angle. C++ leaves 0 ** 0 open.
add_function(
    "ComplexPow", lambda x, y: x**y, COMPLEX, where=lambda x, y: SMALL(x, y) & ((x != 0) | (y != 0))
)
add("DivNoNan MulNoNan Xdivy Xlogy", INEXACT)
add("Xlog1py", INEXACT, where=if_complex(off_the_cut(within(0, 1e30))))
add("SquaredDifference", (*INEXACT, "int32", "int64"))
add("Atan2", FLOATS, where=normal)
add("NextAfter", WIDE)
add("BitwiseAnd BitwiseOr BitwiseXor LeftShift RightShift", INTEGERS)
add("ClipByValue", (*FLOATS, "int32", "uint8"))
for name, exponent in {"One": 1, "Two": 2, "Three": 3, "Half": 0.5, "MinusOne": -1}.items():
    power = functools.partial(lambda e, x: x**e, exponent)
    bases = if_complex(off_the_cut(within(0, 1e15, np.inf)))
    add_function(f"PowOf{name}", power, INEXACT, where=bases)


def converges(a, x):
    """TensorFlow's series stops short near the mean of a large shape."""
    return normal(a, x) & ~((a > 1e4) & (abs(x / a - 1) < 0.1))


add("Igamma Igammac IgammaGradA RandomGammaGrad", WIDE, floor=1e-5, where=converges)
# TensorFlow's sum stops early where one term dwarfs the next.
add("Zeta", WIDE, where=lambda s, q: ~((s > 1) & (s < 1 + 1e-6)))
# TensorFlow takes the sign from the order plus one, which may round.
add("Polygamma", WIDE, where=lambda order, x: ~(order > 1e6))
# TensorFlow's releases differ where a shape is zero.
add(
    "Betainc",
    WIDE,
    where=lambda a, b, x: within(1e-37, 1e30, np.inf)(a, b, x) & (a != 0) & (b != 0),
)

add("RsqrtGrad", INEXACT, where=if_complex(within(0, 1e30, np.inf)))
add("SqrtGrad ReciprocalGrad InvGrad SigmoidGrad TanhGrad", INEXACT)
add("ReluGrad Relu6Grad", REAL)
add("EluGrad SeluGrad LeakyReluGrad SoftplusGrad SoftsignGrad", FLOATS)

# Casts from floats to integers have a test of their own.
for target in (*INEXACT, *INTEGERS, "bool"):
    cast = functools.partial(lambda dtype, x: ops.Cast(x=x, DstT=dtype), target)
    add_function(f"CastTo_{target}", cast, INTEGERS if target in INTEGERS else REAL + COMPLEX)

# A sum of two elements does not depend on the order.
for name in ("Sum", "Mean", "Prod", "Max", "Min", "EuclideanNorm"):
    reduce = functools.partial(lambda op, x: op(input=x, axis=1), getattr(ops, name))
    dtypes = REAL if name in ("Max", "Min") else REAL + COMPLEX
    add_rows(name, reduce, dtypes, length=2, signed_zeros=False)
add_rows("ArgMax", lambda x: tf.argmax(x, 1), REAL)
add_rows("ArgMin", lambda x: tf.argmin(x, 1), REAL)
add_rows("Cumsum", lambda x: tf.cumsum(x, 1), REAL)
add_rows("Cumprod", lambda x: tf.math.cumprod(x, 1, reverse=True), REAL)
add_rows(
    "Logsumexp", lambda x: tf.math.cumulative_logsumexp(x, 1), FLOATS, where=numbers, floor=1e-3
)
add_rows("Softmax", tf.nn.softmax, FLOATS)
add_rows("LogSoftmax", tf.nn.log_softmax, FLOATS, floor=1e-2)
add_rows("TopK", lambda x: tf.math.top_k(x, 3).indices, REAL, where=numbers)
add_rows("InTopK", lambda x: tf.math.in_top_k(tf.zeros(x.shape[0], tf.int32), x, 2), SINGLE)
add_rows("LowerBound", lambda x: tf.searchsorted(x[:, :1], x[:, 1:]), REAL)
add_rows("UpperBound", lambda x: tf.searchsorted(x[:, :1], x[:, 1:], "right"), REAL)
add_function(
    "Bucketize",
    lambda x: ops.Bucketize(input=x, boundaries=[-np.inf, -1, 0, 0, 2.5]),
    (*WIDE, "int32", "int64"),
)

COLOURS = {"where": SMALL, "floor": 1}
add_rows("RGBToHSV", tf.image.rgb_to_hsv, WIDE, **COLOURS)
add_rows("HSVToRGB", tf.image.hsv_to_rgb, WIDE, **COLOURS)
add_rows("AdjustHue", lambda x: tf.image.adjust_hue(x[None], 0.3)[0], SINGLE, **COLOURS)
add_rows("Saturation", lambda x: tf.image.adjust_saturation(x[None], 1.5)[0], SINGLE, **COLOURS)
# TensorFlow sums the squares by a product with a band of ones, whose zeros spread infinity as NaN.
add_rows("LRN", lambda x: tf.nn.lrn(x[None, None], 1)[0, 0], SINGLE, where=within(0, 1e15))


def cross_entropy(x):
    labels = tf.constant([[0, 0.25, 0.75]], x.dtype)
    loss, gradient = ops.SoftmaxCrossEntropyWithLogits(features=x, labels=labels)
    return tf.concat([loss[:, None], gradient], 1)


def sparse_cross_entropy(x):
    labels = tf.zeros(x.shape[0], tf.int32)
    loss, gradient = ops.SparseSoftmaxCrossEntropyWithLogits(features=x, labels=labels)
    return tf.concat([loss[:, None], gradient], 1)


add_rows("CrossEntropy", cross_entropy, FLOATS, floor=1e-2)
add_rows("SparseCrossEntropy", sparse_cross_entropy, FLOATS, floor=1e-2)


def fake_quant_gradients(x, low, high):
    op = ops.FakeQuantWithMinMaxVarsPerChannelGradient
    return tf.stack(op(gradients=tf.ones_like(x), inputs=x, min=low, max=high), 1)


def quantize_and_dequantize(x, low, high):
    return ops.QuantizeAndDequantizeV3(input=x, input_min=low, input_max=high, num_bits=8, axis=0)


add("FakeQuantWithMinMaxVarsPerChannel", SINGLE)
add("FakeQuantWithMinMaxArgs FakeQuantWithMinMaxArgsGradient", SINGLE)
add_function(
    "FakeQuantGradients", fake_quant_gradients, SINGLE, where=lambda x, *ends: MODERATE(*ends)
)
add_function("QuantizeAndDequantize", quantize_and_dequantize, WIDE, signed_zeros=False)


SETTINGS = {"lr": 0.5, "alpha": 0.5, "rho": 0.75, "momentum": 0.5, "epsilon": 1e-3, "l1": 0.25}
SETTINGS |= {"l2": 0.5, "l2_shrinkage": 0.25, "lr_power": -0.5, "logbase": 1, "sign_decay": 0.5}
SETTINGS |= {"beta": 0.75, "beta1": 0.75, "beta2": 0.875, "beta1_power": 0.5, "beta2_power": 0.75}


def optimize(op, inputs, var, slot, gradient):
    """Runs one step of an optimizer whose slots all start equal, and returns its variables."""
    width = min(var.shape[0], LANES)
    var, slot, gradient = (tf.reshape(x, [-1, width]) for x in (var, slot, gradient))
    given = {name: tf.constant(SETTINGS[name], var.dtype) for name in inputs if name in SETTINGS}
    given |= {name: gradient for name in inputs if name in ("grad", "delta")}
    given |= {name: tf.constant(3, tf.int64) for name in inputs if name == "global_step"}
    given |= {name: tf.range(var.shape[0]) for name in inputs if name == "indices"}
    handles, starts = {}, []
    for name in (name for name in inputs if name not in given):
        handles[name] = ops.VarHandleOp(dtype=var.dtype, shape=var.shape, shared_name=ANONYMOUS)
        start = var if name == "var" else slot
        starts.append(ops.AssignVariableOp(resource=handles[name], value=start))
    with tf.control_dependencies(starts):
        step = op(**given, **handles)
    with tf.control_dependencies([step]):
        values = [ops.ReadVariableOp(resource=each, dtype=var.dtype) for each in handles.values()]
    return tf.reshape(tf.stack(values, -1), [-1, len(values)])


for name in filter(
    lambda name: name.startswith(("ResourceApply", "ResourceSparseApply")), dir(ops)
):
    op = getattr(ops, name)
    step = functools.partial(optimize, op, inputs_of(op))
    # The order of a product's factors decides whether it overflows.
    CASES[name] = Case(step, 3, WIDE, where=within(1e-4, 1e4, np.inf, -np.inf), floor=10)
