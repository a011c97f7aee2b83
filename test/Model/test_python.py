"""The Python package: what it accepts, and who owns an array."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
import statelift
import tensorflow as tf
from harness import assert_same, module_of, save, signature


def test_variables_by_key_or_name(ledger):
    variables = statelift.load(str(ledger)).variables
    assert sorted(variables) == ["calls", "scale", "total", "unused"]
    assert variables["unused"].tolist() == variables["unused_name"].tolist() == [7, 8]
    assert variables.get("absent") is None


def test_arrays_belong_to_the_caller(ledger):
    model = statelift.load(ledger)
    before, first = model.variables["total"], model.signatures["add"](x=[1, 1, 1])
    model.variables["total"][:] = 99
    model.signatures["add"](x=[1, 1, 1])
    assert before.tolist() == [1, 2, 3]
    assert first["sum"] == 12
    assert model.variables["total"].tolist() == [5, 6, 7]


def test_models_share_no_state_with_each_other_or_their_files(ledger):
    first, second = statelift.load(ledger), statelift.load(ledger)
    first.signatures["add"](x=[1, 1, 1])
    assert second.variables["total"].tolist() == [1, 2, 3]
    assert statelift.load(ledger).variables["total"].tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    "row",
    [[0, 2], np.arange(4, dtype=np.float32)[::2], np.float64([0, 2]), np.array([0, 2], ">f4")],
    ids=["list", "strided", "wider", "big-endian"],
)
def test_inputs_are_converted(ledger, row):
    outputs = statelift.load(ledger).signatures["repeat"](row=row, times=1.0)
    assert_same(outputs, {"y": np.float32([0, 4])})


def test_bfloat16_and_string_variables(tmp_path):
    m = module_of(v=tf.constant([1.5, -2], tf.bfloat16), words=["a", "bc"])

    @signature(tf.TensorSpec([], tf.bfloat16))
    def scale(x):
        return {"y": m.v.assign(m.v * x)}

    model = statelift.load(save(tmp_path, m, scale))
    assert_same(model.signatures["scale"](x=3), {"y": np.array([4.5, -6], ml_dtypes.bfloat16)})
    assert model.variables["words"].tolist() == [b"a", b"bc"]


def test_calls_from_threads_lose_no_update(ledger):
    model = statelift.load(ledger)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: model.signatures["add"](x=[1, 0, 0]), range(400)))
    assert model.variables["calls"] == 400
    assert model.variables["total"].tolist() == [801, 2, 3]


def test_threads_must_be_positive(ledger):
    with pytest.raises(statelift.Error, match="threads must be at least 1"):
        statelift.load(ledger, threads=0)


def test_runs_where_tensorflow_and_jax_cannot_be_imported(ledger):
    script = """
import sys
sys.modules.update(tensorflow=None, jax=None)
import statelift
print(statelift.load(sys.argv[1]).signatures["add"](x=[0, 0, 1])["sum"])
"""
    assert subprocess.check_output([sys.executable, "-c", script, ledger], text=True) == "8.0\n"
