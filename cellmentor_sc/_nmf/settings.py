"""What a fit is asked to do, and the flavors: named rows of defaults."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product
from typing import Literal, TypeAlias

from .starts import Start
from .weights import Strengths

Flavor: TypeAlias = Literal["default", "paper"]


@dataclass(frozen=True)
class Settings:
    """Every choice in a fit. `docs/cellmentor.md` says what each one is worth."""

    markers: Literal["contrast", "median"]
    scale_genes: bool
    n_factors: int | Literal["classes", "estimate"]
    init: Start
    units: Literal["per_cell", "published"]
    alpha: tuple[float, ...]
    beta: tuple[float, ...]
    gamma: tuple[float, ...]
    delta: tuple[float, ...]
    weights: Literal["trust", "difficulty", "fixed"]
    n_iter: int
    momentum: float
    discriminant_view: bool

    @property
    def grid(self) -> list[Strengths]:
        return [Strengths(*point) for point in product(self.alpha, self.beta, self.gamma, self.delta)]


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
        discriminant_view=True,
    ),
    "paper": Settings(
        markers="median",
        scale_genes=False,
        n_factors="estimate",
        init="regulated",
        units="published",
        alpha=(1.0, 5.0),
        beta=(1.0, 5.0),
        gamma=(0.1,),
        delta=(1.0,),
        weights="difficulty",
        n_iter=100,
        momentum=0.0,
        discriminant_view=False,
    ),
}
