"""Runs one model on TensorFlow, on the engine and on XLA, and compares the three."""

import json

import numpy as np
import statelift
import tensorflow as tf
from harness import assert_same, command
from tf_models import save
from xla_bundle import Bundle


class Comparison:
    """Saves a module, and keeps its state in step on TensorFlow, the engine and XLA."""

    def __init__(self, folder, module, *functions):
        self.folder = folder
        self.path = save(folder / "model", module, *functions)
        self.module = module
        self.functions = {f.__name__: f.get_concrete_function() for f in functions}
        self.model = statelift.load(self.path)
        self.xla_variables = None

    def tensorflow_variables(self):
        members = vars(self.module).items()
        return {key: v.numpy() for key, v in members if isinstance(v, tf.Variable)}

    def call_xla(self, name, inputs, constants):
        flags = []
        for key, value in inputs.items():
            if key in constants:
                flags += ["--constant", f"{key}={json.dumps(value.tolist())}"]
            else:
                flags += ["--shape", f"{key}={','.join(map(str, value.shape))}"]
        command("compile", self.path, "-o", self.folder / "bundle", "--signature", name, *flags)
        bundle = Bundle(self.folder / "bundle")
        self.xla_variables = bundle.variables = self.xla_variables or bundle.variables
        return bundle.call(name, inputs)

    def check(self, name, constants=(), **inputs):
        """Makes one call on all three, and compares the outputs and every variable."""
        function = self.functions[name]
        specs = {spec.name: spec for spec in function.structured_input_signature[0]}
        inputs = {k: np.asarray(v, specs[k].dtype.as_numpy_dtype) for k, v in inputs.items()}
        expected = function(**{key: tf.constant(value) for key, value in inputs.items()})
        assert_same(self.model.signatures[name](**inputs), expected)
        assert_same(self.model.variables, self.tensorflow_variables())
        assert_same(self.call_xla(name, inputs, constants), expected)
        assert_same(self.xla_variables, self.tensorflow_variables())
