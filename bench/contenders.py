"""Times one contender on one recorded workload, and prints JSON. run.py starts it for each pair.

A contender imports its own packages, since a cold start must pay for those and for no others.
"""

import functools
import itertools
import json
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from recording import CHECKED_CALLS, SIGNATURE, Arrays, Recording

Call = Callable[[], Arrays]
# Puts inputs in the form that the contender takes fastest. Only the call that it returns is timed.
Bind = Callable[[Arrays], Call]

SECONDS = 1.0
FEWEST_CALLS = 5


def with_statelift(recording: Recording) -> Bind:
    import statelift

    step = statelift.load(recording.model).signatures[SIGNATURE]
    return lambda inputs: lambda: step(**inputs)


def with_tensorflow(recording: Recording, *, jit_compile: bool) -> Bind:
    import tensorflow as tf

    model = tf.saved_model.load(str(recording.model))
    function = tf.function(lambda **x: model.signatures[SIGNATURE](**x), jit_compile=jit_compile)
    _, specs = model.signatures[SIGNATURE].structured_input_signature
    step = function.get_concrete_function(**specs)

    def bind(inputs: Arrays) -> Call:
        tensors = {name: tf.constant(value) for name, value in inputs.items()}
        return lambda: {name: value.numpy() for name, value in step(**tensors).items()}

    return bind


def with_jaxlib(recording: Recording) -> Bind:
    import jax
    from jax.extend import backend
    from jaxlib import xla_client
    from safetensors.numpy import load_file

    jax.config.update("jax_enable_x64", True)
    entry = json.loads((recording.bundle / "manifest.json").read_text())["signatures"][SIGNATURE]
    variables = load_file(recording.bundle / "state.safetensors")
    state = {key: jax.numpy.array(value) for key, value in variables.items()}
    client = backend.get_backend("cpu")
    executable = client.compile_and_load(
        (recording.bundle / entry["file"]).read_text(),
        xla_client.DeviceList(tuple(client.devices()[:1])),
        backend.get_compile_options(1, 1),
    )

    def call(inputs: dict[str, Any]) -> Arrays:
        arguments = [
            state[a["variable"]] if "variable" in a else inputs[a["input"]]
            for a in entry["arguments"]
        ]
        outputs = {}
        for result, value in zip(entry["results"], executable.execute(arguments), strict=True):
            if "variable" in result:
                state[result["variable"]] = value
            else:
                outputs[result["output"]] = np.asarray(value)
        if code := outputs.pop("_error", 0):
            raise RuntimeError(entry["errors"][code - 1])
        return outputs

    return lambda inputs: functools.partial(call, jax.device_put(inputs))


CONTENDERS: dict[str, Callable[[Recording], Bind]] = {
    "statelift": with_statelift,
    "TensorFlow": functools.partial(with_tensorflow, jit_compile=False),
    "TensorFlow with XLA": functools.partial(with_tensorflow, jit_compile=True),
    "jaxlib": with_jaxlib,
}


def calls_of(recording: Recording, bind: Bind) -> Iterator[Call]:
    count = recording.index["calls"]
    if count == 1:
        return itertools.repeat(bind(recording.inputs()))
    return (bind(recording.inputs(call)) for call in range(count))


def median_time(calls: Iterator[Callable[[], object]]) -> float:
    times = []
    deadline = time.perf_counter() + SECONDS
    for call in calls:
        start = time.perf_counter()
        call()
        end = time.perf_counter()
        times.append(end - start)
        if end > deadline and len(times) >= FEWEST_CALLS:
            break
    return statistics.median(times)


def measure(contender: str, recording: Recording, started: float) -> dict[str, float]:
    """`started` is the monotonic clock, which all processes share, just before this one began."""
    calls = calls_of(recording, CONTENDERS[contender](recording))
    first = next(calls)()
    start = time.monotonic() - started
    recording.check(0, first)
    for call in range(1, CHECKED_CALLS):
        recording.check(call, next(calls)())
    return {"start": start, "call": median_time(calls)}


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1], Recording(sys.argv[2]), float(sys.argv[3]))))
