"""Label cells by a reference with which they share no lineage, and count those that get a name."""

import logging
import warnings
from functools import cache
from itertools import product

import numpy as np
import pandas as pd
from _studies import read_study
from anndata import AnnData

import cellmentor_sc as cms

MOST_CELLS = 1500
# A file, its folder, and a pattern for the types to keep.
IMMUNE = [("pbmc_kang_ctrl", "cells", "T|NK"), ("pbmc_3k", "cells", "."), ("melanoma_sadefeldman_a", "cells", ".")]
OTHERS = [
    ("headneck_puram", "tissues", "CAFs|Endothelial"),
    ("celllines_dropseq", "tissues", "."),
    ("pancreas_segerstolpe", "cells", "."),
]


def cells(name: str, folder: str, pattern: str) -> AnnData:
    study = read_study(name, folder)
    rows = np.flatnonzero(study.obs["cell_type"].astype(str).str.contains(pattern))
    return study[np.sort(np.random.default_rng(0).permutation(rows)[:MOST_CELLS])].copy()


@cache
def model(*side: str) -> AnnData | None:
    return cms.tl.cellmentor(cells(*side), "cell_type", n_iter=1, copy=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    named = {}
    for reference, side in [*product(IMMUNE, OTHERS), *product(OTHERS, IMMUNE)]:
        cms.tl.project(query := cells(*side), model(*reference), labels_only=True)
        named[reference[0], side[0]] = (query.obs["cellmentor_label"] != "Unknown").mean()
    print(pd.Series(named).round(3).to_string(), f"Mean: {np.mean(list(named.values())):.3f}", sep="\n")
