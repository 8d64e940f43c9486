"""Take one part at a time out of the default, and score the main pairs whose query is small, with one seed."""

import logging
import sys
import warnings
from dataclasses import replace
from functools import partial
from unittest.mock import patch

import numpy as np
import pandas as pd
from _methods import answer_of, cellmentor
from _pairs import MAIN
from _scores import Task, score

import cellmentor_sc as cms
from cellmentor_sc._nmf.settings import FLAVORS
from cellmentor_sc._transfer import embedding, predict, profiles, shift, unmeasured

MOST_QUERY_CELLS = 3000
WRONG_SHARE = 0.3


def setting(**changes: object) -> partial:
    return partial(patch.dict, FLAVORS, default=replace(FLAVORS["default"], **changes))


VARIANTS = {
    "the default": setting(),
    "genes taken to be independent": partial(patch.object, profiles, "_MOST_AXES", 0),
    "no shift of the query": partial(patch.object, shift, "_STEPS", 0),
    "no discriminant of the query": partial(patch.object, predict, "_DISCRIMINANT_SAY", 0),
    "padding read as true zeros": partial(patch.object, unmeasured, "_FEWEST_SILENT", np.inf),
    "every label trusted": setting(weights="fixed"),
    "no supervised terms (α = β = 0)": setting(alpha=(0.0,), beta=(0.0,)),
    "no factors in the embedding": partial(patch.object, embedding, "_PRINCIPAL_WEIGHT", 0),
    "clusters of the factors alone": setting(lda_embedding=False),
}


def own_factor_share(reference_usage: np.ndarray, query_usage: np.ndarray, task: Task) -> float:
    """Return the share of a query cell's usage that goes to its type's main factor, as a measure of readability."""
    main = pd.DataFrame(reference_usage).groupby(task.reference.obs["cell_type"].to_numpy(str)).mean().idxmax(axis=1)
    cells = task.is_known & query_usage.any(axis=1)
    usage, own = query_usage[cells], main[task.truth[cells]].to_numpy()
    return float(np.mean(usage[np.arange(len(own)), own] / usage.sum(axis=1)))


def scores(task: Task) -> dict[str, float]:
    model = cms.tl.cellmentor(task.reference, "cell_type", copy=True)
    query = cms.tl.project(task.query, model, copy=True)
    clean = dict(score(answer_of(query), task))
    misled = cellmentor(task.with_wrong_labels(WRONG_SHARE).reference, task.query, 0)
    return {
        "open-set F1": clean["open_set_f1"],
        "macro-F1": clean["macro_f1"],
        "macro-F1, 30% wrong labels": dict(score(replace(misled, embedding=None), task))["macro_f1"],
        "ARI": clean["ari"],
        "own factor": own_factor_share(model.obsm["X_cellmentor"], query.obsm["X_cellmentor"], task),
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    tasks, rows = [task for load in MAIN.values() if (task := load()).query.n_obs <= MOST_QUERY_CELLS], {}
    for name, variant in VARIANTS.items():
        with variant():
            rows[name] = pd.DataFrame(map(scores, tasks)).mean()
        print(name, rows[name].round(3).to_dict(), file=sys.stderr)
    print(f"Means of {len(tasks)} pairs.", pd.DataFrame(rows).T.to_markdown(floatfmt=".3f"), sep="\n\n")
