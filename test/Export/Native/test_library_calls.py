"""What a library's functions compute, and how they fail."""

import concurrent.futures
import os
import re
import threading
import time

import numpy as np
import pytest
import statelift
import tensorflow as tf
from c_library import STRICT_C, CallFailed, library_of, run
from harness import MODELS, assert_identical, assert_same, normal, resident_bytes
from tf_models import ROW, module_of, save, signature

ONES = np.ones(3, np.float32)


@pytest.fixture(scope="module")
def library(ledger, tmp_path_factory):
    return library_of(ledger, tmp_path_factory.mktemp("library") / "out", constants={"times": 2})


def test_each_handle_has_a_state_that_its_signatures_share(library):
    first, second = library.create(), library.create()
    assert first.call("add", x=ONES) == {"sum": 12}
    first.set("scale", 10)
    assert first.call("add", x=ONES) == {"sum": 42}
    assert first.call("reset") == {"calls": 2}
    assert first.variables["total"].tolist() == [0, 0, 0]
    assert second.call("add", x=ONES) == {"sum": 12}
    assert library.create().variables["total"].tolist() == [1, 2, 3]


def test_a_library_starts_from_the_models_current_state(ledger, tmp_path):
    model = statelift.load(ledger)
    model.signatures["add"](x=ONES)
    handle = library_of(model, tmp_path / "out", signatures="add").create()
    assert_identical(handle.variables, dict(model.variables))


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        ("get", (b"totals", ONES, 12), "no variable 'totals'"),
        ("get", (None, ONES, 12), "no variable ''"),
        ("set", (b"total", ONES, 8), "has 12 bytes, not 8"),
        ("set", (b"total", None, 12), "is NULL"),
        ("add", (ONES, None), "the array 'sum' of 'add' is NULL"),
        ("repeat", (ONES, ONES, -1), r"cannot take the sizes \[-1\]"),
        ("repeat", (ONES, ONES, 2**62), "cannot take the sizes"),
        ("set_threads", (0,), "1 or more"),
    ],
)
def test_a_bad_argument_fails_and_changes_nothing(library, function, arguments, message):
    handle = library.create()
    with pytest.raises(CallFailed, match=message):
        handle.invoke(function, *arguments)
    assert_identical(handle.variables, library.create().variables)


def test_a_null_handle_fails(library):
    assert library.function("reset")(None, None) != 0
    library.function("destroy", None)(None)


def test_an_output_may_be_an_inputs_array(library):
    both = np.float32([1, 2, 3, 0, 0, 0])
    library.create().invoke("repeat", both[:3], both, 3)
    assert both.tolist() == [2, 4, 6, 2, 4, 6]


def test_a_failed_check_keeps_the_state(tmp_path):
    handle = library_of(MODELS / "counter", tmp_path / "out", signatures="fails_at_three").create()
    assert [handle.call("fails_at_three")["calls"] for _ in range(2)] == [1, 2]
    with pytest.raises(CallFailed, match="enough"):
        handle.call("fails_at_three")
    assert handle.variables["calls"] == 2


def test_open_sizes_and_a_sparse_step_follow_tensorflow(tmp_path):
    m = module_of(table=normal(70_000, 4), filter=normal(3, 4, 5))
    m.optimizer = tf.compat.v1.train.AdagradOptimizer(0.1)

    @signature(tf.TensorSpec([None, None], tf.int64), ROW)
    def step(ids, weights):
        with tf.GradientTape() as tape:
            y = tf.nn.conv1d(tf.gather(m.table, ids), m.filter, 2, "VALID")
            loss = tf.reduce_sum(weights * tf.reduce_mean(tf.sin(y), [1, 2]))
        m.optimizer.apply_gradients([(tape.gradient(loss, m.table), m.table)])
        after = tf.reduce_sum(tf.gather(m.table, ids))
        return {"y": y, "after": tf.debugging.check_numerics(after, "diverged")}

    handle = library_of(save(tmp_path / "model", m, step), tmp_path / "out").create()
    for shape in (3, 8), (1, 3), (1, 20), (4, 4), (5, 41), (2, 1), (3, 8):
        ids = np.random.default_rng(0).integers(0, 9, shape)
        inputs = {"ids": ids, "weights": normal(shape[0])}
        assert_same(handle.call("step", **inputs), step(**inputs))
    before = handle.variables
    assert_same({"table": before["table"]}, {"table": m.table})
    for changed, message in [
        ({"weights": normal(2)}, r"weights.shape\[0\] == ids.shape\[0\]"),
        ({"ids": ids + 70_000}, "70007"),
        ({"weights": [1, np.nan, 1]}, "diverged"),
    ]:
        with pytest.raises(CallFailed, match=message):
            handle.call("step", **inputs | changed)
        assert_identical(handle.variables, before)


@pytest.mark.parametrize("shape", [(1, 24, 24, 1), (None, 24, 24, 1)])
def test_a_small_network_adds_under_500_kb_and_takes_one_image(tmp_path, shape):
    m = module_of(first=normal(3, 3, 1, 16), second=normal(3, 3, 16, 16) / 12, head=normal(16, 10))

    @signature(tf.TensorSpec(shape))
    def classify(x):
        x = tf.nn.relu(tf.nn.conv2d(x, m.first, 2, "SAME"))
        x = tf.nn.relu(tf.nn.conv2d(x, m.second, 1, "SAME"))
        return {"y": tf.nn.softmax(tf.reduce_mean(x, [1, 2]) @ m.head)}

    library = library_of(save(tmp_path / "model", m, classify), tmp_path / "out")
    x = normal(1, 24, 24, 1)
    assert_same(library.create().call("classify", x=x), classify(x))
    run("strip", tmp_path / "out.so", "-o", tmp_path / "stripped")
    weights = sum(variable.numpy().nbytes for variable in m.variables)
    assert (tmp_path / "stripped").stat().st_size - weights < 500_000


def test_no_kernel_that_other_sizes_need_is_left_out(tmp_path):
    """A large weight has a faster method for many rows, and a batch of scalars takes lanes."""
    m = module_of(w=normal(128, 256) / 11)

    @signature(tf.TensorSpec([None, 128]), *[tf.TensorSpec([None] * 3)] * 2)
    def multiply(x, a, b):
        return {"y": x @ m.w, "c": tf.einsum("kim,kjm->mij", a, b)}

    handle = library_of(save(tmp_path / "model", m, multiply), tmp_path / "out").create()
    for rows, side in (2, 5), (64, 1):
        inputs = {"x": normal(rows, 128), "a": normal(9, side, 40), "b": normal(9, side, 40)}
        assert_same(handle.call("multiply", **inputs), multiply(**inputs))


def test_handles_share_weights_until_they_write_them_and_run_at_once(tmp_path):
    size = 1024
    m = module_of(w=normal(size, size) / 32, h=np.zeros((8, size), np.float32))

    @signature(tf.TensorSpec([8, size]))
    def step(x):
        return {"h": m.h.assign(tf.tanh((m.h + x) @ m.w))}

    library = library_of(save(tmp_path / "model", m, step), tmp_path / "out")
    x = normal(8, size)

    def steps(handle):
        return [handle.call("step", x=x) for _ in range(4)][-1]

    before, handles = resident_bytes(), [library.create() for _ in range(32)]
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        results = list(pool.map(steps, handles))
    assert resident_bytes() - before < len(handles) * m.w.numpy().nbytes / 3
    assert_same(results[0], [step(x) for _ in range(4)][-1])
    for result in results:
        assert_identical(result, results[0])

    handles[0].set("w", -m.w.numpy())
    handles[2].invoke("set_threads", 2)
    h = m.h.numpy()
    for sign, handle in zip([-1, 1, 1], handles, strict=False):
        m.h.assign(h)
        m.w.assign(sign * normal(size, size) / 32)
        assert_same(steps(handle), [step(x) for _ in range(4)][-1])


@pytest.mark.filterwarnings("ignore:.*fork")
def test_the_child_of_a_fork_forgets_the_calls_of_other_threads(tmp_path):
    """Its new thread gets the stack, and so the id, of one that was in a call."""

    @signature(tf.TensorSpec([], tf.int32))
    def spin(count):
        return {"y": tf.while_loop(lambda _: True, tf.cos, [0.0], maximum_iterations=count)[0]}

    library = library_of(save(tmp_path / "model", tf.Module(), spin), tmp_path / "out")
    busy, statuses = library.create(), []
    caller = threading.Thread(target=lambda: busy.call("spin", count=10**7))
    caller.start()
    time.sleep(0.02)
    if (child := os.fork()) == 0:
        fresh = threading.Thread(
            target=lambda: statuses.append(library.create().call("spin", count=1)["y"] != 1)
        )
        fresh.start()
        fresh.join()
        os._exit(int(statuses != [False]))
    caller.join()
    assert os.waitpid(child, 0)[1] == 0


def test_an_unseeded_random_op_differs_between_handles(tmp_path):
    @signature()
    def draw():
        return {"seeded": tf.random.uniform([8], seed=1), "free": tf.random.uniform([8])}

    library = library_of(save(tmp_path / "model", tf.Module(), draw), tmp_path / "out")
    first, second = library.create().call("draw"), library.create().call("draw")
    assert first["seeded"].tolist() == second["seeded"].tolist()
    assert first["free"].tolist() != second["free"].tolist()


def test_a_models_names_stay_text(tmp_path):
    names = ["create", "a b", "a_b", "*/ #error /* ???/\n\\", "größe", "turn\u202e"]
    m = tf.Module()
    m.values = {name: tf.Variable(1.0) for name in names}

    def adding(number):
        return signature(tf.TensorSpec([], name="int"))(lambda x: dict.fromkeys(names, x + number))

    signatures = {name: adding(number) for number, name in enumerate(names)}
    tf.saved_model.save(m, str(tmp_path / "model"), signatures)
    library = library_of(tmp_path / "model", tmp_path / "out", cpu="x86-64")
    header = library.folder / "model.h"
    run("gcc", *STRICT_C, "-fsyntax-only", "-x", "c", header)
    assert '"größe"' in header.read_text()
    assert library.manifest["signatures"]["a_b"]["symbol"] == "model_a_b"
    handle = library.create()
    for number, name in enumerate(names):
        assert handle.call(name, int=1) == dict.fromkeys(names, number + 1)
    # The header spells each key as a C string.
    spelled = re.findall(rb'"(.*)": float32', header.read_bytes())
    keys = [key.decode("unicode_escape").encode("latin-1").decode() for key in spelled]
    assert sorted(keys) == sorted(handle.variables)


def test_host_ops_are_refused_by_name(tmp_path):
    @signature(ROW)
    def positive(x):
        return {"where": tf.where(x > 0, name="places")}

    model = statelift.load(save(tmp_path / "model", tf.Module(), positive))
    with pytest.raises(statelift.UnsupportedError, match=r"(?s)a library holds.*'positive'.*Where"):
        model.compile(tmp_path / "out", native=True)
    assert not (tmp_path / "out").exists()
