"""What a report says of a labelled query, as small tables that hold no cell's values."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._arguments import Matrix, chosen_key
from .._data import slots
from .._data.access import check_adata, in_memory, table
from .._data.classes import Classes
from .._data.colors import stored_colors
from .._data.entries import StoredModel, check_fingerprint
from .._data.privacy import FEWEST_POOLED
from .._messages import transcribed
from .._transfer.adata.evidence import read_evidence
from .._transfer.adata.format import model_summary
from .._transfer.evidence import KINDS

_N_GENES = 6
_MOST_CELLS = 10_000
_GROUP = "cellmentor_report_group"


@dataclass(frozen=True)
class Findings:
    """`tally` is that of all cells. `evidence` has, for each group and kind, a list of genes from `n_judged` cells."""

    record: Mapping[str, Any]
    model: Mapping[str, str]
    colors: Mapping[str, str]
    tally: pd.DataFrame
    evidence: list[dict[str, Any]]
    n_judged: int


def tally(obs: pd.DataFrame, key: str) -> pd.DataFrame:
    """Count the cells, and sum their confidence, by label, reason and lineage. The tallies of parts add up."""
    names = {"label": slots.label(key), "reason": slots.reason(key), "lineage": slots.lineage(key)}
    cells = obs.reindex(columns=list(names.values())).set_axis(list(names), axis=1).astype(object).fillna("")
    cells = cells.assign(cells=1, confidence=obs[slots.confidence(key)].to_numpy(dtype=float))
    return cells.groupby(list(names)).sum()


def projection_key(query: AnnData, key: str | None) -> str:
    """Return `key` if labels and their record are under it, or else the default or the only such key."""
    check_adata(query, "query")
    keys = [name.removesuffix(slots.projection("")) for name in query.uns]
    keys = [name for name in keys if slots.projection(name) in query.uns and slots.label(name) in query.obs.columns]
    if not keys:
        raise KeyError("`query` has no labels with their record in `uns`. Run `cms.tl.project(query, model)` first.")
    return chosen_key(key, sorted(keys), slots.MODEL, "projection")


def read_findings(query: AnnData, model: StoredModel, key: str, n_jobs: int | None) -> Findings:
    """Sum up the projection under `key`."""
    record = in_memory(query.uns[slots.projection(key)])
    check_fingerprint(query, key, record["model_id"])
    obs = table(query.obs[[name for name in slots.projection_columns(key) if name in query.obs.columns]])
    cells = _sample(query, obs, key, record["classes"])
    with transcribed(quiet=True):
        found = read_evidence(cells, model, _GROUP, None, _N_GENES, Matrix(), key, n_jobs)
    genes = found.genes.groupby(["group", "kind"], observed=True)["gene"].agg(list).to_dict()
    evidence = [
        {"name": name, "beside": "" if is_known else f"nearest: {match}"}
        | {kind: genes.get((name, kind), []) for kind in KINDS}
        for name, size, is_known, match in found.groups[["size", "is_known", "match"]].itertuples()
        if size >= FEWEST_POOLED and match
    ]
    colors = stored_colors(query, slots.label(key))
    return Findings(record, model_summary(model.content), colors, tally(obs, key), evidence, cells.n_obs)


def _sample(query: AnnData, obs: pd.DataFrame, key: str, classes: np.ndarray) -> AnnData:
    """Return equally many cells of each label, and of Unknown in each lineage, with the commonest group first."""
    labels, lineages = (
        obs.reindex(columns=[name(key)]).iloc[:, 0].astype(object) for name in (slots.label, slots.lineage)
    )
    is_unknown = (labels == slots.UNKNOWN).to_numpy()
    names = np.where(is_unknown & lineages.notna(), f"{slots.UNKNOWN}, " + lineages.astype(str), labels.astype(str))
    groups = pd.Categorical(names, [*pd.Series(names[~is_unknown]).value_counts().index, *np.unique(names[is_unknown])])
    order = np.argsort(pd.util.hash_array(np.asarray(query.obs_names, dtype=object)), kind="stable")
    rows = np.sort(order[Classes(groups.codes[order].astype(int), len(groups.categories)).first(_MOST_CELLS)])
    cells = query[rows].to_memory(copy=True)
    cells.obs[_GROUP] = groups[rows]
    if slots.probabilities(key) not in cells.obsm:
        # With the labels alone, each cell votes for its best match.
        best = pd.Index(classes).get_indexer(pd.Index(obs[slots.best_match(key)].iloc[rows], dtype=object))
        cells.obsm[slots.probabilities(key)] = np.eye(len(classes), dtype=np.float32)[best]
        cells.obsm[slots.factors(key)] = np.empty((len(rows), 0))
    return cells
