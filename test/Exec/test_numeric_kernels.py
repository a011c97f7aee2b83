"""The kernels for factorizations, transforms, sorts and scans, at the sizes where their ways part.

Every size of a matrix or a row is open, so that one compile serves them all.
"""

import os
import subprocess
import sys

import numpy as np
import pytest
import statelift
import tensorflow as tf

INEXACT = ("float32", "float64", "complex64", "complex128")
ORDERS = (1, 2, 5, 16, 17, 33, 70, 131)


def compiled(folder, function, *specs):
    """Gives a function that also checks that one thread and three give the same bits."""
    names = [f"x{i}" for i in range(len(specs))]

    @tf.function(autograph=False)
    def flat(**inputs):
        results = tf.nest.flatten(function(*(inputs[name] for name in names)))
        return {f"y{i:03}": result for i, result in enumerate(results)}

    named = {name: tf.TensorSpec(*spec, name) for name, spec in zip(names, specs, strict=True)}
    tf.saved_model.save(tf.Module(), str(folder), {"f": flat.get_concrete_function(**named)})
    models = [statelift.load(folder, threads=threads) for threads in (1, 3)]

    def call(*arrays):
        alone, shared = (m.signatures["f"](**dict(zip(names, arrays, strict=True))) for m in models)
        np.testing.assert_equal(dict(alone), dict(shared))
        return [alone[key] for key in sorted(alone)]

    return call


def random(dtype, *shape):
    parts = np.random.default_rng(sum(shape)).standard_normal((2, *shape))
    return (parts[0] + 1j * parts[1] if "complex" in dtype else parts[0]).astype(dtype)


def assert_near(actual, expected, places=200):
    assert actual.shape == np.shape(expected)
    tolerance = places * np.finfo(actual.dtype).eps * np.abs(expected).max(initial=0)
    np.testing.assert_allclose(actual, expected, 0, tolerance, equal_nan=False)


def adjoint(x):
    return x.conj().swapaxes(-1, -2)


def assert_orthonormal(x):
    assert_near(adjoint(x) @ x, [np.eye(x.shape[-1])] * len(x))


@pytest.mark.parametrize("dtype", INEXACT)
def test_solvers(dtype, tmp_path):
    def solve(a, b):
        triangles = [
            tf.linalg.triangular_solve(a[:1], b, lower, flip)
            for lower in (True, False)
            for flip in (False, True)
        ]
        return (
            tf.linalg.lu(a[:, ::-1]),
            tf.linalg.solve(a, b),
            tf.linalg.slogdet(a[:, ::-1]),
            triangles,
        )

    call = compiled(tmp_path, solve, *[([None] * 3, dtype)] * 2)
    for order in ORDERS:
        for count, columns in [(1, 1), (3, 37)]:
            a = random(dtype, count, order, order) + np.eye(order, dtype=dtype) * (order + 3)
            b = random(dtype, count, order, columns)
            lu, rows, x, sign, logarithm, *triangles = call(a, b)
            permuted = np.take_along_axis(a[:, ::-1], rows[..., None], 1)
            assert_near(permuted, (np.tril(lu, -1) + np.eye(order)) @ np.triu(lu))
            assert_near(a @ x, b)
            assert_near(sign, np.linalg.slogdet(a[:, ::-1]).sign)
            assert_near(logarithm, np.linalg.slogdet(a).logabsdet)
            sides = [np.tril(a[0]), adjoint(np.tril(a[0])), np.triu(a[0]), adjoint(np.triu(a[0]))]
            for side, solved in zip(sides, triangles, strict=True):
                assert_near(side @ solved, b)


@pytest.mark.parametrize("dtype", INEXACT)
def test_hermitian_matrices_are_read_from_their_lower_triangles(dtype, tmp_path):
    def factor(a):
        return tf.linalg.cholesky(a), tf.linalg.eigh(a), tf.linalg.eigvalsh(a)

    call = compiled(tmp_path, factor, ([None] * 3, dtype))
    for order in ORDERS:
        x = random(dtype, 3, order, order)
        a = x @ adjoint(x) + np.eye(order, dtype=dtype)
        a[2, -1, -1] = -1
        lower, values, vectors, alone = call(np.where(np.tri(order), a, np.nan))
        assert_near(lower[:2] @ adjoint(lower[:2]), a[:2])
        np.testing.assert_array_equal(np.isnan(lower[2]), np.tri(order))
        assert not np.triu(lower, 1).any()
        assert_orthonormal(vectors)
        assert_near(vectors * values[:, None] @ adjoint(vectors), a)
        assert_near(alone, np.linalg.eigvalsh(a))


@pytest.mark.parametrize("dtype", INEXACT)
def test_rectangles_of_full_and_of_low_rank(dtype, tmp_path):
    def factor(a):
        both = [(tf.linalg.qr(a, full), tf.linalg.svd(a, full)) for full in (False, True)]
        return tf.linalg.svd(a, compute_uv=False), both

    call = compiled(tmp_path, factor, ([None] * 3, dtype))
    for shape in [(1, 1), (1, 7), (7, 1), (5, 5), (40, 33), (33, 70), (70, 70), (200, 97), (0, 3)]:
        least = min(shape)
        a = random(dtype, 4, *shape)
        a[1] = a[1, :, :2] @ a[1, : min(2, shape[1])] if least > 1 else 0
        a[2] = np.eye(*shape, 1)
        a[3, :, ::2] = 0
        for batch in (a, a[:1]):
            values, *results = call(batch)
            assert_near(values, np.linalg.svd(batch, compute_uv=False))
            for q, r, s, u, v in (results[:5], results[5:]):
                for basis in (q, u, v):
                    assert_orthonormal(basis)
                assert not np.tril(r, -1).any()
                assert_near(q @ r, batch)
                assert_near(u[..., :least] * s[:, None] @ adjoint(v[..., :least]), batch)


def test_an_exactly_singular_matrix_has_no_inverse(tmp_path):
    call = compiled(tmp_path, tf.linalg.inv, ([None] * 2, "float32"))
    wide = random("float32", 50, 50)
    wide[:, 30] = 0
    for a in ([[49, 3], [49, 3]], wide):
        with pytest.raises(statelift.Error, match="not invertible"):
            call(np.float32(a))


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_fourier_transforms_of_any_length(dtype, tmp_path):
    # Each radix, a large prime in a short and in a long line, and long lines with small factors.
    lengths = [1, 2, 3, 8, 30, 77, 127, 131, 1000, 1031, 4096, 17 * 127, 2 * 10007]

    def transform(z):
        lines = [(z[:, :n], tf.math.real(z[:, :n]), z[:, : n // 2 + 1], n) for n in lengths]
        signal = tf.signal
        return [
            (signal.fft(whole), signal.ifft(whole), signal.rfft(x), signal.irfft(half, [n]))
            for whole, x, half, n in lines
        ]

    call = compiled(tmp_path, transform, ([None, max(lengths)], dtype))
    z = random(dtype, 19, max(lengths))
    results = iter(call(z))
    for n in lengths:
        line = z[:, :n].astype(complex)
        fft = np.fft
        for expected in (fft.fft(line), fft.ifft(line), fft.rfft(line.real), fft.irfft(line, n)):
            assert_near(next(results), expected, 20)


@pytest.mark.parametrize("shape", [(2, 6, 131, 21), (1, 2, 7, 2), (1, 2, 2100, 3), (1, 16, 3, 32)])
def test_fourier_transforms_of_several_axes(shape, tmp_path):
    def transform(z):
        half = tf.signal.rfft3d(tf.math.real(z))
        return tf.signal.fft3d(z), tf.signal.ifft2d(z), half, tf.signal.irfft3d(half, z.shape[1:])

    z = random("complex64", *shape)
    forward, inverse, half, back = compiled(tmp_path, transform, (z.shape, z.dtype))(z)
    assert_near(forward, np.fft.fftn(z, axes=(1, 2, 3)), 20)
    assert_near(inverse, np.fft.ifft2(z), 20)
    assert_near(half, np.fft.rfftn(z.real, axes=(1, 2, 3)), 20)
    assert_near(back, z.real, 20)


@pytest.mark.parametrize("dtype", ["int8", "float16", "float32", "int64"])
def test_top_k_is_stable(dtype, tmp_path):
    def top(x):
        return [tf.math.top_k(x, k).indices for k in (1, 3, tf.shape(x)[1])]

    call = compiled(tmp_path, top, ([None] * 2, dtype))
    for length in (3, 17, 128, 129, 5000):
        x = random("float64", 4, length) * [[1], [30], [0], [1e3]]
        x = np.clip(x, -127, 127) if dtype == "int8" else x
        x = np.concatenate([x, np.sort(x)]).astype(dtype)
        order = np.argsort(-x.astype(float), stable=True)
        for indices, k in zip(call(x), (1, 3, length), strict=True):
            np.testing.assert_array_equal(indices, order[:, :k])


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32", "int64"])
def test_scans_go_in_order(dtype, tmp_path):
    def scan(x):
        return [(tf.cumsum(x, axis), tf.math.cumprod(x, axis)) for axis in range(3)]

    x = (random("float64", 37, 50, 21) * 3).astype(dtype)
    results = iter(compiled(tmp_path, scan, (x.shape, dtype))(x))
    for axis in range(3):
        np.testing.assert_array_equal(next(results), np.cumsum(x, axis, dtype))
        np.testing.assert_array_equal(next(results), np.cumprod(x, axis, dtype))


@pytest.mark.parametrize("variable", ["STATELIFT_NO_AVX512", "STATELIFT_BASELINE_CPU"])
def test_narrower_vectors(variable, tmp_path):
    """A process chooses its vectors once, so another runs some of the tests above."""
    chosen = ["-k", "float32 or complex128", f"--basetemp={tmp_path}", "-p", "no:cacheprovider"]
    command = [sys.executable, "-m", "pytest", "-q", __file__, *chosen]
    subprocess.run(command, env=os.environ | {variable: "1"}, check=True)
