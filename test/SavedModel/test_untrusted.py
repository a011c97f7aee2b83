"""A model from anyone runs no code of its own, keeps to its folder, and cannot crash us."""

import os
import shutil

import pytest
from crafted import F, L, S, call, callee, const, function, node, refusal, result, write

PYTHON, READS, WRITES = "calls Python code", "reads files", "writes files"
UNSAFE = {
    "PyFunc": (["x"], {"token": b"pyfunc_0", "Tin": [F], "Tout": [F]}, PYTHON),
    "PyFuncStateless": (["x"], {"token": b"pyfunc_0", "Tin": [F], "Tout": [F]}, PYTHON),
    "EagerPyFunc": (["x"], {"token": b"pyfunc_0", "Tin": [F], "Tout": [F]}, PYTHON),
    "ReadFile": (["path"], {}, READS),
    "MatchingFiles": (["path"], {}, READS),
    "RestoreV2": (["path"] * 3, {"dtypes": [F]}, READS),
    "ImmutableConst": ([], {"dtype": F, "memory_region_name": b"victim"}, READS),
    "WriteFile": (["path", "path"], {}, WRITES),
    "SaveV2": (["path"] * 3 + ["x"], {"dtypes": [F]}, WRITES),
    "DebugIdentity": (["x"], {"T": F, "debug_urls": [b"file://victim"]}, WRITES),
    "PrintV2": (["path"], {"output_stream": b"file://victim"}, "may not write files"),
}


@pytest.mark.parametrize("op", UNSAFE)
def test_op_that_leaves_our_kernels_is_refused_by_name(tmp_path, monkeypatch, op):
    monkeypatch.chdir(tmp_path)
    inputs, attributes, cause = UNSAFE[op]
    nodes = [const("path", b"victim"), node("culprit", op, *inputs, **attributes)]
    # An op that TensorFlow considers pure runs only if its result is used.
    is_pure = op in (
        "PyFuncStateless",
        "ReadFile",
        "MatchingFiles",
        "ImmutableConst",
        "DebugIdentity",
    )
    nodes.append(node("y", "Identity", *(["culprit"] if is_pure else ["x", "^culprit"]), T=F))
    error = refusal(write(tmp_path / "model", nodes))
    assert op in error
    assert "'culprit'" in error
    assert cause in error
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def table_from(path):
    """`y` is the number of lines in the file that the node `path` names."""
    columns = {"key_index": -2, "value_index": -1}
    return [
        node("table", "HashTableV2", key_dtype=S, value_dtype=L),
        node("fill", "InitializeTableFromTextFileV2", "table", path, **columns),
        node("y", "LookupTableSizeV2", "table", "^fill"),
    ]


@pytest.fixture
def folder(tmp_path):
    """A model's folder, with a vocabulary inside and a secret beside it."""
    assets = tmp_path / "model/assets"
    assets.mkdir(parents=True)
    (assets / "words").write_text("a\nb\n")
    (tmp_path / "model-secret").write_text("a\nb\nc\n")
    (assets / "inward").symlink_to("words")
    (assets / "outward").symlink_to("../../model-secret")
    (assets / "up").symlink_to("../..")
    os.mkfifo(assets / "pipe")
    return assets.parent


def reading(folder, name):
    return write(folder, [const("path", name.encode()), *table_from("path")], dtype=L)


@pytest.mark.parametrize("name", ["assets/words", "assets/inward", "{}/assets/../assets/words"])
def test_file_within_the_folder_is_read(folder, name):
    assert result(reading(folder, name.format(folder))) == "2"


@pytest.mark.parametrize(
    "name",
    [
        "../model-secret",
        "{}-secret",
        "assets/outward",
        "assets/up/model-secret",
        "absent/../assets/outward",
    ],
)
def test_file_outside_the_folder_is_not(folder, name):
    assert "outside the model's folder" in refusal(reading(folder, name.format(folder)))


def test_pipe_is_not_waited_for(folder):
    assert "a pipe" in refusal(reading(folder, "assets/pipe"))


FILES = ["saved_model.pb", "variables/variables.index", "variables/variables.data-00000-of-00001"]


@pytest.mark.parametrize("file", [*FILES, "variables"])
def test_own_file_that_links_out_is_refused(ledger, tmp_path, file):
    model = shutil.copytree(ledger, tmp_path / "model")
    (model / file).symlink_to((model / file).rename(tmp_path / "elsewhere"))
    assert "outside the model's folder" in refusal(model, "--signature", "reset")


@pytest.mark.parametrize("file", FILES)
def test_own_file_that_is_a_pipe_is_refused(ledger, tmp_path, file):
    model = shutil.copytree(ledger, tmp_path / "model")
    (model / file).unlink()
    os.mkfifo(model / file)
    assert file in refusal(model, "--signature", "reset")


def test_link_to_the_whole_folder_is_followed(ledger, tmp_path):
    (tmp_path / "latest").symlink_to(ledger)
    assert result(tmp_path / "latest", "--signature", "reset") == "0"


NEGATE = function("negate", [node("n", "Neg", "x", T=F)], "n:y:0")
MALFORMED = {
    "cycle": ([node("a", "Neg", "y", T=F), node("y", "Neg", "a", T=F)], "cycle"),
    "control_cycle": ([node("y", "Neg", "x", "^y", T=F)], "cycle"),
    "loop_with_no_frame": (
        [node("y", "Merge", "x", "next", T=F, N=2), node("next", "NextIteration", "y", T=F)],
        "'y'",
    ),
    "recursion": ([call("y", "forever", "x")], "recursive"),
    "missing_function": ([call("y", "absent", "x")], "'absent'"),
    "missing_node": ([node("y", "Neg", "absent", T=F)], "'absent'"),
    "missing_output": ([node("y", "Neg", "x:7", T=F)], "has no output 7"),
    "missing_input": ([node("y", "AddV2", "x", T=F)], "it has 1 inputs, but AddV2 takes 2"),
    "surplus_input": ([node("y", "Neg", "x", "x", T=F)], "it has 2 inputs, but Neg takes 1"),
    "surplus_argument": (
        [node("y", "PartitionedCall", "x", "x", f=callee("negate"), Tin=[F, F], Tout=[F])],
        "'y'",
    ),
    "one_name_twice": ([node("y", "Neg", "x", T=F)] * 2, "two nodes are named 'y'"),
    "dtype_is_a_number": ([node("y", "Neg", "x", T=3)], "the dtype of"),
    "axis_is_a_string": ([node("y", "Pack", "x", T=F, N=1, axis=b"a")], "of the wrong type"),
    "function_is_a_string": (
        [node("y", "PartitionedCall", "x", f=b"negate", Tin=[F], Tout=[F])],
        "'f'",
    ),
    "wrong_dtype": ([const("i", 1), node("y", "AddV2", "x", "i", T=F)], "int32"),
}


@pytest.mark.parametrize("name", MALFORMED)
def test_malformed_graph_is_refused(tmp_path, name):
    nodes, message = MALFORMED[name]
    forever = function("forever", [call("again", "forever", "x")], "again:output:0")
    assert message in refusal(write(tmp_path, nodes, [NEGATE, forever]))


MALFORMED_MLIR = {
    "no_return": ('"tf.NoOp"() : () -> ()', "no return or yield"),
    "inner_function": (
        "builtin.module { func.func @g() { return } }\nreturn",
        "cannot hold a function",
    ),
    "op_between_functions": (
        "return }\nstatelift.execute @f() : () -> ()\nfunc.func private @g() { return",
        "statelift.execute is in no function",
    ),
    "module_between_functions": (
        "return }\nmodule { func.func @f() { return } }\nfunc.func private @g() { return",
        "builtin.module is in no function",
    ),
    "region_in_plain_op": (
        '"tf.NoOp"() ({ "tf.RandomShuffle"() : () -> () }) : () -> ()\nreturn',
        "tf.NoOp cannot hold regions",
    ),
    "executes_itself": ("statelift.execute @f() : () -> ()\nreturn", "recursion"),
    "cluster_of_itself": (
        '"tf_device.cluster_func"() <{func = @f}> : () -> ()\nreturn',
        "recursion",
    ),
}


@pytest.mark.parametrize("name", MALFORMED_MLIR)
def test_malformed_mlir_is_refused(tmp_path, name):
    body, message = MALFORMED_MLIR[name]
    (tmp_path / "model.mlir").write_text(f"func.func @f() {{\n{body}\n}}")
    assert message in refusal(tmp_path / "model.mlir")
