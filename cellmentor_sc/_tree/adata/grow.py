"""Lines that the package proposes: one for a node, or all those of a tree."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ..._arguments import whole_number
from ..._messages import counted, inform, quoted, warn
from ..suggest import Cut, best_cut, smallest_side
from ..tree import Node
from .confounders import columns_followed, sounds_technical
from .lines import divide
from .open import FEWEST_ROWS, OpenTree

_MOST_LEAVES = 200
_MANY_GENES = 1000
_SPLITS_NAMED = 8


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
    """Find the best line for one node."""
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
