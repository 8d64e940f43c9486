"""Score `tl.extend_model`: `python benchmarks/extension.py [types] [studies]`.

`types` leaves a type out of a reference, adds it from half of the query, in which no other cell has a label, and
scores the other half. `studies` extends a model by a labelled study, and compares it with a fit on both in a third.
"""

import logging
import sys
import warnings
from collections.abc import Iterator

import anndata as ad
import numpy as np
import pandas as pd
from _pairs import MAIN
from _studies import read_study
from sklearn.metrics import f1_score

import cellmentor_sc as cms

PAIRS = [
    "baron_to_segerstolpe",
    "kang_ctrl_to_stim",
    "pbmc3k_to_kang",
    "zheng_to_pbmc3k",
    "across_10x_chemistries",
    "melanoma_across_patients",
    "hippocampus_zeisel_to_saunders",
    "lung_tabulamuris_to_zilionis",
    "breast_patients",
    "marrow_batches",
]
# The model's study, the added one, and the one that is labelled.
TRIPLES = [
    ("pancreas_baron", "pancreas_segerstolpe", "pancreas_panc8small"),
    ("pancreas_segerstolpe", "pancreas_baron", "pancreas_panc8small"),
    ("pancreas_panc8small", "pancreas_segerstolpe", "pancreas_baron"),
    ("pbmc_zheng_sorted", "pbmc_3k", "pbmc_kang_ctrl"),
    ("pbmc_3k", "pbmc_kang_ctrl", "pbmc_symphony_5p"),
    ("pbmc_zheng_sorted", "pbmc_kang_stim", "pbmc_3k"),
    ("pbmc_kang_ctrl", "pbmc_3k", "pbmc_symphony_3pv2"),
    ("pbmc_symphony_3pv1", "pbmc_symphony_3pv2", "pbmc_symphony_5p"),
]
FEWEST_CELLS, TYPES_PER_PAIR, MOST_CELLS = 40, 3, 3000


def some(cells: ad.AnnData) -> ad.AnnData:
    return cells[np.random.default_rng(0).permutation(cells.n_obs)[:MOST_CELLS]].copy()


def labels(cells: ad.AnnData, model: ad.AnnData | cms.StoredModel) -> np.ndarray:
    return cms.tl.project(cells, model, copy=True).obs["cellmentor_label"].to_numpy(dtype=str)


def macro_f1(truth: np.ndarray, called: np.ndarray) -> float:
    return f1_score(truth, called, labels=np.unique(truth), average="macro")


def added_types() -> Iterator[dict]:
    """Take the rarest, the middle and the commonest of the types that both studies have enough cells of."""
    for pair in PAIRS:
        task = MAIN[pair]()
        task.query.obs["truth"] = task.truth
        reference, query = some(task.reference), some(task.query)
        given, sizes = reference.obs["cell_type"].astype(str), query.obs["truth"].value_counts()
        names = sizes.index[(sizes >= FEWEST_CELLS) & sizes.index.isin(given)]
        study, test = query[::2].copy(), query[1::2].copy()
        truth = test.obs["truth"].to_numpy(dtype=str)
        for name in names[np.unique(np.linspace(0, len(names) - 1, TYPES_PER_PAIR).astype(int))]:
            old = cms.tl.cellmentor(reference[given != name], "cell_type", copy=True)
            study.obs["found"] = study.obs["truth"].where(study.obs["truth"] == name)
            before, after = labels(test, old), labels(test, cms.tl.extend_model(old, study, "found"))
            is_old = np.isin(truth, given) & (truth != name)
            yield {
                "case": f"{pair}: {name}",
                "F1 of the new type": f1_score(truth == name, after == name),
                "old types before": macro_f1(truth[is_old], before[is_old]),
                "old types after": macro_f1(truth[is_old], after[is_old]),
            }


def added_studies() -> Iterator[dict]:
    """Score open-set F1, for which "Unknown" is the right label of a type that neither study has."""
    for triple in TRIPLES:
        first, second, test = studies = [some(read_study(name)) for name in triple]
        for cells in studies:
            cells.obs["type"] = cells.obs.get("cell_type_coarse", cells.obs["cell_type"]).astype(str)
        both = ad.concat([first, second], label="study", index_unique="-")
        truth = test.obs["type"].where(test.obs["type"].isin(both.obs["type"]), "Unknown").to_numpy(dtype=str)
        cms.tl.cellmentor(both, "type", batch_key="study")
        cms.tl.cellmentor(first, "type")
        models = {"first alone": first, "extended": cms.tl.extend_model(first, second, "type"), "fit on both": both}
        yield {"case": ", ".join(triple)} | {
            name: macro_f1(truth, labels(test, model)) for name, model in models.items()
        }


def main() -> None:
    warnings.simplefilter("ignore")
    logging.disable(logging.INFO)
    for name in sys.argv[1:] or ["types", "studies"]:
        table = pd.DataFrame({"types": added_types, "studies": added_studies}[name]()).set_index("case")
        table.loc["mean"] = table.mean()
        print(table.round(3).to_string(), flush=True)


if __name__ == "__main__":
    main()
