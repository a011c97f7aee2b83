"""Lists, slices and ranges raise where TensorFlow does, in compiled code and on the host."""

import numpy as np
import pytest
import statelift
import tensorflow as tf
from case_table import Table, inputs_of, trace

ops, v1 = tf.raw_ops, tf.compat.v1
FLOAT = {"element_dtype": tf.float32}


def hidden(value, x, dtype=tf.int32):
    """A constant whose rank and value TensorFlow cannot see while it traces."""
    value = np.asarray(value, dtype.as_numpy_dtype)
    ones = tf.shape(x) // tf.shape(x)
    return tf.reshape(value, tf.concat([tf.constant(value.shape, tf.int32), ones[:0]], 0))


class Lists:
    """Shorthand for the ops on lists, whose items are rows of `x`."""

    def __init__(self, x, on_host):
        self.x, self.on_host = x, on_host

    def made(self, items):
        if self.on_host:
            present = ops.OptionalHasValue(optional=ops.OptionalFromValue(components=[items]))
            tf.Assert(present, [0])
        return items

    def shape(self, sizes):
        return hidden(sizes, self.x)

    def reserve(self, shape, length=2):
        length = hidden(length, self.x)
        return self.made(
            ops.TensorListReserve(element_shape=self.shape(shape), num_elements=length, **FLOAT)
        )

    def empty(self, shape, limit=-1):
        return self.made(
            ops.EmptyTensorList(element_shape=self.shape(shape), max_num_elements=limit, **FLOAT)
        )

    def rows(self, shape=-1, count=None):
        return self.made(
            ops.TensorListFromTensor(tensor=self.x[:count], element_shape=self.shape(shape))
        )

    def scatter(self, indices, shape=-1, length=-1):
        return self.made(
            ops.TensorListScatterV2(
                tensor=self.x,
                indices=self.shape(indices),
                element_shape=self.shape(shape),
                num_elements=length,
            )
        )

    def split(self, lengths, shape=-1):
        lengths = hidden(lengths, self.x, tf.int64)
        return self.made(
            ops.TensorListSplit(tensor=self.x, lengths=lengths, element_shape=self.shape(shape))
        )

    def set(self, items, index, grow=False):
        return ops.TensorListSetItem(
            input_handle=items,
            index=self.shape(index),
            item=self.x[0],
            resize_if_index_out_of_bounds=grow,
        )

    def push(self, items):
        return ops.TensorListPushBack(input_handle=items, tensor=self.x[0])

    def into(self, items, indices):
        return ops.TensorListScatterIntoExistingList(
            input_handle=items, tensor=self.x, indices=self.shape(indices)
        )

    def resize(self, items, size):
        return ops.TensorListResize(input_handle=items, size=self.shape(size))

    def get(self, items, index, shape=-1):
        return ops.TensorListGetItem(
            input_handle=items, index=self.shape(index), element_shape=self.shape(shape), **FLOAT
        )

    def pop(self, items, shape=-1):
        return ops.TensorListPopBack(input_handle=items, element_shape=self.shape(shape), **FLOAT)

    def stack(self, items, shape=-1, length=-1):
        return ops.TensorListStack(
            input_handle=items, element_shape=self.shape(shape), num_elements=length, **FLOAT
        )

    def gather(self, items, indices, shape=-1):
        return ops.TensorListGather(
            input_handle=items,
            indices=self.shape(indices),
            element_shape=self.shape(shape),
            **FLOAT,
        )

    def concat(self, items, shape=-1):
        leading = tf.zeros([0], tf.int64)
        return ops.TensorListConcatV2(
            input_handle=items, element_shape=self.shape(shape), leading_dims=leading, **FLOAT
        )[0]

    def length(self, items):
        return ops.TensorListLength(input_handle=items)


# The matrix has the shape [2, 3].
REFUSED_LISTS = {
    "scalar_shape": lambda s: s.length(s.reserve(3)),
    "negative_size": lambda s: s.length(s.reserve([-2])),
    "shape_matrix": lambda s: s.length(s.reserve([[3]])),
    "length_vector": lambda s: s.length(s.reserve([3], [2])),
    "set_wrong_shape": lambda s: s.length(s.set(s.reserve([2]), 0)),
    "set_wrong_rank": lambda s: s.length(s.set(s.reserve([-1, -1]), 0)),
    "set_index_vector": lambda s: s.length(s.set(s.reserve([3]), [0])),
    "set_beyond_end": lambda s: s.length(s.set(s.reserve([3]), 2)),
    "set_beyond_limit": lambda s: s.length(s.set(s.empty([3], 1), 1, grow=True)),
    "push_wrong_shape": lambda s: s.length(s.push(s.empty([2]))),
    "push_resized_full": lambda s: s.length(s.push(s.resize(s.empty(-1, 1), 1))),
    "get_other_shape": lambda s: s.get(s.reserve([2]), 0, [3]),
    "get_other_rank": lambda s: s.get(s.set(s.reserve(-1), 0), 1, [-1, -1]),
    "get_shapeless": lambda s: s.get(s.reserve([-1]), 0),
    "get_negative": lambda s: s.get(s.rows(), -1),
    "pop_empty": lambda s: s.pop(s.empty([3]))[1],
    "pop_other_shape": lambda s: s.pop(s.reserve([2]), [3])[1],
    "stack_other_shape": lambda s: s.stack(s.rows(), [2]),
    "stack_other_length": lambda s: s.stack(s.rows(), length=3),
    "stack_empty_shapeless": lambda s: s.stack(s.rows(count=0)),
    "rows_wrong_shape": lambda s: s.length(s.rows([2])),
    "no_rows_wrong_shape": lambda s: s.length(s.rows([2], count=0)),
    "gather_other_shape": lambda s: s.gather(s.rows(), [0], [2]),
    "gather_beyond_end": lambda s: s.gather(s.rows(), [2]),
    "scatter_wrong_shape": lambda s: s.length(s.scatter([0, 1], [2])),
    "scatter_too_few": lambda s: s.length(s.scatter([0])),
    "scatter_negative": lambda s: s.length(s.scatter([0, -1])),
    "scatter_beyond_end": lambda s: s.length(s.scatter([0, 4], length=3)),
    "scatter_bad_length": lambda s: s.length(s.scatter([0, 1], length=-2)),
    "scatter_then_wrong_shape": lambda s: s.length(s.set(s.resize(s.split([1, 1], [-1, 3]), 3), 2)),
    "into_by_matrix": lambda s: s.length(s.into(s.reserve([3]), [[0, 1]])),
    "into_beyond_limit": lambda s: s.length(s.into(s.empty([3], 1), [0, 1])),
    "split_wrong_shape": lambda s: s.length(s.split([1, 1], [1, 2])),
    "split_by_matrix": lambda s: s.length(s.split([[1, 1]])),
    "split_too_much": lambda s: s.length(s.split([2, 2])),
    "concat_other_rows": lambda s: s.concat(s.split([1, 1]), [2, 3]),
    "concat_other_shape": lambda s: s.concat(s.split([1, 1]), [-1, 2]),
    "resize_negative": lambda s: s.length(s.resize(s.rows(), -1)),
    "add_other_length": lambda s: s.length(ops.AddN(inputs=[s.rows(), s.rows(count=1)])),
    "add_other_shape": lambda s: s.length(ops.AddN(inputs=[s.reserve([2]), s.reserve([3])])),
}
ACCEPTED_LISTS = {
    "get_set_item_as_other_shape": lambda s: s.get(s.rows(), 0, [2]),
    "get_unset_item_as_other_shape": lambda s: s.get(s.set(s.reserve(-1), 0), 1, [2]),
    "get_by_both_shapes": lambda s: s.get(s.reserve([2, -1]), 0, [-1, 3]),
    "gather_by_matrix": lambda s: s.gather(s.rows(), [[1], [0]]),
    "scatter_by_matrix": lambda s: s.stack(s.scatter([[2], [0]])),
    "split_other_rows": lambda s: s.concat(s.split([1, 1], [5, 3])),
    "grow_after_pop": lambda s: s.stack(s.set(s.pop(s.rows())[0], 2, grow=True)),
    "resize_after_pop": lambda s: s.stack(s.resize(s.pop(s.rows())[0], 3)),
}


def strided(op, x, begin, end, strides, **rest):
    bounds = {"begin": begin, "end": end, "strides": strides}
    return op(**{key: hidden(value, x) for key, value in bounds.items()}, **rest)


def gradient(x, shape, end, dy):
    return strided(ops.StridedSliceGrad, x, [0], [end], [1], shape=hidden(shape, x), dy=dy)


def sliced(x, begin, size):
    return ops.Slice(input=x[0], begin=hidden(begin, x), size=hidden(size, x))


def ranged(x, *bounds, dtype=tf.int32):
    start, limit, delta = (hidden(bound, x, dtype) for bound in bounds)
    return ops.Range(start=start, limit=limit, delta=delta)


def updated(x, end, value):
    return strided(ops.TensorStridedSliceUpdate, x, [0], [end], [1], input=x, value=value)


REFUSED_SLICES = {
    "index_backwards": lambda x: strided(
        ops.StridedSlice, x, [1], [2], [-1], input=x, shrink_axis_mask=1
    ),
    "two_ellipses": lambda x: strided(
        ops.StridedSlice, x, [0, 0], [0, 0], [1, 1], input=x, ellipsis_mask=3
    ),
    "gradient_broadcast": lambda x: gradient(x, [4, 3], 2, x[:1]),
    "gradient_lower_rank": lambda x: gradient(x, [4, 3], 1, x[0]),
    "gradient_of_nothing": lambda x: gradient(x, [4, 3], 0, x),
    "gradient_shape_matrix": lambda x: gradient(x, [[4, 3]], 2, x),
    "update_too_large": lambda x: updated(x, 1, x),
    "slice_from_beyond": lambda x: sliced(x, [4], [-1]),
    "slice_from_before": lambda x: sliced(x, [-1], [-1]),
    "slice_negative_size": lambda x: sliced(x, [0], [-2]),
    "slice_by_scalars": lambda x: sliced(x, 0, 1),
    "range_no_step": lambda x: ranged(x, 4, 4, 0),
    "range_backwards": lambda x: ranged(x, 4, 0, 1),
    "range_of_matrix": lambda x: ranged(x, [[0]], 4, 1),
    "range_barely_backwards": lambda x: ranged(x, 1e-30, 0, 1e30, dtype=tf.float32),
}
ACCEPTED_SLICES = {
    "update_nothing": lambda x: updated(x, 0, tf.stack([x, x])),
    "update_higher_rank": lambda x: updated(x, 2, -x[None, None, :1]),
    "slice_from_end": lambda x: sliced(x, [3], [-1]),
    "range_of_vectors": lambda x: ranged(x, [0], [4], [1]),
    "range_beyond_int32": lambda x: ranged(x, 1 - 2**31, 2**31 - 1, 2**30),
    "range_beyond_int64": lambda x: ranged(x, 2**63 - 1, 1 - 2**63, -(2**62), dtype=tf.int64),
}


def in_both_places(cases):
    return {
        f"{name}_{'host' if on_host else 'compiled'}": lambda x, f=f, h=on_host: f(Lists(x, h))
        for name, f in cases.items()
        for on_host in (False, True)
    }


REFUSED = in_both_places(REFUSED_LISTS) | REFUSED_SLICES
ACCEPTED = in_both_places(ACCEPTED_LISTS) | ACCEPTED_SLICES
INPUTS = inputs_of(np.float32([[1, 2, 3], [4, 5, 6]]))


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    # With calls of two ranks, nothing is known of the input's shape while tracing.
    calls = [INPUTS, inputs_of(1.0)]
    traced = {name: trace(f, calls) for name, f in (REFUSED | ACCEPTED).items()}
    return Table(tmp_path_factory.mktemp("checks"), traced)


@pytest.mark.parametrize("name", REFUSED)
def test_raises_as_tensorflow_does(table, name):
    with pytest.raises(tf.errors.InvalidArgumentError):
        table.expected(name, INPUTS)
    table.assert_refused(name, INPUTS, r"\((TensorList\w+|AddN|\w*Slice\w*|Range)\)|node '\w*Slice")


@pytest.mark.parametrize("name", ACCEPTED)
def test_answers_as_tensorflow_does(table, name):
    table.compare(name, INPUTS, exactly=True)


@pytest.mark.parametrize("dtype", [tf.float32, tf.string])
@pytest.mark.parametrize("grows", [False, True])
def test_tensorflow1_array_grows_only_if_dynamic(tmp_path, dtype, grows):
    with tf.Graph().as_default(), v1.Session() as session:
        at = v1.placeholder(tf.int32, [2])
        rows = tf.constant([1.0, 2.0] if dtype == tf.float32 else ["a", "b"])
        array = ops.TensorArrayV3(size=2, dtype=dtype, dynamic_size=grows)
        flow = ops.TensorArrayScatterV3(handle=array.handle, indices=at, value=rows, flow_in=0.0)
        size = ops.TensorArraySizeV3(handle=array.handle, flow_in=flow)
        v1.saved_model.simple_save(session, str(tmp_path / "m"), {"at": at}, {"size": size})
        call = statelift.load(tmp_path / "m").signatures["serving_default"]
        for indices in [[1, 0], [0, 4]][: 1 + grows]:
            assert call(at=indices)["size"] == session.run(size, {at: indices})
        if not grows:
            with pytest.raises(tf.errors.InvalidArgumentError):
                session.run(size, {at: [0, 4]})
            with pytest.raises(statelift.Error, match="index 4"):
                call(at=[0, 4])
