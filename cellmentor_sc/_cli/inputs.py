"""Opening a file of cells: whole if it is small, and else so that only the rows in use are in memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from operator import getitem
from pathlib import Path
from typing import Any

import anndata as ad
import h5py
import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from .._data.access import column
from .._data.matrix.blocks import by_rows, map_blocks, stack
from .._messages import quoted
from .._runtime import row_slices

_LARGE_BYTES = 2**28
_VALUES_IN_A_PART, _MOST_ROWS_IN_A_PART = 2**24, 50_000
# The counts that Cell Ranger has kept as cells, in any of its versions and pipelines.
_FILTERED = (
    "*filtered_feature_bc_matrix.h5",
    "*filtered_feature_bc_matrix/matrix.mtx*",
    "filtered_gene*/*/matrix.mtx*",
)
_DEPTHS = 5
FORMS = "an h5ad, a zarr store, or Cell Ranger's h5 file, matrix.mtx or folder"


def is_large(path: Path) -> bool:
    """Tell whether a file is an h5ad or a zarr store that should stay on disk, or refuse a missing one."""
    if not path.exists():
        raise FileNotFoundError(f"There is no file or folder {str(path)!r}.")
    files = path.rglob("*") if path.is_dir() else [path]
    return is_anndata(path) and sum(file.stat().st_size for file in files) > _LARGE_BYTES


def is_anndata(path: Path) -> bool:
    """Tell an h5ad or a zarr store from Cell Ranger's output. A pipeline may have given it any name."""
    if not path.is_file() or not h5py.is_hdf5(path):
        return (path / "obs").is_dir()
    with _reading(path), h5py.File(path, "r") as file:
        return "obs" in file


def read_whole(path: Path) -> AnnData:
    import scanpy as sc

    if is_anndata(path):
        with _reading(path):
            return ad.read_zarr(path) if path.is_dir() else sc.read_h5ad(path)
    path = _counts_in(path) if path.is_dir() else path
    if "matrix.mtx" in path.name:
        return _read_mtx(path)
    if not h5py.is_hdf5(path):
        raise ValueError(f"{str(path)!r} is not {FORMS}. Save the cells as an h5ad.")
    with _reading(path):
        return sc.read_10x_h5(path)


def _counts_in(folder: Path) -> Path:
    """Find the folder's own matrix, or else that of the one sample below it."""

    def matches(place: Path, pattern: str) -> list[Path]:
        # `SC_…` holds Cell Ranger's working files.
        return [file for file in sorted(place.glob(pattern)) if not file.name.startswith((".", "SC_"))]

    found, places = matches(folder, "*matrix.mtx*"), [folder]
    for _ in range(0 if found else _DEPTHS):
        for place in places:
            found += next(filter(None, (matches(place, pattern) for pattern in _FILTERED)), [])
        places = [inner for place in places for inner in matches(place, "*") if inner.is_dir()]
    if len(found) != 1:
        several = f"has several matrices: {quoted(file.relative_to(folder) for file in found)}. Pass one of them"
        raise ValueError(f"{str(folder)!r} {several if found else 'has no matrix.mtx and no filtered matrix'}.")
    return found[0]


def _read_mtx(path: Path) -> AnnData:
    """`sc.read_10x_mtx` takes neither these files unzipped, nor the genes.tsv.gz of older studies on GEO."""
    import scanpy as sc

    def table(n_rows: int, *kinds: str) -> pd.DataFrame:
        names = [f"{path.name.partition('matrix.mtx')[0]}{kind}.tsv{end}" for kind in kinds for end in (".gz", "")]
        if (file := next(filter(Path.exists, map(path.with_name, names)), None)) is None:
            raise FileNotFoundError(f"{str(path)!r} needs {names[0]!r} or {names[1]!r} beside it.")
        with _reading(file):
            rows = pd.read_csv(file, sep="\t", header=None, dtype=object, na_filter=False).map(str.strip)
        if len(rows := rows[(rows != "").any(axis=1)]) != n_rows:
            raise ValueError(
                f"{str(file)!r} has {len(rows):,} lines, and the matrix has {n_rows:,} {kinds[0]}. "
                "It must have one line for each, and no header."
            )
        return rows

    with _reading(path):
        counts = sc.read_mtx(path).X.T.tocsr()
    genes, barcodes = table(counts.shape[1], "features", "genes"), table(counts.shape[0], "barcodes")
    var = genes.rename(columns={0: "gene_ids", 2: "feature_types"}).filter(["gene_ids", "feature_types"])
    return AnnData(counts, pd.DataFrame(index=list(barcodes[0])), var.set_axis(list(genes.get(1, genes[0]))))


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise ValueError(f"{str(path)!r} could not be read as {FORMS}: {error}") from error


class StoredCells:
    """An h5ad or a zarr store, of which only one layer and some of `obs` are ever read.

    `columns` has each wanted column, with the argument that named it.
    """

    def __init__(self, path: Path, columns: dict[str, str], layer: str | None) -> None:
        with _reading(path):
            if path.is_dir():
                import zarr

                self._root = zarr.open_group(path, mode="r")
            else:
                self._root = h5py.File(path, "r")
            self._obs, self._var = self._root["obs"], ad.io.read_elem(self._root["var"])
            self._index = self._obs[self._obs.attrs["_index"]]
            self.n_rows: int = (self._index if hasattr(self._index, "shape") else self._index["values"]).shape[0]
            self._uns = {"log1p": ad.io.read_elem(self._root["uns/log1p"])} if "uns/log1p" in self._root else {}
        known = pd.DataFrame(columns=list(self._obs.attrs["column-order"]))
        self._columns = [str(column(known, name, "obs", argument).name) for name, argument in columns.items()]
        layers = list(self._root["layers"]) if "layers" in self._root else []
        if layer is not None and layer not in layers:
            raise KeyError(f"`layer={layer!r}` is not in `layers`, which holds {quoted(layers)}.")
        self._layer, self._places = layer, ["X", "raw/X"] if layer is None else [f"layers/{layer}"]

    @cached_property
    def _matrices(self) -> dict[str, Any]:
        stored = {place: self._root[place] for place in self._places if place in self._root}
        return {place: item if hasattr(item, "shape") else ad.io.sparse_dataset(item) for place, item in stored.items()}

    @cached_property
    def _rows(self) -> dict[str, Any]:
        return {place: by_rows(matrix) for place, matrix in self._matrices.items()}

    @property
    def is_by_column(self) -> bool:
        return any(getattr(matrix, "format", None) == "csc" for matrix in self._matrices.values())

    def rows_holding(self, n_values: int) -> int:
        """Return about how many rows have so many stored values."""
        stored = (matrix.group["data"] if hasattr(matrix, "group") else matrix for matrix in self._matrices.values())
        return max(1, n_values * self.n_rows // max(sum(int(np.prod(values.shape)) for values in stored), 1))

    def parts(self) -> list[slice]:
        return row_slices(self.n_rows, min(self.rows_holding(_VALUES_IN_A_PART), _MOST_ROWS_IN_A_PART))

    def on_disk(self) -> AnnData:
        """Return all rows, with the matrices left where they are."""
        return self._adata(self._matrices, self._obs_of(slice(None)))

    def read(self, rows: slice, slot: str) -> AnnData:
        """Return some rows. Any matrix but that of `slot`, as a projection records it, is left empty."""
        obs, wanted = self._obs_of(rows), "raw/X" if slot == "raw" else self._places[0]
        empty = {place: sparse.csr_matrix((len(obs), matrix.shape[1])) for place, matrix in self._matrices.items()}
        return self._adata(empty | {wanted: self._rows[wanted][rows]}, obs)

    def sample(self, n_rows: int) -> AnnData:
        """Return about so many rows, chosen by their names, and so alike in any order of the file."""
        chosen, tables = [], []
        for rows in self.parts():
            obs = self._obs_of(rows)
            chosen.append(pd.util.hash_array(obs.index.to_numpy(dtype=object)) / 2.0**64 < n_rows / self.n_rows)
            tables.append(obs[chosen[-1]])
        is_chosen = np.concatenate(chosen)
        options: dict[str, Any] = {"wanted": is_chosen, "n_jobs": 1, "task": "Sampling"}
        blocks = {place: map_blocks(rows, getitem, is_chosen, **options) for place, rows in self._rows.items()}
        return self._adata({place: stack(list(parts)) for place, parts in blocks.items()}, pd.concat(tables))

    def _obs_of(self, rows: slice) -> pd.DataFrame:
        columns = {name: _values(self._obs[name], rows) for name in self._columns}
        return pd.DataFrame(columns, pd.Index(_values(self._index, rows), dtype=object))

    def _adata(self, matrices: dict[str, Any], obs: pd.DataFrame) -> AnnData:
        layers = None if self._layer is None else {self._layer: matrices[self._places[0]]}
        raw = {"X": matrices["raw/X"], "var": ad.io.read_elem(self._root["raw/var"])} if "raw/X" in matrices else None
        return AnnData(matrices.get("X"), obs, self._var, dict(self._uns), layers=layers, raw=raw)


def _values(stored: Any, rows: slice) -> Any:
    """Read some rows of a column, which anndata can only read whole."""
    if hasattr(stored, "shape"):
        return (stored.asstr() if isinstance(stored, h5py.Dataset) and stored.dtype.kind in "OS" else stored)[rows]
    if "codes" in stored:
        return pd.Categorical.from_codes(stored["codes"][rows], ad.io.read_elem(stored["categories"]))
    return np.where(stored["mask"][rows], None, _values(stored["values"], rows))
