"""From mixtures and a model to the slots of `tl.deconvolve`, and to its warnings."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.utils import make_index_unique
from scipy import sparse

from ..._arguments import Matrix, chosen_key
from ..._data import slots
from ..._data.access import Slots, in_memory, recorded
from ..._data.colors import default_colors
from ..._data.entries import StoredModel, check_fingerprint, fingerprint_column, fingerprints
from ..._data.matrix.columns import Columns
from ..._data.matrix.gene_names import current_symbols, positions_among
from ..._data.matrix.reader import choose_source
from ..._data.ownership import check_free
from ..._messages import counted, inform, quoted, warn
from ..._nmf.normalisation import TOTAL
from ..._runtime import threads
from ..._transfer.adata.format import MODEL_FORMAT, NamedModel
from ..._transfer.adata.suitability import FEWEST_GENES, measured_genes
from ..._transfer.lineage import LINEAGES, MARKER_NAMES, LineageScorer
from ..._transfer.unmeasured import padding_groups
from ..signature import TECHNICAL_GENES, Deconvolver
from .mixtures import Mixtures, read_mixtures

# Scores of a lineage's markers: the one that a type of it reaches, and one that a trace in a sample does not.
_IN_A_TYPE, _IN_A_SAMPLE = 0.5, 1.0
# A reference with more genes was not cut to a choice of them, so those that it lacks were silent.
_GENES_OF_A_PANEL = 5000
_UNEXPLAINED_ABOVE = 0.2
# Any section has a few odd spots.
_FEW_ROWS = 0.05


def share_slots(adata: AnnData, model: StoredModel, key: str, matrix: Matrix, n_jobs: int | None) -> Slots:
    """Deconvolve every row, and return what to write."""
    named, merged_key, unexplained_key = MODEL_FORMAT.decode(model.content), slots.merged(key), slots.unexplained(key)
    check_free(adata, key, None, obsm=[key, merged_key], obs=[unexplained_key])
    profiles = named.model.profiles
    source = choose_source(adata, named.profile_genes[profiles.priority > 0], matrix)
    source.check_names(named.profile_genes)
    measured = measured_genes(adata, source, named, model)
    own = Columns.named(source, named.profile_genes[measured])
    mixtures = read_mixtures(adata, own, profiles.shares[:, measured].mean(axis=0), matrix.values, n_jobs)
    usable = _usable_genes(named, measured, mixtures.sample[:, : len(own.genes)])
    shares = profiles.shares[:, measured][:, usable].astype(np.float64)
    if len(usable) < max(FEWEST_GENES, len(shares)) or not shares.any(axis=1).all():
        raise ValueError(
            f"`{source.slot}` has values for {counted(len(usable), 'usable gene')} of the model's, too few to measure "
            f"its {len(shares)} types. Pass all genes, and not a selection."
        )
    with threads(1):
        deconvolver = Deconvolver(shares, profiles.library_sizes, mixtures.sample[:, usable])
    fitted = mixtures.map(deconvolver, usable, n_jobs)
    cells, unexplained, markers = fitted[:, :-1], fitted[:, -1], own.genes[usable[deconvolver.markers]]

    names, groups = column_names(named.classes), deconvolver.alike_types()
    merged = {" + ".join(names[group]): cells[:, group].sum(axis=1) for group in groups}
    alike = [name for name, group in zip(merged, groups, strict=True) if len(group) > 1]
    inform(
        f"Measured {len(names)} types in {counted(adata.n_obs, 'row')}, on {len(markers):,} markers."
        + (f" Too alike to part well, and summed in `obsm[{merged_key!r}]`: {quoted(alike, 10)}." if alike else "")
        + (f" Renamed so as to be saved: {quoted(new)}." if len(new := names[names != named.classes]) else "")
    )
    lacking = _lacking_lineages(named, mixtures)
    _warn_of_distrust(lacking, unexplained, unexplained_key)
    record = {
        "model_id": named.id,
        "classes": named.classes,
        "colors": default_colors(list(named.classes), None if named.colors is None else dict(named.colors)),
        "markers": markers,
        "alike_types": np.array(alike, dtype=object),
        "lacking_lineages": np.array(list(lacking), dtype=object),
        "params": recorded(matrix=source.slot, values=mixtures.values, gene_symbols=matrix.gene_symbols),
    }
    return {
        "obsm": {key: pd.DataFrame(cells, adata.obs_names, names), merged_key: pd.DataFrame(merged, adata.obs_names)},
        "obs": {unexplained_key: unexplained, **fingerprint_column(key, "shares", named.id, adata.n_obs)},
        "uns": {key: record},
    }


def read_shares(
    adata: AnnData, key: str | None, types: str | Sequence[str] | None
) -> tuple[pd.DataFrame, dict[str, str]]:
    """Return some columns of stored shares, and their colours: the reference's, if it had any."""
    stored = [name for name in adata.obsm if "shares" in dict(fingerprints(adata, name))]
    key = key or chosen_key(None, stored or [slots.SHARES], slots.SHARES, "set of shares")
    if not isinstance(table := in_memory(adata.obsm.get(key)), pd.DataFrame):
        raise KeyError(f"There are no shares in `obsm[{key!r}]`. Run `cms.tl.deconvolve` first.")
    record = in_memory(adata.uns.get(origin := key.removesuffix(slots.merged("")), {}))
    check_fingerprint(adata, origin, record.get("model_id"))
    chosen = table.columns if types is None else column_names(pd.unique(np.atleast_1d(types)))
    if len(unknown := chosen.difference(table.columns)) or not len(chosen):
        raise KeyError(f"`types` names {quoted(unknown)}, but the shares are of {quoted(table.columns, 30)}.")
    known = dict(zip(column_names(record.get("classes", [])), record.get("colors", []), strict=False))
    return table[chosen], dict(zip(table, default_colors(list(table), known), strict=True))


def column_names(types: np.ndarray) -> pd.Index:
    """Return names that h5ad and zarr can store. Both read a slash as a path, and keep a few names for themselves."""
    names = pd.Index(types, dtype=object).str.replace(r"[/\\]|^(?=(_index|\.+|\.z\w+)$)", "_", regex=True)
    return make_index_unique(names)


def _usable_genes(named: NamedModel, measured: np.ndarray, sample: sparse.csr_matrix) -> np.ndarray:
    """Return the positions of the measured genes that are neither technical nor missing in the samples."""
    profiles, genes = named.model.profiles.on_genes(measured), named.profile_genes[measured]
    is_missing = 2 * np.bincount(sample.indices[np.isnan(sample.data)], minlength=len(genes)) > sample.shape[0]
    shown, is_seen = sample.data[sample.data > 0], np.isin(np.arange(len(genes)), sample.indices[sample.data > 0])
    # One deep sample shows as much as many cells do.
    depth = shown.sum(keepdims=True) / (np.median(shown) if len(shown) else 1)
    ((_, is_padding),) = padding_groups(profiles.detection, (is_seen | is_missing)[None], depth)
    symbols = current_symbols(genes)
    is_technical = [bool(TECHNICAL_GENES.match(name)) for name in np.where(symbols == "", genes, symbols)]
    return np.flatnonzero(
        (profiles.priority > 0) & profiles.shares.any(axis=0) & ~(is_missing | is_padding | is_technical)
    )


def _lacking_lineages(named: NamedModel, mixtures: Mixtures) -> dict[str, float]:
    """Return the lineages that no type is of, and the share of the rows that plainly have each."""
    scorer = LineageScorer(positions_among(named.profile_genes, MARKER_NAMES))
    is_lacking = scorer.of_types(np.log1p(TOTAL * named.model.profiles.shares)).max(axis=0) < _IN_A_TYPE
    is_lacking &= scorer.is_measured | (len(named.profile_genes) > _GENES_OF_A_PANEL)
    linear = mixtures.sample.copy()
    linear.data = np.nan_to_num(linear.data)
    scores = LineageScorer(positions_among(mixtures.columns.genes, MARKER_NAMES)).of_cells(linear)
    found = zip(LINEAGES, np.mean(scores >= _IN_A_SAMPLE, axis=0) * is_lacking, strict=True)
    return {lineage: float(share) for lineage, share in found if share > _FEW_ROWS}


def _warn_of_distrust(lacking: dict[str, float], unexplained: np.ndarray, column: str) -> None:
    advice = f"The shares may be far off (see `obs[{column!r}]`). Use a model with all the types of this tissue."
    if n_empty := int(np.isnan(unexplained).sum()):
        warn(f"Rows with no counts on the model's markers, whose shares are NaN: {n_empty:,}.")
    if lacking:
        found = ", ".join(f"{lineage} (in {share:.0%} of the rows)" for lineage, share in lacking.items())
        warn(f"The samples have the markers of cells that the model lacks: {found}. {advice}")
    elif (share := np.mean(unexplained > _UNEXPLAINED_ABOVE)) > _FEW_ROWS:
        warn(f"In {share:.0%} of the rows, over {_UNEXPLAINED_ABOVE:.0%} of the RNA fits no type. {advice}")
