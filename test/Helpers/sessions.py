"""Saving and editing graphs, and comparing their signatures with a session's."""

import contextlib
from pathlib import Path

import statelift
import tensorflow as tf
from harness import assert_same
from tensorflow.core.protobuf import saved_model_pb2

v1 = tf.compat.v1


@contextlib.contextmanager
def editing(folder):
    """Yields the model's MetaGraphDef, and writes it back afterwards."""
    file = Path(folder, "saved_model.pb")
    model = saved_model_pb2.SavedModel.FromString(file.read_bytes())
    yield model.meta_graphs[0]
    file.write_bytes(model.SerializeToString())


def in_session(folder, calls):
    with tf.Graph().as_default(), v1.Session() as session:
        signatures = v1.saved_model.load(session, ["serve"], str(folder)).signature_def
        return [
            session.run(
                {key: info.name for key, info in signatures[name].outputs.items()},
                {signatures[name].inputs[key].name: value for key, value in inputs.items()},
            )
            for name, inputs in calls
        ]


def assert_as_in_session(folder, *calls):
    model = statelift.load(folder)
    for (name, inputs), expected in zip(calls, in_session(folder, calls), strict=True):
        assert_same(model.signatures[name](**inputs), expected)
    return model


def save_graph(folder, define, saver=lambda: None):
    """`define` gives the inputs and the outputs of each signature."""
    config = v1.ConfigProto()
    # The graph may hold ops that no CPU runs.
    config.graph_options.place_pruned_graph = True
    with tf.Graph().as_default(), v1.Session(config=config) as session:
        info = v1.saved_model.build_tensor_info
        signatures = {
            name: v1.saved_model.build_signature_def(*tf.nest.map_structure(info, ends), name)
            for name, ends in define().items()
        }
        session.run(v1.global_variables_initializer())
        builder = v1.saved_model.Builder(str(folder))
        builder.add_meta_graph_and_variables(session, ["serve"], signatures, saver=saver())
        builder.save()
    return folder
