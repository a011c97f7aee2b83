"""Special functions, linear algebra, Fourier transforms, sorting, scans and random numbers."""

from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from ops.family import Array, Family, Function, floats, integers, uniform

math, linalg, signal, random = tf.math, tf.linalg, tf.signal, tf.random

# Each function has the interval of each of its arguments.
UNIT, WIDE, POSITIVE = (-1, 1), (-5, 5), (1, 9)
FUNCTIONS: dict[Function, list[tuple[float, float]]] = {
    **{f: [WIDE] for f in (tf.exp, math.expm1, tf.tanh, tf.sigmoid, math.softplus, tf.nn.gelu)},
    **{f: [WIDE] for f in (tf.sin, tf.cos, tf.tan, tf.atan, tf.sinh, tf.cosh, tf.asinh)},
    **{f: [WIDE] for f in (math.erf, math.erfc, math.bessel_i0e, math.bessel_i1)},
    **{f: [UNIT] for f in (tf.asin, tf.acos, tf.atanh, math.erfinv)},
    **{f: [POSITIVE] for f in (math.log, math.log1p, tf.acosh, math.lgamma, math.digamma)},
    **{f: [POSITIVE, POSITIVE] for f in (math.igamma, math.zeta)},
    math.ndtri: [(0, 1)],
    tf.atan2: [WIDE, WIDE],
    tf.pow: [POSITIVE, WIDE],
    math.betainc: [POSITIVE, POSITIVE, (0, 1)],
}


def within(intervals: list[tuple[float, float]], dtype: str, n: int) -> list[Array]:
    return [uniform(n, low=low, high=high, dtype=dtype) for low, high in intervals]


functions = Family("functions", (1000, 200_000))
for dtype in ("float32", "float64"):
    for function, intervals in FUNCTIONS.items():
        functions.add(f"{function.__name__}_{dtype}", function, partial(within, intervals, dtype))
    functions.add(
        f"polygamma_{dtype}",
        lambda x: math.polygamma(tf.cast(2, x.dtype), x),
        partial(within, [POSITIVE], dtype),
    )
for function in (tf.exp, math.log, tf.sqrt, tf.tanh, tf.sin, math.angle):
    functions.add(
        f"{function.__name__}_complex64", function, lambda n: [floats(n, dtype=np.complex64)]
    )


def definite(dtype: str, batched: bool, n: int) -> list[Array]:
    """Positive definite matrices near the identity. A batch has 2^16 elements."""
    x = floats(*[(1 << 16) // n**2] * batched, n, n, dtype=dtype)
    return [(np.eye(n) + x @ x.conj().mT / (8 * n)).astype(dtype)]


def magnitudes(function: Function) -> Function:
    """Keeps what does not depend on the signs of vectors, or on the basis of a cluster."""
    return lambda x: [tf.norm(y, axis=-1) for y in function(x)]


FACTORIZATIONS: dict[str, Function] = {
    "cholesky": linalg.cholesky,
    "lu": linalg.lu,
    "inverse": linalg.inv,
    "solve": lambda a: linalg.solve(a, a[..., :1]),
    "triangular_solve": lambda a: linalg.triangular_solve(a, a),
    "triangular_solve_vector": lambda a: linalg.triangular_solve(a, a[..., :1], adjoint=True),
    "determinant": linalg.det,
    "slogdet": linalg.slogdet,
    "qr": linalg.qr,
    "eigh": magnitudes(linalg.eigh),
    "eigvalsh": linalg.eigvalsh,
    "svd": magnitudes(linalg.svd),
    "singular_values": partial(linalg.svd, compute_uv=False),
    "expm": linalg.expm,
}

matrices = Family("matrices", (8, 256))
for name, function in FACTORIZATIONS.items():
    for dtype in ("float32", "float64", "complex64"):
        matrices.add(f"{name}_{dtype}", function, partial(definite, dtype, False))
    matrices.add(f"{name}_batch", function, partial(definite, "float32", True), sizes=(4, 32))
add = matrices.add
add("qr_tall", linalg.qr, lambda n: [floats(32 * n, n // 4)])
add("svd_tall", magnitudes(linalg.svd), lambda n: [floats(32 * n, n // 4)])
add("lstsq", linalg.lstsq, lambda n: [floats(4 * n, n), floats(4 * n, 2)])
add("pinv", linalg.pinv, lambda n: [floats(2 * n, n)])
add(
    "tridiagonal_solve",
    linalg.tridiagonal_solve,
    lambda n: [floats(3, n * n) + np.array([[0], [9], [0]], np.float32), floats(n * n, 2)],
)
add("tridiagonal_matmul", linalg.tridiagonal_matmul, lambda n: [floats(3, n), floats(n, n)])


def rows(dtype: Any, length: int, n: int) -> list[Array]:
    return [floats(max(n // length, 1), length, dtype=dtype)]


transforms = Family("transforms", (1024, 1 << 18))
add = transforms.add
for length in (8, 256, 1000, 1009, 4096):
    add(f"fft_{length}", signal.fft, partial(rows, np.complex64, length))
    add(f"rfft_{length}", signal.rfft, partial(rows, np.float32, length))
add("fft_complex128", signal.fft, partial(rows, np.complex128, 1024))
add("rfft_float64", signal.rfft, partial(rows, np.float64, 1024))
add("fft_long", signal.fft, lambda n: [floats(n, dtype=np.complex64)])
add("fft_prime", signal.ifft, lambda n: [floats(n, dtype=np.complex64)], sizes=(997, 100_003))
add("rfft_long", signal.rfft, lambda n: [floats(n)])
add("irfft", signal.irfft, partial(rows, np.complex64, 257))
add("fft2d", signal.fft2d, lambda n: [floats(n, n, dtype=np.complex64)], sizes=(32, 512))
add("rfft2d", signal.rfft2d, lambda n: [floats(3, n, n)], sizes=(32, 300))
add("irfft2d", lambda x: signal.irfft2d(signal.rfft2d(x)), lambda n: [floats(n, n)], sizes=(512,))
add("fft3d", signal.fft3d, lambda n: [floats(n, n, n, dtype=np.complex64)], sizes=(8, 64))
add("stft", lambda x: tf.abs(signal.stft(x, 400, 160)), lambda n: [floats(n)])
add("inverse_stft", lambda x: signal.inverse_stft(x, 400, 160), partial(rows, np.complex64, 257))
add("dct", signal.dct, partial(rows, np.float32, 128))
add("idct", partial(signal.idct, norm="ortho"), partial(rows, np.float32, 128))

orders = Family("orders", (1000, 1_000_000))
add = orders.add
for k in (1, 10, 500):
    add(f"top_{k}", partial(math.top_k, k=k), lambda n: [floats(n)])
add("top_5_of_rows", partial(math.top_k, k=5), partial(rows, np.float32, 1000))
add("top_2_of_short_rows", partial(math.top_k, k=2), partial(rows, np.float32, 16))
add("top_10_rising", partial(math.top_k, k=10), lambda n: [np.arange(n, dtype=np.float32)])
for length in (4, 16, 100, 1000):
    add(f"sort_rows_of_{length}", tf.sort, partial(rows, np.float32, length))
add("sort_float64", tf.sort, lambda n: [floats(n // 4, dtype=np.float64)])
add("argsort", partial(tf.argsort, stable=True), lambda n: [integers(1000, n // 4)])
add("searchsorted", tf.searchsorted, lambda n: [np.sort(floats(n)), floats(n // 10)])
add("cumsum", tf.cumsum, lambda n: [floats(n)])
add("cumsum_int32", tf.cumsum, lambda n: [integers(9, n)])
add("cumsum_rows", partial(tf.cumsum, axis=1), partial(rows, np.float32, 1000))
add("cumsum_short_rows", partial(tf.cumsum, axis=1, reverse=True), partial(rows, np.float32, 8))
add("cumsum_columns", tf.cumsum, partial(rows, np.float32, 500))
add("cumulative_logsumexp", math.cumulative_logsumexp, lambda n: [floats(n // 10)])


def seeded(*others: Any) -> list[Any]:
    return [np.array([1, 2], np.int32), *others]


def sampler(function: Function, **options: Any) -> Function:
    return lambda seed, n: function([n], seed, **options)


samplers = Family("samplers", (1000, 1_000_000))
add = samplers.add
for dtype in ("float32", "float64"):
    add(f"uniform_{dtype}", sampler(random.stateless_uniform, dtype=dtype), seeded)
    add(f"normal_{dtype}", sampler(random.stateless_normal, dtype=dtype), seeded)
    add(f"truncated_{dtype}", sampler(random.stateless_truncated_normal, dtype=dtype), seeded)
for dtype in ("int32", "int64"):
    add(f"uniform_{dtype}", sampler(random.stateless_uniform, maxval=99, dtype=dtype), seeded)


def categorical(samples: int, seed: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
    return random.stateless_categorical(logits, samples, seed)


for samples in (1, 1000):
    # TensorFlow's draws for the rows after the first depend on its threads.
    draw = partial(categorical, samples)
    add(f"categorical_{samples}", draw, lambda n: seeded(floats(4, n // 20)), tolerance=None)
add("shuffle", random.shuffle, lambda n: [floats(n // 4)], tolerance=None)


def of_each(function: Function) -> Function:
    return lambda seed, *parameters: function(tf.shape(parameters[0]), seed, *parameters)


def spread(intervals: list[tuple[float, float]], n: int) -> list[Any]:
    return seeded(*within(intervals, "float32", n))


# These draw until they accept. Rounding decides that for a few in a million.
REJECTING: dict[str, tuple[Function, list[tuple[float, float]]]] = {
    "gamma": (random.stateless_gamma, [(0.1, 5)]),
    "poisson_small": (random.stateless_poisson, [(0, 9)]),
    "poisson_large": (random.stateless_poisson, [(10, 500)]),
    "binomial_small": (random.stateless_binomial, [(1, 19), (0, 1)]),
    "binomial_large": (random.stateless_binomial, [(100, 900), (0.2, 0.8)]),
    "bounded": (random.stateless_parameterized_truncated_normal, [WIDE, POSITIVE]),
}
for name, (function, intervals) in REJECTING.items():
    arguments = partial(spread, intervals)
    add(name, of_each(function), arguments, sizes=(1000, 200_000), tolerance=None)
add(
    "bounded_alike",
    sampler(random.stateless_parameterized_truncated_normal),
    seeded,
    tolerance=None,
)

raw = tf.raw_ops
add = orders.add
add("nth_element", lambda x: raw.NthElement(input=x, n=tf.size(x) // 2), lambda n: [floats(n)])
add("nth_of_rows", lambda x: raw.NthElement(input=x, n=40), partial(rows, np.float32, 100))
add("histogram", lambda x: tf.histogram_fixed_width(x, [-2.0, 2.0]), lambda n: [floats(n)])
add("unravel_index", lambda i: tf.unravel_index(i, [7, 11, 13]), lambda n: [integers(1001, n)])
add("lin_space", lambda x, n: raw.LinSpace(start=x[0], stop=x[1], num=n), lambda n: [floats(2), n])

equations = Family("equations", (8, 200))
add = equations.add
for fast in (True, False):
    fit = partial(linalg.lstsq, fast=fast)
    add(
        f"lstsq_{'fast' if fast else 'careful'}",
        fit,
        lambda n: [floats(3 * n, n), floats(3 * n, 4)],
    )
add("sqrtm", linalg.sqrtm, partial(definite, "float32", False))
add("sqrtm_batch", linalg.sqrtm, partial(definite, "float32", True), sizes=(4, 32))
add(
    "banded_solve",
    linalg.banded_triangular_solve,
    lambda n: [uniform(3, 20 * n) + 3 * np.eye(3, 1, dtype="f"), floats(20 * n, 4)],
)
