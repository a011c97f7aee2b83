"""Models that TensorFlow would not save, written node by node, and a guarded way to run them."""

import os
import subprocess

import numpy as np
import tensorflow as tf
from tensorflow.core.framework.attr_value_pb2 import AttrValue, NameAttrList
from tensorflow.core.framework.function_pb2 import FunctionDef
from tensorflow.core.framework.node_def_pb2 import NodeDef
from tensorflow.core.framework.tensor_pb2 import TensorProto
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

F, I, L, B, S = tf.float32, tf.int32, tf.int64, tf.bool, tf.string  # noqa: E741
# AddressSanitizer reserves terabytes, and has a limit of its own on each allocation.
SANITIZED = "asan" in os.environ.get("LD_PRELOAD", "")
CAP = [] if SANITIZED else ["prlimit", f"--as={1 << 30}"]
SECONDS = 120 if SANITIZED else 30
FIELDS = {bool: "b", int: "i", float: "f", bytes: "s", TensorProto: "tensor", NameAttrList: "func"}


def field_of(value):
    if isinstance(value, tf.DType):
        return "type", value.as_datatype_enum
    return FIELDS[type(value)], value


def attribute(value):
    if not isinstance(value, list):
        return AttrValue(**dict([field_of(value)]))
    items = [field_of(item) for item in value]
    return AttrValue(list={items[0][0]: [item for _, item in items]} if items else {})


def node(name, op, *inputs, **attributes):
    values = {key: attribute(value) for key, value in attributes.items()}
    return NodeDef(name=name, op=op, input=inputs, attr=values)


def const(name, value, dtype=None, shape=None):
    """With a `shape`, only `value` is stored, and its last element repeats to fill the shape."""
    tensor = tf.make_tensor_proto(value, dtype)
    if shape is not None:
        dtype = tf.as_dtype(tensor.dtype)
        field = {F: "float_val", I: "int_val", S: "string_val"}[dtype]
        tensor = TensorProto(dtype=tensor.dtype, **{field: np.ravel(value).tolist()})
        tensor.tensor_shape.CopyFrom(tf.TensorShape(shape).as_proto())
    return node(name, "Const", value=tensor, dtype=tf.as_dtype(tensor.dtype))


def callee(name):
    return NameAttrList(name=name)


def call(name, function, *inputs):
    return node(name, "PartitionedCall", *inputs, f=callee(function), Tin=[F], Tout=[F])


def function(name, nodes, result, dtype=F):
    """Returns a function that takes the float `x`, and returns the edge `result`."""
    signature = {
        "name": name,
        "input_arg": [{"name": "x", "type": F.as_datatype_enum}],
        "output_arg": [{"name": "y", "type": dtype.as_datatype_enum}],
    }
    return FunctionDef(signature=signature, node_def=nodes, ret={"y": result})


def write(folder, nodes, functions=(), dtype=F):
    """Writes a model whose signature returns the node `y`. Its input `x` defaults to 1."""
    model = SavedModel()
    meta = model.meta_graphs.add()
    meta.graph_def.node.extend([node("x", "Placeholder", dtype=F), *nodes])
    meta.graph_def.library.function.extend(functions)
    signature = meta.signature_def["f"]
    signature.inputs["x"].name, signature.inputs["x"].dtype = "x:0", F.as_datatype_enum
    signature.defaults["x"].CopyFrom(tf.make_tensor_proto(1.0))
    signature.outputs["y"].name, signature.outputs["y"].dtype = "y:0", dtype.as_datatype_enum
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "saved_model.pb").write_bytes(model.SerializeToString())
    return folder


def capped(*arguments, status):
    """Runs a program with 1 GiB of memory and a time limit, and returns what it prints."""
    done = subprocess.run(
        [*CAP, *map(str, arguments)], capture_output=True, timeout=SECONDS, errors="replace"
    )
    assert done.returncode == status, done.stderr[-2000:]
    return done.stderr if status else done.stdout


def refusal(model, *flags):
    return capped("statelift", "run", model, *flags, status=1)


def result(model, *flags):
    return capped("statelift", "run", model, *flags, status=0).split("=")[-1].strip()
