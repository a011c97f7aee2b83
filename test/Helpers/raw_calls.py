"""Calls of single raw ops, on TensorFlow's kernels and on a model that leaves every shape open."""

import inspect
from dataclasses import dataclass

import numpy as np
import statelift
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2

v1 = tf.compat.v1
ANONYMOUS = "cd2c89b7-88b7-44c8-ad83-06c2a9158347"


def is_input(value):
    """Inputs are numpy's values, bytes, or lists of them. All else is an attribute."""
    if isinstance(value, list):
        return bool(value) and is_input(value[0])
    return isinstance(value, np.ndarray | np.generic | bytes)


def as_array(value):
    return np.array(value, object if isinstance(value, bytes) else None)


@dataclass
class Call:
    """The first argument of a Resource or Assign op is the value that its variable starts with.

    An argument that is a function is given the others, and makes a tensor from them.
    """

    op: str
    arguments: dict

    def but(self, **changes):
        return Call(self.op, self.arguments | changes)

    def inputs(self):
        values = tf.nest.flatten([v for _, v in sorted(self.arguments.items()) if is_input(v)])
        return {f"x{i}": as_array(value) for i, value in enumerate(values)}

    def signature(self):
        """Returns a key that is equal for calls which can share one graph."""
        attributes = sorted((k, v) for k, v in self.arguments.items() if not is_input(v))
        dtypes = [x.dtype for x in self.inputs().values()]
        return repr((self.op, attributes, dtypes, np.shape(self.arguments.get("block_shape"))))

    def apply(self, tensors):
        given = {k: v for k, v in sorted(self.arguments.items()) if is_input(v)}
        arguments = self.arguments | tf.nest.pack_sequence_as(given, list(tensors))
        if "block_shape" in arguments:
            # TensorFlow cannot build the graph unless block_shape has a known length.
            arguments["block_shape"].set_shape(self.arguments["block_shape"].shape)
        arguments |= {k: f(arguments) for k, f in arguments.items() if inspect.isfunction(f)}
        op = getattr(tf.raw_ops, self.op)
        has_variable = self.op.startswith(("Resource", "Assign"))
        results = on_variable(op, arguments) if has_variable else op(**arguments)
        if self.op == "Assert":
            with tf.control_dependencies([results]):
                results = tf.constant(0)
        return {f"y{i}": tensor for i, tensor in enumerate(tf.nest.flatten(results))}

    def on_tensorflow(self):
        tensors = [tf.constant(x, tf.as_dtype(x.dtype)) for x in self.inputs().values()]
        results = self.apply(tensors).items()
        return {key: np.array(y.numpy(), y.dtype.as_numpy_dtype) for key, y in results}


def on_variable(op, arguments):
    key, start = next(iter(arguments.items()))
    handle = tf.raw_ops.VarHandleOp(dtype=start.dtype, shape=None, shared_name=ANONYMOUS)
    with tf.control_dependencies([tf.raw_ops.AssignVariableOp(resource=handle, value=start)]):
        result = op(**arguments | {key: handle})
    if isinstance(result, tf.Tensor):
        return result
    with tf.control_dependencies([result]):
        return tf.raw_ops.ReadVariableOp(resource=handle, dtype=start.dtype)


class CallModel:
    """A SavedModel with a signature for each call, or for several that differ only in inputs."""

    def __init__(self, folder, calls):
        self.folder = folder
        self.names = {}
        saved = saved_model_pb2.SavedModel(saved_model_schema_version=1)
        meta_graph = saved.meta_graphs.add()
        meta_graph.meta_info_def.tags.append("serve")
        with tf.Graph().as_default() as graph:
            for call in calls:
                if call.signature() not in self.names:
                    name = self.names[call.signature()] = f"call{len(self.names)}"
                    meta_graph.signature_def[name].CopyFrom(signature_of(call))
        meta_graph.graph_def.CopyFrom(graph.as_graph_def())
        (folder / "saved_model.pb").write_bytes(saved.SerializeToString())
        self.model = statelift.load(folder)

    def run(self, call):
        return self.model.signatures[self.names[call.signature()]](**call.inputs())


def signature_of(call):
    inputs = {key: v1.placeholder(tf.as_dtype(x.dtype)) for key, x in call.inputs().items()}
    described = tf.nest.map_structure(
        v1.saved_model.build_tensor_info, (inputs, call.apply(inputs.values()))
    )
    return v1.saved_model.build_signature_def(*described, "call")
