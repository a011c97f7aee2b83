"""What inspect shows of a graph that has no signature."""

import json
import subprocess

import numpy as np
import tensorflow as tf
from harness import command

v1 = tf.compat.v1


def run_suggestion(path, folder):
    line = json.loads(command("inspect", path, "--json").stdout)["command"]
    return subprocess.run(line, shell=True, cwd=folder, capture_output=True, text=True).stdout


def test_a_frozen_graph(tmp_path):
    with tf.Graph().as_default() as graph:
        x = v1.placeholder(tf.float32, [None, 2], "in/x")
        v1.placeholder(tf.int32, [3], "unused")
        flag = v1.placeholder_with_default(True, [], "flag")
        tf.argmax(v1.cond(flag, lambda: -x, lambda: x), 1, name="out/class")
        tf.constant(1.0) + 2.0
    path = tf.io.write_graph(graph, str(tmp_path), "it's frozen.pb", as_text=False)
    assert command("inspect", path).stdout.startswith(
        "placeholders\n"
        "  in/x:0: float32[?, 2]\n"
        "  unused:0: int32[3]\n"
        "  flag:0: bool[...] (PlaceholderWithDefault)\n"
        "ends\n"
        "  out/class:0: int64[...] (ArgMax)\n"
        "to run it\n"
        "  statelift run '"
    )
    np.save(tmp_path / "in_x.npy", [[2, 1]])
    assert run_suggestion(path, tmp_path) == "out_class = [1]\n"
    refusal = command("run", path, "--fetch", "y=out/class", status=1).stderr
    assert "node 'in/x'; it is an input that nothing feeds" in refusal


def test_a_saved_graph_without_its_saver(tmp_path):
    with tf.Graph().as_default(), v1.Session() as session:
        tf.multiply(v1.placeholder(tf.float32, [1], "x"), v1.Variable(3.0), "y")
        session.run(v1.global_variables_initializer())
        builder = v1.saved_model.Builder(str(tmp_path / "m"))
        builder.add_meta_graph_and_variables(session, ["train"])
        builder.save()
    np.save(tmp_path / "x.npy", [2])
    assert run_suggestion(tmp_path / "m", tmp_path) == "y = [6]\n"
