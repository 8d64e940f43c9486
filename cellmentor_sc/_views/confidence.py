"""What the plot of confidence and novelty shows."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from anndata import AnnData

from .._io import slots
from .._io.annotations import check_adata, in_memory, obs_column
from .._io.projection import read_projection
from .cell_groups import cell_groups

_MOST_DOTS = 200


@dataclass(frozen=True)
class Spread:
    """For each group: the quartiles of a score, and its values at evenly spaced ranks, from lowest to highest."""

    quartiles: np.ndarray
    dots: list[np.ndarray]


@dataclass(frozen=True)
class ConfidenceView:
    """Both scores, the size and the share of Unknown cells of each group, and the novelty that makes a cell Unknown."""

    groupby: str
    colors: dict[str, str]
    confidence: Spread
    novelty: Spread
    sizes: np.ndarray
    unknown_shares: np.ndarray
    threshold: float


def confidence_view(query: AnnData, groupby: str | None, key: str | None) -> ConfidenceView:
    """Summarise each group, in a size that does not grow with its cells."""
    check_adata(query, "query")
    projection = read_projection(query, key)
    key = projection.key
    scores = [obs_column(query, slot(key), "key").to_numpy(float) for slot in (slots.confidence, slots.novelty)]
    groupby = groupby or slots.best_match(key)
    groups = cell_groups(query, groupby)
    cells = np.flatnonzero(groups.has_group)
    members = [cells[part] for part in groups.classes.members()]
    confidence, novelty = (_spread([np.sort(score[part]) for part in members]) for score in scores)
    return ConfidenceView(
        groupby,
        groups.colors,
        confidence,
        novelty,
        groups.classes.sizes,
        np.array([1 - projection.is_known[part].mean() for part in members]),
        float(in_memory(query.uns[slots.projection(key)]["params"]["novelty_threshold"])),
    )


def _spread(groups: list[np.ndarray]) -> Spread:
    return Spread(
        np.array([np.quantile(values, [0.25, 0.5, 0.75]) for values in groups]),
        [
            values[np.linspace(0, len(values) - 1, min(len(values), _MOST_DOTS)).round().astype(int)]
            for values in groups
        ],
    )
