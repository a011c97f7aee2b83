"""What a call keeps in order to roll back: enough, and no more than that."""

import shutil
import subprocess

import numpy as np
import pytest
import statelift
import tensorflow as tf
from harness import assert_identical
from tf_models import COUNT, save, signature

ops = tf.raw_ops
NUM_KEYS = 3000


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    m = tf.Module()
    m.row = tf.Variable(tf.ones(2**18), shape=[None])
    m.plain = tf.lookup.experimental.MutableHashTable(tf.int64, tf.int64, 0)
    m.dense = tf.lookup.experimental.DenseHashTable(tf.int64, tf.int64, 0, -1, -2, 8)
    for table in m.plain, m.dense:
        table.insert(tf.range(100, dtype=tf.int64), tf.ones(100, tf.int64))

    def fail_if(bad, size):
        return 1 // (tf.cast(size >= 0, tf.int32) - bad)

    @signature(COUNT, COUNT, COUNT)
    def churn(trips, batch, bad):
        for i in tf.range(trips):
            keys = tf.cast(tf.range(batch) + i * 7 % 200, tf.int64)
            for table in m.plain, m.dense:
                table.insert(keys, table.lookup(keys) + 2)
                table.remove(keys[:1] + 3)
        return fail_if(bad, m.plain.size() + m.dense.size())

    @signature(COUNT, COUNT)
    def reimport(trips, bad):
        keys = tf.range(NUM_KEYS, dtype=tf.int64)
        for i in tf.range(tf.cast(trips, tf.int64)):
            m.plain.insert(i, i)
            ops.LookupTableImportV2(
                table_handle=m.plain.resource_handle, keys=keys, values=keys + i
            )
        return fail_if(bad, m.plain.size())

    @signature(COUNT, COUNT)
    def refill(trips, bad):
        # Its shape changes, so the variable is replaced before it is written in place.
        m.row.assign(tf.fill([65], 5.0))
        for i in tf.range(trips):
            m.row.scatter_nd_add([[tf.strings.length(tf.strings.as_string(i))]], [1.0])
        return fail_if(bad, tf.strings.length(tf.strings.as_string(m.row[0])))

    return save(tmp_path_factory.mktemp("journal"), m, churn, reimport, refill)


def state_of(model, tmp_path):
    model.save_state(tmp_path / "state.npz")
    with np.load(tmp_path / "state.npz") as state:
        return dict(state)


@pytest.mark.parametrize("is_shared", [False, True])
@pytest.mark.parametrize(
    ("name", "inputs"),
    [
        pytest.param("churn", {"trips": 3, "batch": 5}, id="logged"),
        pytest.param("churn", {"trips": 300, "batch": 20}, id="logged-then-copied"),
        pytest.param("churn", {"trips": 2, "batch": NUM_KEYS}, id="copied"),
        pytest.param("reimport", {"trips": 3}, id="imported"),
    ],
)
def test_tables_go_back_and_can_be_written_again(folder, tmp_path, name, inputs, is_shared):
    model, control = statelift.load(folder), statelift.load(folder)
    for each in model, control:
        each.signatures["churn"](trips=1, batch=1, bad=0)
    before = state_of(model, tmp_path)
    fork = model.fork() if is_shared else None
    with pytest.raises(statelift.FailedCheckError, match="zero"):
        model.signatures[name](**inputs, bad=1)
    assert_identical(state_of(model, tmp_path), before)

    for each in model, control:
        each.signatures[name](**inputs, bad=0)
    assert_identical(state_of(model, tmp_path), state_of(control, tmp_path))
    if fork:
        assert_identical(state_of(fork, tmp_path), before)


@pytest.mark.parametrize("call", ["churn(trips=n * 10, batch=50", "reimport(trips=n"])
def test_a_long_loop_over_a_table_takes_no_more_memory_than_a_short_one(folder, call):
    script = f"""
import re, statelift
globals().update(statelift.load({str(folder)!r}).signatures)
for n in 10, 400:
    {call}, bad=0)
    print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""
    done = subprocess.run(["python", "-c", script], capture_output=True, text=True, check=True)
    short, long = map(int, done.stdout.split())
    assert long - short < 10 * 1024


def test_a_rollback_does_not_need_the_checkpoint_again(folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy")
    model = statelift.load(copy)
    assert model.variables["row"][1] == 1
    (data,) = (copy / "variables").glob("*.data-*")
    data.write_bytes(bytes(data.stat().st_size))
    with pytest.raises(statelift.FailedCheckError, match="zero"):
        model.signatures["refill"](trips=2, bad=1)
    assert model.variables["row"][1] == 1
