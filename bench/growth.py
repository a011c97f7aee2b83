"""Shows how statelift's compile time and memory grow with a model, and with the count of calls."""

import argparse
import functools
import multiprocessing
import os
import re
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import TypeVar

import statelift
from recording import SIGNATURE, Recording

SIZES = 30, 300
CALLS = 1_000_000

Figures = TypeVar("Figures")


def megabytes(field: str) -> float:
    # getrusage would not do for the peak: a process inherits that from its parent.
    (kilobytes,) = re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kilobytes) * 1024 / 1e6


def first_call(recording: Recording) -> tuple[float, float]:
    """The seconds and the peak megabytes that loading, compiling and one call add."""
    inputs, before, start = recording.inputs(), megabytes("VmRSS"), time.perf_counter()
    outputs = statelift.load(recording.model).signatures[SIGNATURE](**inputs)
    cost = time.perf_counter() - start, megabytes("VmHWM") - before
    recording.check(0, outputs)
    return cost


def many_calls(recording: Recording) -> tuple[float, float]:
    """The resident megabytes after the first call, and after the last."""
    step, inputs = statelift.load(recording.model).signatures[SIGNATURE], recording.inputs()
    step(**inputs)
    before = megabytes("VmRSS")
    for _ in range(CALLS):
        step(**inputs)
    return before, megabytes("VmRSS")


def in_fresh_process(measure: Callable[[Recording], Figures], recording: Recording) -> Figures:
    with tempfile.TemporaryDirectory() as cache:
        os.environ["STATELIFT_CACHE_DIR"] = cache
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            return pool.submit(measure, recording).result()


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # Imported here, or the measured processes would hold TensorFlow too.
    from workloads import WORKLOADS, adam_step, deep_mlp, record

    for build, unit in [(deep_mlp, "layers"), (adam_step, "variables")]:
        title = f"{build.__name__}, {SIZES[0]} to {SIZES[1]} {unit}"
        models = [
            record(f"{build.__name__}_{n}", title, functools.partial(build, n)) for n in SIZES
        ]
        (t0, m0), (t1, m1) = (in_fresh_process(first_call, model) for model in models)
        print(f"{title}:")
        print(f"  time to the first result  {t0:7.2f} to {t1:7.2f} s   {t1 / t0:5.1f}x")
        print(f"  peak memory added         {m0:7.1f} to {m1:7.1f} MB  {m1 / m0:5.1f}x")

    before, after = in_fresh_process(many_calls, record("gru_frame", *WORKLOADS["gru_frame"]))
    print(f"gru_frame, {CALLS:,} calls:")
    print(f"  resident size             {before:7.1f} to {after:7.1f} MB")


if __name__ == "__main__":
    main()
