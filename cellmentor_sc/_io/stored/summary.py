"""What a model or a tree says about itself when it is printed."""

from __future__ import annotations

from collections.abc import Callable, Collection

from ..._messages import quoted
from ..model.format import MODEL_FORMAT
from ..tree.format import TREE_FORMAT
from .codec import Entry
from .entries import MODEL, TREE, Kind

_MOST_NAMES = 30


def _listed(names: Collection[str], limit: int = _MOST_NAMES) -> str:
    return f"{len(names):,}: {quoted(names, limit)}"


def _model_summary(entry: Entry) -> dict[str, str]:
    named = MODEL_FORMAT.decode(entry)
    return {"types": _listed(named.classes), "genes": _listed(named.genes, 5)}


def _tree_summary(entry: Entry) -> dict[str, str]:
    stored = TREE_FORMAT.decode(entry)
    root = stored.tree.root
    summary = {
        "leaves": _listed([leaf.name for leaf in root.leaves()]),
        "genes" if stored.space.params.on_genes else "features": _listed(stored.space.features, 5),
    }
    if root.split is not None:
        summary["made on"] = f"{sum(root.split.sizes):,} rows"
    return summary


# Each decodes the entry, and so checks it.
SUMMARIES: dict[Kind, Callable[[Entry], dict[str, str]]] = {MODEL: _model_summary, TREE: _tree_summary}
