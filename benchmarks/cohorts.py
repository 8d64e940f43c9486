"""Score trees on real cohorts, and in a second cohort from another platform.

Run as `python benchmarks/cohorts.py`, with CELLMENTOR_DATA set to the folder of real data.
"""

from __future__ import annotations

import logging
import warnings

import anndata as ad
import numpy as np
import pandas as pd
from _studies import read_study
from sklearn.cluster import AgglomerativeClustering
from sklearn.metrics import adjusted_rand_score

import cellmentor_sc as cms

SURVIVAL = {"time_key": "os_months", "event_key": "os_event"}


def ari(adata: ad.AnnData, labels: object, truth: str = "subtype") -> str:
    return f"ARI {adjusted_rand_score(adata.obs[truth], labels):.3f}"


def three_lines(tcga: ad.AnnData) -> ad.AnnData:
    tcga = cms.tl.vis_split(tcga, **SURVIVAL, copy=True)
    cms.tl.split_node(tcga, "root", ((-5, 4.3), (15, 4.3)), names=("HER2", "rest"))
    cms.tl.split_node(tcga, "rest", ((-4, 4.5), (12, -2.5)), names=("basal", "luminal"))
    cms.tl.split_node(tcga, "luminal", ((1, 0), (1, 1)), names=("luminal A", "luminal B"))
    return tcga


def case_study(tcga: ad.AnnData) -> ad.AnnData:
    tcga = three_lines(tcga)
    print("PC2 is led by", *cms.tl.node_pca(tcga, "root").loadings["PC2"].abs().nlargest(3).index)
    important = cms.tl.tree_nodes(tcga).loc["root", "important_features"]
    print(f"the first line takes {(tcga.obs['vis_split'] == 'HER2').mean():.1%}; important:", *important)
    print("three lines:", ari(tcga, tcga.obs["vis_split"]), tcga.obs["vis_split"].value_counts().to_dict())
    for groupby in ("vis_split", "subtype"):
        print(f"log-rank p of {groupby}: {cms.tl.survival(tcga, groupby).p_value:.2g}")
    print(cms.tl.tree_rules(tcga), cms.tl.tree_stability(tcga).splits.round(2), sep="\n")
    return tcga


def grown(adata: ad.AnnData, n_leaves: int) -> ad.AnnData:
    return cms.tl.grow_tree(cms.tl.vis_split(adata, copy=True), n_leaves=n_leaves, copy=True)


def beside_ward(name: str, adata: ad.AnnData) -> None:
    adata = grown(adata, 4)
    scaling, leaves = adata.uns["vis_split"]["scaling"], adata.obs["vis_split"]
    scaled = np.clip((adata.X - scaling["centre"]) / scaling["spread"], -scaling["limit"], scaling["limit"])
    print(
        f"{name}: grow_tree {ari(adata, leaves)}, smallest leaf {leaves.value_counts(normalize=True).min():.1%};",
        f"Ward {ari(adata, AgglomerativeClustering(4).fit_predict(scaled))}",
    )


def parts(obs: pd.DataFrame, truth: str) -> dict[str, pd.Series]:
    found = {name: obs[truth] == name for name in obs[truth].cat.categories}
    if "er_status" in obs:
        found |= {"ER-negative": obs["er_status"] == 0, "ER-positive": obs["er_status"] == 1}
    return found | ({"all but basal": ~found["Basal"]} if "Basal" in found else {})


def carried_over(name: str, tree: ad.AnnData, second: ad.AnnData, truth: str) -> None:
    placed = cms.tl.apply_tree(second, tree, copy=True)
    leaves, outside = placed.obs["vis_split"], placed.obs["vis_split_outside"]
    print(f"{name}: {ari(second, leaves, truth)}, {outside.sum()} of {second.n_obs} outside")
    if "HER2" in leaves.cat.categories:
        print(f"  Her2 patients in the HER2 leaf: {(leaves[second.obs[truth] == 'Her2'] == 'HER2').sum()}")


def simulated_shifts(name: str, adata: ad.AnnData, n_leaves: int, truth: str) -> None:
    """Grow a tree on half of a cohort, and place the other half and its parts after a known change of platform."""
    tree, second, rng = grown(adata[::2], n_leaves), adata[1::2].copy(), np.random.default_rng(0)
    leaves = cms.tl.apply_tree(second, tree, scaling="stored", copy=True).obs["vis_split"]
    values, (offsets, gains, noise) = second.X, rng.normal(size=(3, second.n_vars))
    spreads = np.minimum(values.std(axis=0), tree.uns["vis_split"]["scaling"]["spread"])
    shifted = values * np.exp(0.25 * gains) + 2 * spreads * offsets
    platforms = {
        "no change": values,
        "slight offsets": values + 0.3 * spreads * offsets,
        "offsets and gains": shifted,
        "the same with noise": shifted + 0.5 * spreads * np.abs(noise) * rng.normal(size=values.shape),
    }
    for platform, changed in platforms.items():
        kept = {}
        for part, rows in {"all": np.ones(second.n_obs, dtype=bool), **parts(second.obs, truth)}.items():
            new = ad.AnnData(changed, second.obs[[]], second.var[[]])[rows]
            try:
                with warnings.catch_warnings(action="ignore"):
                    placed = cms.tl.apply_tree(new, tree, copy=True).obs["vis_split"]
                kept[part] = f"{np.mean(placed == leaves[rows]):.0%}"
            except ValueError:
                kept[part] = "refused"
        print(f"half of {name}, {platform}:", ", ".join(f"{part} {share}" for part, share in kept.items()))


def main() -> None:
    logging.getLogger("cellmentor_sc").setLevel(logging.ERROR)
    names = ("tcga_brca_cbio_zscores", "scanb_400", "gastric_acrg", "gastric_gse26901")
    tcga, scanb, acrg, kosin = (read_study(name, "cohorts") for name in names)
    scanb, kosin = scanb[:, scanb.var["pam50"]].copy(), kosin[:, kosin.var_names.isin(acrg.var_names)].copy()
    paper = case_study(tcga)
    for name, adata in zip(names, (tcga, scanb, acrg), strict=False):
        beside_ward(name, adata)
    z_scores = ad.AnnData((scanb.X - scanb.X.mean(axis=0)) / scanb.X.std(axis=0), scanb.obs, scanb.var)
    carried_over("the paper's tree on SCAN-B", paper, scanb, "subtype")
    carried_over("the same as z-scores", paper, z_scores, "subtype")
    carried_over("a SCAN-B tree on TCGA", grown(scanb, 4), tcga, "subtype")
    carried_over("an ACRG tree on GSE26901", grown(acrg, 2), kosin, "emp_subtype")
    carried_over("a GSE26901 tree on ACRG", grown(kosin, 2), acrg, "emp_subtype")
    simulated_shifts("TCGA", tcga, 4, "subtype")
    simulated_shifts("SCAN-B", scanb, 4, "subtype")
    simulated_shifts("ACRG", acrg, 2, "emp_subtype")


if __name__ == "__main__":
    main()
