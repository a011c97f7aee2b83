"""Keras's files and TensorFlow's checkpoints are refused with a remedy that works."""

from pathlib import Path

import keras
import pytest
import statelift
import tensorflow as tf
from harness import assert_same, command, normal, refusal_to_load

UNUSUAL = 'Zoë\'s "modèle" 模型'


@pytest.fixture(scope="module")
def network():
    return keras.Sequential([keras.Input([3]), keras.layers.Dense(2)])


@pytest.mark.parametrize(
    ("name", "write", "kind"),
    [
        ("a.keras", lambda model, path: model.save(path), "a .keras file"),
        ("a", lambda model, path: model.save(path, zipped=False), "an unzipped .keras file"),
        ("a.h5", lambda model, path: model.save(path), "HDF5"),
        ("a.hdf5", lambda model, path: model.save(path), "HDF5"),
        ("a.weights.h5", lambda model, path: model.save_weights(path), "the weights of a Keras"),
    ],
)
def test_the_line_for_a_keras_file_exports_it(network, tmp_path, monkeypatch, name, write, kind):
    monkeypatch.chdir(tmp_path)
    Path(UNUSUAL).mkdir()
    write(network, f"{UNUSUAL}/{name}")
    message, line = refusal_to_load(f"{UNUSUAL}/{name}").split("\n  ")
    assert kind in message
    exec(line, {"model": keras.models.clone_model(network)})
    serve, x = statelift.load("saved_model").signatures["serving_default"], normal(4, 3)
    [name] = tf.saved_model.load("saved_model").signatures["serve"].structured_input_signature[1]
    assert_same(serve(**{name: x}), {"output_0": network(x)})


def test_the_line_for_a_tensorflow_1_checkpoint_exports_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        w = tf.Variable(0.0, name="w")
        tf.multiply(v1.placeholder(tf.float32, [], "x"), w, "y")
        for step in [9, 10]:
            session.run(w.assign(step))
            v1.train.Saver().save(session, "run/model.ckpt", step)
    prefix = "run/model.ckpt-10"
    paths = ["run", prefix, *(prefix + end for end in [".meta", ".index", ".data-00000-of-00001"])]
    [line] = {refusal_to_load(path).split("\n  ")[1] for path in paths}
    # A graph context stands in for disabling eager execution, which would affect other tests.
    with tf.Graph().as_default():
        exec(line.replace("tf.disable_eager_execution(); ", ""), {})
    done = command("run", "saved_model", "--feed", "x=x:0", "--fetch", "y=y:0", "--input", "x=2")
    assert done.stdout == "y = 20\n"
    slip = command("inspect", "saved_model", "--fetch", "y=w/Asign:0", status=1)
    assert "did you mean 'w/Assign'?" in slip.stderr


@pytest.mark.parametrize(
    "name", ["", "checkpoint", "a.ckpt-1", "a.ckpt-1.index", "a.ckpt-1.data-00000-of-00001"]
)
def test_a_checkpoint(tmp_path, name):
    tf.train.Checkpoint(w=tf.Variable(1.0)).save(str(tmp_path / "a.ckpt"))
    message = refusal_to_load(tmp_path / name)
    assert "is a checkpoint" in message
    assert "tf.saved_model.save(" in message
