"""What a fit is asked to do, and the flavors: named rows of defaults."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Any, Literal, TypeAlias

import numpy as np

from .._arguments import one_of, whole_number
from .init import INITS, Init
from .objective import PenaltyWeights

Flavor: TypeAlias = Literal["default", "paper"]
MOST_FACTORS = 600
MOST_GRID_POINTS = 256
MOST_ITERATIONS = 100_000


@dataclass(frozen=True)
class Settings:
    """Every choice in a fit. `docs/cellmentor.md` says what each one is worth."""

    markers: Literal["contrast", "median"]
    scale_genes: bool
    n_factors: int | Literal["classes", "estimate"]
    init: Init
    units: Literal["per_cell", "published"]
    alpha: tuple[float, ...]
    beta: tuple[float, ...]
    gamma: tuple[float, ...]
    delta: tuple[float, ...]
    weights: Literal["trust", "difficulty", "fixed"]
    n_iter: int
    momentum: float
    lda_embedding: bool

    @property
    def grid(self) -> list[PenaltyWeights]:
        return [PenaltyWeights(*point) for point in product(self.alpha, self.beta, self.gamma, self.delta)]


FLAVORS: dict[Flavor, Settings] = {
    "default": Settings(
        markers="contrast",
        scale_genes=True,
        n_factors="classes",
        init="regulated",
        units="per_cell",
        alpha=(2.0,),
        beta=(0.02,),
        gamma=(0.0,),
        delta=(0.0,),
        weights="trust",
        n_iter=40,
        momentum=0.9,
        lda_embedding=True,
    ),
    "paper": Settings(
        markers="median",
        scale_genes=False,
        n_factors="estimate",
        init="regulated",
        units="published",
        alpha=(1.0, 5.0),
        beta=(1.0, 5.0),
        gamma=(0.1, 1.0),
        delta=(1.0, 10.0),
        weights="difficulty",
        n_iter=100,
        momentum=0.0,
        lda_embedding=False,
    ),
}


def resolve_settings(flavor: Flavor, **choices: Any) -> Settings:
    """Return the flavor's row, with each choice that is not `None` checked and put in."""
    settings = FLAVORS[one_of("flavor", flavor, FLAVORS)]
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


def _checked(name: str, value: Any) -> Any:
    match name:
        case "n_factors" if isinstance(value, str):
            if value != "estimate":
                raise ValueError(f"`n_factors={value!r}` is not known. Pass a whole number, or 'estimate'.")
            return value
        case "n_factors":
            return whole_number(name, value, most=MOST_FACTORS)
        case "n_iter":
            return whole_number(name, value, most=MOST_ITERATIONS)
        case "init":
            return one_of(name, value, INITS)
        case "weights":
            return one_of(name, value, ("trust", "difficulty", "fixed"))
    values = np.atleast_1d(value)
    is_numeric = values.ndim == 1 and values.size and values.dtype.kind in "iuf"
    if not is_numeric or not ((values >= 0) & (values < 1e12)).all():
        raise ValueError(f"`{name}={value!r}` must be a number from 0 to 1e12, or a list of such numbers to try.")
    return tuple(map(float, values))
