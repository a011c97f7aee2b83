"""The kernels that parse Examples, against TensorFlow."""

import numpy as np
import pytest
import tensorflow as tf
from case_table import CaseTable, Refused

io, ops = tf.io, tf.raw_ops
LISTS = {bytes: "bytes_list", float: "float_list", int: "int64_list"}


def feature(values):
    """Without values, the feature has no list. Given a type, it has an empty list of that type."""
    if not values:
        return {}
    if isinstance(values, type):
        return {LISTS[values]: {}}
    return {LISTS[type(values[0])]: {"value": values}}


def features(values):
    return {"feature": {key: feature(items) for key, items in values.items()}}


def example(**values):
    return tf.train.Example(features=features(values)).SerializeToString()


def sequence(context=None, **lists):
    lists = {key: {"feature": list(map(feature, steps))} for key, steps in lists.items()}
    return tf.train.SequenceExample(
        context=features(context or {}), feature_lists={"feature_list": lists}
    ).SerializeToString()


def parse(**spec):
    return lambda serialized: io.parse_example(serialized, spec)


def parse_v1(serialized):
    return ops.ParseExample(
        serialized=serialized, names=[], sparse_keys=["s", "i"], dense_keys=["f"],
        dense_defaults=[0.5], sparse_types=[tf.string, tf.int64], dense_shapes=[[None]],
    )  # fmt: skip


def parse_single(serialized):
    return ops.ParseSingleExample(
        serialized=serialized, num_sparse=2, sparse_keys=["s", "i"], dense_keys=["f"],
        dense_defaults=[[0.5, 1.5]], sparse_types=[tf.string, tf.int64], dense_shapes=[[2]],
    )  # fmt: skip


def parse_sequences(serialized):
    context = {
        "i": io.FixedLenFeature([], tf.int64, 9),
        "s": io.VarLenFeature(tf.string),
        "f": io.RaggedFeature(tf.float32),
    }
    lists = {
        "pairs": io.FixedLenSequenceFeature([2], tf.float32),
        "words": io.FixedLenSequenceFeature([], tf.string, allow_missing=True),
        "sparse": io.VarLenFeature(tf.int64),
        "ragged": io.RaggedFeature(tf.string, row_splits_dtype=tf.int64),
    }
    return io.parse_sequence_example(serialized, context, lists)


NONE = np.array([], object)
FULL = example(i=[-(2**63), 0], f=[1.5, 0.0], s=[b"a\0", b"\xff"], other=[1])
UNEVEN = [FULL, b"", example(i=[1, 2, 3, 4], f=float, s=[b"b", b""]), example(i=None)]
# Its integers are not packed, which a writer is free to choose.
UNPACKED = bytes.fromhex("0a0d0a0b0a016912061a0408050806")
STORY = sequence(
    {"i": [1], "s": [b"x", b"y"], "f": [2.0]},
    pairs=[[1.0, 2.0], [3.0, 4.0]],
    words=[[b"a"]],
    sparse=[[1], None, [2, 3], int],
    ragged=[[b"a", b"b"], bytes, [b"c"]],
)
BLANK = sequence(pairs=[])

# fmt: off
CASES = {
    "fixed": (
        parse(i=io.FixedLenFeature([2], tf.int64, [7, 8]),
              f=io.FixedLenFeature([2, 1], tf.float32, [[0.5], [1]]),
              s=io.FixedLenFeature([2], tf.string, ["p", "q"])),
        [FULL, b"", example(i=None), UNPACKED, FULL + example(i=[3, 4]), FULL + example(i=None)],
        FULL, NONE,
        Refused("'i' of example 1 has 1 values", [FULL, example(i=[1])]),
        Refused("has 0 values", [example(i=int)]),
        Refused("is float32, but must be int64", [example(i=[1.0, 2.0])]),
        Refused("example 0 is not a serialized", [example(i=[1, 2])[:-1]]),
        Refused("a scalar or a vector", [[FULL]]),
    ),
    "required": (
        parse(other=io.FixedLenFeature([], tf.int64)),
        [FULL], Refused("'other' of example 1 is missing", [FULL, b""]),
    ),
    "padded": (
        parse(i=io.FixedLenSequenceFeature([2], tf.int64, True, -1),
              f=io.FixedLenSequenceFeature([], tf.float32, True),
              s=io.FixedLenSequenceFeature([1, 2], tf.string, True, "-")),
        UNEVEN, FULL, [b""], NONE, Refused("no whole number of steps", [example(i=[1, 2, 3])]),
    ),
    "sparse": (
        parse(i=io.VarLenFeature(tf.int64), f=io.VarLenFeature(tf.float32),
              s=io.VarLenFeature(tf.string)),
        UNEVEN, FULL, [b""], NONE, Refused("must be int64", [example(i=float)]),
    ),
    "ragged": (
        parse(i=io.RaggedFeature(tf.int64), f=io.VarLenFeature(tf.float32),
              s=io.RaggedFeature(tf.string, row_splits_dtype=tf.int64),
              other=io.FixedLenFeature([], tf.int64, 0)),
        UNEVEN, [b""], NONE,
    ),
    "damaged": (
        parse(f=io.VarLenFeature(tf.float32), i=io.VarLenFeature(tf.int64)),
        # The last integer has no end.
        Refused("'i' of example 0 is damaged", [example(i=[1, 2])[:-1] + b"\x82"]),
    ),
    "ragged_single": (parse(i=io.RaggedFeature(tf.int64)), FULL, b""),
    "version_1": (parse_v1, UNEVEN, NONE),
    "single": (parse_single, FULL, b"", Refused("has 1 values", example(f=[1.0]))),
    "sequences": (
        parse_sequences, [STORY, BLANK, STORY], NONE,
        Refused("'pairs' of example 1 is missing", [STORY, b""]),
        Refused("has a step of 1 values", [sequence(pairs=[[1.0], [2.0, 3.0, 4.0]])]),
        Refused("must be int64", [sequence(pairs=[], sparse=[[1], [1.0]])]),
    ),
    "single_sequence": (parse_sequences, STORY, BLANK),
}
# fmt: on


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return CaseTable(tmp_path_factory.mktemp("parsing"), CASES)


@pytest.mark.parametrize("name", CASES)
def test_kernel(table, name):
    table.check(name)
