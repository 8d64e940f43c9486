"""What a model or a tree says about itself when it is printed."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping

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
    params, sizes = entry.get("params", {}), named.confusion.sum(axis=1)
    summary = {"types": _listed(named.classes)}
    if len(named.levels) > 1:
        counts = (len(set(labels) - {""}) for labels in named.lineages.T)
        summary["levels"] = ", ".join(f"{level!r} ({n} labels)" for level, n in zip(named.levels, counts, strict=True))
    summary["genes"] = f"{len(named.genes):,} markers, among {len(named.profile_genes):,} genes such as "
    summary["genes"] += quoted(named.profile_genes[named.model.profiles.priority.argsort()[:-4:-1]])
    origin = f"{named.model.profiles.sizes.sum():,.0f} cells, labelled by {quoted(named.levels)}"
    if isinstance(params, Mapping) and "batch_key" in params:
        origin += f", in batches by {str(params['batch_key'])!r}"
    summary["made on"] = origin
    if "origin" in entry:
        summary["origin"] = str(entry["origin"])
    if named.umap is not None:
        summary["UMAP"] = f"{len(named.umap.sizes):,} landmarks, for `cms.tl.project_embedding`"
    if sizes.any():
        summary["held out"] = f"{named.confusion.trace() / sizes.sum():.0%} of its cells get their own type"
    return summary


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
