"""A list whose items are made when they are first asked for."""

from collections.abc import Callable, Iterable, MutableSequence
from typing import Any, NamedTuple, TypeVar

Item = TypeVar("Item")


class _Unmade(NamedTuple):
    make: Callable[[], Any]


class LazyList(MutableSequence[Item]):
    """It compares, prints, joins and pickles as a list does. A slice or a copy is a plain list."""

    def __init__(self, makers: Iterable[Callable[[], Item]]) -> None:
        self._items: list[Any] = list(map(_Unmade, makers))

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        if isinstance(item := self._items[index], _Unmade):
            item = self._items[index] = item.make()
        return item

    def __setitem__(self, index: Any, value: Any) -> None:
        self._items[index] = value

    def __delitem__(self, index: Any) -> None:
        del self._items[index]

    def insert(self, index: int, value: Item) -> None:
        self._items.insert(index, value)

    def copy(self) -> list[Item]:
        return list(self)

    def sort(self, **options: Any) -> None:
        self._items = sorted(self, **options)

    def __eq__(self, other: object) -> bool:
        return list(self) == other

    def __add__(self, other: Iterable[Item]) -> list[Item]:
        return [*self, *other]

    def __radd__(self, other: Iterable[Item]) -> list[Item]:
        return [*other, *self]

    def __mul__(self, times: int) -> list[Item]:
        return list(self) * times

    __rmul__ = __mul__

    def __repr__(self) -> str:
        return repr(list(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)
