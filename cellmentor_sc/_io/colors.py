"""The colours of categories, as `uns["<key>_colors"]` holds them."""

from __future__ import annotations

from collections.abc import Sequence
from colorsys import hls_to_rgb

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.colors import to_hex

from . import slots
from .access import in_memory, obs_column

MISSING = "#bbbbbb"
# Okabe and Ito's colours, then Paul Tol's: both sets were made for colour-blind readers.
_SAFE = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9"),
    *("#6f4c9b", "#999933", "#aa3377", "#44aa99", "#ddcc77", "#117733"),
    *("#ee8866", "#77aadd", "#aa4499", "#bbcc33", "#994455", "#ffaabb", "#997700", "#99ddff"),
)
_GOLDEN_TURN = 0.381966


def palette(n_colors: int) -> list[str]:
    """Return distinct colours. A longer palette starts with the shorter one."""
    return [_SAFE[index] if index < len(_SAFE) else _spare(index) for index in range(n_colors)]


def default_colors(names: Sequence[str]) -> np.ndarray:
    """Return a colour for each name, and grey for "Unknown", as `uns` stores them."""
    fresh = iter(palette(len(names)))
    return np.array([MISSING if name == slots.UNKNOWN else next(fresh) for name in names], dtype=object)


def _spare(index: int) -> str:
    red, green, blue = hls_to_rgb(index * _GOLDEN_TURN % 1, 0.35 + 0.15 * (index % 3), 0.55)
    return "#" + bytes(round(255 * part) for part in (red, green, blue)).hex()


def categories(adata: AnnData, key: str, argument: str = "color") -> pd.Categorical:
    """Return an `obs` column as categories with text names, in the order that `uns["<key>_colors"]` follows."""
    values = pd.Categorical(obs_column(adata, key, argument))
    return values.rename_categories([str(name) for name in values.categories])


def category_colors(adata: AnnData, key: str, argument: str = "color") -> dict[str, str]:
    """Return a colour for each category of an `obs` column: those in `uns`, or new ones, which are stored there."""
    names = list(categories(adata, key, argument).categories)
    colors = in_memory(adata.uns.get(slots.colors(key), ()))
    if len(colors) < len(names):
        colors = default_colors(names)
        # A plot must not turn a view into a copy, nor write to its parent.
        if not adata.is_view and "/" not in key:
            adata.uns[slots.colors(key)] = colors
    return {name: to_hex(color) for name, color in zip(names, colors, strict=False)}
