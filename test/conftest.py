import functools
import os

import pytest

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# The reference is TensorFlow's own kernels, whose NaNs and shapes oneDNN's do not all match.
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
os.environ["JAX_PLATFORMS"] = "cpu"
pytest.register_assert_rewrite("harness")

import tensorflow as tf  # noqa: E402
from harness import COUNT, ROW, Comparison, module_of, save, signature  # noqa: E402


@pytest.fixture
def compare(tmp_path):
    return functools.partial(Comparison, tmp_path)


@pytest.fixture(scope="session")
def ledger(tmp_path_factory):
    """A small SavedModel for the tests of the interfaces. Tests must not change its files."""
    m = module_of(total=[1.0, 2.0, 3.0], calls=0, scale=2.0, unused=[7, 8])

    @signature(tf.TensorSpec([3]))
    def add(x):
        m.calls.assign_add(1)
        return {"sum": tf.reduce_sum(m.total.assign_add(m.scale * x))}

    @signature()
    def reset():
        m.total.assign(tf.zeros(3))
        return {"calls": m.calls.read_value()}

    @signature(ROW, COUNT)
    def repeat(row, times):
        return {"y": tf.tile(row * m.scale, [times])}

    return save(tmp_path_factory.mktemp("ledger"), m, add, reset, repeat)
