"""What all results share: they are immutable, print well, and convert to dicts and data frames."""

import dataclasses
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from fractions import Fraction
from typing import TYPE_CHECKING, Any, TypeVar

from jockeyq.support.digits import fraction_text
from jockeyq.support.display import Block, as_html, as_text

if TYPE_CHECKING:
    import polars

Key = TypeVar("Key")
Value = TypeVar("Value")


class FrozenMap(Mapping[Key, Value]):
    """A read-only dict that, unlike a mapping proxy, can be pickled."""

    def __init__(self, items: Mapping[Key, Value] | Iterable[tuple[Key, Value]] = ()) -> None:
        self._items = dict(items)

    def __getitem__(self, key: Key) -> Value:
        return self._items[key]

    def __iter__(self) -> Iterator[Key]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __repr__(self) -> str:
        return repr(self._items)


class Result(ABC):
    """The base of results, each of which is a `@dataclass(frozen=True, repr=False, eq=False)`."""

    @abstractmethod
    def blocks(self) -> list[Block]:
        """The paragraphs and tables that a person reads, in a terminal, a notebook or a report."""

    @abstractmethod
    def to_frame(self) -> "polars.DataFrame":
        """The main table."""

    def to_dict(self) -> dict[str, Any]:
        """Plain values, as `--json` prints them."""
        return _plain_fields(self)

    def __repr__(self) -> str:
        return as_text(self.blocks())

    def _repr_html_(self) -> str:
        return as_html(self.blocks())


def plain(value: Any) -> Any:
    """`value` in JSON's types. An undefined number becomes None, infinity "inf" and a fraction "p/q"."""
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None if math.isnan(value) else str(value)
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, Fraction):
        return fraction_text(value)
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if hasattr(value, "to_dict"):
        return plain(value.to_dict())
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    return _plain_fields(value)


def _plain_fields(record: Any) -> dict[str, Any]:
    names = (field.name for field in dataclasses.fields(record))
    return {name: plain(getattr(record, name)) for name in names if not name.startswith("_")}
