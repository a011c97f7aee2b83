"""Defining models in TensorFlow, and saving them."""

import tensorflow as tf

SCALAR = tf.TensorSpec([])
COUNT = tf.TensorSpec([], tf.int32)
ROW = tf.TensorSpec([None])


def signature(*specs):
    return tf.function(input_signature=specs)


def module_of(**values):
    """A module with a variable for each value. Its key in the checkpoint is the keyword."""
    module = tf.Module()
    for key, value in values.items():
        setattr(module, key, tf.Variable(value, name=f"{key}_name"))
    return module


def save(folder, module, *functions):
    """Each function becomes the signature of its name."""
    tf.saved_model.save(module, str(folder), signatures={f.__name__: f for f in functions})
    return folder
