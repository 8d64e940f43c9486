"""`tl.extend_model`."""

from __future__ import annotations

from collections.abc import Sequence

from anndata import AnnData

from ..._arguments import Matrix, Seed, Values
from ..._data.entries import StoredModel
from ..._docs import shared_parameters
from ..._transfer.adata.extend import extend
from ..._transfer.adata.training import MAX_CELLS
from ...datasets._lookup import AnyModel, find_model


@shared_parameters
def extend_model(
    model: AnyModel,
    adata: AnnData,
    label_key: str | Sequence[str],
    *,
    batch_key: str | None = None,
    max_cells: int | None = MAX_CELLS,
    layer: str | None = None,
    use_raw: bool | None = None,
    gene_symbols: str | None = None,
    values: Values | None = None,
    key: str | None = None,
    n_jobs: int | None = None,
    rng: Seed = 0,
) -> StoredModel:
    """Add a study, or a new type, to a model. The cells that the model was fitted on are not needed.

    Pass the whole study. Its cells of known types show its batch effect, which is then kept out of the new types.
    Without such cells, the call is refused. Neither `model` nor `adata` is changed.

    Parameters
    ----------
    model
        The AnnData that :func:`cellmentor` ran on, a model or the path of its file, or the name of a ready model.
    adata
        The further study: in memory, backed, lazy or on Dask.
    label_key
        The column of `obs` with its labels. A name that the model lacks is a new type. A cell with no label,
        `"Unknown"` or a coarse label gets its type from the model, or is left out if the model cannot tell.
        To put a new type under a coarse label, pass one column for each of the model's levels.
    batch_key
        The column of `obs` with the study's donors or batches.
    {max_cells}
    {matrix}
    {key}
    {n_jobs}
    {rng}

    Returns
    -------
    A new model, as from :func:`~cellmentor_sc.read_model`. It has its own id, factors and embedding, and no UMAP.
    """
    matrix = Matrix(layer, use_raw, gene_symbols, values)
    stored = find_model(model, key)
    return extend(stored, adata, label_key, matrix, batch_key=batch_key, max_cells=max_cells, n_jobs=n_jobs, rng=rng)
