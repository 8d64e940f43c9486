"""Score CellMentor and its peers on the paper's simulations, and on flawed references.

Each scenario is drawn once, so all methods and seeds meet the same cells. The peers need benchmarks/requirements.txt.
"""

from functools import partial

import _comparison
from _scores import Task

import cellmentor_sc as cms

WRONG_SHARE = 0.3


def simulated(scenario: str, focus: str | None = None) -> Task:
    return Task.hiding_labels(*cms.datasets.simulate_cells(scenario), focus)


def missing_type() -> Task:
    """Take the fourth type out of the reference, as in the paper's figure 3B."""
    task = simulated("challenge", focus="Group4")
    reference = task.reference[task.reference.obs["cell_type"] != task.focus].copy()
    return Task(reference, task.query, task.truth, task.focus)


def merged_types() -> Task:
    """Give the sixth type the label of the second in the reference, as in the paper's figure 3C."""
    task = simulated("challenge", focus="Group6")
    types = task.reference.obs["cell_type"]
    task.reference.obs["cell_type"] = types.mask(types == task.focus, "Group2").cat.remove_unused_categories()
    return task


def series(prefix: str) -> dict[str, partial[Task]]:
    return {name: partial(simulated, name) for name in cms.datasets.splat_scenarios() if name.startswith(prefix)}


SUITES = {
    "two_batch": series("two_batch"),
    "four_batch": series("four_batch"),
    "hard_cases": {
        "rare": partial(simulated, "rare", focus="Group5"),  # 1% of the cells.
        "wrong_labels": lambda: simulated("challenge").with_wrong_labels(WRONG_SHARE),
        "missing_type": missing_type,
        "merged_types": merged_types,
    },
}

if __name__ == "__main__":
    _comparison.main(SUITES, option="--scenarios", default=list(SUITES), description=__doc__)
