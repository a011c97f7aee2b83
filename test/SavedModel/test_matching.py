"""Which tensor a variable, an input or an output gets, compared with TensorFlow's loaders."""

import contextlib

import numpy as np
import pytest
import safetensors.numpy
import statelift
import tensorflow as tf
from crafted import S, const, node, write
from harness import assert_same
from sessions import assert_as_in_session, editing, in_session, save_graph
from tf_models import SCALAR, module_of, save, signature
from xla_bundle import Bundle

v1 = tf.compat.v1
Checkpoint = tf.train.Checkpoint


# TensorFlow 2: checkpoints of the same objects that were numbered otherwise.


def table_of(value):
    table = tf.lookup.experimental.MutableHashTable(tf.int64, tf.float32, -1.0)
    table.insert(np.int64(1), value)
    return table


def save_objects(folder):
    m = module_of(z=[1.0, 2.0], b=[3.0, 4.0])
    m.alias, m.second, m.first = m.z, table_of(5.0), table_of(6.0)

    @signature()
    def step():
        one = np.int64(1)
        m.first.insert(one, m.first.lookup(one) + 1)
        tables = tf.stack([m.first.lookup(one), m.second.lookup(one)])
        return {"z": m.z.assign_add([1.0, 1.0]), "b": m.b.read_value(), "tables": tables}

    save(folder, m, step)
    return {name: getattr(m, name) for name in ("z", "b", "alias", "second", "first")}


def rewrite_checkpoint(folder, objects, changes):
    kept = {name: each for name, each in (objects | changes).items() if each is not None}
    Checkpoint(**kept).write(f"{folder}/variables/variables")


@pytest.mark.parametrize(
    "changes",
    [
        lambda: {"an_extra": tf.Variable([7.0, 7.0]), "extra_table": table_of(8.0)},
        lambda: {"z": None},
        lambda: {"alias": tf.Variable([7.0, 8.0])},
    ],
    ids=["extra objects", "only the second path", "paths that part"],
)
def test_a_checkpoint_is_matched_by_names(tmp_path, changes):
    rewrite_checkpoint(tmp_path / "a", save_objects(tmp_path / "a"), changes())
    model, loaded = statelift.load(tmp_path / "a"), tf.saved_model.load(tmp_path / "a")
    assert_same(model.signatures["step"](), loaded.signatures["step"]())
    model.save(tmp_path / "b")
    expected = loaded.signatures["step"]()
    assert_same(statelift.load(tmp_path / "b").signatures["step"](), expected)
    assert_same(tf.saved_model.load(tmp_path / "b").signatures["step"](), expected)


def test_a_checkpoint_of_other_objects_is_refused(tmp_path):
    objects = save_objects(tmp_path)
    for changes, message in [
        ({"b": None, "c": objects["b"]}, "lacks the variable 'b_name'"),
        ({"b": objects["z"]}, "lacks the variable 'b_name'"),
        ({"b": tf.Module()}, "lacks the variable 'b_name'"),
        ({"b": tf.Variable([1.0])}, r"is float32\[2\], but the checkpoint has float32\[1\]"),
        ({"b": tf.Variable([1, 2])}, r"is float32\[2\], but the checkpoint has int32\[2\]"),
        ({"first": None}, "lacks the table"),
        ({"first": tf.Module()}, "lacks the table"),
    ]:
        rewrite_checkpoint(tmp_path, objects, changes)
        with pytest.raises(statelift.Error, match=message):
            statelift.load(tmp_path).signatures["step"]()


def test_slots_are_matched_by_their_variable_and_name(tmp_path):
    m = module_of(z=[1.0], b=[2.0])
    m.optimizer = v1.train.RMSPropOptimizer(0.1, momentum=0.5)
    m.optimizer.apply_gradients([(tf.constant([3.0]), m.z), (tf.constant([-7.0]), m.b)])

    @signature()
    def slots():
        names = m.optimizer.get_slot_names()
        return {v.name[0] + n: m.optimizer.get_slot(v, n) + 0 for v in (m.z, m.b) for n in names}

    save(tmp_path, m, slots)
    rewrite_checkpoint(tmp_path, {"z": m.z, "b": m.b, "optimizer": m.optimizer}, {})
    assert_same(statelift.load(tmp_path).signatures["slots"](), slots())


# TensorFlow 1: savers and shared names.


def variable(name, value, resource=False):
    return v1.Variable(value, name=name, use_resource=resource)


def two_variables():
    return {
        "w": ({}, {"y": variable("w", [1.0, 2.0]) * 2}),
        "u": ({}, {"y": variable("u", [3.0, 4.0], resource=True) * 2}),
    }


def test_only_the_saver_of_the_saver_def_restores(tmp_path):
    def savers():
        w, u = v1.global_variables()
        v1.train.Saver([w, u])
        exporting = v1.train.Saver({"u": w}, sharded=True)
        v1.train.Saver({"u": u})
        return exporting

    model = assert_as_in_session(save_graph(tmp_path, two_variables, savers), ("w", {}))
    with pytest.raises(statelift.Error, match="read before it has a value"):
        model.signatures["u"]()


@pytest.mark.parametrize("extension", ["npz", "safetensors"])
def test_a_state_may_hold_what_the_saver_does_not_restore(tmp_path, extension):
    def define():
        variable("idle", 1.0)
        handle = tf.raw_ops.VarHandleOp(dtype=tf.float32, shape=[], name="node", shared_name="own")
        read = tf.raw_ops.ReadVariableOp(resource=handle, dtype=tf.float32)
        return {"f": ({}, {"y": variable("w", 1.0) + read})}

    folder = save_graph(tmp_path / "a", define, lambda: v1.train.Saver(v1.global_variables()[1:]))
    model, file = statelift.load(folder), tmp_path / f"state.{extension}"
    # Version 0.1 took each node that a checkpoint named for a saved variable.
    old = {key: np.array(value, "f") for key, value in {"idle": 1, "node": 2, "w": 4}.items()}
    np.savez(file, **old) if extension == "npz" else safetensors.numpy.save_file(old, file)
    model.load_state(file)
    assert model.signatures["f"]()["y"] == 6


def test_a_part_of_a_variable_is_read_without_the_others(tmp_path):
    def define():
        start = tf.constant([1.5, 2.5, 3.5])
        parts = v1.get_variable("p", initializer=start, partitioner=v1.fixed_size_partitioner(3))
        return {f"p{i}": ({}, {"y": part + 0}) for i, part in enumerate(parts)}

    data = save_graph(tmp_path, define) / "variables/variables.data-00000-of-00001"
    data.write_bytes(data.read_bytes().replace(np.float32(3.5).tobytes(), bytes(4)))
    model = statelift.load(tmp_path)
    assert model.signatures["p1"]()["y"] == 2.5
    with pytest.raises(statelift.Error, match="fails its checksum"):
        model.signatures["p2"]()


def test_a_saver_may_reshape_but_not_miss(tmp_path):
    def rewrite(folder, **tensors):
        prefix, slices = f"{folder}/variables/variables", [""] * len(tensors)
        names, values = list(tensors), list(tensors.values())
        tf.raw_ops.SaveV2(
            prefix=prefix, tensor_names=names, shape_and_slices=slices, tensors=values
        )

    column = tf.constant([[5.0], [6.0]])
    reshaping = save_graph(tmp_path / "a", two_variables, lambda: v1.train.Saver(reshape=True))
    rewrite(reshaping, w=column, u=column)
    assert_as_in_session(reshaping, ("w", {}), ("u", {}))

    plain = save_graph(tmp_path / "b", two_variables)
    for tensors, message in [({"w": column, "u": column}, "checkpoint has"), ({"u": 1.0}, "lacks")]:
        rewrite(plain, **tensors)
        with pytest.raises(tf.errors.OpError):
            in_session(plain, [])
        with pytest.raises(statelift.Error, match=message):
            statelift.load(plain)


def test_with_no_saver_def_the_global_variables_are_restored(tmp_path):
    def define():
        parts = v1.get_variable("p", [3, 2], partitioner=v1.fixed_size_partitioner(2))
        return two_variables() | {"p": ({}, {"y": tf.convert_to_tensor(parts)})}

    with editing(save_graph(tmp_path, define)) as meta:
        meta.ClearField("saver_def")
    assert_as_in_session(tmp_path, ("w", {}), ("u", {}), ("p", {}))


@pytest.mark.parametrize("resource", [False, True])
def test_variables_are_one_by_container_and_shared_name(tmp_path, resource):
    def declare(name, **shared):
        op = tf.raw_ops.VarHandleOp if resource else tf.raw_ops.VariableV2
        return op(dtype=tf.float32, shape=[], name=name, **shared)

    def read(handle):
        if resource:
            return tf.raw_ops.ReadVariableOp(resource=handle, dtype=tf.float32)
        return handle + 0

    def put(handle, value):
        if not resource:
            return v1.assign(handle, value)
        with tf.control_dependencies([tf.raw_ops.AssignVariableOp(resource=handle, value=value)]):
            return read(handle)

    def define():
        variable("w", 1.0, resource)
        x = v1.placeholder(tf.float32, [])
        handles = {
            "same": declare("same", shared_name="w"),
            "default": declare("default", shared_name="w", container="localhost"),
            "elsewhere": declare("elsewhere", shared_name="w", container="c"),
            "lookalike": declare("lookalike", shared_name="c/w"),
        }
        puts = {f"put {k}": ({"x": x}, {"y": put(h, x)}) for k, h in handles.items()}
        return puts | {k: ({}, {"y": read(h)}) for k, h in handles.items()}

    names = ["same", "default", "elsewhere", "lookalike"]
    calls = [("same", {})] + [(f"put {name}", {"x": 2.0 + i}) for i, name in enumerate(names)]
    folder = save_graph(tmp_path, define)
    model = assert_as_in_session(folder, *calls, *((name, {}) for name in names))
    assert model.variables["w"] == model.variables["same"] == 3


def test_a_variable_with_two_keys_stays_one_in_files(tmp_path):
    with tf.Graph().as_default():
        count = v1.get_variable("count", initializer=0.0, use_resource=True)
        tf.identity(count.assign_add(1.0), "bump")
        part = v1.train.export_meta_graph()

    def define():
        for scope in "ab":
            v1.train.import_meta_graph(part, import_scope=scope)
        named = v1.get_default_graph().get_tensor_by_name
        return {scope: ({}, {"y": named(f"{scope}/bump:0")}) for scope in "ab"}

    def counts(value):
        return dict.fromkeys(["a/count", "b/count"], np.float32(value))

    model = assert_as_in_session(save_graph(tmp_path / "a", define), ("a", {}), ("b", {}))
    assert_same(model.variables, counts(2))
    model.save(tmp_path / "b")
    assert assert_as_in_session(tmp_path / "b", ("b", {})).variables["a/count"] == 3

    model.compile(tmp_path / "bundle")
    bundle = Bundle(tmp_path / "bundle")
    assert [bundle.call(name, {})["y"] for name in "ba"] == [3, 4]
    assert_same(bundle.variables, counts(4))
    assert_same(model.signatures["b"].to_jax()(dict(model.variables))[0], counts(3))

    model.save_state(tmp_path / "state.npz")
    model.variables["b/count"] = 9
    assert model.signatures["a"]()["y"] == 10
    model.load_state(tmp_path / "state.npz")
    assert_same(model.variables, counts(2))
    # Version 0.1 wrote only to the node that a signature named.
    for stale in counts(0):
        np.savez(tmp_path / "state.npz", **counts(5) | {stale: np.float32(0)})
        model.load_state(tmp_path / "state.npz")
        assert_same(model.variables, counts(5))
    np.savez(tmp_path / "state.npz", **counts(1) | {"b/count": np.float32(2)})
    with pytest.raises(statelift.Error, match="which are one variable"):
        model.load_state(tmp_path / "state.npz")


# Signatures.


def test_a_signature_is_the_tensors_that_its_keys_name(tmp_path):
    m = module_of(total=1.0, idle=8.0)

    @signature(SCALAR, SCALAR)
    def step(x, z):
        return {"p": m.total.assign_add(x - z), "q": x * z, "r": x / z}

    with editing(save(tmp_path, m, step)) as meta:
        edited = meta.signature_def["edited"]
        edited.CopyFrom(meta.signature_def["step"])
        edited.inputs["a"].CopyFrom(edited.inputs.pop("z"))
        for new, old in [("s", "p"), ("p", "r"), ("again", "r")]:
            edited.outputs[new].CopyFrom(edited.outputs[old])
        del edited.outputs["q"]
        meta.graph_def.node.append(node("after", "Neg", edited.outputs["s"].name, T=tf.float32))
        for key, name in [
            ("after", "after:0"),
            ("echo", edited.inputs["x"].name),
            ("idle", "idle_name/Read/ReadVariableOp:0"),
        ]:
            edited.outputs[key].CopyFrom(edited.outputs["s"])
            edited.outputs[key].name = name
    assert_as_in_session(tmp_path, ("edited", {"x": 5.0, "a": 2.0}), ("step", {"x": 1.0, "z": 4.0}))


def test_a_signature_with_no_outputs_still_runs(tmp_path):
    m = module_of(total=1.0)

    @signature(SCALAR)
    def add(x):
        m.total.assign_add(x)
        return {}

    model = statelift.load(save(tmp_path, m, add))
    assert model.signatures["add"](x=2.0) == {}
    assert model.variables["total"] == 3


@pytest.mark.parametrize(
    ("dtype", "value", "others"),
    [
        (tf.float32, [np.nan, np.nan], [[np.nan, 1], [np.nan], [[np.nan] * 2], [np.nan] * 3]),
        (tf.complex64, [1j], [[2j], 1j]),
        (tf.bool, [True], [[False]]),
        (tf.string, ["a", "b"], [["a", "c"]]),
    ],
)
def test_two_inputs_that_name_one_tensor_must_agree(tmp_path, dtype, value, others):
    def define():
        x = v1.placeholder(dtype)
        return {"size": ({"x": x, "z": x}, {"y": tf.size(x)})}

    size = statelift.load(save_graph(tmp_path, define)).signatures["size"]
    assert size(x=value, z=value)["y"] == len(value)
    for other in others:
        with pytest.raises(statelift.Error, match="'x' and 'z' name one tensor, but differ"):
            size(x=value, z=other)


# Versions and constants.


def test_a_graph_for_other_readers_is_refused(tmp_path):
    write(tmp_path, [const("y", 1.0)])
    ours = tf.version.GRAPH_DEF_VERSION
    for least, bad, message in [
        (ours, [ours - 1], None),
        (ours + 1, [], "min_consumer"),
        (0, [ours], "bad_consumers"),
    ]:
        with editing(tmp_path) as meta:
            meta.graph_def.versions.min_consumer = least
            meta.graph_def.versions.bad_consumers[:] = bad
        with pytest.raises(statelift.Error, match=message) if message else contextlib.nullcontext():
            assert statelift.load(tmp_path).signatures["f"]()["y"] == 1


def test_strings_in_tensor_content(tmp_path):
    def load(content):
        words = const("y", ["", "", ""])
        words.attr["value"].tensor.ClearField("string_val")
        words.attr["value"].tensor.tensor_content = content
        return statelift.load(write(tmp_path, [words], dtype=S)).signatures["f"]()["y"].tolist()

    assert load(b"\2\0\x80\1a\0" + b"z" * 128) == [b"a\0", b"", b"z" * 128]
    for content in [b"\1\1", b"\1\1\1ab", b"\1\1\1abcd", b"\1\1" + b"\xff" * 12]:
        with pytest.raises(statelift.Error, match="does not fit its shape"):
            load(content)
