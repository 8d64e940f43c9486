"""Leave each common type out of the reference in turn, and score how well the novelty finds its cells."""

import warnings

import numpy as np
import pandas as pd
from _pairs import TUNING
from sklearn.metrics import roc_auc_score

import cellmentor_sc as cms

PAIRS = ["baron_to_segerstolpe", "kang_ctrl_to_stim", "across_10x_chemistries"]
FEWEST_CELLS = 50
SEEDS = 3


def left_out(pair: str) -> list[tuple[str, str, float, float]]:
    task, rows = TUNING[pair](), []
    sizes = pd.Series(task.truth[task.is_known]).value_counts()
    for name in sizes.index[sizes >= FEWEST_CELLS]:
        reference = task.reference[task.reference.obs["cell_type"] != name].copy()
        is_new = task.truth[task.is_known] == name
        for seed in range(SEEDS):
            cms.tl.cellmentor(reference, "cell_type", rng=seed)
            obs = cms.tl.project(task.query, reference, copy=True).obs[task.is_known]
            unknown = np.mean(obs["cellmentor_label"][is_new] == "Unknown")
            rows.append((pair, name, roc_auc_score(is_new, obs["cellmentor_novelty"]), unknown))
    return rows


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    runs = pd.DataFrame([row for pair in PAIRS for row in left_out(pair)], columns=["pair", "type", "AUROC", "Unknown"])
    by_type = runs.groupby(["pair", "type"], sort=False).mean()
    by_pair = by_type.groupby("pair", sort=False).mean()
    means = pd.DataFrame({"mean of types": by_type.mean(), "mean of pairs": by_pair.mean()}).T
    print(by_type.round(2), by_pair.round(3), means.round(3), sep="\n\n")
