"""Valid requests for the model `service`, which the mutation tests and the fuzzer start from."""

import struct

EXAMPLES = {"context": {"word": {"b64": "YQ=="}}, "examples": [{"x": 0.5, "n": [2]}, {"x": 1e-3}]}
REST_SEEDS = [
    (":predict", {"instances": [1, -2.5e3, float("nan"), float("-inf")]}),
    (":predict", {"signature_name": "add", "inputs": {"x": 12}}),
    (":predict", {"signature_name": "pairs", "instances": [{"point": [1, 2], "tag": "é"}] * 2}),
    (":predict", {"signature_name": "pairs", "inputs": {"point": [], "tag": [{"b64": "/w=="}]}}),
    (":classify", {"signature_name": "classify"} | EXAMPLES),
    (":regress", {"signature_name": "regress"} | EXAMPLES),
]


def field(number, *parts):
    """A protobuf field of up to 127 bytes."""
    content = b"".join(parts)
    assert len(content) < 128
    return bytes([number << 3 | 2, len(content)]) + content


def named_input(name, dtype, shape, values):
    dims = (field(2, bytes([8, size])) for size in shape)
    return field(2, field(1, name), field(2, bytes([8, dtype]), field(2, *dims), values))


def spec(signature):
    return field(1, field(1, b"m"), field(2, b"\x08\x01"), field(3, signature))


FLOAT = struct.pack("<f", 0.5)
EXAMPLE = field(1, field(1, field(1, b"x"), field(2, field(2, field(1, FLOAT)))))
POINT = named_input(b"point", 1, [1, 2], field(4, FLOAT * 2))
GRPC_SEEDS = [
    ("Predict", spec(b"") + named_input(b"x", 1, [3], field(5, FLOAT)) + field(3, b"y")),
    ("Predict", spec(b"pairs") + POINT + named_input(b"tag", 7, [2], field(8, b"one"))),
    ("Classify", spec(b"classify") + field(2, field(1, field(1, EXAMPLE)))),
    ("Regress", spec(b"regress") + field(2, field(2, field(1), field(2, EXAMPLE)))),
]
