"""The engine's fusions, threads and memory."""

import subprocess
import sys

import numpy as np
import pytest
import statelift
import tensorflow as tf
from harness import assert_same, normal, resident_bytes
from tf_models import module_of, save, signature


def batch_norm(x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        mean, variance = tf.nn.moments(x, [0, 1, 2])
        y = tf.nn.relu(tf.nn.batch_normalization(x, mean, variance, 0.1, 2.0, 1e-3))
        pooled = tf.nn.avg_pool2d(y, 2, 2, "VALID")
    return mean, variance, pooled, tape.gradient(pooled, x, tf.sin(pooled))


def reads_a_sibling_elsewhere(x):
    y = tf.tanh(x)
    return y, y + tf.transpose(y), tf.reverse(y, [0]) * x, y[0] * x, tf.exp(y)


def stacks_its_weights(x, w):
    with tf.GradientTape() as tape:
        tape.watch([x, w])
        loop = tf.while_loop(
            lambda i, h: i < 5,
            lambda i, h: (i + 1, tf.tanh(h @ w / 8)),
            (0, x),
            maximum_iterations=5,
        )
    return loop[1], tape.gradient(loop[1], [x, w])


def all_transposes(x):
    dtypes = tf.float32, tf.float64, tf.float16, tf.int16, tf.bool
    return [tf.transpose(tf.cast(tf.round(x), dtype), [0, 2, 1]) for dtype in dtypes]


def extremes(x):
    x = tf.round(x)
    return [f(x, axis) for f in (tf.argmax, tf.reduce_min) for axis in (0, 1)], tf.reduce_max(x)


CASES = {
    "batch_norm": (batch_norm, (6, 20, 20, 36)),
    "siblings": (reads_a_sibling_elsewhere, (200, 200)),
    "stacked_weights": (stacks_its_weights, (8, 40), (40, 40)),
    "transposes": (all_transposes, (3, 45, 83)),
    "narrow_transposes": (all_transposes, (30, 7, 83)),
    "reversed_axes": (lambda x, y: [tf.transpose(x) + 1, tf.transpose(y)], (9, 21, 37), (70, 3, 5)),
    "extremes": (extremes, (330, 211)),
    "vector_by_matrix": (lambda x, w: x @ w / 16, (1, 336), (336, 203)),
    "matrix_by_vector": (lambda w, x: tf.matmul(w, x, True) / 16, (336, 203), (336, 1)),
    "attention": (lambda a, v: tf.einsum("ht,thd->hd", a, v) / 16, (3, 512), (512, 3, 50)),
    "split_reshape": (lambda x: tf.reduce_sum(tf.reshape(x * x, [2, 3, 1, 5, 7]), [1, 3]), (6, 35)),
    "framed": (lambda x: tf.pad(x, [[0, 0], [2, 0], [1, 3]], constant_values=7), (3, 200, 120)),
    "gathered": (lambda x: tf.exp(tf.gather(x, tf.argsort(x[0])[:29], axis=1)), (5, 90)),
    "top_few": (lambda x: tuple(tf.math.top_k(tf.round(x), 4)), (7, 300)),
    "broadcasts": (lambda x, b: x + tf.exp(tf.broadcast_to(b, x.shape) / 3), (9, 40, 30), (40, 1)),
}


@pytest.mark.parametrize("name", CASES)
def test_large_kernels_match_tensorflow(name, tmp_path):
    function, *shapes = CASES[name]

    @signature(*(tf.TensorSpec(shape, name=f"x{i}") for i, shape in enumerate(shapes)))
    def call(*xs):
        return {f"y{i}": y for i, y in enumerate(tf.nest.flatten(function(*xs)))}

    inputs = {f"x{i}": normal(*shape, seed=i) for i, shape in enumerate(shapes)}
    model = statelift.load(save(tmp_path, tf.Module(), call))
    assert_same(model.signatures["call"](**inputs), call(*inputs.values()))


SERIES = {
    "exp": (tf.exp, np.exp),
    "expm1": (tf.math.expm1, np.expm1),
    "log": (tf.math.log, np.log),
    "log1p": (tf.math.log1p, np.log1p),
    "tanh": (tf.tanh, np.tanh),
    "sin": (tf.sin, np.sin),
    "cos": (tf.cos, np.cos),
}
SPECIAL = [0.0, -0.0, 0.5, -0.5, 1, -1, 2, -2, 3, -3, 1e30, -1e30, np.inf, -np.inf, np.nan]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@np.errstate(all="ignore")
def test_series_are_good_to_a_few_units_in_the_last_place(dtype, tmp_path):
    limits = np.finfo(dtype)
    sizes = np.geomspace(2 * float(limits.tiny), float(limits.max) / 2, 3000)
    pairs = np.meshgrid(SPECIAL, SPECIAL)
    spread = [sizes, -sizes, np.linspace(-800, 800, 9001), np.pi / 2 * np.arange(9999) ** 2]
    x = np.concatenate([pairs[0].ravel(), *spread]).astype(dtype)
    y = np.concatenate([pairs[1].ravel(), 3 * normal(x.size - pairs[1].size)]).astype(dtype)

    @signature(*[tf.TensorSpec(x.shape, dtype)] * 2)
    def call(x, y):
        return {name: function(x) for name, (function, _) in SERIES.items()} | {"pow": x**y}

    results = statelift.load(save(tmp_path, tf.Module(), call)).signatures["call"](x=x, y=y)
    wide = x.astype(np.longdouble)
    exact = {name: function(wide) for name, (_, function) in SERIES.items()} | {"pow": wide**y}
    for name, got in results.items():
        wanted = exact[name].astype(dtype)
        np.testing.assert_allclose(got, wanted, 4 * limits.eps, limits.tiny, err_msg=name)
        assert (np.signbit(got) == np.signbit(wanted))[wanted == 0].all(), name


def test_merged_updates_read_the_old_values(compare):
    m = module_of(a=normal(200, 200), b=normal(200, 200, seed=1), c=normal(200, 200, seed=2))

    @signature(tf.TensorSpec([200, 200]))
    def step(x):
        a, b, c = m.a.read_value(), m.b.read_value(), m.c.read_value()
        m.a.assign(b + x)
        m.b.assign(a * x)
        m.c.assign(tf.transpose(c) + m.a)
        return {"old": a - c}

    comparison = compare(m, step)
    for seed in (3, 4):
        comparison.check("step", x=normal(200, 200, seed=seed))


FORKING = """
import os, sys, numpy as np, statelift
call = statelift.load(sys.argv[1]).signatures["call"]
def check(size):
    assert (call(x=np.ones(size, np.float32))["y"] == 2).all()
check(1 << 20)
if (child := os.fork()) == 0:
    check(1 << 20), check(1 << 21), os._exit(0)
check(1 << 20)
sys.exit(os.waitpid(child, 0)[1] != 0)
"""


def test_a_forked_child_compiles_and_uses_threads(tmp_path):
    @signature(tf.TensorSpec([None]))
    def call(x):
        return {"y": x + x}

    path = save(tmp_path, tf.Module(), call)
    subprocess.run([sys.executable, "-c", FORKING, path], check=True, timeout=120)


def test_shapes_share_the_memory_of_their_intermediate_values(tmp_path):
    m = module_of(w=normal(64, 64) / 8)

    @signature(tf.TensorSpec([None, 64]))
    def encode(x):
        return {"y": tf.reduce_mean(tf.tanh(tf.tanh(x @ m.w) @ m.w), 0)}

    call, x = statelift.load(save(tmp_path, m, encode)).signatures["encode"], normal(20_000, 64)
    for rows in range(20_000, 19_994, -1):
        call(x=x[:rows])
    before = resident_bytes()
    for rows in range(19_000, 19_040):
        call(x=x[:rows])
    assert resident_bytes() - before < 8 * x.nbytes
    # The arena moves as it grows, and the code of an earlier shape follows it.
    for batch in x[:100], np.tile(x, [3, 1]), x[:100]:
        assert_same(call(x=batch), encode(batch))
