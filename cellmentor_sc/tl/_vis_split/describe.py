"""Reading a tree: its nodes, its code, a node's PCA, its rules and its stability."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._arguments import whole_number
from ..._docs import shared_parameters
from ..._runtime import threads
from ..._tree.adata.application import tree_to_show
from ..._tree.adata.code import line_points, replay
from ..._tree.adata.format import FeatureSpace
from ..._tree.adata.open import FEWEST_ROWS, OpenTree
from ..._tree.pca import principal_components
from ..._tree.routing import below
from ..._tree.stability import Resampled, resample_split, stability_of_one_cloud
from ..._tree.thresholds import Box, fit_boxes
from ..._tree.tree import Node, Split

_CANDIDATES_PER_SPLIT, _MOST_CANDIDATES = 25, 100
_MOST_RULES = 400
_COMPONENTS = 50
_MOST_RESAMPLES = 1000
_FIGURES = ("stability", "lower", "null", "gap_score")


@shared_parameters
def tree_nodes(adata: AnnData, *, key: str | None = None) -> pd.DataFrame:
    """List the nodes of a tree, with each split's important features.

    Parameters
    ----------
    {shown_tree}
    {tree_key}

    Returns
    -------
    A row for each node, by name: its `parent`, `depth`, `size` and `is_leaf`. An inner node also has the `components`
    and the `line` of its split, and its `important_features`, the most different first.
    :func:`~cellmentor_sc.get.important_features` has their effect sizes. Nothing is written.
    """
    opened = tree_to_show(adata, key)
    records = {
        node.name: {
            "parent": node.parent and node.parent.name,
            "depth": node.depth,
            "size": len(opened.members(node)),
            "is_leaf": node.split is None,
            "components": node.split and tuple(node.split.divider.components.tolist()),
            "line": node.split and line_points(node.split),
            "important_features": [] if node.split is None else list(node.split.important),
        }
        for node in opened.tree.root.walk()
    }
    return pd.DataFrame(list(records.values()), index=pd.Index(list(records), name="node"))


@shared_parameters
def tree_code(adata: AnnData, *, key: str | None = None) -> str:
    """Write the Python calls that make the tree again on the same data.

    Parameters
    ----------
    {tree_adata}
    {tree_key}

    Returns
    -------
    Code that acts on a variable `adata`. Steps that were undone are left out. Nothing is written.
    """
    return replay(OpenTree.find(adata, key))


@dataclass(frozen=True)
class NodePCA:
    """The principal components of one node.

    Attributes
    ----------
    scores
        The node's rows x PCs, in the order of `adata`.
    loadings
        Features x PCs. The largest loading of each PC is positive.
    variance_ratio
        Each PC's share of the variance within the node.
    rows
        The position in `adata` of each row of `scores`.
    """

    scores: np.ndarray = field(repr=False)
    loadings: pd.DataFrame = field(repr=False)
    variance_ratio: np.ndarray
    rows: np.ndarray = field(repr=False)


@shared_parameters
def node_pca(
    adata: AnnData,
    node: str,
    *,
    features: Sequence[str] | None = None,
    key: str | None = None,
    n_jobs: int | None = None,
) -> NodePCA:
    """Compute the PCA of the rows in a node, on the tree's scaled values.

    Parameters
    ----------
    {tree_adata}
    node
        The name of a leaf or of an inner node.
    features
        The features to use. By default, all of the tree's.
    {tree_key}
    {n_jobs}

    Returns
    -------
    The scores, loadings and shares of variance. Nothing is written.
    """
    opened = OpenTree.find(adata, key, n_jobs)
    found = opened.tree.node(node)
    pca = opened.pca(found, features)
    names = [f"PC{number + 1}" for number in range(pca.count)]
    loadings = pd.DataFrame(pca.loadings, index=opened.space.features[pca.features], columns=names, copy=True)
    return NodePCA(pca.scores.copy(), loadings, pca.variance_ratio, opened.members(found))


@dataclass(frozen=True)
class TreeRules:
    """Thresholds on single features that give nearly the same leaves as a tree.

    Attributes
    ----------
    rules
        A row for each rule: its `leaf`, the `rule` as text, the `n_rows` that meet it, and its `precision`,
        the share of those that are in that leaf. Every row of the data meets exactly one rule.
    conditions
        The same for programs: a row for each `rule` (its number), `feature`, `operator` and `threshold`.
    agreement
        The share of rows that get their own leaf from rules that were found without them, over five folds.
    unit
        What the thresholds are measured in.
    """

    rules: pd.DataFrame
    conditions: pd.DataFrame
    agreement: float
    unit: str

    def __repr__(self) -> str:
        lines = (f"{leaf}: {rule}" for leaf, rule in zip(self.rules["leaf"], self.rules["rule"], strict=True))
        summary = f"Thresholds are in {self.unit}. They agree with the tree on {self.agreement:.1%} of held-out rows."
        return "\n".join([*lines, summary])


@shared_parameters
def tree_rules(
    adata: AnnData,
    *,
    max_rules: int | None = None,
    key: str | None = None,
    n_jobs: int | None = None,
    rng: int | np.random.Generator | None = 0,
) -> TreeRules:
    """Retell the tree as a few thresholds on its important features.

    Parameters
    ----------
    adata
        Holds a tree with at least one split.
    max_rules
        The most rules to give, up to 400. By default, twice the number of leaves.
    {tree_key}
    {n_jobs}
    rng
        Seed or generator, which decides between features that do equally well.

    Returns
    -------
    The rules, and how often they agree with the tree on held-out rows. Nothing is written.
    """
    opened = OpenTree.find(adata, key, n_jobs)
    root, space = opened.tree.root, opened.space
    if root.split is None:
        raise ValueError("The tree has no split to retell. Make one with `cms.tl.split_node` or `cms.tl.grow_tree`.")
    names = {leaf.id: leaf.name for leaf in root.leaves()}
    default = min(2 * len(names), _MOST_RULES)
    max_rules = default if max_rules is None else whole_number("max_rules", max_rules, least=2, most=_MOST_RULES)

    important = (node.split.important[:_CANDIDATES_PER_SPLIT] for node in root.walk() if node.split is not None)
    in_turn = (name for names in itertools.zip_longest(*important) for name in names if name is not None)
    features = opened.feature_positions(list(dict.fromkeys(in_turn))[:_MOST_CANDIDATES])
    features = features[np.argsort(space.features[features])]
    values = opened.rows.columns(opened.rows.everyone, features)
    seed = int(np.random.default_rng(rng).integers(2**31))
    boxes, held_out = fit_boxes(values, opened.leaves, int(max_rules), seed)
    boxes.sort(key=lambda box: (list(names).index(box.label), -box.holds(values).sum()))

    tests = [list(_conditions(box, features, space)) for box in boxes]
    hits = [opened.leaves[box.holds(values)] == box.label for box in boxes]
    rules = pd.DataFrame(
        {
            "leaf": [names[box.label] for box in boxes],
            "rule": [
                " and ".join(f"{name} {sign} {value:.4g}" for name, sign, value in test) or "always" for test in tests
            ],
            "n_rows": [len(hit) for hit in hits],
            "precision": [hit.mean() if len(hit) else np.nan for hit in hits],
        }
    )
    conditions = pd.DataFrame(
        [(number, *condition) for number, test in enumerate(tests) for condition in test],
        columns=["rule", "feature", "operator", "threshold"],
    )
    return TreeRules(rules, conditions, float(np.mean(held_out == opened.leaves)), _unit(space))


def _conditions(box: Box, features: np.ndarray, space: FeatureSpace) -> Iterator[tuple[str, str, float]]:
    was_logged_here = space.params.values == "linear" and not space.is_of_counts
    for column, bounds in box.bounds.items():
        for operator, bound in zip((">", "<="), bounds, strict=True):
            if np.isfinite(bound):
                value = space.scaling.undo(bound, features[column])
                yield space.features[features[column]], operator, float(np.expm1(value)) if was_logged_here else value


def _unit(space: FeatureSpace) -> str:
    factors = space.size_factors if space.is_of_counts else None
    unit = "the data's own units" if factors is None else f"log1p of counts per {factors.means.sum():,.0f}"
    return unit if space.batches is None else f"{unit}, with each batch moved to the common centre"


@dataclass(frozen=True)
class TreeStability:
    """The result of :func:`tree_stability`.

    Attributes
    ----------
    splits
        A row for each split, by the name of its node. `size` is the number of rows. `stability` is the mean adjusted
        Rand index between the split and its versions in the resamples: 1 if it always comes back, and 0 for chance.
        `lower` is the 5th percentile of that index. `null` is the stability of the same cut through one Gaussian cloud
        with the node's covariance: a split that is no more stable is no sign of subtypes. `gap_score` is above 0.1 if
        the line runs through a gap, and not through a continuum.
    rows
        For each row of the data, the share of the resamples in which it reaches its own leaf.
    """

    splits: pd.DataFrame
    rows: pd.Series = field(repr=False)


@shared_parameters
def tree_stability(
    adata: AnnData,
    *,
    n_resamples: int = 100,
    key: str | None = None,
    rng: int | np.random.Generator | None = 0,
    n_jobs: int | None = None,
) -> TreeStability:
    """Test whether each split comes back in bootstrap resamples, and find the borderline patients.

    In each resample, a node's PCA is computed again. A line through a gap moves to the sparsest place of that gap.
    Any other line is drawn at the same angle to the new PCs, and cuts off the same share of the rows.

    Parameters
    ----------
    adata
        Holds a tree with at least one split.
    n_resamples
        The number of resamples, up to 1,000.
    {tree_key}
    {rng}
    {n_jobs}

    Returns
    -------
    A table of the splits, and a share for each row. Nothing is written.
    """
    opened = OpenTree.find(adata, key, n_jobs)
    n_resamples = whole_number("n_resamples", n_resamples, least=10, most=_MOST_RESAMPLES)
    splits = [(node, node.split) for node in opened.tree.root.walk() if node.split is not None]
    if not splits:
        raise ValueError("The tree has no split to test. Make one with `cms.tl.split_node` or `cms.tl.grow_tree`.")
    kept, records = np.ones((n_resamples, adata.n_obs), dtype=bool), {}
    for (node, split), generator in zip(splits, np.random.default_rng(rng).spawn(len(splits)), strict=True):
        members = opened.members(node)
        records[node.name] = {"size": len(members)} | dict.fromkeys(_FIGURES, np.nan)
        if found := _resampled(opened, node, split, n_resamples, generator):
            result, null = found
            kept[:, members] &= result.kept
            figures = result.agreements.mean(), np.quantile(result.agreements, 0.05), null, result.gap_score
            records[node.name] |= zip(_FIGURES, figures, strict=True)
    table = pd.DataFrame(list(records.values()), index=pd.Index(list(records), name="node"))
    return TreeStability(table, pd.Series(kept.mean(axis=0), index=adata.obs_names, name="stability"))


def _resampled(
    opened: OpenTree, node: Node, split: Split, n_resamples: int, rng: np.random.Generator
) -> tuple[Resampled, float] | None:
    """Resample one split and its null, unless so few of its rows are left that it has no two sides."""
    members, divider = opened.members(node), split.divider
    first, margins = below(node.children[0], opened.leaves[members]), opened.margins(divider, members)
    if len(members) < FEWEST_ROWS or first.all() or not first.any() or not np.ptp(margins):
        return None
    count, names = max(_COMPONENTS, int(divider.components.max())), opened.space.features[divider.features]
    with threads(1):
        pca = principal_components(opened.rows, members, divider.features, names, count)
        normal = divider.weights @ pca.loadings
        result = resample_split(pca.scores, normal, first, margins, n_resamples, rng)
        return result, stability_of_one_cloud(pca.scores, normal, first.mean(), n_resamples, rng)
