"""Time survival at a usual size and at ten times that, beside the bare lifelines calls for the same statistics.

The bare calls are timed at the usual size only. They leave out concordance and the test of proportional hazards.
"""

from functools import partial

import anndata as ad
import matplotlib.pyplot as plt
import numpy as np
from _measure import seconds
from lifelines import CoxPHFitter, KaplanMeierFitter
from lifelines.statistics import multivariate_logrank_test, pairwise_logrank_test

import cellmentor_sc as cms

KEYS = {"time_key": "os_months", "event_key": "os_event"}
# Each has its groups, its usual number of patients, and its options.
CASES = {
    "50 groups": (50, 1000, {}),
    "4 groups": (4, 10_000, {}),
    "4 groups, a covariate, strata": (4, 1000, {"covariates": "age", "strata": "site"}),
    "4 groups, a covariate, 1,000 strata": (4, 10_000, {"covariates": "age", "strata": "matched_set"}),
    "4 groups, delayed entry": (4, 1000, {"entry_key": "entry"}),
}


def cohort_of(n_patients: int, n_groups: int) -> ad.AnnData:
    cohort, rng = cms.datasets.simulate_cohort(n_patients), np.random.default_rng(0)
    cohort.obs["group"], cohort.obs["site"] = np.arange(n_patients) % n_groups, rng.integers(0, 5, n_patients)
    cohort.obs["matched_set"] = rng.integers(0, 1000, n_patients)
    cohort.obs["entry"] = cohort.obs["os_months"] * rng.uniform(-0.5, 0.5, n_patients).clip(0)
    return cohort


def bare_lifelines(cohort: ad.AnnData) -> None:
    obs = cohort.obs
    for _, rows in obs.groupby("group"):
        KaplanMeierFitter().fit(rows["os_months"], rows["os_event"])
    for test in (multivariate_logrank_test, pairwise_logrank_test):
        test(obs["os_months"], obs["group"], obs["os_event"])
    CoxPHFitter().fit(obs, "os_months", "os_event", formula="C(group)")


def drawn_plot(cohort: ad.AnnData) -> None:
    cms.pl.survival(cohort, "group", show=False, **KEYS).figure.canvas.draw()
    plt.close()


def main() -> None:
    plt.switch_backend("Agg")
    drawn_plot(cohort_of(200, 2))  # Imports and fonts are not timed.
    for name, (n_groups, n_patients, options) in CASES.items():
        usual, large = cohort_of(n_patients, n_groups), cohort_of(10 * n_patients, n_groups)
        small_time, large_time = (
            seconds(partial(cms.tl.survival, cohort, "group", **KEYS, **options)) for cohort in (usual, large)
        )
        print(f"{name}: {n_patients:,} patients {small_time:.2f} s; ten times as many {large_time:.2f} s", end="")
        print(f" ({large_time / small_time:.1f} x)")
        if not options:
            print(f"  bare lifelines takes {seconds(partial(bare_lifelines, usual)) / small_time:.1f} x as long")
            print(f"  the plot of {large.n_obs:,} patients takes {seconds(partial(drawn_plot, large)):.2f} s")


if __name__ == "__main__":
    main()
