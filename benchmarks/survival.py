"""Time survival on 100,000 patients, beside the bare lifelines calls for the same curves and test.

"statistics" is `tl.survival`, which also fits a Cox model and tests every pair; the bare calls do neither.
"""

import time
from collections.abc import Callable
from functools import partial

import anndata as ad
import matplotlib.pyplot as plt
import numpy as np
from lifelines import KaplanMeierFitter
from lifelines.statistics import multivariate_logrank_test

import cellmentor_sc as cms
from cellmentor_sc._views.survival import survival_view

N_PATIENTS = 100_000
KEYS = {"time_key": "os_months", "event_key": "os_event"}


def bare_lifelines(cohort: ad.AnnData, groupby: str, *, time_key: str, event_key: str) -> None:
    obs = cohort.obs
    for rows in [obs, *(group for _, group in obs.groupby(groupby))]:
        KaplanMeierFitter().fit(rows[time_key], rows[event_key])
    multivariate_logrank_test(obs[time_key], obs[groupby], obs[event_key])


def drawn_plot(cohort: ad.AnnData, groupby: str, **keys: str) -> None:
    cms.pl.survival(cohort, groupby, show=False, **keys).figure.canvas.draw()
    plt.close()


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def main() -> None:
    plt.switch_backend("Agg")
    drawn_plot(cms.datasets.simulate_cohort(), "subtype", **KEYS)  # Imports and fonts are not timed.
    cohort = cms.datasets.simulate_cohort(N_PATIENTS)
    steps = {"lifelines": bare_lifelines, "view": survival_view, "plot": drawn_plot, "statistics": cms.tl.survival}
    for n_groups in (4, 20):
        cohort.obs["group"] = np.arange(N_PATIENTS) % n_groups
        taken = {name: seconds(partial(step, cohort, "group", **KEYS)) for name, step in steps.items()}
        for name, time_taken in taken.items():
            print(f"{n_groups:2} groups  {name:10} {time_taken:5.2f} s  {time_taken / taken['lifelines']:5.1f} x")


if __name__ == "__main__":
    main()
