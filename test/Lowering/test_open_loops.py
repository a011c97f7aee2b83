"""Slices, branches, loops and lists whose sizes are open: one compile serves all sizes."""

import random

import keras
import pytest
import tensorflow as tf
from case_table import Table
from harness import normal

pytestmark = pytest.mark.filterwarnings("ignore:.*does not support masking")

WEIGHTS = tf.constant(normal(3, 3))
SMALL = [(0, 3), (2, 0), (1, 1), (1, 5), (3, 1), (2, 2), (2, 3)]
FIRST = [(3, 9), (4, 10), (2, 11), (5, 12)]
LATER = [(6, 13), (7, 22), (9, 9), (11, 16)]


def length(x):
    return tf.shape(x)[1]


def by_time(x):
    return tf.transpose(x, [1, 0, 2])


def zero_state(x):
    return tf.zeros([tf.shape(x)[0], 3])


def step(state, row):
    return tf.tanh(state @ WEIGHTS + row)


def with_gradient(function):
    def both(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = function(x)
            loss = tf.reduce_sum(y * y)
        return y, tf.convert_to_tensor(tape.gradient(loss, x))

    return both


def slices(x):
    half = length(x) // 2
    return x[:, 1:], x[:, :-1], x[::-1], x[:, ::-2], x[:, :half], x[:, half:], x[:, :10], x[:, -10:]


def joined_slices(x):
    return tf.concat([x[:, 1::2], x[:, -1:], tf.slice(x, [0, 1, 0], [-1, -1, 3])], 1)


def assigned(x):
    return tf.raw_ops.TensorStridedSliceUpdate(
        input=x, begin=[0, 1], end=tf.shape(x)[:2], strides=[1, 1], value=x[:, :-1]
    )


def padded(x):
    widths = [[0, 0], [0, -length(x) % 4], [0, 0]]
    return tf.pad(x, widths), tf.pad(x, widths, "SYMMETRIC"), tf.roll(x, 1, 1)


def indexed(x):
    state = zero_state(x)
    for t in tf.range(length(x)):
        state = step(state, x[:, t])
    return state


def backwards(x):
    state = zero_state(x)
    for t in tf.range(length(x) - 1, -1, -1):
        state = step(state, x[:, t])
    return state


def windows(x):
    state = zero_state(x)
    for t in tf.range(length(x) - 2):
        state = step(state, tf.reduce_sum(x[:, t : t + 3], 1))
    return state


def blocks(x):
    state = zero_state(x)
    for t in tf.range(length(x) // 4):
        state = step(state, tf.reduce_sum(x[:, 4 * t : 4 * (t + 1)], 1))
    return state


def appended(x):
    rows = tf.TensorArray(tf.float32, 0, dynamic_size=True, element_shape=[None, 3])
    for t in tf.range(length(x)):
        rows = rows.write(t, x[:, t] * 2)
    return rows.stack()


def nested(x):
    total = tf.zeros([3])
    for b in tf.range(tf.shape(x)[0]):
        for t in tf.range(length(x)):
            total = tf.tanh(total + x[b, t])
    return total


def rows_of_flat(x):
    flat, steps = tf.reshape(x, [-1, 3]), length(x)
    total = tf.zeros([steps, 3])
    for b in tf.range(tf.shape(x)[0]):
        total += flat[b * steps : (b + 1) * steps]
    return total


def scattered(x):
    rows = tf.TensorArray(tf.float32, length(x), element_shape=[None, 3])
    return rows.scatter(tf.range(length(x)), by_time(x)).concat()


def branched(x):
    return tf.cond(length(x) > 10, lambda: x[:, :10], lambda: tf.concat([x, x], 1))


def scanned(x):
    return tf.scan(step, by_time(x), zero_state(x))


def mapped(x):
    return tf.map_fn(lambda row: tf.cumsum(row) * 2, x)


def mapped_over_range(x):
    return tf.map_fn(lambda t: x[:, t], tf.range(length(x)), fn_output_signature=tf.float32)


def lengths_of(x):
    return tf.reduce_sum(tf.cast(x[:, :, 0] > -1, tf.int32), 1) + 2


def masked_by_lengths(x):
    return tf.cast(tf.sequence_mask(lengths_of(x)), tf.float32)


def segments(x):
    rows = tf.where(x[:, :, 0] > -1)
    return tf.math.segment_mean(tf.gather_nd(x, rows), rows[:, 0] + 2)


def grown(x):
    def body(rows):
        return [tf.concat([rows, step(rows[-1:], rows[:1])], 0)]

    def more(rows):
        return tf.shape(rows)[0] < 20 * length(x)

    return tf.while_loop(more, body, [x[0]], [tf.TensorShape([None, 3])])


def recurrent(*layers):
    # Keras seeds its weights from here. Its own function would also seed the ops of later tests.
    random.seed(0)
    return keras.Sequential([keras.Input([None, 3]), *layers])


def summing(bounds, read):
    def function(x):
        total = tf.zeros([3])
        for t in tf.range(*bounds(tf.shape(x)[0], length(x))):
            total = total * 0.5 + tf.reduce_sum(tf.reshape(read(x[0], t), [-1, 3]), 0)
        return total

    return function


# Each meets an edge at some sizes and not at others, so no proof may drop its check.
EDGE_CASES = {
    "other_bound": summing(lambda b, n: [b], lambda x, t: x[t]),
    "one_ahead": summing(lambda b, n: [tf.minimum(n, 6)], lambda x, t: x[t + 1]),
    "falling": summing(lambda b, n: [b, 0, -1], lambda x, t: x[t]),
    "rounded_up": summing(lambda b, n: [(n + 1) // 2], lambda x, t: x[2 * t + 1]),
    "wrapping": summing(lambda b, n: [b], lambda x, t: x[-t - 1]),
    "short_window": summing(lambda b, n: [0, n, 4], lambda x, t: x[t : t + 4]),
}
CASES = {
    "slices": slices,
    "slice_gradients": with_gradient(joined_slices),
    "assigned": assigned,
    "padded": padded,
    "backwards": backwards,
    "windows": windows,
    "blocks": blocks,
    "appended": appended,
    "rows_of_flat": rows_of_flat,
    "branched": branched,
    "scatter_gradient": with_gradient(scattered),
    "mapped_over_range": mapped_over_range,
    "indexed_gradient": with_gradient(indexed),
    "nested_gradient": with_gradient(nested),
    "scan_gradient": with_gradient(scanned),
    "map_gradient": with_gradient(mapped),
}
# Their sizes depend on the data, and enter a later cluster as open sizes.
SPLIT_CASES = {"masked_by_lengths": masked_by_lengths, "segments": segments, "grown": grown}


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    layers = keras.layers
    both_ways = layers.Bidirectional(layers.GRU(2, return_sequences=True))
    model = recurrent(both_ways, layers.Masking(), layers.LSTM(2))
    cases = CASES | SPLIT_CASES | EDGE_CASES | {"recurrent": with_gradient(model)}
    spec = {"x": tf.TensorSpec([None, None, 3], name="x")}

    def traced(function):
        def flat(inputs):
            return {f"y{i}": y for i, y in enumerate(tf.nest.flatten(function(inputs["x"])))}

        return tf.function(flat).get_concrete_function(spec)

    root = tf.Module()
    root.model = model
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STATELIFT_LOG_COMPILES", "1")
        folder = tmp_path_factory.mktemp("loops")
        return Table(folder, {name: traced(f) for name, f in cases.items()}, root)


def call(table, name, sizes):
    inputs = {"x": normal(*sizes, 3)}
    try:
        table.expected(name, inputs)
    except tf.errors.OpError:
        table.assert_refused(name, inputs, None)
    else:
        table.compare(name, inputs, exactly=False)


@pytest.mark.parametrize("name", [*CASES, *SPLIT_CASES, "recurrent"])
def test_a_new_size_compiles_nothing(table, capfd, name):
    for sizes in FIRST:
        table.compare(name, {"x": normal(*sizes, 3)}, exactly=False)
    log = capfd.readouterr().err
    assert "for many shapes" in log
    assert name in SPLIT_CASES or "as a split" not in log
    for sizes in LATER:
        table.compare(name, {"x": normal(*sizes, 3)}, exactly=False)
    assert "compiled" not in capfd.readouterr().err, log
    for sizes in SMALL:
        call(table, name, sizes)


@pytest.mark.parametrize("name", EDGE_CASES)
def test_an_edge_is_met_at_just_the_sizes_at_which_tensorflow_meets_it(table, name):
    for sizes in [(2, 8), (3, 12), (4, 4), (5, 4), (4, 5), (6, 6), (7, 7), (9, 2)]:
        call(table, name, sizes)
