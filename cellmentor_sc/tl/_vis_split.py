"""Vis-SPLIT: a tree of splits, made by hand or by suggestion, and its use on other rows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike

from .._arguments import AnyValues, Seed, shared_parameters
from .._clinical.adata.survival_columns import read_survival
from .._clinical.survival.coding import EventValue
from .._data import slots
from .._data.access import check_writable, obs_column
from .._data.entries import StoredModel
from .._tree.adata.application import tree_to_show
from .._tree.adata.apply import apply
from .._tree.adata.code import replay
from .._tree.adata.columns import Where
from .._tree.adata.format import N_COMPS
from .._tree.adata.grow import SplitSuggestion, grow, suggest
from .._tree.adata.lines import divide
from .._tree.adata.open import OpenTree
from .._tree.adata.rules import TreeRules, find_rules
from .._tree.adata.stability import TreeStability, resample_tree
from .._tree.adata.start import Settings, start
from .._tree.adata.tables import NodePCA, node_table, pca_tables
from .._tree.calibration.policy import ScalingName
from .._tree.scaling import LIMIT
from .._tree.tree import Prune, Rename


@shared_parameters
def vis_split(
    adata: AnnData,
    *,
    mask_var: str | ArrayLike | None = None,
    n_top_genes: int | None = None,
    use_rep: str | None = None,
    keep_spare: bool = False,
    batch_key: str | None = None,
    time_key: str | None = None,
    event_key: str | None = None,
    event_value: EventValue | None = None,
    patient_key: str | None = None,
    values: AnyValues | None = None,
    normalize: bool | None = None,
    clip: float | None = LIMIT,
    n_comps: int = N_COMPS,
    layer: str | None = None,
    use_raw: bool | None = None,
    gene_symbols: str | None = None,
    key_added: str = slots.TREE,
    n_jobs: int | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Start a Vis-SPLIT tree, with every row in the one node `"root"`.

    Linear values are logged. Each feature is then centred, all are divided by one pooled standard deviation, and
    outliers are clipped. This scaling is stored, and holds for every node and for later cohorts.

    Parameters
    ----------
    adata
        Patients, samples or cells x genes. A few missing values are allowed, and count as the gene's centre.
    mask_var
        The genes to use, as booleans or the name of such a column of `var`. By default, all.
    n_top_genes
        Keep only this many of those genes: the ones whose logs vary most. Try 500 for a whole transcriptome.
    use_rep
        Split on a matrix of `obsm`, such as `"X_cellmentor"` or `"cellmentor_shares"`, instead of genes. Of
        `"X_cellmentor_lda"`, the last ten columns are left out, since they mean something else in every query.
    keep_spare
        Whether to use a model's spare factors too, which are no type's own.
    batch_key
        The column of `obs` with each row's batch or study. Each batch is centred by itself. One with another mix of
        subtypes keeps that difference, and is refused if it is also on another scale.
    time_key, event_key
        The columns of `obs` with the follow-up time and the status: the defaults of the survival functions.
    event_value
        The status that means an event, if it is not coded in a usual way.
    patient_key
        The column of `obs` that names the patient, if a patient has several rows.
    values
        What the matrix holds: `"linear"`, `"log"`, `"log2"` or `"log10"` (of one plus the value), or `"scaled"`.
        By default, this is judged from the numbers.
    normalize
        Whether to scale each row to the same total. By default, only counts are, in whatever form they come.
    clip
        The largest size of a scaled value, in pooled standard deviations, or `None` for no clipping. By default,
        shares of cells are not clipped.
    n_comps
        The number of principal components of each node.
    layer, use_raw
        Read a layer or `raw` instead of `X`. Of the result of :func:`aggregate_samples`, `layers["balanced"]` is read,
        unless `use_raw=False` asks for `X`.
    gene_symbols
        The column of `var` that names the genes.
    key_added
        The key of the tree in `uns`, and of its leaves in `obs`. An earlier tree of that key is replaced, and
        :func:`undo` brings it back.
    {n_jobs, copy}

    Returns
    -------
    The copy if `copy`, and else `None`. Writes:

    `uns["vis_split"]`
        The tree: its features, scaling and history.
    {tree_columns}
    """
    check_writable(adata, copy=copy)
    survival = _survival_defaults(adata, time_key, event_key, event_value, patient_key)
    settings = Settings(mask_var, n_top_genes, keep_spare, batch_key, values, normalize, clip, n_comps)
    return start(adata, Where(layer, use_raw, gene_symbols, use_rep), settings, survival, key_added, n_jobs, copy)


def _survival_defaults(
    adata: AnnData, time_key: Any, event_key: Any, event_value: EventValue | None, patient_key: str | None
) -> dict[str, Any]:
    given = {"time_key": time_key, "event_key": event_key, "event_value": event_value, "patient_key": patient_key}
    if any(value is not None for value in (time_key, event_key, event_value)):
        read_survival(adata, time_key, event_key, event_value=event_value, patient_key=patient_key)
    elif patient_key is not None:
        obs_column(adata, patient_key, "patient_key")
    if isinstance(event_value, list | tuple | set):
        given["event_value"] = np.array(list(event_value))
    return {name: value for name, value in given.items() if value is not None}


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
    {tree_key, n_jobs}

    Returns
    -------
    The scores, loadings and shares of variance. Nothing is written.
    """
    return pca_tables(OpenTree.find(adata, key, n_jobs), node, features)


@shared_parameters
def split_node(
    adata: AnnData,
    node: str,
    line: ArrayLike,
    *,
    components: tuple[int, int] = (1, 2),
    axes: tuple[Mapping[str, float], Mapping[str, float]] | None = None,
    features: Sequence[str] | None = None,
    names: tuple[str, str] | None = None,
    key: str | None = None,
    n_jobs: int | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Divide a leaf in two by a straight line on its PCA plot.

    Parameters
    ----------
    {tree_adata}
    node
        The name of a leaf.
    line
        Two points, `((x1, y1), (x2, y2))`, in the plane of `components`. The line runs on beyond them.
    components
        The PCs on the x and the y axis, counted from 1.
    axes
        A few loadings of each axis of the plot that the line was drawn on, as :func:`tree_code` writes them. If the
        rows have changed since, and a PC has its sign flipped or has changed places, the line follows it.
    features
        The features of the PCA. By default, all of the tree's.
    names
        The names of the new leaves. The first is on the left, looking from the first point to the second.
    {tree_key, n_jobs, copy}

    Returns
    -------
    {tree_updates}
    """
    opened = OpenTree.to_change(adata, key, copy=copy, n_jobs=n_jobs)
    return divide(opened, node, line, components, features, names, axes).save(copy=copy)


@shared_parameters
def suggest_split(
    adata: AnnData,
    node: str,
    *,
    features: Sequence[str] | None = None,
    min_size: int | None = None,
    key: str | None = None,
    n_jobs: int | None = None,
) -> SplitSuggestion:
    """Propose a line for a node: through its clearest gap, or across PC1 if the first four PCs show none.

    Parameters
    ----------
    {tree_adata}
    node
        The name of a node.
    features
        The features of the PCA. By default, all of the tree's.
    min_size
        The fewest rows on a side. By default 5% of the node, but at least 5 and at most 50.
    {tree_key, n_jobs}

    Returns
    -------
    The line, its components and its score. Nothing is written.
    """
    return suggest(OpenTree.find(adata, key, n_jobs), node, features, min_size)


@shared_parameters
def grow_tree(
    adata: AnnData,
    *,
    n_leaves: int | None = None,
    min_size: int | None = None,
    key: str | None = None,
    n_jobs: int | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Split the tree's leaves by suggested lines, the one that explains the most variance first.

    No labels and no survival data are used. Each split is a step of the history, as if made by :func:`split_node`.

    Parameters
    ----------
    adata
        Holds a tree from :func:`vis_split`, which may have splits already.
    n_leaves
        The number of leaves to reach, cutting through a continuum if need be.
        By default, only real gaps are cut, until none is left.
    min_size
        The fewest rows in a new leaf. By default 5% of all rows, but at least 5 and at most 50.
    {tree_key, n_jobs, copy}

    Returns
    -------
    {tree_updates}
    """
    return grow(OpenTree.to_change(adata, key, copy=copy, n_jobs=n_jobs), n_leaves, min_size).save(copy=copy)


@shared_parameters
def prune_node(adata: AnnData, node: str, *, key: str | None = None, copy: bool = False) -> AnnData | None:
    """Remove every split at and below a node, which becomes a leaf again.

    Parameters
    ----------
    {tree_adata}
    node
        The name of an inner node.
    {tree_key, copy}

    Returns
    -------
    {tree_updates}
    """
    return OpenTree.to_change(adata, key, copy=copy).take(Prune(node)).save(copy=copy)


@shared_parameters
def rename_node(adata: AnnData, node: str, name: str, *, key: str | None = None, copy: bool = False) -> AnnData | None:
    """Give a node another name.

    Parameters
    ----------
    {tree_adata}
    node
        The name of a leaf or of an inner node.
    name
        Any text that no other node has.
    {tree_key, copy}

    Returns
    -------
    {tree_updates}
    """
    return OpenTree.to_change(adata, key, copy=copy).take(Rename(node, name)).save(copy=copy)


@shared_parameters
def undo(adata: AnnData, *, key: str | None = None, copy: bool = False) -> AnnData | None:
    """Take back the last split, prune, rename or new start. The history is stored, so it survives saving.

    Parameters
    ----------
    {tree_adata, tree_key, copy}

    Returns
    -------
    {tree_updates}
    """
    return OpenTree.to_change(adata, key, copy=copy).undone().save(copy=copy)


@shared_parameters
def redo(adata: AnnData, *, key: str | None = None, copy: bool = False) -> AnnData | None:
    """Make the step that was last undone again. Any new step ends what can be redone.

    Parameters
    ----------
    {tree_adata, tree_key, copy}

    Returns
    -------
    {tree_updates}
    """
    return OpenTree.to_change(adata, key, copy=copy).redone().save(copy=copy)


@shared_parameters
def tree_nodes(adata: AnnData, *, key: str | None = None) -> pd.DataFrame:
    """List the nodes of a tree, with each split's important features.

    Parameters
    ----------
    {shown_tree, tree_key}

    Returns
    -------
    A row for each node, by name: its `parent`, `depth`, `size` and `is_leaf`. An inner node also has the `components`
    and the `line` of its split, and its `important_features`, the most different first.
    :func:`~cellmentor_sc.get.important_features` has their effect sizes. Nothing is written.
    """
    return node_table(tree_to_show(adata, key))


@shared_parameters
def tree_code(adata: AnnData, *, key: str | None = None) -> str:
    """Write the Python calls that make the tree again on the same data.

    Parameters
    ----------
    {tree_adata, tree_key}

    Returns
    -------
    Code that acts on a variable `adata`. Steps that were undone are left out. Nothing is written.
    """
    return replay(OpenTree.find(adata, key))


@shared_parameters
def tree_rules(
    adata: AnnData, *, max_rules: int | None = None, key: str | None = None, n_jobs: int | None = None, rng: Seed = 0
) -> TreeRules:
    """Retell the tree as a few thresholds on its important features.

    Parameters
    ----------
    adata
        Holds a tree with at least one split.
    max_rules
        The most rules to give, up to 400. By default, twice the number of leaves.
    {tree_key, n_jobs}
    rng
        Seed or generator, which decides between features that do equally well.

    Returns
    -------
    The rules, and how often they agree with the tree on held-out rows. Nothing is written.
    """
    return find_rules(OpenTree.find(adata, key, n_jobs), max_rules, rng)


@shared_parameters
def tree_stability(
    adata: AnnData, *, n_resamples: int = 100, key: str | None = None, rng: Seed = 0, n_jobs: int | None = None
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
    {tree_key, rng, n_jobs}

    Returns
    -------
    A table of the splits, and a share for each row. Nothing is written.
    """
    return resample_tree(OpenTree.find(adata, key, n_jobs), n_resamples, rng)


@shared_parameters
def apply_tree(
    new: AnnData,
    tree: AnnData | StoredModel,
    *,
    scaling: ScalingName | None = None,
    calibrate_on: AnnData | str | None = None,
    batch_key: str | None = None,
    values: AnyValues | None = None,
    layer: str | None = None,
    use_raw: bool | None = None,
    gene_symbols: str | None = None,
    use_rep: str | None = None,
    key: str | None = None,
    key_added: str | None = None,
    n_jobs: int | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Send other patients or cells down a tree.

    Rows from another platform are calibrated first, without assuming the first cohort's mix of subtypes. It is an
    error if the data cannot tell that mix from a shift of the platform, or seem to be of another tissue.

    Genes are matched by name, and those that are missing are predicted from the others.
    The matrix is read in blocks, so it may be backed by a file, lazy or a Dask array.

    Parameters
    ----------
    new
        The rows to place.
    tree
        The AnnData that holds the tree, or the result of :func:`~cellmentor_sc.read_model`.
    scaling
        By default, rows are calibrated only if they seem to be on another scale. `"stored"` never calibrates, so a
        row's leaf does not depend on the other rows. `"cohort"` always does, and estimates the mix of subtypes.
        `"same_mix"` always does, and takes the mix to be the first cohort's. Calibration needs 30 rows.
    calibrate_on
        A cohort that was measured and processed as `new` was. The calibration is learned from it, so `new` may be
        one patient or one subtype. Or a column of `obs` that both cohorts have and that `new` was selected by, such as
        ER status: it gives the mix of subtypes. `tree` must then be the first cohort's AnnData.
    batch_key
        The column of `obs` with batches or studies, each to be judged and calibrated by itself. By default the
        tree's `batch_key`, if `new` has that column.
    values
        What the matrix holds, as in :func:`vis_split`. By default, this is judged from the numbers.
    layer, use_raw, gene_symbols, use_rep
        Where `new` has its values and gene names. By default, where the first cohort had them, or else in `X`.
    key
        The tree's key in `tree`, if it has several.
    key_added
        The key of the result. By default, the tree's.
    {n_jobs, copy}

    Returns
    -------
    The copy if `copy`, and else `None`. Writes:

    {tree_columns}
    `obs["vis_split_outside"]` (rows)
        Whether a row is unlike any of the first cohort. It still gets a leaf, with a certainty of 0, and tests of the
        leaves leave it out.
    `uns["vis_split_application"]`
        The `scaling` and `values` used, the leaves' `shares` here and in the first cohort, the `coverage` of the
        tree's features, the `missing_features`, the `share_outside`, `is_first_cohort`, and what the plots need.
    """
    where = Where(layer, use_raw, gene_symbols, use_rep)
    return apply(new, tree, scaling, calibrate_on, batch_key, values, where, key, key_added, n_jobs, copy=copy)
