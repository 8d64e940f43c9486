"""Time `cellmentor label`, with a report, on a million cells and on ten million.

The cells are 100,000 real ones, resampled and thinned, which HDF5 repeats as a virtual array. It needs 2 GB of disk.
"""

import sys
import tempfile
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

import anndata as ad
import h5py
import numpy as np
import pandas as pd
from _measure import in_new_process, seconds
from _resampled import resampled, studies

import cellmentor_sc as cms
from cellmentor_sc._cli.main import main

DIFFERENT_CELLS = 100_000


def write_repeated(path: Path, cells: ad.AnnData, n_repeats: int) -> None:
    ad.AnnData(var=cells.var[[]]).write_h5ad(path)
    counts, n_cells = cells.X, n_repeats * cells.n_obs
    with h5py.File(path, "a") as file:
        ad.io.write_elem(file, "obs", pd.DataFrame(index=[f"cell{number}" for number in range(n_cells)]))
        matrix = file.create_group("X")
        matrix.attrs.update({"encoding-type": "csr_matrix", "encoding-version": "0.1.0"})
        matrix.attrs["shape"] = n_cells, cells.n_vars
        matrix["indptr"] = np.append(0, np.tile(np.diff(counts.indptr), n_repeats).cumsum(dtype=np.int64))
        for name in ("data", "indices"):
            once = file.create_dataset(f"once/{name}", data=getattr(counts, name))
            layout = h5py.VirtualLayout((n_repeats * counts.nnz,), once.dtype)
            for start in range(0, n_repeats * counts.nnz, counts.nnz):
                layout[start : start + counts.nnz] = h5py.VirtualSource(once)
            matrix.create_virtual_dataset(name, layout)


def label(folder: Path) -> float:
    files = {"--model": "model.h5", "--out": "labels.csv", "--report": "report.html"}
    arguments = ["label", str(folder / "query.h5ad"), *(f"{flag}={folder / name}" for flag, name in files.items())]
    with redirect_stdout(None):
        return seconds(partial(_succeed, arguments))


def _succeed(arguments: list[str]) -> None:
    if main(arguments):
        sys.exit("The command failed.")


if __name__ == "__main__":
    data, reference, query = studies()
    cells, first = resampled(query, DIFFERENT_CELLS), None
    with tempfile.TemporaryDirectory() as temporary:
        cms.write_model(cms.tl.cellmentor(reference, "cell_type", copy=True), Path(temporary) / "model.h5")
        cms.tl.project(query, Path(temporary) / "model.h5")  # Compiles the kernels.
        for millions in map(int, sys.argv[1:] or [1, 10]):
            write_repeated(Path(temporary) / "query.h5ad", cells, millions * 1_000_000 // DIFFERENT_CELLS)
            taken, gigabytes = in_new_process(label, Path(temporary))
            first = first or taken
            print(
                f"{millions} million cells of {data}: {taken:.0f} s ({taken / first:.1f} x), {gigabytes:.2f} GB",
                flush=True,
            )
