"""Compiles and runs stateful TensorFlow models, without TensorFlow."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from statelift import _native
from statelift._native import Error, Signature

if TYPE_CHECKING:
    from numpy.typing import NDArray

__all__ = ["Error", "Model", "Signature", "load"]

_Value = TypeVar("_Value")


class _UnknownNameError(Error, KeyError):
    """Also a KeyError, as a mapping's must be."""

    __str__ = Error.__str__


class _View(Mapping[str, _Value]):
    """A mapping whose values the model fetches when they are asked for."""

    def __init__(
        self,
        names: Callable[[], list[str]],
        has: Callable[[str], bool],
        fetch: Callable[[str], _Value],
    ) -> None:
        self._names, self._has, self._fetch = names, has, fetch

    def __getitem__(self, name: str) -> _Value:
        try:
            return self._fetch(str(name))
        except Error as error:
            if name in self:
                raise
            raise _UnknownNameError(*error.args) from None

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self._has(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names())

    def __len__(self) -> int:
        return len(self._names())

    def __repr__(self) -> str:
        return f"<mapping with the keys {self._names()}>"


class Model:
    """A loaded model. Its variables keep their values from call to call."""

    signatures: Mapping[str, Signature]
    """Its entry points. Each takes inputs by name, and returns a dict of arrays."""

    variables: Mapping[str, NDArray[Any]]
    """A copy of each variable, by its checkpoint key or, where that is unique, its name."""

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        tags: str | Iterable[str] = (),
        feeds: Mapping[str, str] | None = None,
        fetches: Mapping[str, str] | None = None,
        threads: int | None = None,
    ) -> None:
        chosen = tags.split(",") if isinstance(tags, str) else list(tags)
        if threads is not None and threads < 1:
            raise Error(f"threads must be at least 1, not {threads}")
        model = _native.Model(path, chosen, dict(feeds or {}), dict(fetches or {}), threads or 0)
        names = model.signature_names()
        self.signatures = _View(names.copy, names.__contains__, model.signature)
        self.variables = _View(model.variable_keys, model.has_variable, model.variable)


def load(
    path: str | os.PathLike[str],
    *,
    tags: str | Iterable[str] = (),
    feeds: Mapping[str, str] | None = None,
    fetches: Mapping[str, str] | None = None,
    threads: int | None = None,
) -> Model:
    """Opens a SavedModel, a frozen graph or a .mlir file. Raises Error if it cannot.

    `tags` picks one of a SavedModel's graphs. `feeds` and `fetches` map names to the tensors of a
    frozen or TensorFlow 1 graph, and make the signature serving_default. `threads` is the most
    that a call may use: by default, one for each core that the process may run on.
    """
    return Model(path, tags=tags, feeds=feeds, fetches=fetches, threads=threads)
