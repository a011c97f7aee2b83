"""Writes the small SavedModels in this folder, for the tests that run without TensorFlow.

Run it from test/Helpers, as `python -m models.make [NAME]...`.
"""

import sys
from pathlib import Path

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


def service(folder):
    """The model for the tests of the server."""
    m = module_of(total=0, scale=2.0)
    words = Path("words.txt")
    words.write_text("zero\none\n")
    lines = tf.lookup.TextFileInitializer(str(words), tf.string, -2, tf.int64, -1)
    m.ids = tf.lookup.StaticHashTable(lines, -1)
    m.seen = tf.lookup.experimental.MutableHashTable(tf.string, tf.int32, 0)
    texts = tf.TensorSpec([None], tf.string)
    features = {"x": tf.io.FixedLenFeature([], tf.float32)}
    features["n"] = tf.io.FixedLenFeature([], tf.int64, 1)
    features["word"] = tf.io.FixedLenFeature([], tf.string, "")

    @signature(ROW)
    def serving_default(x):
        return {"y": x * m.scale}

    @signature(COUNT)
    def add(x):
        total = m.total.assign_add(x)
        tf.Assert(x >= 0, ["negative"])
        return {"total": total}

    @signature(tf.TensorSpec([], tf.int64))
    def spin(trips):
        m.total.assign_add(1)
        x = 0.0
        for _ in tf.range(trips):
            x = tf.sin(x + 1)
        return {"total": m.total.read_value(), "x": x}

    @signature(tf.TensorSpec([None, 2]), texts)
    def pairs(point, tag):
        return {"sum": tf.reduce_sum(point, 1), "tag_bytes": tag, "id": m.ids[tag]}

    @signature(texts)
    def remember(word):
        m.seen.insert(word, m.seen.lookup(word) + 1)
        return {"times": m.seen.lookup(word)}

    @signature(texts)
    def classify(inputs):
        parsed = tf.io.parse_example(inputs, features)
        x, word = parsed["x"], parsed["word"]
        return {"classes": tf.stack([word, word + "!"], 1), "scores": tf.stack([x, 1 - x], 1)}

    @signature(texts)
    def regress(inputs):
        parsed = tf.io.parse_example(inputs, features)
        return {"outputs": parsed["x"] * tf.cast(parsed["n"], tf.float32)}

    save(folder, m, serving_default, add, spin, pairs, remember, classify, regress)
    words.unlink()


if __name__ == "__main__":
    for make in ledger, counter, counts, echo, number, service:
        if make.__name__ in sys.argv or len(sys.argv) == 1:
            make(MODELS / make.__name__)
