"""Calls from many threads, and Ctrl-C."""

import contextlib
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import statelift
import tensorflow as tf
from harness import normal
from tf_models import module_of, save, signature

LIMIT = tf.TensorSpec([], tf.int64)
ENDLESS = 2**62


@pytest.fixture(scope="module")
def spinner(tmp_path_factory):
    """Each signature counts to `limit`, in another kind of loop."""
    m = module_of(
        count=np.int64(0), square=normal(200, 200) / 20, large=np.zeros(1 << 19, np.float32)
    )

    def spin(limit, x):
        i = tf.constant(0, tf.int64)
        while i < limit:
            i, x = i + 1, tf.cos(x)
        return x

    def respell(x):
        return tf.strings.to_number(tf.strings.as_string(x))

    def multiply(x):
        return x + m.square.assign(tf.tanh(m.square @ m.square))[0, 0]

    def update_large(x):
        m.large.scatter_nd_add([[0]], [x])
        return x

    works = {
        "small": tf.cos,
        "products": multiply,
        "host": respell,
        "large_variable": update_large,
    }
    functions = []
    for name, work in works.items():

        def function(limit, work=work):
            i, x = tf.constant(0, tf.int64), tf.constant(0.5)
            while i < limit:
                m.count.assign_add(1)
                i, x = i + 1, work(x)
            return {"count": m.count.read_value(), "x": x}

        function.__name__ = name
        functions.append(signature(LIMIT)(function))

    @signature(LIMIT)
    def between_host_ops(limit):
        m.count.assign_add(limit)
        first, second = spin(limit, respell(0.5)), spin(limit, respell(respell(0.25)))
        return {"count": m.count.read_value(), "x": respell(first) + respell(second)}

    return save(tmp_path_factory.mktemp("spinner"), m, *functions, between_host_ops)


@contextlib.contextmanager
def ctrl_c_soon(handler=signal.default_int_handler):
    earlier = signal.signal(signal.SIGINT, handler)
    timer = threading.Timer(0.2, signal.raise_signal, [signal.SIGINT])
    timer.start()
    try:
        yield
    finally:
        timer.join()
        signal.signal(signal.SIGINT, earlier)


@pytest.mark.parametrize("name", ["small", "products", "host", "between_host_ops"])
def test_ctrl_c_stops_an_endless_loop_and_leaves_the_state(spinner, name):
    model = statelift.load(spinner)
    call = model.signatures[name]
    assert call(limit=3)["count"] == 3
    square = model.variables["square"]
    with ctrl_c_soon(), pytest.raises(KeyboardInterrupt):
        call(limit=ENDLESS)
    np.testing.assert_array_equal(model.variables["square"], square)
    assert call(limit=2)["count"] == 5


# The caller takes the short op, so it is the thread that helps it that reaches the loop.
IDLE_LOOP = """
!flag = tensor<i1>
!text = tensor<?x!tf_type.string>
func.func @main(%few: tensor<?xf32>, %many: tensor<?xf32>, %again: !flag, %loud: !flag) -> !text {
  %short = "tf.AsString"(%few) : (tensor<?xf32>) -> !text
  %long = "tf.AsString"(%many) : (tensor<?xf32>) -> !text
  "tf.WhileRegion"() ({
    "tf.Yield"(%again) : (!flag) -> ()
  }, {
    "tf.IfRegion"(%loud) ({
      "tf.PrintV2"(%long) : (!text) -> ()
      "tf.Yield"() : () -> ()
    }, {
      "tf.Yield"() : () -> ()
    }) {is_stateless = false} : (!flag) -> ()
    "tf.Yield"() : () -> ()
  }) {is_stateless = false} : () -> ()
  return %short : !text
}
"""


def test_ctrl_c_stops_a_loop_that_runs_no_kernel(tmp_path):
    (tmp_path / "idle.mlir").write_text(IDLE_LOOP)
    script = f"""
import signal, threading, numpy, statelift
call = statelift.load({str(tmp_path / "idle.mlir")!r}, threads=2).signatures["main"]
few, many = numpy.ones(100_000, "f"), numpy.ones(1_000_000, "f")
signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Timer(1, signal.raise_signal, [signal.SIGINT]).start()
try:
    call(arg0=few, arg1=many, arg2=True, arg3=False)
except KeyboardInterrupt:
    print("stopped")
"""
    done = subprocess.run(["python", "-c", script], capture_output=True, text=True, timeout=60)
    assert (done.stdout, done.returncode) == ("stopped\n", 0), done.stderr


def test_ctrl_c_leaves_a_large_variable_as_it_was(spinner):
    model = statelift.load(spinner)
    model.signatures["large_variable"](limit=1)
    before = model.variables["large"]
    with ctrl_c_soon(), pytest.raises(KeyboardInterrupt):
        model.signatures["large_variable"](limit=ENDLESS)
    assert np.array_equal(model.variables["large"], before)


@pytest.mark.parametrize("on_host", [False, True])
def test_ctrl_c_stops_an_endless_initializer(tmp_path, on_host):
    v1 = tf.compat.v1

    def step(x):
        return [tf.cos(tf.strings.to_number(tf.strings.as_string(x)) if on_host else x)]

    with tf.Graph().as_default(), v1.Session() as session:
        w = v1.Variable(2.0)
        session.run(w.initializer)
        init = w.assign(tf.while_loop(lambda x: x < 5, step, [w + 0])[0]).op
        builder = v1.saved_model.Builder(str(tmp_path / "model"))
        builder.add_meta_graph_and_variables(session, ["serve"], main_op=init)
        builder.save()
    with ctrl_c_soon(), pytest.raises(KeyboardInterrupt) as raised:
        statelift.load(tmp_path / "model")
    assert raised.value.__notes__ == ["the call was interrupted"]


def test_a_handler_that_does_not_raise_lets_the_call_go_on(spinner):
    call = statelift.load(spinner).signatures["small"]
    call(limit=1)
    heard = []

    def stop_at_the_second(*_):
        heard.append(True)
        if len(heard) == 2:
            raise TimeoutError
        threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]).start()

    with ctrl_c_soon(stop_at_the_second), pytest.raises(TimeoutError):
        call(limit=ENDLESS)


def test_a_handler_that_uses_the_busy_model_is_refused(spinner):
    model = statelift.load(spinner)
    model.signatures["small"](limit=1)
    with (
        ctrl_c_soon(lambda *_: model.signatures["small"](limit=1)),
        pytest.raises(statelift.Error, match="signal handler"),
    ):
        model.signatures["small"](limit=ENDLESS)
    assert model.variables["count"] == 1


def test_ctrl_c_stops_a_wait_for_another_thread(spinner):
    script = f"""
import signal, threading, time, statelift
model = statelift.load({str(spinner)!r})
call = model.signatures["small"]
call(limit=1)
threading.Thread(target=lambda: call(limit={ENDLESS}), daemon=True).start()
time.sleep(0.5)
signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
try:
    model.variables["count"]
except KeyboardInterrupt:
    print("stopped")
"""
    done = subprocess.run(["python", "-c", script], capture_output=True, text=True, timeout=60)
    assert (done.stdout, done.returncode) == ("stopped\n", 0), done.stderr


@pytest.mark.parametrize("name", ["small", "host"])
def test_calls_from_many_threads_take_turns(spinner, name):
    model = statelift.load(spinner)

    def work(_):
        seen = int(model.variables["count"])
        assert seen % 50 == 0
        return int(model.signatures[name](limit=50)["count"])

    with ThreadPoolExecutor(8) as pool:
        assert sorted(pool.map(work, range(200))) == list(range(50, 10001, 50))
