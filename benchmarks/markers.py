"""Label each query from ten markers a type, which a t-test finds in its reference, beside scanpy's `score_genes`."""

import sys
import warnings
from collections.abc import Iterator

import _measure  # noqa: F401  Silences the log.
import anndata as ad
import numpy as np
import pandas as pd
import scanpy as sc
from _pairs import MAIN
from links import FEWEST_CELLS, HELD_OUT
from sklearn.metrics import f1_score

import cellmentor_sc as cms

N_MARKERS, MOST_CELLS = 10, 3000


def as_logs(cells: ad.AnnData) -> ad.AnnData:
    cells = ad.AnnData(cells.X.astype(np.float32), cells.obs, cells.var[[]])
    if cells.X.max() > 30 or not (cells.X.astype(int) != cells.X).sum():
        sc.pp.normalize_total(cells, target_sum=1e4)
        sc.pp.log1p(cells)
    return cells


def sampled(cells: ad.AnnData, types: np.ndarray) -> ad.AnnData:
    cells.obs["type"] = pd.Categorical(np.asarray(types, dtype=str))
    return cells[np.sort(np.random.default_rng(0).permutation(cells.n_obs)[:MOST_CELLS])].copy()


def marker_lists(reference: ad.AnnData, query: ad.AnnData) -> dict[str, list[str]]:
    sizes = pd.concat([cells.obs["type"].value_counts() for cells in (reference, query)], axis=1, join="inner")
    types = sorted(sizes.index[sizes.min(axis=1) >= FEWEST_CELLS])
    logs = as_logs(reference)[:, reference.var_names.isin(query.var_names)].copy()
    sc.tl.rank_genes_groups(logs, "type", groups=types, n_genes=N_MARKERS, method="t-test")
    return {name: list(logs.uns["rank_genes_groups"]["names"][name]) for name in types}


def labelled(cells: ad.AnnData, lists: dict[str, list[str]]) -> np.ndarray:
    try:
        return cms.tl.label_from_markers(cells, lists, copy=True).obs["cellmentor_label"].to_numpy(dtype=str)
    except ValueError as error:
        print("refused:", error)
        return np.full(cells.n_obs, "Unknown")


def by_score_genes(cells: ad.AnnData, lists: dict[str, list[str]]) -> np.ndarray:
    logs = as_logs(cells)
    for name, genes in lists.items():
        sc.tl.score_genes(logs, genes, score_name=name, ctrl_as_ref=False)
    return logs.obs[list(lists)].idxmax(axis=1).to_numpy(dtype=str)


def scores(name: str) -> Iterator[tuple[str, float]]:
    task = MAIN[name]()
    query = sampled(task.query, task.truth)
    lists = marker_lists(sampled(task.reference, task.reference.obs["cell_type"]), query)
    truth, chosen = query.obs["type"].to_numpy(dtype=str), np.random.default_rng(0).permutation(list(lists))
    is_listed = np.isin(truth, chosen)
    for method, label in {"macro-F1": labelled, "by score_genes": by_score_genes}.items():
        yield method, f1_score(truth[is_listed], label(query, lists)[is_listed], labels=chosen, average="macro")
    if len(lists) >= 4:
        yield (
            "taken by two absent",
            np.isin(labelled(query[~np.isin(truth, chosen[:2])].copy(), lists), chosen[:2]).mean(),
        )
    if len(lists) >= 3:
        labels = labelled(query, {own: lists[own] for own in chosen[:-1]})
        yield "unlisted Unknown", np.mean(labels[truth == chosen[-1]] == "Unknown")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    table = pd.DataFrame({name: dict(scores(name)) for name in sys.argv[1:] or MAIN}).T
    by_group = table.groupby(np.where(table.index.isin(HELD_OUT), "held out", "in view"))
    print(table.round(2).to_string(), by_group.mean().round(3), by_group.median().round(3), sep="\n\n")
