"""Time Vis-SPLIT on 100,000 cells x 2,000 sparse genes, beside scanpy's PCA of the same matrix.

Run as `python benchmarks/vis_split.py`. With CELLMENTOR_DATA set, it also scores trees on the real cohorts.
"""

from __future__ import annotations

import io
import os
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import anndata as ad
import matplotlib.pyplot as plt
import numpy as np
import scanpy as sc
from scipy import sparse
from sklearn.cluster import AgglomerativeClustering
from sklearn.metrics import adjusted_rand_score

import cellmentor_sc as cms

SURVIVAL = {"time_key": "os_months", "event_key": "os_event"}


def many_cells(n_cells: int, n_genes: int = 2000) -> ad.AnnData:
    """Resample and thin the packaged pancreas cells, and return log values of their most variable genes."""
    reference = cms.datasets.pancreas()[0]
    logs = reference.copy()
    sc.pp.normalize_total(logs)
    sc.pp.log1p(logs)
    sc.pp.highly_variable_genes(logs, n_top_genes=n_genes)
    reference = reference[:, logs.var["highly_variable"]]
    rng = np.random.default_rng(0)
    rows = rng.integers(reference.n_obs, size=n_cells)
    counts = sparse.csr_matrix(reference.X)[rows]
    counts.data = rng.binomial(counts.data.astype(int), 0.8).astype(np.float32)
    counts.eliminate_zeros()
    adata = ad.AnnData(counts, var=reference.var[[]].copy())
    adata.obs["cell_type"] = reference.obs["cell_type"].array[rows]
    # Each cell poses as a patient, so that the survival view is timed at full size too.
    adata.obs["os_months"], adata.obs["os_event"] = rng.exponential(60, n_cells), rng.random(n_cells) < 0.3
    sc.pp.normalize_total(adata, target_sum=1e4)
    sc.pp.log1p(adata)
    return adata


def timings(adata: ad.AnnData) -> dict[str, float]:
    seconds = {}

    def timed(name: str, work: Callable[[], object]) -> None:
        start = time.perf_counter()
        work()
        seconds[name] = time.perf_counter() - start

    def drawn(plot: Callable[..., plt.Axes], keys: list[str]) -> None:
        plot(adata, *keys, show=False).figure.savefig(io.BytesIO(), format="png")
        plt.close("all")

    timed("scanpy's pca, 10 components", lambda: sc.pp.pca(adata.X, n_comps=10))
    timed("vis_split and the root's PCA", lambda: cms.tl.node_pca(cms.tl.vis_split(adata, **SURVIVAL) or adata, "root"))
    timed("split_node on the root", lambda: cms.tl.split_node(adata, "root", ((0, 0), (0, 1))))
    timed("suggest_split on one side, with its PCA", lambda: cms.tl.suggest_split(adata, "A"))
    timed("grow_tree to 6 leaves", lambda: cms.tl.grow_tree(adata, n_leaves=6))
    plots = {plot: [] for plot in (cms.pl.split_hierarchy, cms.pl.split_heatmap, cms.pl.split_pca)}
    plots |= {cms.pl.survival: ["vis_split"], cms.pl.compare_groups: ["vis_split", "cell_type"]}
    for plot, keys in plots.items():
        timed(f"pl.{plot.__name__}, saved as PNG", partial(drawn, plot, keys))
    timed("tree_rules", lambda: cms.tl.tree_rules(adata))
    timed("apply_tree", lambda: cms.tl.apply_tree(adata, adata, key_added="applied"))
    return seconds


def ari(adata: ad.AnnData, labels: object) -> str:
    return f"ARI {adjusted_rand_score(adata.obs['subtype'], labels):.2f}"


def case_study(tcga: ad.AnnData) -> None:
    cms.tl.vis_split(tcga, **SURVIVAL)
    print("PC2 is led by", *cms.tl.node_pca(tcga, "root").loadings["PC2"].abs().nlargest(3).index)
    cms.tl.split_node(tcga, "root", ((-5, 4.3), (15, 4.3)), names=("HER2", "rest"))
    cms.tl.split_node(tcga, "rest", ((-4, 4.5), (12, -2.5)), names=("basal", "luminal"))
    cms.tl.split_node(tcga, "luminal", ((1, 0), (1, 1)), names=("luminal A", "luminal B"))
    important = cms.tl.tree_nodes(tcga).loc["root", "important_features"]
    print(f"the first line takes {(tcga.obs['vis_split'] == 'HER2').mean():.1%}; important:", *important)
    print("three lines:", ari(tcga, tcga.obs["vis_split"]), tcga.obs["vis_split"].value_counts().to_dict())
    for groupby in ("vis_split", "subtype"):
        print(f"log-rank p of {groupby}: {cms.tl.survival(tcga, groupby).p_value:.2g}")
    print(cms.tl.tree_rules(tcga))


def grown(name: str, adata: ad.AnnData) -> None:
    cms.tl.vis_split(adata, **SURVIVAL)
    cms.tl.grow_tree(adata, n_leaves=4)
    scaling, leaves = adata.uns["vis_split"]["scaling"], adata.obs["vis_split"]
    scaled = np.clip((adata.X - scaling["centre"]) / scaling["spread"], -scaling["limit"], scaling["limit"])
    print(
        f"{name}: grow_tree {ari(adata, leaves)}, smallest leaf {leaves.value_counts(normalize=True).min():.1%},",
        f"log-rank p {cms.tl.survival(adata, 'vis_split').p_value:.2g};",
        f"Ward {ari(adata, AgglomerativeClustering(4).fit_predict(scaled))}",
    )


def carried_over(tcga: ad.AnnData, scanb: ad.AnnData) -> None:
    her2_leaf = tcga.obs["vis_split"][tcga.obs["subtype"] == "Her2"].mode()[0]
    for scaling in ("stored", "cohort"):
        cms.tl.apply_tree(scanb, tcga, scaling=scaling, key_added=scaling)
        found = scanb.obs[scaling][scanb.obs["subtype"] == "Her2"] == her2_leaf
        print(
            f"the grown TCGA tree on SCAN-B, scaling={scaling!r}: {ari(scanb, scanb.obs[scaling])},",
            f"{found.sum()} of {len(found)} Her2 patients in the HER2 leaf",
        )


def cohort_scores(folder: Path) -> None:
    names = ("tcga_brca_cbio_zscores", "scanb_400", "gastric_acrg")
    tcga, scanb, gastric = (ad.read_h5ad(folder / f"{name}.h5ad") for name in names)
    scanb = scanb[:, scanb.var["pam50"]].copy()
    case_study(tcga)
    for name, adata in zip(names, (tcga, scanb, gastric), strict=True):
        grown(name, adata)
    carried_over(tcga, scanb)


def main() -> None:
    plt.switch_backend("Agg")
    timings(many_cells(2000))  # Compiles the kernels.
    adata = many_cells(100_000)
    print(f"{adata.n_obs:,} x {adata.n_vars:,}, {adata.X.nnz / np.prod(adata.shape):.0%} non-zero")
    seconds = timings(adata)
    baseline = next(iter(seconds.values()))
    for name, taken in seconds.items():
        print(f"{name:44} {taken:6.2f} s  {taken / baseline:5.2f} x scanpy's pca")
    if folder := os.environ.get("CELLMENTOR_DATA"):
        cohort_scores(Path(folder) / "cohorts")


if __name__ == "__main__":
    main()
