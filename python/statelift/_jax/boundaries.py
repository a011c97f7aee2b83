"""Gives each TensorFlow op its derivative, at the boundaries of lib/Lowering/Boundaries.h.

An entry keeps a tangent out of the op's formula, unless the op's derivative says to follow that.
The exit then adds a term for each tangent that was kept out. An op with no entry in the table
gets a term that raises, so a new rule has no gradient until it is shown to have TensorFlow's.
"""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp

from statelift._jax.counterparts import to_python
from statelift._jax.derivatives import Derivative, Node, Way
from statelift._jax.linear import Values, refuse, with_tangents, without_tangent
from statelift._jax.wide import merge

_UNKNOWN = Derivative(())
_REMEDY = (
    "apply tf.stop_gradient to its inputs, or compute the gradient inside the model, with "
    "tf.GradientTape"
)
_REASONS = {
    "CustomGradient": "it has a gradient of its own, which statelift does not read; with "
    "to_jax(custom_gradients='ignore'), JAX differentiates its ops instead",
    "Padded": "it computes on the rows of a tf.unique, which an export pads; gather the rows "
    "back to their places first",
    "PreventGradient": "the model forbids a gradient here",
    "ReadAfterWrite": "it reads a variable that the call may have assigned, and TensorFlow's "
    "gradients do not follow assignments; use the value that was assigned",
}


def _refusal(name: str, node: str, position: int, source: Any) -> str:
    kind = "complex " if jnp.iscomplexobj(source) else ""
    reason = _REASONS.get(
        name, f"statelift has no derivative in its {kind}input {position}; {_REMEDY}"
    )
    return f"{node} ({name}): JAX cannot differentiate this, since {reason}"


def cross(derivatives: Mapping[str, Derivative], op: Any, operands: Values) -> Values:
    """Runs an entry or an exit."""
    facts = {name: to_python(op.attributes[name]) for name in op.attributes}
    derivative = derivatives.get(facts["op"], _UNKNOWN)
    if "input" in facts:
        is_followed = derivative.way(facts["input"], operands[0]) is Way.FORMULA
        return operands if is_followed else [without_tangent(operands[0])]

    results, inputs = operands[: len(op.results)], operands[len(op.results) :]
    ways = list(map(derivative.way, facts["inputs"], inputs))
    # The formula of an empty result may have a NaN slope, as the mean of an empty batch gives.
    results = [
        without_tangent(y) if y.size == 0 or (derivative.has_one_output and position > 0) else y
        for position, y in zip(facts["outputs"], results, strict=True)
    ]
    if all(way in (Way.FORMULA, Way.NONE) for way in ways):
        return results
    # The constants stay as they are, so that a derivative can read an axis.
    is_traced = [isinstance(x, jax.core.Tracer) for x in inputs]
    constants = [x for x in inputs if not isinstance(x, jax.core.Tracer)]

    def derive(results: Values, traced: Values, own: Values, of_traced: Values) -> Values:
        inputs = merge(is_traced, traced, constants)
        node = Node(
            dict(zip(facts["inputs"], inputs, strict=True)),
            dict(zip(facts["outputs"], results, strict=True)),
            facts["attributes"],
        )
        totals = list(own)
        tangents = merge(is_traced, of_traced, itertools.repeat(None))
        for position, x, way, tangent in zip(facts["inputs"], inputs, ways, tangents, strict=True):
            if tangent is None or way in (Way.FORMULA, Way.NONE):
                continue
            if isinstance(way, Way):
                message = _refusal(facts["op"], facts["node"], position, x)
                terms = dict.fromkeys(facts["outputs"], refuse(tangent.real.sum(), message))
            elif not isinstance(terms := way(node, tangent), dict):
                terms = {0: terms}
            for index, (output, y) in enumerate(zip(facts["outputs"], results, strict=True)):
                if output in terms:
                    term = jnp.broadcast_to(terms[output].astype(y.dtype), y.shape)
                    totals[index] = term if totals[index] is None else totals[index] + term
        return totals

    return with_tangents(results, list(itertools.compress(inputs, is_traced)), derive)
