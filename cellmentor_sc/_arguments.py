"""The arguments that many functions take, and their checks."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Literal, TypeAlias

import numpy as np

from ._messages import quoted

Seed: TypeAlias = int | np.random.Generator | None
Values: TypeAlias = Literal["linear", "log", "log2", "log10"]
AnyValues: TypeAlias = Literal["linear", "log", "log2", "log10", "scaled"]


@dataclass(frozen=True)
class Matrix:
    """What the user has said of the matrix to read."""

    layer: str | None = None
    use_raw: bool | None = None
    gene_symbols: str | None = None
    values: Values | None = None


def whole_number(name: str, value: Any, *, least: int = 1, most: float = np.inf) -> int:
    """Refuse anything but a whole number from `least` to `most`."""
    if not isinstance(value, Integral) or isinstance(value, bool) or not least <= int(value) <= most:
        limit = "up" if most == np.inf else f"to {most:,}"
        raise ValueError(f"`{name}={value!r}` must be a whole number, from {least:,} {limit}.")
    return int(value)


def one_of(name: str, value: Any, known: Collection[str]) -> Any:
    """Refuse anything but one of some names."""
    if value not in list(known):
        raise ValueError(f"`{name}={value!r}` is not known. Pass one of {quoted(known, 30)}.")
    return value


def chosen_key(key: str | None, keys: Collection[str], default: str | None, noun: str) -> str:
    """Return the `key=` that was passed, or else the only one of `keys`, or else the default."""
    chosen = key or (next(iter(keys)) if len(keys) == 1 else default)
    if chosen is None or chosen not in keys:
        fault = f"There is no {noun} under the key {key!r}" if key else f"There is more than one {noun}"
        raise KeyError(f"{fault}. Pass one of these as `key=`: {quoted(keys)}.")
    return chosen
