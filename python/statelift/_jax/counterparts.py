"""The counterpart in jax.lax of each StableHLO op that we emit, but for control flow."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import Primitive
from jax.extend.mlir import ir
from jax.extend.mlir.dialects import stablehlo
from jax.interpreters import mlir

from statelift._jax.slices import update_slice_p

_DTYPES = {
    "i1": np.bool_,
    "bf16": jnp.bfloat16,
    "complex<f32>": np.complex64,
    "complex<f64>": np.complex128,
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"ui{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
}


def dtype_of(value: Any) -> np.dtype[Any]:
    return np.dtype(_DTYPES[str(value.type.element_type)])  # type: ignore[no-any-return]


def to_python(attribute: Any) -> Any:
    """Converts an attribute that is a number, a string, or a list or a dict of such."""
    if isinstance(attribute, ir.DictAttr):
        return {each.name: to_python(each.attr) for each in attribute}
    if isinstance(attribute, ir.ArrayAttr):
        return [to_python(each) for each in attribute]
    if isinstance(attribute, ir.StringAttr):
        return attribute.value_bytes.decode(errors="replace")
    return attribute.value


def integers(op: Any, name: str) -> tuple[int, ...]:
    return tuple(op.attributes[name])


def _integer(op: Any, name: str) -> int:
    return int(op.attributes[name].value)


def _shape(op: Any) -> tuple[int, ...]:
    return tuple(op.result.type.shape)


# MLIR's bindings cannot read a constant of bfloat16, so it is passed on as text.
_bfloat16_p = Primitive("statelift_bfloat16")
_bfloat16_p.def_abstract_eval(lambda text, shape: jax.core.ShapedArray(shape, jnp.bfloat16))
mlir.register_lowering(
    _bfloat16_p, lambda _, text, shape: [stablehlo.constant(ir.Attribute.parse(text))]
)


def _constant(op: Any) -> Any:
    value, dtype = op.attributes["value"], dtype_of(op.result)
    if 0 in _shape(op):
        return np.zeros(_shape(op), dtype)
    if dtype == jnp.bfloat16:
        return _bfloat16_p.bind(text=str(value), shape=_shape(op))
    return np.array(value).astype(dtype).reshape(_shape(op))


def _compare(op: Any, a: Any, b: Any) -> Any:
    direction = stablehlo.ComparisonDirectionAttr(op.attributes["comparison_direction"])
    return getattr(lax, direction.value.lower())(a, b)


def _pad(op: Any, x: Any, value: Any) -> Any:
    names = "edge_padding_low", "edge_padding_high", "interior_padding"
    return lax.pad(x, value, list(zip(*(integers(op, name) for name in names), strict=True)))


def _gather(op: Any, x: Any, indices: Any) -> Any:
    given = stablehlo.GatherDimensionNumbers(op.attributes["dimension_numbers"])
    numbers = lax.GatherDimensionNumbers(
        tuple(given.offset_dims), tuple(given.collapsed_slice_dims), tuple(given.start_index_map)
    )
    return lax.gather(x, indices, numbers, integers(op, "slice_sizes"), mode="clip")


def scatter_numbers(op: Any) -> Any:
    given = stablehlo.ScatterDimensionNumbers(op.attributes["scatter_dimension_numbers"])
    return lax.ScatterDimensionNumbers(
        tuple(given.update_window_dims),
        tuple(given.inserted_window_dims),
        tuple(given.scattered_dims_to_operand_dims),
    )


def _precision(op: Any) -> Any:
    if "precision_config" not in op.attributes:
        return None
    names = (stablehlo.PrecisionAttr(each).value for each in op.attributes["precision_config"])
    return tuple(lax.Precision[name] for name in names) or None


def _dot(op: Any, a: Any, b: Any) -> Any:
    given = stablehlo.DotDimensionNumbers(op.attributes["dot_dimension_numbers"])
    contracted = given.lhs_contracting_dimensions, given.rhs_contracting_dimensions
    batch = given.lhs_batching_dimensions, given.rhs_batching_dimensions
    return lax.dot_general(a, b, (contracted, batch), _precision(op), dtype_of(op.result))


def _convolve(op: Any, x: Any, kernel: Any) -> Any:
    last = x.ndim - 1
    image = (0, last, *range(1, last))
    return lax.conv_general_dilated(
        x,
        kernel,
        integers(op, "window_strides"),
        np.array(op.attributes["padding"]).tolist(),
        integers(op, "lhs_dilation"),
        integers(op, "rhs_dilation"),
        lax.ConvDimensionNumbers(image, (last, last - 1, *range(last - 1)), image),
        _integer(op, "feature_group_count"),
        precision=_precision(op),
        preferred_element_type=dtype_of(op.result),
    )


def _fft(op: Any, x: Any) -> Any:
    kind = stablehlo.FftTypeAttr(op.attributes["fft_type"]).value
    return lax.fft(x, kind, integers(op, "fft_length"))


# Each of these takes only the operands.
ELEMENTWISE: dict[str, Callable[..., Any]] = {
    "abs": lax.abs,
    "add": lax.add,
    "and": lax.bitwise_and,
    "atan2": lax.atan2,
    "ceil": lax.ceil,
    "complex": lax.complex,
    "cosine": lax.cos,
    "divide": lax.div,
    "exponential": lax.exp,
    "exponential_minus_one": lax.expm1,
    "floor": lax.floor,
    "imag": lax.imag,
    "log": lax.log,
    "log_plus_one": lax.log1p,
    "logistic": lax.logistic,
    "maximum": lax.max,
    "minimum": lax.min,
    "multiply": lax.mul,
    "negate": lax.neg,
    "not": lax.bitwise_not,
    "or": lax.bitwise_or,
    "power": lax.pow,
    "real": lax.real,
    "remainder": lax.rem,
    "round_nearest_even": lambda x: lax.round(x, lax.RoundingMethod.TO_NEAREST_EVEN),
    "rsqrt": lax.rsqrt,
    "select": lax.select,
    "shift_left": lax.shift_left,
    "shift_right_arithmetic": lax.shift_right_arithmetic,
    "shift_right_logical": lax.shift_right_logical,
    "sine": lax.sin,
    "sqrt": lax.sqrt,
    "subtract": lax.sub,
    "tan": lax.tan,
    "tanh": lax.tanh,
    "xor": lax.bitwise_xor,
}

# Each of these takes the op, and then its operands.
OTHERS: dict[str, Callable[..., Any]] = {
    "bitcast_convert": lambda op, x: lax.bitcast_convert_type(x, dtype_of(op.result)),
    "broadcast_in_dim": lambda op, x: lax.broadcast_in_dim(
        x, _shape(op), integers(op, "broadcast_dimensions")
    ),
    "compare": _compare,
    "concatenate": lambda op, *parts: lax.concatenate(parts, _integer(op, "dimension")),
    "constant": _constant,
    "convert": lambda op, x: lax.convert_element_type(x, dtype_of(op.result)),
    "convolution": _convolve,
    "dot_general": _dot,
    "dynamic_slice": lambda op, x, *starts: lax.dynamic_slice(
        x, starts, _shape(op), allow_negative_indices=False
    ),
    "dynamic_update_slice": lambda _, *operands: update_slice_p.bind(*operands),
    "fft": _fft,
    "gather": _gather,
    "iota": lambda op: lax.broadcasted_iota(
        dtype_of(op.result), _shape(op), _integer(op, "iota_dimension")
    ),
    "optimization_barrier": lambda _, x: lax.optimization_barrier(x),
    "pad": _pad,
    "reshape": lambda op, x: lax.reshape(x, _shape(op)),
    "reverse": lambda op, x: lax.rev(x, integers(op, "dimensions")),
    "slice": lambda op, x: lax.slice(
        x, *(integers(op, name) for name in ("start_indices", "limit_indices", "strides"))
    ),
    "sort": lambda op, *inputs: lax.sort(inputs, _integer(op, "dimension"), num_keys=1),
    "transpose": lambda op, x: lax.transpose(x, integers(op, "permutation")),
}
