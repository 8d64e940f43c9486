"""How often a type's share is reported as changed where only its labels are, on Kang's PBMCs under the blood model.

A study sets eight samples of control cells against eight of the other kind. Every sample draws its 1,000 cells by the
authors' types from the same mix, with 15% of noise in each share. "Labels as they are" tests each label's plain share.
"""

import logging
import warnings

import anndata as ad
import numpy as np
import pandas as pd
from _studies import read_study

import cellmentor_sc as cms

N_STUDIES, N_SAMPLES, N_CELLS = 20, 8, 1000
HALVED = ["CD14 Mono", "CD16 Mono", "CD8 T", "DC", "NK"]


def labelled(name: str, depth: float = 1) -> ad.AnnData:
    cells = read_study(name)
    cells.X.data = np.random.default_rng(0).binomial(cells.X.data.astype(int), depth).astype(np.float32)
    cells.X.eliminate_zeros()
    cms.tl.project(cells, cms.datasets.model("blood"))
    return ad.AnnData(
        obs=cells.obs, obsm={key: cells.obsm[key] for key in ("X_cellmentor", "cellmentor_probabilities")}
    )


def arm(cells: ad.AnnData, mix: pd.Series, name: str, rng: np.random.Generator) -> ad.AnnData:
    types, rows = cells.obs["cell_type"].astype(str), []
    for _ in range(N_SAMPLES):
        chances = (mix * rng.lognormal(0, 0.15, len(mix)) / types.value_counts())[types]
        rows += list(rng.choice(cells.n_obs, N_CELLS, p=chances / chances.sum()))
    drawn = cells[rows].copy()
    drawn.obs = drawn.obs.assign(arm=name, sample=[f"{name} {row // N_CELLS}" for row in range(len(rows))])
    return drawn


def findings(first: ad.AnnData, second: ad.AnnData) -> dict[str, pd.Series]:
    cells = ad.concat([first, second], index_unique="-")
    samples = cms.tl.aggregate_samples(cells, "sample")
    plain = pd.crosstab(cells.obs["sample"], cells.obs["cellmentor_label"], normalize="index").loc[samples.obs_names]
    tables = {
        "labels as they are": cms.tl.describe_groups(ad.AnnData(plain, obs=samples.obs), "arm"),
        "aggregate_samples": cms.tl.describe_groups(samples[:, samples.var["kind"] == "share"], "arm"),
    }
    return {name: table["p_adjusted"] < 0.05 for name, table in tables.items()}


def main() -> None:
    logging.getLogger("cellmentor_sc").setLevel("ERROR")
    warnings.simplefilter("ignore")
    rng, control = np.random.default_rng(1), labelled("pbmc_kang_ctrl")
    mix = control.obs["cell_type"].astype(str).value_counts()
    others = {"control": control, "interferon": labelled("pbmc_kang_stim")}
    others |= {f"{depth:.0%} of the counts": labelled("pbmc_kang_ctrl", depth) for depth in (0.3, 0.1)}
    for name, cells in others.items():
        studies = [findings(arm(control, mix, "a", rng), arm(cells, mix, "b", rng)) for _ in range(N_STUDIES)]
        print(f"{name}, false findings a study:", pd.DataFrame(studies).map(sum).mean().to_dict())
    found = []
    for name in np.resize(HALVED, N_STUDIES):
        study = findings(arm(control, mix, "a", rng), arm(control, mix / (1 + (mix.index == name)), "b", rng))
        found.append({method: is_found[name] for method, is_found in study.items()})
    print("a type that is truly halved is found:", pd.DataFrame(found).mean().to_dict())


if __name__ == "__main__":
    main()
