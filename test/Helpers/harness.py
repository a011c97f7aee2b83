"""Runs one model on TensorFlow, on the engine and on XLA, and compares the three."""

import functools
import json
import os
import subprocess
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import safetensors.numpy
import statelift
import tensorflow as tf
from jax.extend import backend
from jaxlib import xla_client

jax.config.update("jax_enable_x64", True)

SCALAR = tf.TensorSpec([])
COUNT = tf.TensorSpec([], tf.int32)
ROW = tf.TensorSpec([None])
TOLERANCES = {"float16": 4e-3, "bfloat16": 3e-2, "float64": 1e-9, "complex128": 1e-9}


def normal(*shape, seed=0, dtype=np.float32):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(dtype)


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


def command(*arguments, status=0):
    done = subprocess.run(["statelift", *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done


def assert_same(actual, expected):
    """Compares two mappings of arrays: exactly, but for the rounding of floats."""
    assert set(actual) == set(expected)
    for name in expected:
        got, wanted = np.asarray(actual[name]), np.asarray(expected[name])
        assert (name, got.dtype, got.shape) == (name, wanted.dtype, wanted.shape)
        if wanted.dtype.kind in "biu":
            np.testing.assert_array_equal(got, wanted, err_msg=name)
            continue
        tolerance = TOLERANCES.get(wanted.dtype.name, 1e-4)
        wide = np.complex128 if wanted.dtype.kind == "c" else np.float64
        np.testing.assert_allclose(
            got.astype(wide), wanted.astype(wide), tolerance, tolerance / 4, err_msg=name
        )


def assert_identical(actual, expected):
    """Compares two mappings of arrays or strings, bit for bit."""
    assert set(actual) == set(expected)
    for name in expected:
        got, wanted = (
            np.asarray(each[name], object if isinstance(each[name], bytes) else None)
            for each in (actual, expected)
        )
        assert (name, got.dtype, got.shape) == (name, wanted.dtype, wanted.shape)
        if wanted.dtype == object:
            assert got.tolist() == wanted.tolist(), name
        else:
            assert got.tobytes() == wanted.tobytes(), name


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")


def contents_of(folder):
    """The bytes of each file in and below a folder, by its path from there."""
    files = [path for path in folder.rglob("*") if path.is_file()]
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


class CheckFailed(Exception):
    """A bundle's `_error` was not 0."""

    def __init__(self, message, outputs):
        super().__init__(message)
        self.outputs = outputs


class Bundle:
    """A bundle, run by jaxlib with nothing of statelift's."""

    def __init__(self, folder):
        self.folder = folder
        self.manifest = json.loads((folder / "manifest.json").read_text())
        state = safetensors.numpy.load_file(folder / "state.safetensors")
        self.variables = {key: jnp.array(value) for key, value in state.items()}
        self.compile = functools.cache(self.compile)

    def compile(self, file):
        client = backend.get_backend()
        return client.compile_and_load(
            (self.folder / file).read_text(),
            xla_client.DeviceList(tuple(client.devices()[:1])),
            backend.get_compile_options(1, 1),
        )

    def run(self, entry, arguments):
        results = self.compile(entry["file"]).execute(arguments)
        for key in (result["variable"] for result in entry["results"] if "variable" in result):
            assert self.variables[key].is_deleted(), f"{key} was not donated"
        return results

    def call(self, name, inputs):
        entry = self.manifest["signatures"][name]
        arguments = [
            self.variables[a["variable"]] if "variable" in a else jnp.array(inputs[a["input"]])
            for a in entry["arguments"]
        ]
        outputs = {}
        for result, value in zip(entry["results"], self.run(entry, arguments), strict=True):
            if "output" in result:
                outputs[result["output"]] = np.asarray(value).copy()
            else:
                self.variables[result["variable"]] = value
        if entry["errors"] and (code := outputs.pop("_error")):
            raise CheckFailed(entry["errors"][code - 1], outputs)
        return outputs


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
