"""Make the files behind `datasets.model` from the studies in `$CELLMENTOR_DATA/cells`, and the demonstration's UMAP.

The two levels of labels are model-labelled: a language model mapped each study's own labels to them, in the tables
below. `docs/datasets.md` credits those labels, and says why these cells were chosen.
"""

import os
from pathlib import Path

import anndata as ad
import numpy as np
import scanpy as sc

import cellmentor_sc as cms
from cellmentor_sc._data.privacy import rounded
from cellmentor_sc._transfer.adata.format import MODEL_FORMAT, identified

TARGET = Path(__file__).parents[1] / "cellmentor_sc" / "datasets" / "data"
LEVELS = ["lineage", "cell_type"]
FEWEST_CELLS = 10
MOST_BYTES = 3e6

# A study's label: its lineage and its type. Cells with any other label are left out.
LYMPHOCYTES = {
    **dict.fromkeys(["CD4 Naive T", "CD4 Memory T", "CD4 T helper", "CD4 Treg"], ("T", "CD4 T")),
    **dict.fromkeys(["CD8 T", "CD8 Naive T", "CD8 Cytotoxic T"], ("T", "CD8 T")),
    **dict.fromkeys(["B", "B Activated"], ("B", "B")),
    "NK": ("NK", "NK"),
}
BLOOD = LYMPHOCYTES | {
    "CD14 Mono": ("Monocyte", "CD14 Mono"),
    "CD16 Mono": ("Monocyte", "CD16 Mono"),
    "DC": ("DC", "DC"),
    "Platelet": ("Platelet", "Platelet"),
    "CD34+": ("Progenitor", "Progenitor"),
}
PANCREAS = {
    name: (lineage, name)
    for lineage, names in {
        "endocrine": ["alpha", "beta", "delta", "gamma", "epsilon"],
        "exocrine": ["acinar", "ductal"],
        "stellate": ["activated_stellate", "quiescent_stellate"],
        "endothelial": ["endothelial"],
        "immune": ["macrophage", "mast"],
    }.items()
    for name in names
}
MAPPED = "The two levels are model-labelled from the labels of"
ORIGINS = {
    "blood": "Human PBMCs on 10x v1: Zheng et al. 2017, Kang et al. 2018, and the 3k of 10x Genomics. "
    f"{MAPPED} Zheng et al. and of the Satija lab.",
    "pancreas": f"Human pancreatic islets of four donors on inDrop: Baron et al. 2016. {MAPPED} its authors.",
}


def study(name: str, labels: dict[str, tuple[str, str]]) -> ad.AnnData:
    """Read the cells that have one of `labels`, with both levels."""
    cells = ad.read_h5ad(Path(os.environ["CELLMENTOR_DATA"], "cells", f"{name}.h5ad"))
    cells = cells[cells.obs["cell_type"].isin(labels)].copy()
    cells.obs[LEVELS] = [labels[label] for label in cells.obs.pop("cell_type")]
    return cells


def blood() -> ad.AnnData:
    """Join three studies. Kang's monocytes and dendritic cells were cultured, and blur the types of fresh ones."""
    kang, three_k = study("pbmc_kang_ctrl", LYMPHOCYTES), study("pbmc_3k", BLOOD)
    # Zheng's file lacks only genes that none of its cells show. Kang's also lacks some that all cells do.
    cells = ad.concat([kang, three_k, study("pbmc_zheng_sorted", BLOOD)], join="outer")
    return cells[:, kang.var_names.intersection(three_k.var_names)].copy()


def umap(cells: ad.AnnData) -> np.ndarray:
    """Lay out cells that a model was fitted on."""
    embedding = ad.AnnData(cells.obsm["X_cellmentor_lda"])
    sc.pp.neighbors(embedding, transformer="sklearn")
    sc.tl.umap(embedding, min_dist=0.8)
    return embedding.obsm["X_umap"]


def write(name: str, cells: ad.AnnData) -> None:
    """Fit a model, write it, and print it."""
    sc.pp.filter_genes(cells, min_cells=FEWEST_CELLS)
    cms.tl.cellmentor(cells, LEVELS, batch_key="batch")
    cells.obsm["X_umap"] = umap(cells)
    entry, path = cells.uns["cellmentor"], TARGET / f"{name}_model.h5"
    # Six significant bits compress well. float16 could not hold the shares of rare genes.
    for table in ("means", "variances", "detection", "shares", "covariation"):
        entry["profiles"][table] = rounded(entry["profiles"][table], bits=6)
    entry |= {"origin": ORIGINS[name], "id": identified(MODEL_FORMAT.decode(entry)).id}
    cms.write_model(cells, path)
    print(cms.read_model(path), cells.obs["cell_type"].value_counts(), f"{path.stat().st_size / 1e6:.2f} MB", sep="\n")
    if path.stat().st_size > MOST_BYTES:
        raise SystemExit(f"{path.name} is too large to ship. Raise FEWEST_CELLS, to keep fewer genes.")


def main() -> None:
    """Write all three files."""
    write("blood", blood())
    write("pancreas", study("pancreas_baron", PANCREAS))
    reference, _ = cms.datasets.pancreas()
    cms.tl.cellmentor(reference, "cell_type")
    np.save(TARGET / "pancreas_umap.npy", umap(reference))


if __name__ == "__main__":
    main()
