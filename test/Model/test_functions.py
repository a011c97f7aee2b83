"""Saved tf.functions, against the same calls of what tf.saved_model.load gives."""

import collections
import json

import numpy as np
import pytest
import statelift
import tensorflow as tf
from harness import command
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

Spec = tf.TensorSpec
Pair = collections.namedtuple("Pair", "second first")
X = np.float32([1, 2])
ROWS = tf.ragged.constant([[1.0, 2.0], [], [3.0]])
DEEP = tf.ragged.constant([[[1.0], []], [[2.0, 3.0]]], row_splits_dtype=tf.int32)
BAG = tf.SparseTensor([[0, 1], [1, 3]], [4.0, 5.0], [2, 4])


class Masked(tf.experimental.ExtensionType):
    __name__ = "test.Masked"
    values: tf.Tensor
    mask: tf.Tensor
    sign: int


def traced(function, *calls):
    function = tf.function(function, autograph=False)
    for call in calls:
        function.get_concrete_function(*call)
    return function


def build():
    m = tf.Module()
    m.count = tf.Variable(0)
    m.table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a"], [7]), -1)
    offset = tf.constant([10.0, 20.0])

    def run(x, training=False, *rest, scale=2.0, **extra):
        return {"y": x * scale + (offset if training else 0.0) + sum([*rest, *extra.values()])}

    m.__call__ = traced(run, [Spec([None])], [Spec([None]), True])
    m.__call__.get_concrete_function(Spec([2]), True, Spec([2]), scale=3, z=Spec([]))
    m.which = traced(
        lambda x: str(x.dtype if tf.is_tensor(x) else x),
        *([Spec([], dtype)] for dtype in (tf.int32, tf.float32, tf.float64, tf.string)),
        [3],
        ["three"],
        [None],
    )
    m.shaped = traced(
        lambda x: [n or -1 for n in x.shape], [Spec([None, 2])], [Spec([2, None])], [Spec([3])]
    )
    m.nested = traced(
        lambda d, items: (Pair(items[0], d["a"] - d["b"]), len(items), None),
        [{"b": Spec([2]), "a": Spec([2])}, [Spec([2]), None]],
        [{"b": Spec([2]), "a": Spec([2])}, [Spec([2])]],
        [{"b": Spec([2]), "a": Spec([2])}, Pair(Spec([2]), Spec([]))],
    )
    m.optional = traced(
        lambda x, bias=1.0: x + (0.0 if bias is None else bias),
        [Spec([2]), None],
        [Spec([2]), Spec([])],
    )
    m.only_training = traced(lambda x, training=False: x + float(training), [Spec([2]), True])
    m.named = tf.function(lambda x, n=3: x * float(n), [Spec([None], name="alias"), Spec([])])
    m.composite = traced(lambda r: r * 2.0, [ROWS], [DEEP], [BAG])
    m.width = traced(
        lambda r: r.shape[1] or -1,
        [tf.SparseTensorSpec([None, 4])],
        [tf.RaggedTensorSpec([None, 3, None], ragged_rank=2)],
    )
    m.masked = traced(lambda e: e.sign * (e.values - e.mask), [Masked(X, X, -1)])
    m.concrete = traced(lambda x, flag=True: -x).get_concrete_function(Spec([2], name="key"))
    m.sized = traced(
        lambda size, dtype=tf.float32: tf.ones(size, dtype),
        [[2, 1]],
        [[1, 2]],
        [[]],
        [Spec([3], tf.int32), tf.int8],
    )
    m.wrapped = tf.compat.v1.wrap_function(lambda a, b: a - b, [Spec([2]), Spec([2])])
    # As a frozen graph is turned into a function.
    m.pruned = m.wrapped.prune(m.wrapped.inputs[::-1], {"difference": m.wrapped.outputs[0]})
    m.takes_variable = traced(lambda v: v + 1, [m.count])
    m.untraced = tf.function(lambda x: x)

    draw = tf.function(lambda: tf.random.uniform([2], seed=1))
    m.noise = traced(lambda: (draw(), draw()), [])
    m.other_noise = traced(lambda: draw(), [])

    m.encoder = tf.Module()
    m.encoder.call = traced(lambda n: m.count.assign_add(n), [Spec([], tf.int32)])
    m.encoder.__call__ = traced(m.table.__getitem__, [Spec([None], tf.string)])
    m.heads = {"a.b": [m.encoder.call]}
    return m


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("functions")
    tf.saved_model.save(build(), str(folder), signatures={})
    return folder


@pytest.fixture(scope="module")
def reference(folder):
    return tf.saved_model.load(str(folder))


@pytest.fixture
def model(folder):
    return statelift.load(folder)


def assert_equal_leaves(actual, expected):
    leaves = [x for x in tf.nest.flatten(expected, expand_composites=True) if x is not None]
    assert len(actual) == len(leaves)
    for got, wanted in zip(actual.values(), leaves, strict=True):
        np.testing.assert_array_equal(got, np.array(wanted.numpy(), got.dtype), strict=True)
        assert got.dtype == wanted.dtype.as_numpy_dtype


CALLS = [
    ("__call__", [X], {}),
    ("__call__", [[1, 2]], {"training": True}),
    ("__call__", [], {"x": X, "training": 0, "scale": 2}),
    ("__call__", [X, True, X], {"scale": 3, "z": 5.0}),
    *(("which", [x], {}) for x in (3, 4, 1.5, "three", "four", None)),
    *(("which", [x], {}) for x in (np.int32(3), np.float32(3), np.float64(3))),
    *(("shaped", [np.ones(s, np.float32)], {}) for s in ([2, 2], [2, 3], [3, 2], [3])),
    ("nested", [{"a": X, "b": 3 * X}, [X, None]], {}),
    ("nested", [{"a": X, "b": 3 * X}, [X]], {}),
    ("nested", [{"a": X, "b": 3 * X}, Pair(X, np.float32(4))], {}),
    ("optional", [X], {}),
    ("optional", [X, None], {}),
    ("optional", [X], {"bias": 4.0}),
    ("only_training", [X, True], {}),
    ("named", [X], {}),
    *(("composite", [x], {}) for x in (ROWS, DEEP, BAG)),
    ("width", [BAG], {}),
    ("width", [tf.RaggedTensor.from_uniform_row_length(ROWS, 3)], {}),
    ("masked", [Masked(X, 3 * X, -1)], {}),
    ("concrete", [], {"key": tf.constant(X)}),
    ("which", [tf.constant("three")], {}),
    *(("sized", [size], {}) for size in ([2, 1], [1, 2], [])),
    ("sized", [[1, 2, 3], tf.int8], {}),
    *((name, [tf.constant(X), tf.constant(3 * X)], {}) for name in ("wrapped", "pruned")),
]


@pytest.mark.parametrize(("name", "arguments", "keywords"), CALLS)
def test_the_trace_is_the_one_that_tensorflow_runs(model, reference, name, arguments, keywords):
    expected = getattr(reference, name)(*arguments, **keywords)
    assert_equal_leaves(model.signatures[name](*arguments, **keywords), expected)


@pytest.mark.parametrize(
    ("name", "arguments", "keywords", "message"),
    [
        ("__call__", [X], {"scale": 5}, "(?s)none of the 3 traces.*scale=2, and not 5"),
        ("__call__", [], {}, "needs the input 'x'"),
        ("__call__", [X], {"x": X}, "given twice"),
        ("shaped", [np.ones([3, 3], np.float32)], {}, r"must be float32\[\?, 2\]"),
        ("shaped", [X, X], {}, "too many positional"),
        ("only_training", [X], {}, "training=True, and not the default, False"),
        ("named", [], {"xx": X}, "no input 'xx'"),
        ("masked", [Masked(X, X, 1)], {}, "e.sign=-1"),
        ("width", [tf.sparse.reset_shape(BAG, [2, 5])], {}, r"but it is \[2, 5\]"),
        ("width", [tf.RaggedTensor.from_uniform_row_length(ROWS, 1)], {}, "have the length 3"),
        ("untraced", [X], {}, "saved with no trace"),
    ],
)
def test_a_call_that_fits_no_trace(model, reference, name, arguments, keywords, message):
    with pytest.raises((TypeError, ValueError)):
        getattr(reference, name)(*arguments, **keywords)
    with pytest.raises(statelift.BadInputError, match=message):
        model.functions[name](*arguments, **keywords)


def test_names_of_inputs_and_outputs(model):
    nested = model.functions["nested"](**{"d.a": X, "d.b": X, "items.0": X})
    assert list(nested) == ["output_0.second", "output_0.first", "output_1"]
    rows = model.functions["composite"](r={"values": X, "row_splits": [0, 2, 2, 2]})
    assert list(rows) == ["output_0.values", "output_0.row_splits"]
    assert model.functions["composite"](r=X, r_1=[0, 2, 2, 2]).keys() == rows.keys()
    assert model.functions["named"](alias=X, n=2)["output_0"].tolist() == [2, 4]
    assert list(model.functions["__call__"].inputs) == ["x", "scale", "training", "rest.0", "z"]


def test_arrays_are_cast_where_tensorflow_would_raise(model):
    assert model.functions["which"](np.float16(2))["output_0"] == b"<dtype: 'float32'>"
    assert model.functions["__call__"](X, np.array(True))["y"].tolist() == [12, 24]


def test_paths_reach_functions_that_share_the_state(model):
    assert "encoder.call" in list(model.signatures) == list(model.functions)
    assert "untraced" not in list(model.functions)
    model.signatures["encoder.call"](2)
    fork = model.fork()
    assert fork.functions["heads.a.b.0"](3)["output_0"] == 5
    assert model.functions["encoder.call.trace_0"](n=1)["output_0"] == model.variables["count"] == 3
    assert model.functions["encoder"](["b", "a"])["output_0"].tolist() == [-1, 7]
    with pytest.raises(KeyError, match=r"did you mean 'encoder\.call'"):
        model.signatures["encoder.cal"]
    assert "table._initialize" not in model.functions


def test_an_argument_that_is_no_tensor_is_refused(model):
    with pytest.raises(statelift.UnsupportedError, match="'v' is given by a VariableSpec"):
        model.functions["takes_variable"](1)
    cycle = {}
    cycle["a"] = cycle
    with pytest.raises(statelift.BadInputError, match="nested more than"):
        model.functions["nested"](cycle, [X])


def test_each_trace_has_random_streams_that_are_saved(model, reference, folder, tmp_path):
    for name in ("noise", "noise", "other_noise"):
        assert_equal_leaves(model.functions[name](), getattr(reference, name)())
    model.save_state(tmp_path / "state.npz")
    resumed = statelift.load(folder)
    resumed.load_state(tmp_path / "state.npz")
    assert_equal_leaves(resumed.functions["noise"](), reference.noise())


def test_the_command(folder, tmp_path):
    assert command("run", folder, "--input", "x=1,2").stdout == "y = [2, 4]\n"
    flags = ["--input", "x=1,2", "--input", "training=True"]
    assert command("run", folder, *flags).stdout == "y = [12, 24]\n"
    np.save(tmp_path / "x.npy", np.float64(3))
    for value, trace in [("3", '"3"'), ("1.5", "float32"), (tmp_path / "x.npy", "float64")]:
        assert trace in command("run", folder, "--signature", "which", f"--input=x={value}").stdout


def test_inspect_lists_the_traces(folder):
    text = command("inspect", folder).stdout
    assert "function __call__, as __call__.trace_1\n  input   x: float32[?]\n" in text
    assert "  value   training = True\n" in text
    assert "function encoder.call\n  input   n: int32[]\n  output  output_0: int32[]\n" in text
    functions = json.loads(command("inspect", folder, "--json").stdout)["functions"]
    assert functions["only_training"][0]["values"] == {"training": "True"}
    assert "VariableSpec" in functions["takes_variable"][0]["problem"]


def test_an_export_takes_one_trace(model, tmp_path):
    model.compile(tmp_path, signatures=["__call__", "shaped.trace_2"])
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    assert list(manifest["signatures"]) == ["__call__", "shaped.trace_2"]
    with pytest.raises(statelift.BadInputError, match=r"shaped.trace_1\(x: float32\[2, \?\]\)"):
        model.compile(tmp_path, signatures="shaped")
    _, outputs = model.functions["__call__"].to_jax()(dict(model.variables), x=X)
    assert outputs["y"].tolist() == [2, 4]


def test_a_signature_hides_the_function_of_its_name(tmp_path):
    m = tf.Module()
    m.f = tf.function(lambda x: {"y": x + 1}, [Spec([])])
    other = tf.function(lambda x: {"y": x - 1}, [Spec([])])
    tf.saved_model.save(m, str(tmp_path), signatures={"f": other})
    model = statelift.load(tmp_path)
    assert (model.functions["f"](x=0)["y"], model.signatures["f"](x=0)["y"]) == (1, -1)


def test_a_trace_that_does_not_fit_its_graph(tmp_path):
    m = tf.Module()
    m.f = tf.function(lambda x: x, [Spec([])])
    tf.saved_model.save(m, str(tmp_path), signatures={})
    saved = SavedModel.FromString((tmp_path / "saved_model.pb").read_bytes())
    for trace in saved.meta_graphs[0].object_graph_def.concrete_functions.values():
        trace.output_signature.tensor_spec_value.dtype = tf.int32.as_datatype_enum
    (tmp_path / "saved_model.pb").write_bytes(saved.SerializeToString())
    with pytest.raises(statelift.DamagedFileError, match="as float32, and not as int32"):
        statelift.load(tmp_path).functions["f"](1)
