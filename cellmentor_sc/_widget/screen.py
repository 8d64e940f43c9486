"""What the widget shows, and which of its views each change makes anew."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from .._messages import quoted
from .._tree.adata.genes import known_names
from .._tree.adata.open import OpenTree
from .._views.heatmap import HeatmapView, heatmap_view
from . import payloads
from .focus import Focus


class Screen:
    """The settings of the views. It keeps no reference to the AnnData, so each method is given the open tree.

    `trail` has the stamps of the history along the latest run of undoing and redoing.
    """

    def __init__(self, opened: OpenTree) -> None:
        self.focus = Focus.on(opened, opened.tree.root)
        self.selection: list[str] = []
        self.column: str | None = None
        self.trail: list[str] = []
        self._unsent: dict[str, Any] = {}
        self.release()

    def release(self) -> None:
        """Forget what was drawn, which is as long as the data."""
        self._row_names: pd.Index | None = None
        self._names: list[str] = []
        self._members = np.empty(0, dtype=int)
        self._heatmap: HeatmapView | None = None

    def take_unsent(self) -> dict[str, Any]:
        """Return the views that were made since the last call."""
        views, self._unsent = self._unsent, {}
        return views

    def catch_up(self, opened: OpenTree) -> None:
        """Redraw if rows were dropped or renamed in place, of which no widget is told."""
        if not opened.adata.obs_names.equals(self._row_names):
            self.redraw(opened)

    def redraw(self, opened: OpenTree) -> None:
        """Make every view anew, keeping the settings that still apply."""
        names, views, heatmap = known_names(opened), payloads.of_the_tree(opened), heatmap_view(opened)
        views["heatmap"] = payloads.heatmap(heatmap, 0, opened.adata.n_obs)
        if names != self._names:
            views["names"] = names
        known = set(names)
        self.selection = [name for name in self.selection if name in known]
        if self.column and self.column not in views["overview"]["classifications"]:
            self.column = None
        node = self.focus.node(opened)
        kept = node.id == self.focus.lineage[0] and node.split is None
        kept = kept and set(opened.space.features).issuperset(self.focus.features or ())
        self.look(opened, self.focus if kept else Focus.on(opened, node))
        self._row_names, self._names, self._heatmap = opened.adata.obs_names, names, heatmap
        self._unsent |= views

    def look(self, opened: OpenTree, focus: Focus) -> None:
        """Show another node or plane."""
        plot, members = payloads.plot(opened, focus), opened.members(focus.node(opened))
        self.paint(opened, self.column, self.selection, members)
        self.focus, self._members, self._unsent["plot"] = focus, members, plot

    def paint(self, opened: OpenTree, column: str | None, names: list[str], members: np.ndarray | None = None) -> None:
        """Set the column and the selection by which the points are coloured, or the `members` that take their place."""
        self._unsent["paint"] = payloads.paint(opened, self._members if members is None else members, column, names)
        # Only the tree's own features can make a PCA.
        self._unsent["selection"] = {"names": names, "inTree": [name for name in names if name in opened.feature_index]}
        self.column, self.selection = column, names

    def select(self, opened: OpenTree, names: Sequence[str]) -> None:
        """Select these features, and colour the points by their mean unless some were only removed."""
        known = set(known_names(opened))
        if unknown := [name for name in names if name not in known]:
            raise KeyError(f"The data has no feature {quoted(unknown)}.")
        self.catch_up(opened)
        column = self.column if set(names) < set(self.selection) else None
        self.paint(opened, column, list(dict.fromkeys(names)))

    def zoom_heatmap(self, start: int, stop: int) -> None:
        assert self._heatmap is not None
        self._unsent["heatmap"] = payloads.heatmap(self._heatmap, start, stop)

    def rows_in(self, view: str, start: int, stop: int) -> np.ndarray:
        """Return the positions in the AnnData of a run of the plot's points, or of the heatmap's rows."""
        assert self._heatmap is not None
        return (self._members if view == "plot" else self._heatmap.order)[start:stop]
