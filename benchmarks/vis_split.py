"""Time Vis-SPLIT on 100,000 cells x 2,000 sparse genes, beside scanpy's PCA of the same matrix.

Run as `python benchmarks/vis_split.py`.
"""

from __future__ import annotations

import io
import time
from collections.abc import Callable
from functools import partial

import anndata as ad
import matplotlib.pyplot as plt
import numpy as np
import scanpy as sc
from scipy import sparse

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


def main() -> None:
    plt.switch_backend("Agg")
    timings(many_cells(2000))  # Compiles the kernels.
    adata = many_cells(100_000)
    print(f"{adata.n_obs:,} x {adata.n_vars:,}, {adata.X.nnz / np.prod(adata.shape):.0%} non-zero")
    seconds = timings(adata)
    baseline = next(iter(seconds.values()))
    for name, taken in seconds.items():
        print(f"{name:44} {taken:6.2f} s  {taken / baseline:5.2f} x scanpy's pca")


if __name__ == "__main__":
    main()
