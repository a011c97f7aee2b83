"""Lookup tables take the keys, values and defaults that TensorFlow's do, and no others."""

import itertools

import numpy as np
import pytest
import statelift
import tensorflow as tf
from harness import assert_same

ops, v1 = tf.raw_ops, tf.compat.v1
TYPES = {"key_dtype": tf.int64, "value_dtype": tf.float32}


def hidden(value, dtype):
    """A constant whose shape TensorFlow cannot see while it builds the graph."""
    return v1.placeholder_with_default(np.asarray(value, dtype), None)


def dense(name, empty=-1, deleted=-2, **options):
    return ops.MutableDenseHashTableV2(
        empty_key=hidden(empty, np.int64),
        deleted_key=hidden(deleted, np.int64),
        value_dtype=tf.float32,
        shared_name=name,
        **{"initial_num_buckets": 8} | options,
    )


def of_tensors(name, value_shape):
    return ops.MutableHashTableOfTensorsV2(shared_name=name, value_shape=value_shape, **TYPES)


class Kind:
    """Shorthand for the ops on one kind of table. Values are given by their batch's shape."""

    def __init__(self, make, key=(), value=(), put=ops.LookupTableInsertV2):
        self.make, self.key, self.value, self.put_op = make, key, value, put

    def keys(self, keys):
        return hidden(np.multiply.outer(keys, np.ones(self.key)), np.int64)

    def values(self, batch):
        shape = (*batch, *self.value)
        return hidden(np.arange(np.prod(shape)).reshape(shape) + 1, np.float32)

    def write(self, op, table, keys, batch=None):
        values = self.values(np.shape(keys) if batch is None else batch)
        return op(table_handle=table, keys=self.keys(keys), values=values)

    def put(self, table, *arguments):
        return self.write(self.put_op, table, *arguments)

    def initialize(self, table, *arguments):
        return self.write(ops.InitializeTableV2, table, *arguments)

    def load(self, table, *arguments):
        return self.write(ops.LookupTableImportV2, table, *arguments)

    def remove(self, table, keys):
        return ops.LookupTableRemoveV2(table_handle=table, keys=self.keys(keys))

    def find(self, table, keys, batch=()):
        default = self.values(batch)
        return ops.LookupTableFindV2(
            table_handle=table, keys=self.keys(keys), default_value=default
        )


KINDS = {
    "static": Kind(lambda n: ops.HashTableV2(shared_name=n, **TYPES), put=ops.InitializeTableV2),
    "mutable": Kind(lambda name: ops.MutableHashTableV2(shared_name=name, **TYPES)),
    "of_vectors": Kind(lambda name: of_tensors(name, [2]), value=[2]),
    "dense": Kind(dense),
    "dense_vectors": Kind(
        lambda name: dense(name, [-1, -1], [-2, -2], value_shape=[3]), key=[2], value=[3]
    ),
}
PUT, FIND = (Kind.put, [1, 2]), (Kind.find, [1, 2, 3])
STEPS = {
    "unfilled": [FIND],
    "put_scalar": [(Kind.put, 1), FIND],
    "put_matrix": [(Kind.put, [[1, 2]]), FIND],
    "put_nothing": [(Kind.put, []), FIND],
    "put_repeated": [(Kind.put, [1, 1]), FIND],
    "put_column": [(Kind.put, [1, 2], [2, 1]), FIND],
    "put_empty_key": [(Kind.put, [-1]), FIND],
    "put_twice": [PUT, (Kind.put, [3, 4]), FIND],
    "put_more": [PUT, (Kind.put, [3, 4, 5]), FIND],
    "initialize": [(Kind.initialize, [1, 2]), FIND],
    "load_too_few": [(Kind.load, [1, 2, 3, 4], [3]), FIND],
    "find_scalar": [PUT, (Kind.find, 2)],
    "find_matrix": [PUT, (Kind.find, [[1, 3], [4, 2]])],
    "find_nothing": [PUT, (Kind.find, [])],
    "find_deleted_key": [PUT, (Kind.find, [-2])],
    "default_for_each": [PUT, (Kind.find, [3, 4], [2])],
    "default_of_one": [PUT, (Kind.find, [3, 4], [1])],
    "remove_repeated": [PUT, (Kind.remove, [1, 1]), FIND],
    "remove_matrix": [PUT, (Kind.remove, [[1, 3]]), FIND],
    "remove_empty_key": [PUT, (Kind.remove, [-1]), FIND],
}
LOADS = {
    "load_matrix": [(Kind.load, [[1, 2]]), FIND],
    "load_nothing": [(Kind.load, []), FIND],
    "load_over": [PUT, (Kind.load, [3, 4]), FIND],
}
CASES = {
    f"{kind}_{name}": (KINDS[kind], (STEPS | LOADS)[name])
    for kind, name in [
        *itertools.product(KINDS, STEPS),
        *itertools.product(["static", "mutable", "of_vectors"], LOADS),
        ("dense", "load_over"),
    ]
}
# With each go some words of our error.
BAD_TABLES = {
    "same_keys": (lambda name: dense(name, deleted=-1), "must differ"),
    "unlike_keys": (lambda name: dense(name, deleted=[-2]), "deleted_key"),
    "matrix_keys": (lambda name: dense(name, [[1]], [[2]]), "scalars or vectors"),
    "matrix_values": (lambda name: dense(name, value_shape=[2, 2]), "scalars or vectors"),
    "odd_buckets": (lambda name: dense(name, initial_num_buckets=12), "power of two"),
    "few_buckets": (lambda name: dense(name, initial_num_buckets=2), "at least 4"),
    "full_load": (lambda name: dense(name, max_load_factor=1.0), "max_load_factor"),
    "of_scalars": (lambda name: of_tensors(name, []), "must be vectors"),
    "of_matrices": (lambda name: of_tensors(name, [2, 2]), "must be vectors"),
}


def last_result(name, kind, steps):
    table, result = kind.make(name), tf.no_op()
    for step, *arguments in steps:
        with tf.control_dependencies([result]):
            result = step(kind, table, *arguments)
    return result


@pytest.fixture(scope="module")
def calls(tmp_path_factory):
    """For each name, TensorFlow's call and ours."""
    folder = tmp_path_factory.mktemp("tables") / "model"
    with tf.Graph().as_default(), v1.Session() as session:
        outputs = {name: last_result(name, *case) for name, case in CASES.items()} | {
            name: ops.LookupTableSizeV2(table_handle=make(name))
            for name, (make, _) in BAD_TABLES.items()
        }
        signatures = {
            name: v1.saved_model.build_signature_def(
                outputs={"y": v1.saved_model.build_tensor_info(y)}
            )
            for name, y in outputs.items()
        }
        builder = v1.saved_model.Builder(str(folder))
        builder.add_meta_graph_and_variables(session, ["serve"], signatures)
        builder.save()
        model = statelift.load(folder)
        yield {
            name: (lambda y=y: session.run({"y": y}), model.signatures[name])
            for name, y in outputs.items()
        }


@pytest.mark.parametrize("name", CASES)
def test_agrees_with_tensorflow(calls, name):
    theirs, ours = calls[name]
    try:
        expected = theirs()
    except tf.errors.OpError:
        with pytest.raises(statelift.Error, match="Table"):
            ours()
    else:
        assert_same(ours(), expected)


@pytest.mark.parametrize("name", BAD_TABLES)
def test_table_that_tensorflow_cannot_make(calls, name):
    theirs, ours = calls[name]
    with pytest.raises(tf.errors.InvalidArgumentError):
        theirs()
    with pytest.raises(statelift.Error, match=BAD_TABLES[name][1]):
        ours()
