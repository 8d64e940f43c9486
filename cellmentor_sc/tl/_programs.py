"""`tl.programs`."""

from __future__ import annotations

from os import PathLike

from anndata import AnnData
from numpy.typing import ArrayLike

from .._arguments import Matrix, Seed, Values, shared_parameters
from .._data import slots
from .._data.access import check_writable
from .._data.entries import StoredModel
from .._data.ownership import commit_ours
from .._model_files import read_model
from .._programs.adata.results import program_slots
from .._transfer.adata.training import MAX_CELLS, FitOptions


@shared_parameters
def programs(
    adata: AnnData,
    label_key: str | None = None,
    *,
    batch_key: str | None = None,
    reference: AnnData | StoredModel | str | PathLike[str] | None = None,
    n_starts: int = 50,
    mask_var: str | ArrayLike | None = None,
    max_cells: int | None = MAX_CELLS,
    layer: str | None = None,
    use_raw: bool | None = None,
    gene_symbols: str | None = None,
    values: Values | None = None,
    key_added: str = slots.PROGRAMS,
    n_jobs: int | None = None,
    rng: Seed = 0,
    copy: bool = False,
) -> AnnData | None:
    """Find what cells are doing apart from what they are, such as an interferon response or the cell cycle.

    A program is a set of genes that rise together among the cells of a type. Only those that stand above the noise and
    come back from other random starts are reported, so there may be none. See :doc:`/programs`.

    Parameters
    ----------
    adata
        The cells of all conditions together: in memory, backed, lazy or on Dask. With `reference`, also bulk samples.
    label_key
        The column of `obs` with the cell types, given or projected. What differs between types is no program. Cells
        with a missing value or `"Unknown"` there, and types of fewer than ten cells, are scored but not learned from.
        Without labels, the cells count as one type, and what parts their types or states is reported too.
    batch_key
        The column of `obs` with each cell's donor or study. Programs are then learned only from what varies within
        these. Do not pass the condition, or samples that each have one condition: that hides the response to it.
    reference
        An AnnData that this function has run on, the file that :func:`~cellmentor_sc.write_model` saved its programs
        in, or that file as read. The rows are scored on those programs, and none are learned.
    n_starts
        The number of random starts, from 2 to 200. Up to ten times as many are made while a program's stability is
        too near the bar to call.
    mask_var
        The genes to use, in place of those that vary most or vary together: a boolean array, or the name of such a
        column of `var`.
    max_cells
        The most cells to learn from. More are sampled, with rare types whole. `None` uses every cell.
    {matrix}
    key_added
        The name to use for `programs` in every slot. Earlier programs of that name are replaced.
    {n_jobs, rng, copy}

    Returns
    -------
    The copy if `copy=True`, or else `None`. Writes:

    `obsm["X_programs"]` (cells x programs)
        Each cell's usage: 0 at the resting level of its type, and 1 at the 99th percentile of the cells learned from.
        That of a bulk sample is not cut off at 0.
    `varm["programs"]` (genes x programs)
        Each gene's non-negative weight.
    `uns["programs"]`
        The programs' `names` and `stability`, the `params`, and what is needed to score other cells.
    """
    check_writable(adata, copy=copy)
    options, matrix = (
        FitOptions(label_key, batch_key, max_cells, rng, mask_var),
        Matrix(layer, use_raw, gene_symbols, values),
    )
    stored = read_model(reference) if isinstance(reference, str | PathLike) else reference
    return commit_ours(adata, copy=copy, **program_slots(adata, options, stored, n_starts, matrix, key_added, n_jobs))
