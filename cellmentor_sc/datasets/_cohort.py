"""A simulated cohort, with planted subtypes and hazards."""

from __future__ import annotations

import numpy as np
import pandas as pd
from anndata import AnnData

from .._arguments import Seed, whole_number

_SUBTYPES = pd.DataFrame(
    {"share": [0.40, 0.27, 0.20, 0.13], "hazard_ratio": [1.0, 2.0, 3.5, 6.0]},
    index=["indolent", "cycling", "inflamed", "amplified"],
)
# Each programme's number of genes, and its level in each subtype. The gaps narrow from one split to the next.
_PROGRAMMES = {
    "HORMONE": (14, [1.2, 1.0, -2.0, 0.2]),
    "IMMUNE": (10, [-0.6, -0.5, 2.2, -0.2]),
    "AMPLICON": (7, [-0.5, -0.3, -0.5, 3.8]),
    "CYCLE": (11, [-1.2, 1.1, 0.7, 0.5]),
    "STROMA": (8, [0.0, 0.0, 0.0, 0.0]),
    "NOISE": (10, None),
}
_PROGRAMME_SPREAD = 0.4
_GENE_NOISE = 0.65
_INDOLENT_MEDIAN_MONTHS = 150
_FOLLOW_UP_MONTHS = (12, 144)


def simulate_cohort(n_patients: int = 600, *, rng: Seed = 0) -> AnnData:
    """Simulate a cancer cohort with four subtypes that differ in expression and in survival.

    No patient or gene in it is real. The subtypes and genes are the same for every `rng`, so a second seed gives
    a second cohort on which to test a tree.

    Parameters
    ----------
    n_patients
        The number of rows.
    rng
        Seed or generator.

    Returns
    -------
    Patients x 60 genes, with:

    `X` (patients x 60)
        Log expression, near zero on average, as float32.
    `obs["subtype"]` (patients)
        `"indolent"`, `"cycling"`, `"inflamed"` or `"amplified"`, with hazards in the ratio 1 : 2 : 3.5 : 6.
    `obs["os_months"]`, `obs["os_event"]` (patients)
        The time to death or to the end of follow-up, and 1 for a death.
    `obs["age"]` (patients)
        Years; unrelated to all else.
    `var["programme"]` (60)
        The set of genes that a gene varies with.
    `uns["source"]`
        A note that the cohort is simulated.
    """
    whole_number("n_patients", n_patients)
    generator = np.random.default_rng(rng)
    subtypes = generator.choice(len(_SUBTYPES), size=n_patients, p=_SUBTYPES["share"])
    expression = np.hstack([_programme(subtypes, *design, generator) for design in _PROGRAMMES.values()])
    genes = {f"{name}{n + 1}": name.lower() for name, (size, _) in _PROGRAMMES.items() for n in range(size)}

    hazards = np.log(2) / _INDOLENT_MEDIAN_MONTHS * _SUBTYPES["hazard_ratio"].to_numpy()[subtypes]
    death, last_visit = generator.exponential(1 / hazards), generator.uniform(*_FOLLOW_UP_MONTHS, n_patients)
    obs = pd.DataFrame(
        {
            "subtype": pd.Categorical.from_codes(subtypes, _SUBTYPES.index),
            "os_months": np.minimum(death, last_visit).round(2),
            "os_event": (death <= last_visit).astype(np.int8),
            "age": generator.normal(60, 11, n_patients).clip(25, 90).astype(int),
        },
        index=[f"SIM-{number + 1:04}" for number in range(n_patients)],
    )
    return AnnData(
        expression.astype(np.float32),
        obs=obs,
        var=pd.DataFrame({"programme": pd.Categorical(list(genes.values()))}, index=list(genes)),
        uns={"source": "Simulated by cellmentor_sc.datasets.simulate_cohort. These are not real patients."},
    )


def _programme(subtypes: np.ndarray, n_genes: int, levels: list[float] | None, rng: np.random.Generator) -> np.ndarray:
    """Draw patients x genes that follow one activity, the first gene most closely; without `levels`, noise alone."""
    noise = rng.normal(0, _GENE_NOISE, (len(subtypes), n_genes))
    if levels is None:
        return noise
    activity = rng.normal(np.asarray(levels)[subtypes], _PROGRAMME_SPREAD)
    return np.outer(activity, np.linspace(1.2, 0.6, n_genes)) + noise
