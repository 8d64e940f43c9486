"""Between our own objects and an entry of `uns`, by a table of fields that each format module fills in.

A field names its stored key, so that code can be renamed freely, and its shape and range, which are checked on reading.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np

from .entries import Kind

T = TypeVar("T")
Entry: TypeAlias = Mapping[str, Any]
Sizes: TypeAlias = dict[str, int]

_DTYPE_KINDS = {float: "fiu", int: "iu", bool: "b", str: "OU"}


class FieldError(ValueError):
    """What is wrong with an entry, as the end of a sentence."""


@dataclass(frozen=True)
class Array:
    """An array, or a scalar if it has no `shape`. A named size is set by the first field that has it."""

    key: str
    shape: tuple[str | int, ...] = ()
    dtype: type = float
    _: KW_ONLY
    least: float = -np.inf
    index_of: str | None = None
    may_be_infinite: bool = False
    optional: bool = False

    def encode(self, value: Any) -> Any:
        return np.array(value, dtype=object if self.dtype is str else None) if isinstance(value, tuple) else value

    def decode(self, value: Any, path: str, sizes: Sizes) -> Any:
        array = np.asarray(value)
        is_text = array.dtype != object or all(isinstance(item, str) for item in array.flat)
        if array.ndim != len(self.shape) or (
            array.size and not (array.dtype.kind in _DTYPE_KINDS[self.dtype] and is_text)
        ):
            raise FieldError(
                f"has something other than {len(self.shape)}-dimensional {self.dtype.__name__} in {path!r}"
            )
        for size, found in zip(self.shape, array.shape, strict=True):
            if found != (wanted := sizes.setdefault(size, found) if isinstance(size, str) else size):
                raise FieldError(f"has {found:,} values along {path!r}, where its other fields have {wanted:,} {size}")
        if self.dtype in {float, int}:
            least, beyond = (self.least, np.inf) if self.index_of is None else (0, sizes[self.index_of])
            is_sound = (array >= least) & ((np.abs(array) < beyond) | self.may_be_infinite)
            if not is_sound.all():
                raise FieldError(f"has the impossible value {array[~is_sound].flat[0]} in {path!r}")
        return array if array.ndim else array.item()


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
        parts, sizes = dict.fromkeys(self.fields), sizes if self.key is None else dict(sizes)
        for attribute, field in self.fields.items():
            inner = "/".join(filter(None, [path, field.key]))
            if field.key is None:
                parts[attribute] = field.decode(entry, inner, sizes)
            elif isinstance(entry, Mapping) and field.key in entry:
                parts[attribute] = field.decode(entry[field.key], inner, sizes)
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
        try:
            version = Array("format_version", dtype=int, least=1).decode(entry["format_version"], "format_version", {})
            if version > self.version:
                raise ValueError(
                    f"This is a {self.kind.noun} of format version {version}, and this release reads up to version "
                    f"{self.version}. Upgrade cellmentor_sc."
                )
            for migrate in self.migrations[version - 1 :]:
                entry = migrate(entry)
            return self.record.decode(entry, "", {})
        except FieldError as fault:
            raise ValueError(
                f"The {self.kind.noun} {fault}. Use the object that it was made on, or run `{self.kind.maker}` again."
            ) from None
