"""The widget's Python half: its link to the browser, and its hold on the AnnData."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import traitlets
from anndata import AnnData
from anywidget import AnyWidget

from .._data.access import check_writable
from .._tree.adata.code import variable_name
from .._tree.adata.leaves import watchers
from .._tree.adata.open import OpenTree
from . import gestures, payloads
from .screen import Screen

_FOLDER = Path(__file__).parent
# JupyterLab may deliver a gesture on a second thread, while a cell changes the tree.
_ONE_AT_A_TIME = threading.RLock()


def _module() -> str:
    """Join the scripts, as a widget's module cannot import by a relative path."""
    return "\n".join(path.read_text(encoding="utf-8") for path in sorted(_FOLDER.glob("js/*.js")))


class _Names(traitlets.List):
    """A list of distinct names, which can be assigned as one name, an Index, an array or the like."""

    def set(self, obj: Any, value: Any) -> None:
        given = [value] if isinstance(value, str) or not isinstance(value, Iterable) else value
        super().set(obj, list(dict.fromkeys(map(str, given))))


class Explorer(AnyWidget):
    """The linked views of one tree of one AnnData.

    No trait is synced, because a notebook can save those. The views travel as messages, which it does not.
    """

    _esm = _module()
    _css = (_FOLDER / "style.css").read_text(encoding="utf-8")

    selection = _Names()

    def __init__(self, adata: AnnData, key: str | None) -> None:
        check_writable(adata, copy=False)
        opened = OpenTree.find(adata, key)
        # Read now, so that data which no longer fits the tree is an error of the cell.
        _ = opened.leaves, opened.rows
        self._key, self._screen, self._n_shown = opened.key, Screen(opened), 0
        # ipywidgets never lets a widget go. So it holds only an object that no variable does, until its output is gone.
        self._adata = weakref.ref(adata, lambda _: self._screen.release())
        self._unnamed = None if variable_name(adata) else adata
        super().__init__()
        self.on_msg(self._hear)
        watchers.add(self)

    @property
    def code(self) -> str:
        """The calls that replay the tree, on the variable that holds the AnnData."""
        return payloads.code(self._open())

    def tree_changed(self, adata: AnnData, key: str) -> None:
        """Redraw, whether the change came from this widget, another one or Python."""
        if self._n_shown and adata is self._adata() and key == self._key:
            with self._update():
                self._screen.redraw(self._open())

    def close(self) -> None:
        """Remove the widget from every output, and let go of the data."""
        self._n_shown, self._unnamed = 0, None
        super().close()

    def _open(self) -> OpenTree:
        if (adata := self._adata()) is None:
            raise LookupError("The AnnData of this widget was deleted or replaced. Call `cms.pl.explore` again.")
        return OpenTree.find(adata, self._key)

    @contextmanager
    def _update(self, ticket: float | None = None) -> Iterator[dict[str, Any]]:
        """Send what the block changed. An error is sent too, as nobody would see it in the kernel's log."""
        reply: dict[str, Any] = {"ticket": ticket}
        with _ONE_AT_A_TIME:
            try:
                yield reply
            except Exception as error:
                reply["error"] = payloads.words(error) or type(error).__name__
            self._send_views(reply)
            self.selection = self._screen.selection

    def _send_views(self, reply: dict[str, Any]) -> None:
        views, arrays, buffers = payloads.packed(self._screen.take_unsent())
        if self._n_shown:
            self.send({**reply, "views": views, "arrays": arrays}, buffers)

    def _hear(self, _widget: object, message: dict[str, Any], _buffers: object) -> None:
        with self._update(message.get("ticket")) as reply:
            match message["action"]:
                case "appear":
                    self._n_shown += 1
                    self._screen.release()
                    self._screen.redraw(self._open())
                case "vanish":
                    self._n_shown = max(self._n_shown - 1, 0)
                    if not self._n_shown:
                        self._unnamed = None
                        self._screen.release()
                case _:
                    reply |= gestures.act(self._screen, self._open(), message) or {}

    @traitlets.validate("selection")
    def _select(self, proposal: dict[str, Any]) -> list[str]:
        if proposal["value"] != self._screen.selection:
            with _ONE_AT_A_TIME:
                self._screen.select(self._open(), proposal["value"])
                self._send_views({})
        return proposal["value"]
