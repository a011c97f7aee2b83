"""A JAX primitive that stands for a PureFunction.

Its lowering merges our module into JAX's and calls it. XLA then sees one program, which it can
fuse, update in place and partition over a mesh.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from typing import Any

import jax
from jax.extend.core import Primitive, mapped_aval
from jax.extend.mlir import ir, lower_with_sharding_in_types
from jax.extend.mlir.dialects import func, stablehlo
from jax.interpreters import ad, batching, mlir
from jax.sharding import ManualAxisType, NamedSharding, PartitionSpec

from statelift._jax.interpreter import Interpreter, can_interpret, parse
from statelift._jax.wide import map_wide, refuse_second_derivative, run_compiled
from statelift._native import PureFunction

# The primitive's arguments and results have JAX's dtypes, which may be narrower than the model's.
call_p = Primitive("statelift_call")
call_p.multiple_results = True


def _shapes(arguments: Sequence[Any], function: PureFunction) -> list[tuple[Any, ...]]:
    """Returns the results' shapes. An open size is computed from the inputs' symbolic sizes."""
    names = {
        "inputs": [given.shape for given in arguments[len(function.variables) :]],
        "floordiv": operator.floordiv,
        "min": jax.core.min_dim,
        "max": jax.core.max_dim,
    }
    # A formula holds only these names and numbers, and no text of the model's.
    sizes = (eval(formula, names) for formula in function.open_sizes)
    return [
        tuple(next(sizes) if size is None else size for size in spec.shape or ())
        for spec in function.updates + function.outputs
    ]


def _layouts(
    arguments: Sequence[Any], shapes: Sequence[tuple[Any, ...]], function: PureFunction
) -> list[PartitionSpec]:
    """Chooses the results' shardings on a mesh with explicit axes. It affects no value."""
    variables = {v.name: a for v, a in zip(function.variables, arguments, strict=False)}
    batches = {
        given.shape[:1]: given.sharding.spec[:1]
        for given in arguments[len(variables) :]
        if any(given.sharding.spec[:1])
    }
    return [variables[update.name].sharding.spec for update in function.updates] + [
        PartitionSpec(*batches.get(shape[:1], ())) for shape in shapes[len(function.updates) :]
    ]


def _result_types(*arguments: Any, function: PureFunction) -> list[Any]:
    meshes = (given.sharding.mesh for given in arguments if not given.sharding.mesh.empty)
    mesh = next(meshes, jax.sharding.get_abstract_mesh())
    # Under shard_map, each result may differ along any axis that an argument does.
    varying = frozenset().union(*(given.manual_axis_type.varying for given in arguments))
    shapes = _shapes(arguments, function)
    return [
        jax.core.ShapedArray(
            shape,
            jax.dtypes.canonicalize_dtype(spec.dtype),
            sharding=NamedSharding(mesh, layout),
            manual_axis_type=ManualAxisType(varying=varying),
        )
        for spec, shape, layout in zip(
            function.updates + function.outputs,
            shapes,
            _layouts(arguments, shapes, function),
            strict=True,
        )
    ]


def _type_of(aval: Any) -> ir.Type:
    dynamic = ir.ShapedType.get_dynamic_size()
    shape = [dynamic if jax.export.is_symbolic_dim(size) else size for size in aval.shape]
    return ir.RankedTensorType.get(shape, mlir.dtype_to_ir_type(aval.dtype))


def _convert(value: ir.Value, wanted: ir.Type) -> ir.Value:
    return value if value.type == wanted else stablehlo.convert(wanted, value)


def _lower(ctx: Any, *arguments: ir.Value, function: PureFunction) -> list[ir.Value]:
    module = ir.Module.parse(function.text)
    main = ir.SymbolTable(module.operation)["main"]
    main_type = main.type
    # The caller's jax.jit decides what is donated, so our own marks are dropped.
    if "arg_attrs" in main.attributes:
        del main.attributes["arg_attrs"]
    name = mlir.merge_mlir_modules(
        ctx.module_context.module, "statelift", module, ctx.module_context.symbol_table
    )
    exact = func.CallOp(main_type.results, name, list(map(_convert, arguments, main_type.inputs)))
    results = [
        _convert(value, _type_of(aval))
        for value, aval in zip(exact.results, ctx.avals_out, strict=True)
    ]
    return [
        lower_with_sharding_in_types(ctx, value, aval)
        for value, aval in zip(results, ctx.avals_out, strict=True)
    ]


def _map_in_loop(
    arguments: Sequence[Any], axes: Sequence[int | None], **parameters: Any
) -> tuple[Any, list[int | None]]:
    mapped = {
        index: jax.numpy.moveaxis(arguments[index], axis, 0)
        for index, axis in enumerate(axes)
        if axis is not None
    }

    def call_on(rows: dict[int, Any]) -> Any:
        return call_p.bind(*(rows.get(i, a) for i, a in enumerate(arguments)), **parameters)

    results = jax.lax.map(call_on, mapped)
    return results, [0] * len(results)


def _map(
    arguments: Sequence[Any], axes: Sequence[int | None], function: PureFunction
) -> tuple[Any, list[int | None]]:
    """jax.vmap, which maps each of the function's ops."""
    examples = [
        jax.typeof(given)
        if axis is None
        else mapped_aval(given.shape[axis], axis, jax.typeof(given))
        for given, axis in zip(arguments, axes, strict=True)
    ]
    types = _result_types(*examples, function=function)
    module = parse(function.text)
    if not can_interpret(module):
        return _map_in_loop(arguments, axes, function=function)

    def run(*given: Any) -> list[Any]:
        results = Interpreter(module).run(given)
        return [y.astype(each.dtype) for y, each in zip(results, types, strict=True)]

    return map_wide(run, examples, types, arguments, axes)


call_p.def_abstract_eval(_result_types)
call_p.def_impl(functools.partial(run_compiled, call_p))
mlir.register_lowering(call_p, _lower)
batching.primitive_batchers[call_p] = _map
# gradients.py gives the first derivative around the primitive, and so never asks for this.
ad.primitive_jvps[call_p] = refuse_second_derivative
