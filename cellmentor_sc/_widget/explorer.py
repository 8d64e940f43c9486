"""The widget's Python half. It turns each gesture into a public call, and each change of the tree into new views."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import traitlets
from anndata import AnnData
from anywidget import AnyWidget

from .. import tl
from .._io.access import check_writable
from .._io.tree.code import replay
from .._io.tree.leaves import watchers
from .._io.tree.open import OpenTree
from .._views.heatmap import EXPRESSION_LIMIT, EXPRESSION_STOPS, heatmap_view
from .._views.overlay import classes_overlay, leaves_overlay
from .._views.pca import feature_mean
from . import payloads
from .payloads import Focus

_FOLDER = Path(__file__).parent


def _module() -> str:
    """Join the scripts, as a widget's module cannot import by a relative path."""
    return "\n".join(path.read_text(encoding="utf-8") for path in sorted(_FOLDER.glob("js/*.js")))


class Explorer(AnyWidget):
    """The linked views of one tree of one AnnData."""

    _esm = _module()
    _css = (_FOLDER / "style.css").read_text(encoding="utf-8")

    code = traitlets.Unicode().tag(sync=True)
    selection = traitlets.List(traitlets.Unicode()).tag(sync=True)
    _names = traitlets.Dict().tag(sync=True)
    _scale = traitlets.Dict({"stops": EXPRESSION_STOPS, "limit": EXPRESSION_LIMIT}).tag(sync=True)
    _overview = traitlets.Dict().tag(sync=True)
    _survival = traitlets.Dict().tag(sync=True)
    _heatmap = traitlets.Dict().tag(sync=True)
    _plot = traitlets.Dict().tag(sync=True)
    _paint = traitlets.Dict().tag(sync=True)
    _proposal = traitlets.Dict().tag(sync=True)
    _error = traitlets.Unicode().tag(sync=True)
    # The ticket of the last message dealt with, by which the browser knows that it need wait no longer.
    _answered = traitlets.Float().tag(sync=True)

    def __init__(self, adata: AnnData, key: str | None) -> None:
        check_writable(adata, copy=False)
        opened = OpenTree.find(adata, key)
        super().__init__()
        self._adata, self._key = adata, opened.key
        self._focus = Focus.on(opened, opened.tree.root)
        self._overlay: str | None = None
        # A widget outlives its cell's output. Once it is shown nowhere, it stops following the tree.
        self._n_shown: int | None = None
        self._redraw()
        self.on_msg(self._hear)
        watchers.add(self)

    def tree_changed(self, adata: AnnData, key: str) -> None:
        """Redraw, whether the change came from this widget, another one or Python."""
        if adata is self._adata and key == self._key and self._n_shown != 0 and self.comm is not None:
            with self._reporting():
                self._redraw()

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        """Send all changes at once. An error is shown in the widget, as nobody would see it in the kernel's log."""
        with self.hold_sync():
            self._error = ""
            try:
                yield
            except Exception as error:
                self._error = payloads.words(error) or type(error).__name__

    def _hear(self, _widget: object, message: dict[str, Any], _buffers: object) -> None:
        with self._reporting():
            self._answered = message["ticket"]
            self._act(message)

    def _act(self, message: dict[str, Any]) -> None:
        adata, key, focus = self._adata, self._key, self._focus
        match message:
            case {"action": "split", "node": node, "line": line, "names": names}:
                axes = focus.components
                tl.split_node(adata, node, line, components=axes, features=focus.features, names=names, key=key)
            case {"action": "prune", "node": node}:
                tl.prune_node(adata, node, key=key)
            case {"action": "rename", "node": node, "name": name}:
                tl.rename_node(adata, node, name, key=key)
            case {"action": "undo"}:
                tl.undo(adata, key=key)
            case {"action": "redo"}:
                tl.redo(adata, key=key)
            case {"action": "suggest", "node": node}:
                self._propose(tl.suggest_split(adata, node, features=focus.features, key=key))
            case {"action": "show", "node": node}:
                self._look(Focus.on(self._opened, self._opened.tree.node(node)))
            case {"action": "axes", "components": [x, y]}:
                self._look(replace(focus, components=(x, y)))
            case {"action": "pca", "features": features}:
                self._rerun_pca(features)
            case {"action": "overlay", "column": column}:
                self._overlay = column
                self._repaint()
            case {"action": "zoom", "start": start, "stop": stop}:
                self._heatmap = payloads.heatmap(self._heatmap_view, start, stop)
            case {"action": "shown", "change": change}:
                self._count_views(change)

    def _count_views(self, change: int) -> None:
        was_hidden, self._n_shown = self._n_shown == 0, (self._n_shown or 0) + change
        if was_hidden:
            self._redraw()

    def _propose(self, suggestion: tl.SplitSuggestion) -> None:
        self._look(replace(self._focus, components=suggestion.components))
        self._proposal = {
            "ticket": self._answered,
            "line": suggestion.line,
            "score": suggestion.score,
            "isGap": suggestion.is_gap,
        }

    def _rerun_pca(self, features: Sequence[str] | None) -> None:
        # Asked for first, so that too few features are an error and leave the plot as it is.
        self._opened.pca(self._focus.node(self._opened), features)
        self._look(Focus(self._focus.lineage, features=None if features is None else tuple(features)))

    def _look(self, focus: Focus) -> None:
        self._focus, self._plot = focus, payloads.plot(self._opened, focus)
        self._repaint()

    @traitlets.validate("selection")
    def _known_features(self, proposal: dict[str, Any]) -> list[str]:
        if proposal["value"]:
            self._opened.feature_positions(proposal["value"])
        return proposal["value"]

    @traitlets.observe("selection")
    def _selection_changed(self, _change: object) -> None:
        self._overlay = None
        with self._reporting():
            self._repaint()

    def _repaint(self) -> None:
        """Colour by the overlay; without one by the selection's mean; without that, by leaf."""
        opened = self._opened
        members = opened.members(self._focus.node(opened))
        if self._overlay is None and self.selection:
            paint = payloads.means(self.selection, feature_mean(opened, members, self.selection))
        elif self._overlay in self._overview["classifications"]:
            paint = {
                **payloads.classes(classes_overlay(self._adata, str(self._overlay), members)),
                "column": self._overlay,
            }
        else:
            paint = payloads.classes(leaves_overlay(opened, members))
        self._paint = paint

    def _redraw(self) -> None:
        self._opened = opened = OpenTree.find(self._adata, self._key)
        self._names = {
            "rows": "\0".join(map(str, self._adata.obs_names)).encode(),
            "features": [*opened.space.features],
        }
        self.code = replay(opened)
        self._overview = payloads.overview(opened)
        self._survival = payloads.survival(opened)
        self._heatmap_view = heatmap_view(opened)
        self._heatmap = payloads.heatmap(self._heatmap_view, 0, self._adata.n_obs)

        node, known = self._focus.node(opened), set(opened.space.features)
        same = node.id == self._focus.lineage[0] and node.split is None and known.issuperset(self._focus.features or ())
        self._focus = self._focus if same else Focus.on(opened, node)
        self.selection = [name for name in self.selection if name in known]
        self._look(self._focus)
