"""Graphs as TensorFlow 1 saved them, compared with a session."""

import contextlib

import numpy as np
import pytest
import statelift
import tensorflow as tf
from harness import assert_same, command, normal

v1 = tf.compat.v1
X = normal(3)


@pytest.fixture(autouse=True)
def graph():
    v1.disable_control_flow_v2()
    with tf.Graph().as_default() as made:
        yield made
    v1.enable_control_flow_v2()


def reference(name, value):
    return v1.Variable(value, name=name, use_resource=False)


def after(op, value):
    with tf.control_dependencies([op]):
        return tf.identity(value)


@contextlib.contextmanager
def saved(folder, inputs, outputs, tags=("serve",), as_text=False):
    with v1.Session() as session:
        session.run(v1.global_variables_initializer())
        builder = v1.saved_model.Builder(str(folder))
        definition = v1.saved_model.predict_signature_def(inputs, outputs)
        builder.add_meta_graph_and_variables(session, list(tags), {"run": definition})
        builder.save(as_text=as_text)
        yield session


def compare_calls(folder, inputs, outputs, *calls, as_text=False):
    with saved(folder, inputs, outputs, as_text=as_text) as session:
        model = statelift.load(folder)
        for call in calls:
            expected = session.run(outputs, {inputs[k]: value for k, value in call.items()})
            assert_same(model.signatures["run"](**call), expected)
            variables = {v.op.name: session.run(v) for v in v1.global_variables()}
            assert_same(model.variables, variables)


@pytest.mark.parametrize("as_text", [False, True])
def test_reference_variables_change_in_order(tmp_path, as_text):
    table, x = reference("table", normal(4, 3)), v1.placeholder(tf.float32, [3])
    scattered = v1.scatter_sub(table, [2, 0], [x, x * x])
    doubled = v1.assign(table, scattered * 2.0)
    counted = v1.count_up_to(reference("count", 0), 10)
    outputs = {"y": tf.reduce_sum(doubled, 0), "count": counted}
    compare_calls(tmp_path, {"x": x}, outputs, {"x": X}, {"x": -X}, as_text=as_text)


def test_only_the_live_side_of_a_switch_writes(tmp_path):
    hits, x = reference("hits", 0.0), v1.placeholder(tf.float32, [3])

    def positive():
        return v1.cond(x[1] > 0, lambda: x * v1.assign_add(hits, 1.0), lambda: x + 1.0)

    y = v1.cond(x[0] > 0, positive, lambda: -x)
    calls = [{"x": np.float32([a, b, 3])} for a in (1, -1, 2) for b in (1, -1)]
    compare_calls(tmp_path, {"x": x}, {"y": y}, *calls)


def test_a_variable_as_a_predicate(tmp_path):
    flag, x = reference("flag", True), v1.placeholder(tf.float32, [3])
    y = v1.cond(flag, lambda: x * 2.0, lambda: x - 1.0)
    with tf.control_dependencies([y]):
        flipped = v1.assign(flag, tf.reduce_sum(y) > 100)
    compare_calls(tmp_path, {"x": x}, {"y": after(flipped, y)}, {"x": X}, {"x": X})


def test_the_gradient_of_a_branch_uses_its_values(tmp_path):
    w, x = reference("w", normal(3, seed=1)), v1.placeholder(tf.float32, [3])
    y = v1.cond(x[0] > 0, lambda: tf.tanh(x * w) * w, lambda: tf.exp(w) * x)
    outputs = {"gradient": tf.gradients(y, w)[0]}
    compare_calls(tmp_path, {"x": x}, outputs, {"x": X}, {"x": -X})


def test_a_loop_within_a_branch(tmp_path):
    x, n = v1.placeholder(tf.float32, [3]), v1.placeholder(tf.int32, [])

    def repeat():
        return v1.while_loop(lambda i, _: i < n, lambda i, h: (i + 1, tf.sin(h) + x), (0, x))[1]

    y = v1.cond(n < 5, repeat, lambda: x)
    calls = [{"x": X, "n": np.int32(n)} for n in (0, 3, 7)]
    compare_calls(tmp_path, {"x": x, "n": n}, {"y": y}, *calls)


def test_a_scan_with_a_branch_trains(tmp_path):
    w, xs = reference("w", normal(3)), v1.placeholder(tf.float32, [None, 3])

    def step(h, x):
        return v1.cond(x[0] > 0, lambda: tf.tanh(h * w + x), lambda: h * x)

    states = v1.scan(step, xs * w, tf.ones(3))
    loss = tf.reduce_sum(states * states)
    optimizer = v1.train.AdagradOptimizer(0.1)
    train = optimizer.minimize(loss, gate_gradients=optimizer.GATE_GRAPH)
    calls = [{"xs": normal(n, 3)} for n in (5, 2)]
    compare_calls(tmp_path, {"xs": xs}, {"loss": after(train, loss)}, *calls)


def test_the_gradient_of_nested_loops(tmp_path):
    x = v1.placeholder(tf.float32, [3])

    def outer(i, h):
        inner = v1.while_loop(lambda j, _: j < 2, lambda j, g: (j + 1, tf.sin(g) * x), (0, h))
        return i + 1, inner[1] + h

    y = v1.while_loop(lambda i, _: i < 3, outer, (0, x))[1]
    compare_calls(tmp_path, {"x": x}, {"gradient": tf.gradients(y, x)[0]}, {"x": X})


def test_gated_gradients_leave_a_loop(tmp_path):
    start, x = reference("start", normal(3, seed=1)), v1.placeholder(tf.float32, [3])

    def body(i, h, g):
        return i + 1, tf.tanh(h * x), g + h

    _, h, g = v1.while_loop(lambda i, *_: i < 3, body, (0, start * 2.0, start * x))
    loss = tf.reduce_sum(h * g)
    train = v1.train.GradientDescentOptimizer(0.1).minimize(loss)
    compare_calls(tmp_path, {"x": x}, {"loss": after(train, loss)}, {"x": X}, {"x": -X})


def test_parts_of_a_variable_are_cut_from_the_checkpoint(tmp_path):
    w = v1.get_variable("w", [3, 5], partitioner=v1.fixed_size_partitioner(2, axis=1))
    x = v1.placeholder(tf.float32, [3])
    compare_calls(tmp_path, {"x": x}, {"y": x[None] @ tf.convert_to_tensor(w)}, {"x": X})


def test_tags_pick_a_graph(tmp_path):
    x = v1.placeholder(tf.float32, [3])
    with saved(tmp_path, {"x": x}, {"y": x + 1.0}, tags=["serve", "gpu"]):
        run = statelift.load(tmp_path, tags=["gpu", "serve"]).signatures["run"]
    assert_same(run(x=X), {"y": X + 1})
    assert "serve,gpu" in command("inspect", tmp_path, "--tags", "train", status=1).stderr


@pytest.mark.parametrize("name", ["frozen.pb", "frozen.pbtxt"])
def test_a_frozen_graph_is_fed_anywhere(tmp_path, graph, name):
    hidden = tf.exp(v1.placeholder(tf.float32, [None], "input"), "hidden")
    tf.multiply(hidden, 3.0, "output")
    path = tf.io.write_graph(graph, str(tmp_path), name, as_text=name.endswith("txt"))
    model = statelift.load(path, feeds={"x": "input:0"}, fetches={"y": "output"})
    assert_same(model.signatures["serving_default"](x=X), {"y": 3 * np.exp(X)})

    flags = ["--feed", "h=hidden", "--input", "h=[2]"]
    assert command("run", path, *flags, "--fetch", "y=output:0").stdout == "y = [6]\n"
    assert "no tensor 'out'" in command("run", path, *flags, "--fetch", "y=out", status=1).stderr
    assert "frozen graph" in command("run", path, status=1).stderr


def test_a_dead_output_is_refused(tmp_path):
    x = v1.placeholder(tf.float32, [3])
    with saved(tmp_path, {"x": x}, {"y": -tf.raw_ops.Switch(data=x, pred=x[0] > 0)[1]}):
        run = statelift.load(tmp_path).signatures["run"]
    with pytest.raises(statelift.Error, match="one side of a Switch"):
        run(x=X)
