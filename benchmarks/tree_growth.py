"""Show how the time and the memory of a tree's calls grow, at a usual size and at ten times that, on simulated data.

Run as `python benchmarks/tree_growth.py`, or with `--small` for a quick trial.
"""

from __future__ import annotations

import sys
import tracemalloc

import anndata as ad
import numpy as np
from _measure import seconds

import cellmentor_sc as cms


def cohort(n_rows: int, n_genes: int, seed: int = 0) -> ad.AnnData:
    """Return dense logs, in which each gene follows its own mix of the simulated cohort's."""
    patients, rng = cms.datasets.simulate_cohort(n_rows, rng=seed).X, np.random.default_rng(seed)
    values = patients @ np.random.default_rng(0).normal(0, 0.13, (patients.shape[1], n_genes)).astype(np.float32) + 8
    values += rng.standard_normal(values.shape, dtype=np.float32) / 2
    return ad.AnnData(values, var={"var_names": [f"g{number}" for number in range(n_genes)]})


def growing(n_rows: int, n_leaves: int) -> None:
    adata = cms.tl.vis_split(cohort(n_rows, 200), copy=True)
    grow = seconds(lambda: cms.tl.grow_tree(adata, n_leaves=n_leaves, min_size=5))
    rules = seconds(lambda: cms.tl.tree_rules(adata))
    print(f"{n_rows:7,} rows x 200, {n_leaves:3} leaves: grow_tree {grow:5.2f} s, tree_rules {rules:5.2f} s")


def applying(tree: ad.AnnData, n_rows: int) -> None:
    new = cohort(n_rows, tree.n_vars, seed=1)
    for platform in ("the same", "another"):
        taken = seconds(lambda: cms.tl.apply_tree(new, tree, n_jobs=1))
        tracemalloc.start()
        cms.tl.apply_tree(new, tree, n_jobs=1)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(
            f"{n_rows:7,} rows x {new.n_vars:,}, {platform} platform: apply_tree {taken:5.2f} s,",
            f"{peak / 1e6:.0f} MB beside the input's {new.X.nbytes / 1e6:.0f} MB",
        )
        new.X += np.linspace(0, 6, new.n_vars, dtype=np.float32)


def main() -> None:
    is_small = "--small" in sys.argv
    cms.tl.tree_rules(cms.tl.grow_tree(cms.tl.vis_split(cohort(300, 60), copy=True), copy=True))  # Compiles.
    for n_rows, n_leaves in [(5000, 200)] if is_small else [(5000, 20), (5000, 200), (50_000, 20), (50_000, 200)]:
        growing(n_rows, n_leaves)
    tree = cms.tl.vis_split(cohort(300, 19_000), copy=True)
    cms.tl.grow_tree(tree, n_leaves=4)
    for n_rows in [1000] if is_small else [1000, 10_000]:
        applying(tree, n_rows)


if __name__ == "__main__":
    main()
