"""Leave each common type out of the reference in turn, and score how well the novelty finds its cells."""

import logging
import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd
from _methods import cellmentor
from _pairs import MAIN
from _scores import UNKNOWN
from sklearn.metrics import roc_auc_score

PAIRS = ["baron_to_segerstolpe", "kang_ctrl_to_stim", "across_10x_chemistries"]
FEWEST_CELLS = 50


def left_out(pair: str) -> Iterator[tuple[str, str, float, float]]:
    task = MAIN[pair]()
    query, truth = task.query[task.is_known].copy(), task.truth[task.is_known]
    sizes = pd.Series(truth).value_counts()
    for name in sizes.index[sizes >= FEWEST_CELLS]:
        answer = cellmentor(task.reference[task.reference.obs["cell_type"] != name].copy(), query, 0)
        is_new = truth == name
        yield pair, name, roc_auc_score(is_new, answer.novelty), np.mean(answer.labels[is_new] == UNKNOWN)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    rows = [row for pair in PAIRS for row in left_out(pair)]
    by_type = pd.DataFrame(rows, columns=["pair", "type", "AUROC", "Unknown"]).set_index(["pair", "type"])
    means = by_type.groupby("pair", sort=False).mean()
    means.loc["all types"] = by_type.mean()
    print(by_type.round(2), means.round(3), sep="\n\n")
