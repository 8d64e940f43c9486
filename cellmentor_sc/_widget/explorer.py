"""The widget's Python half: its link to the browser."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import traitlets
from anndata import AnnData
from anywidget import AnyWidget
from IPython.core.getipython import get_ipython

from .._data.access import check_writable
from .._tree.adata.leaves import watchers
from .._tree.adata.open import OpenTree
from . import gestures, payloads
from .hold import Hold, variables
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
        self._hold = Hold(adata, self._screen.release)
        request = getattr(get_ipython(), "parent_header", {})
        self._cell, self._run = request.get("metadata", {}).get("cellId"), request.get("msg_id")
        self._is_superseded = False
        super().__init__()
        self.on_msg(self._hear)
        for other in list(watchers):
            if isinstance(other, Explorer) and self._cell and other._cell == self._cell and other._run != self._run:
                other._is_superseded = True
                other._let_go()
        watchers.add(self)

    @property
    def code(self) -> str:
        """The calls that replay the tree, on the variable that holds the AnnData."""
        return payloads.code(self._open())

    def tree_changed(self, adata: AnnData, key: str) -> None:
        """Redraw, whether the change came from this widget, another one or Python."""
        if self._n_shown and adata is self._hold.reference() and key == self._key:
            with self._update():
                self._screen.redraw(self._open())

    def close(self) -> None:
        """Remove the widget from every output, and let go of the data."""
        self._n_shown = 0
        # ipywidgets also closes a widget that could not be made.
        if hasattr(self, "_hold"):
            self._hold.kept = None
        super().close()

    def _open(self) -> OpenTree:
        return OpenTree.find(self._hold.get(), self._key)

    def _let_go(self) -> None:
        """Free what no output needs. A moved cell's output vanishes and comes back, so that alone frees no data."""
        if not self._n_shown:
            self._screen.release()
            if self._is_superseded and id(self) not in variables(Explorer).values():
                self._hold.kept = None

    @contextmanager
    def _update(self, ticket: float | None = None) -> Iterator[dict[str, Any]]:
        """Send what the block changed. An error is sent too, as nobody would see it in the kernel's log."""
        reply: dict[str, Any] = {"ticket": ticket}
        with _ONE_AT_A_TIME:
            try:
                yield reply
            except BaseException as error:
                reply["error"] = payloads.words(error) or type(error).__name__
                if not isinstance(error, Exception):
                    raise
            finally:
                self._send_views(reply)
            self.selection = self._screen.selection

    def _send_views(self, reply: dict[str, Any]) -> None:
        views, arrays, buffers = payloads.packed(self._screen.take_unsent())
        if self._n_shown:
            self.send({**reply, "views": views, "arrays": arrays}, buffers)

    def _hear(self, _widget: object, message: dict[str, Any], _buffers: object) -> None:
        with self._update(message.get("ticket")) as reply:
            match message["action"]:
                case "appear" | "refresh" as action:
                    self._n_shown += action == "appear"
                    self._screen.release()
                    self._screen.redraw(self._open())
                case "vanish":
                    self._n_shown = max(self._n_shown - 1, 0)
                    self._let_go()
                case _:
                    reply |= gestures.act(self._screen, self._open(), message) or {}

    @traitlets.validate("selection")
    def _select(self, proposal: dict[str, Any]) -> list[str]:
        if proposal["value"] != self._screen.selection:
            with _ONE_AT_A_TIME:
                self._screen.select(self._open(), proposal["value"])
                self._send_views({})
        return proposal["value"]
