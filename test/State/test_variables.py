"""Variables in straight-line code and in calls."""

import numpy as np
import pytest
import tensorflow as tf
from harness import normal
from tf_models import COUNT, ROW, SCALAR, module_of, signature


def test_a_read_keeps_its_value_after_a_write(compare):
    m = module_of(v=normal(40))

    @signature(SCALAR)
    def step(x):
        before = m.v.read_value()
        m.v.assign_add(before * x)
        between = m.v.read_value()
        m.v.assign(between - 1)
        return {"before": before, "between": between, "after": m.v.read_value()}

    model = compare(m, step)
    model.check("step", x=2)
    model.check("step", x=-0.5)


def test_updates_that_read_other_elements_of_the_variable(compare):
    m = module_of(flipped=normal(100), square=normal(20, 20), queue=normal(70), p=normal(9, 9))

    @signature(SCALAR)
    def step(x):
        m.flipped.assign(m.flipped[::-1] + x)
        m.square.assign(tf.transpose(m.square) - m.square[0])
        m.queue.assign(tf.concat([[x], m.queue[:-1]], 0))
        m.p.assign(m.p @ m.p / 9)
        return {"oldest": m.queue[-1]}

    model = compare(m, step)
    model.check("step", x=1)
    model.check("step", x=2)


def test_variables_swap_and_share_values(compare):
    m = module_of(a=normal(33), b=normal(33, seed=1), c=normal(33, seed=2))

    @signature()
    def swap():
        a, b = m.a.read_value(), m.b.read_value()
        m.a.assign(b)
        m.b.assign(a)
        m.c.assign(a)
        return {"a": a, "again": a}

    @signature()
    def bump():
        return {"c": m.c.assign_add(tf.ones(33))}

    model = compare(m, swap, bump)
    for name in ["swap", "bump", "swap"]:
        model.check(name)


def test_one_variable_passed_twice_to_a_call(compare):
    m = module_of(a=1.0, b=10.0)

    @tf.function
    def move(source, target):
        target.assign_add(source + 1)
        return source * 2

    @tf.function
    def twice(source, target):
        return move(source, target) + move(target, source)

    @signature()
    def step():
        return {"distinct": twice(m.a, m.b), "same": twice(m.a, m.a)}

    compare(m, step).check("step")


def test_sparse_updates(compare):
    m = module_of(table=normal(6, 4), cache=np.zeros((5, 4), np.float32))

    @signature(tf.TensorSpec([3], tf.int32), COUNT)
    def step(rows, slot):
        found = tf.gather(m.table, rows)
        m.table.scatter_add(tf.IndexedSlices(found, rows))
        m.cache.scatter_nd_update([[slot]], found[:1])
        m.cache[4, 1:3].assign(found[2, :2])
        return {"found": found}

    model = compare(m, step)
    model.check("step", rows=[1, 5, 1], slot=0)
    model.check("step", rows=[0, 1, 2], slot=3)


def test_each_input_shape_gets_its_own_code(compare):
    m = module_of(total=0.0, seen=0)

    @signature(ROW)
    def step(x):
        m.seen.assign_add(tf.size(x))
        return {"running": tf.cumsum(x) + m.total.assign_add(tf.reduce_sum(x))}

    model = compare(m, step)
    for size in [3, 67, 0, 3]:
        model.check("step", x=normal(size))


def test_an_input_that_decides_a_shape(compare):
    m = module_of(v=normal(4))

    @signature(COUNT)
    def step(n):
        return {"y": tf.tile(m.v.assign(m.v * 2), [n])}

    model = compare(m, step)
    for n in [1, 3, 1]:
        model.check("step", n=n, constants=["n"])


@pytest.mark.parametrize("dtype", ["float16", "float64", "int64", "complex64"])
def test_variable_dtypes(compare, dtype):
    m = module_of(v=np.arange(5).astype(dtype), flag=True)

    @signature(tf.TensorSpec([5], dtype))
    def step(x):
        m.flag.assign(tf.logical_not(m.flag))
        return {"y": m.v.assign(m.v * x + x)}

    compare(m, step).check("step", x=[3, -1, 4, 1, -5])


def test_a_generator_advances_as_tensorflows_does(compare):
    m = module_of(state=np.array([5, 0, 9], np.int64))
    generator = tf.random.Generator(state=m.state, alg="philox")

    @signature()
    def draw():
        return {"normal": generator.normal([7]), "uniform": generator.uniform([2, 3])}

    model = compare(m, draw)
    model.check("draw")
    model.check("draw")
