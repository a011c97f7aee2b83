"""A model's 64-bit values, where JAX holds them in 32 bits because jax_enable_x64 is off.

The model's own arithmetic keeps its width. Only what crosses into and out of it is narrowed, so
floats are rounded there, and a value that does not fit is an error. The lowered function checks its
own results. This module checks the arguments, as far as they are concrete and not traced.
"""

from __future__ import annotations

from typing import Any

import jax
import numpy as np

from statelift._native import BadInputError, Model, PureFunction, TensorSpec

_REMEDY = "start the program with jax.config.update('jax_enable_x64', True)"


def _is_narrowed(spec: TensorSpec, kinds: str) -> bool:
    return spec.dtype.kind in kinds and jax.dtypes.canonicalize_dtype(spec.dtype) != spec.dtype


def _overflow(what: str) -> BadInputError:
    return BadInputError(f"{what} does not fit the 32 bits in which JAX holds it; {_REMEDY}")


def require_fit(value: Any, spec: TensorSpec, role: str) -> None:
    """Refuses a concrete array that JAX's form of the spec's dtype cannot hold."""
    held = jax.dtypes.canonicalize_dtype(spec.dtype)
    if _is_narrowed(spec, "fc") and value.dtype == spec.dtype:
        with np.errstate(over="ignore"):
            if np.any(np.isfinite(value) != np.isfinite(np.asarray(value, held))):
                raise _overflow(f"the {role} '{spec.name}'")
    if spec.dtype.kind not in "iu" or value.size == 0:
        return
    with jax.ensure_compile_time_eval():
        least, most = int(value.min()), int(value.max())
    if least < np.iinfo(spec.dtype).min or most > np.iinfo(spec.dtype).max:
        raise BadInputError(f"the {role} '{spec.name}' must be {spec}, which cannot hold its value")
    if least < np.iinfo(held).min or most > np.iinfo(held).max:
        raise _overflow(f"the {role} '{spec.name}'")


def require_model_fits(model: Model, function: PureFunction) -> None:
    """Checks the model's own variables, since JAX truncates the state before we see it."""
    for spec in function.variables:
        if _is_narrowed(spec, "iufc"):
            require_fit(model.variable(spec.name), spec, "variable")


def describe_rounding(function: PureFunction) -> str:
    """Returns the text of a warning, or "" if no float is narrowed."""
    specs = function.variables + function.inputs + function.outputs
    names = ", ".join(repr(spec.name) for spec in specs if _is_narrowed(spec, "fc"))
    return names and f"JAX rounds {names} to single precision; to keep double precision, {_REMEDY}"
