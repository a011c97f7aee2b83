"""Functions in JAX, with their inputs. Each gives several results, to keep the compiles few."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from harness import normal
from jax import lax
from jax.scipy import linalg, special

CASES = {}
OPEN_CASES = {}
EDGES = np.float32([0, -0.0, 0.5, -0.5, 1.5, 2.5, -27, 1e30, np.inf, -np.inf, np.nan, 0.49999997])
WHOLE = np.int32([0, 1, -1, 2, -7, 31, 32, 100, -(2**31), 2**31 - 1])


def case(*inputs):
    def add(function):
        CASES[function.__name__] = function, inputs
        return function

    return add


def open_case(shapes, *calls):
    """Each of `calls` has the shapes of the inputs, which are random floats."""

    def add(function):
        inputs = [[normal(*shape, seed=i) for i, shape in enumerate(call)] for call in calls]
        OPEN_CASES[function.__name__] = function, shapes, inputs
        return function

    return add


def bits(x):
    return lax.bitcast_convert_type(x, jnp.int32)


def pairs(*shape, seed=0):
    return (normal(*shape, seed=seed) + 1j * normal(*shape, seed=seed + 1)).astype(np.complex64)


@case(EDGES)
def floats(x):
    y = x[::-1]
    unary = [jnp.abs, jnp.cbrt, jnp.ceil, jnp.exp, jnp.expm1, jnp.floor, jnp.isfinite, jnp.log]
    unary += [jnp.log1p, lax.logistic, lax.round, jnp.rint, lax.rsqrt, jnp.sqrt, jnp.tanh]
    binary = [jnp.arctan2, jnp.divide, jnp.maximum, jnp.minimum, jnp.power, lax.rem, jnp.less]
    return (
        [f(x) for f in unary] + [f(x, y) for f in binary],
        jnp.signbit(lax.sign(x[:10])),
        lax.clamp(-1.0, x, 2.0),
        x.astype(jnp.int32),
        x.astype(bool),
        jnp.nextafter(x[2:], y[:-2]),
        lax.bitcast_convert_type(x, jnp.uint8),
        [bits(lax.reduce_precision(x * 1.2345, *form)) for form in [(5, 10), (8, 7), (2, 1)]],
    )


@case(normal(3, 5) / 3)
def special_functions(x):
    functions = [jnp.sin, jnp.cos, jnp.tan, jnp.arcsin, jnp.arccos, jnp.arctanh, jnp.sinh]
    functions += [jnp.cosh, jnp.arcsinh, special.erf, special.erfc, special.erfinv, special.gammaln]
    return [f(x) for f in functions], jnp.arccosh(x + 3), jax.nn.gelu(x, approximate=False)


@case(WHOLE[:, None], WHOLE)
def integers(a, b):
    a, b = jnp.broadcast_arrays(a, b)
    shifts = [lax.shift_left, lax.shift_right_arithmetic, lax.shift_right_logical]
    binary = [*shifts, lax.div, lax.rem, jnp.floor_divide, lax.bitwise_xor, lax.max]
    unary = [lax.clz, lax.population_count, jnp.invert]
    return [
        [f(a.astype(dtype), b.astype(dtype)) for f in binary] + [f(a.astype(dtype)) for f in unary]
        for dtype in (jnp.int32, jnp.uint8)
    ], lax.sign(a)


@case(pairs(4, 6), pairs(6, 4, seed=2))
def complex_numbers(z, w):
    rows = jnp.array([1, 1, 3])
    return (
        [jnp.exp(z) / w.T, abs(z), z @ w, z.sum(0), z.prod(1), jnp.cumsum(z, 1), jnp.sort(z)],
        [jnp.fft.fft2(z), jnp.fft.ifft(z), jnp.fft.rfft2(z.real), jnp.fft.irfft(z, 9)],
        [z.at[rows].add(w.T[:3]), z.at[rows[1:]].set(2j), jnp.convolve(z[0], w[0])],
    )


@case(normal(4, 8), normal(8, 3, seed=1))
def dtypes(a, b):
    def product(dtype, wanted, scale=1):
        narrow = [(x * scale).astype(dtype) for x in (a, b)]
        return jnp.dot(*narrow, preferred_element_type=wanted)

    mask = np.arange(32).reshape(4, 8) % 3 == 0
    return (
        [product(jnp.bfloat16, jnp.float32), product(jnp.int8, jnp.int32, 40)],
        [product(jnp.float16, jnp.float16), (a > 1) @ (b > 0), jnp.where(mask, a, 0)],
        [jnp.any(a > 1, 0), jnp.all(a > -1, 1), jnp.sort(a.astype(jnp.float16))],
    )


@case(normal(4, 5, 6), np.int32(4))
def movement(x, i):
    return (
        [x[::-1, 1::2, None, :4].T, jnp.tile(x[0], (2, 1)), jnp.roll(x, i, 1), jnp.tril(x)],
        lax.pad(x, 7.0, [(1, -1, 0), (-2, 3, 1), (0, 0, 2)]),
        lax.broadcast_in_dim(x[0], (6, 2, 5), (2, 0)),
        lax.dynamic_slice(x, (i, i - 9, i - 3), (2, 3, 4)),
        lax.dynamic_update_slice(x, x[:2, :2, :2] * 2, (i, i - 3, i)),
        [jnp.concatenate([x, x[:0], x]), x[:0].sum(0), lax.optimization_barrier(x)],
    )


@case(normal(4, 5, 6), np.int32([[0, 3, -1], [7, 2, 2], [1, -9, 4], [3, 0, 1]]))
def gathers(x, i):
    window = lambda x, i: lax.dynamic_slice(x, i[-x.ndim :], (2,) * x.ndim)  # noqa: E731
    numbers = lax.GatherDimensionNumbers((0, 2), (1,), (2, 1))
    return (
        [x[i], x[:, i], x[i[0], :, i[1]], x[1:3, i[0], 2:], x[i[1, 0]], x[i.astype(jnp.uint8)]],
        [jnp.take(x, i, 2), jnp.take_along_axis(x[..., 0], i, 1), x[i[:0]]],
        [jax.vmap(window)(x, i), jax.vmap(window, (None, 0))(x, i)],
        jax.vmap(window, (2, 1), 1)(x[..., :3], i),
        lax.gather(x, i[:, :2], numbers, (3, 1, 2), mode="clip"),
    )


@case(normal(4, 5, 6), np.int32([[0, 3, -1], [7, 2, 2], [1, -9, 4], [3, 0, 1]]))
def scatters(x, i):
    def put(x, i):
        return lax.dynamic_update_slice(x, jnp.arange(6.0).reshape(2, 3), i[:2])

    numbers = lax.ScatterDimensionNumbers((1, 2), (1,), (2, 0))
    return (
        [x.at[i].add(1), x.at[:, i[1]].mul(3), x.at[i[0], :, i[1]].max(0), x.at[i[3]].min(0)],
        [x.at[1:3, i[2]].set(9), x.at[i[1, 0]].set(5), x.at[:, i[0, 1]].add(x[:, 0])],
        [x.at[i[3]].apply(jnp.sin), jax.vmap(put)(x, i), jax.ops.segment_sum(x, i[:, 0], 3)],
        lax.scatter_add(x, i[:, :2], x[:, :2, :3], numbers, mode="drop"),
        jax.grad(lambda x: (jnp.take_along_axis(x[..., 0], i % 5, 1) ** 2).sum())(x),
    )


@case(normal(6, 70), np.isin(np.arange(70), [13, 21, 64]))
def reductions(x, mask):
    spoilt = jnp.where(mask, jnp.nan, x)
    return (
        [x.sum(), x.max(0), x.var(1), jnp.argmax(x, 1), jnp.argmin(jnp.round(x), 1)],
        [jnp.argmax(spoilt, 1), jnp.argmin(spoilt.T, 0), lax.reduce(x, 1.5, lax.max, (0,))],
        [lax.reduce(x, 0.0, jnp.hypot, (0,)), lax.reduce(bits(x), 0, lax.bitwise_xor, (1,))],
        [jnp.cumsum(x, 1), lax.cumprod(x, 0, reverse=True), lax.cummax(x, 1)],
        [lax.cumlogsumexp(x, 0), jnp.cumsum(mask)],
    )


@case(np.round(normal(2, 7, 8, 3) * 2))
def windows(x):
    def pool(x, padding="SAME", **dilations):
        return lax.reduce_window(
            x, -np.inf, lax.max, (1, 3, 2, 1), (1, 2, 1, 1), padding, **dilations
        )

    def total(x):
        return lax.reduce_window(x, 0.0, lax.add, (1, 2, 3, 1), (1, 2, 2, 1), "SAME")

    cropped = [(0, 0), (-1, 2), (3, 0), (0, 0)]
    return (
        [pool(x), total(x), pool(x, cropped, window_dilation=(1, 2, 3, 1))],
        pool(x, cropped, base_dilation=(1, 2, 1, 1)),
        [pool(x, "VALID", window_dilation=(5, gap, 5, 1)) for gap in (3, 4)],
        [jax.grad(lambda x, f=f: (f(x) ** 2).sum())(x) for f in (pool, total)],
    )


@case(normal(2, 4, 7, 6), normal(4, 2, 3, 2, seed=1))
def convolutions(x, w):
    def grouped(x, w):
        return lax.conv_general_dilated(x, w, (2, 1), "SAME", None, (1, 2), feature_group_count=2)

    return (
        grouped(x, w),
        jax.grad(lambda *both: jnp.sin(grouped(*both)).sum(), (0, 1))(x, w),
        lax.conv_general_dilated(x[:, :2], w, (1, 2), [(-1, 2), (3, 0)], (2, 3)),
        lax.conv_transpose(x[0], w[0].T.reshape(2, 6, 1), (2,), "VALID"),
        lax.conv(x[:, None], w[:, None], (1, 1, 2), "SAME"),
        lax.conv(x[0, 0], x[1, 0], (), "VALID"),
    )


@case(np.stack([EDGES, np.round(normal(12))]), np.arange(24, dtype=np.int32).reshape(2, 12) % 3)
def sorts(x, keys):
    return (
        [jnp.argsort(x), jnp.sort(x, 0), jnp.argsort(x, descending=True), jnp.median(x[1])],
        [lax.sort((keys, x, -x), num_keys=2), lax.top_k(x, 9), lax.top_k(-x, 1)],
        [lax.approx_max_k(normal(3, 20) + x[1, 0], 4), jnp.searchsorted(jnp.sort(x[1]), x[0])],
    )


@case(np.uint32(7))
def random_numbers(seed):
    first, second = jax.random.split(jax.random.key(seed))
    state = jnp.arange(4, dtype=jnp.uint32) - seed
    return (
        [jax.random.normal(first, (5,)), jax.random.permutation(second, 9)],
        [jax.random.uniform(jax.random.key(seed, impl="rbg"), (7,))],
        [
            lax.rng_bit_generator(state, shape, dtype, algorithm)
            for algorithm in (lax.RandomAlgorithm.RNG_PHILOX, lax.RandomAlgorithm.RNG_THREE_FRY)
            for shape, dtype in [((3, 5, 5), jnp.uint32), ((3, 4), jnp.uint8), ((), jnp.uint32)]
        ],
    )


@case(normal(5, 3), np.int32(2))
def control_flow(xs, n):
    def step(total, x):
        total = lax.cond(x[0] > 0, jnp.add, jnp.subtract, jnp.tanh(total), x)
        return total, lax.fori_loop(0, n, lambda i, y: y * total + i, x)

    def loss(xs):
        return lax.scan(lambda h, x: (jnp.sin(h) * x,) * 2, xs[0], xs, reverse=True)[1].sum()

    return (
        [lax.scan(step, xs[0], xs), jax.grad(jax.checkpoint(loss))(xs)],
        [lax.switch(i, [jnp.sin, jnp.cos, jnp.exp], xs) for i in (n - 1, n + 5)],
        lax.while_loop(
            lambda s: abs(s[0]) < 50, lambda s: (s[0] * 2j, s[1] + 1), (xs[0, 0] + 0j, 0)
        ),
    )


def factorizations(a):
    square = a[..., :3, :]
    definite = square @ square.mT.conj() + jnp.eye(3)
    values, vectors = jnp.linalg.eigh(definite)
    u, s, vh = jnp.linalg.svd(a, full_matrices=False)
    solve = functools.partial(lax.linalg.triangular_solve, definite, square)
    return (
        [jnp.linalg.cholesky(definite), jnp.linalg.cholesky(-definite), jnp.linalg.qr(a)],
        [jnp.linalg.solve(definite, square), jnp.linalg.det(square), jnp.linalg.det(square * 0)],
        [values, abs(vectors), s, u * s[..., None, :] @ vh, jnp.linalg.svdvals(a)],
        [solve(transpose_a=True, unit_diagonal=True), solve(conjugate_a=True, lower=True)],
        solve(left_side=True, transpose_a=True, conjugate_a=True),
    )


@case(normal(2, 4, 3))
def real_matrices(a):
    return factorizations(a), linalg.lu_factor(a[0]), linalg.lu_factor(a[1].T)


@case(pairs(4, 3))
def complex_matrices(a):
    return factorizations(a)


@case(normal(3, 2, 5), normal(2, 5, 3, seed=1))
def tridiagonal_systems(bands, b):
    lower, middle, upper = bands
    lower, upper = lower.at[:, 0].set(0), upper.at[:, -1].set(0)
    return [lax.linalg.tridiagonal_solve(lower, middle * k, upper, b) for k in (1, 0)]


def attend(x, w):
    q, k, v = (jnp.reshape(x @ each, (*x.shape[:2], 2, -1)) for each in w[:3])
    x = x + jax.nn.dot_product_attention(q, k, v, is_causal=True).reshape(x.shape)
    return jax.nn.gelu(jax.nn.standardize(x) @ w[3])


@open_case(
    ["b, t, 8", None], [(2, 16, 8), (4, 8, 8)], [(3, 5, 8), (4, 8, 8)], [(1, 1, 8), (4, 8, 8)]
)
def transformer(x, w):
    return attend(x, w / 3)


@open_case(
    ["b, h + 3, w + 3, 2", None], [(2, 8, 8, 2), (3, 3, 2, 4)], [(3, 7, 10, 2), (3, 3, 2, 4)]
)
def convolutional(x, w):
    x = lax.conv_general_dilated(x, w, (2, 2), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC"))
    x = lax.reduce_window(jax.nn.relu(x), -np.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "SAME")
    return x, jax.nn.log_softmax(x.mean((1, 2)))


@open_case(["t, b, 3", None], [(4, 2, 3), (3, 3)], [(6, 5, 3), (3, 3)])
def recurrent_training(xs, w):
    def loss(w):
        return lax.scan(lambda h, x: (jnp.tanh(h @ w + x),) * 2, xs[0] * 0, xs)[1].var()

    value, slope = jax.value_and_grad(loss)(w)
    return value, w - 0.1 * slope


@open_case(["2 * n + 2, 4"], [(6, 4)], [(10, 4)])
def open_sizes(x):
    n = x.shape[0]
    i = jnp.argmax(x[:, 0]).astype(jnp.int32)
    return (
        [x[1::3], x[::-1], jnp.pad(x, ((n, 1), (0, 0))), x.reshape(2, -1), jnp.arange(n) / n],
        [jnp.cumsum(x, 0), jnp.sort(x, 0), lax.top_k(x.T, n // 2), lax.approx_min_k(x.T, n - 1)],
        [
            lax.dynamic_slice_in_dim(x, i, n // 2),
            x[:, i % 4],
            x.at[i].set(0),
            x[jnp.argsort(x[:, 1])],
        ],
        lax.rng_bit_generator(jnp.arange(4, dtype=jnp.uint32), x.shape),
        jax.random.bernoulli(jax.random.key(0), 0.5, x.shape),
    )
