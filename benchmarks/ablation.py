"""Take one part at a time out of the default fit, and score the eight tuning pairs, also with wrong labels."""

import logging
import warnings
from dataclasses import replace
from functools import partial
from unittest.mock import patch

import numpy as np
import pandas as pd
from _methods import cellmentor
from _pairs import TUNING
from _scores import Answer, Task, score

import cellmentor_sc as cms
from cellmentor_sc._nmf.settings import FLAVORS
from cellmentor_sc._transfer import cross_fitting as folds
from cellmentor_sc._transfer import train as fit

WRONG_SHARE = 0.3


def setting(**changes: object) -> partial:
    return partial(patch.dict, FLAVORS, default=replace(FLAVORS["default"], **changes))


def _in_fold(cells: object, fold_of_cell: np.ndarray, basis: np.ndarray, bases: np.ndarray, pool: object) -> object:
    return folds.held_out_usage(cells, fold_of_cell, basis, np.array([basis] * len(bases)), pool)


VARIANTS = {
    "the default": setting(),
    "no within-class term (α = 0)": setting(alpha=(0.0,)),
    "no between-class term (β = 0)": setting(beta=(0.0,)),
    "neither term": setting(alpha=(0.0,), beta=(0.0,)),
    "neither term, and a uniform start": setting(alpha=(0.0,), beta=(0.0,), init="uniform"),
    "every label trusted": setting(weights="fixed"),
    "median markers": setting(markers="median"),
    "genes not scaled": setting(scale_genes=False),
    "classifier trained in fold": partial(patch.object, fit, "held_out_usage", _in_fold),
    "clusters of X_cellmentor": setting(lda_embedding=False),
}


def own_factor_share(task: Task) -> float:
    """Return the share of a query cell's usage that goes to its type's main factor, as a measure of readability."""
    model = cms.tl.cellmentor(task.reference, "cell_type", copy=True)
    main = pd.DataFrame(model.obsm["X_cellmentor"]).groupby(model.obs["cell_type"].to_numpy(str)).mean().idxmax(axis=1)
    usage = cms.tl.project(task.query, model, copy=True).obsm["X_cellmentor"][task.is_known]
    own = main[task.truth[task.is_known]].to_numpy()
    return float(np.mean(usage[np.arange(len(own)), own] / usage.sum(axis=1)))


def scores(task: Task) -> dict[str, float]:
    clean = dict(score(cellmentor(task.reference, task.query, 0), task))
    labels = cellmentor(task.with_wrong_labels(WRONG_SHARE).reference, task.query, 0).labels
    noisy = dict(score(Answer(labels=labels), task))
    return {
        "ARI": clean["ari"],
        "macro-F1": clean["macro_f1"],
        "own factor": own_factor_share(task),
        "macro-F1, 30% wrong labels": noisy["macro_f1"],
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    tasks, rows = [load() for load in TUNING.values()], {}
    for name, variant in VARIANTS.items():
        with variant():
            rows[name] = pd.DataFrame(map(scores, tasks)).mean()
    print(pd.DataFrame(rows).T.to_markdown(floatfmt=".3f"))
