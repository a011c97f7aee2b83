"""Tables of small functions, which are saved as one model and compared with TensorFlow."""

import inspect
from dataclasses import dataclass

import numpy as np
import pytest
import statelift
import tensorflow as tf
from harness import assert_same


def trace(function, calls):
    """Traces with open sizes. An input whose rank differs among the calls gets an open rank."""

    def flat(inputs):
        results = function(*(inputs[key] for key in calls[0]))
        tensors = tf.nest.flatten(results, expand_composites=True)
        return {f"y{i}": tensor for i, tensor in enumerate(tensors)}

    specs = {}
    for key, first in calls[0].items():
        ranks = {call[key].ndim for call in calls}
        shape = [None] * ranks.pop() if len(ranks) == 1 else None
        specs[key] = tf.TensorSpec(shape, tf.as_dtype(first.dtype), key)
    return tf.function(flat, autograph=False).get_concrete_function(specs)


def array_of(tensor):
    return np.array(tensor.numpy(), tensor.dtype.as_numpy_dtype)


class Table:
    """A saved model with a signature for each traced function."""

    def __init__(self, folder, traced, root=None):
        self.traced = traced
        tf.saved_model.save(root or tf.Module(), str(folder), signatures=traced)
        self.model = statelift.load(folder)

    def expected(self, name, inputs):
        tensors = {key: tf.constant(x, tf.as_dtype(x.dtype)) for key, x in inputs.items()}
        return {key: array_of(tensor) for key, tensor in self.traced[name](tensors).items()}

    def compare(self, name, inputs, exactly):
        actual, expected = self.model.signatures[name](**inputs), self.expected(name, inputs)
        assert actual.keys() == expected.keys()
        for key, wanted in expected.items():
            if exactly or wanted.dtype == object:
                label = f"{key} of {inputs}"
                np.testing.assert_array_equal(actual[key], wanted, label, strict=True)
            else:
                assert_same({key: actual[key]}, {key: wanted})

    def assert_refused(self, name, inputs, message):
        with pytest.raises(statelift.Error, match=message):
            self.model.signatures[name](**inputs)


@dataclass
class Refused:
    """A call that TensorFlow refuses, and words that our own error must contain."""

    message: str
    call: object


def inputs_of(call):
    call = call.call if isinstance(call, Refused) else call
    values = call if isinstance(call, tuple) else (call,)
    return {f"x{i}": array_of(tf.constant(value)) for i, value in enumerate(values)}


class CaseTable(Table):
    """Each case is a function and then its calls, whose results must equal TensorFlow's exactly.

    A call is one argument, or a tuple of them.
    """

    def __init__(self, folder, cases):
        self.cases = cases
        traced = {name: trace(f, [*map(inputs_of, calls)]) for name, (f, *calls) in cases.items()}
        super().__init__(folder, traced)

    def check(self, name):
        for call in self.cases[name][1:]:
            inputs = inputs_of(call)
            if isinstance(call, Refused):
                with pytest.raises(tf.errors.OpError):
                    self.expected(name, inputs)
                self.assert_refused(name, inputs, call.message)
            else:
                self.compare(name, inputs, exactly=True)


class ExampleTable(Table):
    """Each case is a function, whose parameters name its inputs among the `examples`."""

    def __init__(self, folder, cases, examples):
        self.examples = {
            name: {key: examples[key] for key in inspect.signature(f).parameters}
            for name, f in cases.items()
        }
        traced = {name: trace(f, [self.examples[name]]) for name, f in cases.items()}
        super().__init__(folder, traced)

    def inputs(self, name, changes):
        examples = self.examples[name].items()
        return {key: np.asarray(changes.get(key, x), x.dtype) for key, x in examples}

    def check(self, name, changes):
        self.compare(name, self.inputs(name, changes), exactly=False)

    def check_refused(self, name, changes, message):
        self.assert_refused(name, self.inputs(name, changes), message)
