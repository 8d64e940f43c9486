"""From a flavor and the user's own choices to the settings of a fit."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from .._messages import quoted
from .._nmf.fit import MOST_FACTORS
from .._nmf.settings import FLAVORS, Flavor, Settings
from .._nmf.starts import STARTS

MOST_GRID_POINTS = 256
MOST_ITERATIONS = 100_000


def resolve_settings(flavor: Flavor, **choices: Any) -> Settings:
    """Return the flavor's row, with each choice that is not `None` checked and put in."""
    settings = FLAVORS[_one_of("flavor", flavor, FLAVORS)]
    settings = replace(
        settings, **{name: _checked(name, value) for name, value in choices.items() if value is not None}
    )
    n_points = len(settings.alpha) * len(settings.beta) * len(settings.gamma) * len(settings.delta)
    if n_points > MOST_GRID_POINTS:
        raise ValueError(
            f"`alpha`, `beta`, `gamma` and `delta` make a grid of {n_points:,} fits, and the limit is "
            f"{MOST_GRID_POINTS}. Pass fewer values."
        )
    return settings


def whole_number(name: str, value: Any, most: float = np.inf) -> int:
    """Refuse anything but a whole number from 1 to `most`."""
    if not isinstance(value, Integral) or isinstance(value, bool) or not 1 <= int(value) <= most:
        limit = "or more" if most == np.inf else f"to {most:,}"
        raise ValueError(f"`{name}={value!r}` must be a whole number, from 1 {limit}.")
    return int(value)


def _checked(name: str, value: Any) -> Any:
    match name:
        case "n_factors" if isinstance(value, str):
            if value != "estimate":
                raise ValueError(f"`n_factors={value!r}` is not known. Pass a whole number, or 'estimate'.")
            return value
        case "n_factors":
            return whole_number(name, value, MOST_FACTORS)
        case "n_iter":
            return whole_number(name, value, MOST_ITERATIONS)
        case "init":
            return _one_of(name, value, STARTS)
        case "weights":
            return _one_of(name, value, ("trust", "difficulty", "fixed"))
    values = np.atleast_1d(value)
    if (
        values.ndim != 1
        or not values.size
        or values.dtype.kind not in "iuf"
        or not ((values >= 0) & (values < 1e12)).all()
    ):
        raise ValueError(f"`{name}={value!r}` must be a number from 0 to 1e12, or a list of such numbers to try.")
    return tuple(map(float, values))


def _one_of(name: str, value: Any, known: Collection[str]) -> Any:
    if value not in list(known):
        raise ValueError(f"`{name}={value!r}` is not known. Pass one of {quoted(known)}.")
    return value
