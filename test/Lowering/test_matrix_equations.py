"""Least squares, square roots and banded systems, in each dtype and where they are singular."""

import numpy as np
import pytest
import tensorflow as tf
from case_table import ExampleTable
from harness import assert_same, normal

ops = tf.raw_ops
EXAMPLES = {"a": normal(2, 7, 4), "b": normal(2, 7, 3, seed=1), "ridge": np.array(0.3)}


def with_phase(x):
    return tf.cast(tf.complex(x, tf.reverse(x, [-1]) / 2), tf.complex128)


def fit(a, b, ridge, fast):
    return ops.MatrixSolveLs(matrix=a, rhs=b, l2_regularizer=ridge, fast=fast)


def banded(bands, b):
    flags = [(lower, adjoint) for lower in (False, True) for adjoint in (False, True)]
    return [ops.BandedTriangularSolve(matrix=bands, rhs=b, lower=x, adjoint=y) for x, y in flags]


CASES = {
    "fast": lambda a, b, ridge: fit(a, b, ridge, True),
    "careful": lambda a, b, ridge: fit(a, b, ridge, False),
    "complex_fits": lambda a, b, ridge: [
        fit(with_phase(a), with_phase(b), ridge, fast) for fast in (False, True)
    ],
    "root": lambda a: tf.linalg.sqrtm(a),
    "complex_root": lambda a: tf.linalg.sqrtm(with_phase(a)),
    "banded": lambda a, b: banded(with_phase(tf.linalg.matrix_transpose(a[:1]) + 3), with_phase(b)),
}
WIDE = {"a": normal(2, 3, 6), "b": normal(2, 3, 2)}
DEPENDENT = np.round(2 * normal(2, 7, 2)) @ np.round(2 * normal(2, 2, 4, seed=2))


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    return ExampleTable(tmp_path_factory.mktemp("equations"), CASES, EXAMPLES)


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        *(
            (name, changes)
            for name in ("fast", "careful", "complex_fits")
            for changes in ({}, WIDE)
        ),
        ("fast", {"a": DEPENDENT}),
        ("root", {"a": 3 * normal(3, 6, 6) + 12 * np.eye(6)}),
        ("root", {"a": [[[0, 0], [0, 4]], [[1, 1], [1, 1]], [[0, -2], [2, 0]], [[-1, 0], [0, 4]]]}),
        ("complex_root", {"a": normal(3, 5, 5)}),
        ("banded", {}),
        ("banded", {"a": normal(1, 3, 5), "b": normal(2, 3, 1)}),
    ],
)
def test_matches_tensorflow(cases, name, changes):
    cases.check(name, changes)


def test_dependent_columns_get_the_shortest_solution(cases):
    inputs = cases.inputs("careful", {"a": [DEPENDENT[0], EXAMPLES["a"][1]]})
    expected = np.linalg.pinv(np.float64(inputs["a"]), 1e-9) @ inputs["b"]
    assert_same(cases.model.signatures["careful"](**inputs), {"y0": np.float32(expected)})


def test_a_covariance_of_low_rank_has_a_root(cases):
    """Rounding leaves it with negative eigenvalues, of which TensorFlow makes NaN."""
    a = normal(4, 12, 3) @ normal(4, 12, 3).mT
    root = cases.model.signatures["root"](a=a)["y0"]
    np.testing.assert_allclose(root @ root, a, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("fast", {"a": np.zeros((2, 7, 4)), "ridge": 0}, "rank deficient"),
        ("careful", {"ridge": -1}, "is negative"),
        ("careful", {"b": normal(2, 6, 3)}, "do not fit"),
        ("root", {}, "not that of square matrices"),
        ("complex_root", {"a": [[[0, 1, 0], [0, 0, 0], [0, 0, 0]]]}, "no principal square root"),
        ("banded", {"a": np.full((1, 7, 2), -3)}, "not invertible"),
    ],
)
def test_bad_input_is_refused(cases, name, changes, message):
    cases.check_refused(name, changes, message)
