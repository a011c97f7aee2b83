"""How a case of the sweep is declared, and the random inputs that cases share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

Array = NDArray[Any]
Function = Callable[..., Any]
Arguments = Callable[[int], Sequence[Any]]


@dataclass
class Case:
    name: str
    function: Function
    arguments: Arguments
    size: int
    tolerance: float | None


class Family:
    """Cases that share a SavedModel. `sizes` are the default small and large values of `n`."""

    def __init__(self, name: str, sizes: Sequence[int]) -> None:
        self.name = name
        self.sizes = sizes
        self.cases: list[Case] = []

    def add(
        self,
        name: str,
        function: Function,
        arguments: Arguments,
        *,
        sizes: Sequence[int] = (),
        tolerance: float | None = 1e-3,
    ) -> None:
        """Adds a case for each size `n`, which times `function(*arguments(n))`.

        Numpy arrays become the signature's inputs. Other arguments, such as numbers, variables and
        tables, are part of the model. `tolerance` is relative to an output's largest element. With
        None, as for random results, only shapes are compared.
        """
        for size in sizes or self.sizes:
            self.cases.append(
                Case(f"{self.name}/{name}/{size}", function, arguments, size, tolerance)
            )


def floats(*shape: int, dtype: Any = np.float32) -> Array:
    """Standard normal values, in both parts if `dtype` is complex."""
    values: Array = np.random.standard_normal(shape)
    if np.dtype(dtype).kind == "c":
        values = values + 1j * np.random.standard_normal(shape)
    return values.astype(dtype)


def uniform(*shape: int, low: float = 0, high: float = 1, dtype: Any = np.float32) -> Array:
    return np.random.uniform(low, high, shape).astype(dtype)


def integers(limit: int, *shape: int, dtype: Any = np.int32) -> Array:
    return np.random.randint(limit, size=shape).astype(dtype)


def longs(limit: int, *shape: int) -> Array:
    return integers(limit, *shape, dtype=np.int64)


def flags(*shape: int) -> Array:
    return uniform(*shape) < 0.5


def gradient(function: Function) -> Function:
    """The gradient of the squares of `function`'s result, by its first argument."""

    def differentiate(x: tf.Tensor, *others: Any) -> tf.Tensor:
        y = function(x, *others)
        return tf.convert_to_tensor(tf.gradients(y, x, y)[0])

    return differentiate
