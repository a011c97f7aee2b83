"""jax.grad, jax.jvp and jax.vmap of whole signatures, with JAX's default of 32 bits."""

import os
import re
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import statelift
import tensorflow as tf
from harness import EXAMPLES, assert_same, normal
from tensorflow.python.framework import function as legacy
from tf_models import ROW, module_of, save, signature

X, IDS = normal(8, 3), np.int64([2, 0, 2, 4, 1, 1, 3, 0])
ROWS, INDICES = tf.TensorSpec([None, 3]), tf.TensorSpec([None], tf.int64)
WEIGHTS = {"w": normal(3, 3), "table": normal(5, 3)}


@pytest.fixture(autouse=True)
def narrow():
    with jax.enable_x64(False):
        yield


def score(m, x, ids):
    hidden = tf.nn.relu(x @ m.w + tf.gather(m.table, ids)) + m.table.gather_nd(ids[:, None])
    # These digits are lost in 32 bits, both in the floats and in the generator's integers.
    fine = (tf.cast(hidden, tf.float64) + 1e9) ** 2 / 1e9 - tf.cast(hidden, tf.float64) - 1e9
    mask = tf.random.stateless_uniform([3], [1, 2])
    return tf.reduce_sum(tf.cast(fine * fine, tf.float32) * mask, 1)


@tf.custom_gradient
def round_through(x):
    return tf.round(x), lambda gradient: gradient


@tf.custom_gradient
def ones_through(x):
    return tf.ones([3]), lambda gradient: gradient


def root_or_loop(x, w):
    """Each side has a NaN slope or an endless loop where the other one is taken."""

    def shrink():
        def step(left):
            return [tf.sqrt(left) * w[0, 0] ** 2 / 9 + tf.math.log(left)]

        return tf.while_loop(lambda left: left > 0, step, [x], maximum_iterations=4)[0]

    def count():
        start = tf.cast(x, tf.int64)
        trips = tf.while_loop(lambda i, n: i != 0, lambda i, n: (i + 1, n + 1), (start, 0))[1]
        return tf.sqrt(-x) * tf.cast(trips, tf.float32) * w[1, 1]

    return tf.cond(x > 0, shrink, count)


@legacy.Defun(tf.float32, tf.float32)
def halve(x, gradient):
    return gradient / 2


@legacy.Defun(tf.float32, grad_func=halve)
def increment(x):
    return x + 1


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    m = module_of(**WEIGHTS, level=np.zeros(3, np.float32), calls=np.int64(0))

    @signature(ROWS, INDICES)
    def predict(x, ids):
        m.calls.assign_add(1)
        return {"y": score(m, x, ids), "spectrum": tf.linalg.svd(m.w, compute_uv=False)}

    @signature(tf.TensorSpec([3]))
    def smooth(x):
        change = tf.tanh(x * m.w[0]) - 0.5 * m.level
        m.level.assign_add(change)
        m.table.assign_sub(m.table * x)
        return {"change": change, "level": m.level + 0}

    @signature(ROW)
    def corners(x):
        overrides = {"Sign": "Identity", "Identity": "Neg"}
        with tf.compat.v1.get_default_graph().gradient_override_map(overrides):
            overridden, reverse = tf.sign(x), tf.identity(x)
        distinct, places = tf.unique(tf.cast(x > 0, tf.int32))
        rows = tf.gather(x, distinct)
        counts = tf.math.unsorted_segment_sum(tf.ones(3), places, tf.size(distinct))
        return {
            "custom": round_through(x),
            "overridden": overridden,
            "reversed": reverse,
            "constant": ones_through(x),
            "distinct": tf.gather(rows, places),
            "padded": tf.gather(rows / counts, places),
            "defun": increment(x),
            "swish": tf.nn.silu(x),
            "forbidden": tf.raw_ops.PreventGradient(input=x),
            "unlisted": tf.math.nextafter(x, 9.0),
            "shrunk": tf.while_loop(lambda x: tf.reduce_max(x) > 1, lambda x: [x * x / 4], [x])[0],
            "narrow": tf.cast(tf.cast(x, tf.bfloat16) * [1.5, 2, 3], tf.float32),
        }

    @signature(tf.TensorSpec([]))
    def branch(x):
        return {"y": root_or_loop(x, m.w)}

    @signature(ROWS)
    def recur(x):
        return {"y": tf.scan(lambda h, row: tf.tanh(tf.linalg.matvec(m.w, h) + row), x)}

    folder = tmp_path_factory.mktemp("transforms")
    return m, save(folder, m, predict, smooth, corners, branch, recur)


@pytest.fixture(scope="module")
def model(saved):
    return statelift.load(saved[1])


@pytest.fixture(scope="module")
def predict(model):
    function = model.signatures["predict"].to_jax()
    return lambda weights, x, ids=IDS: function({**model.variables, **weights}, x=x, ids=ids)[1]


def by_tape(m, x, ids):
    x = tf.constant(x)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = score(m, x, tf.constant(ids))
    gradients = tape.gradient(y, {"w": m.w, "table": m.table, "x": x})
    return {key: tf.convert_to_tensor(each).numpy() for key, each in gradients.items()}


def by_jax(predict, x, ids):
    weights, x = jax.grad(lambda *given: predict(*given, ids)["y"].sum(), (0, 1))(WEIGHTS, x)
    return {**weights, "x": x}


def test_grad_in_the_state_and_the_inputs_keeps_wide_arithmetic(saved, predict):
    assert_same(by_jax(predict, X, IDS), by_tape(saved[0], X, IDS))


def test_jvp_agrees_with_the_gradient(saved, predict):
    directions = {key: np.cos(x) for key, x in (WEIGHTS | {"x": X}).items()}

    @jax.jit
    def push(weights, x):
        tangents = {key: directions[key] for key in weights}, directions["x"]
        return jax.jvp(predict, (weights, x), tangents)[1]["y"].sum()

    expected = sum(np.vdot(directions[key], g) for key, g in by_tape(saved[0], X, IDS).items())
    np.testing.assert_allclose(push(WEIGHTS, X), expected, 1e-4)


def test_grad_and_vmap_compose_in_both_orders(saved, predict):
    x, ids = X.reshape(2, 4, 3), IDS.reshape(2, 4)
    each = jax.jit(jax.vmap(lambda *given: by_jax(predict, *given)))(x, ids)
    assert_same({key: g[1] for key, g in each.items()}, by_tape(saved[0], x[1], ids[1]))

    def loss(weights):
        return jax.vmap(predict, (None, 1, 0))(weights, x.swapaxes(0, 1), ids)["y"].sum()

    whole = by_tape(saved[0], X, IDS)
    assert_same(jax.jit(jax.grad(loss))(WEIGHTS), {key: whole[key] for key in WEIGHTS})


def test_a_mapped_example_ignores_the_branches_and_trips_that_it_does_not_take(saved, model):
    function, xs = model.signatures["branch"].to_jax(), np.float32([4, -2, 0.5, -5])

    def loss(w, xs):
        return jax.vmap(lambda x: function({**model.variables, "w": w}, x=x)[1]["y"])(xs).sum()

    watched = tf.constant(xs)
    with tf.GradientTape() as tape:
        tape.watch(watched)
        total = sum(root_or_loop(x, saved[0].w) for x in watched)
    w, x = tape.gradient(total, [saved[0].w, watched])
    value, gradients = jax.jit(jax.value_and_grad(loss, (0, 1)))(WEIGHTS["w"], xs)
    assert_same({"y": value, "w": gradients[0], "x": gradients[1]}, {"y": total, "w": w, "x": x})


def test_the_gradient_of_a_recurrence_copies_no_sequence_in_a_trip(model):
    function = model.signatures["recur"].to_jax()
    gradient = jax.grad(lambda x: (function(dict(model.variables), x=x)[1]["y"] ** 2).sum())
    text = jax.jit(gradient).lower(normal(5000, 3)).compile().as_text()
    bodies = [
        re.search(rf"^{name} .*?^}}", text, re.M | re.S)
        for name in re.findall(r"body=([^,\s]+)", text)
    ]
    assert bodies
    assert not [body for body in bodies if re.search(r"f32\[5000,3\]\S* copy\(", body[0])]


def test_vmap_is_no_loop_and_leaves_shared_state_unmapped(model):
    function, state = model.signatures["smooth"].to_jax(), dict(model.variables)
    axes = {"w": None, "calls": None, "level": 0, "table": 0}
    mapped = jax.jit(jax.vmap(lambda x: function(state, x=x), out_axes=(axes, 0)))
    assert "while" not in mapped.lower(X).as_text()
    outputs = mapped(X)[1]
    assert_same({key: y[5] for key, y in outputs.items()}, function(state, x=X[5])[1])


def test_the_gradient_follows_the_state_from_call_to_call(model):
    function = model.signatures["smooth"].to_jax()

    def loss(xs):
        state = jax.tree.map(jnp.asarray, dict(model.variables))
        state, outputs = jax.lax.scan(lambda s, x: function(s, x=x), state, xs)
        return outputs["change"].sum() + state["table"].sum()

    xs, level, table, total = tf.constant(X), 0, WEIGHTS["table"], 0
    with tf.GradientTape() as tape:
        tape.watch(xs)
        for x in xs:
            change = tf.tanh(x * WEIGHTS["w"][0]) - 0.5 * level
            level, table, total = level + change, table - table * x, total + change
        total = tf.reduce_sum(total) + tf.reduce_sum(table)
    assert_same({"x": jax.grad(loss)(X)}, {"x": tape.gradient(total, xs).numpy()})
    with pytest.raises(statelift.UnsupportedError, match="do not follow assignments"):
        jax.grad(lambda x: function(dict(model.variables), x=x)[1]["level"].sum())(X[0])


def corner(model, name, **settings):
    function = model.signatures["corners"].to_jax(**settings)
    return lambda x: function({}, x=x)[1][name].sum()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("custom", "IdentityN.*gradient of its own"),
        ("overridden", "Sign.*gradient of its own"),
        ("reversed", "Identity.*gradient of its own"),
        ("constant", "IdentityN.*gradient of its own"),
        ("padded", "truediv.*rows of a tf.unique"),
        ("defun", "gradient of its own"),
        ("forbidden", "PreventGradient.*forbids"),
        ("unlisted", r"\(NextAfter\).*no derivative in its input 0"),
        ("shrunk", "while.*maximum_iterations"),
    ],
)
def test_a_gradient_that_is_not_known_is_refused_by_name(model, name, message):
    with pytest.raises(statelift.UnsupportedError, match=message):
        jax.grad(corner(model, name))(X[0])


def test_jvp_goes_through_any_loop_and_refuses_what_it_needs(model):
    def push(name):
        x = np.float32([2, 1, 0.5])
        return jax.jit(lambda x: jax.jvp(corner(model, name), (x,), (x,))[1])(x)

    assert push("shrunk") == 2 * (4 + 1 + 0.25) / 4
    assert push("narrow") == 6.5
    with pytest.raises(statelift.UnsupportedError, match="NextAfter"):
        push("unlisted")


def test_a_gradient_goes_through_distinct_rows(model):
    assert jax.grad(corner(model, "distinct"))(np.float32([2, -1, 3])).tolist() == [1, 2, 0]


def test_custom_gradients_can_be_ignored(model):
    gradient = jax.grad(corner(model, "swish", custom_gradients="ignore"))(X[0])
    assert_same({"x": gradient}, {"x": jax.grad(lambda x: jax.nn.silu(x).sum())(X[0])})
    with pytest.raises(statelift.BadInputError, match="'refuse' or 'ignore'"):
        corner(model, "swish", custom_gradients="carry")


def test_second_derivatives_and_symbolic_shapes_are_refused(model):
    with pytest.raises(statelift.UnsupportedError, match="second derivative"):
        jax.hessian(corner(model, "narrow"))(X[0])
    function = model.signatures["predict"].to_jax(checks="return")

    def loss(x, ids):
        return function(dict(model.variables), x=x, ids=ids)[1]["y"].sum()

    shapes = jax.export.symbolic_args_specs((X, IDS.astype(np.int32)), ("b, 3", "b"))
    with pytest.raises(statelift.UnsupportedError, match="symbolic shapes"):
        jax.export.export(jax.jit(jax.grad(loss)))(*shapes)


def test_jacobians_and_rematerialization_agree(predict):
    def scores(x):
        return predict({}, x)["y"]

    by_rows = jax.jit(jax.jacrev(jax.checkpoint(scores)))(X)
    assert_same({"x": jax.jit(jax.jacfwd(scores))(X)}, {"x": by_rows})
    assert_same({"x": by_rows.sum(0)}, {"x": by_jax(predict, X, IDS)["x"]})


def test_vmap_takes_symbolic_shapes(model, predict):
    function, state = model.signatures["predict"].to_jax(checks="return"), dict(model.variables)
    mapped = jax.jit(jax.vmap(lambda x, ids: function(state, x=x, ids=ids)[1]["y"]))
    given = X.reshape(2, 4, 3), IDS.reshape(2, 4).astype(np.int32)
    shapes = jax.export.symbolic_args_specs(given, ("2, b, 3", "2, b"))
    actual = jax.export.export(mapped)(*shapes).call(*given)
    assert_same({"y": actual.ravel()}, {"y": predict({}, X)["y"]})


def test_a_failed_check_reaches_the_gradient(model, predict):
    with pytest.raises((ValueError, jax.errors.JaxRuntimeError), match=r"not in \[0, 5\)"):
        jax.block_until_ready(jax.jit(lambda ids: by_jax(predict, X, ids))(IDS + 1))
    careful = model.signatures["predict"].to_jax(checks="return")
    gradient = jax.grad(lambda x: careful(dict(model.variables), x=x, ids=IDS + 1)[1]["y"].sum())
    assert np.isnan(gradient(X)).any()


def test_the_example_fine_tunes_a_keras_model_on_four_devices(tmp_path):
    done = subprocess.run(
        [sys.executable, EXAMPLES / "fine_tune.py", tmp_path],
        env={key: value for key, value in os.environ.items() if key != "XLA_FLAGS"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    before, after = (float(line.split()[-1]) for line in done.stdout.splitlines()[-2:])
    assert before < 0.7
    assert after > 0.9
