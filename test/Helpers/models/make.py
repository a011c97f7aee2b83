"""Writes the small SavedModels in this folder, for the tests that run without TensorFlow.

Run it from test/Helpers, as `python -m models.make [NAME]...`.
"""

import sys

import numpy as np
import tensorflow as tf
from google.protobuf import text_format
from harness import MODELS
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel
from tf_models import COUNT, ROW, module_of, save, signature


def ledger(folder):
    """The model for most tests of the interfaces."""
    m = module_of(total=[1.0, 2.0, 3.0], calls=0, scale=2.0, unused=[7, 8])

    @signature(tf.TensorSpec([3]))
    def add(x):
        m.calls.assign_add(1)
        return {"sum": tf.reduce_sum(m.total.assign_add(m.scale * x))}

    @signature()
    def reset():
        m.total.assign(tf.zeros(3))
        return {"calls": m.calls.read_value()}

    @signature(ROW, COUNT)
    def repeat(row, times):
        return {"y": tf.tile(row * m.scale, [times])}

    save(folder, m, add, reset, repeat)


def counter(folder):
    """Counts its calls. One signature fails a check, and one has an output that .npz rejects."""
    m = module_of(calls=0, ballast=np.zeros(2000, np.float32))

    @signature()
    def serving_default():
        return {"calls": m.calls.assign_add(1)}

    @signature()
    def fails_at_three():
        tf.Assert(m.calls.assign_add(1) < 3, ["enough"])
        return {"calls": m.calls.read_value()}

    @signature()
    def unwritable():
        m.calls.assign_add(1)
        return {"text": tf.constant(b"numpy drops this: \0")}

    save(folder, m, serving_default, fails_at_three, unwritable)


def counts(folder):
    """Increments a vector of open length, which a test can make as large as it needs."""
    m = tf.Module()
    m.counts = tf.Variable([0.0], shape=[None])

    @signature()
    def count():
        return {"counts": m.counts.assign(m.counts + 1)}

    save(folder, m, count)


def echo(folder):
    """Each signature returns its input. There is one for each of five dtypes and two shapes."""

    def identity(name, *specs):
        def function(x, unused=None):
            return {"y": tf.identity(x)}

        function.__name__ = name
        return signature(*specs)(function)

    dtypes = ["float32", "int64", "bool", "string", "complex64"]
    functions = [identity(dtype, tf.TensorSpec(None, dtype)) for dtype in dtypes]
    functions += [identity("three", tf.TensorSpec([3])), identity("two", *[tf.TensorSpec([])] * 2)]
    save(folder, tf.Module(), *functions)


def number(folder):
    """Returns its variable, which is 10. The graph is also written as text, beside the folder."""
    m = module_of(number=10)

    @signature()
    def which():
        return {"number": m.number.read_value()}

    graphs = SavedModel.FromString((save(folder, m, which) / "saved_model.pb").read_bytes())
    folder.with_suffix(".pbtxt").write_text(text_format.MessageToString(graphs, as_one_line=True))


if __name__ == "__main__":
    for make in ledger, counter, counts, echo, number:
        if make.__name__ in sys.argv or len(sys.argv) == 1:
            make(MODELS / make.__name__)
