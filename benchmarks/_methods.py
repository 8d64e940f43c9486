"""CellMentor and its peers, each as a function of a reference, a query and a seed.

CellMentor gets the data as published. The peers get the genes that both sides have, as log1p of counts per 10,000.
"""

from collections.abc import Callable
from functools import partial
from typing import Literal, TypeAlias

import anndata as ad
import numpy as np
import scanpy as sc
from _scores import Answer, Doubt
from anndata import AnnData
from scipy import sparse
from sklearn.decomposition import NMF, PCA, FastICA
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC

import cellmentor_sc as cms

Method: TypeAlias = Callable[[AnnData, AnnData, int], Answer]

N_VARIABLE_GENES = 2000
N_COMPONENTS = 20
N_VOTERS = 15
HIGHEST_LOG_VALUE = 22


def cellmentor(
    reference: AnnData,
    query: AnnData,
    seed: int,
    *,
    flavor: Literal["default", "paper"] = "default",
    batch_key: str | None = None,
) -> Answer:
    model = cms.tl.cellmentor(reference, "cell_type", flavor=flavor, batch_key=batch_key, rng=seed, copy=True)
    query = cms.tl.project(query, model, batch_key=batch_key, copy=True)
    obs = query.obs
    return Answer(
        query.obsm.get("X_cellmentor_lda", query.obsm["X_cellmentor"]),
        obs["cellmentor_best_match"].to_numpy(dtype=str),
        Doubt(
            obs["cellmentor_confidence"].to_numpy(),
            obs["cellmentor_novelty"].to_numpy(),
            (obs["cellmentor_label"] == "Unknown").to_numpy(),
        ),
    )


def pca(reference: AnnData, query: AnnData, seed: int) -> Answer:
    return Answer(embedding=_principal_components(query, seed))


def ica(reference: AnnData, query: AnnData, seed: int) -> Answer:
    # FastICA would begin by whitening to these same components, with a much slower solver.
    components = _principal_components(query, seed).astype(np.float64)
    return Answer(embedding=FastICA(random_state=seed).fit_transform(components))


def nmf(reference: AnnData, query: AnnData, seed: int) -> Answer:
    model = NMF(N_COMPONENTS, init="nndsvda", random_state=seed)
    usage = model.fit_transform(_variable_genes(query))
    # NMF leaves each factor's scale free. With loadings of unit length, distances follow those of the data.
    return Answer(embedding=usage * np.linalg.norm(model.components_, axis=1))


def harmony(reference: AnnData, query: AnnData, seed: int) -> Answer:
    return Answer(embedding=_harmonised(query, seed))


def harmony_joint(reference: AnnData, query: AnnData, seed: int) -> Answer:
    """Integrate both sides together, and let the nearest reference cells vote."""
    both = ad.concat([reference, query], index_unique="-")
    of_reference, of_query = np.split(_harmonised(both, seed), [reference.n_obs])
    voters = KNeighborsClassifier(N_VOTERS).fit(of_reference, _types(reference))
    return Answer(embedding=of_query, labels=voters.predict(of_query))


def celltypist(reference: AnnData, query: AnnData, seed: int) -> Answer:
    from celltypist import annotate, train

    predicted = annotate(query, train(reference, "cell_type", random_state=seed)).predicted_labels
    return Answer(labels=predicted["predicted_labels"].to_numpy(dtype=str))


def svm(reference: AnnData, query: AnnData, seed: int) -> Answer:
    return Answer(labels=LinearSVC(C=0.01, random_state=seed).fit(reference.X, _types(reference)).predict(query.X))


OURS: dict[str, Method] = {
    "cellmentor": cellmentor,
    "cellmentor_batch": partial(cellmentor, batch_key="batch"),
    "cellmentor_paper": partial(cellmentor, flavor="paper"),
}
PEERS: dict[str, Method] = {peer.__name__: peer for peer in (pca, ica, nmf, harmony, harmony_joint, celltypist, svm)}


def prepared_for_peers(reference: AnnData, query: AnnData) -> tuple[AnnData, AnnData]:
    genes = reference.var_names.intersection(query.var_names)
    return _log_normalised(reference[:, genes]), _log_normalised(query[:, genes])


def _log_normalised(cells: AnnData) -> AnnData:
    cells = AnnData(cells.X.astype(np.float32), obs=cells.obs.copy(), var=cells.var[[]])
    if cells.X.max() <= HIGHEST_LOG_VALUE:
        cells.X = np.expm1(cells.X)
    sc.pp.normalize_total(cells, target_sum=10_000)
    sc.pp.log1p(cells)
    return cells


def _types(reference: AnnData) -> np.ndarray:
    return reference.obs["cell_type"].to_numpy(dtype=str)


def _variable_genes(cells: AnnData) -> np.ndarray:
    genes = sc.pp.highly_variable_genes(cells, n_top_genes=min(N_VARIABLE_GENES, cells.n_vars), inplace=False)
    chosen = cells.X[:, genes["highly_variable"].to_numpy()]
    return chosen.toarray() if sparse.issparse(chosen) else chosen


def _principal_components(cells: AnnData, seed: int) -> np.ndarray:
    scaled = sc.pp.scale(_variable_genes(cells), max_value=10)
    return PCA(N_COMPONENTS, svd_solver="arpack", random_state=seed).fit_transform(scaled)


def _harmonised(cells: AnnData, seed: int) -> np.ndarray:
    from harmonypy import run_harmony

    components = _principal_components(cells, seed)
    if cells.obs["batch"].nunique() == 1:
        return components
    return run_harmony(components, cells.obs, "batch", random_state=seed, verbose=False).Z_corr
