"""How often `tl.describe_groups` gives p < 0.05 where two groups of simulated patients do not differ.

Each patient has 200 cells of 20 types, with shares and gene levels of their own. A study has 20 shares and 20 genes.
"""

import logging
import warnings

import anndata as ad
import numpy as np
import pandas as pd

import cellmentor_sc as cms

N_STUDIES, N_CELLS, N_TYPES, N_GENES = 100, 200, 20, 20


def study(n_patients: int, rng: np.random.Generator) -> ad.AnnData:
    patients = np.repeat(np.arange(n_patients), N_CELLS)
    shares = rng.dirichlet(np.geomspace(10, 0.5, N_TYPES), n_patients)
    types = np.concatenate([rng.choice(N_TYPES, N_CELLS, p=own) for own in shares])
    counts = rng.poisson(rng.lognormal(0, 0.3, (n_patients, N_GENES))[patients])
    obs = pd.DataFrame({"who": patients, "arm": patients % 2, "type": [f"type {number}" for number in types]})
    return ad.AnnData(np.log1p(counts), obs=obs.rename(str))


def p_values(cells: ad.AnnData) -> dict[str, pd.Series]:
    samples = cms.tl.aggregate_samples(cells, "who", label_key="type")
    tables = {
        "shares": cms.tl.describe_groups(samples, "arm"),
        "genes": cms.tl.describe_groups(cells, "arm", patient_key="who"),
    }
    with warnings.catch_warnings(action="ignore"):
        tables["genes, each cell as a sample"] = cms.tl.describe_groups(cells, "arm")
    return {name: table["p_value"] for name, table in tables.items()}


def main() -> None:
    logging.getLogger("cellmentor_sc").setLevel(logging.ERROR)
    rng = np.random.default_rng(0)
    for n_patients in (16, 60):
        found = [p_values(study(n_patients, rng)) for _ in range(N_STUDIES)]
        for name in found[0]:
            pooled = pd.concat([one[name] for one in found]).dropna()
            print(
                f"{n_patients // 2} against {n_patients // 2}, {name}: {(pooled < 0.05).mean():.1%} of {len(pooled):,}"
            )


if __name__ == "__main__":
    main()
