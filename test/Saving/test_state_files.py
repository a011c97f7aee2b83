"""Assigning variables, resetting, and state files."""

import json
import struct

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
import statelift
import tensorflow as tf
from harness import assert_identical, command, normal
from tf_models import COUNT, module_of, save, signature

v1 = tf.compat.v1
FORMATS = ["state.safetensors", "state.npz"]
X = [1.0, 1.0, 1.0]

MLIR = """
!var = tensor<!tf_type.resource<tensor<i32>>>
!table = tensor<!tf_type.resource>
func.func @set(%x: tensor<i32>) {
  %v = "tf.VarHandleOp"() {container = "", shared_name = "v"} : () -> !var
  "tf.AssignVariableOp"(%v, %x) : (!var, tensor<i32>) -> ()
  return
}
func.func @get() -> tensor<i32> {
  %v = "tf.VarHandleOp"() {container = "", shared_name = "v"} : () -> !var
  %x = "tf.ReadVariableOp"(%v) : (!var) -> tensor<i32>
  return %x : tensor<i32>
}
func.func @fill(%keys: tensor<2xi64>) {
  %t = "tf.HashTableV2"() {shared_name = "t", key_dtype = i64, value_dtype = i64} : () -> !table
  "tf.LookupTableImportV2"(%t, %keys, %keys) : (!table, tensor<2xi64>, tensor<2xi64>) -> ()
  return
}
func.func @find(%key: tensor<i64>, %default: tensor<i64>) -> tensor<i64> {
  %t = "tf.HashTableV2"() {shared_name = "t", key_dtype = i64, value_dtype = i64} : () -> !table
  %y = "tf.LookupTableFindV2"(%t, %key, %default)
      : (!table, tensor<i64>, tensor<i64>) -> tensor<i64>
  return %y : tensor<i64>
}
"""


@pytest.fixture(scope="module")
def everything(tmp_path_factory):
    """Has each kind of state that a TensorFlow 2 model can have, and a step that changes it all."""
    m = module_of(
        half=tf.constant([1, 2], tf.bfloat16),
        wave=np.complex128([1 + 2j, 3j]),
        turn=np.complex64(1j),
        flag=True,
        words=["a", "é"],
        raw=b"\xff",
    )
    m.log = tf.Variable([0.5], shape=[None])
    m.counts = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, 0)
    m.counts.insert(["a"], np.int64([5]))
    m.rows = tf.lookup.experimental.DenseHashTable(
        tf.int64, tf.float32, [0.0, 1], -8, -9, initial_num_buckets=4
    )
    m.pairs = tf.lookup.experimental.MutableHashTable(tf.int64, tf.float32, [0.0, 0.0])

    @signature(COUNT)
    def step(n):
        noise = tf.random.uniform([2], seed=1)
        key = tf.cast(n, tf.int64)[None]
        m.counts.insert(m.words, m.counts.lookup(m.words) + 1)
        m.rows.insert(key, m.rows.lookup(key - 1) + noise)
        m.pairs.insert(key, m.pairs.lookup(key - 1) - noise)
        return {
            "half": m.half.assign_add(tf.cast(noise, tf.bfloat16)),
            "wave": m.wave.assign(m.wave * (0.3 + 0.7j)),
            "turn": m.turn.assign(m.turn * 1j),
            "flag": m.flag.assign(tf.logical_not(m.flag)),
            "raw": m.raw.assign(m.raw + b"\0"),
            "log": m.log.assign(tf.concat([m.log, noise], 0)),
            "counts": m.counts.lookup(["a", "é", "ax"]),
            "words": m.words.assign(tf.add(m.words, ["x", ""])),
            "rows": m.rows.export()[1],
            "pairs": m.pairs.lookup(key),
        }

    @signature()
    def draw():
        return {"y": tf.random.normal([2], seed=2)}

    return save(tmp_path_factory.mktemp("everything"), m, step, draw)


@pytest.fixture(scope="module")
def metrics(tmp_path_factory):
    """A TensorFlow 1 model whose local variables and mutable table have initializers."""
    folder = tmp_path_factory.mktemp("metrics") / "model"
    with tf.Graph().as_default(), v1.Session() as session:
        n = v1.placeholder(tf.int32, [])
        key = tf.constant([1], tf.int64)
        names = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(key, key + 1), 0)
        sums = tf.lookup.experimental.MutableHashTable(tf.int64, tf.int64, 0, checkpoint=False)
        with tf.control_dependencies([sums.insert(key, sums.lookup(key) + names.lookup(key))]):
            total = sums.lookup(key)
        w = v1.Variable(2.0, name="w")
        outputs = {"mean": v1.metrics.mean(tf.cast(n, tf.float32) * w)[1], "total": total}
        init = [
            v1.local_variables_initializer(),
            v1.tables_initializer(),
            sums.insert(key, key * 9),
        ]
        session.run(v1.global_variables_initializer())
        builder = v1.saved_model.Builder(str(folder))
        definition = v1.saved_model.predict_signature_def({"n": n}, outputs)
        builder.add_meta_graph_and_variables(
            session, ["serve"], {"step": definition}, main_op=tf.group(init)
        )
        builder.save()
    return folder


def steps(model, numbers):
    return [model.signatures["step"](n=n) for n in numbers]


def assert_same_run(actual, expected):
    for got, wanted in zip(actual, expected, strict=True):
        assert_identical(got, wanted)


def test_assignment_casts_and_copies(ledger):
    model = statelift.load(ledger)
    given = np.float32([4, 5, 6])
    model.variables["total"] = given
    model.variables["scale_name"] = 3
    given[:] = 0
    assert model.signatures["add"](x=X)["sum"] == 24
    assert not given.any()


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("total", [1.0], r"'total' must be float32\[3\], but it has the shape \[1\]"),
        ("calls", 1.5, r"'calls' must be int32\[\], but it holds 1.5"),
        ("calls", "one", "'calls' must be int32"),
        ("totl", X, "did you mean 'total'"),
    ],
)
def test_a_bad_assignment_changes_nothing(ledger, key, value, message):
    model = statelift.load(ledger)
    with pytest.raises(statelift.Error, match=message):
        model.variables[key] = value
    assert_identical(model.variables, statelift.load(ledger).variables)


def test_packed_and_mapped_weights_follow_the_state(tmp_path):
    w, x = normal(800, 800), normal(64, 800)
    m = module_of(w=w)

    @signature(tf.TensorSpec(x.shape))
    def apply(x):
        return {"y": x @ m.w}

    @signature()
    def double():
        return {"y": tf.reduce_sum(m.w.assign_add(m.w))}

    model = statelift.load(save(tmp_path / "model", m, apply, double))

    def expect(weight):
        for _ in range(3):
            np.testing.assert_allclose(model.signatures["apply"](x=x)["y"], x @ weight, atol=2e-3)

    expect(w)
    model.variables["w"] = -w
    expect(-w)
    model.save_state(tmp_path / "state.safetensors")
    model.reset()
    expect(w)
    model.load_state(tmp_path / "state.safetensors")
    expect(-w)
    model.reset()
    model.signatures["double"]()
    expect(2 * w)


@pytest.mark.parametrize("name", ["everything", "metrics"])
def test_reset_replays(request, name):
    model = statelift.load(request.getfixturevalue(name))
    fresh = dict(model.variables)
    first = steps(model, range(3))
    model.reset()
    assert_identical(model.variables, fresh)
    assert_same_run(steps(model, range(3)), first)


@pytest.mark.parametrize("file", FORMATS)
@pytest.mark.parametrize("name", ["everything", "metrics"])
def test_a_resumed_run_is_the_same_bit_for_bit(request, tmp_path, name, file):
    path = request.getfixturevalue(name)
    straight, resumed = statelift.load(path), statelift.load(path)
    steps(straight, range(3))
    straight.save_state(tmp_path / file)
    expected = steps(straight, range(3, 6))
    # A state that is loaded and saved again, with no call between, loses nothing either.
    resumed.load_state(tmp_path / file)
    resumed.save_state(tmp_path / file)
    for _ in range(2):
        resumed.load_state(tmp_path / file)
        assert_same_run(steps(resumed, range(3, 6)), expected)
        assert_identical(resumed.variables, straight.variables)


@pytest.mark.parametrize("file", FORMATS)
def test_the_command_resumes_from_the_file_that_it_saves_to(ledger, tmp_path, file):
    run = ["run", ledger, "--signature", "add", "--input", "x=[1,2,3]", "--save-state"]
    command(*run, tmp_path / file, "--steps", 2)
    command(*run, tmp_path / file, "--steps", 3, "--load-state", tmp_path / file)
    read = np.load if file.endswith(".npz") else safetensors.numpy.load_file
    expected = {"total": np.float32([11, 22, 33]), "calls": np.int32(5)}
    assert_identical(read(tmp_path / file), {**statelift.load(ledger).variables, **expected})


def test_an_initializer_does_not_overwrite_an_assignment(metrics):
    model = statelift.load(metrics)
    model.variables["mean/count"] = 3
    assert model.signatures["step"](n=4)["mean"] == 2


def test_a_variable_takes_any_shape_that_it_was_declared_with(everything):
    model = statelift.load(everything)
    model.variables["log"] = [1, 2, 3]
    assert steps(model, [0])[0]["log"].shape == (5,)
    with pytest.raises(statelift.Error, match=r"'log' must be float32\[\?\]"):
        model.variables["log"] = [[1.0]]


def test_a_state_that_could_not_be_loaded_is_not_saved(tmp_path):
    m = module_of(v=[1.0, 2.0])

    @signature(tf.TensorSpec([None]))
    def put(x):
        tf.raw_ops.AssignVariableOp(resource=m.v.handle, value=x)
        return {"x": x}

    model = statelift.load(save(tmp_path / "model", m, put))
    model.signatures["put"](x=X)
    for write in [model.save_state, model.save]:
        with pytest.raises(statelift.Error, match=r"'v' must be float32\[2\].*shape \[3\]"):
            write(tmp_path / "state.npz")
    assert not (tmp_path / "state.npz").exists()


def test_a_shared_name_leads_to_the_keys(tmp_path):
    m = tf.Module()
    m.a, m.b = tf.Variable(1, name="twin"), tf.Variable(2, name="twin")
    with pytest.raises(statelift.Error, match="one of the keys 'a', 'b'"):
        statelift.load(save(tmp_path, m)).variables["twin"] = 3


@pytest.mark.parametrize("file", FORMATS)
def test_a_mlir_model_starts_empty_again(tmp_path, file):
    (tmp_path / "model.mlir").write_text(MLIR)
    model = statelift.load(tmp_path / "model.mlir")
    model.save_state(tmp_path / f"empty.{file}")
    model.variables["v"] = 7
    model.signatures["fill"](arg0=[3, 4])
    model.save_state(tmp_path / file)
    for forget in [model.reset, lambda: model.load_state(tmp_path / f"empty.{file}")]:
        forget()
        with pytest.raises(statelift.Error, match="before it has a value"):
            model.signatures["get"]()
        with pytest.raises(statelift.Error, match="before it is initialized"):
            model.signatures["find"](arg0=3, arg1=0)
        model.load_state(tmp_path / file)
        assert model.signatures["get"]()["result0"] == 7
        assert model.signatures["find"](arg0=3, arg1=0)["result0"] == 3


@pytest.mark.parametrize(
    ("file", "write"),
    [
        ("plain.npz", lambda path, arrays: np.savez(path, **arrays)),
        ("small.npz", lambda path, arrays: np.savez_compressed(path, **arrays)),
        ("a.safetensors", lambda path, arrays: safetensors.numpy.save_file(arrays, path, {"": ""})),
    ],
)
def test_files_that_users_write(ledger, tmp_path, file, write):
    arrays = {"total": [0.5, 1, 2], "calls": 3, "scale_name": 4.0, "unused": [1, 2]}
    write(tmp_path / file, {key: np.array(value) for key, value in arrays.items()})
    model = statelift.load(ledger)
    model.load_state(tmp_path / file)
    assert model.signatures["add"](x=X)["sum"] == 15.5
    assert model.variables["calls"] == 4


def test_the_state_of_a_bundle_loads(everything, tmp_path):
    command("compile", everything, "-o", tmp_path, "--signature", "draw")
    model = statelift.load(everything)
    first = steps(model, range(2))
    model.load_state(tmp_path / "state.safetensors")
    assert_same_run(steps(model, range(2)), first)


def test_other_readers_find_what_the_manual_says(everything, tmp_path):
    model = statelift.load(everything)
    for file in FORMATS:
        model.save_state(tmp_path / file)
    tensors = safetensors.numpy.load_file(tmp_path / "state.safetensors")
    arrays = np.load(tmp_path / "state.npz")
    assert tensors["half"].dtype == ml_dtypes.bfloat16
    assert tensors["wave"].tolist() == [[1, 2], [0, 3]]
    assert tensors["words"].tobytes().decode() == "aé"
    assert tensors["words/.lengths"].tolist() == [1, 2]
    assert arrays["words"].tolist() == [b"a", "é".encode()]
    tables = [key for key in arrays if key not in model.variables]
    assert len(tables) == 6
    assert all(key.startswith("_table/") and key.endswith(("/keys", "/values")) for key in tables)


def table_key(arrays, column):
    """Of the table whose keys are strings."""
    keys = next(k for k in arrays if k.endswith("/keys") and arrays[k].dtype.kind == "S")
    return keys.removesuffix("keys") + column


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda a: a.update(wove=a.pop("wave")), "'wove'.*did you mean 'wave'"),
        (lambda a: a.pop("wave"), "lacks the variable 'wave'"),
        (lambda a: a.update(wave=np.zeros(3)), r"'wave' must be complex128\[2\]"),
        (lambda a: a.update(log=np.array([1j])), "'log' must be float32"),
        (lambda a: a.update(words=np.zeros(2)), "'words' must be string"),
        (lambda a: a.update(wave_name=a["wave"]), "'wave' twice"),
        (lambda a: a.update({"raw/.lengths": np.int64(99)}), "does not fit the bytes of 'raw'"),
        (lambda a: a.pop(table_key(a, "values")), "half of a table"),
        (lambda a: a.update({table_key(a, "values"): [1] * 9}), r"values of shape \[9\]"),
        (lambda a: a.update({table_key(a, "keys"): [1]}), "/keys' must be string"),
    ],
)
def test_a_bad_file_changes_nothing(everything, tmp_path, spoil, message):
    model = statelift.load(everything)
    steps(model, [0])
    model.save_state(tmp_path / "bad.npz")
    arrays = dict(np.load(tmp_path / "bad.npz"))
    spoil(arrays)
    np.savez(tmp_path / "bad.npz", **arrays)
    steps(model, [1])
    model.save_state(tmp_path / "before.safetensors")
    with pytest.raises(statelift.Error, match=f"bad.npz.*{message}"):
        model.load_state(tmp_path / "bad.npz")
    model.save_state(tmp_path / "after.safetensors")
    before, after = (tmp_path / f"{name}.safetensors" for name in ["before", "after"])
    assert before.read_bytes() == after.read_bytes()


def test_a_state_file_needs_a_known_extension(ledger, tmp_path):
    with pytest.raises(statelift.Error, match=r"ends in \.safetensors or \.npz"):
        statelift.load(ledger).save_state(tmp_path / "state.ckpt")


def entry(start=0, end=4, shape=(1,), dtype="F32"):
    return {"dtype": dtype, "shape": shape, "data_offsets": [start, end]}


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ({"a": entry(), "b": entry()}, "overlap"),
        ({}, "bytes after its last tensor"),
        ({"a": entry(4, 0)}, "does not fit its shape"),
        ({"a": entry(0, 2**32, [2**30])}, "cut short"),
        ({"a": entry(shape=[2**40, 2**40])}, "beyond the limit"),
        ({"a": entry(shape=[-1])}, "negative"),
        ({"a": entry(-4, 0)}, "damaged at 'a'"),
        ({"a": entry(dtype="F8_E4M3")}, "F8_E4M3, which is not supported"),
        ({"a": []}, "damaged at 'a'"),
        pytest.param('{"a":' + "[" * 10**6, "header is damaged", id="deep"),
    ],
)
def test_damaged_safetensors(ledger, tmp_path, header, message):
    text = (header if isinstance(header, str) else json.dumps(header)).encode()
    (tmp_path / "a.safetensors").write_bytes(struct.pack("<Q", len(text)) + text + bytes(4))
    with pytest.raises(statelift.Error, match=message):
        statelift.load(ledger).load_state(tmp_path / "a.safetensors")


@pytest.mark.parametrize("file", FORMATS)
def test_a_file_cut_short_anywhere_is_refused(ledger, tmp_path, file):
    model = statelift.load(ledger)
    model.save_state(tmp_path / file)
    whole = (tmp_path / file).read_bytes()
    for size in range(len(whole)):
        (tmp_path / file).write_bytes(whole[:size])
        with pytest.raises(statelift.Error, match=file):
            model.load_state(tmp_path / file)
