"""Denormal numbers, the caller's floating-point mode, and processors that lack instructions."""

import ctypes
import ctypes.util
import os
import pickle
import platform
import signal
import subprocess
import sys

import numpy as np
import pytest
import statelift
import tensorflow as tf
from edge_cases import CASES
from edge_values import FLOATS, Sweep
from harness import assert_identical
from tf_models import ROW, module_of, save, signature

LIBM = ctypes.CDLL(ctypes.util.find_library("m"))
FE_TOWARDZERO = {"x86_64": 0xC00, "aarch64": 0xC00000}[platform.machine()]
DENORMAL = np.float32(1e-40)
TINY = np.float32(1e-20)


def mode():
    """Whether this thread keeps denormal results and operands, and how it rounds."""
    return bool((TINY * TINY).view(np.int32)), bool(DENORMAL / TINY), LIBM.fegetround()


@pytest.fixture
def callers_mode():
    LIBM.fesetround(FE_TOWARDZERO)
    yield True, True, FE_TOWARDZERO
    LIBM.fesetround(0)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    m = module_of(kept=[DENORMAL] * 3)

    @signature(ROW)
    def square(x):
        matrix = tf.reshape(x, [-1, 64])
        return {"each": x * x, "product": matrix @ matrix[:64]}

    @signature(ROW)
    def on_host(x):
        return {f"y{i}": tf.unique(tf.roll(x, i, 0)).y for i in range(4)}

    @signature()
    def constants():
        many = tf.fill([2000], TINY)
        return {"few": tf.constant([TINY]) * TINY, "many": many * many}

    @signature(ROW, tf.TensorSpec([], tf.string))
    def move(x, text):
        constant = tf.constant([DENORMAL] * 3)
        m.kept.assign(tf.where([True, False, True], x, tf.reverse(m.kept, [0])))
        return {
            "kept": m.kept.read_value(),
            "gathered": tf.gather(tf.concat([x, constant], 0), [0, 5, 1]),
            "constant": -tf.where([True, False, True], -constant, -constant),
            "listed": tf.boolean_mask(x, tf.strings.length([text] * 3) > 0),
            "parsed": tf.strings.to_number([text] * 3),
        }

    @signature(ROW)
    def fail(x):
        return {"y": tf.debugging.check_numerics(x / x, "x")}

    @signature(ROW)
    def spin(x):
        return {"y": tf.while_loop(lambda y: y[0] == 0, lambda y: [y * y], [x])[0]}

    folder = tmp_path_factory.mktemp("modes")
    return save(folder, m, square, on_host, constants, move, fail, spin)


def test_every_thread_flushes(path):
    model = statelift.load(path, threads=4)
    for _ in range(20):
        for result in model.signatures["square"](x=np.full(1 << 19, TINY)).values():
            assert not result.view(np.int32).any()
        x = np.arange(1, 20_000, dtype=np.int32).view(np.float32)
        assert [y.size for y in model.signatures["on_host"](x=x).values()] == [1] * 4


def test_folding_flushes(path):
    for result in statelift.load(path).signatures["constants"]().values():
        assert not result.view(np.int32).any()


def test_what_is_moved_saved_or_parsed_keeps_its_bits(path, tmp_path):
    model = statelift.load(path)
    x = np.full(3, DENORMAL)
    results = model.signatures["move"](x=x, text="1e-40")
    assert_identical(results, dict.fromkeys(results, x))
    model.save(tmp_path / "saved")
    assert_identical(statelift.load(tmp_path / "saved").variables, {"kept": x})


def test_a_call_rounds_to_nearest_and_puts_the_mode_back(path, callers_mode):
    model = statelift.load(path)
    x = np.full(64 * 64, 0x3F800900, np.int32).view(np.float32)
    truncated = (x * x).view(np.int32)
    assert (model.signatures["square"](x=x)["each"].view(np.int32) == truncated + 1).all()
    assert mode() == callers_mode
    model.signatures["on_host"](x=x)
    assert mode() == callers_mode
    with pytest.raises(statelift.Error, match=r"holds -?nan"):
        model.signatures["fail"](x=[DENORMAL])
    assert mode() == callers_mode


def test_a_signal_handler_runs_in_the_callers_mode(path, callers_mode):
    spin = statelift.load(path).signatures["spin"]
    spin(x=[1.0])
    seen = []

    def handler(*_):
        seen.append(mode())
        raise KeyboardInterrupt

    earlier = signal.signal(signal.SIGINT, handler)
    try:
        with (
            subprocess.Popen(["sh", "-c", f"sleep 0.3; kill -INT {os.getpid()}"]),
            pytest.raises(KeyboardInterrupt),
        ):
            spin(x=[0.0])
    finally:
        signal.signal(signal.SIGINT, earlier)
    assert seen == [callers_mode]
    assert mode() == callers_mode


# A process of its own has no TensorFlow, which makes the compiler's runtime library public.
CALL = """
import pickle, sys, ml_dtypes, statelift
path, inputs = pickle.load(sys.stdin.buffer)
pickle.dump(dict(statelift.load(path).signatures["sweep"](**inputs)), sys.stdout.buffer)
"""


@pytest.mark.parametrize("dtype", FLOATS)
def test_code_for_a_baseline_processor(dtype, tmp_path):
    names = ["Floor", "Ceil", "Round", "Sin", "Cos", "Tan", "Exp", "Atan2", "Pow", "FloorMod"]
    names += ["TruncateDiv", "Sum", "Cumsum", *(f"CastTo_{target}" for target in FLOATS)]
    sweep = Sweep(tmp_path, {name: CASES[name] for name in names}, dtype)
    done = subprocess.run(
        [sys.executable, "-c", CALL],
        input=pickle.dumps((sweep.save(), sweep.inputs)),
        stdout=subprocess.PIPE,
        env=os.environ | {"STATELIFT_BASELINE_CPU": "1"},
        check=True,
    )
    sweep.assert_agrees(pickle.loads(done.stdout))
