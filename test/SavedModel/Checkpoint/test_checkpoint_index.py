"""A checkpoint's index is read whole or refused, even when its checksums were made to fit."""

import struct

import numpy as np
import pytest
import statelift
import tensorflow as tf
from crafted import F, node, refusal, result, write
from sessions import editing
from tensorflow.core.framework.variable_pb2 import VariableDef
from tensorflow.core.protobuf.tensor_bundle_pb2 import BundleEntryProto, BundleHeaderProto

MAGIC = struct.pack("<Q", 0xDB4775248B80FB57)
VALUE = np.float32(7).tobytes()


def varints(*numbers):
    encoded = bytearray()
    for number in numbers:
        groups = [number >> shift & 127 for shift in range(0, number.bit_length() or 1, 7)]
        encoded += bytes([*(group | 128 for group in groups[:-1]), groups[-1]])
    return bytes(encoded)


def checksum(content):
    crc = 0xFFFFFFFF
    for byte in content:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    crc ^= 0xFFFFFFFF
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32


def row(key, value=b"", borrowed=0):
    return varints(borrowed, len(key), len(value)) + key + value


def block(*rows):
    return b"".join(rows) + struct.pack("<II", 0, 1)


def sealed(content, compression=0):
    content += bytes([compression])
    return content + struct.pack("<I", checksum(content))


def index(content, compression=0, places=None):
    """Returns an index with one block of rows, which it lists at each of the places."""
    places = places or [(0, len(content))]
    listing = block(*(row(b"z%d" % i, varints(*place)) for i, place in enumerate(places)))
    start = sealed(content, compression)
    footer = varints(len(start), len(block()), len(start + sealed(block())), len(listing))
    return start + sealed(block()) + sealed(listing) + footer.ljust(40, b"\0") + MAGIC


def as_snappy(content, size=None):
    """Encodes at most 60 bytes as one Snappy literal."""
    return varints(size or len(content)) + bytes([len(content) - 1 << 2]) + content


HEADER = row(b"", BundleHeaderProto(num_shards=1).SerializeToString())
ENTRY = BundleEntryProto(dtype=F.as_datatype_enum, size=4, crc32c=checksum(VALUE))
ROWS = block(HEADER, row(b"v", ENTRY.SerializeToString()))


def model_with(folder, content):
    variable = node("v", "VariableV2", dtype=F)
    variable.attr["shape"].shape.SetInParent()
    with editing(write(folder, [variable, node("y", "Identity", "v", T=F)])) as meta:
        collected = VariableDef(variable_name="v:0").SerializeToString()
        meta.collection_def["variables"].bytes_list.value.append(collected)
    (folder / "variables").mkdir()
    (folder / "variables/variables.index").write_bytes(content)
    (folder / "variables/variables.data-00000-of-00001").write_bytes(VALUE)
    return folder


@pytest.mark.parametrize(
    "content", [index(ROWS), index(as_snappy(ROWS), 1)], ids=["plain", "snappy"]
)
def test_sound_index_is_read_as_tensorflow_reads_it(tmp_path, content):
    model = model_with(tmp_path, content)
    assert tf.train.load_variable(str(model / "variables/variables"), "v") == 7
    assert result(model) == "7"


@pytest.mark.parametrize("version", [{"min_consumer": 2}, {"bad_consumers": [1]}])
def test_checkpoint_for_other_readers_is_refused(tmp_path, version):
    header = row(b"", BundleHeaderProto(num_shards=1, version=version).SerializeToString())
    model = model_with(tmp_path, index(block(header, row(b"v", ENTRY.SerializeToString()))))
    with pytest.raises(ValueError, match="consumer version"):
        tf.train.load_variable(str(model / "variables/variables"), "v")
    assert next(iter(version)) in refusal(model)


def test_index_of_many_blocks_is_read_whole(tmp_path):
    # TensorFlow starts a new block after 256 KiB.
    names = [f"v{i}_{'x' * 10_000}" for i in range(100)]
    with tf.compat.v1.Session(graph=tf.Graph()) as session:
        x = tf.compat.v1.placeholder(tf.int32, [])
        y = x + tf.add_n([tf.Variable(i, name=name) for i, name in enumerate(names)])
        session.run(tf.compat.v1.global_variables_initializer())
        tf.compat.v1.saved_model.simple_save(session, str(tmp_path / "model"), {"x": x}, {"y": y})
    assert (tmp_path / "model/variables/variables.index").stat().st_size > 3 * 2**18
    variables = statelift.load(tmp_path / "model").variables
    assert [variables[name] for name in names] == list(range(100))


LONG_KEYS = [row(b"a" * 10**4), *(row(b"a", borrowed=10**4 + i) for i in range(10**3))]
CRAFTED = {
    "block_size_wraps": (index(ROWS, places=[(0, 2**64 - 2)]), "cut short"),
    "block_size_is_huge": (index(ROWS, places=[(0, 2**40)]), "cut short"),
    "block_is_beyond_the_end": (index(ROWS, places=[(2**64 - 1, 8)]), "cut short"),
    "block_is_listed_twice": (index(ROWS, places=[(0, len(ROWS))] * 2), "overlap"),
    "block_is_empty": (index(b""), "cut short"),
    "too_many_offsets": (index(HEADER + b"\xff" * 4), "cut short"),
    "row_sizes_wrap": (index(block(HEADER, varints(0, 1, 2**32 - 1), b"v")), "cut short"),
    "number_is_padded": (index(block(HEADER, b"\x80" * 20, row(b"v"))), "cut short"),
    "row_ends_early": (index(block(HEADER, b"\0")), "cut short"),
    "key_borrows_too_much": (index(block(HEADER, row(b"v", borrowed=1))), "absurd size"),
    "keys_outgrow_the_file": (index(block(HEADER, *LONG_KEYS)), "absurd size"),
    "key_comes_twice": (index(block(HEADER, row(b"v"), row(b"v"))), "out of order"),
    "unknown_compression": (index(ROWS, 9), "does not decompress"),
    "claims_to_expand": (index(as_snappy(ROWS, 2**32 - 1), 1), "does not decompress"),
    "wrong_checksum": (index(ROWS).replace(b"v", b"w", 1), "checksum"),
}


@pytest.mark.parametrize("name", CRAFTED)
def test_crafted_index_is_refused(tmp_path, name):
    content, message = CRAFTED[name]
    error = refusal(model_with(tmp_path, content))
    assert "variables/variables' is damaged" in error
    assert message in error
