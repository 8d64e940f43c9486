"""From cells to samples: the share of each type, and the mean usage of each program or factor."""

from __future__ import annotations

from anndata import AnnData

from ..._clinical.adata.samples import aggregate


def aggregate_samples(
    adata: AnnData,
    sample_key: str,
    *,
    label_key: str | None = None,
    level: str | None = None,
    min_cells: int = 1,
    key: str | None = None,
    n_jobs: int | None = None,
) -> AnnData:
    """Turn cells into one row a sample, for :func:`describe_groups`, :func:`vis_split` and :func:`survival`.

    Parameters
    ----------
    adata
        Cells with labels, and perhaps with :func:`programs` or a model's factors. Their `X` is not read.
    sample_key
        The column of `obs` that names each cell's sample or patient.
    label_key
        The column of `obs` with the cell types. By default, the one that the programs were given, or the projected
        labels, or a reference's given labels. A projected cell that stopped at a coarse label, or is `"Unknown"` for
        being ambiguous or shallow, counts for its likeliest type. Other `"Unknown"` cells have a share of their own.
    level
        For nested labels, the level to take shares at, as `obs["cellmentor_level"]` names it. By default, the finest.
    min_cells
        Samples with fewer cells are left out, with a warning.
    key
        The `key_added` of the programs or the model whose usage to add. By default, the programs if there are any,
        and else a model's factors.
    n_jobs
        Threads; by default one a core.

    Returns
    -------
    A new AnnData, indexed by sample, with:

    `X` (samples x features)
        The share of the sample's cells of each type, and then their mean usage of each program or factor. That of a
        program is adjusted for the sample's mix of types, if the programs were given labels.
    `layers["balanced"]` (samples x features)
        The same, but with a model's factors scaled to add up to 1 in each sample, as the types do. A tree reads this.
    `layers["unsure"]` (samples x features)
        The share of the cells that may be wrongly in a type, or wrongly out of it. :func:`describe_groups` reads this.
    `var["kind"]` (features)
        `"share"`, `"program"`, `"factor"` for a type's own factor, or `"spare"` for one that changes with the seed.
    `obs` (samples)
        `n_cells`, and each column of the cells' `obs` that has one value in each sample.
    `uns["aggregate_samples"]`
        `params`, and the `model_id` of the programs or factors.
    """
    return aggregate(adata, sample_key, label_key, level, min_cells, key, n_jobs)
