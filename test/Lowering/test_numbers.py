"""Numeric ops whose edges a sweep of single values does not reach."""

import numpy as np
import pytest
import statelift
import tensorflow as tf
from edge_values import FLOATS, INTEGERS, edge_values
from harness import assert_same, command, normal
from tf_models import module_of, signature
from xla_bundle import Bundle

ops = tf.raw_ops
RUNNERS = ("engine", "xla")


def run(folder, runner, function, **inputs):
    """Gives our results, and TensorFlow's."""
    specs = {key: tf.TensorSpec(x.shape, x.dtype, key) for key, x in inputs.items()}
    traced = tf.function(function, autograph=False).get_concrete_function(**specs)
    tf.saved_model.save(tf.Module(), str(folder / "model"), signatures={"call": traced})
    # Eagerly, since TensorFlow's graph optimizer rounds otherwise.
    expected = function(**{key: tf.constant(x) for key, x in inputs.items()})
    expected = {key: tensor.numpy() for key, tensor in expected.items()}
    if runner == "engine":
        return statelift.load(folder / "model").signatures["call"](**inputs), expected
    command("compile", folder / "model", "-o", folder / "bundle")
    return Bundle(folder / "bundle").call("call", inputs), expected


def assert_equal(actual, expected):
    assert actual.keys() == expected.keys()
    for name, wanted in expected.items():
        np.testing.assert_array_equal(actual[name], wanted, name, strict=True)


def test_a_masked_distance_and_a_constant_column_train(compare):
    m = module_of(points=normal(4, 3) * np.float32([1, 0, 1]))

    @signature()
    def step():
        with tf.GradientTape() as tape:
            gaps = m.points[:, None] - m.points[None]
            squares = tf.reduce_sum(gaps**2, -1)
            apart = tf.sqrt(squares) + tf.math.rsqrt(squares) + tf.math.reciprocal(squares)
            loss = tf.reduce_sum(tf.where(tf.eye(4) == 0, apart, 0))
            loss += tf.math.reduce_std(m.points, 0)[0]
        m.points.assign_sub(0.01 * tape.gradient(loss, m.points))
        return {"loss": loss}

    compare(m, step).check("step")
    assert np.isfinite(m.points.numpy()).all()


def saturated(x, dtype):
    limits = np.iinfo(dtype)
    values = np.nan_to_num(np.real(x).astype(float)).tolist()
    return np.array([min(max(int(value), limits.min), limits.max) for value in values], dtype)


@pytest.mark.parametrize("runner", RUNNERS)
@np.errstate(over="ignore")
def test_casts_to_integers_saturate(runner, tmp_path):
    ends = np.array([2.0**bits for bits in (7, 8, 15, 16, 31, 32)])[:, None] + [-1, -0.5, 0, 1]
    values = np.concatenate([edge_values("float64"), ends.ravel(), -ends.ravel()])
    inputs = {dtype: values.astype(dtype) for dtype in (*FLOATS, "complex64")}
    given = inputs | {f"constant_{dtype}": x for dtype, x in inputs.items()}

    def casts(**tensors):
        sources = given | tensors
        return {f"{a}_to_{b}": ops.Cast(x=sources[a], DstT=b) for a in given for b in INTEGERS}

    actual, _ = run(tmp_path, runner, casts, **inputs)
    assert_equal(actual, {f"{a}_to_{b}": saturated(given[a], b) for a in given for b in INTEGERS})


@pytest.mark.parametrize("runner", RUNNERS)
@pytest.mark.parametrize("length", [64, 300])
def test_scans_overflow_and_cancel_only_where_tensorflows_do(runner, length, tmp_path):
    def repeated(*values):
        return np.resize(np.float32(values), length)

    products = [[0] + [100] * (length - 1), repeated(1e-30, 1e30, 1e30, 1e-30)]
    products += [[np.inf] + [1e-3] * (length - 1), repeated(1e30, 1e-30, -1e-30, 1e30)]
    sums = [repeated(-3e38, 3e38, 3e38, -3e38), repeated(1e8, -1e8, 1, 1), normal(length)]
    inputs = {"products": np.float32(products), "sums": np.float32(sums)}
    inputs["shares"] = np.float32([abs(np.tanh(normal(length))), np.full(length, 1.5)])

    def scans(products, sums, shares):
        return {
            "product": tf.math.cumprod(products, 1),
            "exclusive": tf.math.cumprod(tf.transpose(products), 0, exclusive=True),
            "reverse": tf.math.cumprod(products[:, ::-1], 1, reverse=True),
            "complex": tf.math.cumprod(tf.complex(products[0], products[0])),
            "sum": tf.cumsum(sums, 1),
            "half": tf.cumsum(tf.cast(tf.sign(sums) * 6e4, tf.float16), 1),
            "monotonic_sum": tf.cumsum(shares, 1),
            "monotonic_product": tf.math.cumprod(shares, 1),
            "logsumexp": tf.math.cumulative_logsumexp(sums, 1, exclusive=True),
        }

    assert_same(*run(tmp_path, runner, scans, **inputs))


@pytest.mark.parametrize("runner", RUNNERS)
@pytest.mark.parametrize(("bits", "narrow"), [(8, False), (8, True), (4, False)])
def test_fake_quantization_breaks_ties_as_tensorflow_does(runner, bits, narrow, tmp_path):
    ends = np.float32([1, 2, 3, 6, 0.7, 4.3])
    # Every number is about halfway between two levels, and so is zero.
    x = np.float32(np.arange(-299, 300, 2)[:, None] * ends / (2**bits - 1 - narrow))
    settings = {"num_bits": bits, "narrow_range": narrow}

    def rounded(x, ends):
        both = {"inputs": x, "min": -ends, "max": ends, **settings}
        ones = tf.ones_like(x)
        y = {"channels": ops.FakeQuantWithMinMaxVarsPerChannel(**both)}
        y["channels_gradient"] = ops.FakeQuantWithMinMaxVarsPerChannelGradient(
            gradients=ones, **both
        )
        for i, end in enumerate([1, 2, 3, 6, 0.7, 4.3]):
            fixed = {"inputs": x[:, i], "min": -end, "max": end, **settings}
            given = fixed | {"min": -ends[i], "max": ends[i]}
            y[f"args{i}"] = ops.FakeQuantWithMinMaxArgs(**fixed)
            y[f"constants{i}"] = ops.FakeQuantWithMinMaxVars(**fixed)
            y[f"vars{i}"] = ops.FakeQuantWithMinMaxVars(**given)
            y[f"args_gradient{i}"] = ops.FakeQuantWithMinMaxArgsGradient(
                gradients=ones[:, i], **fixed
            )
            y[f"gradient{i}"] = ops.FakeQuantWithMinMaxVarsGradient(gradients=ones[:, i], **given)
            y[f"round_trip{i}"] = tf.quantization.quantize_and_dequantize_v2(
                x[:, i], -end, end, range_given=True, round_mode="HALF_UP", **settings
            )
        return {f"{key}_{i}": z for key in y for i, z in enumerate(tf.nest.flatten(y[key]))}

    assert_same(*run(tmp_path, runner, rounded, x=x, ends=ends))


@pytest.mark.parametrize("runner", RUNNERS)
def test_a_multiple_of_a_constant_divides_evenly(runner, tmp_path):
    def quotients(x):
        return {
            f"{op.__name__}{divisor}": op(x=x, y=float(divisor))
            for op in (ops.FloorDiv, ops.TruncateDiv)
            for divisor in (41, 47, 55)
        }

    assert_equal(*run(tmp_path, runner, quotients, x=np.arange(-999, 999, dtype=np.float32)))


@pytest.mark.parametrize("runner", RUNNERS)
def test_large_reductions_keep_nan(runner, tmp_path):
    def results(x):
        return {
            "largest": tf.reduce_max(x),
            "of_columns": tf.reduce_min(x, 0),
            "half": tf.reduce_max(tf.cast(x, tf.float16), 1),
            "shifted": x - tf.reduce_max(x, 1, keepdims=True),
            "softmax": tf.nn.softmax(x[::-1]),
            "hinge": tf.reduce_sum(tf.nn.relu(1 - x), 1),
            "capped": tf.reduce_mean(tf.reshape(tf.minimum(1.0, x), [-1]) ** 2),
        }

    x = normal(128, 520)
    x[3, 5] = x[77, 519] = np.nan
    assert_same(*run(tmp_path, runner, results, x=x))


@pytest.mark.parametrize("runner", RUNNERS)
def test_a_mask_hides_no_nan(runner, tmp_path):
    def results(x, labels):
        mask = tf.cast(labels > 0, tf.float32)
        return {
            "masked": x * mask,
            "rows": mask[:, None] * x,
            "one_hot": tf.one_hot(labels, 4) * x,
            "chosen": tf.where(labels > 0, 1.0, 0.0) * x,
            "sum": tf.reduce_sum(x * mask, 1),
        }

    x = normal(4, 4)
    x[0, 2], x[1, 0], x[2, 3] = np.nan, np.inf, np.nan
    assert_same(*run(tmp_path, runner, results, x=x, labels=np.int32([0, 3, 0, 1])))


def test_the_ends_of_a_real_spectrum_are_real(tmp_path):
    def results(x, z):
        return {"phase": tf.math.angle(tf.signal.rfft(x))[:, ::7], "signal": tf.signal.irfft(z)}

    z = normal(2, 9).astype(np.complex64)
    z.imag[0, 0], z.imag[1, 8] = np.nan, np.inf
    assert_same(*run(tmp_path, "engine", results, x=normal(16, 14), z=z))


def test_division_by_a_constant_whose_inverse_underflows(tmp_path):
    def results(x):
        return {"scalar": x / 3e38, "vector": x / [2, -1e38, 3e38]}

    assert_same(*run(tmp_path, "xla", results, x=np.float32([3e38, 1e38, -2e37])))


def test_long_scans_round_as_tensorflows_do(tmp_path):
    def results(x):
        return {"sum": tf.cumsum(x / 8), "product": tf.math.cumprod(x)}

    assert_equal(*run(tmp_path, "engine", results, x=np.full(300_000, 0.9999, np.float32)))


def unitary(order, dtype, seed):
    z = normal(order, order, seed=seed, dtype=np.float64)
    if np.dtype(dtype).kind == "c":
        z = z + 1j * normal(order, order, seed=seed + 9)
    return np.linalg.qr(z)[0]


def adjoint(x):
    return np.swapaxes(x, -1, -2).conj()


def hard_matrices(order, dtype):
    """Hermitian ones, each of a norm near 1."""
    u = unitary(order, dtype, 0)
    digits = np.finfo(dtype).precision
    spectra = [np.logspace(0, -digits + 3, order), np.ones(order), np.arange(order) % 3 - 1.0]
    spectra += [np.eye(order)[0], np.zeros(order), np.linspace(-1, 1, order)]
    plain = [np.ones((order, order)) / order, np.eye(order)[::-1], np.eye(order, k=1) / 2]
    matrices = np.array([u * spectrum @ adjoint(u) for spectrum in spectra] + plain)
    return (matrices + adjoint(matrices)) / 2


def assert_near(actual, expected, dtype):
    np.testing.assert_allclose(actual, expected, 0, 200 * np.finfo(dtype).eps)


def assert_orthonormal(x):
    assert_near(adjoint(x) @ x - np.eye(x.shape[-1]), 0, x.dtype)


@pytest.mark.parametrize(
    ("runner", "dtype"),
    [("engine", "float32"), ("engine", "float64"), ("engine", "complex64"), ("xla", "float32")],
)
def test_factorizations_hold_at_any_scale(runner, dtype, tmp_path):
    limits = np.finfo(dtype)
    scales = np.array([float(limits.tiny) ** 0.75, 1, float(limits.max) / 8])[:, None, None, None]
    square = hard_matrices(13, dtype)
    tall = square @ unitary(13, dtype, 1)[:, :9]

    def factor(square, tall):
        results = [*tf.linalg.eigh(square), *tf.linalg.svd(tall), *tf.linalg.qr(tall)]
        results += tf.linalg.svd(tf.linalg.adjoint(tall), full_matrices=True)
        return {f"y{i}": result for i, result in enumerate(results)}

    inputs = {"square": (scales * square).astype(dtype), "tall": (scales * tall).astype(dtype)}
    actual, _ = run(tmp_path, runner, factor, **inputs)
    e, vectors, s, u, v, q, r, wide_s, wide_u, wide_v = (actual[f"y{i}"] for i in range(10))
    e, s, wide_s = (values[..., None, :] / scales for values in (e, s, wide_s))
    for basis in (vectors, u, v, q, wide_u, wide_v):
        assert_orthonormal(basis)
    assert_near(e[..., 0, :] - np.linalg.eigvalsh(square), 0, dtype)
    assert_near(s[..., 0, :] - np.linalg.svd(tall, compute_uv=False), 0, dtype)
    assert_near(vectors * e @ adjoint(vectors) - square, 0, dtype)
    assert_near(u * s @ adjoint(v) - tall, 0, dtype)
    assert_near(wide_u * wide_s @ adjoint(wide_v[..., :9]) - adjoint(tall), 0, dtype)
    assert_near(q @ (r / scales) - tall, 0, dtype)
    assert not np.tril(r, -1).any()


def test_graded_spectra_converge(tmp_path):
    spectrum = np.logspace(0, -10, 128)
    u, v = (unitary(128, "float64", seed) for seed in (0, 1))

    def spectra(x, y):
        return {"s": tf.linalg.svd(x, compute_uv=False), "e": tf.linalg.eigvalsh(y)[::-1]}

    actual, _ = run(tmp_path, "engine", spectra, x=u * spectrum @ v, y=u * spectrum @ u.T)
    for values in actual.values():
        np.testing.assert_allclose(values, spectrum, 1e-5)


def test_singular_values_far_below_the_largest(tmp_path):
    values = np.float32([1e20, 1, 1e-15])
    x = np.diag(values)[::-1]
    actual, _ = run(tmp_path, "engine", lambda x: {"s": tf.linalg.svd(x, compute_uv=False)}, x=x)
    np.testing.assert_allclose(actual["s"], values, 1e-6)


def test_matrices_with_extreme_elements(tmp_path):
    def diagonals(*rows):
        return np.float32([np.diag(row) for row in rows])

    def results(x, odd, upper):
        sign, logarithm = tf.linalg.slogdet(x)
        singular_values, u, v = tf.linalg.svd(odd)
        return {
            "determinant": tf.linalg.det(x),
            "sign": sign,
            "logarithm": logarithm,
            "cholesky": tf.linalg.band_part(tf.linalg.cholesky(odd), -1, 0),
            "singular_values": singular_values,
            "vectors": abs(u) + abs(v),
            "eigenvalues": tf.linalg.eigvalsh(upper),
        }

    x = diagonals([1e30, 1e30, 1e-30, -1e-30], [1e-30, 1e-30, 1e30, 1e30], [1e30, 1e30, 1, 0])
    x = np.concatenate([x, diagonals([1, 2, 3, np.nan], [1, 2, 3, np.inf])])
    odd = diagonals([1, np.nan], [1, np.inf], [1, 0], [1, -1e-3], [4, 1])
    upper = np.float32([[2, np.nan], [1, 2]])
    assert_same(*run(tmp_path, "engine", results, x=x, odd=odd, upper=upper))


@pytest.mark.parametrize("runner", RUNNERS)
def test_tridiagonal_matrices(runner, tmp_path):
    bands = normal(4, 3, 9, dtype=np.float64)
    bands[1, 1, 0] = 0  # It needs a pivot.
    bands[2, :, 4] = 0  # It is singular.
    bands[:, 0, -1] = bands[:, 2, 0] = np.nan  # They are not read.

    def results(bands, sides):
        return {
            "pivoted": ops.TridiagonalSolve(diagonals=bands, rhs=sides),
            "plain": ops.TridiagonalSolve(diagonals=bands, rhs=sides, partial_pivoting=False),
            "one": ops.TridiagonalSolve(diagonals=bands[..., :1], rhs=sides[:, :1]),
            "product": tf.linalg.tridiagonal_matmul(bands, sides),
        }

    assert_same(*run(tmp_path, runner, results, bands=bands, sides=normal(4, 9, 2, dtype=float)))


def test_long_systems_and_tall_matrices_need_no_square_of_their_length(tmp_path):
    def results(bands, tall):
        q, r = tf.linalg.qr(tall)
        s, u, v = tf.linalg.svd(tall)
        solved = tf.linalg.tridiagonal_solve(bands, tall)
        return {"solved": solved, "qr": q @ r, "svd": u * s @ tf.transpose(v)}

    bands = normal(3, 300_000, dtype=float) + np.array([[0], [9], [0]])
    assert_same(
        *run(tmp_path, "engine", results, bands=bands, tall=normal(300_000, 2, dtype=float))
    )


def test_zeta_far_below_zero(tmp_path):
    def results(q):
        return {f"y{s}": tf.math.zeta(np.float64(s), q) for s in (2, 3, 8)}

    assert_same(
        *run(tmp_path, "engine", results, q=-np.array([13.3, 15.7, 16.1, 99.9, 1e6 + 0.25]))
    )


def test_incomplete_gamma_at_the_mean_of_a_large_shape(tmp_path):
    a = np.array([1e6, 1e9, 1e12])
    actual, _ = run(tmp_path, "engine", lambda a: {"y": tf.math.igamma(a, a)}, a=a)
    # By Ramanujan's expansion, since TensorFlow's series stops short.
    np.testing.assert_allclose(actual["y"], 0.5 + 1 / (3 * np.sqrt(2 * np.pi * a)), 1e-8)
