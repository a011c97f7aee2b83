"""A model's signatures and variables, as mappings that fetch a value when it is asked for."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, MutableMapping
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

from statelift import _native
from statelift._native import BadInputError

if TYPE_CHECKING:
    from numpy.typing import NDArray

_Value = TypeVar("_Value")


class _UnknownNameError(BadInputError, KeyError):
    """An unknown key. It is also a KeyError, as the Mapping protocol requires."""

    __str__ = BadInputError.__str__


class View(Mapping[str, _Value]):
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
        except BadInputError as error:
            self._raise(error, name)

    def _raise(self, error: BadInputError, name: str) -> NoReturn:
        if name in self:
            raise error
        raise _UnknownNameError(*error.args) from None

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self._has(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names())

    def __len__(self) -> int:
        return len(self._names())

    def __repr__(self) -> str:
        return f"<mapping with the keys {self._names()}>"


class Variables(View["NDArray[Any]"], MutableMapping[str, "NDArray[Any]"]):
    """A model's variables, by checkpoint key or, where that is unique, by name.

    Reading one gives a copy. Assigning to one copies the value in, cast as an input is.
    """

    def __init__(self, model: _native.Model) -> None:
        super().__init__(model.variable_keys, model.has_variable, model.variable)
        self._model = model

    def __setitem__(self, name: str, value: object) -> None:
        try:
            self._model.set_variable(str(name), value)
        except BadInputError as error:
            self._raise(error, name)

    def __delitem__(self, name: str) -> None:
        raise TypeError("a model's variables cannot be deleted; assign to one, or reset() them all")
