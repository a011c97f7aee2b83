"""A failed call leaves large variables as they were, however it has written them."""

import numpy as np
import pytest
import statelift
import tensorflow as tf
from harness import assert_identical, assert_same, normal, resident_bytes
from tf_models import COUNT, module_of, save, signature

SHAPE = 600, 30, 16
IGNORE = {"bad_indices_policy": "IGNORE"}


def scatter_ignoring(m, i):
    indices = tf.cast([[i], [-1], [10**6], [i]], tf.int64)
    tf.raw_ops.ResourceScatterNdAdd(
        ref=m.a.handle, indices=indices, updates=tf.ones([4, *SHAPE[1:]]), **IGNORE
    )


def swap(m, i):
    old = m.a.read_value()
    m.a.assign(m.b + 1)
    m.b.assign(old)


def sparse_then_dense(m, i):
    m.a.scatter_nd_add([[i]], tf.ones([1, *SHAPE[1:]]))
    if i % 3 == 2:
        m.a.assign(m.a * 2)


WRITES = {
    "rows": lambda m, i: m.a.scatter_nd_add([[i], [2 * i], [i]], tf.ones([3, *SHAPE[1:]])),
    "elements": lambda m, i: m.a.scatter_nd_update([[i, 1, 2], [5, i % 30, 0]], [1.0, 2.0]),
    "ignored": scatter_ignoring,
    "row": lambda m, i: m.a[i].assign(m.a[i + 1] + 1),
    "column": lambda m, i: m.a[:, i % 30, 2:5].assign(m.a[:, 0, :3] + 1),
    "most": lambda m, i: m.a[1:500].assign(m.a[:499] + 1),
    "dense": lambda m, i: m.a.assign(m.a + 1),
    "product": lambda m, i: m.a.assign(m.a @ (0.5 * tf.eye(16))),
    "swap": swap,
    "mixed": sparse_then_dense,
    "small": lambda m, i: m.small.scatter_nd_add([[i]], [1.0]),
}


def define(m, write):
    """Each signature writes `trips` times, and fails if `bad` is not 0."""

    def check_on_host(bad):
        text = tf.strings.join(["1", tf.gather(["", "x"], bad)])
        return tf.strings.to_number(text)

    def loop(trips, bad):
        for i in tf.range(trips):
            write(m, i)
            tf.Assert(i + bad < trips, ["last trip"])

    def once(trips, bad):
        write(m, trips)
        tf.debugging.check_numerics(m.a[0, 0, 0] / tf.cast(1 - bad, tf.float32), "late")

    def before_host(trips, bad):
        write(m, trips)
        m.total.assign_add(check_on_host(bad + tf.cast(m.a[0, 0, 0] > 1e30, tf.int32)))

    def host_loop(trips, bad):
        for i in tf.range(trips):
            write(m, i)
            m.total.assign_add(check_on_host(tf.cast(i + bad >= trips, tf.int32)))

    def after_host(trips, bad):
        write(m, 0)
        loop(trips * tf.cast(check_on_host(tf.cast(m.a[0, 0, 0] > 1e30, tf.int32)), tf.int32), bad)

    def wrap(body):
        def run(trips, bad):
            body(trips, bad)
            return {"total": m.total.read_value()}

        run.__name__ = body.__name__
        return signature(COUNT, COUNT)(run)

    return [wrap(body) for body in (loop, once, before_host, host_loop, after_host)]


@pytest.mark.parametrize("name", WRITES)
def test_every_write_is_undone(tmp_path, name):
    m = module_of(a=normal(*SHAPE), b=normal(*SHAPE, seed=1), small=normal(2000), total=0.0)
    functions = define(m, WRITES[name])
    model = statelift.load(save(tmp_path, m, *functions))
    # So many rows outgrow the log, which then takes a snapshot.
    counts = (4, 200) if name == "rows" else (4,)
    for function in functions:
        call = model.signatures[function.__name__]
        for trips in counts * 2:
            before = dict(model.variables)
            with pytest.raises(statelift.Error):
                call(trips=trips, bad=1)
            assert_identical(model.variables, before)
            assert_same(call(trips=trips, bad=0), function(trips, 0))
        assert_same(model.variables, {key: getattr(m, key) for key in model.variables})


def test_a_sparse_write_keeps_no_copy_of_its_table(tmp_path):
    m = module_of(a=np.zeros((2**15, 30, 16), np.float32), total=0.0)
    model = statelift.load(save(tmp_path, m, *define(m, WRITES["rows"])))

    model.signatures["loop"](trips=0, bad=0)
    before = resident_bytes()
    for name in "loop", "before_host", "host_loop", "after_host":
        model.signatures[name](trips=50, bad=0)
    assert resident_bytes() - before < m.a.numpy().nbytes / 2
