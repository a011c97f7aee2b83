"""Runs our StableHLO on JAX's arrays, so that JAX can map it and differentiate it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend.core import primitives
from jax.extend.mlir import ir
from jax.interpreters import mlir

from statelift._jax import counterparts
from statelift._jax.linear import Values, refuse, with_tangents
from statelift._native import UnsupportedError

# A loop's gradient keeps values for every trip that it may make, so a larger bound is of no use.
_MAX_SPARE_TRIPS = 1 << 16
_WITH_REGIONS = "if", "case", "while", "reduce", "reduce_window", "scatter"

Boundary = Callable[[Any, Values], Values]


def parse(text: str) -> Any:
    with mlir.make_ir_context() as context:
        context.allow_unregistered_dialects = True
        return ir.Module.parse(text)


def _main_of(module: Any) -> Any:
    return ir.SymbolTable(module.operation)["main"].regions[0]


def _name(op: Any) -> str:
    return str(op.operation.name).removeprefix("stablehlo.")


def can_interpret(module: Any) -> bool:
    """Whether all of a module's shapes are fixed, and all of its ops have counterparts."""
    known = {
        *counterparts.ELEMENTWISE,
        *counterparts.OTHERS,
        *_WITH_REGIONS,
        "return",
        "func.return",
    }

    def is_known(region: Any) -> bool:
        block = region.blocks[0]
        return all(each.type.has_static_shape for each in block.arguments) and all(
            _name(op) in known and all(map(is_known, op.regions)) for op in block.operations
        )

    return is_known(_main_of(module))


def _plain_combiner(op: Any) -> Callable[..., Any] | None:
    """Returns the function of a combiner that is one op, by which JAX knows a sum or a maximum."""
    block = op.regions[0].blocks[0]
    first, last = block.operations[0], block.operations[len(block.operations) - 1]
    is_plain = list(first.operands) == list(block.arguments) and list(last.operands) == list(
        first.results
    )
    return counterparts.ELEMENTWISE.get(_name(first)) if is_plain else None


class Interpreter:
    """Runs a module's `main` once.

    `boundary` runs a boundary of a TensorFlow op, and `may_run` is false if a check has failed. A
    module that has boundaries needs both, since it has no checks to end its loops.
    """

    def __init__(self, module: Any, boundary: Boundary | None = None, may_run: Any = True) -> None:
        self._module, self._main = module, _main_of(module)
        self._boundary, self._may_run = boundary, may_run
        self._values: dict[Any, Any] = {}

    def run(self, arguments: Values) -> list[Any]:
        pairs = zip(arguments, self._main.blocks[0].arguments, strict=True)
        return self._run(
            self._main, [given.astype(counterparts.dtype_of(own)) for given, own in pairs]
        )

    def _run(self, region: Any, arguments: Values = ()) -> list[Any]:
        block = region.blocks[0]
        self._values.update(zip(block.arguments, arguments, strict=True))
        *ops, terminator = block.operations
        for op in ops:
            results = self._apply(op.operation, [self._values[each] for each in op.operands])
            results = results if isinstance(results, Sequence) else [results]
            self._values.update(zip(op.results, results, strict=True))
        return [self._values[each] for each in terminator.operands]

    def _apply(self, op: Any, operands: Values) -> Any:
        match name := _name(op):
            case "tf.IdentityN" if self._boundary:
                return self._boundary(op, operands)
            case "if":
                return lax.cond(operands[0], *self._branches(op, jnp.where(operands[0], 0, 1)))
            case "case":
                last = len(op.regions) - 1
                index = jnp.where(operands[0] < 0, last, jnp.minimum(operands[0], last))
                return lax.switch(index, self._branches(op, index))
            case "while":
                return self._loop(op, operands)
            case "reduce":
                return self._reduce(
                    op, operands, lax.reduce, counterparts.integers(op, "dimensions")
                )
            case "reduce_window":
                window = (
                    counterparts.integers(op, f"window_{key}") for key in ("dimensions", "strides")
                )
                return self._reduce(op, operands, lax.reduce_window, *window)
            case "scatter":
                return self._scatter(op, *operands)
        if name in counterparts.ELEMENTWISE:
            return counterparts.ELEMENTWISE[name](*operands)
        if name in counterparts.OTHERS:
            return counterparts.OTHERS[name](op, *operands)
        raise UnsupportedError(
            f"JAX cannot differentiate a signature that has the op {op.name}; compute the "
            "gradient inside the model, with tf.GradientTape"
        )

    def _run_if(self, is_taken: Any, region: Any, arguments: Values = ()) -> list[Any]:
        """Under jax.vmap, a region runs for every example, and its loops might never end for those
        that do not take it."""
        outer, self._may_run = self._may_run, self._may_run & is_taken
        results = self._run(region, arguments)
        self._may_run = outer
        return results

    def _branches(self, op: Any, taken: Any) -> list[Callable[[], list[Any]]]:
        return [
            functools.partial(self._run_if, taken == index, region)
            for index, region in enumerate(op.regions)
        ]

    def _reduce(self, op: Any, operands: Values, reduce: Callable[..., Any], *where: Any) -> Any:
        if plain := _plain_combiner(op):
            return reduce(*operands, plain, *where)
        inputs, starts = operands[: len(op.results)], operands[len(op.results) :]
        return reduce(inputs, starts, lambda a, b: self._run(op.regions[0], [*a, *b]), *where)

    def _scatter(self, op: Any, x: Any, indices: Any, updates: Any) -> Any:
        numbers, block = counterparts.scatter_numbers(op), op.regions[0].blocks[0]
        if scatter := {lax.add: lax.scatter_add, lax.sub: lax.scatter_sub}.get(_plain_combiner(op)):
            return scatter(x, indices, updates, numbers, mode="drop")
        overwrite = functools.partial(lax.scatter, dimension_numbers=numbers, mode="drop")
        if len(block.operations) == 1 and block.operations[0].operands[0] == block.arguments[1]:
            return overwrite(x, indices, updates)
        element = jax.ShapeDtypeStruct((), x.dtype)
        combiner = jax.make_jaxpr(lambda *pair: self._run(op.regions[0], pair))(element, element)
        # No function of lax takes a combiner, and the primitive's other parameters vary by release.
        settings = jax.make_jaxpr(overwrite)(x, indices, updates).eqns[-1].params
        own = {"update_jaxpr": combiner.jaxpr, "update_consts": tuple(combiner.consts)}
        return primitives.scatter_p.bind(x, indices, updates, **{**settings, **own})

    def _loop(self, op: Any, initial: Values) -> Any:
        """JAX can transpose only a scan, so a loop whose trips have a bound becomes one."""
        facts = {name: counterparts.to_python(op.attributes[name]) for name in op.attributes}
        trips = facts.get("statelift.max_trips")

        def holds(values: Values) -> Any:
            return self._run(op.regions[0], values)[0] & self._may_run

        def step(values: Values) -> list[Any]:
            return self._run_if(holds(values), op.regions[1], values)

        def step_if_unfinished(values: Values) -> Any:
            return lax.cond(holds(values), step, list, values)

        if trips is not None and (facts["statelift.is_exact"] or trips <= _MAX_SPARE_TRIPS):
            trip = step if facts["statelift.is_exact"] else step_if_unfinished
            return lax.scan(lambda values, _: (trip(values), None), initial, length=trips)[0]

        results = lax.while_loop(holds, step, initial)
        if not self._boundary:
            return results
        message = (
            f"{facts['statelift.node']} (While): JAX cannot take a gradient through a loop whose "
            "number of trips depends on the data; give it a maximum_iterations of at most "
            f"{_MAX_SPARE_TRIPS}, or use jax.jvp"
        )

        def forward_only(_: Values, __: Values, tangents: Values, ___: Values) -> Values:
            return [t if t is None else refuse(t, message, allows_forward=True) for t in tangents]

        return with_tangents(results, [], forward_only)
