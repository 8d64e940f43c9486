"""Score `datasets.model` on studies that it did not see: `python benchmarks/ready_models.py`."""

from __future__ import annotations

import pandas as pd
from _studies import read_study
from sklearn.metrics import f1_score

import cellmentor_sc as cms

UNSEEN = {
    "blood": {
        "cells": ["pbmc_symphony_3pv1", "pbmc_symphony_3pv2", "pbmc_symphony_5p"],
        "tissues": ["pbmc_ding_dropseq", "pbmc_ding_indrops"],
    },
    "pancreas": {"cells": ["pancreas_segerstolpe", "pancreas_panc8small"]},
}
# The models' names for the studies' labels. This mapping is model-labelled.
SYNONYMS = {
    "MK": "Platelet",
    "HSC": "Progenitor",
    "B cell": "B",
    "CD16+ monocyte": "CD16 Mono",
    "Cytotoxic T cell": "CD8 T",
}


def macro_f1(truth: pd.Series, called: pd.Series, fewest_cells: int = 1) -> float:
    sizes = truth.value_counts()
    return f1_score(truth, called, labels=sizes.index[sizes >= fewest_cells], average="macro")


def scores(model: cms.StoredModel, name: str, kind: str) -> dict[str, float]:
    """Return macro-F1 over the study's types. At the fine level, a coarse label is a miss, as Unknown always is."""
    obs = cms.tl.project(read_study(name, kind), model, copy=True).obs
    truth, label, best = (obs[key].astype(str) for key in ("cell_type", "cellmentor_label", "cellmentor_best_match"))
    truth, lineages = truth.replace(SYNONYMS), dict(model.content["lineages"][:, ::-1])
    return {
        "cells": len(obs),
        "fine": macro_f1(truth, label),
        "fine, 10+ cells": macro_f1(truth, label, 10),
        "coarse, 10+ cells": macro_f1(truth.replace(lineages), label.replace(lineages), 10),
        "best match, 10+ cells": macro_f1(truth, best, 10),
        "only coarse": (label.isin(lineages.values()) & ~label.isin(lineages)).mean(),
        "Unknown": (label == "Unknown").mean(),
    }


def main() -> None:
    table = {
        name: scores(cms.datasets.model(tissue), name, kind)
        for tissue, kinds in UNSEEN.items()
        for kind, names in kinds.items()
        for name in names
    }
    print(pd.DataFrame(table).T.round(3).to_string())


if __name__ == "__main__":
    main()
