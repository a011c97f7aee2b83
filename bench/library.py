"""Measures a C library beside LiteRT and the engine, on one thread, and prints a table.

It needs the package ai-edge-litert, and a C++ compiler to link each library.
"""

import argparse
import contextlib
import ctypes
import functools
import importlib.util
import itertools
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import statelift
from contenders import median_time
from recording import CHECKED_CALLS, SIGNATURE, Arrays, Recording
from report import DASH, cell

WORKLOADS = [
    "gru_frame",
    "kalman_loop",
    "online_sgd_loop",
    "decoder_token",
    "mlp_training",
    "mobilenet_v2",
]
PROCESSES = 3

# The first function makes a call, and the second reads the last call's outputs.
Step = tuple[Callable[[], object], Callable[[], Arrays]]
# A contender imports its packages, and returns what loads the model and binds its inputs.
Load = Callable[[Arrays], Step]


def with_library(recording: Recording) -> Load:
    manifest = json.loads((recording.folder / "library/manifest.json").read_text())
    entry = manifest["signatures"][SIGNATURE]

    def load(inputs: Arrays) -> Step:
        code = ctypes.CDLL(str(recording.folder / "library.so"))
        code.model_create.restype = ctypes.c_void_p
        outputs = {r["output"]: np.zeros(r["shape"], r["dtype"]) for r in entry["results"]}
        arrays = [*(inputs[a["input"]] for a in entry["arguments"]), *outputs.values()]
        pointers = map(ctypes.c_void_p, [code.model_create(), *(a.ctypes.data for a in arrays)])
        return functools.partial(code[entry["symbol"]], *pointers), lambda: outputs

    return load


def with_litert(recording: Recording) -> Load:
    from ai_edge_litert.interpreter import Interpreter

    def load(inputs: Arrays) -> Step:
        interpreter = Interpreter(str(recording.folder / "model.tflite"), num_threads=1)
        interpreter.allocate_tensors()
        runner = interpreter.get_signature_runner(SIGNATURE)
        ins, outs = runner.get_input_details(), runner.get_output_details()

        def call() -> None:
            # LiteRT may reuse an input's memory during a call.
            for name, value in inputs.items():
                interpreter.set_tensor(ins[name]["index"], value)
            interpreter.invoke()

        return call, lambda: {name: interpreter.get_tensor(outs[name]["index"]) for name in outs}

    return load


def with_engine(recording: Recording) -> Load:
    def load(inputs: Arrays) -> Step:
        step = statelift.load(recording.model, threads=1).signatures[SIGNATURE]
        outputs: Arrays = {}
        return lambda: outputs.update(step(**inputs)), lambda: outputs

    return load


CONTENDERS = {"library": with_library, "LiteRT": with_litert, "engine": with_engine}


def measure(contender: str, recording: Recording) -> list[float]:
    """Returns the seconds to the first result, and those of a later call."""
    load, inputs = CONTENDERS[contender](recording), recording.inputs()
    start = time.perf_counter()
    call, outputs = load(inputs)
    call()
    first = time.perf_counter() - start
    for index in range(CHECKED_CALLS):
        recording.check(index, outputs())
        call()
    return [first, median_time(itertools.repeat(call))]


def prepare(recording: Recording) -> None:
    import tensorflow as tf
    from tensorflow.lite.python.convert_phase import ConverterError

    folder = recording.folder / "library"
    statelift.load(recording.model).compile(folder, native=True)
    whole = ["-Wl,--whole-archive", str(folder / "libmodel.a"), "-Wl,--no-whole-archive"]
    subprocess.run(["c++", "-shared", "-s", *whole, "-o", f"{folder}.so"], check=True)
    converted = recording.folder / "model.tflite"
    if not converted.exists():
        converter = tf.lite.TFLiteConverter.from_saved_model(str(recording.model))
        with contextlib.suppress(ConverterError):
            converted.write_bytes(converter.convert())


def code_bytes(recording: Recording) -> int:
    """Returns the size of the stripped library, less its variables and constants."""
    archive = recording.folder / "library/libmodel.a"
    symbols = subprocess.check_output(["nm", "--print-size", archive], text=True).splitlines()
    weights = sum(int(line.split()[1], 16) for line in symbols if " model.data." in line)
    return (recording.folder / "library.so").stat().st_size - weights


def milliseconds(recording: Recording) -> dict[str, list[str]]:
    """The contenders take turns, each in fresh processes."""
    runs: dict[str, list[list[float]]] = {contender: [] for contender in CONTENDERS}
    if not (recording.folder / "model.tflite").exists():
        del runs["LiteRT"]
    for _, contender in itertools.product(range(PROCESSES), runs):
        command = [sys.executable, __file__, recording.name, "--only", contender]
        runs[contender].append(json.loads(subprocess.check_output(command)))
    return {
        contender: [cell(statistics.median(times), 1e3) for times in zip(*each, strict=True)]
        for contender, each in runs.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=WORKLOADS, help="workloads of workloads.py")
    parser.add_argument("--only", choices=CONTENDERS, help="time one, in this process")
    options = parser.parse_args()
    if options.only:
        print(json.dumps(measure(options.only, Recording(options.names[0]))))
        return
    package = importlib.util.find_spec("ai_edge_litert")
    if package is None or package.origin is None:
        sys.exit("LiteRT is missing: pip install ai-edge-litert")
    litert_bytes = Path(package.origin).with_name("libLiteRt.so").stat().st_size

    import workloads

    recordings = [workloads.record(name, *workloads.WORKLOADS[name]) for name in options.names]
    for recording in recordings:
        prepare(recording)
    print(
        "| Workload | Code, KB | LiteRT | First result, ms | LiteRT | Call, ms | LiteRT | Engine |"
    )
    print("|---|" + "--:|" * 7)
    for recording in recordings:
        times = milliseconds(recording)
        ours, litert, engine = (times.get(each, [DASH] * 2) for each in CONTENDERS)
        sizes = [cell(size, 1e-3) for size in (code_bytes(recording), litert_bytes)]
        cells = [
            recording.index["title"],
            *sizes,
            ours[0],
            litert[0],
            ours[1],
            litert[1],
            engine[1],
        ]
        print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
