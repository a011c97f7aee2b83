"""Gives a call of a PureFunction its JVP, from which JAX derives its gradient."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
from jax.custom_derivatives import SymbolicZero, zero_from_primal

from statelift._jax.boundaries import cross
from statelift._jax.derivatives import Derivative
from statelift._jax.interpreter import Interpreter, parse
from statelift._jax.linear import Values
from statelift._jax.primitive import call_p
from statelift._jax.wide import call_wide, merge
from statelift._native import PureFunction

_Key = tuple[str, str]


def _argument_keys(function: PureFunction) -> list[_Key]:
    variables = [("variable", spec.name) for spec in function.variables]
    return variables + [("input", spec.name) for spec in function.inputs]


def _result_keys(function: PureFunction) -> list[_Key]:
    updates = [("variable", spec.name) for spec in function.updates]
    return updates + [("output", spec.name) for spec in function.outputs]


def _is_floating(x: Any) -> bool:
    return bool(jnp.issubdtype(x.dtype, jnp.inexact))


def _varying_like(tangent: Any, model: Any) -> Any:
    """Under shard_map, the transpose of this sums a shared argument's gradient over the devices."""
    axes = model.manual_axis_type.varying - jax.typeof(tangent).manual_axis_type.varying
    return jax.lax.pcast(tangent, tuple(axes), to="varying") if axes else tangent


def _push_forward(
    form: PureFunction,
    derivatives: Mapping[str, Derivative],
    passed: Any,
    arguments: Mapping[_Key, Any],
    tangents: dict[_Key, Any],
    types: Mapping[_Key, Any],
) -> list[Any]:
    """Returns the tangent of each result in `types`. `form` is the function with boundaries."""

    def run(varied: dict[_Key, Any]) -> dict[_Key, Any]:
        given = {**arguments, **varied}
        # Only a custom gradient can have an argument that the function itself does not read.
        for key, spec in zip(_argument_keys(form), form.variables + form.inputs, strict=True):
            if key not in given:
                given[key] = jnp.zeros(spec.shape, spec.dtype)
        interpreter = Interpreter(parse(form.text), functools.partial(cross, derivatives), passed)
        results = interpreter.run([given[key] for key in _argument_keys(form)])
        given.update(zip(_result_keys(form), results, strict=True))
        return {key: given[key].astype(each.dtype) for key, each in types.items()}

    _, results = jax.jvp(run, ({key: arguments[key] for key in tangents},), (tangents,))
    if passed is True:
        return [results[key] for key in types]
    # After a failed check, a variable is what it was, and an output is NaN.
    return [
        jnp.where(passed, results[key], tangents.get(key, 0))
        if key[0] == "variable"
        else results[key] * jnp.where(passed, 1, jnp.nan).astype(each.dtype)
        for key, each in types.items()
    ]


def differentiable_call(
    function: PureFunction,
    lower_with_boundaries: Callable[[], PureFunction],
    derivatives: Mapping[str, Derivative],
) -> Any:
    """Returns a call of `function`. It is lowered with boundaries when JAX first needs that."""
    form = functools.cache(lower_with_boundaries)
    keys = _argument_keys(function)

    def call(*arguments: Any) -> list[Any]:
        return list(call_p.bind(*arguments, function=function))

    def jvp(arguments: Values, tangents: Values) -> tuple[Values, Values]:
        results = call(*arguments)
        is_varied = [not isinstance(t, SymbolicZero) and _is_floating(t) for t in tangents]
        is_floating = [_is_floating(y) and any(is_varied) for y in results]
        zeros = [zero_from_primal(y, symbolic_zeros=True) for y in results]
        if not any(is_floating):
            return results, zeros
        pairs = zip(_result_keys(function), map(jax.typeof, results), strict=True)
        types = dict(itertools.compress(pairs, is_floating))

        def push_forward(code: Any, *given: Any) -> list[Any]:
            varied = zip(itertools.compress(keys, is_varied), given[len(keys) :], strict=True)
            passed = code == 0 if function.errors else True
            primals = dict(zip(keys, given, strict=False))
            return _push_forward(form(), derivatives, passed, primals, dict(varied), types)

        model = jax.typeof(results[0])
        varied = [_varying_like(t, model) for t in itertools.compress(tangents, is_varied)]
        code = results[-1] if function.errors else jnp.int32(0)
        pushed = call_wide(push_forward, [code, *arguments, *varied], list(types.values()))
        unchanged = (zero for zero, flag in zip(zeros, is_floating, strict=True) if not flag)
        return results, merge(is_floating, pushed, unchanged)

    differentiable = jax.custom_jvp(call)
    differentiable.defjvp(jvp, symbolic_zeros=True)
    return differentiable
