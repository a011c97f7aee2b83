"""A JAX primitive that runs a function of JAX's ops in a world of its own.

There 64-bit dtypes exist, whatever jax_enable_x64 says, and arrays have no shardings, so XLA
chooses them. Only the arguments and the results have the caller's types. A derivative therefore
keeps no residuals, which might be wide: it computes what it needs from the arguments.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import jax
import jax.numpy as jnp
from jax.extend import core
from jax.extend.mlir import lower_with_sharding_in_types
from jax.interpreters import ad, batching, mlir, partial_eval

from statelift._native import UnsupportedError

wide_p = core.Primitive("statelift_wide")
wide_p.multiple_results = True

Function = Callable[..., Sequence[Any]]


@dataclass(frozen=True, eq=False, repr=False)
class _Program:
    """Hides a jaxpr from JAX, which would otherwise work on it with the caller's settings."""

    closed: Any
    types: tuple[Any, ...]

    def run(self, *arguments: Any) -> Sequence[Any]:
        return core.jaxpr_as_fun(self.closed)(*arguments)  # type: ignore[no-any-return]

    def keeping(self, used: Sequence[bool]) -> _Program:
        """Returns a program with only the `used` results, and the work that they need."""
        jaxpr, _ = partial_eval.dce_jaxpr(self.closed.jaxpr, used, instantiate=True)
        types = tuple(itertools.compress(self.types, used))
        return _Program(core.ClosedJaxpr(jaxpr, self.closed.consts), types)


@contextlib.contextmanager
def _own_world() -> Iterator[None]:
    with (
        jax.enable_x64(True),
        jax.sharding.use_abstract_mesh(jax.sharding.AbstractMesh((), ())),
        jax.numpy_rank_promotion("allow"),
        jax.disable_jit(False),
    ):
        yield


def _plain(array: Any) -> Any:
    return jax.ShapeDtypeStruct(array.shape, array.dtype)


def _trace(function: Function, arguments: Iterable[Any], types: Iterable[Any]) -> _Program:
    with _own_world():
        program = _Program(jax.make_jaxpr(function)(*map(_plain, arguments)), tuple(types))
        return program.keeping([True] * len(program.types))


def call_wide(function: Function, arguments: Sequence[Any], types: Sequence[Any]) -> Any:
    """Returns `function(*arguments)`, whose results must have the shapes and dtypes of `types`."""
    return wide_p.bind(*arguments, program=_trace(function, arguments, types))


def merge(mask: Iterable[bool], if_true: Iterable[Any], if_false: Iterable[Any]) -> list[Any]:
    """Takes the next item of `if_true` or of `if_false` for each flag."""
    sources = iter(if_false), iter(if_true)
    return [next(sources[flag]) for flag in mask]


def run_compiled(primitive: Any, *arguments: Any, **parameters: Any) -> Any:
    """Runs a primitive outside any trace."""
    with jax.disable_jit(False):
        return jax.jit(lambda *given: primitive.bind(*given, **parameters))(*arguments)


def register_pruning(primitive: Any, rule: Callable[[Sequence[bool], Any], Any]) -> None:
    """JAX calls `rule` to drop unused results. Its newer releases pass more than the rule needs."""
    partial_eval.dce_rules[primitive] = lambda used, *others: rule(used, others[-1])


def _lower(ctx: Any, *arguments: Any, program: _Program) -> list[Any]:
    with _own_world():
        plain = ctx.replace(avals_in=program.closed.in_avals, avals_out=program.closed.out_avals)
        results = mlir.lower_fun(program.run)(plain, *arguments)
    return [
        lower_with_sharding_in_types(ctx, value, aval)
        for value, aval in zip(results, ctx.avals_out, strict=True)
    ]


def _depend_on(jaxpr: Any, chosen: Iterable[bool]) -> list[bool]:
    """Returns whether each result may depend on the `chosen` arguments."""
    reached = set(map(id, itertools.compress(jaxpr.invars, chosen)))
    for equation in jaxpr.eqns:
        if not reached.isdisjoint(map(id, equation.invars)):
            reached.update(map(id, equation.outvars))
    return [id(result) in reached for result in jaxpr.outvars]


def _map(
    arguments: Sequence[Any], axes: Sequence[int | None], program: _Program
) -> tuple[Any, list[int | None]]:
    given, axis = next((a, n) for a, n in zip(arguments, axes, strict=True) if n is not None)
    size, mesh_axes = given.shape[axis], jax.typeof(given).sharding.spec[axis]
    is_mapped = _depend_on(program.closed.jaxpr, (axis is not None for axis in axes))
    result_axes = [0 if flag else None for flag in is_mapped]
    types = [
        core.unmapped_aval(size, axis, each, mesh_axes)
        for each, axis in zip(program.types, result_axes, strict=True)
    ]
    return call_wide(jax.vmap(program.run, tuple(axes), result_axes), arguments, types), result_axes


def map_wide(
    function: Function,
    examples: Sequence[Any],
    types: Sequence[Any],
    arguments: Sequence[Any],
    axes: Sequence[int | None],
) -> tuple[Any, list[int | None]]:
    """Maps a function from `examples` to `types` over `axes`, as a batching rule does."""
    return _map(arguments, axes, _trace(function, examples, types))


def _transpose(cotangents: Sequence[Any], *arguments: Any, program: _Program) -> list[Any]:
    is_linear = [ad.is_undefined_primal(each) for each in arguments]
    is_used = [not isinstance(each, ad.Zero) for each in cotangents]
    if not any(is_used):
        return [None] * len(arguments)
    types = [each.aval for each in itertools.compress(arguments, is_linear)]
    known = [each for each in arguments if not ad.is_undefined_primal(each)]

    def transposed(*given: Any) -> Any:
        def linear(*tangents: Any) -> list[Any]:
            results = program.run(*merge(is_linear, tangents, given))
            return list(itertools.compress(results, is_used))

        # jax.linear_transpose would fail on a mapped branch, where JAX has put a stop_gradient to
        # keep each example's tangent out of the side that it did not take.
        _, pull_back = jax.vjp(linear, *(jnp.zeros(each.shape, each.dtype) for each in types))
        return pull_back(list(given[len(known) :]))

    results = call_wide(transposed, [*known, *itertools.compress(cotangents, is_used)], types)
    return merge(is_linear, results, itertools.repeat(None))


def _drop_unused(used: Sequence[bool], equation: Any) -> tuple[list[bool], Any]:
    """A derivative that nothing uses must go, since it may be one that is refused."""
    if not any(used):
        return [False] * len(equation.invars), None
    with _own_world():
        program = equation.params["program"].keeping(used)
    results = list(itertools.compress(equation.outvars, used))
    return [True] * len(equation.invars), equation.replace(
        outvars=results, params={"program": program}
    )


def refuse_second_derivative(*_: Any, **__: Any) -> NoReturn:
    raise UnsupportedError(
        "JAX cannot take a second derivative of a signature; take it inside the model, with "
        "nested tf.GradientTapes"
    )


wide_p.def_abstract_eval(lambda *_, program: program.types)
wide_p.def_impl(functools.partial(run_compiled, wide_p))
mlir.register_lowering(wide_p, _lower)
batching.primitive_batchers[wide_p] = _map
ad.primitive_jvps[wide_p] = refuse_second_derivative
ad.primitive_transposes[wide_p] = _transpose
register_pruning(wide_p, _drop_unused)
