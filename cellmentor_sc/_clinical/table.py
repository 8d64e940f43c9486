"""The table of variables against groups: a summary of each group, and the test."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._numbers import adjusted, number_text
from .._runtime import progress
from .differences import Difference, between_counts, between_samples, within_patients


@dataclass(frozen=True)
class GroupedValues:
    """A row for each patient, or for each patient and group if `paired`, sorted by patient and then by group."""

    values: pd.DataFrame
    groups: pd.Categorical
    paired: bool

    def samples(self, key: str) -> dict[str, np.ndarray]:
        """Return each group's known numbers. Pairs stay aligned: a patient who lacks one value is in no group."""
        numbers, codes, names = self.values[key].to_numpy(), self.groups.codes, self.groups.categories
        known = ~np.isnan(numbers)
        if self.paired:
            known = np.repeat(known.reshape(-1, len(names)).all(axis=1), len(names))
        return {name: numbers[known & (codes == code)] for code, name in enumerate(names)}

    def counts(self, key: str) -> pd.DataFrame:
        """Return the patients at each level of a categorical variable, as levels x groups."""
        levels = self.values[key].cat
        counts = np.zeros((len(levels.categories) + 1, len(self.groups.categories)), dtype=int)
        np.add.at(counts, (levels.codes, self.groups.codes), 1)
        return pd.DataFrame(counts[:-1], levels.categories, self.groups.categories)


def describe(data: GroupedValues, rng: int | np.random.Generator | None) -> pd.DataFrame:
    """Return a row for each variable."""
    # One seed for all, so that no p-value depends on which other variables were asked for.
    seed = int(np.random.default_rng(rng).integers(2**32))
    headings = [f"{name} (n={size:,})" for name, size in data.groups.value_counts().items()]
    rows = []
    for key in progress(data.values.columns, "Comparing groups"):
        is_number = data.values[key].dtype.kind == "f"
        summaries, findings = _of_numbers(data, key) if is_number else _of_levels(data, key, seed)
        rows.append(dict(zip(headings, summaries, strict=True)) | findings)
    table = pd.DataFrame(rows, data.values.columns)
    return table.assign(p_adjusted=adjusted(table["p_value"].to_numpy(dtype=float)))


def _of_numbers(data: GroupedValues, key: str) -> tuple[list[str], dict[str, Any]]:
    from scipy.stats import rankdata

    samples = data.samples(key)
    summaries = [_median_and_quartiles(sample) for sample in samples.values()]
    names, filled = [name for name in samples if len(samples[name])], list(filter(len, samples.values()))
    if not filled:
        return summaries, _findings(0, Difference())
    if data.paired:
        values = np.column_stack(filled)
        n_patients, difference, ranks = len(values), within_patients(values), rankdata(values, axis=1).mean(axis=0)
    else:
        sizes = list(map(len, filled))
        ranks = np.bincount(np.repeat(np.arange(len(sizes)), sizes), rankdata(np.concatenate(filled))) / sizes
        n_patients, difference = sum(sizes), between_samples(filled)
    if difference.effect == "rank-biserial":
        ranks = np.array([0, difference.effect_size])
    has_highest = not np.isnan(difference.p_value) and np.count_nonzero(ranks == ranks.max()) == 1
    return summaries, _findings(n_patients, difference, names[ranks.argmax()] if has_highest else "")


def _of_levels(data: GroupedValues, key: str, seed: int) -> tuple[list[str], dict[str, Any]]:
    counts = data.counts(key)
    summaries = [
        ", ".join(f"{level}: {count:,} ({count / group.sum():.0%})" for level, count in group[group > 0].items())
        for _, group in counts.items()
    ]
    if data.paired:
        return summaries, _findings(int(counts.sum().max()), Difference())
    return summaries, _findings(int(counts.to_numpy().sum()), between_counts(counts.to_numpy(), seed))


def _median_and_quartiles(sample: np.ndarray) -> str:
    return "{} ({} to {})".format(*map(number_text, np.percentile(sample, [50, 25, 75]))) if len(sample) else ""


def _findings(n_patients: int, difference: Difference, highest: str = "") -> dict[str, Any]:
    return {"n": n_patients, "highest": highest, **asdict(difference)}
