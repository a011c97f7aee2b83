"""Running the command, and comparing arrays. This imports neither TensorFlow nor JAX."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import statelift

EXAMPLES = Path(__file__).parents[2] / "examples"
MODELS = Path(__file__).with_name("models")
TOLERANCES = {"float16": 4e-3, "bfloat16": 3e-2, "float64": 1e-9, "complex128": 1e-9}


def normal(*shape, seed=0, dtype=np.float32):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(dtype)


def command(*arguments, status=0):
    done = subprocess.run(["statelift", *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done


def assert_same(actual, expected):
    """Compares two mappings of arrays: exactly, but for the rounding of floats."""
    assert set(actual) == set(expected)
    for name in expected:
        got, wanted = np.asarray(actual[name]), np.asarray(expected[name])
        assert (name, got.dtype, got.shape) == (name, wanted.dtype, wanted.shape)
        if wanted.dtype.kind in "biu":
            np.testing.assert_array_equal(got, wanted, err_msg=name)
            continue
        tolerance = TOLERANCES.get(wanted.dtype.name, 1e-4)
        wide = np.complex128 if wanted.dtype.kind == "c" else np.float64
        np.testing.assert_allclose(
            got.astype(wide), wanted.astype(wide), tolerance, tolerance / 4, err_msg=name
        )


def assert_identical(actual, expected):
    """Compares two mappings of arrays or strings, bit for bit."""
    assert set(actual) == set(expected)
    for name in expected:
        got, wanted = (
            np.asarray(each[name], object if isinstance(each[name], bytes) else None)
            for each in (actual, expected)
        )
        assert (name, got.dtype, got.shape) == (name, wanted.dtype, wanted.shape)
        if wanted.dtype == object:
            assert got.tolist() == wanted.tolist(), name
        else:
            assert got.tobytes() == wanted.tobytes(), name


def resident_bytes(process="self"):
    pages = int(Path(f"/proc/{process}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGESIZE")


def contents_of(folder):
    """Maps the relative path of each file in and below a folder to its bytes."""
    files = [path for path in folder.rglob("*") if path.is_file()]
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def refusal_to_load(path):
    """Returns the message with which both Python and the command refuse to load a path."""
    with pytest.raises(statelift.Error) as caught:
        statelift.load(path)
    assert command("inspect", path, status=1).stderr == f"error: {caught.value}\n"
    return str(caught.value)
