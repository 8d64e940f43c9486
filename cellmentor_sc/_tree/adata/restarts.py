"""The trees that `vis_split` replaced, kept beside the tree so that `undo` finds them and its file does not."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from anndata import AnnData

from ..._data import slots
from ..._data.access import in_memory

MOST_KEPT = 5


@dataclass(frozen=True)
class Restarts:
    """The trees before and after the one in force, nearest last. Each is a dict of its `tree` and its `colors`."""

    earlier: tuple[Any, ...] = ()
    later: tuple[Any, ...] = ()

    @classmethod
    def of(cls, adata: AnnData, key: str) -> Restarts:
        """Read those of the tree under `key`."""
        entry = adata.uns.get(slots.restarts(key), {})
        if not isinstance(entry, Mapping) or not set(entry) <= {"earlier", "later"}:
            raise ValueError(f"`uns[{slots.restarts(key)!r}]` exists, and no tree wrote it. Give it another name.")
        stacks = (entry.get(name, {}) for name in ("earlier", "later"))
        return cls(*(tuple(stack[number] for number in sorted(stack, key=int)) for stack in stacks))

    def after_start(self, adata: AnnData, key: str) -> Restarts:
        """Add the tree that is about to be replaced, if it has a step in force. It is not decoded: it may be broken."""
        history = adata.uns.get(key, {}).get("history")
        has_steps = isinstance(history, Mapping) and in_memory(history.get("position")) != 0
        return Restarts((*self.earlier, in_force(adata, key))[-MOST_KEPT:] if has_steps else self.earlier)

    def encode(self) -> dict[str, Any] | None:
        """Return the entry for `uns`, or `None` if there is nothing to keep."""
        stacks = {"earlier": self.earlier, "later": self.later}
        entry = {name: dict(zip(map(str, range(len(stack))), stack, strict=True)) for name, stack in stacks.items()}
        return entry if self.earlier or self.later else None


def in_force(adata: AnnData, key: str) -> dict[str, Any]:
    """Return the tree under `key`, as `Restarts` keeps it."""
    colors = np.array(in_memory(adata.uns.get(slots.colors(key), ())), dtype=object)
    return {"tree": in_memory(adata.uns[key]), "colors": colors}
