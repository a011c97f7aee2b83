import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

_Path: TypeAlias = str | bytes | os.PathLike[str] | os.PathLike[bytes]

__version__: str
OPEN_SIZE: int

class Error(Exception):
    """A problem with a model or its inputs. Its subclass, and its `kind`, say which sort."""

    kind: ClassVar[
        Literal[
            "bad_input", "failed_check", "unsupported", "damaged_file", "out_of_memory", "cancelled"
        ]
    ]

class BadInputError(Error):
    """An input, a name, an option or a path that you gave does not fit."""

class FailedCheckError(Error):
    """The model's own code refused its data, as with an Assert or a bad index."""

class UnsupportedError(Error):
    """The model or file is sound, but uses what statelift does not support."""

class DamagedFileError(Error):
    """A file is malformed or cut short, or has changed since it was loaded."""

class OutOfMemoryError(Error, MemoryError):
    """There is not enough memory."""

class CancelledError(Error):
    """The call was stopped. Ctrl-C raises KeyboardInterrupt instead."""

class TensorSpec:
    """What a signature says of an input or an output."""

    @property
    def name(self) -> str:
        """Its keyword, or its output's key."""
    @property
    def dtype(self) -> np.dtype[Any]:
        """A numpy dtype: object, for strings."""
    @property
    def shape(self) -> tuple[int | None, ...] | None:
        """Has None for each size that the model leaves open, and is None if even the rank is."""

class PureFunction:
    text: str
    variables: list[TensorSpec]
    inputs: list[TensorSpec]
    updates: list[TensorSpec]
    outputs: list[TensorSpec]
    errors: list[str]
    open_sizes: list[str]

class Signature:
    """One of a model's entry points."""

    def __call__(self, /, *arguments: object, **inputs: object) -> dict[str, NDArray[Any]]:
        """Runs it, and updates the model's variables. Only a function takes `arguments`."""
    @property
    def name(self) -> str:
        """Its key in model.signatures."""
    @property
    def inputs(self) -> dict[str, TensorSpec]:
        """The dtype and shape of each input."""
    @property
    def outputs(self) -> dict[str, TensorSpec]:
        """The dtype and shape of each output."""
    def to_jax(
        self,
        *,
        checks: Literal["raise", "return"] = "raise",
        custom_gradients: Literal["refuse", "ignore"] = "refuse",
    ) -> Callable[..., tuple[dict[str, Any], dict[str, Any]]]:
        """Returns it as a pure function for JAX: (state, **inputs) -> (state, outputs)."""

    _model: Model
    def _accept(self, name: str, value: object, /) -> NDArray[Any]: ...
    def _lower_for_jax(
        self,
        shapes: Mapping[str, Sequence[int]],
        constants: Mapping[str, object],
        dtypes: Mapping[str, np.dtype[Any]],
        has_x64: bool,
        is_for_derivatives: bool,
        /,
    ) -> PureFunction | str: ...

class Model:
    def __init__(
        self,
        path: _Path,
        tags: list[str],
        feeds: dict[str, str],
        fetches: dict[str, str],
        threads: int,
        allows_bfloat16: bool,
        /,
    ) -> None: ...
    def fork(self) -> Model: ...
    def signature_names(self) -> list[str]: ...
    def signature(self, name: str, /) -> Signature: ...
    def function_names(self) -> list[str]: ...
    def has_function(self, path: str, /) -> bool: ...
    def function(self, path: str, /) -> Signature: ...
    def variable_keys(self) -> list[str]: ...
    def has_variable(self, key: str, /) -> bool: ...
    def variable(self, key: str, /) -> NDArray[Any]: ...
    def set_variable(self, key: str, value: object, /) -> None: ...
    def reset(self) -> None: ...
    def save_state(self, path: _Path, /) -> None: ...
    def load_state(self, path: _Path, /) -> None: ...
    def save(self, folder: _Path, /) -> None: ...
    def compile_native(
        self,
        folder: _Path,
        signatures: list[str],
        shapes: dict[str, list[int]],
        constants: dict[str, object],
        name: str,
        target: str,
        cpu: str,
        /,
    ) -> None: ...
    def compile(
        self,
        folder: _Path,
        signatures: list[str],
        shapes: dict[str, list[int]],
        constants: dict[str, object],
        /,
    ) -> None: ...
