"""together.py FOLDER MODULE...: imports the modules in order, and uses each at once and at the end.

TensorFlow and jaxlib have their own LLVM, and TensorFlow its own protobuf, RE2, ICU and codecs.
"""

import importlib
import os
import sys

import numpy as np

os.environ["JAX_PLATFORMS"] = "cpu"
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
LOSS = 0.34747


def use_statelift(statelift):
    loss = statelift.load("spirals").signatures["train"](steps=1000)["loss"]
    np.testing.assert_allclose(loss, LOSS, atol=1e-3)
    np.testing.assert_raises(statelift.Error, statelift.load, "absent")


def use_tensorflow(tf):
    assert tf.function(lambda x: x * x, jit_compile=True)(tf.constant(3.0)) == 9


def use_jax(jax):
    assert jax.jit(lambda x: x * x)(3.0) == 9


def use(name):
    globals()[f"use_{name}"](importlib.import_module(name))


def compare_on_text(statelift, tf):
    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)])
    def shout(text):
        words = tf.strings.regex_replace(text, r"\s+", " ")
        return {"loud": tf.strings.upper(words, encoding="utf-8")}

    tf.saved_model.save(tf.Module(), "text", signatures=shout)
    text = ["déjà   vu".encode()]
    loud = statelift.load("text").signatures["serving_default"](text=text)["loud"]
    assert loud[0] == shout(text)["loud"][0].numpy() == "DÉJÀ VU".encode()


def compare_on_images(statelift, tf):
    @tf.function(input_signature=[tf.TensorSpec([], tf.string)])
    def convert(png):
        return {"pixels": tf.io.decode_jpeg(tf.io.encode_jpeg(tf.io.decode_png(png)))}

    tf.saved_model.save(tf.Module(), "images", signatures=convert)
    png = tf.io.encode_png(np.arange(192, dtype=np.uint8).reshape(8, 8, 3)).numpy()
    pixels = statelift.load("images").signatures["serving_default"](png=png)["pixels"]
    np.testing.assert_array_equal(pixels, convert(png)["pixels"])


def train_under_jax(statelift, jax):
    model = statelift.load("spirals")
    train = jax.jit(model.signatures["train"].to_jax())
    _, outputs = train(dict(model.variables), steps=np.int32(1000))
    np.testing.assert_allclose(outputs["loss"], LOSS, atol=1e-3)


folder, *order = sys.argv[1:]
sys.path.append(folder)
for name in 2 * order:
    use(name)
compare_on_text(sys.modules["statelift"], sys.modules["tensorflow"])
compare_on_images(sys.modules["statelift"], sys.modules["tensorflow"])
train_under_jax(sys.modules["statelift"], sys.modules["jax"])
print(sys.modules["statelift"].__file__)
