"""The derivative of each op that JAX may differentiate, as TensorFlow has it.

Each entry has a case in test/python/gradient_cases.py, which compares it with tf.GradientTape.
"""

from __future__ import annotations

import enum
import functools
import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.scipy import special

from statelift._jax.linear import scale


@dataclass
class Node:
    """One op's values, by position, and those of its attributes that the model has set."""

    inputs: dict[int, Any]
    outputs: dict[int, Any]
    attributes: dict[str, Any]

    def __getitem__(self, position: int) -> Any:
        return self.inputs[position]

    @property
    def y(self) -> Any:
        return self.outputs[0]

    def get(self, attribute: str, default: Any = None) -> Any:
        return self.attributes.get(attribute, default)


class Way(enum.Enum):
    """The ways to treat an input that need no function of their own."""

    # JAX differentiates the op's rule. That suits one that is linear, or smooth and exact.
    FORMULA = enum.auto()
    NONE = enum.auto()
    REFUSED = enum.auto()


# It maps one input's tangent linearly to the first output's, or to a dict of the outputs' tangents.
Partial = Callable[[Node, Any], Any]


@dataclass(frozen=True)
class Derivative:
    inputs: tuple[Way | Partial, ...]
    other_inputs: Way = Way.REFUSED
    # The functions among `inputs` are right for complex numbers too.
    takes_complex: bool = False
    # No gradient comes from any output but the first.
    has_one_output: bool = False

    def way(self, position: int, value: Any) -> Way | Partial:
        if not jnp.issubdtype(value.dtype, jnp.inexact):
            return Way.NONE
        way = self.inputs[position] if position < len(self.inputs) else self.other_inputs
        is_unfit = callable(way) and jnp.iscomplexobj(value) and not self.takes_complex
        return Way.REFUSED if is_unfit else way


DERIVATIVES: dict[str, Derivative] = {}


def _add(names: str, *inputs: Way | Partial, **settings: Any) -> None:
    DERIVATIVES.update(dict.fromkeys(names.split(), Derivative(inputs, **settings)))


def _times(slope: Callable[..., Any]) -> Partial:
    """`slope` takes the op's first output, and then its inputs."""
    return lambda n, t: t * slope(n.y, *(n[i] for i in sorted(n.inputs)))


def _add_slopes(names: str, *slopes: Callable[..., Any] | Way, **settings: Any) -> None:
    _add(names, *(each if isinstance(each, Way) else _times(each) for each in slopes), **settings)


# Ops that move elements, or are linear in each input.

for _names in (
    "Add AddN AddV2 AssignAddVariableOp AssignSubVariableOp BiasAdd Cast Complex Conj Imag Mul "
    "Neg Real Select SelectV2 Sub L2Loss LRN Square SquaredDifference Cumprod Mean Prod Sum",
    "BatchMatMul BatchMatMulV2 BatchMatMulV3 Cross Einsum MatMul SparseTensorDenseMatMul",
    "AvgPool AvgPool3D Conv2D Conv2DBackpropInput Conv3D Conv3DBackpropInputV2 "
    "DepthwiseConv2dNative ExtractImagePatches",
    "BroadcastTo CheckNumerics ConjugateTranspose EnsureShape ExpandDims Fill "
    "PlaceholderWithDefault Reshape Squeeze Tile Transpose",
    "ConcatV2 MirrorPad Pack Pad ReverseSequence ReverseV2 Roll Slice Split SplitV StridedSlice "
    "TensorStridedSliceUpdate TopKV2 Unpack",
    "BatchToSpaceND DepthToSpace SpaceToBatchND SpaceToDepth Diag DiagPart MatrixBandPart "
    "MatrixDiag MatrixDiagPart MatrixSetDiag MatrixSetDiagV3",
    "DynamicStitch Gather GatherNd GatherV2 ResourceGather ResourceGatherNd ScatterNd "
    "SparseToDense TensorScatterAdd TensorScatterSub",
    "SegmentMean SegmentSum SparseSegmentMean SparseSegmentSqrtN SparseSegmentSum "
    "UnsortedSegmentSum",
    "FFT FFT2D IFFT IFFT2D IRFFT IRFFT2D RFFT RFFT2D",
    "ResizeBicubic ResizeBilinear ResizeNearestNeighbor",
    "TensorListConcatV2 TensorListFromTensor TensorListGather TensorListGetItem TensorListPopBack "
    "TensorListPushBack TensorListSetItem TensorListSplit TensorListStack",
    "OptionalFromValue OptionalGetValue",
):
    _add(_names, other_inputs=Way.FORMULA)

# TensorFlow gives no gradient to the value that these pad with, nor to a scale or a translation.
_add("MatrixDiagPartV3 MatrixDiagV3 PadV2 ScaleAndTranslate", Way.FORMULA, other_inputs=Way.NONE)
_add("CropAndResize", Way.FORMULA)
_add(
    "FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3",
    *[Way.FORMULA] * 3,
    other_inputs=Way.NONE,
    has_one_output=True,
)
_add(
    "Ceil Floor FloorDiv OneHot OnesLike Rint Round StopGradient ZerosLike",
    other_inputs=Way.NONE,
)


def _every_update(indices: Callable[[Node], Any]) -> Partial:
    """Each update has a gradient, even one that a later update overwrites."""
    return lambda n, t: jnp.zeros_like(n.y).at[indices(n)].add(t)


_add(
    "TensorScatterUpdate",
    Way.FORMULA,
    Way.NONE,
    _every_update(lambda n: jnp.unstack(jnp.asarray(n[1]), axis=-1)),
)
_add("TensorListScatterV2", _every_update(lambda n: n[1]))
_add("TensorListScatterIntoExistingList", Way.FORMULA, _every_update(lambda n: n[2]))


# Elementwise ops.


def _over(a: Any, b: Any) -> Any:
    """Divides, but gives zero where `b` is zero."""
    return jnp.where(b == 0, 0, a / jnp.where(b == 0, 1, b))


def _unless_zero(x: Any, value: Any) -> Any:
    return jnp.where(x == 0, 0, value)


def _chosen_if(condition: Callable[[Any, Any], Any]) -> tuple[Partial, Partial]:
    return (
        lambda n, t: jnp.where(condition(n[0], n[1]), t, 0),
        lambda n, t: jnp.where(condition(n[0], n[1]), 0, t),
    )


def _normal_density(x: Any) -> Any:
    return jnp.exp(-x * x) * (2 / math.sqrt(math.pi))


def _gamma_density(a: Any, x: Any) -> Any:
    return jnp.exp((a - 1) * jnp.log(x) - x - lax.lgamma(a))


def _beta_density(_: Any, a: Any, b: Any, x: Any) -> Any:
    logarithm = special.xlogy(a - 1, x) + special.xlog1py(b - 1, -x)
    return jnp.exp(logarithm + lax.lgamma(a + b) - lax.lgamma(a) - lax.lgamma(b))


def _phase(n: Node, t: Any) -> Any:
    size = abs(n[0])
    return t.imag * (n[0].real / size / size) - t.real * (n[0].imag / size / size)


_SELU_SCALE, _SELU_ALPHA = 1.0507009873554805, 1.6732632423543772

_add("Maximum", *_chosen_if(jnp.greater_equal))
_add("Minimum", *_chosen_if(jnp.less_equal))
_add("LeakyRelu", lambda n, t: jnp.where(n[0] > 0, t, t * n.get("alpha", 0.2)))
_add("Sqrt", lambda n, t: scale(t, 0.5 / n.y))
_add("Rsqrt", lambda n, t: scale(t, -0.5 * n.y**3))
_add("Inv Reciprocal", lambda n, t: scale(t, -n.y * n.y))
_add("Div RealDiv", lambda n, t: t / n[1], _times(lambda _, a, b: -a / b / b), takes_complex=True)
_add("DivNoNan", lambda n, t: _over(t, n[1]), _times(lambda _, a, b: _over(_over(-a, b), b)))
_add("MulNoNan", lambda n, t: _unless_zero(n[1], t * n[1]), lambda n, t: scale(t, n[0]))
_add("ComplexAbs", lambda n, t: (t * _over(jnp.conj(n[0]), n.y)).real, takes_complex=True)
_add("Angle", _phase, takes_complex=True)
_add_slopes("Abs", lambda _, x: jnp.sign(x))
_add_slopes("Sign", lambda _, x: jnp.zeros_like(x))
_add_slopes("Relu", lambda y, _: y > 0)
_add_slopes("Relu6", lambda y, _: (y > 0) & (y < 6))
_add_slopes("Elu", lambda y, _: jnp.where(y < 0, y + 1, 1))
_add_slopes("Selu", lambda y, _: jnp.where(y < 0, y + _SELU_SCALE * _SELU_ALPHA, _SELU_SCALE))
_add_slopes("Softplus", lambda _, x: lax.logistic(x))
_add_slopes("Softsign", lambda _, x: 1 / (1 + abs(x)) ** 2)
_add_slopes("Sigmoid", lambda y, _: y * (1 - y))
_add_slopes("Tanh", lambda y, _: 1 - y * y)
_add_slopes("Exp", lambda y, _: y, takes_complex=True)
_add_slopes("Expm1", lambda _, x: jnp.exp(x))
_add_slopes("Log", lambda _, x: 1 / x)
_add_slopes("Log1p", lambda _, x: 1 / (1 + x))
_add_slopes("Sin", lambda _, x: jnp.cos(x))
_add_slopes("Cos", lambda _, x: -jnp.sin(x))
_add_slopes("Tan", lambda _, x: 1 / jnp.cos(x) ** 2)
_add_slopes("Sinh", lambda _, x: jnp.cosh(x))
_add_slopes("Cosh", lambda _, x: jnp.sinh(x))
_add_slopes("Asin", lambda _, x: 1 / jnp.sqrt(1 - x * x))
_add_slopes("Acos", lambda _, x: -1 / jnp.sqrt(1 - x * x))
_add_slopes("Atan", lambda _, x: 1 / (1 + x * x))
_add_slopes("Asinh", lambda y, _: 1 / jnp.cosh(y))
_add_slopes("Acosh", lambda y, _: 1 / jnp.sinh(y))
_add_slopes("Atanh", lambda _, x: 1 / (1 - x * x))
_add_slopes("Atan2", lambda _, a, b: b / (a * a + b * b), lambda _, a, b: -a / (a * a + b * b))
_add_slopes("FloorMod", lambda *_: 1, lambda _, a, b: -jnp.floor(a / b))
_add_slopes(
    "Pow",
    lambda _, a, b: b * a ** (b - 1),
    lambda y, a, _: y * jnp.log(jnp.where(a > 0, a, 1)),
)
_add_slopes(
    "Xdivy", lambda _, a, b: _unless_zero(a, 1 / b), lambda _, a, b: _unless_zero(a, -a / (b * b))
)
_add_slopes("Xlogy", lambda _, a, b: jnp.log(b), lambda _, a, b: _unless_zero(a, a / b))
_add_slopes(
    "Xlog1py",
    lambda _, a, b: jnp.log1p(b),
    lambda _, a, b: _unless_zero(a, a / (1 + b)),
)

# The rules of special functions are approximations or loops, so each has its own slope.

_add_slopes("Erf", lambda _, x: _normal_density(x))
_add_slopes("Erfc", lambda _, x: -_normal_density(x))
_add_slopes("Erfinv", lambda y, _: 1 / _normal_density(y))
_add_slopes("Ndtri", lambda y, _: math.sqrt(2 * math.pi) * jnp.exp(y * y / 2))
_add_slopes("Lgamma", lambda _, x: jnp.where(x == 0, -np.inf, lax.digamma(x)))
_add_slopes("Digamma", lambda _, x: lax.polygamma(jnp.ones_like(x), x))
_add_slopes("BesselI0e", lambda y, x: lax.bessel_i1e(x) - jnp.sign(x) * y)
_add_slopes("Igamma", Way.REFUSED, lambda _, a, x: _gamma_density(a, x))
_add_slopes("Igammac", Way.REFUSED, lambda _, a, x: -_gamma_density(a, x))
_add_slopes("Betainc", Way.NONE, Way.NONE, _beta_density)


# Reductions and scans.


def _axes(n: Node) -> tuple[int, ...]:
    return tuple(int(axis) % n[0].ndim for axis in np.ravel(n[1]))


def _spread(n: Node) -> Any:
    """Returns a reduction's output in a shape that broadcasts to its input's."""
    return n.y.reshape([1 if d in _axes(n) else size for d, size in enumerate(n[0].shape)])


def _extreme(n: Node, t: Any) -> Any:
    """Elements that tie share the gradient evenly. None ties with a NaN, so all get a NaN."""
    ties = (n[0] == _spread(n)).astype(t.dtype)
    count = ties.sum(_axes(n), keepdims=True)
    return jnp.sum(t * jnp.where(count == 0, np.nan, ties / count), _axes(n)).reshape(n.y.shape)


def _segment_extreme(n: Node, t: Any) -> Any:
    def total(x: Any) -> Any:
        return jnp.zeros_like(n.y).at[n[1]].add(x, mode="drop", wrap_negative_indices=False)

    ties = n[0] == jnp.take(n.y, n[1], 0, mode="clip")
    return _over(total(jnp.where(ties, t, 0)), total(ties.astype(t.dtype)))


def _running_sum(n: Node, t: Any) -> Any:
    (axis,) = _axes(n)
    is_reversed = n.get("reverse", False)
    if n.get("exclusive"):
        widths = [(0, 0, 0)] * t.ndim
        widths[axis] = (-1, 1, 0) if is_reversed else (1, -1, 0)
        t = lax.pad(t, np.zeros((), t.dtype), widths)
    return lax.cumsum(t, axis, is_reversed)


def _softmax(y: Any, t: Any) -> Any:
    return y * (t - jnp.sum(t * y, -1, keepdims=True))


def _cross_entropy(n: Node, t: Any) -> Any:
    """The op's second output is the first one's gradient, even if the labels do not sum to 1."""
    return {0: jnp.sum(t * n.outputs[1], -1), 1: _softmax(jax.nn.softmax(n[0]), t)}


_add("Max Min", _extreme)
_add("SegmentMax SegmentMin UnsortedSegmentMax UnsortedSegmentMin", _segment_extreme)
_add(
    "EuclideanNorm", lambda n, t: jnp.sum(t * _over(n[0], _spread(n)), _axes(n)).reshape(n.y.shape)
)
_add("Cumsum", _running_sum, takes_complex=True)
_add("Softmax", lambda n, t: _softmax(n.y, t))
_add("LogSoftmax", lambda n, t: t - jnp.sum(t * jnp.exp(n.y), -1, keepdims=True))
_add("SparseSoftmaxCrossEntropyWithLogits", _cross_entropy)
_add(
    "SoftmaxCrossEntropyWithLogits",
    _cross_entropy,
    lambda n, t: -jnp.sum(t * jax.nn.log_softmax(n[0]), -1),
)


# Max pooling.


def _window_places(n: Node, x: Any, filler: float) -> Iterator[Any]:
    """Yields, for each place in a window, the elements of `x` at that place of all windows."""
    window, strides = (n.get(key) or n[i].tolist() for i, key in ((1, "ksize"), (2, "strides")))
    if n.get("padding") == "EXPLICIT":
        widths = np.reshape(n.get("explicit_paddings"), (-1, 2)).tolist()
    else:
        widths = lax.padtype_to_pads(x.shape, window, strides, n.get("padding"))
    x = lax.pad(x, np.array(filler, x.dtype), [(low, high, 0) for low, high in widths])
    for place in itertools.product(*map(range, window)):
        limits = np.add(place, (np.array(n.y.shape) - 1) * strides + 1)
        yield lax.slice(x, place, np.maximum(limits, place).tolist(), strides)


def _first_maximum(n: Node, t: Any) -> Any:
    """The first element that is not padding is chosen, until a larger one comes."""
    best = chosen = jnp.zeros_like(n.y)
    has_begun = jnp.zeros(n.y.shape, bool)
    places = (_window_places(n, each, 0) for each in (n[0], t, jnp.ones(t.shape, bool)))
    for x, tangent, is_inside in zip(*places, strict=True):
        wins = is_inside & (~has_begun | (x > best))
        best, chosen = jnp.where(wins, x, best), jnp.where(wins, tangent, chosen)
        has_begun |= is_inside
    return chosen


def _all_maxima(n: Node, t: Any) -> Any:
    """In three dimensions, each element that is near the maximum gets the whole gradient."""
    pairs = zip(_window_places(n, n[0], np.nan), _window_places(n, t, 0), strict=True)
    return functools.reduce(jnp.add, (jnp.where(abs(x - n.y) < 1e-5, u, 0) for x, u in pairs))


_add("MaxPool MaxPoolV2 MaxPoolWithArgmax", _first_maximum)
_add("MaxPool3D", _all_maxima)


# Fake quantization, whose gradient passes straight through within the range.


def _quantized_range(n: Node) -> tuple[Any, Any]:
    """Returns the range once it has been moved so that zero is one of its levels."""
    ends = (n[1], n[2]) if 1 in n.inputs else (n.get("min", -6), n.get("max", 6))
    low, high = (jnp.asarray(end, np.float32) for end in ends)
    least, most = int(n.get("narrow_range", False)), 2 ** n.get("num_bits", 8) - 1

    # XLA would multiply by an inverse, and the last bit decides whether an end is inside.
    def divide(a: Any, b: Any) -> Any:
        return a / lax.optimization_barrier(jnp.asarray(b, np.float32))

    step = divide(high - low, jnp.full_like(low, most - least))
    zero = jnp.floor(jnp.clip(least - divide(low, step), least, most) + 0.5)
    is_unset = (low == 0) & (high == 0)
    return (
        jnp.where(is_unset, -np.inf, (least - zero) * step),
        jnp.where(is_unset, np.inf, (most - zero) * step),
    )


def _within(x: Any, low: Any, high: Any) -> Any:
    return (low <= x) & (x <= high)


def _within_given_range(n: Node, t: Any) -> Any:
    shape = [size if d == n.get("axis") else 1 for d, size in enumerate(t.shape)]
    return t * _within(n[0], n[1].reshape(shape), n[2].reshape(shape))


_add(
    "FakeQuantWithMinMaxArgs FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel",
    lambda n, t: t * _within(n[0], *_quantized_range(n)),
    lambda n, t: t * (n[0] < _quantized_range(n)[0]),
    lambda n, t: t * (n[0] > _quantized_range(n)[1]),
)
_add("QuantizeAndDequantizeV2 QuantizeAndDequantizeV3", lambda _, t: t, other_inputs=Way.NONE)
_add("QuantizeAndDequantizeV4", _within_given_range, other_inputs=Way.NONE)


# Linear algebra, whose rules are loops.

_product = functools.partial(jnp.matmul, precision="highest")


def _as_used(n: Node, matrix: Any) -> Any:
    return matrix.mT if n.get("adjoint") else matrix


def _solve(n: Node, b: Any) -> Any:
    return jnp.linalg.solve(_as_used(n, jnp.asarray(n[0])), b)


def _solve_triangular(n: Node, b: Any) -> Any:
    matrix = jnp.broadcast_to(n[0], n.y.shape[:-2] + n[0].shape[-2:])
    return lax.linalg.triangular_solve(
        matrix,
        jnp.broadcast_to(b, n.y.shape),
        left_side=True,
        lower=n.get("lower", True),
        transpose_a=n.get("adjoint", False),
    )


def _in_triangle(n: Node, t: Any) -> Any:
    triangle = jnp.tril(t) if n.get("lower", True) else jnp.triu(t)
    return -_solve_triangular(n, _product(_as_used(n, triangle), n.y))


def _cholesky(n: Node, t: Any) -> Any:
    """TensorFlow takes the matrix to be symmetric, though it reads only the lower triangle."""
    solve = functools.partial(lax.linalg.triangular_solve, n.y, left_side=True, lower=True)
    inner = solve(solve((t + t.mT) / 2).mT)
    return _product(n.y, (jnp.tril(inner) + jnp.tril(inner, -1)) / 2)


def _log_determinant(n: Node, t: Any) -> Any:
    return jnp.sum(t * jnp.linalg.inv(n[0]).mT, (-2, -1))


_add("Cholesky", _cholesky)
_add("MatrixDeterminant", lambda n, t: n.y * _log_determinant(n, t))
_add("LogMatrixDeterminant", lambda n, t: {1: _log_determinant(n, t)})
_add("MatrixInverse", lambda n, t: -_product(_product(n.y, _as_used(n, t)), n.y))
_add("MatrixSolve", lambda n, t: -_solve(n, _product(_as_used(n, t), n.y)), _solve)
_add("MatrixTriangularSolve", _in_triangle, _solve_triangular)


def derivatives_for(custom_gradients: str) -> dict[str, Derivative]:
    ignored = {"CustomGradient": Derivative((Way.FORMULA,), Way.NONE)}
    return DERIVATIVES | ignored if custom_gradients == "ignore" else DERIVATIVES
