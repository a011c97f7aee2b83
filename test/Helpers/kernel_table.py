"""Functions that must run in a certain precompiled kernel, at fixed and at open sizes."""

import os
import pickle
import subprocess
import sys

import numpy as np
import statelift
import tensorflow as tf
from case_table import Table
from harness import assert_same, command, normal

REPLAY = """
import pickle, sys, statelift
folder, threads, calls = pickle.load(sys.stdin.buffer)
model = statelift.load(folder, threads=threads)
pickle.dump([dict(model.signatures[name](**inputs)) for name, inputs in calls], sys.stdout.buffer)
"""


class KernelTable(Table):
    """Each case is a function, and then the shapes of its inputs in each of its calls.

    A size is open if it differs among the calls.
    """

    def __init__(self, folder, cases):
        self.folder = folder
        self.calls = {
            name: [{f"x{i}": normal(*s, seed=i) for i, s in enumerate(call)} for call in calls]
            for name, (_, *calls) in cases.items()
        }
        super().__init__(
            folder, {n: self.trace(n, function) for n, (function, *_) in cases.items()}
        )

    def trace(self, name, function):
        specs = {}
        for key in self.calls[name][0]:
            axes = zip(*(call[key].shape for call in self.calls[name]), strict=True)
            shape = [sizes[0] if len(set(sizes)) == 1 else None for sizes in axes]
            specs[key] = tf.TensorSpec(shape, name=key)
        flat = tf.function(lambda xs: {"y": function(*map(xs.get, specs))}, autograph=False)
        return flat.get_concrete_function(specs)

    def check(self, name):
        """The later calls of a shape run general code, and read packed weights."""
        signature = self.model.signatures[name]
        results = [signature(**inputs) for inputs in self.calls[name]]
        for inputs, first in zip(self.calls[name], results, strict=True):
            assert_same(first, self.expected(name, inputs))
            np.testing.assert_array_equal(signature(**inputs)["y"], first["y"])

    def kernels(self, name):
        """Returns the kind of each kernel that the first call runs."""
        inputs = self.folder / "inputs.npz"
        np.savez(inputs, **self.calls[name][0])
        done = command("run", self.folder, "--signature", name, "--inputs", inputs, "--profile")
        rows = [line.split() for line in (done.stdout + done.stderr).splitlines()]
        return [row[3] for row in rows if len(row) > 3 and row[1].endswith("%")]

    def all_calls(self):
        return [(name, inputs) for name, calls in self.calls.items() for inputs in calls]

    def check_on_threads(self, counts):
        models = [statelift.load(self.folder, threads=count) for count in counts]
        for name, inputs in self.all_calls():
            first, *others = (model.signatures[name](**inputs)["y"] for model in models)
            for other in others:
                np.testing.assert_array_equal(other, first, name)

    def check_with(self, variable):
        """Checks every call in a process that has that environment variable set."""
        done = subprocess.run(
            [sys.executable, "-c", REPLAY],
            input=pickle.dumps((self.folder, 2, self.all_calls())),
            stdout=subprocess.PIPE,
            env=os.environ | {variable: "1"},
            check=True,
        )
        for call, result in zip(self.all_calls(), pickle.loads(done.stdout), strict=True):
            assert_same(result, self.expected(*call))
