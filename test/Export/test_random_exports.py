"""Random programs of writes, checks, branches and loops, as bundles. The engine is the reference.

STATELIFT_SEEDS=200 tries more of them.
"""

import os
import random

import numpy as np
import pytest
import statelift
import tensorflow as tf
from harness import assert_identical
from iree_bundle import IreeBundle
from tf_models import module_of, save
from xla_bundle import Bundle, CheckFailed

SIZE = 6
NAMES = "a", "b", "c"


def random_index(choose):
    """A function of the program's values that is now and then out of range."""
    position, name, stride = choose.randrange(4), choose.choice(NAMES), choose.randint(1, 3)
    return choose.choice(
        [
            lambda m, x, trip: x[position],
            lambda m, x, trip: (x[position] + trip) % SIZE,
            lambda m, x, trip: (tf.reduce_sum(getattr(m, name)) + stride) % SIZE,
            lambda m, x, trip: stride * trip,
        ]
    )


def random_block(choose, depth):
    statements = [random_statement(choose, depth) for _ in range(choose.randint(1, 2 + depth))]

    def run(m, x, trip):
        for statement in statements:
            statement(m, x, trip)
        return trip + 1

    return run


def random_statement(choose, depth):
    target, source = choose.choice(NAMES), choose.choice(NAMES)
    index, rare = random_index(choose), choose.randrange(12)
    kind = choose.randrange(12 if depth else 10)
    blocks = [random_block(choose, depth - 1) for _ in range(2 if kind > 9 else 0)]

    def run(m, x, trip):
        v, other, i = getattr(m, target), getattr(m, source), index(m, x, trip)
        match kind:
            case 0:
                v.assign((other + i) % 100)
            case 1:
                v.scatter_nd_add([[i], [1]], [i + 1, 2])
            case 2:
                v.scatter_nd_update([[i]], [tf.gather(other, i) + 1])
            case 3:
                v[i % SIZE].assign(other[0] + 3)
            case 4:
                v[1:].assign(other[:-1])
            case 5:
                tf.Assert((tf.reduce_sum(other) + i) % 12 != rare, ["rare"])
            case 6:
                v.scatter_nd_add([[0]], [60 // (i + 1)])
            case 7:
                v.assign(other)
            case 8:
                v.assign(tf.zeros(SIZE, tf.int32))
            case 9:
                v.assign(tf.tensor_scatter_nd_add(other, [[i]], [5]))
            case 10:
                tf.cond(i % 2 == 0, lambda: blocks[0](m, x, trip), lambda: blocks[1](m, x, trip))
            case 11:
                tf.while_loop(lambda t: t < i % 4, lambda t: (blocks[0](m, x, t),), (0,))

    return run


@pytest.mark.parametrize("seed", range(int(os.environ.get("STATELIFT_SEEDS", 6))))
def test_a_bundle_fails_when_the_engine_does_and_keeps_its_state(tmp_path, seed):
    choose = random.Random(seed)
    m = module_of(**{name: np.arange(SIZE, dtype=np.int32) * n for n, name in enumerate(NAMES)})
    block = random_block(choose, depth=2)

    @tf.function(input_signature=[tf.TensorSpec([4], tf.int32)], autograph=False)
    def step(x):
        old = m.a.read_value()
        block(m, x, tf.constant(0))
        return {"old": old}

    model = statelift.load(save(tmp_path / "model", m, step))
    model.compile(tmp_path / "bundle")
    bundles = Bundle(tmp_path / "bundle"), IreeBundle(tmp_path / "bundle")
    for _ in range(20):
        inputs = {"x": np.int32(choose.choices([*range(SIZE)] * 4 + [-1, SIZE, 10**9], k=4))}
        try:
            expected = model.signatures["step"](**inputs)
        except statelift.Error:
            expected = None
        for bundle in bundles:
            if expected:
                assert_identical(bundle.call("step", inputs), expected)
            else:
                with pytest.raises(CheckFailed):
                    bundle.call("step", inputs)
            assert_identical(bundle.variables, model.variables)
