"""Which open sizes a library takes, and that its header says so."""

import itertools
import math
import re
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf
from c_library import CallFailed, library_of
from harness import assert_same, normal
from tf_models import ROW, module_of, save, signature

FUNCTIONS = {
    "floordiv": lambda a, b: a // b,
    "float32": lambda x: float(np.float32(x)),
    "float64": float,
    "floor": math.floor,
}


def compiled(folder, module, function):
    return library_of(save(folder / "model", module, function), folder / "out", cpu="x86-64")


def is_promised(library, inputs):
    """Evaluates the conditions in the header of a library that has one signature."""
    header = (library.folder / "model.h").read_text()
    lists = re.search(r"must meet:\n(.*?) \*/", header, re.DOTALL)[1].split(" * Or:\n")
    names = {name: SimpleNamespace(shape=value.shape) for name, value in inputs.items()}
    return any(
        all(eval(line.removeprefix(" *   "), FUNCTIONS | names) for line in each.splitlines())
        for each in lists
    )


def assert_takes_what_tensorflow_takes(library, function, calls):
    handle, name = library.create(), function.__name__
    for inputs in calls:
        try:
            expected = function(**inputs)
        except tf.errors.InvalidArgumentError:
            assert not is_promised(library, inputs)
            with pytest.raises(CallFailed, match="cannot take the sizes"):
                handle.call(name, **inputs)
        else:
            assert is_promised(library, inputs)
            assert_same(handle.call(name, **inputs), expected)


def test_any_open_sizes_may_be_0(tmp_path):
    m = module_of(w=normal(4, 3), seen=np.int32(0))

    @signature(tf.TensorSpec([None, None, 4]), ROW)
    def step(x, extra):
        y = x @ m.w
        joined = tf.concat([tf.reduce_sum(y, [0, 2]), extra], 0)
        return {"y": y, "joined": joined, "seen": m.seen.assign_add(tf.size(x) + 1)}

    sizes = itertools.product([0, 1, 5], repeat=3)
    calls = [{"x": normal(a, b, 4), "extra": normal(c)} for a, b, c in sizes]
    assert_takes_what_tensorflow_takes(compiled(tmp_path, m, step), step, calls)


def test_a_size_of_1_is_broadcast(tmp_path):
    @signature(*[tf.TensorSpec([None, None])] * 2)
    def add(x, y):
        return {"sum": x + y}

    sizes = itertools.product([1, 2, 3], repeat=4)
    calls = [{"x": normal(a, b), "y": normal(c, d)} for a, b, c, d in sizes]
    assert_takes_what_tensorflow_takes(compiled(tmp_path, tf.Module(), add), add, calls)


def test_each_branch_on_a_size_has_code(tmp_path):
    @signature(ROW)
    def blocks(x):
        size = tf.size(x)
        padded = tf.cond(size % 4 > 0, lambda: tf.pad(x, [[0, 4 - size % 4]]), lambda: x)
        return {"y": tf.cond(size > 100, lambda: padded[::2], lambda: padded)}

    calls = [{"x": normal(size)} for size in (0, 1, 4, 7, 99, 100, 101, 104, 3001)]
    assert_takes_what_tensorflow_takes(compiled(tmp_path, tf.Module(), blocks), blocks, calls)


def test_sizes_that_can_only_change_together_have_code(tmp_path):
    m = module_of(w=normal(8, 8))

    @signature(tf.TensorSpec([None, None, 8]), tf.TensorSpec([None, None]))
    def attend(x, mask):
        scores = tf.matmul(x @ m.w, x, transpose_b=True)
        shape = [tf.shape(x)[0], 1, tf.shape(x)[1]]
        return {"y": tf.nn.softmax(scores + tf.reshape(mask, shape)) @ x}

    sizes = itertools.product([0, 1, 3], [1, 2, 9])
    calls = [{"x": normal(a, b, 8), "mask": normal(a, b)} for a, b in sizes]
    assert_takes_what_tensorflow_takes(compiled(tmp_path, m, attend), attend, calls)


def test_sizes_that_pass_through_floats_stay_open(tmp_path):
    @signature(tf.TensorSpec([None, None, 1]))
    def fit(x):
        scaled = tf.cast(tf.cast(tf.shape(x)[:2], tf.float32) * 1.3, tf.int32)
        return {
            "padded": tf.image.resize_with_pad(x, 8, 8),
            "centre": tf.image.central_crop(x, 0.8),
            "scaled": tf.image.resize(x, scaled),
        }

    # The shorter side of the last is scaled to nothing.
    sizes = (1, 1), (10, 10), (17, 13), (20, 70), (33, 5), (2, 40)
    calls = [{"x": normal(*size, 1)} for size in sizes]
    assert_takes_what_tensorflow_takes(compiled(tmp_path, tf.Module(), fit), fit, calls)


def test_a_constant_is_stored_once_for_all_sizes(tmp_path):
    weights = normal(512, 512)

    @signature(*[tf.TensorSpec([None, 512])] * 2)
    def project(x, y):
        return {"y": (x + y) @ weights}

    library = compiled(tmp_path, tf.Module(), project)
    assert (library.folder / "model.h").read_text().count("Or:") >= 3
    assert (library.folder / "libmodel.a").stat().st_size < 2 * weights.nbytes


def test_usual_sizes_have_code_though_the_made_up_ones_take_another_branch(tmp_path):
    @signature(tf.TensorSpec([None, None, None]))
    def tiles(x):
        spare = -tf.shape(x)[1:] % 64
        paddings = [[0, 0], [0, spare[0]], [0, spare[1]]]
        return {"y": tf.cond(tf.reduce_sum(spare) > 0, lambda: tf.pad(x, paddings), lambda: x)}

    calls = [{"x": normal(*sizes)} for sizes in [(1, 128, 128), (3, 64, 192), (2, 50, 70)]]
    assert_takes_what_tensorflow_takes(compiled(tmp_path, tf.Module(), tiles), tiles, calls)
