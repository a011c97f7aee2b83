"""Each cause of an error raises the subclass of statelift.Error that docs/python.md gives it."""

import io
import json
import pickle
import resource
import shutil
import struct
import zipfile
from pathlib import Path

import numpy as np
import pytest
import statelift
from harness import MODELS

GRAPH, INDEX = "saved_model.pb", "variables/variables.index"
DATA = "variables/variables.data-00000-of-00001"
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\n"


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def file(name, contents):
    Path(name).write_bytes(contents.encode() if isinstance(contents, str) else contents)
    return name


def load(name="ledger", **options):
    return statelift.load(MODELS / name, **options)


def add(model, x=(1, 2, 3), **more):
    return model.signatures["add"](x=x, **more)


# SavedModels whose files are edited. An edit maps a file's bytes to new ones, or to None.


def edit_file(name, edit):
    path = Path("model", name)
    contents = edit(path.read_bytes())
    path.unlink()
    if contents is not None:
        path.write_bytes(contents)


def edited(name, edit):
    shutil.copytree(MODELS / "ledger", "model")
    edit_file(name, edit)
    return statelift.load("model")


def save_after_an_edit(name, edit):
    model = statelift.load(shutil.copytree(MODELS / "ledger", "model"))
    edit_file(name, edit)
    model.save("saved")


def inverted(data):
    return bytes(255 - byte for byte in data)


# Frozen graphs as text, with the float input x and the output y.


def node(name, op, *inputs, **attributes):
    edges = "".join(f"input: '{edge}' " for edge in inputs)
    attrs = "".join(f"attr {{ key: '{key}' value {{ {v} }} }} " for key, v in attributes.items())
    return f"node {{ name: '{name}' op: '{op}' {edges}{attrs}}}\n"


FLOAT, STRING, INT64 = "type: DT_FLOAT", "type: DT_STRING", "type: DT_INT64"


def constant(name, dtype, fields):
    return node(name, "Const", dtype=dtype, value=f"tensor {{ d{dtype} {fields} }}")


def graph(*nodes, fetch="y"):
    text = node("x", "Placeholder", dtype=FLOAT) + "".join(nodes)
    return statelift.load(file("graph.pbtxt", text), feeds={"x": "x"}, fetches={"y": fetch})


def run(model):
    return model.signatures["serving_default"](x=1)


def with_vocabulary(contents, name="words.txt"):
    """Looks a word up in a table that is filled from the file `name`."""
    if contents is not None:
        file(name, contents)
    columns = {"key_index": "i: -2", "value_index": "i: -1"}
    return graph(
        node("table", "HashTableV2", key_dtype=STRING, value_dtype=INT64),
        constant("file", STRING, f"string_val: '{name}'"),
        node("fill", "InitializeTableFromTextFileV2", "table", "file", **columns),
        constant("word", STRING, "string_val: 'a'"),
        constant("absent", INT64, "int64_val: -1"),
        node("y", "LookupTableFindV2", "table", "word", "absent", Tin=STRING, Tout=INT64),
    )


def run_after_the_vocabulary_changes():
    model = with_vocabulary("a\nb\n")
    file("words.txt", "b\na\n")
    run(model)


# Models of one op, as MLIR.

MLIR_TYPES = {"float32": "f32", "int32": "i32", "int64": "i64", "bool": "i1"}


def one_op(op, *inputs, result="tensor<*xf32>", attributes=""):
    """Returns the model, and its inputs by name. Lists of ints become int32."""
    arrays = [np.asarray(x) for x in inputs]
    arrays = [x.astype({"f": np.float32, "i": np.int32}.get(x.dtype.kind, x.dtype)) for x in arrays]
    types = [f"tensor<*x{MLIR_TYPES.get(x.dtype.name, '!tf_type.string')}>" for x in arrays]
    names = [f"%arg{i}" for i in range(len(inputs))]
    define, use = ("%y = ", f"%y : {result}") if result else ("", "")
    text = f"""func.func @main({", ".join(map(": ".join, zip(names, types, strict=True)))})
        -> ({result}) {{
      {define}"tf.{op}"({", ".join(names)}) {{{attributes}}} : ({", ".join(types)}) -> ({result})
      return {use}
    }}"""
    model = statelift.load(file("op.mlir", text))
    return model, {name[1:]: x for name, x in zip(names, arrays, strict=True)}


def call(*arguments, **options):
    model, inputs = one_op(*arguments, **options)
    return model.signatures["main"](**inputs)


INTS, STRINGS = "tensor<*xi32>", "tensor<*x!tf_type.string>"


# State files.


def npz(**arrays):
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    return buffer.getvalue()


def state(name, edit=lambda data: data):
    """Loads an edited copy of the ledger's own state."""
    load().save_state(name)
    load().load_state(file(name, edit(Path(name).read_bytes())))


def state_with(**changes):
    arrays = dict(load().variables) | changes
    load().load_state(file("s.npz", npz(**{k: v for k, v in arrays.items() if v is not None})))


def safetensors(dtype="F32", shape=(1,), end=4):
    header = json.dumps({"scale": {"dtype": dtype, "shape": shape, "data_offsets": [0, end]}})
    contents = struct.pack("<Q", len(header)) + header.encode() + bytes(4)
    load().load_state(file("s.safetensors", contents))


def state_with_member(contents):
    with zipfile.ZipFile("s.npz", "w") as archive:
        archive.writestr("scale.npy", contents)
    load().load_state("s.npz")


def fails_at_three():
    signature = load("counter").signatures["fails_at_three"]
    for _ in range(3):
        signature()


def short_of_memory(cause):
    """Limits the address space while `cause` runs, so that no machine has enough."""

    def limited():
        limits = resource.getrlimit(resource.RLIMIT_AS)
        used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 2**32, limits[1]))
        try:
            cause()
        finally:
            resource.setrlimit(resource.RLIMIT_AS, limits)

    return limited


HUGE = [2**17, 2**16]

# For each class, words from each message, and what causes it.
CAUSES = {
    statelift.BadInputError: [
        ("no model at", lambda: statelift.load("absent")),
        ("an empty folder", lambda: statelift.load(".")),
        ("is a URL", lambda: statelift.load("gs://bucket/model")),
        ("is not a SavedModel", lambda: statelift.load(file("notes.txt", "words"))),
        ("a file of arrays", lambda: statelift.load(file("a.npz", npz()))),
        ("only the variables", lambda: load("ledger/variables")),
        ("no graph tagged", lambda: load(tags="train")),
        ("at least 1", lambda: load(threads=0)),
        ("no tensors to feed", lambda: load(fetches={"y": "y"})),
        ("no tensor 'z'", lambda: graph(fetch="z")),
        ("has no output 1", lambda: graph(fetch="x:1")),
        ("no signature 'sub'", lambda: load().signatures["sub"]),
        ("name 'totl'", lambda: load().variables["totl"]),
        ("needs the input", lambda: load().signatures["add"]()),
        ("by name", lambda: load().signatures["add"]([1, 2, 3])),
        ("no input 'z'", lambda: add(load(), z=1)),
        ("must be float32", lambda: add(load(), [1, 2])),
        ("the input 'x'", lambda: add(load(), ["a", "b", "c"])),
        ("inhomogeneous", lambda: add(load(), [[1], [2, 3]])),
        ("the input 'times'", lambda: load().signatures["repeat"](row=[1], times=1.5)),
        ("'total'", lambda: load().variables.update(total=[1])),
        ("cannot write", lambda: load().save_state("absent/s.npz")),
        ("safetensors", lambda: load().save_state("s.txt")),
        ("is not a folder", lambda: load().save(file("taken", ""))),
        ("no part of a SavedModel", lambda: (file("mine", ""), load().save("."))),
        ("No such file", lambda: load().load_state("absent.npz")),
        ("'calls'", lambda: state_with(calls=None)),
        ("'total'", lambda: state_with(total=np.zeros(5, np.float32))),
        ("a list of sizes", lambda: load().compile("b", shapes={"row": "wide"})),
        ("--constant times", lambda: load().compile("b", signatures="repeat")),
        ("no signature 'sub'", lambda: load().compile("b", signatures="sub")),
    ],
    statelift.FailedCheckError: [
        ("enough", fails_at_three),
        ("assertion failed", lambda: call("Assert", False, "why", result="")),
        ("bad", lambda: call("CheckNumerics", np.nan, attributes='message = "bad"')),
        ("zero", lambda: call("FloorDiv", 1, 0, result=INTS)),
        ("7", lambda: call("GatherV2", [1.0, 2.0], [7], 0)),
        ("not a number", lambda: call("StringToNumber", "one")),
        ("base64", lambda: call("DecodeBase64", "+", result=STRINGS)),
        ("record 0", lambda: call("DecodeCSV", ["1,2"], [0.0])),
        ("partition 3", lambda: call("DynamicPartition", [1.0], [3])),
    ],
    statelift.UnsupportedError: [
        (".keras file", lambda: statelift.load(file("a.keras", "PK"))),
        ("ONNX", lambda: statelift.load(file("a.onnx", "\x08"))),
        ("TensorFlow Lite", lambda: statelift.load(file("a.tflite", "x"))),
        ("min_consumer", lambda: graph("versions { min_consumer: 99999 }", fetch="x")),
        ("ReadFile", lambda: call("ReadFile", "name", result=STRINGS)),
        (
            "Custom",
            lambda: run(graph(node("c", "Custom", "x"), node("y", "Neg", "c", T=FLOAT))),
        ),
        (
            "not supported",
            lambda: run(
                graph(
                    constant("c", "type: 24", "int_val: 1"),
                    node("y", "Cast", "c", SrcT="type: 24", DstT=FLOAT),
                )
            ),
        ),
        (
            "beyond the limit",
            lambda: run(graph(constant("y", FLOAT, f"tensor_shape {{ dim {{ size: {2**33} }} }}"))),
        ),
        (
            "may not write files",
            lambda: call("PrintV2", "x", result="", attributes='output_stream = "file://x"'),
        ),
        ("does not support", lambda: call("RaggedRange", True, True, True, result=INTS)),
        ("UTF-16", lambda: run(with_vocabulary("a\n".encode("utf-16")))),
        ("outside the model's folder", lambda: run(with_vocabulary(None, "../words.txt"))),
        ("Where", lambda: one_op("Where", [True], result="tensor<*xi64>")[0].compile("b")),
        ("F8_E4M3", lambda: safetensors("F8_E4M3", [4])),
        ("pickled", lambda: state_with(scale=np.array([{}]))),
        ("dates or times", lambda: state_with(scale=np.zeros((), "M8[s]"))),
        ("SavedModel", lambda: one_op("Neg", 1.0)[0].save("saved")),
    ],
    statelift.DamagedFileError: [
        ("is damaged", lambda: edited(GRAPH, lambda data: data[:100])),
        ("is damaged", lambda: edited(GRAPH, lambda data: b"")),
        ("Git LFS", lambda: edited(DATA, lambda data: LFS_POINTER)),
        ("cut short", lambda: edited(INDEX, lambda data: data[:-5])),
        ("checksum", lambda: edited(INDEX, lambda data: inverted(data[:9]) + data[9:])),
        ("lacks the variable", lambda: edited(INDEX, lambda data: None)),
        ("No such file", lambda: edited(DATA, lambda data: None)),
        ("beyond the end", lambda: edited(DATA, lambda data: data[:10])),
        ("checksum", lambda: add(edited(DATA, lambda data: inverted(data[:20]) + data[20:]))),
        ("has been changed", lambda: save_after_an_edit(GRAPH, inverted)),
        ("is damaged", lambda: graph("node {")),
        ("two nodes", lambda: graph(node("x", "NoOp"), fetch="x")),
        ("does not have", lambda: run(graph(node("y", "Neg", "absent", T=FLOAT)))),
        ("cycle", lambda: run(graph(node("y", "Neg", "y", T=FLOAT)))),
        ("2 inputs", lambda: run(graph(node("y", "Neg", "x", "x", T=FLOAT)))),
        ("does not fit", lambda: run(graph(constant("y", FLOAT, "tensor_content: 'abc'")))),
        ("negative", lambda: run(graph(constant("y", FLOAT, "tensor_shape { dim { size: -1 } }")))),
        ("a.mlir:1", lambda: statelift.load(file("a.mlir", "func.func @main("))),
        ("an empty file", lambda: statelift.load(file("a.mlir", ""))),
        (
            "placeholder is empty",
            lambda: call("StringFormat", 1, result=STRINGS, attributes='placeholder = ""'),
        ),
        ("line 2 is empty", lambda: run(with_vocabulary("a\n\nb\n"))),
        ("in the vocabulary", lambda: run(with_vocabulary("a\na\n"))),
        ("lacks the file", lambda: run(with_vocabulary(None))),
        ("has been changed", run_after_the_vocabulary_changes),
        ("cut short", lambda: state("s.npz", lambda data: data[:-30])),
        ("it is empty", lambda: state("s.npz", lambda data: b"")),
        ("does not fit the bytes", lambda: state_with(**{"scale/.lengths": np.int64(9)})),
        ("not a .npy file", lambda: state_with_member("words and more words")),
        ("cut short", lambda: state("s.safetensors", lambda data: data[:-1])),
        ("after its last", lambda: state("s.safetensors", lambda data: data + b"x")),
        ("does not fit its shape", lambda: safetensors(end=3)),
        ("negative", lambda: safetensors(shape=[-1])),
    ],
    statelift.OutOfMemoryError: [
        ("memory", short_of_memory(cause))
        for cause in [
            lambda: call("Fill", HUGE, 1.0),
            lambda: call("Fill", HUGE, "word", result=STRINGS),
            lambda: call("RaggedRange", 0.0, 2.0**33, 1.0, result="tensor<*xi64>"),
            lambda: load("echo").signatures["float32"](x=np.broadcast_to(1.0, HUGE)),
        ]
    ],
}
CASES = [
    pytest.param(expected, words, cause, id=f"{expected.kind}-{words}")
    for expected, causes in CAUSES.items()
    for words, cause in causes
]


@pytest.mark.parametrize(("expected", "words", "cause"), CASES)
def test_the_kind_of(expected, words, cause):
    with pytest.raises(statelift.Error) as raised:
        cause()
    assert words in str(raised.value)
    assert isinstance(raised.value, expected), repr(raised.value)
    assert raised.value.kind == expected.kind


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("BadInputError", "bad_input"),
        ("FailedCheckError", "failed_check"),
        ("UnsupportedError", "unsupported"),
        ("DamagedFileError", "damaged_file"),
        ("OutOfMemoryError", "out_of_memory"),
        ("CancelledError", "cancelled"),
    ],
)
def test_each_class_is_exported_and_can_be_pickled(name, kind):
    assert name in statelift.__all__
    error = pickle.loads(pickle.dumps(getattr(statelift, name)("why")))
    assert (type(error).__name__, error.kind, str(error)) == (name, kind, "why")
    assert isinstance(error, statelift.Error)
    assert isinstance(error, MemoryError) == (kind == "out_of_memory")


def test_an_unknown_key_is_also_a_key_error_after_pickling():
    with pytest.raises(KeyError) as raised:
        load().variables["totl"]
    error = pickle.loads(pickle.dumps(raised.value))
    assert isinstance(error, KeyError)
    assert (error.kind, str(error)) == ("bad_input", str(raised.value))
