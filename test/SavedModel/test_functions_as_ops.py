"""Defuns and their symbolic gradients, compared with a session."""

import itertools

import numpy as np
import pytest
import statelift
import tensorflow as tf
from harness import assert_same, normal
from sessions import assert_as_in_session, editing, in_session, save_graph
from tensorflow.core.framework.attr_value_pb2 import AttrValue, NameAttrList
from tensorflow.python.framework import function

v1, raw = tf.compat.v1, tf.raw_ops
FLOAT = tf.float32
X = {"x": normal(2, 3)}
NUMBERS = itertools.count()


def defun(*dtypes, **options):
    """A lambda's own name is not a valid one for an op."""
    return function.Defun(*dtypes, func_name=f"function_{next(NUMBERS)}", **options)


def one_signature(folder, compute):
    def define():
        x = v1.placeholder(FLOAT, [None, 3])
        return {"run": ({"x": x}, {f"y{i}": y for i, y in enumerate(tf.nest.flatten(compute(x)))})}

    return save_graph(folder, define)


def test_a_function_calls_another_and_names_its_outputs(tmp_path):
    def compute(x):
        both = defun(FLOAT, out_names=["sine", "square"])(lambda a: (tf.sin(a), a * a))
        swapped = defun(FLOAT, noinline=True)(lambda a: both(a)[::-1])
        return defun(FLOAT)(lambda a: tf.subtract(*swapped(a)))(x), swapped(x)

    assert_as_in_session(one_signature(tmp_path, compute), ("run", X), ("run", {"x": normal(5, 3)}))


def test_a_frozen_graph_fetches_a_second_output(tmp_path):
    with tf.Graph().as_default() as graph:
        defun(FLOAT)(lambda a: (a + 1, a * 2))(v1.placeholder(FLOAT, name="x"), name="both")
    (tmp_path / "graph.pb").write_bytes(graph.as_graph_def().SerializeToString())
    model = statelift.load(tmp_path / "graph.pb", feeds={"x": "x:0"}, fetches={"y": "both:1"})
    assert_same(model.signatures["serving_default"](**X), {"y": X["x"] * 2})


def test_a_write_that_nothing_waits_for_still_runs(tmp_path):
    def define():
        total = v1.get_variable("total", initializer=0.0, use_resource=True)
        add = defun(FLOAT)(lambda a: (total.assign_add(tf.reduce_sum(a)), a * a)[1])
        x = v1.placeholder(FLOAT)
        y = defun(FLOAT)(lambda a: (add(a), a + 1)[1])(x)
        return {
            "add": ({"x": x}, {"y": y}),
            "slope": ({"x": x}, {"y": tf.gradients(add(x), x, tf.ones_like(x))[0]}),
            "read": ({}, {"total": total.read_value()}),
        }

    calls = ("add", X), ("read", {}), ("slope", X), ("read", {})
    assert_as_in_session(save_graph(tmp_path, define), *calls)


def image(x):
    return tf.reshape(tf.concat([tf.concat([x] * 4, 0)] * 2, 1) * normal(8, 6), [1, 4, 4, 3])


UNARY = "Abs Neg Inv Reciprocal Square Exp Expm1 Sigmoid Sign Sin Cos Tan Atan Sinh Cosh Tanh"
BINARY = "Add AddV2 Sub Mul MulNoNan Div RealDiv DivNoNan SquaredDifference Xdivy Maximum Minimum"
WINDOW = {"strides": [1, 2, 2, 1], "padding": "SAME"}
FORMULAS = {
    "unary": lambda x: [getattr(raw, op)(x=x) for op in UNARY.split()],
    "positive": lambda x: [f(x * x + 1) for f in (tf.sqrt, tf.math.rsqrt, tf.math.log)],
    "small": lambda x: [f(x / 4) for f in (tf.asin, tf.acos, tf.atanh, tf.math.log1p)],
    "binary": lambda x: [getattr(raw, op)(x=x[:, :1], y=x[0]) for op in BINARY.split()],
    "logarithms": lambda x: [
        f(x * x, tf.exp(x[0])) for f in (tf.pow, tf.math.xlogy, tf.math.xlog1py)
    ],
    "choices": lambda x: [
        raw.Select(condition=x > 0, x=x, y=x * x),
        tf.cast(tf.cast(x, tf.float64) ** 2, FLOAT),
        x * tf.stop_gradient(x) * tf.floor(x),
    ],
    "reductions": lambda x: [
        f(tf.concat([x, x], 1), axis, keep)
        for f in (tf.reduce_sum, tf.reduce_mean, tf.reduce_max, tf.reduce_min)
        for axis, keep in ((1, False), (0, True), ([0, 1], False))
    ],
    "pieces": lambda x: [
        tf.stack([x, x * x], 1),
        tf.unstack(x, 3, 1)[1],
        raw.Concat(concat_dim=0, values=[x, x[:1]]),
        tf.concat([x, x[:, 1:]], -1),
        tf.split(x, 3, 1)[2],
        tf.split(x, [1, 2], 1)[1],
    ],
    "movement": lambda x: [
        tf.squeeze(tf.transpose(x[None], [2, 0, 1])),
        tf.reverse(tf.expand_dims(x, 0), [2]),
        tf.broadcast_to(x, [4, 2, 3]),
        tf.fill([2, 2], x[1, 1]),
        tf.slice(x, [1, 1], [1, 2]),
        x[::-1, 1:],
        raw.StridedSliceGrad(shape=[4, 3], begin=[1], end=[3], strides=[1], dy=x),
        tf.gather_nd(x, [[1, 2], [0, 1], [1, 2]]),
    ],
    "products": lambda x: [
        tf.matmul(a, tf.sin(x[:, :2]), turn_a, turn_b)
        for a in (x[:, 1:], tf.stack([x[:, 1:], x[:, :2]]))
        for turn_a in (False, True)
        for turn_b in (False, True)
    ],
    "layers": lambda x: [
        *[f(x * 5) for f in (tf.nn.relu, tf.nn.relu6, tf.nn.softmax, tf.nn.log_softmax)],
        tf.nn.bias_add(x, x[0]),
        raw.Conv2D(input=image(x), filter=tf.reshape(x, [2, 1, 3, 1]), **WINDOW),
        raw.MaxPool(input=image(x), ksize=[1, 2, 2, 1], **WINDOW),
        raw.AvgPool(value=image(x), ksize=[1, 3, 3, 1], **WINDOW),
    ],
}


@pytest.mark.parametrize("family", FORMULAS)
def test_gradients_are_those_of_tensorflows_runtime(tmp_path, family):
    def compute(x):
        ys = defun(FLOAT)(lambda a: FORMULAS[family](tf.reshape(a, [2, 3])))(x)
        return tf.gradients(ys, x, [tf.cos(y * 3 + i) for i, y in enumerate(ys)])

    assert_as_in_session(one_signature(tmp_path, compute), ("run", X))


def test_gradients_that_the_runtime_gets_wrong_are_those_of_python(tmp_path):
    def forward(x):
        return [
            tf.asinh(x),
            tf.acosh(x * x + 2),
            tf.reduce_sum(x * x, -1),
            tf.slice(x, [1, 1], [1, -1]),
        ]

    def compute(x):
        return tf.gradients(defun(FLOAT)(forward)(x), x) + tf.gradients(forward(x), x)

    ours, wanted = statelift.load(one_signature(tmp_path, compute)).signatures["run"](**X).values()
    assert_same({"slope": ours}, {"slope": wanted})


def test_gradients_pass_through_calls_variables_and_given_gradients(tmp_path):
    def compute(x):
        used, unused = (v1.get_variable(n, initializer=normal(3), use_resource=True) for n in "ab")
        given = defun(FLOAT, FLOAT)(lambda a, g: g * a * 7)
        inner = defun(FLOAT, grad_func=given, noinline=True)(lambda a: tf.nn.elu(a))
        scale = defun(FLOAT)(lambda a: (a * used, tf.stop_gradient(unused + a)))
        outer = defun(FLOAT, FLOAT)(lambda a, ignored: inner(scale(a)[0]) * tf.nn.selu(2.0))
        return tf.gradients([outer(x, x[0]), inner(x)], [x, used, unused])

    assert_as_in_session(one_signature(tmp_path, compute), ("run", X), ("run", {"x": normal(4, 3)}))


def test_the_gradient_of_one_op_takes_its_attributes(tmp_path):
    def compute(x):
        attributes = {"T": AttrValue(type=FLOAT.as_datatype_enum), "transpose_b": AttrValue(b=True)}
        attributes["transpose_a"] = AttrValue(b=False)
        op = NameAttrList(name="MatMul", attr=attributes)
        return raw.SymbolicGradient(input=[x, x * x, normal(2, 2)], Tout=[FLOAT] * 2, f=op)

    assert_as_in_session(one_signature(tmp_path, compute), ("run", X))


def test_an_op_with_no_gradient_refuses_only_the_signature_that_needs_it(tmp_path):
    def define():
        x = v1.placeholder(FLOAT)
        y = defun(FLOAT)(lambda a: tf.nn.elu(a))(x)
        return {"run": ({"x": x}, {"y": y}), "slope": ({"x": x}, {"y": tf.gradients(y, x)[0]})}

    model = assert_as_in_session(save_graph(tmp_path, define), ("run", X))
    with pytest.raises(tf.errors.NotFoundError):
        in_session(tmp_path, [("slope", X)])
    with pytest.raises(statelift.Error, match="gradient of 'Elu' that has no formula"):
        model.signatures["slope"](**X)


@pytest.mark.parametrize("damage", ["recursion", "no inputs", "a missing edge"])
def test_a_damaged_function_is_refused(tmp_path, damage):
    one_signature(tmp_path, lambda x: tf.gradients(defun(FLOAT)(lambda a: tf.sin(a))(x), x))
    with editing(tmp_path) as meta:
        body = meta.graph_def.library.function[0]
        node = body.node_def[0]
        if damage == "recursion":
            node.op = body.signature.name
            name = body.signature.output_arg[0].name
            body.ret[name] = f"{node.name}:{name}:0"
        else:
            node.input[:] = [] if damage == "no inputs" else ["nothing"]
    with pytest.raises(statelift.Error):
        statelift.load(tmp_path).signatures["run"](x=np.ones((2, 3), np.float32))
