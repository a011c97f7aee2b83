"""What `statelift inspect` says of the sizes that a signature leaves open."""

import json

import pytest
import tensorflow as tf
from harness import command
from tf_models import ROW, save, signature


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    @signature(ROW, ROW, ROW)
    def join(x, y, z):
        return {"joined": tf.concat([x + y, z, z], 0), "outer": x[:, None] * z}

    @signature(ROW)
    def select(x):
        return {"twice": tf.tile(x, [2]), "unique": tf.unique(x)[0]}

    @signature(tf.TensorSpec([None, None], tf.complex64))
    def transform(z):
        return {"spectrum": tf.signal.fft(z, name="my_fft")}

    return save(tmp_path_factory.mktemp("sizes"), tf.Module(), join, select, transform)


def test_sizes_as_json(path):
    facts = json.loads(command("inspect", path, "--json").stdout)["signatures"]
    assert facts["join"]["outputs"]["outer"] == {
        "dtype": "float32",
        "shape": [None, None],
        "sizes": ["x.shape[0]", "z.shape[0]"],
    }
    assert facts["join"]["assumes"] == ["y.shape[0] == x.shape[0]"]
    assert facts["select"]["outputs"]["twice"]["sizes"] == ["2*x.shape[0]"]
    assert "sizes" not in facts["select"]["outputs"]["unique"]
    [fixed] = facts["transform"]["fixes"]
    assert fixed["size"] == "z.shape[1]"
    assert "my_fft" in fixed["node"]


def test_sizes_as_text(path):
    lines = command("inspect", path).stdout.splitlines()
    assert "  output  joined: float32[2*z.shape[0] + x.shape[0]]" in lines
    assert "  assumes y.shape[0] == x.shape[0]" in lines
    assert "  output  unique: float32[?]" in lines
    assert any(line.startswith("  fixes   z.shape[1], which node 'my_fft'") for line in lines)
