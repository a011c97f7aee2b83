"""Times single ops beside TensorFlow, and fails if one is too slow or gives another answer.

The cases are in the folder `ops`. Each runs at a small and a large size, as a signature of a
SavedModel that both contenders load. A ratio is statelift's time over TensorFlow's, and the worst
come first.
"""

import argparse
import importlib
import math
import os
import pkgutil
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import numpy as np
import ops
import statelift
import tensorflow as tf
from contenders import Call
from ops.family import Case, Family
from recording import Arrays

LIMIT = 1.5
TURN_SECONDS = 0.012
FEWEST_TURNS, MOST_TURNS = 2, 5
# Both contenders' idle threads spin for a while before they sleep.
SETTLING_SECONDS = 0.004


@dataclass
class Result:
    name: str
    ours: float = math.inf
    theirs: float = math.inf
    fault: str = ""

    @property
    def ratio(self) -> float:
        return math.inf if self.fault else self.ours / self.theirs

    def __str__(self) -> str:
        if self.fault:
            return f"{'failed':>7} {'':>10} {'':>10}  {self.name}: {self.fault}"
        return f"{self.ratio:7.2f} {self.ours * 1e3:10.3f} {self.theirs * 1e3:10.3f}  {self.name}"


def families() -> Iterator[Family]:
    for entry in pkgutil.iter_modules(ops.__path__):
        module = importlib.import_module(f"ops.{entry.name}")
        yield from (value for value in vars(module).values() if isinstance(value, Family))


def trace(case: Case, root: tf.Module, *, open_sizes: bool) -> tuple[Any, Arrays]:
    """The case as a concrete function, and its inputs. `root` is given its variables and tables."""
    np.random.seed(0)
    arguments = {f"x{i}": value for i, value in enumerate(case.arguments(case.size))}
    inputs = {name: value for name, value in arguments.items() if isinstance(value, np.ndarray)}
    root.state += [value for value in arguments.values() if hasattr(value, "_trackable_children")]

    def function(**tensors: tf.Tensor) -> dict[str, tf.Tensor]:
        results = case.function(*(arguments | tensors).values())
        flat = tf.nest.flatten(results, expand_composites=True)
        return {f"y{i}": result for i, result in enumerate(flat)}

    specs = {
        name: tf.TensorSpec([None] * x.ndim if open_sizes else x.shape, x.dtype, name)
        for name, x in inputs.items()
    }
    return tf.function(function, autograph=False).get_concrete_function(**specs), inputs


def check(case: Case, actual: Arrays, expected: Arrays) -> None:
    for name, value in expected.items():
        ours, theirs = np.asarray(actual[name]), np.asarray(value, actual[name].dtype)
        if case.tolerance is None:
            np.testing.assert_equal(ours.shape, theirs.shape)
        elif theirs.dtype.kind in "biuO":
            np.testing.assert_array_equal(ours, theirs, strict=True)
        else:
            wide = np.complex128 if theirs.dtype.kind == "c" else np.float64
            ours, theirs = ours.astype(wide), theirs.astype(wide)
            largest = np.abs(theirs[np.isfinite(theirs)]).max(initial=0)
            np.testing.assert_allclose(ours, theirs, 0, case.tolerance * largest, strict=True)


def turn(call: Call) -> float:
    time.sleep(SETTLING_SECONDS)
    times: list[float] = []
    deadline = time.perf_counter() + TURN_SECONDS
    while (start := time.perf_counter()) < deadline or not times:
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def measure(case: Case, inputs: Arrays, ours: Callable[..., Arrays], theirs: Any) -> Result:
    # Numbers are read in place, but each contender must make its own strings from Python's.
    numbers = {name: tf.constant(x) for name, x in inputs.items() if x.dtype != object}
    strings = {name: x for name, x in inputs.items() if x.dtype == object}

    def call_ours() -> Arrays:
        return ours(**inputs)

    def call_theirs() -> Arrays:
        tensors = numbers | {name: tf.constant(x) for name, x in strings.items()}
        return {name: value.numpy() for name, value in theirs(**tensors).items()}

    try:
        check(case, call_ours(), call_theirs())
    except (AssertionError, statelift.Error) as error:
        return Result(case.name, fault=" ".join(str(error).split())[:200])
    result = Result(case.name)
    for turns in range(1, MOST_TURNS + 1):
        result.ours = min(result.ours, turn(call_ours))
        result.theirs = min(result.theirs, turn(call_theirs))
        # A close or a bad result gets more turns, so that noise does not decide it.
        if turns >= FEWEST_TURNS and (result.ratio < 1 or result.ratio > 3 * LIMIT):
            break
    return result


def sweep(cases: list[Case], *, open_sizes: bool) -> list[Result]:
    root = tf.Module()
    root.state = []
    traced = [trace(case, root, open_sizes=open_sizes) for case in cases]
    signatures = {f"case{i}": function for i, (function, _) in enumerate(traced)}
    with tempfile.TemporaryDirectory() as folder:
        tf.saved_model.save(root, folder, signatures)
        ours, theirs = statelift.load(folder), tf.saved_model.load(folder)
        return [
            measure(case, inputs, ours.signatures[key], theirs.signatures[key])
            for case, (_, inputs), key in zip(cases, traced, signatures, strict=True)
        ]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "patterns", nargs="*", metavar="REGEX", help="run the cases with FAMILY/OP/SIZE that match"
    )
    parser.add_argument("--open", action="store_true", help="declare every size as None")
    args = parser.parse_args()

    pattern = re.compile("|".join(args.patterns))
    results = []
    for family in families():
        if cases := [case for case in family.cases if pattern.search(case.name)]:
            results += sweep(cases, open_sizes=args.open)
    if not results:
        sys.exit("no case matches; their names are in bench/ops")

    print(f"{'ratio':>7} {'statelift':>10} {'TensorFlow':>10}  (times in ms)")
    print(*sorted(results, key=lambda result: -result.ratio), sep="\n")
    if ratios := [result.ratio for result in results if not result.fault]:
        print(f"geometric mean of {len(ratios)} ratios: {statistics.geometric_mean(ratios):.2f}")
    if bad := sum(result.ratio > LIMIT for result in results):
        sys.exit(f"{bad} of {len(results)} failed, or took over {LIMIT} times TensorFlow's time")


if __name__ == "__main__":
    main()
