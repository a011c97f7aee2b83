"""Bundles as they are written, on what IREE would get wrong. The engine is the reference."""

import numpy as np
import pytest
import statelift
import tensorflow as tf
from harness import assert_same, normal
from iree_bundle import IreeBundle
from tf_models import COUNT, module_of, save, signature
from xla_bundle import Bundle

EDGES = np.float32(
    [0, -0.0, 1, -1, 0.5, -0.5, 2, -2, 3, -3, 2.5, 300, 3e9, -3e9, np.inf, -np.inf, np.nan]
)
PAIRS = dict(zip("xy", np.meshgrid(EDGES, EDGES), strict=True))
ANGLES = normal(120) * np.logspace(0, 37, 120, dtype=np.float32)
ROWS = normal(6, 2)
IDS = [[0, -1, 2, -(10**8), 2, 1], [-1] * 6, [1, 1, 0, 2, 2, -(2**31)]]
BAD_ROWS = [[1, 9, 3, -1, 1, 10**8], [-1] * 6, [9, 9, 9, 9, 0, 9]]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    m = module_of(
        w=normal(3),
        best=normal(3, seed=1),
        steps=np.int64(0),
        total=np.float64(1),
        window=normal(4, 100),
    )

    @signature(tf.TensorSpec([4, 3]), COUNT)
    def train(x, count):
        for _ in tf.range(count):
            with tf.GradientTape() as tape:
                loss = tf.reduce_mean((tf.linalg.matvec(x, m.w) - 1) ** 2)
            m.w.assign_sub(0.1 * tape.gradient(loss, m.w))
            m.steps.assign_add(1)
        return {"size": tf.reduce_sum(m.w**2)}

    @signature(tf.TensorSpec([4, 3]), COUNT)
    def swap(x, count):
        old = m.w.read_value()
        if count > 0:
            m.w.assign(m.best + x[0])
            m.best.assign(old)
        return {"old": old, "total": m.total.assign_add(1e-8)}

    @signature(COUNT)
    def shift(row):
        m.window[:, 1:].assign(m.window[:, :-1])
        m.window[1:].assign(m.window[:-1])
        m.window[row, 3:].assign(m.window[row, :-3])
        return {"first": m.window[0]}

    @signature(COUNT)
    def peek(at):
        return {"changed": tf.tensor_scatter_nd_add(m.best, [[at]], [1.0])}

    @signature(COUNT)
    def share(at):
        old = m.w.read_value()
        m.best.assign(m.w.scatter_nd_add([[at]], [1.0]))
        return {"old": old}

    @signature(*[tf.TensorSpec(PAIRS["x"].shape)] * 2)
    def arithmetic(x, y):
        casts = {t.name: tf.cast(x, t) for t in (tf.uint8, tf.int16, tf.int32, tf.int64)}
        return {"power": x**y, "angle": tf.atan2(x, y), **casts}

    @signature(tf.TensorSpec(ANGLES.shape))
    def periodic(x):
        return {"sine": tf.sin(x), "cosine": tf.cos(x), "tangent": tf.tan(x), "sinc": tf.sin(x) / x}

    @signature(COUNT, COUNT)
    def divide(a, b):
        return {"quotient": tf.truncatediv(a, b), "rest": tf.truncatemod(a, b)}

    @signature(tf.TensorSpec(ROWS.shape), tf.TensorSpec([6], tf.int32))
    def segments(x, ids):
        names = "sum", "prod", "max", "min"
        return {name: getattr(tf.math, f"unsorted_segment_{name}")(x, ids, 3) for name in names}

    @signature(tf.TensorSpec(ROWS.shape), tf.TensorSpec([6], tf.int32))
    def ignore(x, ids):
        policy = {"indices": ids[:, None], "bad_indices_policy": "IGNORE"}
        return {
            "gathered": tf.raw_ops.GatherNd(params=x, **policy),
            "written": tf.raw_ops.TensorScatterUpdate(
                tensor=x, updates=tf.tile(tf.cast(ids, tf.float32)[:, None], [1, 2]), **policy
            ),
        }

    functions = train, swap, shift, peek, share, arithmetic, periodic, divide, segments, ignore
    return save(tmp_path_factory.mktemp("iree"), m, *functions)


CALLS = {
    "train": [{"x": normal(4, 3, seed=n), "count": np.int32(n)} for n in (3, 0, 5)],
    "swap": [{"x": normal(4, 3, seed=n), "count": np.int32(n)} for n in (3, 0, 5)],
    "shift": [{"row": np.int32(row)} for row in (2, 0)],
    "peek": [{"at": np.int32(at)} for at in (2, 0)],
    "share": [{"at": np.int32(at)} for at in (2, 0, 1)],
    "arithmetic": [PAIRS],
    "periodic": [
        {"x": ANGLES},
        {"x": 1 / ANGLES[:60].repeat(2)},
        {"x": np.resize(EDGES, ANGLES.shape)},
    ],
    "divide": [{"a": np.int32(a), "b": np.int32(b)} for a, b in [(7, -2), (-(2**31), -1)]],
    "segments": [{"x": ROWS, "ids": np.int32(ids)} for ids in IDS],
    "ignore": [{"x": ROWS, "ids": np.int32(ids)} for ids in BAD_ROWS],
}


@pytest.mark.parametrize("name", CALLS)
def test_iree_and_xla_agree_with_the_engine(path, tmp_path, name):
    model = statelift.load(path)
    model.compile(tmp_path, signatures=name)
    bundles = IreeBundle(tmp_path), Bundle(tmp_path)
    for inputs in CALLS[name]:
        expected = model.signatures[name](**inputs)
        for bundle in bundles:
            assert_same(bundle.call(name, inputs), expected)
            assert_same(bundle.variables, model.variables)
