"""Ops that TensorFlow runs only in a graph that claims to be old."""

import numpy as np
import pytest
import statelift
import tensorflow as tf
from harness import assert_same, normal
from raw_calls import Call, signature_of
from tensorflow.core.protobuf import saved_model_pb2

v1 = tf.compat.v1
IMAGE = normal(2, 3, 4, 5)
MEAN, VARIANCE, BETA, GAMMA = np.abs(normal(4, 5))
NORM = {"t": IMAGE, "m": MEAN, "v": VARIANCE, "gamma": GAMMA, "variance_epsilon": 0.01}
CALLS = [
    *(
        Call(f"BatchNormWithGlobalNormalization{suffix}", NORM).but(
            scale_after_normalization=is_scaled, **last
        )
        for suffix, last in {"": {"beta": BETA}, "Grad": {"backprop": IMAGE[::-1]}}.items()
        for is_scaled in (False, True)
    ),
    Call("RandomPoisson", {"shape": np.int32([4]), "rate": 20 * GAMMA, "seed": 3}),
]


@pytest.mark.parametrize("call", CALLS, ids=lambda call: call.op)
def test_matches_tensorflow(tmp_path, call):
    saved = saved_model_pb2.SavedModel(saved_model_schema_version=1)
    meta_graph = saved.meta_graphs.add()
    meta_graph.meta_info_def.tags.append("serve")
    with tf.Graph().as_default() as graph:
        old = v1.GraphDef()
        old.versions.producer = 8
        v1.import_graph_def(old)
        signature = meta_graph.signature_def["call"]
        signature.CopyFrom(signature_of(call))
    meta_graph.graph_def.CopyFrom(graph.as_graph_def())
    (tmp_path / "saved_model.pb").write_bytes(saved.SerializeToString())

    with v1.Session(graph=graph) as session:
        expected = session.run(
            {key: info.name for key, info in signature.outputs.items()},
            {signature.inputs[key].name: x for key, x in call.inputs().items()},
        )
    assert_same(statelift.load(tmp_path).signatures["call"](**call.inputs()), expected)
