"""The table of variables against groups: a summary of each group, and the test."""

from collections.abc import Collection
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._arguments import Seed
from .._messages import number_text
from .._runtime import progress
from .differences import LEVEL, Difference, adjusted, between_counts, between_samples, within_patients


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


def describe(data: GroupedValues, rng: Seed, doubtful: Collection[str]) -> tuple[pd.DataFrame, list[str]]:
    """Return a row for each variable, and those of the `doubtful` ones whose significant test was withheld."""
    # One seed for all, so that no p-value depends on which other variables were asked for.
    seed = int(np.random.default_rng(rng).integers(2**32))
    headings = [f"{name} (n={size:,})" for name, size in data.groups.value_counts().items()]
    rows, withheld = [], []
    for key, values in progress(list(data.values.items()), "Comparing groups"):
        (*summaries, overall), findings = (
            _of_numbers(data, key) if values.dtype.kind == "f" else _of_levels(data, key, seed)
        )
        if key in doubtful and findings["p_value"] < LEVEL:
            findings = _findings(findings["n"], Difference("none: unsure labels"))
            withheld.append(key)
        rest = {"p_adjusted": np.nan, "overall": overall, "missing": int(values.isna().sum())}
        rows.append(dict(zip(headings, summaries, strict=True)) | findings | rest)
    table = pd.DataFrame(rows, data.values.columns)
    return table.assign(p_adjusted=adjusted(table["p_value"].to_numpy(dtype=float))), withheld


def as_table_one(data: GroupedValues, table: pd.DataFrame) -> pd.DataFrame:
    """Lay out what `describe` found as a paper's first table: a row for each level, and one for the missing values."""
    columns = ["overall", *table.columns[: len(data.groups.categories)]]
    rows: dict[tuple[str, str], list[str]] = {}
    for key, values in data.values.items():
        if values.dtype.kind == "f":
            rows[key, "median (quartiles)"] = list(table.loc[key, columns])
        else:
            counts = data.counts(key)
            texts = map(_counts_and_shares, [counts.sum(axis=1), *(group for _, group in counts.items())])
            rows |= {(key, level): cells for level, *cells in zip(counts.index, *texts, strict=True)}
        if (missing := np.bincount(data.groups.codes, values.isna()).astype(int)).any():
            rows[key, "(missing)"] = [f"{count:,}" for count in (missing.sum(), *missing)]
    index = pd.MultiIndex.from_tuples(rows, names=["key", "level"])
    cells = pd.DataFrame(rows.values(), index, [f"overall (n={len(data.groups):,})", *columns[1:]])
    if data.paired:
        # The overall column would count each patient once for each group.
        cells = cells.iloc[:, 1:]
    tests = table.loc[index.get_level_values("key"), ["test", "p_value", "p_adjusted"]].set_axis(index)
    return cells.join(tests[~index.get_level_values("key").duplicated()]).fillna({"test": ""})


def _of_numbers(data: GroupedValues, key: str) -> tuple[list[str], dict[str, Any]]:
    from scipy.stats import rankdata

    samples = data.samples(key)
    summaries = [
        _median_and_quartiles(sample) for sample in [*samples.values(), np.concatenate(list(samples.values()))]
    ]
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
    groups = [group[group > 0] for group in [*(group for _, group in counts.items()), counts.sum(axis=1)]]
    summaries = [", ".join(map("{}: {}".format, group.index, _counts_and_shares(group))) for group in groups]
    if data.paired:
        return summaries, _findings(int(counts.sum().max()), Difference())
    return summaries, _findings(int(counts.to_numpy().sum()), between_counts(counts.to_numpy(), seed))


def _counts_and_shares(counts: pd.Series) -> list[str]:
    return [f"{count:,} ({count / max(counts.sum(), 1):.0%})" for count in counts]


def _median_and_quartiles(sample: np.ndarray) -> str:
    return "{} ({} to {})".format(*map(number_text, np.percentile(sample, [50, 25, 75]))) if len(sample) else ""


def _findings(n_patients: int, difference: Difference, highest: str = "") -> dict[str, Any]:
    return {"n": n_patients, "highest": highest, **asdict(difference)}
