"""Writes the fuzzers' first inputs under a folder, a subfolder for each target.

The models are the cases of the other tests, one to a file, with their inputs as defaults.
"""

import gzip
import inspect
import io
import json
import os
import sys
import tempfile
from pathlib import Path

TESTS = Path(__file__).parent.parent
sys.path[:0] = str(TESTS / "Helpers"), str(TESTS / "Host/Kernels"), str(TESTS / "Media")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import jax_cases  # noqa: E402
import jax_modules  # noqa: E402
import numpy as np  # noqa: E402
import op_cases  # noqa: E402
import safetensors.numpy  # noqa: E402
import tensorflow as tf  # noqa: E402
import test_lists  # noqa: E402
import test_media_files as media  # noqa: E402
import test_parsing  # noqa: E402
import test_selections  # noqa: E402
import test_sparse  # noqa: E402
import test_strings  # noqa: E402
from case_table import inputs_of  # noqa: E402
from request_seeds import GRPC_SEEDS, REST_SEEDS  # noqa: E402
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel  # noqa: E402

v1 = tf.compat.v1
NEXT_FILE = b"<next file>"
ARRAYS = [
    np.float32(1.5),
    np.arange(6, dtype=">i2").reshape(2, 3).T,
    np.array([[1j], [2]]),
    np.array([True, False]),
    np.array(["é", "word"]),
    np.array([b"a", b""]),
]


def cases():
    """Gives each case as a function and its inputs."""
    tables = [(family, op_cases.INPUTS) for family in op_cases.CASES.values()]
    tables += [(module.CASES, module.EXAMPLES) for module in (test_selections, test_sparse)]
    for table, examples in tables:
        for function in table.values():
            yield function, {key: examples[key] for key in inspect.signature(function).parameters}
    for module in test_lists, test_parsing, test_strings:
        for function, call, *_ in module.CASES.values():
            yield function, inputs_of(call)


def model_of(function, inputs):
    """Builds a TensorFlow 1 model, which is far smaller and quicker to write."""
    specs = [tf.TensorSpec(x.shape, x.dtype, key) for key, x in inputs.items()]
    traced = tf.function(function, autograph=False).get_concrete_function(*specs)
    model = SavedModel()
    signature = model.meta_graphs.add(graph_def=traced.graph.as_graph_def()).signature_def["f"]
    for key, value in inputs.items():
        default = tf.make_tensor_proto(value)
        signature.defaults[key].CopyFrom(default)
        signature.inputs[key].name, signature.inputs[key].dtype = key, default.dtype
        signature.inputs[key].tensor_shape.unknown_rank = True
    for tensor in traced.outputs:
        output = signature.outputs[tensor.name]
        output.name, output.dtype = tensor.name, tensor.dtype.as_datatype_enum
    return model.SerializeToString()


def checkpoint_of(folder):
    files = sorted((folder / "variables").iterdir(), reverse=True)
    return NEXT_FILE.join(file.read_bytes() for file in files)


def save_stateful(folder):
    m = tf.Module()
    m.v, m.word = tf.Variable(np.ones((4, 2), np.float32)), tf.Variable("a")
    m.seen = tf.lookup.experimental.MutableHashTable(tf.int64, tf.float32, 0.0)
    m.ids = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a"], [2]), 0)

    @tf.function(input_signature=[tf.TensorSpec([], tf.int64)])
    def step(n):
        for i in tf.range(n + 1):
            if i % 2 == 0:
                m.v.scatter_nd_add([[m.ids[m.word]]], tf.random.normal([1, 2]))
            m.seen.insert(i, m.seen.lookup(i) + tf.reduce_sum(m.v))
        return m.v[1:].assign(m.v[:3] * 2)

    tf.saved_model.save(m, str(folder), signatures=step)


def save_legacy(folder):
    v1.disable_control_flow_v2()
    with v1.Session(graph=tf.Graph()) as session:
        x = v1.placeholder(tf.float32, [4])
        halves = v1.fixed_size_partitioner(2)
        w = v1.get_variable("w", [4], partitioner=halves, use_resource=False)
        total = v1.Variable(0.0, use_resource=False)
        y = tf.scan(lambda a, b: tf.cond(b > 0, lambda: a + b, lambda: a * b), x * w)
        outputs = {"y": total.assign_add(y[-1]), "slope": tf.gradients(y, x)[0]}
        session.run(v1.global_variables_initializer())
        v1.saved_model.simple_save(session, str(folder), {"x": x}, outputs)
    v1.enable_control_flow_v2()


def written(write, *arguments, **keywords):
    file = io.BytesIO()
    write(file, *arguments, **keywords)
    return file.getvalue()


def seeds(scratch):
    for function, inputs in cases():
        yield "saved_model", model_of(function, inputs)
    save_stateful(scratch / "stateful")
    save_legacy(scratch / "legacy")
    for folder in *scratch.iterdir(), TESTS.parent / "examples/spirals":
        checkpoint = checkpoint_of(folder)
        yield "checkpoint", checkpoint
        yield "saved_model", (folder / "saved_model.pb").read_bytes() + NEXT_FILE + checkpoint
    for file in TESTS.rglob("*.mlir"):
        for part in file.read_bytes().split(b"// -----"):
            lines = part.splitlines(keepends=True)
            yield "mlir", b"".join(line for line in lines if not line.strip().startswith(b"//"))
    for function, inputs in jax_cases.CASES.values():
        yield "stablehlo", jax_modules.export(function, *inputs).mlir_module_serialized
    for function, shapes, calls in jax_cases.OPEN_CASES.values():
        exported = jax_modules.export(function, *calls[0], shapes=shapes)
        yield "stablehlo", exported.mlir_module_serialized
    for array in ARRAYS:
        yield "npy", written(np.save, array)
        yield "npz", written(np.savez, a=array, b=ARRAYS[0])
        yield "npz", written(np.savez_compressed, a=array)
    yield "safetensors", safetensors.numpy.save({"a": np.ones((2, 3)), "b": ARRAYS[3]}, {"c": "d"})
    for record in test_parsing.FULL, test_parsing.STORY, test_parsing.UNPACKED:
        yield "example", record
    for file in *media.JPEGS, *media.CMYK_JPEGS, *media.PNGS, *media.GIFS, *media.BMPS:
        yield "image", file
    for file in media.WAVS:
        yield "wav", file
    for call in media.MATCHING["parse"]:
        yield "tensor_proto", call.arguments["serialized"]
    for value in b"[[1, -2.5e3], [true, 18446744073709551615]]", b'["a\\u00e9", ""]', b"[[]]":
        yield "json", value
    for words in b"one\t1\ntwo\t-2.5\n", b"\xef\xbb\xbf+1\r\n2\r\n\r\n":
        yield "vocabulary", words
    for path, body in REST_SEEDS:
        yield "request", f"/v1/models/m/versions/1{path}\n{json.dumps(body)}".encode()
    yield "request", b"gzip /v1/models/m:predict\n" + gzip.compress(b'{"inputs": [1]}', mtime=0)
    for method, message in GRPC_SEEDS:
        yield "request", f"grpc /v1/models/m:{method.lower()}\n".encode() + message


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for number, (target, content) in enumerate(seeds(Path(scratch))):
            path = Path(sys.argv[1], target, f"seed-{number}")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
