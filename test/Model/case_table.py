"""Tables of functions and calls, for ops whose results must equal TensorFlow's exactly."""

from dataclasses import dataclass

import numpy as np
import pytest
import statelift
import tensorflow as tf


@dataclass
class Refused:
    """A call that TensorFlow refuses, and words from the error with which we must."""

    message: str
    call: object


def arguments_of(call):
    call = call.call if isinstance(call, Refused) else call
    values = call if isinstance(call, tuple) else (call,)
    return {f"x{i}": tf.constant(value) for i, value in enumerate(values)}


def trace(function, calls):
    def flat(inputs):
        results = tf.nest.flatten(function(*inputs.values()), expand_composites=True)
        return {f"y{i}": result for i, result in enumerate(results)}

    specs = {}
    for name, first in arguments_of(calls[0]).items():
        ranks = {arguments_of(call)[name].shape.rank for call in calls}
        shape = [None] * ranks.pop() if len(ranks) == 1 else None
        specs[name] = tf.TensorSpec(shape, first.dtype, name)
    return tf.function(flat, autograph=False).get_concrete_function(specs)


class CaseTable:
    """Each case is a function and then its calls. A call is one argument, or a tuple of them."""

    def __init__(self, folder, cases):
        self.cases = cases
        self.path = folder
        self.traced = {name: trace(f, calls) for name, (f, *calls) in cases.items()}
        tf.saved_model.save(tf.Module(), str(folder), signatures=self.traced)
        self.model = statelift.load(folder)

    def check(self, name):
        for call in self.cases[name][1:]:
            tensors = arguments_of(call)
            arrays = {key: tensor.numpy() for key, tensor in tensors.items()}
            if isinstance(call, Refused):
                with pytest.raises(tf.errors.OpError):
                    self.traced[name](tensors)
                with pytest.raises(statelift.Error, match=call.message):
                    self.model.signatures[name](**arrays)
                continue
            actual = self.model.signatures[name](**arrays)
            expected = self.traced[name](tensors)
            assert actual.keys() == expected.keys()
            for key, tensor in expected.items():
                wanted = np.array(tensor.numpy(), tensor.dtype.as_numpy_dtype)
                np.testing.assert_array_equal(actual[key], wanted, f"{key} of {call}", strict=True)
