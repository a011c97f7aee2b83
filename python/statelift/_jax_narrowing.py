"""A model's 64-bit values, where JAX holds them in 32 bits because jax_enable_x64 is off.

The model's own arithmetic keeps its width. Only what crosses into and out of it is narrowed, so
floats are rounded there, and integers are exact or an error.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax.extend.mlir import ir
from jax.interpreters import mlir

from statelift._native import Error, Model, PureFunction, TensorSpec

_REMEDY = "start the program with jax.config.update('jax_enable_x64', True)"


def _is_narrowed(spec: TensorSpec, kinds: str) -> bool:
    return spec.dtype.kind in kinds and jax.dtypes.canonicalize_dtype(spec.dtype) != spec.dtype


def _overflow(what: str) -> Error:
    return Error(f"{what} does not fit the 32 bits in which JAX holds it; {_REMEDY}")


def require_fit(value: Any, spec: TensorSpec, role: str) -> None:
    """Refuses a concrete array whose integers JAX's form of the spec's dtype cannot hold."""
    if spec.dtype.kind not in "iu" or value.size == 0:
        return
    with jax.ensure_compile_time_eval():
        least, most = int(value.min()), int(value.max())
    declared, held = np.iinfo(spec.dtype), np.iinfo(jax.dtypes.canonicalize_dtype(spec.dtype))
    if least < declared.min or most > declared.max:
        raise Error(f"the {role} '{spec.name}' must be {spec}, which cannot hold its value")
    if least < held.min or most > held.max:
        raise _overflow(f"the {role} '{spec.name}'")


def require_model_fits(model: Model, function: PureFunction) -> None:
    """JAX cuts a state's integers short before we see them, so look at where they came from."""
    for spec in function.variables:
        if _is_narrowed(spec, "iu"):
            require_fit(model.variable(spec.name), spec, "variable")


def describe_rounding(function: PureFunction) -> str:
    """A warning, or "" where no float is narrowed."""
    specs = function.variables + function.inputs + function.outputs
    names = ", ".join(repr(spec.name) for spec in specs if _is_narrowed(spec, "fc"))
    return names and f"JAX rounds {names} to single precision; to keep double precision, {_REMEDY}"


def _is_counter(result: ir.Value) -> bool:
    """Whether it is an argument plus one at most, which overflows only after 2**31 calls."""
    if isinstance(result.owner, ir.Block) or result.owner.name != "stablehlo.add":
        return False
    count, step = result.owner.operands
    return (
        isinstance(count.owner, ir.Block)
        and not isinstance(step.owner, ir.Block)
        and step.owner.name == "stablehlo.constant"
        and set(ir.DenseIntElementsAttr(step.owner.attributes["value"])) <= {0, 1}
    )


def results_that_may_overflow(function: PureFunction) -> tuple[int, ...]:
    """Counters are left out, so that an optimizer's step needs no call back to the host."""
    specs = function.updates + function.outputs
    narrowed = [index for index, spec in enumerate(specs) if _is_narrowed(spec, "iu")]
    if not narrowed:
        return ()
    with mlir.make_ir_context():
        module = ir.Module.parse(function.text)
        *_, terminator = ir.SymbolTable(module.operation)["main"].entry_block
        return tuple(index for index in narrowed if not _is_counter(terminator.operands[index]))


def raise_on_overflow(specs: Sequence[TensorSpec], masks: Sequence[Any]) -> None:
    """Makes the compiled program fail if any element of a mask is set."""
    if not specs:
        return

    def report(flags: Any) -> None:
        # Under jax.vmap both branches run.
        if names := [repr(spec.name) for spec, flag in zip(specs, flags, strict=True) if flag]:
            raise _overflow(f"the new value of {', '.join(names)}")

    flags = jax.numpy.stack([mask.any() for mask in masks])
    jax.lax.cond(flags.any(), lambda: jax.debug.callback(report, flags), lambda: None)
