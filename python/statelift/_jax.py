"""Signature.to_jax: from a state and inputs, as users give them, to a call of the primitive."""

from __future__ import annotations

import contextlib
import functools
import warnings
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from statelift._native import Error, PureFunction, Signature, TensorSpec

try:
    import jax
    import jax.numpy as jnp

    from statelift import _jax_narrowing as narrowing
    from statelift._jax_primitive import call_p
except ImportError as error:
    error.add_note("to_jax() needs JAX: pip install 'jax>=0.10.2'")
    raise

_Arrays = dict[str, Any]
_Shapes = tuple[tuple[str, tuple[int, ...]], ...]
_MAX_SHAPES = 64


class _Lowered(NamedTuple):
    function: PureFunction
    call: Callable[..., list[Any]]


def _is_traced(value: Any) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(value))


def _keeps_kind(given: np.dtype[Any], wanted: np.dtype[Any]) -> bool:
    """Whether a cast can drop no fraction and no imaginary part, whatever the values."""
    kinds = [jnp.bool_, jnp.integer, jnp.floating, jnp.complexfloating]
    return any(
        jnp.issubdtype(given, low) and jnp.issubdtype(wanted, high)
        for index, low in enumerate(kinds)
        for high in kinds[index:]
    )


def _fit(value: Any, spec: TensorSpec, role: str) -> Any:
    """`value` as an argument of the primitive."""
    if not isinstance(value, jax.Array):
        value = jnp.asarray(value) if _is_traced(value) else np.asarray(value)
    if value.shape != spec.shape or not _keeps_kind(value.dtype, spec.dtype):
        raise Error(
            f"the {role} '{spec.name}' must be {spec}, but it is {value.dtype}{list(value.shape)}"
        )
    dtype = jax.dtypes.canonicalize_dtype(spec.dtype)
    if value.dtype == dtype:
        return value
    if not _is_traced(value):
        narrowing.require_fit(value, spec, role)
    return value.astype(dtype)


class _Function:
    """Lowers a signature for each set of shapes that it meets."""

    def __init__(self, signature: Signature) -> None:
        self._signature, self._specs = signature, signature.inputs
        # The inputs that have been found to decide a shape.
        self._static: set[str] = set()
        self._warned: set[str] = set()
        self._lower = functools.lru_cache(_MAX_SHAPES)(self._lower_anew)
        self._rehearse()

    def _rehearse(self) -> None:
        """Refuses host ops, and warns of checks, before the first call."""
        found = self._signature._to_stablehlo({}, {})
        if isinstance(found, str):
            made_up = {
                name: [1 if size is None else size for size in spec.shape or ()]
                for name, spec in self._specs.items()
            }
            with contextlib.suppress(Error):
                found = self._signature._to_stablehlo(made_up, {})
        if isinstance(found, PureFunction):
            self._warn("checks", found.warning, stacklevel=5)

    def _warn(self, topic: str, message: str, stacklevel: int) -> None:
        if message and topic not in self._warned:
            self._warned.add(topic)
            warnings.warn(message, stacklevel=stacklevel)

    def _lower_anew(
        self, shapes: _Shapes, constants: tuple[tuple[str, bytes], ...], x64: bool
    ) -> _Lowered | str:
        sizes = dict(shapes)
        values = {
            name: np.frombuffer(data, self._specs[name].dtype).reshape(sizes[name])
            for name, data in constants
        }
        function = self._signature._to_stablehlo(sizes, values)
        if isinstance(function, str):
            return function
        self._warn("checks", function.warning, stacklevel=6)
        watched: tuple[int, ...] = ()
        if not x64:
            narrowing.require_model_fits(self._signature._model, function)
            self._warn("rounding", narrowing.describe_rounding(function), stacklevel=6)
            watched = narrowing.results_that_may_overflow(function)
        specs = function.updates + function.outputs

        def statelift_call(*arguments: Any) -> list[Any]:
            results = call_p.bind(*arguments, function=function, watched=watched)
            narrowing.raise_on_overflow([specs[i] for i in watched], results[len(specs) :])
            return list(results[: len(specs)])

        return _Lowered(function, jax.jit(statelift_call, inline=True))

    def _accept(self, name: str, value: Any) -> Any:
        """An array of JAX's stays on its devices. The rest go the way of any call's inputs."""
        spec = self._specs.get(name)
        if spec and _is_traced(value):
            return jnp.asarray(value)
        if spec and isinstance(value, jax.Array) and _keeps_kind(value.dtype, spec.dtype):
            return value
        return self._signature._accept(name, value)

    def _constant(self, name: str, value: Any) -> bytes:
        if _is_traced(value):
            raise Error(
                f"the input '{name}' of '{self._signature.name}' decides a shape, so it cannot be "
                f"traced; pass static_argnames='{name}' to jax.jit, or bind it with "
                "functools.partial"
            )
        return self._signature._accept(name, value).tobytes()

    def _lower_for(self, inputs: _Arrays) -> _Lowered:
        shapes = tuple((name, value.shape) for name, value in inputs.items())
        for name, shape in shapes:
            if any(map(jax.export.is_symbolic_dim, shape)):
                raise Error(f"the input '{name}' has the symbolic shape {shape}; give its sizes")
        while True:
            constants = tuple((n, self._constant(n, inputs[n])) for n in sorted(self._static))
            lowered = self._lower(shapes, constants, jax.config.jax_enable_x64)
            if not isinstance(lowered, str):
                return lowered
            self._static.add(lowered)

    def call(self, state: Mapping[str, Any], given: _Arrays) -> tuple[_Arrays, _Arrays]:
        if not isinstance(state, Mapping):
            raise Error(f"the state must be like dict(model.variables), not {type(state).__name__}")
        every = dict.fromkeys(self._specs) | given
        inputs = {name: self._accept(name, value) for name, value in every.items()}
        function, call = self._lower_for(inputs)
        if missing := [repr(v.name) for v in function.variables if v.name not in state]:
            raise Error(f"the state lacks {', '.join(missing)}; start from dict(model.variables)")
        results = iter(
            call(
                *(_fit(state[spec.name], spec, "variable") for spec in function.variables),
                *(_fit(inputs[spec.name], spec, "input") for spec in function.inputs),
            )
        )
        updates = {spec.name: next(results) for spec in function.updates}
        return {**state, **updates}, {spec.name: next(results) for spec in function.outputs}


def to_jax(signature: Signature) -> Callable[..., tuple[_Arrays, _Arrays]]:
    function = _Function(signature)

    # JAX's donate_argnames needs a state that can be passed by name.
    def by_name(state: Mapping[str, Any], **inputs: Any) -> tuple[_Arrays, _Arrays]:
        return function.call(state, inputs)

    def by_position(variables: Mapping[str, Any], /, **inputs: Any) -> tuple[_Arrays, _Arrays]:
        return function.call(variables, inputs)

    pure = by_position if "state" in signature.inputs else by_name
    # JAX names its module after the function.
    pure.__name__ = pure.__qualname__ = signature.name if signature.name.isidentifier() else "pure"
    pure.__doc__ = f"(state, **inputs) -> (state, outputs), for {signature!r}"
    return pure
