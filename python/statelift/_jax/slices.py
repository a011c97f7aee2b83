"""lax.dynamic_update_slice, with a gradient that XLA runs in place.

The gradient reads a slice of the cotangent, and then clears it. Unless the write depends on the
read, the XLA of JAX 0.10 copies the whole array, and a recurrent layer takes quadratic time.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

# The primitive takes the array, the update, and a start for each axis.
update_slice_p = Primitive("statelift_update_slice")


def _update(x: Any, update: Any, *starts: Any) -> Any:
    return lax.dynamic_update_slice(x, update, starts, allow_negative_indices=False)


def _map(arguments: Sequence[Any], axes: Sequence[int | None]) -> tuple[Any, int]:
    return jax.vmap(_update, tuple(axes))(*arguments), 0


def _jvp(arguments: Sequence[Any], tangents: Sequence[Any]) -> tuple[Any, Any]:
    tangent = update_slice_p.bind(*map(ad.instantiate_zeros, tangents[:2]), *arguments[2:])
    return update_slice_p.bind(*arguments), tangent


def _transpose(cotangent: Any, x: Any, update: Any, *starts: Any) -> list[Any]:
    shape = update.aval.shape if ad.is_undefined_primal(update) else update.shape
    cotangent, given = ad.instantiate_zeros(cotangent), jnp.array(starts, int)

    def read(at: Any) -> tuple[Any, Any]:
        return at, lax.dynamic_slice(cotangent, list(at), shape, allow_negative_indices=False)

    # Both sides mean the same, but XLA cannot see through a branch as it does through a barrier.
    clamped = functools.partial(read, jnp.maximum(given, 0))
    at, part = lax.cond(jnp.all(given >= 0), functools.partial(read, given), clamped)
    pairs = (x, _update(cotangent, jnp.zeros_like(part), *at)), (update, part)
    return [t if ad.is_undefined_primal(of) else None for of, t in pairs] + [None] * len(starts)


update_slice_p.def_abstract_eval(lambda x, *_: x)
mlir.register_lowering(update_slice_p, mlir.lower_fun(_update, False))
batching.primitive_batchers[update_slice_p] = _map
ad.primitive_jvps[update_slice_p] = _jvp
ad.primitive_transposes[update_slice_p] = _transpose
