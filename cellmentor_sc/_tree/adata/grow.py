"""Lines that the package proposes, and the columns of `obs` that they have only found again."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..._arguments import whole_number
from ..._data import slots
from ..._data.access import table
from ..._messages import counted, inform, quoted, warn
from ..routing import below
from ..suggest import Cut, best_cut, smallest_side
from ..tree import Node
from .lines import divide
from .open import FEWEST_ROWS, OpenTree

_MOST_LEAVES = 200
_MANY_GENES = 1000
_SPLITS_NAMED = 8
# Finding these again is what a tree is for.
_BIOLOGY = re.compile(
    r"type|label|class|clust|leiden|louvain|kind|match|annot|lineage|status|pam50|truth|condition|disease|diagnos", re.I
)
_TECHNICAL = re.compile(
    r"batch|plate|site|cent(er|re)|hospital|study|cohort|dataset|platform|protocol|tech|chip|lane|source|tss|year"
    r"|donor|(?<![a-z])(run|lab|kit|date)(?![a-z])",
    re.I,
)
_ROWS_PER_VALUE = 10
_EXPLAINED = 0.9


@dataclass(frozen=True)
class SplitSuggestion:
    """A line for :func:`split_node`.

    Attributes
    ----------
    line
        Two points. The smaller side is on the left.
    components
        The two PCs whose plane the line is in.
    score
        From 0 to 1: how far the density of rows falls at the line, beyond what chance explains.
    is_gap
        Whether the score is above 0.1. If not, the line cuts through a continuum.
    sizes
        The number of rows on the left and on the right.
    """

    line: tuple[tuple[float, float], tuple[float, float]]
    components: tuple[int, int]
    score: float
    is_gap: bool
    sizes: tuple[int, int]


def suggest(opened: OpenTree, node: str, features: Sequence[str] | None, min_size: int | None) -> SplitSuggestion:
    found = opened.tree.node(node)
    n_rows = len(opened.members(found))
    min_size = _min_size(min_size, n_rows)
    cut = best_cut(opened.pca(found, features).scores, min_size)
    if cut is None:
        raise ValueError(
            f"No line leaves {min_size} of the {n_rows:,} rows of {node!r} on each side. "
            "Draw one yourself, or lower `min_size=`."
        )
    (x1, y1), (x2, y2) = cut.line.tolist()
    return SplitSuggestion(((x1, y1), (x2, y2)), cut.components, cut.score, cut.is_gap, cut.sizes)


def grow(opened: OpenTree, n_leaves: int | None, min_size: int | None) -> OpenTree:
    """Add the best line of any leaf to an open tree, again and again, and return that."""
    min_size, n_now = _min_size(min_size, opened.adata.n_obs), len(opened.tree.root.leaves())
    if n_leaves is not None and whole_number("n_leaves", n_leaves, most=_MOST_LEAVES) < n_now:
        raise ValueError(f"`n_leaves={n_leaves}`, but the tree has {n_now}. For fewer, use `cms.tl.prune_node`.")

    cuts: dict[int, Cut | None] = {}
    made: dict[str, Cut] = {}
    while len(leaves := opened.tree.root.leaves()) < (n_leaves or _MOST_LEAVES):
        cuts |= {leaf.id: _cut_of(opened, leaf, min_size) for leaf in leaves if leaf.id not in cuts}
        offers = {leaf.name: cut for leaf in leaves if (cut := cuts[leaf.id]) and (cut.is_gap or n_leaves)}
        if not offers:
            break
        name, cut = max(offers.items(), key=lambda offer: offer[1].gain)
        divide(opened, name, cut.line, cut.components)
        made[name] = cut
    if n_leaves is not None and len(leaves) < n_leaves:
        raise ValueError(
            f"The tree reaches {len(leaves)} leaves of at least {min_size} rows, and not {n_leaves}. "
            "Lower `n_leaves=` or `min_size=`."
        )
    if made:
        _report(opened, made)
    elif n_leaves is None:
        n_genes = len(opened.space.features) if opened.space.params.on_genes else 0
        advice = (
            f" Among {n_genes:,} genes, subtypes may be hidden by all else that varies: "
            "try `cms.tl.vis_split(adata, n_top_genes=500)`."
        ) * (n_genes > _MANY_GENES)
        inform(f"No leaf has a clear gap, so none was split. To cut anyway, pass `n_leaves=`.{advice}")
    return opened


def _report(opened: OpenTree, made: dict[str, Cut]) -> None:
    """Say what was cut, and name any column of `obs` that a split has merely found again."""
    scores = ", ".join(f"{name!r} {cut.score:.2f}" for name, cut in list(made.items())[:_SPLITS_NAMED])
    n_gaps, more = sum(cut.is_gap for cut in made.values()), " and so on" * (len(made) > _SPLITS_NAMED)
    inform(f"Made {counted(len(made), 'split')}, {n_gaps:,} through a gap. Gap scores: {scores}{more}.")
    nodes = [opened.tree.node(name) for name in list(made)[:_SPLITS_NAMED]]
    if followed := columns_followed(opened, nodes):
        column = max(followed, key=sounds_technical)
        node, others = followed.pop(column), f" The same holds for {quoted(followed)}." * bool(followed)
        (warn if sounds_technical(column) else inform)(
            f"The split of {node!r} only separates the values of `obs[{column!r}]`.{others} If that is a batch and "
            f"not biology, start again with `cms.tl.vis_split(adata, batch_key={column!r})`."
        )


def _min_size(min_size: int | None, n_rows: int) -> int:
    return smallest_side(n_rows) if min_size is None else whole_number("min_size", min_size)


def _cut_of(opened: OpenTree, leaf: Node, min_size: int) -> Cut | None:
    if len(opened.members(leaf)) < max(2 * min_size, FEWEST_ROWS):
        return None
    return best_cut(opened.pca(leaf).scores, min_size)


def sounds_technical(column: str) -> bool:
    """Tell whether a column's name is one that batches often have."""
    return bool(_TECHNICAL.search(column))


def columns_followed(opened: OpenTree, nodes: list[Node]) -> dict[str, str]:
    """Return each column whose values all but decide the side of a split, with the first such node."""
    obs, sides, followed = table(opened.adata.obs), {}, {}
    for node in nodes:
        members = opened.members(node)
        sides[node.name] = members, below(node.children[0], opened.leaves[members])
    for name, column in obs.items():
        is_a_tree = name == opened.key or slots.certainty(str(name)) in obs or str(name).endswith(slots.fingerprint(""))
        if is_a_tree or not isinstance(name, str) or not _has_groups(column):
            continue
        if _BIOLOGY.search(name) and not sounds_technical(name):
            continue
        codes = pd.factorize(column.astype(str) if column.dtype == object else column)[0] + 1
        if found := [node for node, (members, first) in sides.items() if _decides(codes[members], first)]:
            followed[name] = found[0]
    return followed


def _has_groups(column: pd.Series) -> bool:
    return column.dtype.kind != "f" or bool((column.dropna() % 1 == 0).all())


def _decides(codes: np.ndarray, first: np.ndarray) -> bool:
    """Tell whether knowing the value removes nearly all the errors of guessing the larger side."""
    sizes, on_first = np.bincount(codes), np.bincount(codes, first)
    if np.count_nonzero(sizes) * _ROWS_PER_VALUE > len(codes):
        return False
    return bool(np.minimum(on_first, sizes - on_first).sum() <= (1 - _EXPLAINED) * min(first.sum(), (~first).sum()))
