"""Runs a bundle on IREE, as docs/bundle.md says."""

import iree.compiler
import iree.runtime
import numpy as np
from harness import Bundle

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
        results = self.compile(entry["file"])(*map(np.array, arguments))
        results = results if len(entry["results"]) > 1 else [results]
        return [result.to_host().copy() for result in results]
