"""Forking while other threads use a model, and the threads that compiling starts."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import tensorflow as tf
from tf_models import COUNT, ROW, module_of, save, signature


@pytest.fixture(scope="module")
def counter(tmp_path_factory):
    m = module_of(started=0, finished=0)

    def counting(n, x, step):
        m.started.assign_add(1)
        for _ in tf.range(n):
            x = step(x)
        with tf.control_dependencies([x]):
            m.finished.assign_add(1)
        return {"y": x}

    @signature(COUNT, ROW)
    def count(n, x):
        return counting(n, x, tf.sin)

    @signature(COUNT, ROW)
    def count_on_host(n, x):
        return counting(n, x, lambda x: tf.strings.to_number(tf.strings.as_string(tf.sin(x))))

    @signature()
    def spin():
        tf.print("started", output_stream=sys.stdout)
        while m.started >= 0:
            m.finished.assign_add(1)
        return {"y": m.finished.read_value()}

    @signature(ROW)
    def many_kernels(x):
        functions = [tf.sin, tf.exp, tf.tanh, tf.math.erf, tf.math.lgamma, tf.math.digamma] * 3
        return {f"y{i}": f(x[i:]) for i, f in enumerate(functions)}

    folder = tmp_path_factory.mktemp("counter")
    return save(folder, m, count, count_on_host, spin, many_kernels)


def run_python(*arguments, cache):
    environment = os.environ | {"STATELIFT_CACHE_DIR": str(cache), "OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(
        [sys.executable, *arguments], env=environment, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("scenario", ["calls", "loads", "endless"])
def test_a_fork_while_other_threads_are_busy(counter, tmp_path, scenario):
    run_python(Path(__file__).with_name("forking_worker.py"), scenario, counter, cache=tmp_path)


# The process's time includes that of its threads that have ended.
SHARE_OF_OTHER_THREADS = """
import sys, time, statelift
call = statelift.load(sys.argv[1], threads=int(sys.argv[2])).signatures["many_kernels"]
everyone, own = time.process_time(), time.thread_time()
call(x=[1.0] * 64)
print(1 - (time.thread_time() - own) / (time.process_time() - everyone))
"""


def test_compiling_keeps_to_one_thread_if_told_to(counter, tmp_path):
    assert float(run_python("-c", SHARE_OF_OTHER_THREADS, counter, "1", cache=tmp_path)) < 0.01
