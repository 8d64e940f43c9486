"""The real cells that come with the package."""

from __future__ import annotations

from importlib.resources import as_file, files

import numpy as np
from anndata import AnnData, read_h5ad
from scipy import sparse

_REFERENCE_DONOR = "human1"


def pancreas() -> tuple[AnnData, AnnData]:
    """Load human pancreas cells: one donor as the reference, and three others as the query.

    The counts and the cell types are those of Baron et al. 2016, *Cell Systems* 3:346 (inDrop, GEO GSE84133).
    The reference is all of donor 1, and the query a quarter of the cells of donors 2 to 4. The genes are the
    6,000 that vary most in the reference, chosen without the labels.

    Returns
    -------
    `(reference, query)`, of 1,937 and 1,670 cells, each with:

    `X` (cells x 6,000)
        Raw UMI counts, as a float32 CSR matrix.
    `obs["cell_type"]` (cells)
        The authors' label.
    `obs["batch"]` (cells)
        The donor.
    `uns["source"]`
        The credit.
    """
    with as_file(files(__package__) / "data" / "pancreas.h5ad") as path:
        cells = read_h5ad(path)
    cells.X = sparse.csr_matrix(cells.X, dtype=np.float32)
    in_reference = cells.obs["batch"] == _REFERENCE_DONOR
    return cells[in_reference].copy(), cells[~in_reference].copy()


def reference_umap() -> np.ndarray:
    """Return a UMAP of the reference's embedding, made beforehand because UMAP takes a minute to compile."""
    with (files(__package__) / "data" / "pancreas_umap.npy").open("rb") as file:
        return np.load(file)
