"""A refusal names what the model's author wrote."""

import pytest
import statelift
import tensorflow as tf
from crafted import node, refusal, write
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel
from tf_models import SCALAR, save, signature


class Tokenizer(tf.saved_model.experimental.TrackableResource):
    def _create_resource(self):
        return tf.raw_ops.MutexV2(name="tokenizer")

    def _initialize(self):
        return tf.constant(0)


def test_a_dtype_is_named(tmp_path):
    cast = node("y", "Cast", "x", SrcT=tf.float32, DstT=tf.dtypes.experimental.float8_e5m2)
    assert "the dtype float8_e5m2 is not supported" in refusal(write(tmp_path, [cast]))


def test_the_custom_op_behind_a_resource_is_named(tmp_path):
    module = tf.Module()
    module.tokenizer = Tokenizer()
    handle = module.tokenizer.resource_handle

    @signature(SCALAR)
    def run(x):
        return {"y": x + tf.raw_ops.ReadVariableOp(resource=handle, dtype=tf.float32)}

    file = save(tmp_path, module, run) / "saved_model.pb"
    saved = SavedModel.FromString(file.read_bytes())
    for function in saved.meta_graphs[0].graph_def.library.function:
        for each in function.node_def:
            each.op = each.op.replace("MutexV2", "SentencepieceOp")
    file.write_bytes(saved.SerializeToString())
    message = "SentencepieceOp: node 'tokenizer' in .*; it is a custom op"
    with pytest.raises(statelift.UnsupportedError, match=message) as caught:
        statelift.load(tmp_path).signatures["run"](x=1)
    assert "Placeholder" not in str(caught.value)
