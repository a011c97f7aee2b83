"""Models of one XlaCallModule, as jax2tf writes it, made without TensorFlow."""

import jax
import numpy as np
import statelift
from harness import assert_same
from jax.extend.mlir.dialects import stablehlo
from jax.interpreters import mlir

KINDS = {"f": "f", "i": "i", "u": "ui"}


def element_type(dtype):
    dtype = np.dtype(dtype)
    if dtype.kind == "c":
        return f"complex<f{4 * dtype.itemsize}>"
    named = {"bool": "i1", "bfloat16": "bf16"}
    return named.get(dtype.name) or f"{KINDS[dtype.kind]}{8 * dtype.itemsize}"


def tensor_type(value):
    sizes = [str(size) if isinstance(size, int) else "?" for size in value.shape]
    return f"tensor<{'x'.join([*sizes, element_type(value.dtype)])}>"


def model_text(artifact, inputs, outputs, attributes="version = 10"):
    """`inputs` and `outputs` are types, as text."""
    names = ", ".join(f"%x{i}" for i in range(len(inputs)))
    arguments = ", ".join(f"%x{i}: {each}" for i, each in enumerate(inputs))
    results = ", ".join(f"%y{i}" for i in range(len(outputs)))
    inputs, outputs = ", ".join(inputs), ", ".join(outputs)
    module = "\\" + artifact.hex("\\")
    return f"""func.func @f({arguments}) -> ({outputs}) {{
      {results} = "tf.XlaCallModule"({names}) {{module = "{module}", {attributes}}}
        : ({inputs}) -> ({outputs})
      return {results} : {outputs}
    }}"""


def export(function, *inputs, shapes=None, platforms=None):
    """`shapes` has the open sizes of each input, in JAX's notation."""
    specs = jax.export.symbolic_args_specs(inputs, shapes) if shapes else inputs
    return jax.export.export(jax.jit(function, keep_unused=True), platforms=platforms)(*specs)


def serialized(module, version=None):
    """Returns a module's text as an artifact for that version of StableHLO, or the newest."""
    version = version or stablehlo.get_current_version()
    return stablehlo.serialize_portable_artifact_str(module, version)


def text_of(exported, version=None):
    artifact = exported.mlir_module_serialized
    if version:
        with mlir.make_ir_context() as context:
            module = stablehlo.deserialize_portable_artifact(context, artifact)
            artifact = stablehlo.serialize_portable_artifact(module, version)
    platforms = ", ".join(f'"{name.upper()}"' for name in exported.platforms)
    return model_text(
        artifact,
        [tensor_type(exported.in_avals[i]) for i in exported.module_kept_var_idx],
        [tensor_type(value) for value in exported.out_avals],
        f"version = {exported.calling_convention_version}, platforms = [{platforms}]",
    )


def load(folder, text):
    """Returns the model as a function from a list of arrays to a list."""
    (folder / "model.mlir").write_text(text)
    signature = statelift.load(folder / "model.mlir").signatures["f"]

    def call(*inputs):
        outputs = signature(**{f"arg{i}": x for i, x in enumerate(inputs)})
        return [outputs[f"result{i}"] for i in range(len(outputs))]

    return call


def assert_as_in_jax(actual, function, *inputs):
    # Optimizing would only make the reference slower to compile.
    quickly = {"xla_backend_optimization_level": 0}
    expected = jax.tree.leaves(jax.jit(function, compiler_options=quickly)(*inputs))
    assert_same(*({f"result{i}": x for i, x in enumerate(each)} for each in (actual, expected)))
