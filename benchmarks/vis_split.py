"""Time Vis-SPLIT on 100,000 cells x 2,000 sparse genes, beside scanpy's PCA of the same matrix.

Run as `python benchmarks/vis_split.py`. With CELLMENTOR_DATA set, it also scores grown trees on the real cohorts.
"""

from __future__ import annotations

import io
import os
import time
from collections.abc import Callable
from pathlib import Path

import anndata as ad
import matplotlib.pyplot as plt
import numpy as np
import scanpy as sc
from scipy import sparse
from sklearn.cluster import AgglomerativeClustering
from sklearn.metrics import adjusted_rand_score

import cellmentor_sc as cms


def many_cells(n_cells: int, n_genes: int = 2000) -> ad.AnnData:
    """Resample and thin the packaged pancreas cells, and return log values of their most variable genes."""
    reference = cms.datasets.pancreas()[0]
    logs = sc.pp.log1p(sc.pp.normalize_total(reference, copy=True), copy=True)
    sc.pp.highly_variable_genes(logs, n_top_genes=n_genes)
    reference = reference[:, logs.var["highly_variable"]]
    rng = np.random.default_rng(0)
    rows = rng.integers(reference.n_obs, size=n_cells)
    counts = sparse.csr_matrix(reference.X)[rows]
    counts.data = rng.binomial(counts.data.astype(int), 0.8).astype(np.float32)
    counts.eliminate_zeros()
    adata = ad.AnnData(counts, var=reference.var[[]].copy())
    adata.obs["cell_type"] = reference.obs["cell_type"].array[rows]
    sc.pp.normalize_total(adata, target_sum=1e4)
    sc.pp.log1p(adata)
    return adata


def timings(adata: ad.AnnData) -> dict[str, float]:
    seconds = {}

    def timed(name: str, work: Callable[[], object]) -> None:
        start = time.perf_counter()
        work()
        seconds[name] = time.perf_counter() - start

    def drawn(plot: Callable[..., plt.Axes]) -> None:
        plot(adata, show=False).figure.savefig(io.BytesIO(), format="png")
        plt.close("all")

    timed("scanpy's pca, 10 components", lambda: sc.pp.pca(adata.X, n_comps=10))
    timed("vis_split and the root's PCA", lambda: cms.tl.node_pca(cms.tl.vis_split(adata) or adata, "root"))
    timed("split_node on the root", lambda: cms.tl.split_node(adata, "root", ((0, 0), (0, 1))))
    timed("suggest_split on one side, with its PCA", lambda: cms.tl.suggest_split(adata, "A"))
    timed("grow_tree to 6 leaves", lambda: cms.tl.grow_tree(adata, n_leaves=6))
    for plot in (cms.pl.split_hierarchy, cms.pl.split_heatmap, cms.pl.split_pca):
        timed(f"pl.{plot.__name__}, saved as PNG", lambda plot=plot: drawn(plot))
    timed("tree_rules", lambda: cms.tl.tree_rules(adata))
    timed("apply_tree", lambda: cms.tl.apply_tree(adata, adata, key_added="applied"))
    return seconds


def cohort_scores(folder: Path) -> None:
    def report(name: str, adata: ad.AnnData, labels: object) -> None:
        print(f"{name:44} ARI {adjusted_rand_score(adata.obs['subtype'], labels):.2f}")

    names = ("tcga_brca_cbio_zscores", "scanb_400", "gastric_acrg")
    tcga, scanb, gastric = (ad.read_h5ad(folder / f"{name}.h5ad") for name in names)
    scanb = scanb[:, scanb.var["pam50"]].copy()
    for name, adata in zip(names, (tcga, scanb, gastric), strict=True):
        cms.tl.vis_split(adata)
        cms.tl.grow_tree(adata, n_leaves=4)
        scaling = adata.uns["vis_split"]["scaling"]
        scaled = np.clip((adata.X - scaling["centre"]) / scaling["spread"], -scaling["limit"], scaling["limit"])
        report(f"{name}, grow_tree", adata, adata.obs["vis_split"])
        report(f"{name}, Ward", adata, AgglomerativeClustering(4).fit_predict(scaled))
    for scaling in ("stored", "cohort"):
        cms.tl.apply_tree(scanb, tcga, scaling=scaling, key_added=scaling)
        report(f"the TCGA tree on SCAN-B, scaling={scaling!r}", scanb, scanb.obs[scaling])
    print(scanb.obs.groupby(["cohort", "subtype"], observed=False).size().unstack())
    print(cms.tl.tree_rules(tcga))


def main() -> None:
    plt.switch_backend("Agg")
    timings(many_cells(2000))  # Compiles the kernels.
    adata = many_cells(100_000)
    print(f"{adata.n_obs:,} x {adata.n_vars:,}, {adata.X.nnz / np.prod(adata.shape):.0%} non-zero")
    seconds = timings(adata)
    yardstick = next(iter(seconds.values()))
    for name, taken in seconds.items():
        print(f"{name:44} {taken:6.2f} s  {taken / yardstick:5.2f} x scanpy's pca")
    if folder := os.environ.get("CELLMENTOR_DATA"):
        cohort_scores(Path(folder) / "cohorts")


if __name__ == "__main__":
    main()
