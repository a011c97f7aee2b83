"""The samplers that draw until they accept: gamma, Poisson, binomial and truncated normal."""

import numpy as np
import pytest
import tensorflow as tf
from case_table import ExampleTable, Table
from harness import assert_same
from tf_models import signature

ops, random = tf.raw_ops, tf.random
INF = np.inf
EXAMPLES = {
    "seed": np.array([3, 41], np.int32),
    "rows": np.array(150, np.int32),
    "alphas": np.array([0.05, 0.7, 1, 1.01, 3, 400, 0, INF]),
    "rates": np.array([0, -1, 0.3, 4, 9.99, 10, 37, 900]),
    "counts": np.array([[0], [3], [19], [64], [1e5]]),
    "chances": np.array([0, 1e-4, 0.2, 0.5, 0.7, 1]),
    # These take normal, uniform and exponential candidates, on both sides of the mean.
    "least": np.array([-3, -INF, 0.4, 2, 3, -INF, -9]),
    "most": np.array([3, 1, 0.6, 2.3, INF, -2, -5]),
    "mean": np.array(0.25),
}


def with_rows(rows, *parameters):
    return tf.concat([[rows], tf.shape(sum(parameters))], 0)


def cases_of(dtype):
    def cast(x):
        return tf.cast(x, dtype)

    return {
        "gamma": lambda seed, rows, alphas: random.stateless_gamma(
            with_rows(rows, alphas), seed, cast(alphas), dtype=dtype
        ),
        "poisson": lambda seed, rows, rates: random.stateless_poisson(
            with_rows(rows, rates), seed, cast(rates)
        ),
        "binomial": lambda seed, rows, counts, chances: random.stateless_binomial(
            with_rows(rows, counts, chances), seed, cast(counts), cast(chances), tf.float32
        ),
        # TensorFlow's threads would share more samples than these.
        "truncated": lambda seed, rows, mean, least, most: (
            random.stateless_parameterized_truncated_normal(
                with_rows(rows // 10, least), seed, cast(mean), cast(1.5), cast(least), cast(most)
            )
        ),
    }


CASES = {
    f"{name}_{dtype}": function
    for dtype in ("float32", "float64")
    for name, function in cases_of(dtype).items()
} | {
    "gamma_of_seed": lambda seed, alphas: ops.StatelessRandomGammaV2(
        shape=[9, 8], seed=seed, alpha=tf.cast(alphas, tf.float16)
    ),
    "poisson_of_integers": lambda seed, rates: ops.StatelessRandomPoisson(
        shape=[9, 8], seed=seed, lam=tf.cast(rates, tf.int32), dtype=tf.float16
    ),
}


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    return ExampleTable(tmp_path_factory.mktemp("samplers"), CASES, EXAMPLES)


@pytest.mark.parametrize("name", CASES)
def test_matches_tensorflow(cases, name):
    cases.check(name, {})
    cases.check(name, {"rows": 0})


def test_parameters_that_tensorflow_never_finishes_with(cases):
    def draw(name, **changes):
        return cases.model.signatures[name](**cases.inputs(name, changes))["y0"]

    assert np.isnan(draw("gamma_float64", alphas=[np.nan, -2])).all()
    assert (draw("poisson_float64", rates=[np.nan, 1e30, INF]) == [0, 2**31 - 1, 2**31 - 1]).all()
    assert np.isnan(draw("binomial_float64", counts=[[np.nan]], chances=[0.3, 0.6])).all()


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("gamma_of_seed", {"alphas": [1, 2]}, "must end with that of its parameters"),
        ("truncated_float32", {"least": [1], "most": [1]}, "must be in order"),
        ("truncated_float32", {"least": [-INF], "most": [INF]}, "one must be finite"),
        ("truncated_float32", {"mean": np.nan}, "finds no sample"),
    ],
)
def test_bad_parameters_are_refused(cases, name, changes, message):
    cases.check_refused(name, changes, message)


def test_many_truncated_normals_have_the_right_distribution(cases):
    name = "truncated_float64"
    inputs = cases.inputs(name, {"rows": 200_000})
    ours, theirs = cases.model.signatures[name](**inputs)["y0"], cases.expected(name, inputs)["y0"]
    assert len(np.unique(ours)) == ours.size
    shares = [0.05, 0.25, 0.5, 0.75, 0.95]
    np.testing.assert_allclose(*(np.quantile(y, shares, 0) for y in (ours, theirs)), atol=0.08)


def test_a_generator_draws_binomials_as_in_tensorflow(tmp_path):
    module = tf.Module()
    module.generator = random.Generator.from_seed(7, "philox")

    @signature()
    def draw():
        return {"y": module.generator.binomial([6, 3], [5.0, 60.0, 90.0], [0.3, 0.6, 0.1])}

    table = Table(tmp_path, {"draw": draw}, module)
    for _ in range(3):
        assert_same(table.model.signatures["draw"](), draw())
