"""The colours of categories, as `uns["<key>_colors"]` holds them."""

from collections.abc import Mapping, Sequence
from colorsys import hls_to_rgb

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.colors import to_hex

from . import slots
from .access import in_memory, obs_column
from .obs import MOST_TYPES, check_has_groups, group_name, read_groups, stored_categories

MISSING = "#bbbbbb"
# A label of its own, and so a darker grey than a missing value.
_UNKNOWN = "#666666"
# Okabe and Ito's colours, then Paul Tol's: both sets were made for colour-blind readers.
_SAFE = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9"),
    *("#6f4c9b", "#999933", "#aa3377", "#44aa99", "#ddcc77", "#117733"),
    *("#ee8866", "#77aadd", "#aa4499", "#bbcc33", "#994455", "#ffaabb", "#997700", "#99ddff"),
)
_GOLDEN_TURN = 0.381966


def palette(n_colors: int) -> list[str]:
    """Return distinct colours. A longer palette starts with the shorter one."""
    spare = (hls_to_rgb(at * _GOLDEN_TURN % 1, 0.35 + 0.15 * (at % 3), 0.55) for at in range(len(_SAFE), n_colors))
    return [*_SAFE[:n_colors], *map(to_hex, spare)]


def default_colors(names: Sequence[str], chosen: Mapping[str, str] | None = None) -> np.ndarray:
    """Return a colour for each name, as `uns` stores them: the `chosen` one, grey for "Unknown", or else a new one."""
    known = {**(chosen or {}), slots.UNKNOWN: _UNKNOWN}
    taken = {known[name] for name in names if name in known}
    fresh = (color for color in palette(len(names)) if color not in taken)
    return np.array([known[name] if name in known else next(fresh) for name in names], dtype=object)


def stored_colors(adata: AnnData, key: str, argument: str = "color") -> dict[str, str]:
    """Return the colours that `uns` has for an `obs` column, by the names that `read_groups` gives, or none."""
    values = stored_categories(obs_column(adata, key, argument)).categories
    colors = in_memory(adata.uns.get(slots.colors(key), ()))
    return _by_name(values, colors) if len(colors) >= len(values) else {}


def category_colors(adata: AnnData, key: str, argument: str = "color") -> dict[str, str]:
    """Return a colour for each category of an `obs` column: those in `uns`, or new ones, which are stored there."""
    if stored := stored_colors(adata, key, argument):
        return stored
    values = stored_categories(obs_column(adata, key, argument)).categories
    colors = default_colors([str(value) for value in values])
    # A plot must not turn a view into a copy, nor write to its parent.
    if not adata.is_view and "/" not in key:
        adata.uns[slots.colors(key)] = colors
    return _by_name(values, colors)


def _by_name(values: pd.Index, colors: np.ndarray) -> dict[str, str]:
    named: dict[str, str] = {}
    for value, color in zip(values, colors, strict=False):
        if (name := group_name(value)) is not None:
            named.setdefault(name, to_hex(color))
    return named


def colored_groups(adata: AnnData, groupby: str) -> tuple[pd.Categorical, dict[str, str]]:
    """Return each cell's group, of those that have cells, and their colours. "Unknown" is a group like any other."""
    groups = read_groups(adata, groupby, "groupby", most=MOST_TYPES)
    check_has_groups(groups, groupby)
    colors = category_colors(adata, groupby, "groupby")
    return groups, {name: colors[name] for name in groups.categories}
