"""Compiles and runs stateful TensorFlow models, without TensorFlow.

model = statelift.load("saved_model")
outputs = model.signatures["train"](x=x, y=y)  # Updates model.variables.
model.save("trained")
"""

from __future__ import annotations

import copy
import operator
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal, Self

from statelift import _native
from statelift._mappings import Variables, View
from statelift._native import (
    BadInputError,
    CancelledError,
    DamagedFileError,
    Error,
    FailedCheckError,
    OutOfMemoryError,
    Signature,
    TensorSpec,
    UnsupportedError,
)

if TYPE_CHECKING:
    from statelift._native import _Path

__all__ = [
    "BadInputError",
    "CancelledError",
    "DamagedFileError",
    "Error",
    "FailedCheckError",
    "Model",
    "OutOfMemoryError",
    "Signature",
    "TensorSpec",
    "UnsupportedError",
    "Variables",
    "load",
]
__version__: str = _native.__version__


def _sizes(name: str, shape: Any) -> list[int]:
    try:
        sizes = [None if size is None else operator.index(size) for size in shape]
        if all(size is None or 0 <= size < 2**63 for size in sizes):
            return [_native.OPEN_SIZE if size is None else size for size in sizes]
    except TypeError:
        pass
    raise BadInputError(
        f"the shape of '{name}' must be a list of sizes such as (None, 8, 28), not {shape!r}"
    )


class Model:
    """A loaded model. Its variables keep their values from call to call.

    Each method raises Error for a problem with the model or a file, and then changes nothing.
    """

    signatures: Mapping[str, Signature]
    """Its entry points. Each takes inputs by name, and returns a dict of arrays.

    A name that no signature has is looked up in `functions`, which it lists if there are none.
    """

    functions: Mapping[str, Signature]
    """Its saved tf.functions, by their paths of attributes, such as `encoder.call`."""

    variables: Variables
    """Its variables, by checkpoint key or unique name. Reading gives a copy, and assigning sets."""

    def __init__(
        self,
        path: _Path,
        *,
        tags: str | Iterable[str] = (),
        feeds: Mapping[str, str] | None = None,
        fetches: Mapping[str, str] | None = None,
        threads: int | None = None,
        precision: Literal["float32", "bfloat16"] = "float32",
    ) -> None:
        """The same as statelift.load."""
        chosen = tags.split(",") if isinstance(tags, str) else list(tags)
        if threads is not None and threads < 1:
            raise BadInputError(f"threads must be at least 1, not {threads}")
        if precision not in ("float32", "bfloat16"):
            raise BadInputError(f"precision must be 'float32' or 'bfloat16', not {precision!r}")
        feeds, fetches = dict(feeds or {}), dict(fetches or {})
        rounds = precision == "bfloat16"
        self._wrap(_native.Model(path, chosen, feeds, fetches, threads or 0, rounds))

    def _wrap(self, model: _native.Model) -> None:
        names = model.signature_names()
        self._model = model
        self.signatures = View(
            names.copy if names else model.function_names,
            lambda name: name in names or model.has_function(name),
            model.signature,
        )
        self.functions = View(model.function_names, model.has_function, model.function)
        self.variables = Variables(model)

    def fork(self) -> Self:
        """Returns a model with the same code and a state of its own, a copy of this one's.

        Neither sees the other's later writes, either may outlive the other, and their calls run at
        once. They share each tensor and table until it is written, so a fork costs very little.
        """
        fork = copy.copy(self)
        fork._wrap(self._model.fork())
        return fork

    def reset(self) -> None:
        """Puts the variables and tables back as they were when the model was loaded."""
        self._model.reset()

    def save_state(self, path: _Path) -> None:
        """Writes the model's state to a .safetensors or .npz file, whole or not at all."""
        self._model.save_state(path)

    def load_state(self, path: _Path) -> None:
        """Takes all of the state in a .safetensors or .npz file, or none of it."""
        self._model.load_state(path)

    def save(self, path: _Path) -> None:
        """Writes a SavedModel folder with the current variables and tables."""
        self._model.save(path)

    def compile(
        self,
        path: _Path,
        *,
        signatures: str | Iterable[str] | None = None,
        shapes: Mapping[str, Iterable[int | None]] | None = None,
        constants: Mapping[str, object] | None = None,
        native: bool = False,
        name: str | None = None,
        target: Literal["x86_64", "aarch64"] | None = None,
        cpu: str | None = None,
    ) -> None:
        """Writes a bundle folder: StableHLO for XLA or IREE, with the current variables.

        `signatures` names one or several, and the default is all. `shapes` fixes sizes that the
        model leaves open; those that it omits, or gives as None, stay open. `constants` compiles
        inputs' values in, which one that decides a shape needs. A signature with open sizes or
        with checks, such as Assert, gives `_error` last.

        With `native`, it writes a C library in place of the bundle. Its names begin with `name`,
        or "model". `target` is its architecture, and `cpu` the one processor to compile for.
        """
        names = [signatures] if isinstance(signatures, str) else list(signatures or ())
        sizes = {key: _sizes(key, shape) for key, shape in (shapes or {}).items()}
        values = dict(constants or {})
        if native:
            prefix = "model" if name is None else name
            self._model.compile_native(path, names, sizes, values, prefix, target or "", cpu or "")
        elif (name, target, cpu) != (None, None, None):
            raise BadInputError("`name`, `target` and `cpu` are for a library; pass native=True")
        else:
            self._model.compile(path, names, sizes, values)


def load(
    path: _Path,
    *,
    tags: str | Iterable[str] = (),
    feeds: Mapping[str, str] | None = None,
    fetches: Mapping[str, str] | None = None,
    threads: int | None = None,
    precision: Literal["float32", "bfloat16"] = "float32",
) -> Model:
    """Opens a SavedModel, a frozen graph or a .mlir file. Raises Error if it cannot.

    `tags` picks one of a SavedModel's graphs. `feeds` and `fetches` map names to the tensors of a
    frozen or TensorFlow 1 graph, and make the signature serving_default. `threads` is the most
    that a call may use: by default, one for each core that the process may run on.
    `precision="bfloat16"` rounds the factors of large products, if that is faster on this CPU.
    """
    return Model(
        path, tags=tags, feeds=feeds, fetches=fetches, threads=threads, precision=precision
    )
