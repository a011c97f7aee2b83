"""Sizes that compiled code must guess: windows that meet an edge, and lists that leap."""

import json

import jax
import numpy as np
import pytest
import statelift
import tensorflow as tf
from case_table import Table, inputs_of, trace
from harness import assert_same, command, normal
from tf_models import COUNT, ROW, module_of, save, signature

v1 = tf.compat.v1
GRID = np.arange(70, dtype=np.float32).reshape(10, 7) % 11
STARTS = [0, 8, 3, 8, -2, 10, 7, -5, 14, -13, 9, 1, 2**31 - 2, -(2**31) + 1]


def digest(window):
    """A scalar that depends on a window's size, and on which element is where."""
    flat = tf.reshape(window, [-1])
    weights = tf.cast(tf.range(tf.size(flat)) % 5 + 1, tf.float32)
    return tf.reduce_sum(flat * weights) + 1000 * tf.cast(tf.size(flat), tf.float32)


def update(x, begin, end, stride, value):
    return tf.raw_ops.TensorStridedSliceUpdate(
        input=x, begin=[begin], end=[end], strides=[stride], value=value
    )


def gradient(function, x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.reduce_sum(function(x) ** 2)
    return tape.gradient(y, x)


def through(dtype, i):
    return tf.cast(tf.cast(i, dtype), tf.int32)


def loop(start, stop, step, term):
    return tf.while_loop(
        lambda i, _: i < stop if step > 0 else i > stop,
        lambda i, total: (i + step, total * 0.5 + term(i)),
        (start, 0.0),
    )[1]


def on_host(i):
    return tf.strings.to_number(tf.as_string(i), tf.int32)


def from_data(x, i):
    """`i`, in a way that no lowering sees through."""
    return i + tf.cast(tf.reduce_min(x), tf.int32)


def fill(count, index, item=lambda i: tf.cast(i + 1, tf.float32), **options):
    items = tf.TensorArray(tf.float32, 0, dynamic_size=True, **options)
    return tf.while_loop(
        lambda i, _: i < count,
        lambda i, items: (i + 1, items.write(index(i, items), item(i))),
        (0, items),
    )[1]


def batches(x, size):
    count = (tf.shape(x)[0] + size - 1) // size
    options = {"infer_shape": False, "element_shape": [None, None]}
    return fill(count, lambda b, _: b, lambda b: x[b * size : (b + 1) * size], **options).concat()


def until(x, limit):
    """A loop that the data may end before its counter does."""
    return tf.while_loop(
        lambda i, total: (i < 10) & (total < limit),
        lambda i, total: (i + 4, total + digest(x[i : i + 4])),
        (0, 0.0),
    )


def with_break(x, limit):
    i, total = 0, 0.0
    while i < len_of(x):
        total += digest(x[i : i + 4])
        i += 4
        if total > limit:
            break
    return total


def nested(x, depth):
    """Each loop has five sizes of window, and a copy for each would make 5 ** depth."""
    if depth == 0:
        return 0.0
    return loop(0, 5, 1, lambda i: digest(x[-5:, 0][i : i + 5]) + nested(x, depth - 1) / 8)


def whole_windows(x, n):
    return loop(0, n, 4, lambda i: digest(x[i : i + 4] * x[:4]))


def by_its_own_size(x):
    def trip(i, total):
        window = x[i : i + 4]
        return i + tf.shape(window)[0], total + digest(window[i // 4 : i // 4 + 2])

    return tf.while_loop(lambda i, _: i < tf.shape(x)[0], trip, (0, 0.0))


# Each takes a matrix and a start.
WINDOWS = {
    "forms": lambda x, i: (x[i : i + 4], x[i : i + 5 : 2], x[i : i - 3 : -1], x[i + 4 : i : -3]),
    "axes": lambda x, i: (x[i : i + 4, None, i - 1 : i + 2], x[..., i : i + 20], x[i : i - 2]),
    "clamped": lambda x, i: x[tf.maximum(i - 2, 0) : tf.minimum(i + 3, 9)],
    "int64": lambda x, i: x[tf.cast(i, tf.int64) : tf.cast(i + 4, tf.int64)],
    "narrowed": lambda x, i: x[through(tf.int8, i + 256) : i + 4],
    "fits_only_if_short": lambda x, i: x[i : i + 4] + x[:2],
    "fits_only_if_short_from_data": lambda x, i: (lambda j: x[j : j + 4] + x[:2])(from_data(x, i)),
    "from_data": lambda x, i: (lambda j: x[j : j + 4])(from_data(x, i)),
    "asserted": lambda x, i: (tf.Assert(tf.shape(x[i : i + 4])[0] < 4, [i]), i)[1],
    "in_a_branch": lambda x, i: tf.cond(i % 2 == 0, lambda: digest(x[i : i + 4]), lambda: 0.0),
    "strings": lambda x, i: tf.strings.length(tf.as_string(x)[i : i + 4]),
    "gradient": lambda x, i: gradient(lambda x: x[i : i + 5 : 2, i : i - 3 : -1], x),
    "given_gradient": lambda x, i: tf.raw_ops.StridedSliceGrad(
        shape=tf.shape(x), begin=[i], end=[i + 4], strides=[1], dy=x[:2]
    ),
    "assigned": lambda x, i: update(x, i, i + 4, 1, -x[:4]),
    "assigned_short": lambda x, i: update(x, i, i - 5, -2, -x[None, :2]),
    "assigned_too_much": lambda x, i: update(x, i, i + 4, 1, tf.stack([x, x])),
    "assigned_its_own": lambda x, i: update(x, i, i + 4, 1, -x[i : i + 4]),
    "broadcast": lambda x, i: [
        update(x, i, i + width, stride, -x[0])
        for width, stride in [(1, 1), (4, 1), (5, 2), (-4, -1), (-7, -3), (30, 1), (-2, 1)]
    ],
    "range": lambda x, i: (tf.range(i, i + 4), tf.range(i, i - 5, -2)),
    "range_of_casts": lambda x, i: (
        tf.range(through(tf.int8, i % 50 + 100), i % 50 + 104),
        tf.range(through(tf.uint8, i % 50 - 9) - 300, i % 50),
    ),
    "range_that_wraps": lambda x, i: (
        lambda j: tf.range(tf.cast(j + 4, tf.int32) - 300, tf.cast(j, tf.int32))
    )(tf.cast(i % 50 + 116, tf.int8)),
}

# Each takes a matrix and a number of rows. The counters of these tell all their sizes.
FORESEEN = {
    "epoch": lambda x, _: loop(0, len_of(x), 4, lambda i: digest(x[i : i + 4] * x[i : i + 4, :1])),
    "backwards": lambda x, _: loop(len_of(x) // 4 * 4, -1, -4, lambda i: digest(x[i : i + 4])),
    "by_number": lambda x, _: loop(0, 4, 1, lambda b: digest(x[b * 4 : (b + 1) * 4 : 3])),
    "minimum": lambda x, _: loop(
        0, len_of(x), 4, lambda i: digest(x[i : tf.minimum(i + 4, len_of(x))])
    ),
    "by_size": lambda x, _: loop(0, len_of(x), 4, lambda i: digest(x[i : i + rest_of(x, i)])),
    "slice": lambda x, _: loop(
        0, len_of(x), 4, lambda i: digest(tf.slice(x, [i, 1], [rest_of(x, i), -1]))
    ),
    "gathered": lambda x, _: loop(
        0, len_of(x), 4, lambda i: digest(tf.gather(x, tf.range(i, i + rest_of(x, i))))
    ),
    "mapped": lambda x, _: tf.map_fn(
        lambda i: digest(x[i : i + 4]), tf.range(0, len_of(x), 4), fn_output_signature=tf.float32
    ),
    "listed_starts": lambda x, _: loop(
        0, 6, 1, lambda b: (lambda i: digest(x[i : i + 4]))(tf.constant([0, 2, 4, 9, 1, 7])[b])
    ),
    "break": lambda x, n: tf.function(with_break)(x, tf.cast(n, tf.float32) * 4000),
    "sliding": lambda x, _: loop(
        0, len_of(x), 1, lambda i: digest(x[tf.maximum(i - 1, 0) : i + 2])
    ),
    "tiles": lambda x, _: loop(
        0, len_of(x), 4, lambda i: loop(0, 7, 3, lambda j: digest(x[i : i + 4, j : j + 3]))
    ),
    "training": lambda x, _: loop(
        0, len_of(x), 4, lambda i: digest(gradient(lambda x: x[i : i + 4], x))
    ),
    "given_trips": lambda x, n: loop(0, n, 4, lambda i: digest(x[i : i + 4])),
    "given_end": lambda x, n: loop(0, 10 - n * 2, -4, lambda i: digest(x[i - 5 : i - 1])),
    "by_its_own_size": lambda x, _: by_its_own_size(x),
    "early_end": lambda x, n: until(x, tf.cast(n, tf.float32) * 4000),
    "gaps": lambda x, _: fill(len_of(x), lambda i, _: 3 * i + 1, element_shape=[]).stack(),
    "appended": lambda x, _: fill(
        len_of(x), lambda _, items: items.size(), element_shape=[]
    ).stack(),
    "one_place": lambda x, n: fill(n, lambda i, _: 5, element_shape=[]).write(6, 1.0).read(5),
    "listed_sums": lambda x, _: fill(
        3, lambda b, _: b, lambda b: digest(x[b * 4 : b * 4 + 4]), element_shape=[]
    ).stack(),
}
UNFORESEEN = {
    "given_start": lambda x, n: loop(n - 12, 9, 3, lambda i: digest(x[i : i + 3])),
    "many_sizes": lambda x, _: loop(-12, 12, 1, lambda i: digest(x[i : i + 9])),
    "given_rows": lambda x, n: loop(0, n, 4, lambda i: digest(x[i : tf.minimum(i + 4, n)])),
    "nested_sizes": lambda x, _: nested(x, 4),
    "host_loop": lambda x, n: loop(0, n, 4, lambda i: (lambda j: digest(x[j : j + 4]))(on_host(i))),
    "inner_loop": lambda x, n: loop(
        0, 2, 1, lambda e: loop(on_host(e), n, 4, lambda i: digest(x[i : i + 4]))
    ),
    "listed_windows": lambda x, _: batches(x, 4),
    "through_the_loop": lambda x, _: gradient(
        lambda x: loop(0, len_of(x), 4, lambda i: tf.reduce_sum(x[i : i + 4])), x
    ),
    "vast_bound": lambda x, n: tf.while_loop(
        lambda i, _: i < from_data(x, n),
        lambda i, items: (i + 1, items.write(i, x)),
        (0, tf.TensorArray(tf.float32, 0, dynamic_size=True)),
        maximum_iterations=2**31 - 1,
    )[1].stack(),
    "scattered": lambda x, n: fill(3, lambda i, _: i * n % 7, element_shape=[]).stack(),
    "scattered_by_data": lambda x, n: fill(
        3, lambda i, _: from_data(x, i * n), element_shape=[]
    ).read(n),
}
LOOPS = FORESEEN | UNFORESEEN


def len_of(x):
    return tf.shape(x)[0]


def rest_of(x, i):
    return tf.minimum(4, len_of(x) - i)


def random_window(random):
    """A function that reads or writes a matrix by bounds that move with its other input."""
    ats, widths = random.integers(-3, 4, 2).tolist(), random.integers(-1, 9, 2).tolist()
    strides = random.choice([-3, -2, -1, 1, 1, 1, 2], 2).tolist()
    masks = {"begin_mask": int(random.choice([0, 0, 2])), "end_mask": int(random.choice([0, 0, 2]))}
    value_rows = [slice(None), slice(1), slice(2)][random.integers(3)]

    def bounds(i):
        begin = [i + at for at in ats]
        end = [b + int(np.sign(by)) * w for b, by, w in zip(begin, strides, widths, strict=True)]
        return {"begin": begin, "end": end, "strides": strides, **masks}

    def read(x, i):
        return tf.raw_ops.StridedSlice(input=x, **bounds(i))

    def written(x, i):
        value = -1 - tf.reduce_sum(read(x, i), 1, keepdims=True)[value_rows]
        return tf.raw_ops.TensorStridedSliceUpdate(input=x, value=value, **bounds(i))

    def filled(x, i):
        return tf.raw_ops.TensorStridedSliceUpdate(input=x, value=-1.0, **bounds(i))

    def derived(x, i):
        return gradient(lambda x: read(x, i), x)

    use = [read, written, filled, derived][random.integers(4)]
    start, step = int(random.integers(-4, 4)), int(random.integers(2, 6))
    return [
        use,
        lambda x, _: loop(start, len_of(x), step, lambda i: digest(use(x, i))),
        lambda x, n: loop(start, n % 16, step, lambda i: digest(use(x, i))),
        lambda x, n: loop(n % 16 - 4, 9, step, lambda i: digest(use(x, i))),
    ][random.integers(4)]


RANDOM = {f"random_{seed}": random_window(np.random.default_rng(seed)) for seed in range(20)}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("guesses")


@pytest.fixture(scope="module")
def table(folder):
    cases = WINDOWS | LOOPS | RANDOM | {"whole_windows": whole_windows}
    return Table(folder, {name: trace(f, [inputs_of((GRID, 0))]) for name, f in cases.items()})


def agree(table, name, *arguments):
    """Whether the call gives a result. If TensorFlow raises, so must we."""
    inputs = inputs_of(arguments)
    try:
        table.expected(name, inputs)
    except tf.errors.InvalidArgumentError:
        table.assert_refused(name, inputs, "^(?!.*(compiled for|if the window|the same))")
        return False
    table.compare(name, inputs, exactly=False)
    return True


@pytest.mark.parametrize("name", WINDOWS)
def test_window_anywhere(table, name):
    assert sum(agree(table, name, GRID, start) for start in STARTS) > 1


@pytest.mark.parametrize("name", RANDOM)
def test_random_window(table, name):
    for start in STARTS:
        agree(table, name, GRID, start)


@pytest.mark.parametrize("name", LOOPS)
def test_loop_over_windows(table, name):
    calls = [(8, 1), (10, 10), (10, 4), (3, 14), (10, 10)]
    assert all(agree(table, name, GRID[:rows], n) for rows, n in calls)


def test_loop_whose_body_takes_only_whole_windows(table):
    assert [agree(table, "whole_windows", GRID, n) for n in (8, 4, 10, 8)] == [1, 1, 0, 1]


def test_length_that_is_too_much_work_when_compiling(table):
    assert agree(table, "appended", np.zeros((150_000, 0), np.float32), 0)


def steps_of(path, folder, name, **inputs):
    """What ran in one call, as the trace tells."""
    flags = [f"--input={key}={json.dumps(np.asarray(x).tolist())}" for key, x in inputs.items()]
    command("run", path, "--signature", name, *flags, "--trace", folder / "trace.json")
    events = json.loads((folder / "trace.json").read_text())["traceEvents"]
    return [event["name"] for event in events if event["ph"] == "X"]


@pytest.mark.usefixtures("table")
@pytest.mark.parametrize("name", FORESEEN)
def test_loop_whose_sizes_are_foreseen_stays_one_cluster(folder, tmp_path, name):
    assert steps_of(folder, tmp_path, name, x0=GRID, x1=10) == ["cluster"]


@pytest.mark.parametrize("name", FORESEEN)
def test_loop_whose_sizes_are_foreseen_is_right_under_jax(table, name):
    inputs = inputs_of((GRID, 10))
    _, outputs = jax.jit(table.model.signatures[name].to_jax())({}, **inputs)
    assert_same(outputs, table.expected(name, inputs))


def test_export_of_an_epoch_with_a_short_batch(compare):
    m = module_of(w=normal(3))

    @signature(tf.TensorSpec([None, 3]), ROW)
    def epoch(x, y):
        losses = tf.TensorArray(tf.float32, 0, dynamic_size=True, element_shape=[])
        for i in tf.range(0, len_of(x), 32):
            with tf.GradientTape() as tape:
                loss = tf.reduce_mean((tf.linalg.matvec(x[i : i + 32], m.w) - y[i : i + 32]) ** 2)
            m.w.assign_sub(0.1 * tape.gradient(loss, m.w))
            losses = losses.write(i // 16, loss)
        return {"losses": losses.stack()}

    models = compare(m, epoch)
    for rows in (100, 20):
        models.check("epoch", x=normal(rows, 3), y=normal(rows))


def test_second_try_leaves_no_trace_of_the_first(tmp_path, capfd):
    m = module_of(large=np.zeros((600, 600), np.float32), small=0.0)
    m.seen = tf.lookup.experimental.MutableHashTable(tf.int32, tf.int32, 0)

    def trips(x, n):
        for i in tf.range(n % 2, n, 4):
            m.large.scatter_add(tf.IndexedSlices(tf.ones([1, 600]), [i]))
            m.large[i, i : i + 3].assign(m.small.assign_add(tf.random.uniform([], seed=1)))
            m.small.assign_add(tf.reduce_sum(x[i : i + 4]))
        return {"sum": tf.reduce_sum(m.large) + m.small}

    @signature(ROW, COUNT)
    def whole(x, n):
        return trips(x, n)

    @signature(ROW, COUNT)
    def split(x, n):
        m.seen.insert(0, m.seen.lookup(0) + 1)
        tf.print("once")
        return trips(x, n) | {"calls": m.seen.lookup(0)}

    path = save(tmp_path, m, whole, split)
    for name in ("whole", "split"):
        ours, theirs = statelift.load(path), tf.saved_model.load(str(path))
        for rows in (10, 8, 10):
            inputs = {"x": normal(rows), "n": np.int32(rows)}
            capfd.readouterr()
            actual = ours.signatures[name](**inputs)
            assert capfd.readouterr().err.count("once") == (name == "split")
            assert_same(actual, theirs.signatures[name](**inputs))
            assert_same({"large": ours.variables["large"]}, {"large": theirs.large.numpy()})


def test_short_batch_in_a_tensorflow1_loop(tmp_path):
    with tf.Graph().as_default(), v1.Session() as session:
        x, n = v1.placeholder(tf.float32, [None, 7]), v1.placeholder(tf.int32, [])
        v1.disable_control_flow_v2()
        try:
            outputs = {name: LOOPS[name](x, n) for name in ("epoch", "given_trips")}
        finally:
            v1.enable_control_flow_v2()
        v1.saved_model.simple_save(session, str(tmp_path / "m"), {"x": x, "n": n}, outputs)
        call = statelift.load(tmp_path / "m").signatures["serving_default"]
        for rows in (8, 10):
            assert_same(
                call(x=GRID[:rows], n=rows), session.run(outputs, {x: GRID[:rows], n: rows})
            )
