"""Bundles under IREE, compiled as docs/bundle.md says. The engine is the reference."""

import json
import re

import iree.compiler
import iree.runtime
import numpy as np
import pytest
import safetensors.numpy
import statelift
import tensorflow as tf
from harness import COUNT, assert_same, module_of, normal, save, signature

FLAGS = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
    "--iree-input-demote-f64-to-f32=false",
]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    m = module_of(w=normal(3), best=normal(3, seed=1), steps=np.int64(0), total=np.float64(1))

    @signature(tf.TensorSpec([4, 3]), COUNT)
    def train(x, count):
        for _ in tf.range(count):
            with tf.GradientTape() as tape:
                loss = tf.reduce_mean((tf.linalg.matvec(x, m.w) - 1) ** 2)
            m.w.assign_sub(0.1 * tape.gradient(loss, m.w))
            m.steps.assign_add(1)
        return {"size": tf.reduce_sum(m.w**2)}

    @signature(tf.TensorSpec([4, 3]), COUNT)
    def swap(x, count):
        old = m.w.read_value()
        if count > 0:
            m.w.assign(m.best + x[0])
            m.best.assign(old)
        return {"old": old, "total": m.total.assign_add(1e-8)}

    return save(tmp_path_factory.mktemp("iree"), m, train, swap)


@pytest.mark.parametrize(("name", "keeps_aliases"), [("train", True), ("swap", False)])
def test_state_carries_from_call_to_call(path, tmp_path, name, keeps_aliases):
    model = statelift.load(path)
    model.compile(tmp_path, signatures=name)
    entry = json.loads((tmp_path / "manifest.json").read_text())["signatures"][name]
    text = (tmp_path / entry["file"]).read_text()
    if not keeps_aliases:
        text = re.sub(r" {tf.aliasing_output[^}]*}", "", text)
    compiled = iree.compiler.compile_str(text, extra_args=FLAGS)
    main = iree.runtime.load_vm_flatbuffer(compiled, driver="local-sync").main

    state = safetensors.numpy.load_file(tmp_path / "state.safetensors")
    for count in (3, 1, 5) if keeps_aliases else (3, 0, 5):
        inputs, outputs = {"x": normal(4, 3, seed=count), "count": np.array(count, np.int32)}, {}
        arguments = [
            state[a["variable"]] if "variable" in a else inputs[a["input"]]
            for a in entry["arguments"]
        ]
        for result, value in zip(entry["results"], main(*arguments), strict=True):
            if "variable" in result:
                state[result["variable"]] = value.to_host().copy()
            else:
                outputs[result["output"]] = value.to_host().copy()
        assert_same(outputs, model.signatures[name](**inputs))
        assert_same(state, model.variables)
