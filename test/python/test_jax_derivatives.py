"""Each op's gradient under JAX is tf.GradientTape's, or is refused by the name of its node."""

import inspect
import re
from pathlib import Path

import gradient_cases
import jax
import jax.numpy as jnp
import numpy as np
import op_cases
import pytest
import statelift
import tensorflow as tf
from gradient_cases import INPUTS
from harness import TOLERANCES, assert_same, normal
from statelift._jax.derivatives import DERIVATIVES

jax.config.update("jax_enable_x64", True)
# The cases of the rules may be refused, but those of the derivatives may not.
OF_RULES = {f"rules_{name}": dict(cases) for name, cases in op_cases.CASES.items()}
# TensorFlow's kernel for this gradient needs a GPU.
del OF_RULES["rules_convolutions"]["dilated"]
FAMILIES = gradient_cases.CASES | OF_RULES


def inputs_of(family):
    """Each case has inputs of its own, so that no NaN of one hides a mistake of another."""
    return {
        f"{name.lower()}__{key}": INPUTS[key]
        for name, function in FAMILIES[family].items()
        for key in inspect.signature(function).parameters
    }


def floats_of(family, name, inputs):
    """Runs one case, and returns its floating results, with complex ones as their parts."""
    function, scope = FAMILIES[family][name], name.lower()
    results = function(*(inputs[f"{scope}__{k}"] for k in inspect.signature(function).parameters))
    parts = [
        tf.stack([tf.math.real(y), tf.math.imag(y)]) if y.dtype.is_complex else y
        for y in tf.nest.flatten(results, expand_composites=True)
    ]
    return {f"{scope}__{i}": y for i, y in enumerate(parts) if y.dtype.is_floating}


def trace(family):
    def run(inputs):
        results = [floats_of(family, name, inputs) for name in FAMILIES[family]]
        return {key: y for each in results for key, y in each.items()}

    specs = {key: tf.TensorSpec(x.shape, x.dtype, key) for key, x in inputs_of(family).items()}
    return tf.function(run, autograph=False).get_concrete_function(specs)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("derivatives")
    tf.saved_model.save(tf.Module(), str(folder), {family: trace(family) for family in FAMILIES})
    return statelift.load(folder)


def weights_of(outputs):
    """Two sets of weights for the outputs. The second has zeros, which meet poles."""
    dense = {key: normal(*y.shape, seed=2, dtype=y.dtype) for key, y in outputs.items()}
    return dense, {key: w * (normal(*w.shape, seed=3) > 0) for key, w in dense.items()}


def gradient_of(function, names):
    def loss(floats, others, weights):
        outputs = function({}, **(others | floats))[1]
        kept = (key for key in weights if key.split("__")[0] in map(str.lower, names))
        return sum((jnp.sum(weights[key] * outputs[key]) for key in kept), 0.0)

    return jax.jit(jax.grad(loss))


def is_refused(gradient, *arguments):
    try:
        gradient.trace(*arguments)
    except statelift.UnsupportedError as error:
        return re.match(r"node '.*JAX cannot", str(error)) or pytest.fail(str(error))
    return False


def assert_matches_tape(family, name, inputs, weights, actual):
    own = {k: tf.constant(x) for k, x in inputs.items() if k.startswith(f"{name.lower()}__")}
    floats = {key: x for key, x in own.items() if x.dtype.is_floating}
    with tf.GradientTape() as tape:
        tape.watch(floats)
        outputs = floats_of(family, name, own)
    if not outputs or not floats:
        return
    seeds = [tf.constant(weights[key]) for key in outputs]
    try:
        expected = tape.gradient([*outputs.values()], floats, seeds, unconnected_gradients="zero")
    except LookupError:
        # TensorFlow has no gradient through a quantized tensor, which is a step function.
        expected = {key: tf.zeros_like(x) for key, x in floats.items()}
    tolerance = max(2e-4, *(TOLERANCES.get(y.dtype.name, 0) for y in outputs.values()))
    for key, wanted in expected.items():
        wanted = tf.convert_to_tensor(wanted).numpy()
        np.testing.assert_allclose(actual[key], wanted, tolerance, tolerance / 4, err_msg=key)


@pytest.mark.parametrize("family", FAMILIES)
def test_gradients_are_tensorflows(model, family):
    inputs, names = inputs_of(family), list(FAMILIES[family])
    if not model.signatures[family].outputs:
        pytest.skip("no case has a floating result")
    function = model.signatures[family].to_jax(checks="return")
    floats = {key: x for key, x in inputs.items() if x.dtype.kind == "f"}
    outputs = jax.eval_shape(lambda: function({}, **inputs)[1])
    weights = weights_of({key: y for key, y in outputs.items() if key != "_error"})
    arguments = floats, inputs, weights[0]
    if family in OF_RULES:
        names = [
            name for name in names if not is_refused(gradient_of(function, [name]), *arguments)
        ]

    gradient, failures = gradient_of(function, names), []
    for each in weights:
        actual = gradient(floats, inputs, each)
        for name in names:
            try:
                assert_matches_tape(family, name, inputs, each, actual)
            except AssertionError as error:
                failures.append(str(error))
    assert not failures, "\n".join(failures)


@pytest.mark.parametrize(
    "family", ["control_flow", "rules_gather_scatter", "rules_random", "rules_sorting"]
)
def test_a_mapped_call_gives_what_each_call_does(model, family):
    assert_maps(model, family)


def assert_maps(model, family):
    signature, first = model.signatures[family], inputs_of(family)
    second = {key: x / 2 if x.dtype.kind == "f" else x for key, x in first.items()}
    function = signature.to_jax(checks="return")
    both = {key: np.stack([x, second[key]]) for key, x in first.items()}
    mapped = jax.jit(jax.vmap(lambda inputs: function({}, **inputs)[1]))(both)
    assert not mapped.pop("_error").any()
    for row, inputs in enumerate([first, second]):
        assert_same({key: y[row] for key, y in mapped.items()}, signature(**inputs))


def test_the_manual_lists_every_derivative():
    page = (Path(__file__).parents[2] / "docs/jax.md").read_text()
    listed = page.split("### Ops with a derivative")[1].split("#")[0]
    assert re.findall(r"\w+", listed) == sorted(DERIVATIVES)


def test_every_derivative_has_a_case(model):
    # test_jax_transforms.py has the ops on variables.
    tested = {"AssignAddVariableOp", "AssignSubVariableOp", "ResourceGather", "ResourceGatherNd"}
    for family in FAMILIES:
        form = model.signatures[family]._lower_for_jax({}, {}, {}, True, True)
        tested.update(re.findall(r'\bop = "(\w+)"', form.text))
    assert DERIVATIVES.keys() - tested <= {"OnesLike", "ZerosLike"}
