"""Lookup tables, the files that fill them, and a model's initializers."""

import shutil

import numpy as np
import pytest
import safetensors.numpy
import statelift
import tensorflow as tf
from harness import command
from tf_models import save, signature

v1 = tf.compat.v1
lookup = tf.lookup
LINE, NUMBER = lookup.TextFileIndex.WHOLE_LINE, lookup.TextFileIndex.LINE_NUMBER
WORDS = tf.TensorSpec([None], tf.string)
IDS = tf.TensorSpec([None], tf.int64)


def assert_equal(actual, expected):
    assert actual.keys() == expected.keys()
    for key, tensor in expected.items():
        wanted = np.array(tensor.numpy(), tensor.dtype.as_numpy_dtype)
        np.testing.assert_array_equal(actual[key], wanted, key, strict=True)


class Both:
    """A saved model, loaded by statelift and by TensorFlow."""

    def __init__(self, path):
        self.ours = statelift.load(path)
        self.theirs = tf.saved_model.load(str(path))

    def check(self, name, **inputs):
        function = self.theirs.signatures[name]
        specs = function.structured_input_signature[1]
        tensors = {key: tf.constant(value, specs[key].dtype) for key, value in inputs.items()}
        actual = self.ours.signatures[name](**{key: x.numpy() for key, x in tensors.items()})
        assert_equal(actual, function(**tensors))
        return actual


def static_table(keys, values, default, **options):
    return lookup.StaticHashTable(
        lookup.KeyValueTensorInitializer(keys, values), default, **options
    )


def file_table(path, **options):
    entries = lookup.TextFileInitializer(str(path), tf.string, LINE, tf.int64, NUMBER, **options)
    return lookup.StaticHashTable(entries, -1)


def finder(table, name="find", spec=WORDS):
    def find(x):
        return {"y": table.lookup(x), "size": table.size()}

    find.__name__ = name
    return signature(spec)(find)


def save_tables(folder, **tables):
    """Each table gets a signature of its name."""
    module = tf.Module()
    module.tables = tables
    specs = {name: tf.TensorSpec([None], table.key_dtype) for name, table in tables.items()}
    return save(folder, module, *(finder(tables[name], name, specs[name]) for name in tables))


def written(path, contents):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(contents)
    return path


def test_static_tables_of_each_type(tmp_path):
    words, ids = ["a", "", "a\0b"], np.int64([7, -1, 2**40])
    path = save_tables(
        tmp_path / "model",
        ids=static_table(words, ids, -5),
        words=static_table(ids, words, "?"),
        floats=static_table(np.int32([1, 2]), [0.5, np.nan], 9.0),
        flags=static_table(words, [True, False, True], False),
        anonymous=static_table(words, ids, -5, experimental_is_anonymous=True),
    )
    loaded = tf.saved_model.load(str(path))
    tf.saved_model.save(loaded, str(tmp_path / "again"), loaded.signatures)
    for model in (Both(path), Both(tmp_path / "again")):
        for name in ("ids", "flags", "anonymous"):
            model.check(name, x=["a\0b", "b", "", "a"])
        model.check("ids", x=[])
        model.check("words", x=[2**40, 0, -1])
        model.check("floats", x=[2, 1, 3])


MUTABLE = {
    "scalars": (lambda: lookup.experimental.MutableHashTable(tf.int64, tf.float32, -1.0), []),
    "rows": (lambda: lookup.experimental.MutableHashTable(tf.int64, tf.float32, [0.0, 1]), [2]),
    "anonymous": (
        lambda: lookup.experimental.MutableHashTable(
            tf.int64, tf.float32, -1.0, experimental_is_anonymous=True
        ),
        [],
    ),
    "dense": (
        lambda: lookup.experimental.DenseHashTable(
            tf.int64, tf.float32, [0.0, 1], -1, -2, initial_num_buckets=4
        ),
        [2],
    ),
}


@pytest.mark.parametrize("kind", MUTABLE)
def test_mutable_tables_are_restored_shared_and_rolled_back(tmp_path, kind):
    make, shape = MUTABLE[kind]
    m = tf.Module()
    m.table = table = make()

    def values(ids, scale):
        x = tf.cast(ids, tf.float32) * scale
        return tf.stack([x, -x], 1) if shape else x

    table.insert(np.int64([3, 4, 5]), values([3, 4, 5], 0.5))
    table.remove(np.int64([4]))

    @signature(IDS, IDS)
    def change(add, drop):
        table.insert(add, values(add, 2.0))
        table.remove(drop)
        with tf.control_dependencies([tf.debugging.assert_less(table.size(), np.int64(9), "full")]):
            return {"size": table.size()}

    @signature()
    def export():
        keys, found = table.export()
        keys = tf.reshape(keys, [-1])
        order = tf.argsort(keys, direction="DESCENDING")[: table.size()]
        return {"keys": tf.gather(keys, order), "y": tf.gather(found, order), "n": tf.size(keys)}

    @signature()
    def double():
        keys, found = table.export()
        tf.raw_ops.LookupTableImportV2(
            table_handle=table.resource_handle, keys=keys, values=found * 2
        )
        return {"size": table.size()}

    model = Both(save(tmp_path, m, finder(table, spec=IDS), change, export, double))
    every = list(range(20))
    with pytest.raises(statelift.Error, match="full"):
        model.ours.signatures["change"](add=every, drop=[3, 7])
    model.check("find", x=every)
    model.check("change", add=[1, 3, 1, 8, 9], drop=[5, 6])
    model.check("export")
    model.check("double")
    model.check("find", x=every)


def test_a_large_table_through_many_changes(tmp_path):
    m = tf.Module()
    m.table = lookup.experimental.MutableHashTable(tf.int64, tf.string, "")

    @signature(IDS, IDS)
    def change(add, drop):
        m.table.insert(add, tf.strings.as_string(add + m.table.size()))
        m.table.remove(drop)
        return {"size": m.table.size()}

    model = Both(save(tmp_path, m, finder(m.table, spec=IDS), change))
    ids = np.random.default_rng(0).integers
    for limit in [8] * 30 + [60_000] * 3:
        model.check("change", add=ids(limit, size=limit), drop=ids(limit, size=limit // 2))
        model.check("find", x=np.arange(limit))


@pytest.mark.parametrize("dtype", [tf.int64, tf.string])
def test_an_export_is_in_the_order_of_the_bytes_of_its_keys(tmp_path, dtype):
    m = tf.Module()
    m.table = lookup.experimental.MutableHashTable(dtype, tf.int64, 0)

    @signature(IDS)
    def export(x):
        m.table.insert(x if dtype == tf.int64 else tf.strings.as_string(x), x)
        return {"values": m.table.export()[1]}

    def bytes_of(number):
        return number.tobytes() if dtype == tf.int64 else str(number).encode()

    x = np.random.default_rng(0).permutation(1000) - 500
    x = np.concatenate([x, x + 10**10])
    values = statelift.load(save(tmp_path, m, export)).signatures["export"](x=x)["values"]
    assert list(values) == sorted(x, key=bytes_of)


def test_dense_table_with_rows_of_strings_as_keys(tmp_path):
    m = tf.Module()
    m.table = lookup.experimental.DenseHashTable(tf.string, tf.int64, -1, ["", ""], ["", "-"])
    m.table.insert([["a", "bc"], ["ab", "c"]], [1, 2])
    model = Both(save(tmp_path, m, finder(m.table, spec=tf.TensorSpec([None, 2], tf.string))))
    model.check("find", x=[["ab", "c"], ["abc", ""], ["a", "bc"]])
    with pytest.raises(statelift.Error, match="empty_key or deleted_key"):
        model.ours.signatures["find"](x=[["", "-"]])


def test_a_saved_table_does_not_pass_for_an_empty_one(tmp_path):
    table = lookup.experimental.MutableHashTable(tf.string, tf.int64, -1)
    table.insert(["a"], [1])
    shutil.rmtree(save_tables(tmp_path, find=table) / "variables")
    with pytest.raises(statelift.Error, match="the checkpoint lacks the table"):
        statelift.load(tmp_path).signatures["find"](x=["a"])


def test_columns_offsets_and_files_of_one_name(tmp_path):
    def columns(path, dtype, **options):
        entries = lookup.TextFileInitializer(str(path), tf.string, 2, dtype, 0, **options)
        return lookup.StaticHashTable(entries, tf.zeros([], dtype))

    numbers = written(tmp_path / "numbers", b" +3 ,,a\n-4,x,b,c\n")
    path = save_tables(
        tmp_path / "model",
        first=file_table(written(tmp_path / "1/words", b"a\nb\nc\n"), vocab_size=2),
        second=file_table(written(tmp_path / "2/words", b"c\n b\na\n"), value_index_offset=5),
        ints=columns(numbers, tf.int32, delimiter=","),
        floats=columns(written(tmp_path / "floats", b"1e-3\t\ta\n-inf\t\tb\n"), tf.float32),
    )
    model = Both(path)
    for name in model.theirs.signatures:
        model.check(name, x=["a", "b", " b", "c"])


@pytest.fixture(scope="module")
def vocabulary_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vocabulary")
    table = file_table(written(folder / "words.txt", b"red\ngreen\n"))
    path = save_tables(folder / "model", find=table, other=static_table(["a"], [1], 0))
    (folder / "words.txt").unlink()
    return path


@pytest.fixture
def asset(vocabulary_model, tmp_path):
    """The vocabulary in a copy of that model."""
    return shutil.copytree(vocabulary_model, tmp_path / "moved") / "assets/words.txt"


@pytest.mark.parametrize("contents", [b"red\r\ngreen\r\n", b"red\ngreen", b"red\r\ngreen\n\n"])
def test_line_endings_make_no_difference(asset, contents):
    asset.write_bytes(contents)
    found = statelift.load(asset.parents[1]).signatures["find"](x=["green", "red", ""])
    assert (found["y"].tolist(), found["size"]) == ([1, 0, -1], 2)


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"\xef\xbb\xbfred\ngreen\n", "byte order mark"),
        ("red\ngreen\n".encode("utf-16"), "UTF-16"),
        (b"red\rgreen\r", "carriage returns"),
        (b"red\n\ngreen\n", "line 2 is empty"),
        (b"red\nred\n", "two values for the key 'red'"),
        (b"", "it is empty"),
        (None, r"lacks the file .*words\.txt"),
    ],
)
def test_a_bad_vocabulary_stops_only_its_signature_until_mended(asset, contents, message):
    asset.unlink() if contents is None else asset.write_bytes(contents)
    model = statelift.load(asset.parents[1])
    with pytest.raises(statelift.Error, match=message):
        model.signatures["find"](x=["red"])
    assert model.signatures["other"](x=["a"])["y"] == [1]
    asset.write_bytes(b"green\nred\n")
    assert model.signatures["find"](x=["red"])["y"] == [1]


def test_assets_are_found_after_a_change_of_directory(asset, monkeypatch):
    monkeypatch.chdir(asset.parents[1])
    model = statelift.load("saved_model.pb")
    monkeypatch.chdir("..")
    assert model.signatures["find"](x=["green"])["y"] == [1]


def test_a_model_reads_only_from_its_folder(tmp_path):
    @signature(tf.TensorSpec([], tf.string))
    def count(name):
        table = tf.raw_ops.AnonymousHashTable(key_dtype=tf.string, value_dtype=tf.int64)
        tf.raw_ops.InitializeTableFromTextFileV2(
            table_handle=table, filename=name, key_index=LINE, value_index=NUMBER
        )
        return {"size": tf.raw_ops.LookupTableSizeV2(table_handle=table)}

    path = save(tmp_path / "model", tf.Module(), count)
    outside = written(tmp_path / "model2/words", b"a\n")
    written(path / "assets/one", b"a\n")
    written(path / "assets/two", b"a\nb\n")
    (path / "link").symlink_to(outside)
    (tmp_path / "alias").symlink_to(path)
    count = statelift.load(tmp_path / "alias").signatures["count"]
    assert count(name="assets/one")["size"] == 1
    assert count(name=str(path / "assets/two"))["size"] == 2
    for name in (str(outside), "../model2/words", "link", "absent/../link"):
        with pytest.raises(statelift.Error, match="outside the model's folder"):
            count(name=name)


def save_graph(folder, outputs, inputs=None, **options):
    """Saves the default graph, with a signature for each output."""
    info = v1.saved_model.build_tensor_info
    signatures = {
        name: v1.saved_model.build_signature_def(
            {key: info(x) for key, x in (inputs or {}).items()}, {"y": info(y)}
        )
        for name, y in outputs.items()
    }
    builder = v1.saved_model.Builder(str(folder))
    assets = v1.get_collection(v1.GraphKeys.ASSET_FILEPATHS)
    builder.add_meta_graph_and_variables(
        v1.get_default_session(), ["serve"], signatures, assets, **options
    )
    builder.save()
    return folder


@pytest.mark.parametrize("key", ["saved_model_main_op", "legacy_init_op", None])
def test_tensorflow1_tables(tmp_path, key):
    words = written(tmp_path / "words.txt", b"red\ngreen\n")
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.string, [None])
        weights = lookup.experimental.MutableHashTable(tf.int64, tf.float32, -1.0)
        y = weights.lookup(file_table(words).lookup(x))
        session.run([v1.tables_initializer(), weights.insert(np.int64([1]), [2.5])])
        if key:
            v1.add_to_collection(key, v1.tables_initializer())
        path = save_graph(tmp_path / "model", {"find": y}, {"x": x})
        expected = session.run(y, {x: ["green", "red", "blue"]})
    words.unlink()
    found = statelift.load(path).signatures["find"](x=["green", "red", "blue"])
    np.testing.assert_array_equal(found["y"], expected)
    named = statelift.load(path, feeds={"x": x.name}, fetches={"y": y.name})
    assert named.signatures["serving_default"](x=["green"])["y"] == expected[:1]

    if key:
        loaded = tf.saved_model.load(str(path))
        tf.saved_model.save(loaded, str(tmp_path / "again"), {"find": loaded.signatures["find"]})
        Both(tmp_path / "again").check("find", x=["green", "red"])


def test_frozen_graph_with_the_oldest_table_ops(tmp_path):
    with tf.Graph().as_default() as graph, v1.Session() as session:
        table = tf.raw_ops.HashTable(key_dtype=tf.string, value_dtype=tf.int64)
        fill = tf.raw_ops.InitializeTable(table_handle=table, keys=["a"], values=np.int64([4]))
        x = v1.placeholder(tf.string, [None])
        y = tf.raw_ops.LookupTableFind(table_handle=table, keys=x, default_value=np.int64(-1))
        session.run(fill)
        expected = session.run(y, {x: ["b", "a"]})
    path = written(tmp_path / "frozen.pb", graph.as_graph_def().SerializeToString())
    model = statelift.load(path, feeds={"x": x.name}, fetches={"y": y.name})
    np.testing.assert_array_equal(model.signatures["serving_default"](x=["b", "a"])["y"], expected)


@pytest.mark.parametrize("use_resource", [False, True])
def test_init_op_sets_local_and_saved_variables(tmp_path, use_resource):
    with tf.Graph().as_default(), v1.Session() as session:
        local = {"collections": [v1.GraphKeys.LOCAL_VARIABLES], "use_resource": use_resource}
        w = v1.Variable(2.0, name="w", use_resource=use_resource)
        step = v1.Variable(7, name="step", use_resource=use_resource)
        start = v1.Variable(w * 10, name="start", **local)
        lost = v1.Variable(v1.py_func(abs, [w], tf.float32), validate_shape=False, **local)
        x = v1.placeholder(tf.float32, [None])
        outputs = {
            "mean": v1.metrics.mean(x)[1],
            "train": tf.identity(w.assign_add(tf.reduce_sum(x))),
            "start": start + 0,
            "lost": lost + 0,
        }
        session.run(v1.global_variables_initializer())
        init = tf.group(v1.local_variables_initializer(), step.assign(0))
        path = save_graph(tmp_path / "model", outputs, {"x": x}, main_op=init)
        session.run(init)
        calls = [("train", [1.0]), ("mean", [1.0, 2]), ("start", [0.0]), ("mean", [6.0])]
        expected = [session.run(outputs[name], {x: value}) for name, value in calls]

    model = statelift.load(path)
    assert (model.variables["step"], model.variables["w"]) == (0, 2)
    assert [model.signatures[name](x=value)["y"] for name, value in calls] == expected
    with pytest.raises(statelift.Error, match=r"(?s)initializer.*PyFunc"):
        model.signatures["lost"](x=[0.0])

    command("compile", path, "-o", tmp_path / "bundle", "--signature", "mean", "--shape", "x=2")
    state = safetensors.numpy.load_file(tmp_path / "bundle/state.safetensors")
    assert (state["step"], state["mean/count"], state["mean/total"]) == (0, 0, 0)
