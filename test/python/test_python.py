"""The Python package: what it accepts, and who owns an array."""

import ast
import gc
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import statelift
from harness import assert_same, command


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


def test_calls_from_threads_lose_no_update(ledger):
    model = statelift.load(ledger)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: model.signatures["add"](x=[1, 0, 0]), range(400)))
    assert model.variables["calls"] == 400
    assert model.variables["total"].tolist() == [801, 2, 3]


def test_an_unknown_precision_is_refused(ledger):
    with pytest.raises(statelift.BadInputError, match="'float32' or 'bfloat16', not 'int8'"):
        statelift.load(ledger, precision="int8")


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


def test_variables_can_be_set_and_reset_but_not_deleted(ledger):
    model, value = statelift.load(ledger), np.float32([1, 1, 1])
    model.variables["total"] = value
    value[:] = 99
    model.variables.update(scale_name=3)
    assert model.signatures["add"](x=[1, 0, 0])["sum"] == 6
    with pytest.raises(KeyError, match="did you mean 'total'"):
        model.variables["totl"] = value
    for wrong in ([1, 2], None, [[1], [2, 3]]):
        with pytest.raises(statelift.Error, match="'total'"):
            model.variables["total"] = wrong
    with pytest.raises(TypeError, match="cannot be deleted"):
        del model.variables["total"]
    model.reset()
    assert_same(model.variables, statelift.load(ledger).variables)


@pytest.mark.parametrize("spell", [Path, str, os.fsencode])
def test_a_path_may_be_spelled_in_any_way(ledger, tmp_path, spell):
    folder = tmp_path / os.fsdecode("my modèl ".encode() + b"\xff")
    folder.mkdir()
    model = statelift.load(ledger)
    model.signatures["add"](x=[1, 1, 1])
    model.save_state(spell(folder / "state.npz"))
    model.save(spell(folder / "saved"))
    model.compile(spell(folder / "bundle"), signatures="add")
    assert (folder / "bundle/add.mlir").exists()
    assert statelift.load(spell(folder / "saved")).variables["calls"] == 1
    model.reset()
    model.load_state(spell(folder / "state.npz"))
    assert model.variables["calls"] == 1


def test_a_signature_describes_itself_and_keeps_its_model(ledger):
    repeat = statelift.load(ledger).signatures["repeat"]
    gc.collect()
    assert repeat.name == "repeat"
    assert {name: (spec.dtype, spec.shape) for name, spec in repeat.inputs.items()} == {
        "row": (np.float32, (None,)),
        "times": (np.int32, ()),
    }
    assert repr(repeat.outputs) == "{'y': float32[?]}"
    assert repeat(row=[1], times=2)["y"].tolist() == [2, 2]


def test_the_version_is_the_commands():
    assert command("--version").stdout.split()[:2] == ["statelift", statelift.__version__]


def test_everything_public_has_a_docstring_and_a_stub():
    stubs = ast.parse(Path(statelift.__file__).with_name("_native.pyi").read_text())
    declared = {c.name: c.body for c in stubs.body if isinstance(c, ast.ClassDef)}
    for name in statelift.__all__:
        public = getattr(statelift, name)
        members = {key: value for key, value in vars(public).items() if not key.startswith("_")}
        assert all(each.__doc__ for each in [public, *members.values()]), name
        if public.__module__ == "statelift._native":
            assert set(members) <= {getattr(member, "name", None) for member in declared[name]}
