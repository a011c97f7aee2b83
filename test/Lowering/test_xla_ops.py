"""The ops that each stand for an operation of XLA, and a save by jax2tf, against TensorFlow."""

import inspect

import jax
import numpy as np
import pytest
import statelift
import tensorflow as tf
from case_table import Table, trace
from harness import assert_same, normal
from jax.experimental import jax2tf
from jax_cases import attend
from tensorflow.compiler.tf2xla.ops import gen_xla_ops as raw
from tensorflow.compiler.tf2xla.python import xla
from tensorflow.compiler.xla import xla_data_pb2 as data
from tf_models import module_of, save

F, I = tf.float32, tf.int32  # noqa: E741
INPUTS = {
    "x": np.round(normal(4, 6, 5, 4) * 3),
    "w": normal(3, 2, 2, 6),
    "m": normal(4, 4),
    "i": np.int32([[0, 3], [9, -1], [2, 1], [2, 1]]),
    "state": np.uint64([5, 2**64 - 2, 7]),
}


def on_scalars(function, *dtypes):
    specs = [tf.TensorSpec([], dtype) for dtype in dtypes]
    return tf.function(function, autograph=False).get_concrete_function(*specs)


def add():
    return on_scalars(lambda a, b: a + b, F, F)


def products(x, w, m):
    conv = data.ConvolutionDimensionNumbers(
        input_feature_dimension=3,
        input_spatial_dimensions=[1, 2],
        kernel_input_feature_dimension=2,
        kernel_output_feature_dimension=3,
        kernel_spatial_dimensions=[1, 0],
        output_feature_dimension=1,
        output_spatial_dimensions=[2, 3],
    )
    dot = data.DotDimensionNumbers(
        lhs_contracting_dimensions=[3],
        rhs_contracting_dimensions=[0],
        lhs_batch_dimensions=[0],
        rhs_batch_dimensions=[1],
    )
    window = [1, 2], [[1, -1], [0, 2]], [2, 1], [1, 2], conv
    small = tf.cast(x, tf.int8), tf.cast(m * 40, tf.int8)
    return (
        xla.conv(x, w, *window, feature_group_count=2),
        xla.conv(x[..., :2], w, *window, use_v2=True, batch_group_count=2),
        xla.dot_general(x, m, dot),
        xla.dot_general(*small, dot, preferred_element_type=tf.int32, use_v2=True),
        raw.xla_einsum(x, m, "abcd,da->cb"),
    )


def indexing(x, m, i):
    take = data.GatherDimensionNumbers(
        offset_dims=[0, 2, 3], collapsed_slice_dims=[2], start_index_map=[2, 1], index_vector_dim=1
    )
    put = data.ScatterDimensionNumbers(
        update_window_dims=[1],
        inserted_window_dims=[0],
        scatter_dims_to_operand_dims=[0, 1],
        index_vector_dim=1,
    )
    return (
        xla.gather(x, i, take, [4, 2, 1, 3]),
        xla.scatter(m, i, m[:, :2], add(), put),
        xla.pad(m, 2.0, [1, -1], [-2, 3], [2, 0]),
        raw.xla_broadcast_helper(m, x, [0, 3]),
    )


def reductions(x):
    def largest(a, i, b, j):
        wins = (a > b) | (tf.equal(a, b) & (i < j))
        return tf.where(wins, a, b), tf.where(wins, i, j)

    larger = tf.function(tf.maximum)
    maximum = on_scalars(lambda a, b: larger(a, b), F, F)
    both = on_scalars(lambda a, b, c, d: (a + c, tf.minimum(b, d)), F, F, F, F)
    places = tf.broadcast_to(tf.range(4), tf.shape(x))
    window = [1, 3, 2, 1], [1, 2, 1, 1], [[0, 0], [1, 1], [0, 1], [0, 0]]
    pooled = xla.reduce_window(x, -np.inf, maximum, *window[:2], padding=window[2])
    # Which of a window's equal elements XLA selects differs between its programs.
    untied = x + normal(*INPUTS["x"].shape, seed=1) / 9
    at_least = on_scalars(lambda a, b: a >= b, F, F)
    return (
        xla.reduce(x, 0.0, [2, 0], add()),
        xla.variadic_reduce([x, places], [-np.inf, 0], [3], on_scalars(largest, F, I, F, I)),
        raw.xla_variadic_reduce([x, x], [0.0, np.inf], [1], both),
        pooled,
        xla.reduce_window(x, 0.0, add(), [1, 2, 2, 1], None, [1, 2, 1, 1], [1, 1, 2, 1]),
        xla.select_and_scatter(untied, *window, pooled, 0.0, at_least, add()),
    )


def sorts(x, m):
    def precedes(a, b, c, d):
        return (a > b) | (tf.equal(a, b) & (tf.abs(c) < tf.abs(d)))

    return (
        xla.sort(m),
        xla.key_value_sort(m, tf.cast(m * 9, I)),
        xla.variadic_sort([x, x[::-1]], 1, on_scalars(precedes, F, F, F, F), is_stable=True),
    )


def bits(m, state):
    draws = [
        raw.xla_rng_bit_generator(algorithm, state[:length], [3, 3], dtype)
        for algorithm, length in [(1, 3), (1, 2), (2, 2), (3, 3)]
        for dtype in (tf.uint32, tf.uint64)
    ]
    return draws, tf.bitcast(xla.reduce_precision(m, 4, 3), I)


def spectra(m):
    values, vectors = xla.self_adjoint_eig(m, False, 100, 1e-7)
    s, u, v = xla.svd(m[:3], 100, 1e-7)
    return values, tf.abs(vectors), s, tf.abs(u), tf.abs(v)


def of_matrix(function):
    return tf.function(function, autograph=False).get_concrete_function(tf.TensorSpec([4, 4]))


def hints_and_control_flow(m):
    m = tf.ensure_shape(raw.xla_sharding(xla.optimization_barrier(m)[0]), [4, 4])
    return (
        raw.xla_while([m], of_matrix(lambda m: tf.norm(m) < 99), of_matrix(lambda m: m * 2)),
        raw.xla_set_dynamic_dimension_size(m, 1, raw.xla_set_bound(3, 4)),
    )


FUNCTIONS = products, indexing, reductions, sorts, bits, spectra, hints_and_control_flow
CALLS = {
    f.__name__: {key: INPUTS[key] for key in inspect.signature(f).parameters} for f in FUNCTIONS
}


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    traced = {
        f.__name__: trace(tf.function(f, jit_compile=True, autograph=False), [CALLS[f.__name__]])
        for f in FUNCTIONS
    }
    return Table(tmp_path_factory.mktemp("xla"), traced)


@pytest.mark.parametrize("name", CALLS)
def test_the_ops_give_what_they_do_on_xla(table, name):
    table.compare(name, CALLS[name], exactly=False)


def test_xla_if(tmp_path):
    """TensorFlow cannot run the op as it is declared, so NumPy is the reference."""

    def branch(m):
        return raw.xla_if(m[0, 0] > 0, [m], of_matrix(tf.sin), of_matrix(tf.cos), [F])

    call = Table(tmp_path, {"f": trace(branch, [{"m": INPUTS["m"]}])}).model.signatures["f"]
    m = abs(INPUTS["m"])
    assert_same(call(m=m), {"y0": np.sin(m)})
    assert_same(call(m=-m), {"y0": np.cos(m)})


def test_a_step_of_training_through_jax2tf(tmp_path):
    m = module_of(w=normal(4, 8, 8) / 3)
    converted = jax2tf.convert(attend, polymorphic_shapes=["b, 3, 8", None])

    @tf.function(input_signature=[tf.TensorSpec([None, 3, 8], name="x")], autograph=False)
    def train(x):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(converted(x, m.w) ** 2)
        m.w.assign_sub(tape.gradient(loss, m.w))
        # A string puts part of the signature on the host.
        return {"loss": loss, "digits": tf.strings.length(tf.as_string(loss, precision=1))}

    with jax.enable_x64(False):
        model = statelift.load(save(tmp_path, m, train))
    for batch in (2, 5):
        x = normal(batch, 3, 8)
        assert_same(model.signatures["train"](x=x), train(x))
        assert_same(model.variables, {"w": m.w})
