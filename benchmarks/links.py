"""Score the links between studies whose names are hidden. With `speed`, time ten studies against their fits."""

import sys
import warnings
from collections.abc import Iterator
from functools import partial

import anndata as ad
import numpy as np
import pandas as pd
from _measure import seconds
from _pairs import MAIN
from _resampled import resampled, studies
from _studies import read_study

import cellmentor_sc as cms

FEWEST_CELLS, MOST_CELLS = 10, 200
# These had no part in the choice of any setting, here or in markers.py.
HELD_OUT = [
    *("rna_mixtures", "pbmc_ding_protocols", "human_nuclei_to_cells", "breast_10x_to_xenium", "cortex_10x_to_starmap"),
    *("cortex_zeisel_to_seqfishplus", "breast_malignant_new", "breast_patients_reverse", "motorcortex_libraries"),
    *("humanm1_donors", "marrow_facs_labels", "embryo_seqfish_sections"),
]
BLOOD = ["pbmc_3k", "pbmc_kang_ctrl", "pbmc_zheng_sorted", "melanoma_sadefeldman_a"]
# A file, its folder, and a pattern for the types that no blood has.
TISSUES = [
    ("pancreas_baron", "cells", "alpha|beta|delta|gamma|ductal|acinar|stellate|endothelial"),
    ("brain_darmanis", "tissues", "Neuron|Astrocyte|Oligodendrocyte|OPC"),
    ("headneck_puram", "tissues", "Epithelial|Endothelial|CAFs"),
    ("celllines_dropseq", "tissues", "."),
]


def trimmed(cells: ad.AnnData, types: np.ndarray) -> ad.AnnData:
    labels = pd.Series(np.asarray(types, dtype=str)).sample(frac=1, random_state=0)
    by_type = labels.groupby(labels)
    labels = labels[(by_type.transform("size") >= FEWEST_CELLS) & (by_type.cumcount() < MOST_CELLS)].sort_index()
    cells = cells[labels.index.to_numpy()].copy()
    cells.obs = pd.DataFrame({"type": labels.to_numpy()}, cells.obs_names)
    return cells


def vocabularies(pair: list[ad.AnnData], seed: int) -> list[dict[str, str]]:
    """Name each type. But for seed 0, one study merges two close types, and each loses one that the other has."""
    names = [{name: name for name in sorted(set(cells.obs["type"]))} for cells in pair]
    shared, side = list(np.random.default_rng(seed).permutation([n for n in names[0] if n in names[1]])), seed % 2
    if seed and len(shared) > 1 and len(names[side]) > 2:
        means = [np.asarray(pair[side][pair[side].obs["type"] == name].X.mean(axis=0)).ravel() for name in shared]
        nearest = shared.pop(1 + np.corrcoef(np.sqrt(means))[0, 1:].argmax())
        names[side][nearest] = shared.pop(0)
    for own, lost in zip(names, shared if seed else [], strict=False):
        if len(set(own.values())) > 2:
            del own[lost]
    return names


def found_links(pair: list[ad.AnnData], names: list[dict[str, str]]) -> set[tuple[str, str, str]]:
    parts = [cells[cells.obs["type"].isin(own)].copy() for cells, own in zip(pair, names, strict=True)]
    for cells, own in zip(parts, names, strict=True):
        cells.obs["label"] = cells.obs["type"].astype(str).map(own)
    links = cms.get.label_links(ad.concat(parts, label="study", index_unique="-"), "label", "study")
    return set(zip(links["label"], links["relation"], links["other_label"], strict=True))


def true_links(first: dict[str, str], second: dict[str, str]) -> set[tuple[str, str, str]]:
    def relation(name: str) -> str:
        excess = [*first.values()].count(first[name]) - [*second.values()].count(second[name])
        return "contains" if excess > 0 else "within" if excess < 0 else "same"

    return {(first[name], relation(name), second[name]) for name in first if name in second}


def f1_scores() -> Iterator[tuple[str, bool, int, float]]:
    for name, load in MAIN.items():
        task = load()
        pair = [trimmed(task.reference, task.reference.obs["cell_type"]), trimmed(task.query, task.truth)]
        for seed in range(3):
            names = vocabularies(pair, seed)
            found, truth = found_links(pair, names), true_links(*names)
            yield name, name in HELD_OUT, seed, 2 * len(found & truth) / max(len(found) + len(truth), 1)


def linked_strangers() -> Iterator[float]:
    bloods = [trimmed(cells, cells.obs["cell_type"]) for cells in map(read_study, BLOOD)]
    for name, folder, pattern in TISSUES:
        cells = read_study(name, folder)
        cells = cells[cells.obs["cell_type"].astype(str).str.contains(pattern)]
        tissue = trimmed(cells, cells.obs["cell_type"])
        for blood in bloods:
            names = vocabularies([blood, tissue], 0)
            found = found_links([blood, tissue], names)
            yield sum(len({link[end] for link in found}) for end in (0, 2)) / sum(map(len, names))


def speed(n_cells: int = 20_000, n_studies: int = 10, n_types: int = 30) -> None:
    data, source, _ = studies()
    parts = [resampled(source, n_cells, n_types, seed) for seed in range(n_studies)]
    atlas = ad.concat(parts, label="study", index_unique="-")
    cms.tl.cellmentor(parts[0][::10].copy(), "subtype")
    cms.get.label_links(atlas[::50].copy(), "subtype", "study")
    fits = sum(seconds(partial(cms.tl.cellmentor, part, "subtype")) for part in parts)
    found = []
    matching = seconds(lambda: found.append(cms.get.label_links(atlas, "subtype", "study")))
    n_right = len(found[0].query("label == other_label and relation == 'same'"))
    print(f"{n_studies} studies of {n_cells:,} cells and {n_types} types, from {data}")
    print(f"matching: {matching:.1f} s; their fits: {fits:.1f} s; ratio: {matching / fits:.2f}")
    print(f"links: {len(found[0])}; right: {n_right} of {n_types * n_studies * (n_studies - 1) // 2}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    if sys.argv[1:2] == ["speed"]:
        speed(*map(int, sys.argv[2:]))
    else:
        table = pd.DataFrame(f1_scores(), columns=["pair", "held out", "seed", "F1"])
        print(table.pivot_table("F1", ["held out", "pair"], "seed").round(2))
        print(table.groupby("held out")["F1"].mean().round(3))
        print(f"types linked between blood and other tissues: {np.mean([*linked_strangers()]):.1%}")
