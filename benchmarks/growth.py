"""Show how `tl.project` grows with the number of batches, and with the size of a Dask array and of a CSC file.

Each is run at a usual size and at ten times that. The memory is that of the whole process.
"""

import tempfile
from functools import partial
from pathlib import Path

import anndata as ad
import dask.array as da
import numpy as np
from _measure import in_new_process, seconds
from _resampled import resampled, studies
from scipy import sparse

import cellmentor_sc as cms

N_TYPES, N_GENES, CELLS_PER_BATCH, CHUNK_ROWS = 400, 2000, 4, 1000


def project(path: Path, model_path: Path, batch_key: str | None = None) -> float:
    query, model = ad.read_h5ad(path, backed="r"), cms.read_model(model_path)
    cms.tl.project(ad.read_h5ad(path.with_name("few.h5ad")), model)  # Loads the kernels.
    return seconds(partial(cms.tl.project, query, model, batch_key=batch_key))


def batches(study: ad.AnnData, folder: Path) -> None:
    path, model_path = folder / "batches.h5ad", folder / "types.h5"
    study = study[:, np.argsort(-study.X.getnnz(axis=0))[:N_GENES]].copy()
    cms.write_model(cms.tl.cellmentor(resampled(study, 2400, N_TYPES), "subtype", n_iter=10, copy=True), model_path)
    for n_batches in (1000, 10_000):
        query = resampled(study, CELLS_PER_BATCH * n_batches, N_TYPES, seed=1)
        query.obs["batch"] = np.arange(query.n_obs) % n_batches
        query.write_h5ad(path)
        taken, gigabytes = in_new_process(project, path, model_path, "batch")
        print(f"{N_TYPES} types, {query.n_obs:,} cells in {n_batches:,} batches: {taken:.1f} s, {gigabytes:.2f} GB")


def on_dask(query: ad.AnnData, model_path: Path) -> None:
    """Scale every cell to the mean depth, which is a lazy step that needs all chunks."""
    reads, n_chunks = [], query.n_obs // CHUNK_ROWS

    def read(rows: np.ndarray) -> sparse.csr_matrix:
        reads.append(rows[0, 0])
        return query.X[rows[:, 0]]

    empty, rows = query.X[:0, :0], da.arange(query.n_obs, chunks=CHUNK_ROWS)[:, None]
    counts = rows.map_blocks(read, chunks=(CHUNK_ROWS, query.n_vars), meta=empty)
    depths = counts.map_blocks(lambda chunk: np.asarray(chunk.sum(axis=1)), chunks=rows.chunks, meta=np.empty((0, 0)))
    scaled = da.map_blocks(
        lambda chunk, by: sparse.csr_matrix(chunk.multiply(by)),
        counts,
        depths.mean() / depths,
        chunks=counts.chunks,
        meta=empty,
    )
    taken = seconds(partial(cms.tl.project, ad.AnnData(scaled, var=query.var), cms.read_model(model_path)))
    print(f"Dask, {query.n_obs:,} cells: {taken:.2f} s; {n_chunks} chunks were read {len(reads)} times")


def from_files(query: ad.AnnData, model_path: Path) -> None:
    path = model_path.with_name("cells.h5ad")
    for layout in ("csr", "csc"):
        ad.AnnData(query.X.asformat(layout), var=query.var).write_h5ad(path)
        taken, gigabytes = in_new_process(project, path, model_path)
        print(f"{layout.upper()} file, {query.n_obs:,} cells: {taken:.2f} s, {gigabytes:.2f} GB")


def main(folder: Path) -> None:
    name, reference, query = studies()
    print(f"On {name}")
    query[:100].write_h5ad(folder / "few.h5ad")
    cms.write_model(cms.tl.cellmentor(reference, "cell_type", copy=True), model_path := folder / "model.h5")
    for n_cells in (16_000, 160_000):
        cells = resampled(query, n_cells)
        on_dask(cells, model_path)
        from_files(cells, model_path)
    batches(reference, folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
