"""Signature.to_jax: checks and converts the state and the inputs, and calls the primitive."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from statelift._native import (
    OPEN_SIZE,
    BadInputError,
    PureFunction,
    Signature,
    TensorSpec,
    UnsupportedError,
)

try:
    import jax
    import jax.numpy as jnp

    from statelift._jax import narrowing
    from statelift._jax.checks import raise_p
    from statelift._jax.derivatives import derivatives_for
    from statelift._jax.gradients import differentiable_call
except ImportError as error:
    error.add_note("to_jax() needs JAX: pip install 'jax>=0.10.2,<0.13'")
    raise

_Arrays = dict[str, Any]
_Shapes = tuple[tuple[str, tuple[int, ...]], ...]
_DTypes = tuple[tuple[str, np.dtype[Any]], ...]
_MAX_SHAPES = 64
_ERROR = "_error"


class _Lowered(NamedTuple):
    function: PureFunction
    call: Callable[..., list[Any]]


def _is_traced(value: Any) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(value))


def _open_shape(value: Any) -> tuple[int, ...]:
    """Returns the shape, with an open size for each one that jax.export has left symbolic."""
    return tuple(OPEN_SIZE if jax.export.is_symbolic_dim(size) else size for size in value.shape)


def _keeps_kind(given: np.dtype[Any], wanted: np.dtype[Any]) -> bool:
    """Whether a cast can drop no fraction and no imaginary part, whatever the values."""
    kinds = [jnp.bool_, jnp.integer, jnp.floating, jnp.complexfloating]
    return any(
        jnp.issubdtype(given, low) and jnp.issubdtype(wanted, high)
        for index, low in enumerate(kinds)
        for high in kinds[index:]
    )


def _may_wrap(value: Any, spec: TensorSpec) -> bool:
    """Whether `value` has integers that might wrap in a cast to JAX's form of the spec's dtype."""
    held = jax.dtypes.canonicalize_dtype(spec.dtype)
    return value.dtype.kind in "iu" and held.kind in "iu" and not np.can_cast(value.dtype, held)


def _fit(value: Any, spec: TensorSpec, role: str) -> Any:
    """Checks `value` against the spec, and casts it to the dtype that the primitive takes."""
    if not isinstance(value, jax.Array):
        value = jnp.asarray(value) if _is_traced(value) else np.asarray(value)
    shape = tuple(None if size == OPEN_SIZE else size for size in _open_shape(value))
    if shape != spec.shape or not _keeps_kind(value.dtype, spec.dtype):
        raise BadInputError(
            f"the {role} '{spec.name}' must be {spec}, but it is {value.dtype}{list(value.shape)}"
        )
    dtype = jax.dtypes.canonicalize_dtype(spec.dtype)
    if value.dtype == dtype:
        return value
    if not _is_traced(value):
        narrowing.require_fit(value, spec, role)
    elif _may_wrap(value, spec):
        raise BadInputError(
            f"the {role} '{spec.name}' must be {spec}, but it is traced as {value.dtype}; give it "
            "the dtype that it has in model.variables"
        )
    return value.astype(dtype)


class _Function:
    """Lowers a signature for each set of shapes that it meets."""

    def __init__(self, signature: Signature, returns_error: bool, custom_gradients: str) -> None:
        self._signature, self._specs = signature, signature.inputs
        self._returns_error = returns_error
        self._derivatives = derivatives_for(custom_gradients)
        # The messages of all the lowerings so far, so that a code means one thing at every shape.
        self.errors: list[str] = []
        # The inputs that have been found to decide a shape.
        self._static: set[str] = set()
        self._has_warned = False
        self._lower = functools.lru_cache(_MAX_SHAPES)(self._lower_anew)
        if returns_error and _ERROR in signature.outputs:
            raise UnsupportedError(
                f"'{signature.name}' has an output named '{_ERROR}' already; rename it"
            )
        # This refuses host ops before the first call.
        signature._lower_for_jax({}, {}, {}, True, False)

    def _code_of(self, message: str) -> int:
        if message not in self.errors:
            self.errors.append(message)
        return self.errors.index(message) + 1

    def _lower_anew(
        self, shapes: _Shapes, constants: tuple[tuple[str, bytes], ...], dtypes: _DTypes, x64: bool
    ) -> _Lowered | str:
        sizes = dict(shapes)
        values = {
            name: np.frombuffer(data, self._specs[name].dtype).reshape(sizes[name])
            for name, data in constants
        }
        lower = functools.partial(self._signature._lower_for_jax, sizes, values, dict(dtypes), x64)
        function = lower(False)
        if isinstance(function, str):
            return function
        if not x64:
            narrowing.require_model_fits(self._signature._model, function)
            if not self._has_warned and (rounding := narrowing.describe_rounding(function)):
                self._has_warned = True
                warnings.warn(rounding, stacklevel=5)
        errors = function.errors if self._returns_error else []
        codes = np.array([0, *map(self._code_of, errors)], np.int32)

        def lower_with_boundaries() -> PureFunction:
            if isinstance(form := lower(True), str):
                raise UnsupportedError(
                    f"JAX cannot differentiate '{self._signature.name}', since its derivative "
                    f"needs the input '{form}' as a constant; make it one of the model"
                )
            return form

        call = differentiable_call(function, lower_with_boundaries, self._derivatives)

        def statelift_call(*arguments: Any) -> list[Any]:
            results = list(call(*arguments))
            if self._returns_error:
                results.append(jnp.asarray(codes)[results.pop() if errors else 0])
            return results

        return _Lowered(function, jax.jit(statelift_call, inline=True))

    def _accept(self, name: str, value: Any) -> Any:
        """Leaves a JAX array on its devices, and converts any other input as a plain call does."""
        spec = self._specs.get(name)
        if spec and _is_traced(value):
            return jnp.asarray(value)
        if spec and isinstance(value, jax.Array) and _keeps_kind(value.dtype, spec.dtype):
            return value
        return self._signature._accept(name, value)

    def _constant(self, name: str, value: Any) -> bytes:
        if _is_traced(value):
            raise BadInputError(
                f"the input '{name}' of '{self._signature.name}' decides a shape, so it cannot be "
                f"traced; pass static_argnames='{name}' to jax.jit, or bind it with "
                "functools.partial"
            )
        return self._signature._accept(name, value).tobytes()

    def _lower_for(self, inputs: _Arrays) -> _Lowered:
        shapes = tuple((name, _open_shape(value)) for name, value in inputs.items())
        # The lowered function checks at run time that these inputs fit the model's dtypes.
        dtypes = tuple(
            (name, value.dtype)
            for name, value in inputs.items()
            if _is_traced(value) and _may_wrap(value, self._specs[name])
        )
        while True:
            constants = tuple((n, self._constant(n, inputs[n])) for n in sorted(self._static))
            lowered = self._lower(shapes, constants, dtypes, jax.config.jax_enable_x64)
            if not isinstance(lowered, str):
                return lowered
            self._static.add(lowered)

    def call(self, state: Mapping[str, Any], given: _Arrays) -> tuple[_Arrays, _Arrays]:
        if not isinstance(state, Mapping):
            raise BadInputError(
                f"the state must be like dict(model.variables), not {type(state).__name__}"
            )
        every = dict.fromkeys(self._specs) | given
        inputs = {name: self._accept(name, value) for name, value in every.items()}
        function, call = self._lower_for(inputs)
        if missing := [repr(v.name) for v in function.variables if v.name not in state]:
            raise BadInputError(
                f"the state lacks {', '.join(missing)}; start from dict(model.variables)"
            )
        results = call(
            *(_fit(state[spec.name], spec, "variable") for spec in function.variables),
            *(_fit(inputs[spec.name], spec, "input") for spec in function.inputs),
        )
        names = list(self._signature.outputs)
        if self._returns_error:
            names.append(_ERROR)
        elif function.errors:
            results = raise_p.bind(results[-1], *results[:-1], errors=tuple(function.errors))
        updates = {spec.name: new for spec, new in zip(function.updates, results, strict=False)}
        return {**state, **updates}, dict(zip(names, results[len(updates) :], strict=True))


def to_jax(
    signature: Signature, checks: str, custom_gradients: str
) -> Callable[..., tuple[_Arrays, _Arrays]]:
    if checks not in ("raise", "return"):
        raise BadInputError(f"checks must be 'raise' or 'return', not {checks!r}")
    if custom_gradients not in ("refuse", "ignore"):
        raise BadInputError(
            f"custom_gradients must be 'refuse' or 'ignore', not {custom_gradients!r}"
        )
    function = _Function(signature, checks == "return", custom_gradients)

    # JAX's donate_argnames needs a state that can be passed by name.
    def by_name(state: Mapping[str, Any], **inputs: Any) -> tuple[_Arrays, _Arrays]:
        return function.call(state, inputs)

    def by_position(variables: Mapping[str, Any], /, **inputs: Any) -> tuple[_Arrays, _Arrays]:
        return function.call(variables, inputs)

    pure = by_position if "state" in signature.inputs else by_name
    # JAX names its module after the function.
    pure.__name__ = pure.__qualname__ = signature.name if signature.name.isidentifier() else "pure"
    pure.__doc__ = f"(state, **inputs) -> (state, outputs), for {signature!r}"
    vars(pure)["errors"] = function.errors
    return pure
