"""Strings, Unicode, parsing and lookup tables. `n` counts the strings, records or keys."""

import base64
from collections.abc import Iterable
from typing import Any

import numpy as np
import tensorflow as tf

from ops.family import Array, Family, flags, floats, integers, longs


def texts(items: Iterable[str | bytes]) -> Array:
    return np.array([item.encode() if isinstance(item, str) else item for item in items], object)


def words(n: int, vocabulary: int = 5000) -> Array:
    return texts(f"Word{i}" for i in integers(vocabulary, n))


def lines(n: int, word: str = "Word") -> Array:
    return texts(" ".join(f"{word}{i}" for i in row) for row in integers(5000, n // 10, 10))


strings = Family("strings", (100, 50_000))
add = strings.add
add("identity", tf.identity, lambda n: [words(n)])
add("gather", tf.gather, lambda n: [words(n), integers(n, n)])
add("concat", lambda *x: tf.concat(x, 0), lambda n: [words(n), lines(n)])
add("select", tf.where, lambda n: [flags(n), words(n), ""])
add("length", tf.strings.length, lambda n: [words(n)])
add("add", tf.add, lambda n: [words(n), "s"])
add("segment_join", tf.strings.unsorted_segment_join, lambda n: [words(n), integers(99, n), 99])
add("fingerprint", tf.fingerprint, lambda n: [words(n)])
add("zero_filled", tf.strings.as_string, lambda n: [integers(999, n), -1, False, False, 5, "0"])
add("equal", tf.equal, lambda n: [words(n, 9), words(n, 9)])
add("lower", tf.strings.lower, lambda n: [lines(n)])
add("strip", tf.strings.strip, lambda n: [words(n)])
add("substr", tf.strings.substr, lambda n: [words(n), 1, 4])
add("join", lambda x, y: tf.strings.join([x, y], "_"), lambda n: [words(n), words(n)])
add("reduce_join", tf.strings.reduce_join, lambda n: [words(n).reshape(-1, 10), 1])
add("split", tf.strings.split, lambda n: [lines(n)])
add("split_at", tf.strings.split, lambda n: [lines(n), " "])
add("bytes_split", tf.strings.bytes_split, lambda n: [words(n // 5)])
add("ngrams", tf.strings.ngrams, lambda n: [words(n).reshape(-1, 10), 2])
add("regex_replace", tf.strings.regex_replace, lambda n: [lines(n), "[0-4]+", "#"])
add("regex_match", tf.strings.regex_full_match, lambda n: [words(n), ".*1[0-9]"])
add("hash", tf.strings.to_hash_bucket_fast, lambda n: [words(n), 1000])
add("hash_strong", tf.strings.to_hash_bucket_strong, lambda n: [words(n), 1000, [1, 2]])
add("unique", tf.unique, lambda n: [words(n)])
add("from_integers", tf.strings.as_string, lambda n: [longs(1 << 30, n)])
add("from_floats", tf.strings.as_string, lambda n: [floats(n)])
add("encode_base64", tf.io.encode_base64, lambda n: [lines(n)])
add(
    "decode_base64", tf.io.decode_base64, lambda n: [texts(map(base64.urlsafe_b64encode, lines(n)))]
)


def encode(points: tf.Tensor) -> tf.Tensor:
    return tf.strings.unicode_encode(points, "UTF-8")


unicode = Family("unicode", (100, 20_000))
add = unicode.add
add("decode", tf.strings.unicode_decode, lambda n: [lines(n, "Größe語"), "UTF-8"])
add("split", tf.strings.unicode_split, lambda n: [lines(n // 4, "Größe語"), "UTF-8"])
add("encode", encode, lambda n: [integers(0x3000, n, 10)])
add("transcode", tf.strings.unicode_transcode, lambda n: [lines(n, "Größe"), "UTF-8", "UTF-16-BE"])
add("script", tf.strings.unicode_script, lambda n: [integers(0x500, 10 * n)])
add("length", tf.strings.length, lambda n: [lines(n, "Größe語"), "UTF8_CHAR"])
add("substr", tf.strings.substr, lambda n: [lines(n, "Größe語"), 3, 9, "UTF8_CHAR"])
add("lower", tf.strings.lower, lambda n: [lines(n, "GRÖẞE"), "utf-8"])


def features() -> dict[str, Any]:
    return {
        "dense": tf.train.Feature(float_list={"value": floats(16)}),
        "label": tf.train.Feature(int64_list={"value": longs(10, 1)}),
        "ids": tf.train.Feature(int64_list={"value": longs(1 << 20, np.random.randint(20))}),
        "words": tf.train.Feature(bytes_list={"value": words(3)}),
    }


def examples(n: int) -> list[Any]:
    records = (tf.train.Example(features={"feature": features()}) for _ in range(n // 20))
    specs = {
        "dense": tf.io.FixedLenFeature([16], tf.float32),
        "label": tf.io.FixedLenFeature([], tf.int64),
        "ids": tf.io.VarLenFeature(tf.int64),
        "words": tf.io.RaggedFeature(tf.string),
    }
    return [texts(record.SerializeToString() for record in records), specs]


def sequence_examples(n: int) -> list[Any]:
    def record() -> Any:
        steps = [features() for _ in range(5)]
        lists = {key: {"feature": [step[key] for step in steps]} for key in steps[0]}
        return tf.train.SequenceExample(feature_lists={"feature_list": lists}).SerializeToString()

    specs = {
        "dense": tf.io.FixedLenSequenceFeature([16], tf.float32),
        "ids": tf.io.VarLenFeature(tf.int64),
    }
    return [texts(record() for _ in range(n // 100)), None, specs]


parsing = Family("parsing", (100, 50_000))
add = parsing.add
add("floats", tf.strings.to_number, lambda n: [texts(map(str, floats(n)))])
add("integers", tf.strings.to_number, lambda n: [texts(map(str, longs(1 << 30, n))), tf.int64])
add(
    "csv",
    tf.io.decode_csv,
    lambda n: [texts(f"{x},{i},row{i}" for i, x in enumerate(floats(n // 4))), [0.0, 0, ""]],
)
add("raw", tf.io.decode_raw, lambda n: [texts(map(bytes, floats(n // 10, 64))), tf.float32])
add("example", tf.io.parse_example, examples)
add("sequence_example", tf.io.parse_sequence_example, sequence_examples)


def static_table(keys: Array) -> Any:
    return tf.lookup.StaticHashTable(
        tf.lookup.KeyValueTensorInitializer(keys, longs(99, len(keys))), -1
    )


def mutable_table(default: Any) -> Any:
    return tf.lookup.experimental.MutableHashTable(tf.int64, tf.float32, default)


def dense_table() -> Any:
    return tf.lookup.experimental.DenseHashTable(tf.int64, tf.float32, 0.0, -1, -2)


def find(table: Any, keys: tf.Tensor) -> tf.Tensor:
    return table.lookup(keys)


def insert_and_find(table: Any, keys: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
    table.insert(keys, values)
    return table.lookup(keys + 1)


def insert_and_export(table: Any, keys: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
    table.insert(keys, values)
    # TensorFlow gives the entries in another order.
    return [tf.reduce_max(column) for column in table.export()]


def insert_and_remove(table: Any, keys: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
    table.insert(keys, values)
    table.remove(keys)
    return table.size()


tables = Family("tables", (100, 100_000))
add = tables.add
add("wide_integers", find, lambda n: [static_table(keys := longs(1 << 60, n)), keys[::-1].copy()])
add("integers", find, lambda n: [static_table(np.arange(0, n, 2)), longs(n, n)])
add("strings", find, lambda n: [static_table(np.unique(words(n, n))), words(n, n)])
add("mutable", insert_and_find, lambda n: [mutable_table(0.0), longs(n, n), floats(n)])
add("vectors", insert_and_find, lambda n: [mutable_table([0.0] * 8), longs(n, n), floats(n, 8)])
add("dense", insert_and_find, lambda n: [dense_table(), longs(n, n), floats(n)])
add("export", insert_and_export, lambda n: [mutable_table(0.0), longs(n, n), floats(n)])
add("remove", insert_and_remove, lambda n: [mutable_table(0.0), longs(n, n), floats(n)])
