"""A model's names stay text, in every file that we write and in Python."""

import json
import re
import shutil

import numpy as np
import pytest
import safetensors.numpy
import statelift
import tensorflow as tf
from harness import command
from xla_bundle import Bundle

TEXT = {
    "parent": "../x",
    "absolute": "/x",
    "dot": ".",
    "manifest": "manifest.json",
    "long": "é" * 10_000,
    "quotes": 'a"];} \\" \\N &lt; %2F\\',
    "controls": "a\0b\nc\x1b\x7f",
}
NOT_UTF8 = "a\udcffb\udcc3"


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    """A model that has NAME for the name of a signature, input, output and variable, and in
    that of a host op. A TensorFlow 1 graph, since its variables go by their nodes' names."""
    folder, v1 = tmp_path_factory.mktemp("names") / "model", tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        x, w = v1.placeholder(tf.float32, [2]), tf.Variable([1.0, 2.0], name="NAME")
        session.run(w.initializer)
        define = v1.saved_model.predict_signature_def
        signatures = {
            "NAME": define({"NAME": x}, {"NAME": w.assign_add(x) + 0}),
            "host": define({"x": x}, {"y": tf.unique(x + w, name="hostNAME").y}),
        }
        builder = v1.saved_model.Builder(str(folder))
        builder.add_meta_graph_and_variables(
            session, ["serve"], signatures, saver=v1.train.Saver({"w": w})
        )
        builder.save(as_text=True)
    return folder


def escaped(name):
    return "".join(f"\\{byte:03o}" for byte in name.encode(errors="surrogateescape"))


@pytest.fixture
def named(template, tmp_path):
    def make(name):
        file = shutil.copytree(template, tmp_path / "model") / "saved_model.pbtxt"
        file.write_text(file.read_text().replace("NAME", escaped(name)))
        return file.parent

    return make


def without_strings(dot):
    return re.sub(r'"(\\.|[^"\\])*"', "", dot, flags=re.DOTALL)


@pytest.mark.parametrize("name", TEXT.values(), ids=TEXT)
def test_a_bundle_stays_in_its_folder_and_keeps_the_names(named, tmp_path, name):
    model, folder = statelift.load(named(name)), tmp_path / "out/bundle"
    for _ in range(2):
        model.compile(folder, signatures=name)
    bundle = Bundle(folder)
    file = bundle.manifest["signatures"][name]["file"]
    assert file.isprintable()
    assert not file.startswith(".")
    written = {path.relative_to(folder.parent).as_posix() for path in folder.parent.rglob("*")}
    assert written == {
        "bundle",
        *(f"bundle/{f}" for f in (file, "manifest.json", "state.safetensors")),
    }
    assert bundle.call(name, {name: np.float32([1, 1])})[name].tolist() == [2, 3]
    assert bundle.variables[name].tolist() == [2, 3]

    model.save_state(tmp_path / "state.safetensors")
    assert list(safetensors.numpy.load_file(tmp_path / "state.safetensors")) == [name]


@pytest.mark.parametrize("name", [*TEXT.values(), NOT_UTF8], ids=[*TEXT, "not-utf8"])
def test_python_sees_the_names_as_they_are(named, name):
    model = statelift.load(named(name))
    add = model.signatures[name]
    assert [add.name, *add.inputs, *add.outputs, *model.variables] == [name] * 4
    assert name in repr(add)
    model.variables[name] = [5, 6]
    assert add(**{name: [1, 1]})[name].tolist() == [6, 7]
    state, outputs = add.to_jax()(dict(model.variables), **{name: [1, 1]})
    assert state[name].tolist() == outputs[name].tolist() == [7, 8]
    with pytest.raises(statelift.Error, match="no signature"):
        model.signatures["\ud800"]


@pytest.mark.parametrize("name", [*TEXT.values(), NOT_UTF8], ids=[*TEXT, "not-utf8"])
def test_json_graphviz_and_traces_stay_whole(template, named, tmp_path, name):
    path, trace = named(name), tmp_path / "trace.json"
    shown = name.encode(errors="surrogateescape").decode(errors="backslashreplace")
    facts = json.loads(command("inspect", path, "--json").stdout)
    assert list(facts["variables"]) == list(facts["signatures"][shown]["inputs"]) == [shown]
    assert facts["signatures"][shown]["writes"] == [shown]
    assert f"node 'host{shown}'" in [step["node"] for step in facts["signatures"]["host"]["split"]]

    command("run", path, "--signature", "host", "--input", "x=[1,2]", "--trace", trace)
    events = json.loads(trace.read_text())["traceEvents"]
    assert any(shown in event["args"]["node"] for event in events if event["name"] == "Unique")

    drawings = [command("inspect", model, "--dot").stdout for model in (path, template)]
    # The signatures are drawn in the order of their names, and numbered.
    ours, plain = (sorted(re.sub(r"\d", "", without_strings(d)).splitlines()) for d in drawings)
    assert ours == plain
    assert drawings[0].replace("\n", "").isprintable()
    assert max(map(len, drawings[0].encode().splitlines())) < 16384


@pytest.mark.parametrize(("name", "shown"), [(NOT_UTF8, "not UTF-8"), ("__metadata__",) * 2])
def test_a_name_that_a_format_cannot_hold_is_refused(named, tmp_path, name, shown):
    model = statelift.load(named(name))
    with pytest.raises(statelift.Error, match=shown):
        model.compile(tmp_path / "bundle", signatures=name)
    with pytest.raises(statelift.Error, match=shown):
        model.save_state(tmp_path / "state.safetensors")
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_signatures_whose_file_names_would_meet_each_get_their_own(tmp_path):
    names = ["Step", "step", "step~2", "a/b", "a%2Fb", "x" * 300 + "1", "x" * 300 + "2"]
    (tmp_path / "model.mlir").write_text(
        "".join(
            f"""func.func @"{name}"() -> tensor<i32> {{
              %0 = "tf.Const"() {{value = dense<{index}> : tensor<i32>}} : () -> tensor<i32>
              return %0 : tensor<i32>
            }}"""
            for index, name in enumerate(names)
        )
    )
    command("compile", tmp_path / "model.mlir", "-o", tmp_path / "bundle")
    bundle = Bundle(tmp_path / "bundle")
    assert [bundle.call(name, {})["result0"] for name in names] == list(range(len(names)))
    files = {entry["file"].lower() for entry in bundle.manifest["signatures"].values()}
    assert len(files) == len(names)
