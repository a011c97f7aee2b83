"""Each case of op_cases.py against TensorFlow, with a signature for each family."""

import functools
import inspect

import pytest
import statelift
import tensorflow as tf
from harness import assert_same, command
from op_cases import CASES, INPUTS
from tf_models import save
from xla_bundle import Bundle

# The inputs are arguments, not constants, so that no case is folded away before it runs.
SPECS = {name: tf.TensorSpec(a.shape, a.dtype, name) for name, a in INPUTS.items()}
each_case = pytest.mark.parametrize(
    ("family", "case"), [(family, case) for family in CASES for case in CASES[family]]
)


def evaluate(family, inputs):
    outputs = {}
    for case, function in CASES[family].items():
        results = function(*(inputs[name] for name in inspect.signature(function).parameters))
        for index, result in enumerate(tf.nest.flatten(results)):
            outputs[f"{case}.{index}"] = result
    return outputs


def function_of(family):
    def function(inputs):
        return evaluate(family, inputs)

    function.__name__ = family
    return tf.function(function, input_signature=[SPECS], autograph=False)


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ops")
    path = save(folder / "model", tf.Module(), *map(function_of, CASES))

    @functools.cache
    def of_family(runner, family):
        if runner == "tensorflow":
            return evaluate(family, {name: tf.constant(a) for name, a in INPUTS.items()})
        if runner == "engine":
            return statelift.load(path).signatures[family](**INPUTS)
        command("compile", path, "-o", folder / family, "--signature", family)
        return Bundle(folder / family).call(family, INPUTS)

    def of_case(runner, family, case):
        found = {k: v for k, v in of_family(runner, family).items() if k.startswith(f"{case}.")}
        assert found
        return found

    return of_case


@each_case
def test_engine(outputs, family, case):
    assert_same(outputs("engine", family, case), outputs("tensorflow", family, case))


@each_case
def test_xla(outputs, family, case):
    assert_same(outputs("xla", family, case), outputs("tensorflow", family, case))
