import functools
import os
import shutil
from pathlib import Path

import pytest

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# The reference is TensorFlow's own kernels, whose NaNs and shapes oneDNN's do not all match.
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
os.environ["JAX_PLATFORMS"] = "cpu"
pytest.register_assert_rewrite("comparison", "harness", "xla_bundle")


@pytest.fixture
def compare(tmp_path):
    # Imported here, so that only the tests that compare with TensorFlow load it.
    from comparison import Comparison

    return functools.partial(Comparison, tmp_path)


@pytest.fixture(scope="session")
def ledger(tmp_path_factory):
    """A copy of the model that Helpers/models/make.py calls ledger. Tests must not change it."""
    source = Path(__file__).parent / "Helpers/models/ledger"
    folder = shutil.copytree(source, tmp_path_factory.mktemp("ledger"), dirs_exist_ok=True)
    # TensorFlow writes this empty folder, which Git does not keep.
    (folder / "assets").mkdir(exist_ok=True)
    return folder
