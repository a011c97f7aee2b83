"""A JAX primitive that raises the error that a signature has reported.

Outside a trace it raises at once. In a compiled program it calls back to Python, and only after a
failure. JAX is told of no effect, which would cost every call of that program its fast dispatch.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax
from jax.extend.core import Primitive
from jax.interpreters import batching, mlir

from statelift._native import Error

# Takes the code of an error and a call's other results, and gives those results back.
raise_p = Primitive("statelift_raise")
raise_p.multiple_results = True


def _raise(code: Any, *results: Any, errors: Sequence[str]) -> Sequence[Any]:
    if position := int(code):
        raise Error(errors[position - 1])
    return results


def _raise_when_run(code: Any, *results: Any, errors: Sequence[str]) -> Sequence[Any]:
    def call_back() -> None:
        jax.debug.callback(lambda found: _raise(found, errors=errors), code)

    jax.lax.cond(code != 0, call_back, lambda: None)
    return results


def _lower(ctx: Any, *arguments: Any, errors: Sequence[str]) -> Any:
    if ctx.module_context.lowering_parameters.for_export:
        raise Error(
            f'a program from jax.export cannot raise, but this one can fail with "{errors[0]}"; '
            "use to_jax(checks='return'), and look at its output _error"
        )
    return mlir.lower_fun(_raise_when_run)(ctx, *arguments, errors=errors)


def _map(
    arguments: Sequence[Any], axes: Sequence[int | None], errors: Sequence[str]
) -> tuple[Any, Sequence[int | None]]:
    """Under jax.vmap, it raises if any of the calls has failed."""
    codes, *results = arguments
    return raise_p.bind(codes.max(initial=0), *results, errors=errors), axes[1:]


raise_p.def_abstract_eval(lambda code, *results, errors: results)
raise_p.def_impl(_raise)
mlir.register_lowering(raise_p, _lower)
batching.primitive_batchers[raise_p] = _map
