"""Gene programs as an entry of `uns`. `docs/programs.md` describes each field."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._data import entries, slots
from ..._data.access import in_memory
from ..._data.obs import read_labels
from ..._messages import inform, listed, quoted, warn
from ..._nmf.normalisation import TOTAL
from ..._store.codec import Array, Entry, FieldError, Format, Record
from ..._transfer.adata.results import mean_usage
from ..scoring import FEWEST_OF_A_TYPE, Programs, estimated_sizes, rounded_profiles, rounded_shares

# Types that were too small to learn from stay below this share of the cells.
_MOST_OF_OTHER_TYPES = 0.25


@dataclass(frozen=True)
class NamedPrograms:
    """Programs with their names, the genes that a cell's total was taken over, and each type's mean usage."""

    programs: Programs
    id: str
    names: np.ndarray
    stability: np.ndarray
    genes: np.ndarray
    detection: float | None
    total_genes: np.ndarray
    total_shares: np.ndarray
    types: np.ndarray
    type_sizes: np.ndarray | None
    type_usage: np.ndarray
    mean_usage: np.ndarray

    def __post_init__(self) -> None:
        if (self.places < 0).any():
            raise FieldError("has 'genes' that are not among its 'total_genes'")

    @property
    def places(self) -> np.ndarray:
        """The position of each of `genes` among `total_genes`."""
        return pd.Index(self.total_genes).get_indexer(pd.Index(self.genes))

    @property
    def bulk_detection(self) -> float:
        """The share of `genes` above which rows are bulk samples: halfway from that of the deepest cells to all."""
        if self.detection is not None:
            return (1 + self.detection) / 2
        # A gene is seen in at least 1 / (1 + CV²) of the cells, and the deepest see some three times as many.
        inverse_cv2 = np.square(TOTAL * self.total_shares[self.places] * self.programs.gene_scales)
        return float(1 + 3 * np.mean(inverse_cv2 / (1 + inverse_cv2))) / 2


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
    "detection": Array("detection", least=0, most=1, optional=True),
    "total_genes": Array("total_genes", ("total genes",), str),
    "total_shares": Array("total_shares", ("total genes",), least=0),
    "types": Array("types", ("types",), str),
    "type_sizes": Array("type_sizes", ("types",), int, least=1, optional=True),
    "type_usage": Array("type_usage", ("types", "programs"), least=0),
    "mean_usage": Array("mean_usage", ("programs",), least=0),
    "programs": Record(None, Programs, _PROGRAMS),
}
PROGRAMS_FORMAT: Format[NamedPrograms] = Format(entries.PROGRAMS, Record(None, NamedPrograms, _NAMED))


def without_cells(entry: Entry) -> NamedPrograms:
    """Decode programs that are to be passed on. Without `type_sizes`, they have small types and exact profiles."""
    named, n_cells = PROGRAMS_FORMAT.decode(entry), entry.get("params", {}).get("n_fitted_cells")
    if named.type_sizes is not None or n_cells is None:
        return named
    found = named.programs
    overall = named.total_shares[named.places] * found.gene_scales
    sizes = estimated_sizes(found.profiles, found.weights, overall, n_cells).round().astype(int)
    if not (kept := sizes >= FEWEST_OF_A_TYPE).any():
        return named
    if not kept.all():
        inform(f"Types left out, since their profiles would give their few cells away: {quoted(named.types[~kept])}.")
    return replace(
        named,
        programs=replace(found, profiles=rounded_profiles(found.profiles[kept], sizes[kept])),
        total_shares=rounded_shares(named.total_shares),
        types=named.types[kept],
        type_sizes=sizes[kept],
        type_usage=named.type_usage[kept],
    )


def programs_for_file(entry: Entry) -> dict[str, Any]:
    """Return a checked entry from which no cell can be worked out."""
    if (named := without_cells(entry)).type_sizes is None:
        raise ValueError(
            "The types of these programs may be so small that a file would give their cells away. Save the programs "
            "from the cells that they were learned on, or run `cms.tl.programs` on those again."
        )
    return {**entry, **PROGRAMS_FORMAT.encode(named)}


def programs_summary(entry: Entry) -> dict[str, str]:
    """Check programs, and describe them in a few lines."""
    named = PROGRAMS_FORMAT.decode(entry)
    summary = {"programs": listed(named.names), "genes": f"{len(named.genes):,}", "types": listed(named.types)}
    return summary if named.type_sizes is None else summary | {"made on": f"{named.type_sizes.sum():,} cells"}


def programs_keys(adata: AnnData) -> list[str]:
    """Return the keys of `uns` that hold programs, unless a projection has since taken the same slots."""
    return [key for key in entries.stored_keys(adata, entries.PROGRAMS) if slots.projection(key) not in adata.uns]


def read_programs(adata: AnnData, key: str) -> NamedPrograms:
    return PROGRAMS_FORMAT.decode(in_memory(adata.uns[key]))


def programs_label_key(adata: AnnData, key: str) -> str | None:
    """Return the column of `obs` with the types that the programs were given, or `None` if there was none."""
    label_key: str | None = in_memory(adata.uns[key]["params"].get("label_key"))
    if label_key is not None and label_key not in adata.obs.columns:
        raise KeyError(f"`obs[{label_key!r}]`, which `cms.tl.programs` took the types from, is gone. Put it back.")
    return label_key


def adjusted_usage(adata: AnnData, key: str, groups: pd.Categorical, n_jobs: int | None) -> np.ndarray:
    """Return groups x programs: the mean usage, adjusted for the mix of types by indirect standardisation.

    A plain mean of a monocyte program would rise with the share of monocytes. Cells without labels get that mean.
    """
    named, label_key = read_programs(adata, key), programs_label_key(adata, key)
    observed = mean_usage(groups, adata.obsm[slots.factors(key)], n_jobs)
    if label_key is None:
        inform("`cms.tl.programs` had no `label_key`, so mean usage is not adjusted for the mix of types.")
        return observed
    labels = read_labels(adata, label_key)
    # The last row serves the cells of no type, or of one that the programs were not learned on.
    typical = np.vstack([named.type_usage, named.mean_usage])
    places = pd.Index(named.types).get_indexer(pd.Index(labels.names))
    rows = np.append(places, -1)[labels.codes]
    if np.mean((rows < 0) & (labels.codes >= 0)) > _MOST_OF_OTHER_TYPES:
        warn(
            f"The programs were not learned on {quoted(labels.names[places < 0])} of `obs[{label_key!r}]`, so mean "
            f"usage may follow the shares of those types. Rename any that are among {quoted(named.types, 30)}."
        )
    counts = np.zeros((len(groups.categories), len(typical)))
    np.add.at(counts, (groups.codes[groups.notna()], rows[groups.notna()]), 1)
    expected = counts @ typical / counts.sum(axis=1, keepdims=True)
    return named.mean_usage * np.divide(observed, expected, out=np.ones_like(observed), where=expected > 0)
