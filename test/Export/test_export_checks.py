"""Failed checks in bundles and under JAX. The engine is the reference."""

import jax
import numpy as np
import pytest
import statelift
import tensorflow as tf
from harness import assert_identical, assert_same, normal
from iree_bundle import IreeBundle
from tf_models import COUNT, SCALAR, module_of, save, signature
from xla_bundle import Bundle, CheckFailed

IDS = tf.TensorSpec([3], tf.int32)
FAR = 10**9


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    m = module_of(total=1.0, calls=0, rows=normal(5, 2), table=normal(2**14, 16))

    def demand(condition, word):
        return tf.control_dependencies([tf.Assert(condition, [word])])

    @signature(COUNT)
    def ordered(n):
        m.calls.assign_add(1)
        with demand(n < 5, "first"):
            m.total.assign_add(2.0)
        with demand(n < 3, "second"):
            return {"total": m.total.read_value(), "pair": tf.complex(m.total, 1.0), "n": n + 1}

    @signature(SCALAR)
    def endless(step):
        with demand(step > 0, "forward"):
            _, count = tf.while_loop(lambda x, _: x < 3, lambda x, n: (x + step, n + 1), (0.0, 0))
        return {"count": m.calls.assign_add(count)}

    @signature(COUNT)
    def in_body(step):
        at = tf.constant(0)
        while at != 4:
            for _ in tf.range(2):
                m.total.assign_add(tf.gather(m.rows, at)[0])
            at += step
        return {"total": m.total.read_value()}

    @signature(COUNT)
    def in_condition(step):
        def goes_on(at):
            return tf.gather(tf.range(5), at) != 4

        def advance(at):
            m.calls.assign_add(1)
            return (at + step,)

        return {"at": tf.while_loop(goes_on, advance, (0,))[0]}

    @signature(COUNT, COUNT)
    def in_branch(branch, n):
        def divide():
            return m.calls.assign_add(12 // n)

        return {"y": tf.switch_case(branch, [lambda: n, divide, lambda: -n])}

    @signature(IDS, SCALAR)
    def sparse(ids, x):
        m.table.scatter_nd_add(ids[:, None], tf.ones([3, 16]))
        m.table.scatter_nd_update([[7]], tf.fill([1, 16], x))
        m.table[ids[0] // 2].assign(tf.fill([16], x))
        return {"x": tf.debugging.check_numerics(x, "late")}

    @signature(IDS, SCALAR)
    def sparse_in_control_flow(ids, x):
        if x != 0:
            m.rows.scatter_nd_update([[1]], [[x, x]])
        for _ in tf.range(ids[0]):
            m.rows.assign(m.rows + 1)
        return {"x": tf.debugging.check_numerics(x, "late")}

    @signature(IDS, SCALAR)
    def reads_back(ids, x):
        m.rows.scatter_nd_update(ids[:, None], tf.fill([3, 2], x))
        return {"sum": tf.debugging.check_numerics(tf.reduce_sum(m.rows), "written")}

    loops = endless, in_body, in_condition
    writes = sparse, sparse_in_control_flow, reads_back
    return save(tmp_path_factory.mktemp("checks"), m, ordered, in_branch, *loops, *writes)


# Each call has its inputs, and a part of its error's message or None.
CALLS = {
    "ordered": [({"n": 9}, "first"), ({"n": 1}, None), ({"n": 4}, "second")],
    "endless": [({"step": 1}, None), ({"step": 0}, "forward")],
    "in_body": [({"step": 2}, None), ({"step": 3}, "[0, 5)"), ({"step": -FAR}, "[0, 5)")],
    "in_condition": [({"step": 2}, None), ({"step": 3}, "[0, 5)")],
    "in_branch": [
        ({"branch": 0, "n": 0}, None),
        ({"branch": 1, "n": 0}, "division by zero"),
        ({"branch": 1, "n": 5}, None),
    ],
    "sparse": [
        ({"ids": [4, 4, 9], "x": 2}, None),
        ({"ids": [FAR, 0, -FAR], "x": 3}, "is not in"),
        ({"ids": [1, 2, 3], "x": np.inf}, "late"),
    ],
    "sparse_in_control_flow": [
        ({"ids": [2, 0, 0], "x": 2}, None),
        ({"ids": [2, 0, 0], "x": np.inf}, "late"),
    ],
    "reads_back": [
        ({"ids": [0, 2, 4], "x": 2}, None),
        ({"ids": [1, 2, 3], "x": np.inf}, "written"),
    ],
}


class Jax:
    """to_jax() with a donated state, which is called as a Bundle is."""

    def __init__(self, model):
        self.model, self.variables = model, dict(model.variables)

    def call(self, name, inputs):
        pure = self.model.signatures[name].to_jax(checks="return")
        self.variables, outputs = jax.jit(pure, donate_argnums=0)(self.variables, **inputs)
        if code := outputs.pop("_error"):
            raise CheckFailed(pure.errors[code - 1], outputs)
        return outputs


@pytest.mark.parametrize("name", CALLS)
def test_the_first_failure_is_reported_and_the_state_is_kept(path, tmp_path, name):
    model = statelift.load(path)
    model.compile(tmp_path, signatures=name)
    engine, exports = model.signatures[name], [Bundle(tmp_path), IreeBundle(tmp_path), Jax(model)]
    for given, message in CALLS[name]:
        inputs = {key: np.array(value, engine.inputs[key].dtype) for key, value in given.items()}
        expected = None if message else engine(**inputs)
        for export in exports:
            if not message:
                assert_same(export.call(name, inputs), expected)
                assert_same(export.variables, model.variables)
                continue
            before = {key: np.asarray(value).copy() for key, value in export.variables.items()}
            with pytest.raises(CheckFailed) as failure:
                export.call(name, inputs)
            assert message in str(failure.value)
            assert_identical(export.variables, before)
            for output in map(np.asarray, failure.value.outputs.values()):
                assert output.dtype.kind == "i" or np.isnan(output).all()


def test_a_sparse_update_under_checks_copies_no_table(path, tmp_path):
    statelift.load(path).compile(tmp_path, signatures="sparse")
    bundle = Bundle(tmp_path)
    executable = bundle.compile("sparse.mlir")
    assert executable.get_compiled_memory_stats().temp_size_in_bytes < 2**14
    whole = [line for line in executable.get_hlo_text().splitlines() if "= f32[16384,16]" in line]
    assert whole
    assert [line for line in whole if " copy(" in line] == []
    assert "16384x16xi1" not in (tmp_path / "sparse.mlir").read_text()
