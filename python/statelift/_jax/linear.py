"""Small linear maps of tangents that JAX lacks, and a way to give values other tangents."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.custom_derivatives import SymbolicZero, zero_from_primal
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from statelift._native import UnsupportedError

Values = Sequence[Any]


def with_tangents(
    results: Values, sources: Values, derive: Callable[[Values, Values, Values, Values], Values]
) -> list[Any]:
    """Returns `results`, with the tangents that `derive` gives.

    It takes the results, the sources, and the tangents of each. A tangent that is surely zero is
    None, both there and in what it returns. It may be called later, so it must hold no tracer.
    """

    def jvp(primals: Any, tangents: Any) -> tuple[Values, Values]:
        own, of_sources = (
            [None if isinstance(t, SymbolicZero) or t.dtype == jax.float0 else t for t in each]
            for each in tangents
        )
        derived = derive(primals[0], primals[1], own, of_sources)
        return primals[0], [
            zero_from_primal(y, symbolic_zeros=True) if t is None else t
            for y, t in zip(primals[0], derived, strict=True)
        ]

    identity = jax.custom_jvp(lambda results, _: results)
    identity.defjvp(jvp, symbolic_zeros=True)
    return list(identity(list(results), list(sources)))


def without_tangent(x: Any) -> Any:
    return with_tangents([x], [], lambda *_: [None])[0]


_scale_p = Primitive("statelift_scale")


def scale(tangent: Any, slope: Any) -> Any:
    """Returns their product, which is zero where the tangent is, even at a pole."""
    return _scale_p.bind(*jnp.broadcast_arrays(tangent, slope))


def _transpose_scale(cotangent: Any, _: Any, slope: Any) -> list[Any]:
    return [None if isinstance(cotangent, ad.Zero) else _scale_p.bind(cotangent, slope), None]


_scale_p.def_abstract_eval(lambda tangent, _: tangent)
mlir.register_lowering(
    _scale_p, mlir.lower_fun(lambda t, slope: jnp.where(t == 0, 0, t * slope), False)
)
batching.defbroadcasting(_scale_p)
ad.defjvp(_scale_p, lambda change, _, slope: _scale_p.bind(change, slope), None)
ad.primitive_transposes[_scale_p] = _transpose_scale


_refuse_p = Primitive("statelift_refuse")


def refuse(tangent: Any, message: str, allows_forward: bool = False) -> Any:
    """Returns the tangent as one that raises if it turns out to be needed."""
    return _refuse_p.bind(tangent, message=message, allows_forward=allows_forward)


def _lower_refusal(_: Any, tangent: Any, message: str, allows_forward: bool) -> list[Any]:
    if not allows_forward:
        raise UnsupportedError(message)
    return [tangent]


def _transpose_refusal(cotangent: Any, _: Any, message: str, allows_forward: bool) -> list[Any]:
    if not isinstance(cotangent, ad.Zero):
        raise UnsupportedError(message)
    return [None]


_refuse_p.def_abstract_eval(lambda tangent, **_: tangent)
mlir.register_lowering(_refuse_p, _lower_refusal)
batching.defvectorized(_refuse_p)
ad.deflinear2(_refuse_p, _transpose_refusal)
