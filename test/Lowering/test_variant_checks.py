"""What only a call can tell of lists and optionals: whether they hold a value, and its shape."""

import pytest
import tensorflow as tf
from case_table import Table, inputs_of, trace
from harness import assert_same, command, normal
from xla_bundle import Bundle, CheckFailed

ops = tf.raw_ops
FLOAT = {"element_dtype": tf.float32}
MATRIX = normal(2, 3)


def some(value):
    return lambda: ops.OptionalFromValue(components=[value])


def value_of(optional):
    return ops.OptionalGetValue(optional=optional, output_types=[tf.float32], output_shapes=[None])


def sum_of(optional):
    return lambda: tf.reduce_sum(value_of(optional))


def other_branch(x, n):
    optional = tf.cond(n > 1, some(x), some(x[0]))
    return tf.cond(n > 2, sum_of(optional), lambda: -sum_of(optional)())


def other_condition(x, n):
    return tf.cond(n > 0, sum_of(tf.cond(n > 2, some(x), ops.OptionalNone)), lambda: 0.0)


def repeat(n, step, start):
    return tf.while_loop(lambda i, _: i < n, lambda i, v: (i + 1, step(i, v)), (0, start))[1]


def reserve(shape):
    return ops.TensorListReserve(element_shape=shape, num_elements=3, **FLOAT)


def filled(x, n, shape=-1):
    def write(i, items):
        return ops.TensorListSetItem(input_handle=items, index=i % 3, item=x[0])

    return repeat(n, write, reserve(shape))


def stack(items, shape=-1):
    return ops.TensorListStack(input_handle=items, element_shape=shape, num_elements=3, **FLOAT)


def get(items, index, shape=-1):
    return ops.TensorListGetItem(input_handle=items, index=index, element_shape=shape, **FLOAT)


def gather(items, shape=-1):
    return ops.TensorListGather(input_handle=items, indices=[0, 2], element_shape=shape, **FLOAT)


def length_of(items):
    return ops.TensorListLength(input_handle=items)


def written_if(condition, x):
    items = tf.TensorArray(tf.float32, 2)
    return tf.cond(condition, lambda: items.write(0, x), lambda: items)


# Each takes a matrix and a number, and TensorFlow refuses some of the numbers.
CHECKED = {
    "empty_optional": lambda x, n: value_of(tf.cond(n > 1, some(x), ops.OptionalNone)),
    "other_condition": other_condition,
    "optional_of_a_loop": lambda x, n: value_of(
        repeat(n, lambda *_: some(x)(), ops.OptionalNone())
    ),
    "emptied_in_a_loop": lambda x, n: value_of(repeat(n, lambda *_: ops.OptionalNone(), some(x)())),
    "zeros_of_an_optional": lambda x, n: value_of(
        ops.ZerosLike(x=tf.cond(n > 1, some(x), ops.OptionalNone))
    ),
    "stack_unwritten": lambda x, n: stack(filled(x, n)),
    "get_unwritten": lambda x, n: get(filled(x, n, [-1]), 2),
    "gather_unwritten": lambda x, n: gather(filled(x, n)),
    "zeros_unwritten": lambda x, n: stack(ops.ZerosLike(x=filled(x, n))),
    "sum_unwritten": lambda x, n: stack(ops.AddN(inputs=[filled(x, n - 2), filled(x, n)])),
    "concat_unwritten": lambda x, n: written_if(n > 1, x).concat(),
    "branch_unwritten": lambda x, n: written_if(n > 1, x).stack(),
    "computed_shape": lambda x, n: stack(filled(x, 2, tf.stack([n]))),
    "computed_shape_unwritten": lambda x, n: stack(filled(x, 0 * n, tf.stack([n | 3]))),
    "computed_size": lambda x, n: length_of(reserve(tf.stack([n]))),
    "computed_rows": lambda x, n: length_of(ops.TensorListFromTensor(tensor=x, element_shape=[n])),
    "computed_stack": lambda x, n: stack(filled(x, 2), tf.stack([n])),
    "computed_gather": lambda x, n: gather(filled(x, 2), tf.stack([n])),
    "computed_get": lambda x, n: get(filled(x, 2), 2, tf.stack([n])),
}


def worklist(x, n):
    """The list prolongs the loop that fills it."""

    def visit(i, work):
        item = work.read(i)
        return i + 1, tf.cond(i < 6, lambda: work.write(work.size(), item * 2), lambda: work)

    work = tf.TensorArray(tf.float32, 0, dynamic_size=True, element_shape=[]).write(0, x[0, 0])
    return tf.while_loop(lambda i, work: i < work.size(), visit, (0, work))[1].read(n % 7)


def slowed_by_its_list(x, _):
    def push(i, items):
        step = tf.maximum(6 - 2 * length_of(items), 1)
        return i + step, ops.TensorListPushBack(input_handle=items, tensor=x[0] + float_of(i))

    empty = ops.EmptyTensorList(element_shape=[3], max_num_elements=-1, **FLOAT)
    items = tf.while_loop(lambda i, _: i < 18, push, (0, empty))[1]
    return get(items, 0), get(items, 4), get(items, length_of(items) - 1)


def float_of(i):
    return tf.cast(i, tf.float32)


def gradient(function):
    def derived(x, n):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = function(x, n)
        return tape.gradient(y, x)

    return derived


def nested(x, n):
    def inner():
        return tf.cond(n > 2, lambda: tf.exp(x * x), lambda: tf.tanh(tf.tanh(x[0]) * x))

    return tf.cond(n > 0, inner, lambda: tf.sin(tf.reduce_sum(x) * x))


def cases(x, n):
    return tf.switch_case(n, [lambda: tf.exp(x * x), lambda: tf.tanh(x[0]) * x, lambda: x])


# These are seen to have their values, and so are exported with no check.
CERTAIN = {
    "nested_gradient": gradient(nested),
    "case_gradient": gradient(cases),
    "mapped": lambda x, _: tf.map_fn(tf.exp, x),
}
VALID = CERTAIN | {
    "other_branch": other_branch,
    "worklist": worklist,
    "slowed_by_its_list": slowed_by_its_list,
    "computed_get_of_set_item": lambda x, n: get(filled(x, 2), 0, tf.stack([tf.maximum(n, 0)])),
    "looped_gradient": gradient(lambda x, n: repeat(3, lambda i, y: nested(y / 9, n - i), x)),
    "second_gradient": gradient(gradient(nested)),
}
NUMBERS = [-2, -1, 0, 1, 2, 3]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("variants")


@pytest.fixture(scope="module")
def table(folder):
    calls = [inputs_of((MATRIX, 0))]
    return Table(folder, {name: trace(f, calls) for name, f in (CHECKED | VALID).items()})


def expected_of(table, name, inputs):
    try:
        return table.expected(name, inputs)
    except tf.errors.InvalidArgumentError:
        return None


def export(folder, name, to):
    command("compile", folder, "-o", to, "--signature", name, "--shape", "x0=2,3")
    return Bundle(to)


@pytest.mark.parametrize("name", CHECKED | VALID)
def test_agrees_with_tensorflow(table, name):
    refusals = 0
    for n in NUMBERS:
        inputs = inputs_of((MATRIX, n))
        if expected_of(table, name, inputs):
            table.compare(name, inputs, exactly=False)
        else:
            table.assert_refused(name, inputs, "no value|shape|list cannot")
            refusals += 1
    assert 0 < refusals < len(NUMBERS) if name in CHECKED else refusals == 0


@pytest.mark.parametrize("name", ["other_condition", "stack_unwritten", "computed_shape"])
def test_bundle_fails_where_tensorflow_does(table, folder, tmp_path, name):
    bundle = export(folder, name, tmp_path)
    for n in NUMBERS:
        inputs = inputs_of((MATRIX, n))
        if expected := expected_of(table, name, inputs):
            assert_same(bundle.call(name, inputs), expected)
        else:
            with pytest.raises(CheckFailed):
                bundle.call(name, inputs)


@pytest.mark.usefixtures("table")
def test_bundle_never_gives_the_other_branchs_value(folder, tmp_path):
    with pytest.raises(CheckFailed, match="another shape"):
        export(folder, "other_branch", tmp_path).call("other_branch", inputs_of((MATRIX, 2)))


@pytest.mark.usefixtures("table")
@pytest.mark.parametrize("name", CERTAIN)
def test_value_that_is_certain_costs_no_check(folder, tmp_path, name):
    assert export(folder, name, tmp_path).manifest["signatures"][name]["errors"] == []
