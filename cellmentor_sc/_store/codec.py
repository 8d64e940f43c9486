"""Between our own objects and an entry of `uns`, by a table of fields that each format module fills in.

A field names its stored key, so that code can be renamed freely, and its shape and range, which are checked on reading.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass
from typing import Any, Generic, TypeAlias

import numpy as np

from .._data.entries import Kind
from .._messages import quoted
from .._runtime import T

Entry: TypeAlias = Mapping[str, Any]
Sizes: TypeAlias = dict[str, int]

_DTYPE_KINDS = {float: "fiu", int: "iu", bool: "b", str: "OU"}
# Any other type is turned into the first.
_KEPT_DTYPES: dict[type, list[Any]] = {
    float: ["f8", "f4"],
    int: ["i8", "i4", "i2", "i1", "u4", "u2", "u1"],
    bool: [bool],
    str: [object],
}
# No fit gives such a number, and sums of its squares would overflow float32.
_BEYOND_ANY_VALUE = 1e18


class FieldError(ValueError):
    """What is wrong with an entry, as the end of a sentence."""


class _Size(int):
    """A length, with the field that set it: when another disagrees, either may be the damaged one."""

    path: str

    def __new__(cls, length: int, path: str) -> _Size:
        size = super().__new__(cls, length)
        size.path = path
        return size


@contextmanager
def _blaming(part: str) -> Iterator[None]:
    """Name the part of an entry on which a migration, a constructor or a custom field fails."""
    try:
        yield
    except FieldError:
        raise
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise FieldError(f"has something wrong in {part} ({type(error).__name__}: {error})") from error


@dataclass(frozen=True)
class Array:
    """An array, or a scalar if it has no `shape`. A named size is set by the first field that has it.

    Text that sets a size names that axis, so none of it may repeat.
    """

    key: str
    shape: tuple[str | int, ...] = ()
    dtype: type = float
    _: KW_ONLY
    least: float = -np.inf
    most: float = np.inf
    index_of: str | None = None
    may_be_infinite: bool = False
    optional: bool = False

    def encode(self, value: Any) -> Any:
        return np.array(value, dtype=object if self.dtype is str else None) if isinstance(value, tuple) else value

    def decode(self, value: Any, path: str, sizes: Sizes) -> Any:
        array = self._typed(value, path)
        if self.dtype is str and len(self.shape) == 1 and isinstance(self.shape[0], str) and self.shape[0] not in sizes:
            _check_names(array, path)
        for size, found in zip(self.shape, array.shape, strict=True):
            wanted = sizes.setdefault(size, _Size(found, path)) if isinstance(size, str) else size
            if found != wanted:
                other = (
                    f"{wanted.path!r} has {wanted:,} {size}" if isinstance(wanted, _Size) else f"it needs {wanted:,}"
                )
                raise FieldError(f"has {found:,} values along {path!r}, where {other}")
        if self.dtype in {float, int}:
            self._check_range(array, path, sizes)
        return array if array.ndim else array.item()

    def _typed(self, value: Any, path: str) -> np.ndarray:
        """Return the values in a type that every kernel takes."""
        array = np.asarray(value)
        is_text = array.dtype != object or all(issubclass(kind, str) for kind in set(map(type, array.flat)))
        fits = array.dtype.kind in _DTYPE_KINDS[self.dtype] and is_text
        if array.ndim != len(self.shape) or (array.size and not fits):
            wanted = f"a {len(self.shape)}-dimensional array of" if self.shape else "one"
            raise FieldError(f"has something other than {wanted} {self.dtype.__name__} in {path!r}")
        if fits and array.dtype in _KEPT_DTYPES[self.dtype]:
            return array
        return (array if fits else np.empty(array.shape)).astype(_KEPT_DTYPES[self.dtype][0])

    def _check_range(self, array: np.ndarray, path: str, sizes: Sizes) -> None:
        least, beyond = (self.least, _BEYOND_ANY_VALUE) if self.index_of is None else (0, sizes[self.index_of])
        # NaN is both the least and the greatest value, and passes no comparison.
        for value in (array.min(), array.max()) if array.size else ():
            if not (
                least <= value <= self.most and value > -_BEYOND_ANY_VALUE and (value < beyond or self.may_be_infinite)
            ):
                raise FieldError(f"has the impossible value {value} in {path!r}")


def _check_names(names: np.ndarray, path: str) -> None:
    if len(set(names.tolist())) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise FieldError(f"has {quoted(repeated)} more than once in {path!r}")


@dataclass(frozen=True)
class Record:
    """An object, with a field for each of its attributes. With no `key`, they and their sizes are its parent's."""

    key: str | None
    build: Callable[..., Any]
    fields: Mapping[str, Array | Record | Custom]
    optional: bool = False

    def encode(self, value: Any) -> dict[str, Any]:
        entry: dict[str, Any] = {}
        for attribute, field in self.fields.items():
            if (part := getattr(value, attribute)) is not None:
                entry |= field.encode(part) if field.key is None else {field.key: field.encode(part)}
        return entry

    def decode(self, entry: Any, path: str, sizes: Sizes) -> Any:
        if not isinstance(entry, Mapping):
            raise FieldError(f"has something other than a dict in {path!r}")
        parts, sizes = dict.fromkeys(self.fields), sizes if self.key is None else dict(sizes)
        for attribute, field in self.fields.items():
            inner = "/".join(filter(None, [path, field.key]))
            if field.key is None or field.key in entry:
                with _blaming(repr(inner) if inner else "its fields"):
                    parts[attribute] = field.decode(entry if field.key is None else entry[field.key], inner, sizes)
            elif not field.optional:
                raise FieldError(f"lacks its field {inner!r}, as after `anndata.concat` of objects with different ones")
        return self.build(**parts)


@dataclass(frozen=True)
class Custom:
    """A field that is neither an array nor a record."""

    key: str
    encode: Callable[[Any], Any]
    decode: Callable[[Any, str, Sizes], Any]
    optional: bool = False


@dataclass(frozen=True)
class Format(Generic[T]):
    """The newest layout of a kind of entry. The first of `migrations` turns version 1 into 2, and so on."""

    kind: Kind
    record: Record
    migrations: Sequence[Callable[[Entry], Entry]] = ()

    @property
    def version(self) -> int:
        return len(self.migrations) + 1

    def encode(self, value: T) -> dict[str, Any]:
        """Return the entry for `uns`: nested dicts with text keys, of arrays, numbers and text."""
        return {"kind": self.kind.name, "format_version": self.version, **self.record.encode(value)}

    def decode(self, entry: Entry) -> T:
        """Bring an entry up to date, check it, and build what it describes."""
        return self._load(entry)[1]

    def updated(self, entry: Entry) -> dict[str, Any]:
        """Return a checked entry in the newest layout, with the records that are no field of the table."""
        return {**self._load(entry)[0], "format_version": self.version}

    def _load(self, entry: Entry) -> tuple[Entry, T]:
        try:
            version = _VERSION.decode(entry, "", {})
            if version > self.version:
                raise ValueError(
                    f"This is a {self.kind.noun} of format version {version}, and this release reads up to version "
                    f"{self.version}. Upgrade cellmentor_sc."
                )
            with _blaming("its fields"):
                for migrate in self.migrations[version - 1 :]:
                    entry = migrate(entry)
                return entry, self.record.decode(entry, "", {})
        except FieldError as fault:
            raise ValueError(
                f"The {self.kind.noun} {fault}. Use the object that it was made on, or run `{self.kind.maker}` again."
            ) from fault.__cause__


_VERSION = Record(None, lambda version: version, {"version": Array("format_version", dtype=int, least=1)})
