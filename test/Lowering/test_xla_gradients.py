"""Gradients of branches in functions saved with jit_compile=True, which have FakeParam ops."""

import numpy as np
import pytest
import tensorflow as tf
from comparison import Comparison
from harness import normal
from tf_models import module_of


def branch(x, w):
    return tf.cond(x[0, 0] > 0, lambda: tf.tanh(x @ w) * x, lambda: tf.exp(x) * w[0])


def loop(x, step):
    return tf.while_loop(lambda _: True, lambda y: [step(y)], [x], maximum_iterations=3)[0]


def case(x, w):
    index = tf.cast(x[0, 0] > 0, tf.int32) + tf.cast(x[0, 1] > 0, tf.int32)
    return tf.switch_case(index, [lambda: x, lambda: tf.sin(x @ w), lambda: branch(-x, w)])


MODELS = {
    "branch": branch,
    "case": case,
    "branch_in_loop": lambda x, w: loop(x, lambda y: -branch(y, w)),
    "loop_in_branch": lambda x, w: tf.cond(
        x[0, 0] > 0, lambda: loop(x, lambda y: tf.tanh(y @ w)), lambda: x * w[0]
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_a_step_matches_tensorflow(tmp_path, name):
    m = module_of(w=normal(3, 3) / 2)

    # TensorFlow itself cannot carry a FakeParam of an open size through a loop.
    rows = 2 if "loop" in name else None

    @tf.function(input_signature=[tf.TensorSpec([rows, 3], name="x")], jit_compile=True)
    def step(x):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(MODELS[name](x, m.w))
        m.w.assign_sub(0.1 * tape.gradient(loss, m.w))
        return {"loss": loss}

    comparison = Comparison(tmp_path, m, step)
    assert b"FakeParam" in (comparison.path / "saved_model.pb").read_bytes()
    # TensorFlow's XLA for the CPU refuses a branch that passes out a variable's handle.
    plain = tf.function(step.python_function, step.input_signature)
    comparison.functions["step"] = plain.get_concrete_function()
    for signs in ([1, 1, 1], [1, -1, 1], [-1, -1, 1]):
        comparison.check("step", x=np.abs(normal(2, 3)) * signs)
