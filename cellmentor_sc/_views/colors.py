"""The colours of categories and of expression, shared by the plots and the widget."""

from __future__ import annotations

import pandas as pd
from anndata import AnnData
from matplotlib.colors import LinearSegmentedColormap, to_hex

from .._io import slots
from .._io.annotations import in_memory, obs_column
from .._io.palette import default_colors

# ColorBrewer's RdYlBu, reversed: blue below zero, yellow at zero, red above.
EXPRESSION_STOPS = ("#313695", "#4575b4", "#74add1", "#c6e4ef", "#ffffbf", "#fdc778", "#f46d43", "#d73027", "#a50026")
EXPRESSION_LIMIT = 2.5
EXPRESSION = LinearSegmentedColormap.from_list("expression", EXPRESSION_STOPS, N=255).with_extremes(bad=(0, 0, 0, 0))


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
