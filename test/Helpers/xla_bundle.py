"""Runs a bundle on XLA, as docs/bundle.md says."""

import functools
import json

import jax
import jax.numpy as jnp
import numpy as np
import safetensors.numpy
from jax.extend import backend
from jax.extend.mlir import ir, passmanager, refine_polymorphic_shapes
from jax.extend.mlir.dialects import stablehlo
from jax.interpreters import mlir
from jaxlib import xla_client

jax.config.update("jax_enable_x64", True)


class CheckFailed(Exception):
    """A bundle's `_error` was not 0."""

    def __init__(self, message, outputs):
        super().__init__(message)
        self.outputs = outputs


def refine(text, shapes):
    """Returns the module for arguments of these shapes, with no open size left."""
    stablehlo.register_stablehlo_passes()
    with mlir.make_ir_context(), ir.Location.unknown():
        module = ir.Module.parse(text)
        declared = ir.SymbolTable(module.operation)["main"].type.inputs
        types = ",".join(
            str(ir.RankedTensorType.get(shape, old.element_type))
            for shape, old in zip(shapes, declared, strict=True)
        )
        passes = f"builtin.module(stablehlo-refine-arguments{{types='{types}'}})"
        passmanager.PassManager.parse(passes).run(module.operation)
        return refine_polymorphic_shapes(mlir.module_to_bytecode(module))


class Bundle:
    """A bundle, run by jaxlib with nothing of statelift's."""

    def __init__(self, folder):
        self.folder = folder
        self.manifest = json.loads((folder / "manifest.json").read_text())
        state = safetensors.numpy.load_file(folder / "state.safetensors")
        self.variables = {key: jnp.array(value) for key, value in state.items()}
        self.compile = functools.cache(self.compile)

    def compile(self, file, shapes=()):
        client = backend.get_backend()
        text = (self.folder / file).read_text()
        # This raises if the text has anything that its version lacks.
        stablehlo.serialize_portable_artifact_str(text, self.manifest["stablehlo"])
        return client.compile_and_load(
            refine(text, shapes) if "?" in text else text,
            xla_client.DeviceList(tuple(client.devices()[:1])),
            backend.get_compile_options(1, 1),
        )

    def run(self, entry, arguments):
        results = self.compile(entry["file"], tuple(a.shape for a in arguments)).execute(arguments)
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
