"""Lists and optionals that compiled code cannot hold."""

import numpy as np
import pytest
import tensorflow as tf
from case_table import CaseTable, Refused

ops = tf.raw_ops
FLOAT = {"element_dtype": tf.float32}
SOME = np.float32([2, -1, 3, 0, 5])
MORE = np.float32([1, 2, 3, -4, 5, 6, 7])


def positive(x):
    return tf.boolean_mask(x, x > 0)


def on_host(items):
    """Forces a list onto the host, by passing it to an op that compiled code cannot run."""
    tf.Assert(ops.OptionalHasValue(optional=ops.OptionalFromValue(components=[items])), [0])
    return items


def prefixes(x):
    items = tf.TensorArray(x.dtype, 0, dynamic_size=True, infer_shape=False, element_shape=[None])
    return tf.while_loop(
        lambda i, _: i < tf.size(x),
        lambda i, items: (i + 1, items.write(i, x[: i + 1])),
        (0, items),
    )[1]


def pieces(x, lengths):
    return ops.TensorListSplit(tensor=x, element_shape=-1, lengths=tf.cast(lengths, tf.int64))


def reserve(length, dtype=tf.float32):
    return on_host(
        ops.TensorListReserve(element_shape=-1, num_elements=length, element_dtype=dtype)
    )


def with_item(items, index, item):
    return ops.TensorListSetItem(input_handle=items, index=index, item=item)


def item_of(items, index, dtype=tf.float32):
    return ops.TensorListGetItem(
        input_handle=items, index=index, element_shape=-1, element_dtype=dtype
    )


def stack(items, dtype=tf.float32):
    return ops.TensorListStack(input_handle=items, element_shape=-1, element_dtype=dtype)


def concat(items, leading=()):
    leading = tf.constant(leading, tf.int64)
    return tuple(
        ops.TensorListConcatV2(input_handle=items, element_shape=-1, leading_dims=leading, **FLOAT)
    )


def unset_items(x, index):
    items = with_item(reserve(3), 1, positive(x))
    return item_of(items, index), stack(items), concat(items), concat(items, [1, 9, 2])


def two_versions(x):
    first = pieces(x, [2, tf.size(x) - 2])
    second = with_item(first, 0, positive(x))
    third = with_item(first, 1, -positive(x))
    both = ops.TensorListConcatLists(input_a=second, input_b=third, **FLOAT)
    return concat(first), concat(both)


def push_and_pop(words, limit):
    items = ops.EmptyTensorList(element_shape=[-1], max_num_elements=limit, element_dtype=tf.string)
    for item in (words, words[1:]):
        items = ops.TensorListPushBack(input_handle=on_host(items), tensor=item)
    items, last = ops.TensorListPopBack(
        input_handle=items, element_shape=-1, element_dtype=tf.string
    )
    shape = ops.TensorListElementShape(input_handle=items, shape_type=tf.int64)
    return last, stack(items, tf.string), ops.TensorListLength(input_handle=items), shape


def scatter_and_gather(words, indices, wanted):
    items = ops.TensorListScatterV2(
        tensor=words, indices=indices, element_shape=-1, num_elements=-1
    )
    items = ops.TensorListScatterIntoExistingList(
        input_handle=on_host(items), tensor=["z"], indices=[6]
    )
    gathered = ops.TensorListGather(
        input_handle=items, indices=wanted, element_shape=-1, element_dtype=tf.string
    )
    return gathered, stack(ops.TensorListResize(input_handle=items, size=4), tf.string)


def nested(x):
    inner = pieces(x, [1, tf.size(x) - 1])
    outer = with_item(with_item(reserve(2, tf.variant), 0, inner), 1, ops.ZerosLike(x=inner))
    total = ops.AddN(inputs=[outer, outer, outer])
    return [concat(item_of(total, i, tf.variant)) for i in (0, 1)]


def optional(words, present):
    some = tf.experimental.Optional.from_value
    none = tf.experimental.Optional.empty(tf.TensorSpec([None], tf.string))
    chosen = tf.cond(present, lambda: some(words), lambda: none)
    return chosen.has_value(), tf.cond(chosen.has_value(), chosen.get_value, lambda: words[:0])


def gradient_through_a_growing_loop(x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.while_loop(
            lambda y: tf.size(y) < 20,
            lambda y: [tf.concat([y * y, y[:3]], 0) % 7],
            [x],
            shape_invariants=[tf.TensorShape([None])],
        )[0]
        loss = tf.reduce_sum(y)
    return tape.gradient(loss, x)


CASES = {
    "growing_items": (lambda x: prefixes(x).concat(), SOME, MORE, SOME[:1]),
    "growing_strings": (lambda x: prefixes(x).concat(), ["a", "", "bc"]),
    "stack_of_unequal": (lambda x: prefixes(x).stack(), SOME[:1], Refused("both the shape", SOME)),
    "map_over_strings": (lambda x: tf.map_fn(lambda s: s + "!", x), ["a", "bc"], ["d"] * 40),
    "unset_items": (unset_items, (SOME, 0), (MORE, 1), Refused("out of range", (SOME, 3))),
    "split": (
        lambda x, lengths: concat(pieces(x, lengths)),
        (SOME, [2, 0, 3]),
        Refused("do not add up", (SOME, [2, 4, 1])),
    ),
    "bad_length": (lambda n: stack(with_item(reserve(n), 0, 1.0)), 2, Refused("cannot have", -1)),
    "no_shape": (
        lambda i: item_of(with_item(with_item(reserve(3), 0, [1.0]), 1, [1.0, 2]), i),
        1,
        Refused("both the shape", 2),
    ),
    "two_versions": (two_versions, SOME, MORE),
    "push_and_pop": (push_and_pop, (["a", "b"], -1), Refused("full at 1", (["a", "b"], 1))),
    "scatter_and_gather": (
        scatter_and_gather,
        (["a", "b"], [3, 0], [6, 1, 3]),
        Refused("out of range", (["a", "b"], [3, -1], [0])),
        Refused("out of range", (["a", "b"], [3, 0], [7])),
    ),
    "nested": (nested, SOME, MORE),
    "optional": (optional, (["a", "b"], True), (["a"], False)),
    "gradient": (gradient_through_a_growing_loop, SOME, MORE),
}


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return CaseTable(tmp_path_factory.mktemp("lists"), CASES)


@pytest.mark.parametrize("name", CASES)
def test_matches_tensorflow(table, name):
    table.check(name)
