"""What threads do with one model, besides calling it."""

import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import statelift
import tensorflow as tf
from tf_models import module_of, save, signature

v1 = tf.compat.v1


def test_the_last_of_several_saves_leaves_the_latest_state(tmp_path):
    m = module_of(steps=0, weights=np.ones(2**19, np.float32))

    @signature()
    def step():
        return m.steps.assign_add(1)

    model = statelift.load(save(tmp_path / "model", m, step))
    file = tmp_path / "state.npz"

    def step_and_save(_):
        model.signatures["step"]()
        model.save_state(file)

    with ThreadPoolExecutor(4) as threads:
        for _ in range(20):
            list(threads.map(step_and_save, range(4)))
            with np.load(file) as saved:
                assert saved["steps"] == model.variables["steps"]


def test_an_initializer_holds_up_only_the_signatures_that_need_it(tmp_path):
    def local(value):
        return v1.Variable(value, collections=[v1.GraphKeys.LOCAL_VARIABLES])

    def reader(variable):
        info = v1.saved_model.build_tensor_info(variable + 1)
        return v1.saved_model.build_signature_def(outputs={"y": info})

    with tf.Graph().as_default(), v1.Session() as session:
        endless = local(tf.while_loop(lambda x: x < 5, lambda x: [tf.cos(x)], [2.0])[0])
        readers = {"stuck": reader(endless), "free": reader(tf.constant(1.0))}
        builder = v1.saved_model.Builder(str(tmp_path / "model"))
        builder.add_meta_graph_and_variables(
            session, ["serve"], readers, main_op=v1.local_variables_initializer()
        )
        builder.save()
    model = statelift.load(tmp_path / "model")
    results = []

    def call_the_other_then_interrupt():
        time.sleep(0.3)
        other = threading.Thread(target=lambda: results.append(model.signatures["free"]()["y"]))
        other.start()
        other.join(20)
        results.append("interrupted")
        signal.raise_signal(signal.SIGINT)

    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        threading.Thread(target=call_the_other_then_interrupt).start()
        with pytest.raises(KeyboardInterrupt):
            model.signatures["stuck"]()
    finally:
        signal.signal(signal.SIGINT, earlier)
    assert results == [2, "interrupted"]
