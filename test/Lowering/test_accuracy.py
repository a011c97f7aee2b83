"""The approximations of elementwise functions, in units of the last place."""

import numpy as np
import pytest
import statelift
import tensorflow as tf
from scipy import special


def spread(most):
    """Magnitudes up to `most`, spaced evenly and by ratios, with both signs."""
    sizes = np.concatenate([np.linspace(0, most, 3001)[1:], np.geomspace(1e-30, most, 1000)])
    return np.concatenate([sizes, -sizes])


def cases(dtype):
    """Gives each function, its reference, its arguments, and the error that it may have."""
    limits = np.finfo(dtype)
    exponents = np.linspace(np.log(limits.tiny) + 1e-3, np.log(limits.max) - 1e-3, 9001)
    angles = np.concatenate([spread(9), spread(1e7), spread(1e30), [np.pi / 2]])
    shares = np.concatenate([np.linspace(0, 1, 3001), np.geomspace(limits.tiny, 0.1, 3000)])
    return {
        "exp": (tf.exp, np.exp, np.concatenate([exponents, spread(2)]), 2),
        "expm1": (tf.math.expm1, np.expm1, spread(50), 3),
        "logistic": (tf.sigmoid, special.expit, spread(86), 4),
        "tanh": (tf.tanh, np.tanh, spread(25), 7),
        "sin": (tf.sin, np.sin, angles, 4),
        "cos": (tf.cos, np.cos, angles, 4),
        "tan": (tf.tan, np.tan, angles, 5),
        "tan_at_zeros_and_poles": (tf.tan, np.tan, np.arange(9999) * np.pi / 2, 5),
        "atan": (tf.atan, np.arctan, np.concatenate([spread(3), spread(1e30)]), 6),
        "asin": (tf.asin, np.arcsin, spread(1), 6),
        "acos": (tf.acos, np.arccos, spread(1), 6),
        "erf": (tf.math.erf, special.erf, spread(7), 8),
        "erfc": (tf.math.erfc, special.erfc, spread(2), 12),
        # The square of the argument is rounded before its exponential is taken.
        "far_erfc": (tf.math.erfc, special.erfc, spread(9), 80),
        "erfinv": (tf.math.erfinv, special.erfinv, spread(1), 12),
        "ndtri": (tf.math.ndtri, special.ndtri, shares, 12),
    }


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_functions_are_right_to_a_few_places(dtype, tmp_path):
    table = cases(dtype)
    inputs = {name: case[2].astype(dtype) for name, case in table.items()}
    specs = {name: tf.TensorSpec(x.shape, dtype, name) for name, x in inputs.items()}
    function = tf.function(lambda **x: {name: table[name][0](x[name]) for name in x})
    tf.saved_model.save(tf.Module(), str(tmp_path), {"f": function.get_concrete_function(**specs)})
    actual = statelift.load(tmp_path).signatures["f"](**inputs)

    too_far = {}
    for name, (_, reference, _, allowed) in table.items():
        expected = reference(inputs[name].astype(np.float64))
        finite = np.isfinite(expected)
        np.testing.assert_array_equal(actual[name][~finite], expected[~finite], name)
        ours, expected = actual[name][finite], expected[finite]
        error = np.max(abs(ours - expected) / np.spacing(abs(expected).astype(dtype)))
        if not error <= allowed:
            too_far[name] = error
    assert not too_far
    for name in ("tanh", "erf", "sin", "cos"):
        assert abs(actual[name]).max() == 1
