"""When a signature compiles, as the lines of STATELIFT_LOG_COMPILES show it."""

import numpy as np
import pytest
import statelift
import tensorflow as tf
from harness import assert_identical, assert_same, normal, resident_bytes
from tf_models import COUNT, ROW, module_of, save, signature

m = module_of(w=normal(24, 40), total=np.zeros(40, np.float32))


@signature(tf.TensorSpec([None, None, 24]))
def attend(x):
    h = tf.tanh(x @ m.w)
    scores = tf.nn.softmax(tf.matmul(h, h, transpose_b=True))
    return {"y": tf.reduce_mean(scores @ h, 1)}


@signature(tf.TensorSpec([None, 24]))
def accumulate(x):
    return {"y": m.total.assign_add(tf.reduce_sum(x @ m.w, 0))}


@signature(ROW)
def positives(x):
    kept = tf.boolean_mask(x, x > 0)
    return {"y": tf.nn.softmax(tf.concat([kept, -kept], 0))}


@signature(ROW, COUNT)
def repeat(x, times):
    return {"y": tf.tile(x, [times])}


@signature(tf.TensorSpec([None, None, 1]))
def rescale(x):
    """Its sizes pass through floats, as those of a detector's pyramid do."""
    sizes = tf.cast(tf.shape(x)[:2], tf.float32)
    smaller = tf.image.resize(x, tf.cast(tf.math.ceil(sizes * 0.709) + 1, tf.int32))
    root = tf.cast(tf.round(tf.sqrt(tf.cast(tf.size(x), tf.float64)) / 0.3), tf.int32)
    return {
        "smaller": smaller,
        "fitted": tf.image.resize(x, [40, 30], preserve_aspect_ratio=True),
        "root": tf.ones([root]),
    }


@signature(ROW)
def positions(x):
    """The ranges of relative positions and of anchors are of floats."""
    length = tf.cast(tf.size(x), tf.float32)
    return {"relative": tf.range(length, -length, -1.0), "anchors": tf.range(0.5, length, 0.7)}


@signature(tf.TensorSpec([None, 6]))
def overlap(x):
    """A loop finds the common divisor of the frames' length and step, which are not open."""
    width = tf.shape(x)[1]
    return {"y": tf.signal.frame(tf.reshape(x, [-1]), 2 * width, width)}


@signature(ROW)
def spectrum(x):
    return {"y": tf.abs(tf.signal.fft(tf.cast(x, tf.complex64)))}


@signature(tf.TensorSpec([None, None, None]))
def small_blocks(x):
    return {"product": x @ x, "sums": tf.reduce_sum(x, -1)}


@signature(tf.TensorSpec([None, 2]))
def column_means(x):
    return {"y": tf.reduce_mean(x, 0)}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    others = accumulate, spectrum, small_blocks, column_means
    return save(tmp_path_factory.mktemp("compiles"), m, *INPUTS, *others)


@pytest.fixture
def model(folder, monkeypatch):
    monkeypatch.setenv("STATELIFT_LOG_COMPILES", "1")
    return statelift.load(folder)


@pytest.fixture
def compiles(capfd):
    """Returns the lines that have been logged since it was last called."""
    return lambda: [line for line in capfd.readouterr().err.splitlines() if "compiled" in line]


INPUTS = {
    attend: lambda n: {"x": normal(2 + n % 3, n, 24)},
    positives: lambda n: {"x": np.append(normal(n), np.float32([1, 2]))},
    rescale: lambda n: {"x": normal(n, 2 + 7 * n % 11 + n // 2, 1)},
    repeat: lambda n: {"x": normal(n), "times": 2 + n % 5},
    positions: lambda n: {"x": normal(n)},
    overlap: lambda n: {"x": normal(n + 2, 6)},
}


@pytest.mark.parametrize("function", INPUTS, ids=lambda function: function.__name__)
def test_nothing_is_compiled_after_the_third_size(model, compiles, function):
    call = model.signatures[function.__name__]
    for size in 9, 20, 13:
        call(**INPUTS[function](size))
    assert compiles()
    for size in *range(2, 12), 63, 64, 65, 300:
        inputs = INPUTS[function](size)
        assert_same(call(**inputs), function(**inputs))
    assert not compiles()


def test_only_very_many_tiny_blocks_pin_their_sizes(model, compiles):
    def log_of_calls(*shapes):
        for count, side in shapes:
            x = normal(count, side, side)
            assert_same(model.signatures["small_blocks"](x=x), small_blocks(x))
        return compiles()

    assert log_of_calls((5, 7), (6, 8))
    assert not log_of_calls((100, 3), (9000, 5), (7, 2))
    assert log_of_calls((9000, 3), (9001, 3))
    assert not log_of_calls((20_000, 3), (50, 4))


def test_a_very_long_sum_is_accurate_and_the_same_in_general_code(folder):
    x = np.full((20_000_000, 2), 0.1, np.float32)
    specialized, general = (statelift.load(folder).signatures["column_means"] for _ in range(2))
    general(x=x[:5])
    np.testing.assert_allclose(specialized(x=x)["y"], x[0], rtol=2e-5)
    assert_identical(general(x=x), specialized(x=x))


def test_a_batch_of_one_is_ready_once_batches_have_varied(model, compiles):
    batches = [normal(size, 24) for size in (8, 5, 1, 33, 1)]
    for x in batches[:2]:
        model.signatures["accumulate"](x=x)
    assert compiles()
    for x in batches[2:]:
        total = model.signatures["accumulate"](x=x)
    assert not compiles()
    assert_same(total, {"y": (np.concatenate(batches) @ m.w.numpy()).sum(0)})


def test_a_frequent_shape_is_specialized_and_keeps_its_bits(model, compiles):
    call, x = model.signatures["attend"], normal(3, 7, 24)
    call(x=normal(2, 5, 24))
    general = call(x=x)
    compiles()
    for _ in range(1100):
        specialized = call(x=x)
    (line,) = compiles()
    assert "for one shape" in line
    assert_identical(specialized, general)


def test_an_op_that_pins_its_size_is_named_and_compiled_for_each(model, compiles):
    for size in range(2, 12):
        assert_same(model.signatures["spectrum"](x=normal(size)), spectrum(normal(size)))
        (line,) = compiles()
        assert f"is pinned to {size} by node 'FFT'" in line


def test_memory_does_not_grow_with_the_number_of_sizes(folder):
    call, x = statelift.load(folder).signatures["accumulate"], normal(3000, 24)
    for size in 3000, 2999, 2998:
        call(x=x[:size])
    before = resident_bytes()
    for size in range(2, 3000):
        call(x=x[:size])
    assert resident_bytes() - before < 2**21
