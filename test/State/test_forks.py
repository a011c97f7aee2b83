"""A fork has the code of its model, and a state of its own."""

import gc
import shutil

import numpy as np
import pytest
import statelift
import tensorflow as tf
from harness import assert_identical, resident_bytes
from tf_models import COUNT, module_of, save, signature

WEIGHT_BYTES = 2**24


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    m = module_of(weights=np.ones((2**12, 2**10), np.float32), steps=0, label="first")
    m.seen = tf.lookup.experimental.MutableHashTable(tf.int32, tf.int32, 0)
    m.seen.insert([7], [70])
    m.dense = tf.lookup.experimental.DenseHashTable(tf.int64, tf.int64, 0, -1, -2)
    m.fixed = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer([1, 2], [10, 20]), -1)

    @signature(COUNT)
    def step(row):
        return {"y": tf.reduce_sum(m.weights[row]), "steps": m.steps.assign_add(1)}

    @signature(COUNT)
    def train(row):
        m.weights.scatter_nd_add([[row]], tf.ones([1, 2**10]))
        return {"y": tf.reduce_sum(m.weights[row])}

    @signature(COUNT)
    def visit(key):
        count = m.seen.lookup(key) + 1
        m.seen.insert(key, count)
        m.dense.insert([tf.cast(key, tf.int64)], [tf.cast(count, tf.int64)])
        m.label.assign(m.label + "+")
        return {"y": count + m.fixed.lookup(key) // (m.seen.lookup(key) - 3)}

    @signature(COUNT)
    def look(key):
        return {"seen": m.seen.lookup(key), "dense": m.dense.lookup([tf.cast(key, tf.int64)])[0]}

    @signature()
    def draw():
        return {"seeded": tf.random.uniform([4], seed=3), "unseeded": tf.random.uniform([4])}

    return save(tmp_path_factory.mktemp("forks"), m, step, train, visit, look, draw)


def seen(model, key):
    return {name: int(value) for name, value in model.signatures["look"](key=key).items()}


def test_a_fork_starts_where_its_model_is_and_goes_its_own_way(folder):
    model = statelift.load(folder)
    model.signatures["train"](row=0)
    model.signatures["visit"](key=1)
    fork = model.fork()
    assert isinstance(fork, statelift.Model)
    assert seen(fork, 1) == {"seen": 1, "dense": 1}

    assert fork.signatures["train"](row=0)["y"] == 3 * 2**10
    fork.signatures["visit"](key=1)
    model.signatures["visit"](key=7)
    model.variables["steps"] = 5
    assert model.variables["weights"][0, 0] == 2
    assert fork.variables["steps"] == 0
    assert (seen(model, 1)["seen"], seen(model, 7)["seen"]) == (1, 71)
    assert (seen(fork, 1), seen(fork, 7)["seen"]) == ({"seen": 2, "dense": 2}, 70)


def test_either_outlives_the_other(folder):
    model = statelift.load(folder)
    model.signatures["step"](row=0)
    step = model.fork().fork().signatures["step"]
    assert model.signatures["step"](row=0)["steps"] == 2
    del model
    gc.collect()
    assert step(row=0)["steps"] == 2


def test_a_failed_call_on_a_fork_changes_nobody(folder):
    model = statelift.load(folder)
    for _ in range(2):
        model.signatures["visit"](key=1)
    fork = model.fork()
    with pytest.raises(statelift.Error, match="zero"):
        fork.signatures["visit"](key=1)
    for each in model, fork:
        assert seen(each, 1) == {"seen": 2, "dense": 2}
        assert each.variables["label"] == b"first++"


def test_reset_goes_back_to_the_load_and_not_to_the_fork(folder):
    model = statelift.load(folder)
    model.signatures["train"](row=1)
    model.signatures["visit"](key=7)
    fork = model.fork()
    fork.reset()
    assert (fork.variables["weights"][1, 0], seen(fork, 7)["seen"]) == (1, 70)
    assert (model.variables["weights"][1, 0], seen(model, 7)["seen"]) == (2, 71)


def test_seeded_ops_go_on_alike_and_unseeded_ones_draw_afresh(folder):
    model = statelift.load(folder)
    early = [model.fork().signatures["draw"]() for _ in range(2)]
    first = model.signatures["draw"]()
    late = [each.signatures["draw"]() for each in (model.fork(), model.fork(), model)]
    assert {draw["seeded"].tobytes() for draw in early} == {first["seeded"].tobytes()}
    assert len({draw["seeded"].tobytes() for draw in late}) == 1
    assert late[0]["seeded"].tobytes() != first["seeded"].tobytes()
    assert len({draw["unseeded"].tobytes() for draw in [*early, first, *late]}) == 6


def test_a_fork_saves_and_loads_its_own_state(folder, tmp_path):
    model = statelift.load(folder)
    fork = model.fork()
    fork.signatures["visit"](key=1)
    fork.save_state(tmp_path / "state.npz")
    fork.save(tmp_path / "saved")
    assert seen(model, 1)["seen"] == 0
    assert seen(statelift.load(tmp_path / "saved"), 1) == {"seen": 1, "dense": 1}

    # The tables that a state file brings are made at their first use, which comes after this fork.
    model.load_state(tmp_path / "state.npz")
    second = model.fork()
    assert_identical(second.signatures["visit"](key=1), fork.signatures["visit"](key=1))
    assert seen(model, 1) == {"seen": 1, "dense": 1}


def test_forks_share_weights_that_their_model_has_never_read(folder):
    model = statelift.load(folder)
    model.fork().signatures["step"](row=0)
    before = resident_bytes()
    forks = [model.fork() for _ in range(200)]
    assert all(fork.signatures["step"](row=0)["steps"] == 1 for fork in forks)
    assert resident_bytes() - before < WEIGHT_BYTES


def test_forks_that_load_a_state_file_share_the_weights_that_it_leaves_alone(folder, tmp_path):
    model = statelift.load(folder)
    model.signatures["step"](row=0)
    model.save_state(tmp_path / "state.safetensors")
    forks = [model.fork() for _ in range(12)]
    before = resident_bytes()
    for fork in forks:
        fork.load_state(tmp_path / "state.safetensors")
    assert all(fork.signatures["step"](row=0)["steps"] == 2 for fork in forks)
    assert resident_bytes() - before < 4 * WEIGHT_BYTES


def test_weights_that_one_fork_has_read_need_their_file_no_more(folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy")
    model = statelift.load(copy)
    model.fork().signatures["train"](row=0)
    (data,) = (copy / "variables").glob("*.data-*")
    data.write_bytes(bytes(data.stat().st_size))
    assert model.fork().signatures["train"](row=0)["y"] == 2 * 2**10


def test_a_model_with_no_forks_writes_its_weights_in_place(folder):
    model = statelift.load(folder)
    model.fork().signatures["train"](row=0)
    gc.collect()
    before = resident_bytes()
    model.signatures["train"](row=0)
    assert resident_bytes() - before < WEIGHT_BYTES / 2
