"""A JAX primitive that raises the error that a signature has reported.

Outside a trace it raises at once. In a compiled program it calls back to Python, and only after a
failure. It declares no effect to JAX, since an effect would disable the program's fast dispatch.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import jax
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from statelift._jax.wide import merge, register_pruning
from statelift._native import FailedCheckError, UnsupportedError

# The primitive takes an error code and a call's other results, and returns those results.
raise_p = Primitive("statelift_raise")
raise_p.multiple_results = True


def _raise_if_failed(errors: Sequence[str], code: Any) -> None:
    if position := int(code):
        raise FailedCheckError(errors[position - 1])


def _raise(code: Any, *results: Any, errors: Sequence[str]) -> Sequence[Any]:
    _raise_if_failed(errors, code)
    return results


def _raise_when_run(code: Any, *results: Any, errors: Sequence[str]) -> Sequence[Any]:
    # Every device must fail, or the others would wait for ever in their next collective.
    def call_back() -> None:
        jax.debug.callback(functools.partial(_raise_if_failed, errors), code, partitioned=True)

    jax.lax.cond(code != 0, call_back, lambda: None)
    return results


def _cannot_raise(where: str, errors: Sequence[str]) -> UnsupportedError:
    return UnsupportedError(
        f'a signature cannot raise under {where}, but this one can fail with "{errors[0]}"; use '
        "to_jax(checks='return'), and look at its output _error"
    )


def _lower(ctx: Any, *arguments: Any, errors: Sequence[str]) -> Any:
    if ctx.module_context.lowering_parameters.for_export:
        raise _cannot_raise("jax.export", errors)
    # Under shard_map each device makes its own call, so one device could fail alone.
    if ctx.avals_in[0].sharding.mesh.manual_axes:
        raise _cannot_raise("jax.shard_map", errors)
    return mlir.lower_fun(_raise_when_run)(ctx, *arguments, errors=errors)


def _map(
    arguments: Sequence[Any], axes: Sequence[int | None], errors: Sequence[str]
) -> tuple[Any, Sequence[int | None]]:
    """Under jax.vmap, it raises if any of the calls has failed."""
    codes, *results = arguments
    return raise_p.bind(codes.max(initial=0), *results, errors=errors), axes[1:]


def _raise_before(code: Any, tangents: Sequence[Any], errors: Sequence[str]) -> list[Any]:
    """A derivative raises too, since JAX drops the call itself where only that is used."""
    zeros = [t for t in tangents if isinstance(t, ad.Zero)]
    others = [t for t in tangents if not isinstance(t, ad.Zero)]
    checked = raise_p.bind(code, *others, errors=errors) if others else []
    return merge((isinstance(t, ad.Zero) for t in tangents), zeros, checked)


def _jvp(arguments: Sequence[Any], tangents: Sequence[Any], errors: Sequence[str]) -> Any:
    results = raise_p.bind(*arguments, errors=errors)
    return results, _raise_before(arguments[0], tangents[1:], errors)


def _transpose(cotangents: Sequence[Any], code: Any, *_: Any, errors: Sequence[str]) -> Any:
    return [None, *_raise_before(code, cotangents, errors)]


def _drop_unused(used: Sequence[bool], equation: Any) -> tuple[list[bool], Any]:
    needed = [any(used), *used]
    kept = equation.replace(
        invars=list(itertools.compress(equation.invars, needed)),
        outvars=list(itertools.compress(equation.outvars, used)),
    )
    return needed, kept if any(used) else None


raise_p.def_abstract_eval(lambda code, *results, errors: results)
raise_p.def_impl(_raise)
mlir.register_lowering(raise_p, _lower)
batching.primitive_batchers[raise_p] = _map
ad.primitive_jvps[raise_p] = _jvp
ad.primitive_transposes[raise_p] = _transpose
register_pruning(raise_p, _drop_unused)
