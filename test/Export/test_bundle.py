"""What `statelift compile` writes."""

import json
import re

import numpy as np
import pytest
import safetensors.numpy
import statelift
import tensorflow as tf
from harness import assert_same, command
from tf_models import SCALAR, module_of, save, signature
from xla_bundle import Bundle


def compiled(model, folder, *flags):
    command("compile", model, "-o", folder, *flags)
    return Bundle(folder)


def test_manifest_lists_variables_first_and_only_written_ones_as_results(ledger, tmp_path):
    manifest = compiled(ledger, tmp_path, "--signature", "add").manifest
    assert manifest["format"] == 1
    assert manifest["variables"]["total"] == {
        "name": "total_name",
        "dtype": "float32",
        "shape": [3],
    }
    entry = manifest["signatures"]["add"]
    *passed, x = entry["arguments"]
    *written, total = entry["results"]
    assert sorted(a["variable"] for a in passed) == ["calls", "scale", "total"]
    assert sorted(r["variable"] for r in written) == ["calls", "total"]
    assert x == {"input": "x", "dtype": "float32", "shape": [3]}
    assert total == {"output": "sum", "dtype": "float32", "shape": []}


def test_each_written_variable_is_a_donor(ledger, tmp_path):
    manifest = compiled(ledger, tmp_path, "--signature", "add", "--signature", "reset").manifest
    for name, written in [("add", {"calls", "total"}), ("reset", {"total"})]:
        entry = manifest["signatures"][name]
        text = (tmp_path / entry["file"]).read_text()
        donors = re.findall(r"%arg(\d+): tensor<\w+> {jax.buffer_donor = true}", text)
        assert {entry["arguments"][int(donor)]["variable"] for donor in donors} == written
        assert "aliasing" not in text


def test_state_holds_every_variable(ledger, tmp_path):
    compiled(ledger, tmp_path, "--signature", "reset")
    state = safetensors.numpy.load_file(tmp_path / "state.safetensors")
    assert "unused" in state
    assert_same(state, statelift.load(ledger).variables)


def test_complex128_is_stored_as_pairs_and_strings_are_left_out(tmp_path):
    m = module_of(z=np.array([1 + 2j, 3 - 4j]), title="text")

    @signature()
    def read():
        return {"z": m.z * 2}

    bundle = compiled(save(tmp_path / "model", m, read), tmp_path / "bundle")
    assert bundle.manifest["variables"]["z"]["dtype"] == "complex128"
    assert_same(bundle.variables, {"z": np.array([[1.0, 2.0], [3.0, -4.0]])})


def test_all_signatures_by_default_and_constants_are_no_arguments(ledger, tmp_path):
    bundle = compiled(ledger, tmp_path, "--shape", "row=2", "--constant", "times=2")
    files = {"add.mlir", "reset.mlir", "repeat.mlir", "manifest.json", "state.safetensors"}
    assert {path.name for path in tmp_path.iterdir()} == files
    arguments = bundle.manifest["signatures"]["repeat"]["arguments"]
    assert [a["input"] for a in arguments if "input" in a] == ["row"]
    assert bundle.call("repeat", {"row": np.float32([1, 2])})["y"].tolist() == [2, 4, 2, 4]


def test_wrong_shapes_and_missing_constants_name_the_flag(ledger, tmp_path):
    start = ["compile", ledger, "-o", tmp_path / "bundle"]
    assert "--constant times=" in command(*start, status=1).stderr
    assert "--constant times=" in command(*start, "--shape", "row=2", status=1).stderr
    assert "does not fit" in command(*start, "--shape", "x=4", status=1).stderr
    assert "no input 'z'" in command(*start, "--shape", "z=4", status=1).stderr
    assert not list(tmp_path.iterdir())


def test_checks_are_listed_and_give_a_last_result(tmp_path):
    @signature(SCALAR)
    def guarded(x):
        return {"y": tf.debugging.check_numerics(x, 'a "quoted"\nword', name="my_guard")}

    @signature(SCALAR)
    def plain(x):
        return {"_error": x}

    @signature(SCALAR)
    def clashing(x):
        return {"_error": tf.debugging.check_numerics(x, "x")}

    model, folder = save(tmp_path / "model", tf.Module(), guarded, plain, clashing), tmp_path / "b"
    done = command("compile", model, "-o", folder, "--signature=guarded", "--signature=plain")
    assert "'guarded' has checks" in done.stderr
    assert "'plain'" not in done.stderr
    entries = Bundle(folder).manifest["signatures"]
    assert entries["guarded"]["results"][-1] == {"output": "_error", "dtype": "int32", "shape": []}
    (message,) = entries["guarded"]["errors"]
    assert "my_guard" in message
    assert message.endswith('a "quoted"\nword: the tensor holds ?')
    assert entries["plain"]["errors"] == []
    assert "rename it" in command("compile", model, "-o", folder, status=1).stderr


def test_replaces_a_bundle_but_no_other_folder(ledger, tmp_path):
    compiled(ledger, tmp_path, "--signature", "add")
    compiled(ledger, tmp_path, "--signature", "reset")
    assert not (tmp_path / "add.mlir").exists()

    (tmp_path / "notes.txt").write_text("mine")
    done = command("compile", ledger, "-o", tmp_path, "--signature", "add", status=1)
    assert "notes.txt" in done.stderr
    assert (tmp_path / "notes.txt").read_text() == "mine"
    assert (tmp_path / "reset.mlir").exists()


FOREIGN = {
    "no-format": {"signatures": {}},
    "other-format": {"format": 2, "variables": {}, "signatures": {}},
    "other-signatures": {"format": 1, "variables": {}, "signatures": {"a": {"file": "a.mlir"}}},
    "list": [1],
}


@pytest.mark.parametrize(
    "text", [*map(json.dumps, FOREIGN.values()), "", "[" * 10**6], ids=[*FOREIGN, "empty", "deep"]
)
def test_another_tools_manifest_does_not_make_a_folder_ours(ledger, tmp_path, text):
    (tmp_path / "manifest.json").write_text(text)
    with pytest.raises(statelift.Error, match="no part of a bundle"):
        statelift.load(ledger).compile(tmp_path, signatures="add")
    assert [path.read_text() for path in tmp_path.iterdir()] == [text]


def test_a_folder_with_the_name_of_a_bundles_file_is_not_ours(ledger, tmp_path):
    model = statelift.load(ledger)
    model.compile(tmp_path, signatures="add")
    (tmp_path / "add.mlir").unlink()
    (tmp_path / "add.mlir").mkdir()
    with pytest.raises(statelift.Error, match=r"add\.mlir', which is no part"):
        model.compile(tmp_path, signatures="add")


def test_python_compiles_the_current_variables(ledger, tmp_path):
    model, folder = statelift.load(ledger), tmp_path / "my bündle"
    model.variables["scale"] = 10
    model.compile(folder, signatures=["repeat"], shapes={"row": (1,)}, constants={"times": 2})
    bundle = Bundle(folder)
    assert list(bundle.manifest["signatures"]) == ["repeat"]
    assert bundle.call("repeat", {"row": np.float32([3])})["y"].tolist() == [30, 30]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shapes": {"row": [2]}}, "`constants`"),
        ({"shapes": {"rows": [2]}}, "did you mean 'row'"),
        ({"shapes": {"row": [None, 2]}}, r"\[\?, 2\] does not fit"),
        ({"shapes": {"row": [-1]}}, "shape of 'row'"),
        ({"shapes": {"row": [2]}, "constants": {"times": 1.5}}, "'times'.*int32"),
        ({"signatures": "ad"}, "did you mean 'add'"),
    ],
)
def test_python_names_what_is_missing_or_wrong(ledger, tmp_path, options, message):
    with pytest.raises(statelift.Error, match=message):
        statelift.load(ledger).compile(tmp_path / "bundle", **options)
    assert not list(tmp_path.iterdir())
