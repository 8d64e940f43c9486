"""CellMentor and its peers, each as a function of a reference, a query and a seed.

CellMentor gets the data as published. The peers get the genes that both sides have, as log1p of counts per 10,000.
"""

import sys
from collections.abc import Callable
from functools import partial
from typing import Literal, TypeAlias

import anndata as ad
import numpy as np
import pandas as pd
import scanpy as sc
from _scores import UNKNOWN, Answer
from anndata import AnnData
from scipy import sparse, stats
from sklearn.decomposition import NMF, PCA, FastICA
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC

import cellmentor_sc as cms

Method: TypeAlias = Callable[[AnnData, AnnData, int], Answer]

N_VARIABLE_GENES = 2000
N_COMPONENTS = 20
N_VOTERS = 15
HIGHEST_LOG_VALUE = 22
# SingleR's time grows with the cells of both sides times the genes. Above this product, its reference is cut.
SINGLER_MOST_WORK, SINGLER_CELLS_PER_TYPE = 5e10, 50


def cellmentor(
    reference: AnnData,
    query: AnnData,
    seed: int,
    *,
    flavor: Literal["default", "paper"] = "default",
    batch_key: str | None = None,
    adapt: bool = True,
) -> Answer:
    try:
        model = cms.tl.cellmentor(reference, "cell_type", flavor=flavor, batch_key=batch_key, rng=seed, copy=True)
        query = cms.tl.project(query, model, adapt=adapt, batch_key=batch_key, copy=True)
    except ValueError as refusal:
        print(f"Refused: {refusal}", file=sys.stderr)
        return Answer(refused=True)
    return answer_of(query)


def answer_of(query: AnnData) -> Answer:
    """Read what `tl.project` wrote."""
    return Answer(
        embedding=query.obsm.get("X_cellmentor_lda", query.obsm["X_cellmentor"]),
        best_match=query.obs["cellmentor_best_match"].to_numpy(dtype=str),
        labels=query.obs["cellmentor_label"].to_numpy(dtype=str),
        confidence=query.obs["cellmentor_confidence"].to_numpy(),
        novelty=query.obs["cellmentor_novelty"].to_numpy(),
    )


def pca(reference: AnnData, query: AnnData, seed: int) -> Answer:
    return Answer(embedding=_principal_components(query, seed))


def ica(reference: AnnData, query: AnnData, seed: int) -> Answer:
    # FastICA would begin by whitening to these same components, with a much slower solver.
    components = _principal_components(query, seed).astype(np.float64)
    return Answer(embedding=FastICA(random_state=seed).fit_transform(components))


def nmf(reference: AnnData, query: AnnData, seed: int) -> Answer:
    model = NMF(N_COMPONENTS, init="nndsvda", random_state=seed)
    usage = model.fit_transform(_variable_genes(query).X)
    # NMF leaves each factor's scale free. With loadings of unit length, distances follow those of the data.
    return Answer(embedding=usage * np.linalg.norm(model.components_, axis=1))


def harmony(reference: AnnData, query: AnnData, seed: int) -> Answer:
    return Answer(embedding=_harmonised(query, seed))


def harmony_joint(reference: AnnData, query: AnnData, seed: int) -> Answer:
    """Integrate both sides together, and let the nearest reference cells vote."""
    both = ad.concat([reference, query], index_unique="-")
    of_reference, of_query = np.split(_harmonised(both, seed), [reference.n_obs])
    return Answer(embedding=of_query, best_match=_vote(of_reference, _types(reference), of_query))


def symphony(reference: AnnData, query: AnnData, seed: int) -> Answer:
    """Map the query onto the integrated reference, and let the nearest reference cells vote."""
    import symphonypy

    reference, query = _variable_genes(reference), query.copy()
    sc.pp.scale(reference, max_value=10)
    sc.pp.pca(reference, N_COMPONENTS, random_state=seed)
    # Also for one batch: without this step, symphonypy stores cluster means where its correction needs sums.
    symphonypy.pp.harmony_integrate(reference, "batch", random_seed=seed)
    symphonypy.tl.map_embedding(query, reference, "batch", use_genes_column=None)
    of_reference, of_query = reference.obsm["X_pca_harmony"], query.obsm["X_pca_harmony"]
    return Answer(embedding=of_query, best_match=_vote(of_reference, _types(reference), of_query))


def singler(reference: AnnData, query: AnnData, seed: int) -> Answer:
    """Say Unknown where a cell's lead over its median score is three MADs below the usual lead of its label."""
    from singler import annotate_single

    if reference.n_obs * query.n_obs * query.n_vars > SINGLER_MOST_WORK:
        # The files are shuffled, so these cells are a random sample.
        reference = reference[reference.obs.groupby("cell_type", observed=True).cumcount() < SINGLER_CELLS_PER_TYPE]
    genes = list(query.var_names)
    test, known = (sparse.csc_matrix(cells.X.T).sorted_indices() for cells in (query, reference))
    result = annotate_single(test, known, list(_types(reference)), test_features=genes, ref_features=genes)
    best, scores = np.array(result["best"]), result["scores"].to_pandas()
    lead = scores.to_numpy()[np.arange(len(best)), scores.columns.get_indexer(best)] - np.median(scores, axis=1)
    by_label = pd.Series(lead).groupby(best)
    lowest = by_label.transform("median") - 3 * by_label.transform(stats.median_abs_deviation, scale="normal")
    return Answer(best_match=best, labels=np.where(lead < lowest, UNKNOWN, best))


def celltypist(reference: AnnData, query: AnnData, seed: int) -> Answer:
    from celltypist import annotate, train

    model = train(reference, "cell_type", check_expression=False, random_state=seed)
    result = annotate(query, model)
    best = result.predicted_labels["predicted_labels"].to_numpy(dtype=str)
    return Answer(best_match=best, labels=np.where(result.probability_matrix.max(axis=1) > 0.5, best, UNKNOWN))


def svm(reference: AnnData, query: AnnData, seed: int) -> Answer:
    model = LinearSVC(C=0.01, random_state=seed).fit(reference.X, _types(reference))
    best = model.predict(query.X)
    return Answer(best_match=best, labels=np.where(model.decision_function(query.X).max(axis=1) > 0, best, UNKNOWN))


OURS: dict[str, Method] = {
    "cellmentor": cellmentor,
    "cellmentor_batch": partial(cellmentor, batch_key="batch"),
    "cellmentor_alone": partial(cellmentor, adapt=False),
    "cellmentor_paper": partial(cellmentor, flavor="paper"),
}
PEERS: dict[str, Method] = {
    peer.__name__: peer for peer in (svm, singler, celltypist, harmony_joint, symphony, harmony, pca, ica, nmf)
}


def prepared_for_peers(reference: AnnData, query: AnnData) -> tuple[AnnData, AnnData]:
    genes = reference.var_names.intersection(query.var_names)
    return _log_normalised(reference[:, genes]), _log_normalised(query[:, genes])


def _log_normalised(cells: AnnData) -> AnnData:
    cells = AnnData(cells.X.astype(np.float32), obs=cells.obs.copy(), var=cells.var[[]])
    values = cells.X.data if sparse.issparse(cells.X) else cells.X
    if values.max() <= HIGHEST_LOG_VALUE and np.any(values % 1):
        cells.X = np.expm1(cells.X)
    sc.pp.normalize_total(cells, target_sum=10_000)
    sc.pp.log1p(cells)
    return cells


def _types(reference: AnnData) -> np.ndarray:
    return reference.obs["cell_type"].to_numpy(dtype=str)


def _vote(of_reference: np.ndarray, types: np.ndarray, of_query: np.ndarray) -> np.ndarray:
    return KNeighborsClassifier(N_VOTERS).fit(of_reference, types).predict(of_query)


def _variable_genes(cells: AnnData) -> AnnData:
    genes = sc.pp.highly_variable_genes(cells, n_top_genes=min(N_VARIABLE_GENES, cells.n_vars), inplace=False)
    chosen = cells.X[:, genes["highly_variable"].to_numpy()]
    dense = chosen.toarray() if sparse.issparse(chosen) else chosen
    return AnnData(dense, obs=cells.obs.copy(), var=cells.var.loc[genes["highly_variable"].to_numpy(), []])


def _principal_components(cells: AnnData, seed: int) -> np.ndarray:
    scaled = sc.pp.scale(_variable_genes(cells).X, max_value=10)
    return PCA(N_COMPONENTS, svd_solver="arpack", random_state=seed).fit_transform(scaled)


def _harmonised(cells: AnnData, seed: int) -> np.ndarray:
    from harmonypy import run_harmony

    components = _principal_components(cells, seed)
    if cells.obs["batch"].nunique() == 1:
        return components
    return run_harmony(components, cells.obs, "batch", random_state=seed, verbose=False).Z_corr
