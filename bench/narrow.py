"""Times a stack of products for each way of storing its weights, and prints a table."""

import functools
import statistics
import tempfile
import timeit
from collections.abc import Callable

import numpy as np
import statelift
import tensorflow as tf

# Each has the weights' size, their number, and the numbers of rows to time.
STACKS = [(2048, 1, (1, 8, 128)), (1024, 24, (1, 8))]
STORED = ["float32", "float16", "bfloat16", "int8", "uint8"]
ROUNDED = "float32, with `precision`"


def save(folder: str, size: int, count: int) -> None:
    """Saves a model with a signature for each dtype."""
    module = tf.Module()
    module.scale = tf.Variable(tf.fill([size], size**-0.5 / 64))
    module.weights = {dtype: [] for dtype in STORED}
    for _ in range(count):
        whole = np.random.default_rng(0).integers(-128, 128, (size, size))
        for dtype, weights in module.weights.items():
            values = {"int8": whole, "uint8": whole + 128}.get(dtype, whole * module.scale)
            weights.append(tf.Variable(tf.cast(values, dtype)))

    def stack(dtype: str, x: tf.Tensor) -> tf.Tensor:
        for stored in module.weights[dtype]:
            w = tf.cast(stored, tf.float32)
            w = w - 128 if dtype == "uint8" else w
            x @= w * module.scale if stored.dtype.is_integer else w
        return x

    spec = tf.TensorSpec([None, size], name="x")
    signatures = {d: tf.function(stack).get_concrete_function(d, spec) for d in STORED}
    tf.saved_model.save(module, folder, signatures)


def milliseconds(calls: list[Callable[[], object]]) -> list[float]:
    """The calls take turns, so that a busy machine slows them alike."""
    turns = [[min(timeit.repeat(call, number=1, repeat=12)) for call in calls] for _ in range(5)]
    return [1e3 * statistics.median(times) for times in zip(*turns, strict=True)]


def main() -> None:
    print("| Weights | Rows |", " | ".join([*STORED, ROUNDED]), "|")
    print("|---|" + "--:|" * (len(STORED) + 2))
    for size, count, heights in STACKS:
        with tempfile.TemporaryDirectory() as folder:
            save(folder, size, count)
            model = statelift.load(folder)
            signatures = [model.signatures[dtype] for dtype in STORED]
            signatures.append(statelift.load(folder, precision="bfloat16").signatures["float32"])
            for rows in heights:
                x = np.ones((rows, size), np.float32)
                times = milliseconds([functools.partial(each, x=x) for each in signatures])
                cells = " | ".join(f"{time:#.2g}" for time in times)
                print(f"| {count} of {size} by {size} | {rows} | {cells} |")


if __name__ == "__main__":
    main()
