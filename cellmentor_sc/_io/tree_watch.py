"""Telling whoever shows a tree that it has changed."""

from __future__ import annotations

from typing import Protocol
from weakref import WeakSet

from anndata import AnnData


class Watcher(Protocol):
    """Something that shows a tree."""

    def tree_changed(self, adata: AnnData, key: str) -> None:
        """Hear of a change to any tree."""


watchers: WeakSet[Watcher] = WeakSet()


def announce(adata: AnnData, key: str) -> None:
    """Tell every watcher that the tree under `key` was written."""
    for watcher in list(watchers):
        watcher.tree_changed(adata, key)
