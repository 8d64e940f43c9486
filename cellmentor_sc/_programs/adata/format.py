"""Gene programs as an entry of `uns`. `docs/programs.md` describes each field."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._data import entries, slots
from ..._data.access import in_memory
from ..._data.obs import read_labels
from ..._store.codec import Array, Format, Record
from ..._transfer.adata.results import mean_usage
from ..scoring import Programs


@dataclass(frozen=True)
class NamedPrograms:
    """Programs with their names, the genes that a cell's total was taken over, and each type's mean usage."""

    programs: Programs
    id: str
    names: np.ndarray
    stability: np.ndarray
    genes: np.ndarray
    total_genes: np.ndarray
    total_shares: np.ndarray
    types: np.ndarray
    type_usage: np.ndarray
    mean_usage: np.ndarray


_PROGRAMS = {
    "gene_scales": Array("gene_scales", ("genes",), least=0),
    "profiles": Array("resting_profiles", ("types", "genes")),
    "weights": Array("weights", ("genes", "programs"), least=0),
    "units": Array("units", ("programs",), least=0),
}
_NAMED: dict[str, Any] = {
    "id": Array("programs_id", dtype=str),
    "names": Array("names", ("programs",), str),
    "stability": Array("stability", ("programs",), least=0),
    "genes": Array("genes", ("genes",), str),
    "total_genes": Array("total_genes", ("total genes",), str),
    "total_shares": Array("total_shares", ("total genes",), least=0),
    "types": Array("types", ("types",), str),
    "type_usage": Array("type_usage", ("types", "programs"), least=0),
    "mean_usage": Array("mean_usage", ("programs",), least=0),
    "programs": Record(None, Programs, _PROGRAMS),
}
PROGRAMS_FORMAT: Format[NamedPrograms] = Format(entries.PROGRAMS, Record(None, NamedPrograms, _NAMED))


def programs_keys(adata: AnnData) -> list[str]:
    """Return the keys of `uns` that hold programs, unless a projection has since taken the same slots."""
    return [key for key in entries.stored_keys(adata, entries.PROGRAMS) if slots.projection(key) not in adata.uns]


def read_programs(adata: AnnData, key: str) -> NamedPrograms:
    """Read and check the programs under a key of `programs_keys`."""
    return PROGRAMS_FORMAT.decode(in_memory(adata.uns[key]))


def programs_label_key(adata: AnnData, key: str) -> str:
    """Return the column of `obs` with the types that the programs were given."""
    label_key = str(in_memory(adata.uns[key]["params"]["label_key"]))
    if label_key not in adata.obs.columns:
        raise KeyError(f"`obs[{label_key!r}]`, which `cms.tl.programs` took the types from, is gone. Put it back.")
    return label_key


def adjusted_usage(adata: AnnData, key: str, groups: pd.Categorical, n_jobs: int | None) -> np.ndarray:
    """Return groups x programs: the mean usage, adjusted for the mix of types by indirect standardisation.

    A plain mean of a monocyte program would rise with the share of monocytes.
    """
    named, labels = read_programs(adata, key), read_labels(adata, programs_label_key(adata, key))
    # The last row serves the cells of no type, or of one that the programs were not learned on.
    typical = np.vstack([named.type_usage, named.mean_usage])
    rows = np.append(pd.Index(named.types).get_indexer(pd.Index(labels.names)), -1)[labels.codes]
    counts = np.zeros((len(groups.categories), len(typical)))
    np.add.at(counts, (groups.codes[groups.notna()], rows[groups.notna()]), 1)
    expected = counts @ typical / counts.sum(axis=1, keepdims=True)
    observed = mean_usage(groups, adata.obsm[slots.factors(key)], n_jobs)
    return named.mean_usage * np.divide(observed, expected, out=np.ones_like(observed), where=expected > 0)
