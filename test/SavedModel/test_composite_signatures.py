"""Ragged and sparse inputs and outputs of signatures, which are passed as their parts."""

import numpy as np
import statelift
import tensorflow as tf
from harness import assert_same
from tf_models import ROW, save, signature

v1 = tf.compat.v1
X = np.float32([3, 0, 5])


def parts(name, tensor, *attributes):
    return {f"{name}.{attribute}": getattr(tensor, attribute) for attribute in attributes}


def test_composite_outputs(tmp_path):
    @signature(ROW)
    def run(x):
        rows = tf.RaggedTensor.from_row_starts(x, [0, 1])
        deep = tf.RaggedTensor.from_row_lengths(rows, [2, 0])
        return {"rows": rows, "deep": deep, "bag": tf.sparse.from_dense(x), "x": x}

    made = run(X)
    expected = {"x": X} | parts("rows", made["rows"], "values", "row_splits")
    expected |= parts("bag", made["bag"], "indices", "values", "dense_shape")
    expected |= parts("deep", made["deep"], "flat_values")
    for level, splits in enumerate(made["deep"].nested_row_splits):
        expected[f"deep.nested_row_splits.{level}"] = splits
    assert_same(statelift.load(save(tmp_path, tf.Module(), run)).signatures["run"](x=X), expected)


def test_composite_inputs_of_tensorflow_1(tmp_path):
    with tf.Graph().as_default(), v1.Session() as session:
        bag = v1.sparse_placeholder(tf.float32, [None, 3])
        rows = v1.ragged.placeholder(tf.float32, 1, [])
        total = tf.sparse.reduce_sum(bag, 1) + tf.reduce_sum(rows, 1)
        v1.saved_model.simple_save(
            session, str(tmp_path / "m"), {"bag": bag, "rows": rows}, {"total": total}
        )
    inputs = {"bag.indices": [[1, 2]], "bag.values": [4], "bag.dense_shape": [2, 3]}
    inputs |= {"rows.values": X, "rows.row_splits": [0, 1, 3]}
    run = statelift.load(tmp_path / "m").signatures["serving_default"]
    assert_same(run(**inputs), {"total": np.float32([3, 9])})
    assert run.inputs["bag.indices"].shape == (None, 2)
