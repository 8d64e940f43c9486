"""Show how the time of `tl.project_embedding` grows with the reference and the query, on the packaged pancreas.

Run as `python benchmarks/placement.py`, or with `--small` for a quick trial.
"""

from __future__ import annotations

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import anndata as ad
import numpy as np
from _measure import seconds

import cellmentor_sc as cms

EMBEDDING = "X_cellmentor_lda"


def enlarged(cells: ad.AnnData, n_cells: int) -> ad.AnnData:
    """Draw cells at random, and shake them so that no two are alike."""
    rng = np.random.default_rng(0)
    rows = rng.integers(cells.n_obs, size=n_cells)
    obsm = {name: values[rows] for name, values in cells.obsm.items()}
    obsm[EMBEDDING] += rng.standard_normal(obsm[EMBEDDING].shape, dtype=np.float32) / 2
    return ad.AnnData(obsm=obsm, uns=dict(cells.uns))


def placing(reference: ad.AnnData, query: ad.AnnData, path: Path) -> None:
    reference.obsm["X_umap"] = reference.obsm[EMBEDDING][:, :2].copy()
    from_cells = seconds(lambda: cms.tl.project_embedding(query, reference, n_jobs=1))
    writing = seconds(lambda: cms.write_model(reference, path))
    from_file = seconds(lambda: cms.tl.project_embedding(query, cms.read_model(path), n_jobs=1))
    print(
        f"{query.n_obs:7,} cells on as many: from the reference {from_cells:5.2f} s,",
        f"from its file {from_file:5.2f} s, write_model {writing:5.2f} s",
    )


def main() -> None:
    reference, query = cms.datasets.pancreas()
    cms.tl.cellmentor(reference, "cell_type")
    cms.tl.project(query, reference)
    with TemporaryDirectory() as folder:
        for n_cells in [2000] if "--small" in sys.argv else [20_000, 200_000]:
            placing(enlarged(reference, n_cells), enlarged(query, n_cells), Path(folder, "model.h5"))


if __name__ == "__main__":
    main()
