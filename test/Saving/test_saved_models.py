"""Writing SavedModels, which both of TensorFlow's loaders then read."""

import shutil

import numpy as np
import pytest
import statelift
import tensorflow as tf
from harness import EXAMPLES, assert_identical, assert_same, command, contents_of, normal
from tensorflow.core.protobuf import saved_model_pb2
from tf_models import module_of, save, signature

v1 = tf.compat.v1
lookup = tf.lookup.experimental
X = np.float32([1, 1, 1])


def in_session(folder, name, inputs, tag="serve"):
    with v1.Session(graph=tf.Graph()) as session:
        definition = v1.saved_model.load(session, [tag], str(folder)).signature_def[name]
        feeds = {definition.inputs[key].name: value for key, value in inputs.items()}
        return session.run({key: info.name for key, info in definition.outputs.items()}, feeds)


def in_python(folder, name, inputs):
    loaded = tf.saved_model.load(str(folder))
    outputs = loaded.signatures[name](**{key: tf.constant(value) for key, value in inputs.items()})
    return {key: value.numpy() for key, value in outputs.items()}


def assert_all_continue(model, folder, name, assert_equal=assert_same, **inputs):
    """Saves the model, and has each loader make the call that the model makes next."""
    model.save(folder)
    expected = model.signatures[name](**inputs)
    assert_identical(statelift.load(folder).signatures[name](**inputs), expected)
    assert_equal(in_python(folder, name, inputs), expected)
    assert_equal(in_session(folder, name, inputs), expected)


def test_variables_of_every_kind(tmp_path):
    m = module_of(half=tf.constant([1], tf.bfloat16), wave=np.complex128(1j), words=["", "a" * 130])
    m.log = tf.Variable([0.5], shape=[None])
    m.note = tf.train.Checkpoint(unused=tf.Variable([[True]]))

    @signature()
    def step():
        return {
            "half": m.half.assign(m.half * 2),
            "wave": m.wave.assign(m.wave * 1j),
            "words": m.words.assign(m.words + b"\xff\0"),
            "log": m.log.assign(tf.concat([m.log, m.log], 0)),
        }

    # This policy cuts tensors into slices, over several files.
    policy = tf.train.experimental.MaxShardSizePolicy(256)
    m.wide = tf.Variable(normal(40, 3))
    tf.saved_model.save(
        m,
        tmp_path / "a",
        {"step": step},
        tf.saved_model.SaveOptions(experimental_sharding_callback=policy),
    )
    model = statelift.load(tmp_path / "a")
    model.signatures["step"]()
    model.variables["wide"] = normal(40, 3, seed=1)
    assert_all_continue(model, tmp_path / "b", "step", assert_identical)
    assert_identical({"": tf.saved_model.load(tmp_path / "b").wide}, {"": normal(40, 3, seed=1)})


def test_both_copies_of_a_weight_are_trained(tmp_path):
    m = module_of(first=X, second=X)

    @signature(tf.TensorSpec([3]))
    def train(x):
        return {"y": m.second.assign_add(x)}

    # As in many releases of Keras 3, the object graph binds one copy, and the main graph the other.
    file = save(tmp_path / "a", m, train) / "saved_model.pb"
    saved = saved_model_pb2.SavedModel.FromString(file.read_bytes())
    objects = saved.meta_graphs[0].object_graph_def
    first = next(child for child in objects.nodes[0].children if child.local_name == "first")
    for function in objects.concrete_functions.values():
        function.bound_inputs[:] = [first.node_id]
    file.write_bytes(saved.SerializeToString())

    model = statelift.load(file)
    model.signatures["train"](x=X)
    assert (model.variables["first"][0], model.variables["second"][0]) == (2, 1)
    assert_all_continue(model, tmp_path / "b", "train", x=X)


TABLES = {
    "strings": (lambda: lookup.MutableHashTable(tf.string, tf.float32, -1.0), [], str),
    "rows": (lambda: lookup.MutableHashTable(tf.int64, tf.float32, [0.0, 0]), [2], int),
    "dense": (lambda: lookup.DenseHashTable(tf.int64, tf.float32, -1.0, -1, -2, 4), [], int),
    "dense strings": (
        lambda: lookup.DenseHashTable(tf.string, tf.float32, [0.0, 0], "", "-", 4),
        [2],
        str,
    ),
    "dense pairs": (
        lambda: lookup.DenseHashTable(tf.int64, tf.float32, -1.0, [0, 0], [0, 1], 4),
        [],
        lambda n: [n, 7 - n],
    ),
}


@pytest.mark.parametrize("kind", TABLES)
def test_mutable_tables(tmp_path, kind):
    make, row, key_of = TABLES[kind]
    m = tf.Module()
    m.table = make()
    keys = np.array([key_of(n * 12) for n in range(-30, 30)])
    spec = tf.TensorSpec([None, *keys.shape[1:]], m.table.key_dtype)

    @signature(spec, tf.TensorSpec([None, *row]))
    def put(keys, values):
        m.table.insert(keys, values)
        m.table.remove(keys[:5])
        return {"size": m.table.size()}

    @signature(spec)
    def find(keys):
        return {"y": m.table.lookup(keys), "size": m.table.size()}

    model = statelift.load(save(tmp_path / "a", m, put, find))
    model.signatures["put"](keys=keys[:50], values=normal(50, *row))
    model.save_state(tmp_path / "state.npz")
    # Whoever writes a state file need not know where TensorFlow keeps each key.
    np.savez(
        tmp_path / "state.npz", **{k: v[::-1] for k, v in np.load(tmp_path / "state.npz").items()}
    )
    assert_all_continue(model, tmp_path / "b", "find", keys=keys)
    model.load_state(tmp_path / "state.npz")
    assert_all_continue(model, tmp_path / "b", "find", keys=keys)
    assert model.signatures["find"](keys=keys)["size"] == 45


@pytest.mark.parametrize("as_text", [False, True])
def test_tensorflow1_with_partitions_shards_and_two_graphs(tmp_path, as_text):
    builder = v1.saved_model.Builder(str(tmp_path / "a"))
    with tf.Graph().as_default(), v1.Session(config=v1.ConfigProto(device_count={"CPU": 2})) as run:
        partitioner = v1.fixed_size_partitioner(2, axis=1)
        w = v1.get_variable("w", [3, 5], partitioner=partitioner, use_resource=False)
        with tf.device("/cpu:1"):
            other = v1.Variable(8.0, name="other")
        table = lookup.MutableHashTable(tf.int64, tf.float32, 0.0)
        x, key = v1.placeholder(tf.float32, [3]), np.int64(1)
        changes = [v1.assign_add(part, part * x[:, None]) for part in w]
        with tf.control_dependencies([table.insert(key, table.lookup(key) + x[0])]):
            outputs = {"w": tf.concat(changes, 1), "sum": table.lookup(key), "other": other + 0}
        signatures = {"step": v1.saved_model.predict_signature_def({"x": x}, outputs)}
        run.run(v1.global_variables_initializer())
        builder.add_meta_graph_and_variables(run, ["serve"], signatures)
        builder.add_meta_graph(["train"], signatures)
    builder.save(as_text=as_text)

    model = statelift.load(tmp_path / "a")
    model.signatures["step"](x=[1, 2, 3])
    model.variables["other"] = 9
    model.save(tmp_path / "b")
    assert set(contents_of(tmp_path / "b")) == set(contents_of(tmp_path / "a"))
    assert (tmp_path / "b/variables/variables.data-00001-of-00002").exists()
    expected = model.signatures["step"](x=X)
    for tag in ["serve", "train"]:
        assert_same(in_session(tmp_path / "b", "step", {"x": X}, tag), expected)
    assert_identical(statelift.load(tmp_path / "b").signatures["step"](x=X), expected)


@pytest.fixture
def copy(ledger, tmp_path):
    return shutil.copytree(ledger, tmp_path / "model")


def test_the_other_files_are_kept(copy, tmp_path):
    extras = ["keras_metadata.pb", "assets/words.txt", "assets.extra/deep/warmup é"]
    for name in extras:
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        (copy / name).write_text(name)
    statelift.load(copy).save(tmp_path / "new/1")
    before, after = contents_of(copy), contents_of(tmp_path / "new/1")
    assert set(before) == set(after)
    for name in [*extras, "saved_model.pb"]:
        assert before[name] == after[name]


def test_the_fingerprint_follows_the_weights(ledger, tmp_path):
    command("run", ledger, "--signature", "add", "--input", "x=[1,2,3]", "--save-model", tmp_path)

    def stored_and_true_hash(folder):
        index = (folder / "variables/variables.index").read_bytes()
        stored = tf.saved_model.experimental.read_fingerprint(str(folder))
        return stored.checkpoint_hash, int(tf.fingerprint([index]).numpy().view(np.uint64)[0, 0])

    old, new = stored_and_true_hash(ledger), stored_and_true_hash(tmp_path)
    assert old[0] == old[1] != new[0] == new[1]
    assert in_python(tmp_path, "add", {"x": X})["sum"] == 24


def test_saving_over_the_folder_that_is_mapped(tmp_path):
    m = module_of(big=normal(1 << 20), count=0)

    @signature()
    def step():
        return {"count": m.count.assign_add(1)}

    model = statelift.load(save(tmp_path, m, step))
    for count in [1, 2]:
        model.signatures["step"]()
        model.save(tmp_path)
        expected = {"big": normal(1 << 20), "count": np.int32(count)}
        assert_identical(statelift.load(tmp_path).variables, expected)
    model.reset()
    assert model.variables["count"] == 0


@pytest.mark.parametrize(
    ("is_model", "foreign"),
    [(False, "notes.txt"), (False, "assets/logo.png"), (True, ".git/HEAD"), (True, "variables/x")],
)
def test_a_folder_that_is_not_ours_is_never_overwritten(ledger, tmp_path, is_model, foreign):
    if is_model:
        shutil.copytree(ledger, tmp_path, dirs_exist_ok=True)
    (tmp_path / foreign).parent.mkdir(exist_ok=True)
    (tmp_path / foreign).write_text("mine")
    before = contents_of(tmp_path)
    model = statelift.load(ledger)
    with pytest.raises(statelift.Error, match="no part of a SavedModel"):
        model.save(tmp_path)
    with pytest.raises(statelift.Error, match="is not a folder"):
        model.save(tmp_path / foreign)
    assert contents_of(tmp_path) == before


@pytest.mark.parametrize("link", ["assets/words.txt", "assets.extra", "keras_metadata.pb"])
def test_nothing_is_copied_from_outside_the_folder(copy, tmp_path, link):
    (tmp_path / "private").mkdir()
    (tmp_path / "private/key").write_text("secret")
    (copy / link).symlink_to(tmp_path / ("private" if link == "assets.extra" else "private/key"))
    with pytest.raises(statelift.Error, match="outside the model's folder"):
        statelift.load(copy).save(tmp_path / "new")
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    ("slices", "message"),
    [(["3 0,2", "3 1,1"], "overlap"), (["3 0,1", "3 1,1"], "do not cover it")],
)
def test_slices_that_leave_a_gap_are_not_saved_as_values(copy, tmp_path, slices, message):
    prefix, key = str(copy / "variables/variables"), "total/.ATTRIBUTES/VARIABLE_VALUE"
    reader = tf.train.load_checkpoint(prefix)
    rows = [(k, "", reader.get_tensor(k)) for k in reader.get_variable_to_shape_map() if k != key]
    rows += [(key, each, tf.ones(int(each[-1]))) for each in slices]
    names, specs, tensors = map(list, zip(*rows, strict=True))
    tf.raw_ops.SaveV2(prefix=prefix, tensor_names=names, shape_and_slices=specs, tensors=tensors)
    with pytest.raises(statelift.Error, match=f"the slices of 'total.*{message}"):
        statelift.load(copy).save(tmp_path / "new")


def test_graphs_that_changed_since_the_load_are_not_copied(copy, tmp_path):
    model = statelift.load(copy)
    (copy / "saved_model.pb").write_bytes(b"another model")
    with pytest.raises(statelift.Error, match="removed or replaced since it was loaded"):
        model.save(tmp_path / "new")


def test_only_a_saved_model_is_saved_as_one(tmp_path):
    (tmp_path / "a.mlir").write_text("func.func @main() { return }")
    with tf.Graph().as_default() as graph:
        tf.constant(1.0, name="y")
    (tmp_path / "a.pb").write_bytes(graph.as_graph_def().SerializeToString())
    for model in [
        statelift.load(tmp_path / "a.mlir"),
        statelift.load(tmp_path / "a.pb", fetches={"y": "y:0"}),
    ]:
        with pytest.raises(statelift.Error, match=r"only a SavedModel.*safetensors"):
            model.save(tmp_path / "new")


def test_another_model_is_replaced_only_if_we_wrote_it(ledger, tmp_path):
    spirals = EXAMPLES / "spirals"
    theirs = shutil.copytree(spirals, tmp_path / "theirs")
    before = contents_of(theirs)
    model = statelift.load(ledger)
    with pytest.raises(statelift.Error, match="another SavedModel, which statelift did not write"):
        model.save(theirs)
    assert contents_of(theirs) == before

    statelift.load(spirals).save(tmp_path / "ours")
    model.save(tmp_path / "ours")
    assert_identical(statelift.load(tmp_path / "ours").variables, model.variables)
