"""Runs a bundle on IREE, as docs/bundle.md says."""

import iree.compiler
import iree.runtime
import numpy as np
from xla_bundle import Bundle

FLAGS = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
    "--iree-input-demote-f64-to-f32=false",
]


class IreeBundle(Bundle):
    def compile(self, file):
        code = iree.compiler.compile_file(str(self.folder / file), extra_args=FLAGS)
        return iree.runtime.load_vm_flatbuffer(code, driver="local-sync").main

    def run(self, entry, arguments):
        """The variables stay in IREE's buffers, so that any aliasing between them shows."""
        main = self.compile(entry["file"])
        for index, port in enumerate(entry["arguments"]):
            if not isinstance(arguments[index], iree.runtime.DeviceArray):
                arguments[index] = iree.runtime.asdevicearray(
                    main._device, np.array(arguments[index]), implicit_host_transfer=True
                )
            if "variable" in port:
                self.variables[port["variable"]] = arguments[index]
        results = main(*arguments)
        return results if len(entry["results"]) > 1 else [results]
