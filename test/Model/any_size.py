"""Saves many small functions as one model, whose inputs may have any size."""

import inspect

import numpy as np
import pytest
import statelift
import tensorflow as tf
from harness import assert_same, save


def components(value):
    """The tensors of a result, which may be sparse, ragged or nested."""
    flat = tf.nest.flatten(value, expand_composites=True)
    return {str(index): tensor for index, tensor in enumerate(flat)}


class Cases:
    """A signature for each case. A case's parameters name its inputs in `examples`."""

    def __init__(self, folder, cases, examples, module=None):
        self.examples = examples
        self.functions = {name: self.trace(name, case) for name, case in cases.items()}
        path = save(folder, module or tf.Module(), *self.functions.values())
        self.model = statelift.load(path)

    def trace(self, name, case):
        def function(inputs):
            return components(case(**inputs))

        function.__name__ = name
        arrays = {key: self.examples[key] for key in inspect.signature(case).parameters}
        specs = {
            k: tf.TensorSpec([None] * a.ndim, tf.as_dtype(a.dtype), k) for k, a in arrays.items()
        }
        return tf.function(function, input_signature=[specs], autograph=False)

    def inputs(self, name, changes):
        keys = self.functions[name].input_signature[0]
        examples = {key: self.examples[key] for key in keys}
        return {key: np.asarray(changes.get(key, a), a.dtype) for key, a in examples.items()}

    def check(self, name, changes):
        inputs = self.inputs(name, changes)
        expected = {
            key: np.asarray(x.numpy(), x.dtype.as_numpy_dtype)
            for key, x in self.functions[name](inputs).items()
        }
        actual = self.model.signatures[name](**inputs)
        for key in [key for key, x in expected.items() if x.dtype == object]:
            got, wanted = actual.pop(key), expected.pop(key)
            assert (got.shape, got.tolist()) == (wanted.shape, wanted.tolist())
        assert_same(actual, expected)

    def check_refused(self, name, changes, message):
        with pytest.raises(statelift.Error, match=message):
            self.model.signatures[name](**self.inputs(name, changes))
