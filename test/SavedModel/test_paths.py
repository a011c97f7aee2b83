"""Each path that people give for a model works, or gets a message that says what it is."""

import os
import shutil

import pytest
import statelift
from harness import EXAMPLES, MODELS, command, refusal_to_load

LFS_POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 9\n"
UNUSUAL = 'Zoë\'s "modèle" 模型'


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """The model that each path should lead to has the number 10."""
    root = tmp_path_factory.mktemp("models")
    old, new = root / "old", shutil.copytree(MODELS / "number", root / "new")
    (new / "assets").mkdir()
    model = statelift.load(new)
    model.variables["number"] = 9
    model.save(old)
    for name in [UNUSUAL, "saved_model.v2", "a.keras", "a.mlir", "named/saved_model.pb"]:
        shutil.copytree(new, root / name)
    for name in ["9", "009", "temp-12"]:
        shutil.copytree(old, root / "versions" / name)
    shutil.copytree(new, root / "versions/10")
    shutil.copytree(old / "variables", root / "versions/11/variables")
    shutil.copytree(old, root / "stamps" / ("9" * 24))
    (root / "stamps" / ("1" + "0" * 24)).symlink_to(new)
    (root / "link").symlink_to("new")
    (root / "link.pb").symlink_to("new/saved_model.pb")

    for name in ["text", "both"]:
        shutil.copytree(new, root / name)
        shutil.copy(MODELS / "number.pbtxt", root / name / "saved_model.pbtxt")
    (root / "text/saved_model.pb").unlink()
    (root / "both/saved_model.pb").write_text("not the file that was asked for")
    return root


@pytest.mark.parametrize(
    "path",
    [
        *["new/", "new/saved_model.pb", "new/variables/..", "link", "link/", "link.pb", UNUSUAL],
        *["text", "text/saved_model.pbtxt", "both/saved_model.pbtxt", "versions", "versions/"],
        *["stamps", "saved_model.v2", "a.keras", "a.mlir", "named/saved_model.pb"],
    ],
)
def test_path_leads_to_the_model(models, path, monkeypatch):
    assert statelift.load(f"{models}/{path}").signatures["which"]()["number"] == 10
    monkeypatch.chdir(models)
    assert command("run", path).stdout == "number = 10\n"


@pytest.mark.parametrize("path", [".", "saved_model.pb"])
def test_from_within_the_folder(models, path, monkeypatch):
    monkeypatch.chdir(models / "new")
    assert command("run", path).stdout == "number = 10\n"


def test_an_extension_in_capitals(tmp_path):
    shutil.copy(EXAMPLES / "counter.mlir", tmp_path / "A.MLIR")
    assert command("run", tmp_path / "A.MLIR", "--input", "arg0=3").stdout == "result0 = 3\n"
    node = "node { name: 'x' op: 'Placeholder' attr { key: 'dtype' value { type: DT_FLOAT } } }"
    (tmp_path / "A.PBTXT").write_text(node)
    flags = ["--feed", "x=x", "--fetch", "y=x", "--input", "x=3"]
    assert command("run", tmp_path / "A.PBTXT", *flags).stdout == "y = 3\n"


def test_a_damaged_version_is_not_passed_over(models, tmp_path):
    shutil.copytree(models / "old", tmp_path / "1")
    (shutil.copytree(models / "new", tmp_path / "2") / "saved_model.pb").write_text("")
    assert "2/saved_model.pb' is damaged" in refusal_to_load(tmp_path)


@pytest.mark.skipif(os.geteuid() == 0, reason="root may read anything")
def test_an_unreadable_version_is_not_passed_over(models, tmp_path):
    shutil.copytree(models / "old", tmp_path / "1")
    (tmp_path / "2").mkdir(mode=0o600)
    assert "2': Permission denied" in refusal_to_load(tmp_path)


@pytest.mark.parametrize(
    ("name", "contents", "words"),
    [
        ("a.TFLITE", b"", ["TensorFlow Lite", "model.export("]),
        ("download", b"\x1c\0\0\0TFL3", ["TensorFlow Lite", "model.export("]),
        ("download", b"\x89HDF\r\n\x1a\n", ["HDF5", "model.export("]),
        ("saved_model.h5", b"", ["HDF5"]),
        ("a.onnx", b"\x08\x07", ["ONNX"]),
        ("a.ckpt", b"weights", ["a checkpoint"]),
        ("a.safetensors", b"", ["a file of arrays"]),
        ("a.keras", LFS_POINTER.encode(), ["Git LFS", "git lfs pull"]),
        ("a.mlir", b"", ["is an empty file"]),
        ("notes.txt", b"words", ["is not a SavedModel"]),
    ],
)
def test_a_file_of_another_format(tmp_path, name, contents, words):
    (tmp_path / name).write_bytes(contents)
    message = refusal_to_load(tmp_path / name)
    assert [word for word in words if word not in message] == []


@pytest.mark.parametrize("form", ["zip", "gztar", "tar"])
def test_an_archive(models, tmp_path, form):
    assert "unpack it" in refusal_to_load(shutil.make_archive(tmp_path / "a", form, models / "new"))


@pytest.mark.parametrize("name", ["saved_model.pb", "variables/variables.data-00000-of-00001"])
def test_a_clone_without_git_lfs(models, tmp_path, name):
    (shutil.copytree(models / "new", tmp_path / "a") / name).write_text(LFS_POINTER)
    assert f"{name}' is a Git LFS pointer" in refusal_to_load(tmp_path / "a")


@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("new/variables", "only the variables of a SavedModel"),
        ("new/variables/variables", "only the variables of a SavedModel"),
        ("new/variables/variables.index", "only the variables of a SavedModel"),
        ("new/fingerprint.pb", "give its folder"),
        ("new/assets", "is an empty folder"),
        ("versions/11", "is not a SavedModel"),
        (".", "holds one; did you mean './"),
        ("verisons/", "no model at 'verisons/'; did you mean 'versions'?"),
        ("", "no model at ''"),
        ("gs://bucket/model", "is a URL"),
    ],
)
def test_a_path_near_a_model(models, monkeypatch, path, words):
    monkeypatch.chdir(models)
    assert words in refusal_to_load(path)


def test_what_else_a_path_may_be(models, tmp_path):
    command("compile", models / "new", "-o", tmp_path / "bundle")
    assert "is a bundle" in refusal_to_load(tmp_path / "bundle")
    (tmp_path / "versions/1").mkdir(parents=True)
    assert "none of its numbered versions" in refusal_to_load(tmp_path / "versions")
    (tmp_path / "link").symlink_to("gone")
    assert "a link to nothing" in refusal_to_load(tmp_path / "link")
    os.mkfifo(tmp_path / "pipe")
    assert "neither a folder nor a plain file" in refusal_to_load(tmp_path / "pipe")
    (tmp_path / "download").mkdir()
    (tmp_path / "download/a.keras").touch()
    assert "a.keras' is a .keras file" in refusal_to_load(tmp_path / "download")
